/* Sorts and limits. */
#include <inttypes.h>

#include "plan/planner.h"

bcj_logical *bcj_limit_over(bcj_planner *p, bcj_logical *child, uint64_t offset, uint64_t limit) {
    bcj_logical *node = bcj_logical_new(p, BCJ_NODE_LIMIT, child);
    node->order.offset = offset;
    node->order.limit = limit;
    return node;
}

static void visit_order(bcj_visitor *v, bcj_logical *node) {
    bcj_visit_setting(v, node->order.offset);
    bcj_visit_setting(v, node->order.limit);
    bcj_visit_sort_keys(v, &node->order.keys, node->order.n_keys);
}

static void explain_limit(const bcj_printer *pr, const bcj_logical *node) {
    if (node->order.limit != BCJ_NO_LIMIT) bcj_print_text(pr, " %" PRIu64, node->order.limit);
    if (node->order.offset) bcj_print_text(pr, ", offset %" PRIu64, node->order.offset);
}

static void explain_sort(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " ");
    bcj_print_sort_keys(pr, node->order.keys, node->order.n_keys);
    if (node->order.limit != BCJ_NO_LIMIT) bcj_print_text(pr, ", limit");
    explain_limit(pr, node);
}

static bcj_logical *push_into_sort(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                   const bcj_applied_later *later) {
    bool is_cut = node->order.limit != BCJ_NO_LIMIT || node->order.offset;
    node->children[0] =
        bcj_push_unordered(p, node->children[0], is_cut ? (bcj_exprs){0} : conjuncts, is_cut ? NULL : later);
    return is_cut ? bcj_stop_at(p, node, conjuncts) : node;
}

/* A sort that knows the limit keeps only that many rows. */
static bcj_logical *merge_with_sort(bcj_planner *p, bcj_logical *node) {
    bcj_logical *child = node->children[0] = bcj_push(p, node->children[0], (bcj_exprs){0}, NULL), *sort = child;
    while (sort->kind == BCJ_NODE_PROJECT) sort = sort->children[0];
    if (sort->kind != BCJ_NODE_SORT || sort->order.limit != BCJ_NO_LIMIT || sort->order.offset || !node->order.limit)
        return node;
    sort->order.offset = node->order.offset;
    sort->order.limit = node->order.limit;
    return child;
}

static bcj_logical *push_into_limit(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                    const bcj_applied_later *later) {
    (void)later;
    return bcj_stop_at(p, merge_with_sort(p, node), conjuncts);
}

static bcj_estimate estimate_order(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)p;
    if (node->order.limit == BCJ_NO_LIMIT) return input;
    double limit = (double)node->order.limit, unfiltered_rows = BCJ_MIN(input.unfiltered_rows, limit);
    return (bcj_estimate){BCJ_MIN(input.rows, limit), unfiltered_rows, unfiltered_rows};
}

const bcj_operator_methods bcj_sort_methods = {"Sort", .visit = visit_order, .explain = explain_sort,
                                               .push = push_into_sort, .estimate = estimate_order};
const bcj_operator_methods bcj_limit_methods = {"Limit",
                                                .is_costly = true,
                                                .visit = visit_order,
                                                .explain = explain_limit,
                                                .push = push_into_limit,
                                                .estimate = estimate_order};
