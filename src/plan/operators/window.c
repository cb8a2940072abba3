/* Window functions. */
#include <inttypes.h>

#include "exec/window/spec.h"
#include "plan/operators/aggregate.h"
#include "plan/planner.h"

#define MAX_TOP 1000 /* keeping more of each partition costs as much as sorting it */

static void visit_edge(bcj_visitor *v, bcj_frame_edge *edge) {
    bcj_visit_setting(v, edge->kind);
    bcj_visit_setting(v, (uint64_t)edge->offset);
    bcj_visit_expr(v, &edge->key);
    bcj_visit_expr(v, &edge->bound);
}

static void visit_window(bcj_visitor *v, bcj_logical *node) {
    bcj_window *window = node->window = bcj_visit_array(v, node->window, 1, sizeof *window);
    bcj_window_function *functions = bcj_visit_array(v, window->functions, window->n_functions, sizeof *functions);
    window->functions = functions;
    bcj_visit_setting(v, 2 * window->top + window->is_top_dense);
    bcj_visit_exprs(v, &window->partition);
    bcj_visit_sort_keys(v, &window->keys, window->n_keys);
    for (bcj_window_function *function = functions; function < functions + window->n_functions; function++) {
        bcj_visit_setting(v, 2 * function->kind + function->ignores_nulls);
        bcj_visit_setting(v, (uint64_t)function->nth);
        bcj_visit_aggregate_call(v, &function->call);
        visit_edge(v, &function->start);
        visit_edge(v, &function->end);
    }
    for (uint32_t f = 0; f < window->n_functions; f++) bcj_visit_defined(v, &functions[f].call.slot);
}

static void explain_edge(const bcj_printer *pr, const bcj_frame_edge *edge, const char *unbounded) {
    switch (edge->kind) {
    case BCJ_EDGE_UNBOUNDED: bcj_print_text(pr, "%s", unbounded); break;
    case BCJ_EDGE_ROWS: bcj_print_text(pr, "row%+" PRId64, edge->offset); break;
    case BCJ_EDGE_PEERS: bcj_print_text(pr, "peers"); break;
    default: bcj_print_expr(pr, edge->bound);
    }
}

static void explain_function(const bcj_printer *pr, const bcj_window_function *function) {
    static const char *const ranks[] = {"row_number", "rank", "dense_rank"};
    if (function->kind <= BCJ_WINDOW_DENSE_RANK) {
        bcj_print_text(pr, "%s()", ranks[function->kind]);
        return;
    }
    if (function->kind == BCJ_WINDOW_AGGREGATE) bcj_print_aggregate_call(pr, &function->call);
    else {
        bcj_print_text(pr, "nth_value(");
        bcj_print_expr(pr, function->call.argument);
        bcj_print_text(pr, ", %" PRId64 ")%s", function->nth, function->ignores_nulls ? " IGNORE NULLS" : "");
    }
    bcj_print_text(pr, " FROM ");
    explain_edge(pr, &function->start, "first");
    bcj_print_text(pr, " TO ");
    explain_edge(pr, &function->end, "last");
}

static void explain_window(const bcj_printer *pr, const bcj_logical *node) {
    const bcj_window *window = node->window;
    bcj_print_text(pr, " partition=[");
    bcj_print_exprs(pr, window->partition, ", ");
    bcj_print_text(pr, "], order=");
    bcj_print_sort_keys(pr, window->keys, window->n_keys);
    if (bcj_window_keeps_top(window)) bcj_print_text(pr, ", top %u", window->top);
    bcj_print_text(pr, ", functions=[");
    for (uint32_t f = 0; bcj_print_next(pr, f, window->n_functions, ", "); f++) {
        explain_function(pr, &window->functions[f]);
        bcj_print_text(pr, " AS ");
        bcj_print_slot(pr, window->functions[f].call.slot);
    }
    bcj_print_text(pr, "]");
}

static bcj_logical *prune_window(const bcj_pruning *pass, bcj_logical *node) {
    bcj_window *window = node->window;
    bcj_slots slots = {0};
    bcj_add_defined(pass->p, &slots, node);
    window->functions = bcj_used_items(pass, slots, window->functions, sizeof *window->functions, 1);
    window->n_functions = bcj_used_slots(pass, slots).n;
    return window->n_functions ? node : node->children[0];
}

/* The highest value of the slot that the conjunct lets pass, if it is a comparison that says. */
static bcj_int128 highest_wanted(const bcj_expr *conjunct, bcj_slot slot) {
    bcj_op op = conjunct->op;
    if (op != BCJ_OP_LESS && op != BCJ_OP_LESS_EQUAL && op != BCJ_OP_EQUAL && op != BCJ_OP_IN) return INT64_MAX;
    const bcj_expr *value = conjunct->args[0];
    if (value->op == BCJ_OP_CAST && value->type.kind == BCJ_BIGINT) value = value->args[0];
    if (value->kind != BCJ_EXPR_SLOT || value->slot != slot) return INT64_MAX;
    bcj_int128 highest = 1;
    for (uint32_t i = 1; i < conjunct->n_args; i++) {
        const bcj_expr *limit = conjunct->args[i];
        if (limit->kind != BCJ_EXPR_LITERAL || !bcj_type_is_integer(limit->type)) return INT64_MAX;
        if (!limit->value.is_null) highest = BCJ_MAX(highest, limit->value.integer - (op == BCJ_OP_LESS));
    }
    return highest;
}

static void find_top(bcj_window *window, bcj_exprs conjuncts) {
    for (const bcj_window_function *f = window->functions; f < window->functions + window->n_functions; f++)
        for (uint32_t i = 0; f->kind <= BCJ_WINDOW_DENSE_RANK && i < conjuncts.n; i++) {
            bcj_int128 highest = highest_wanted(conjuncts.items[i], f->call.slot);
            if (highest > (window->top ? window->top - 1 : MAX_TOP)) continue;
            window->top = (uint32_t)highest;
            window->is_top_dense = f->kind == BCJ_WINDOW_DENSE_RANK;
        }
}

/* Reals do not count: 0.0 and -0.0 are in one partition. */
static bool is_same_in_partition(const bcj_window *window, const bcj_expr *expr) {
    if (bcj_find_expr(window->partition, expr) < window->partition.n)
        return !bcj_type_is_real(expr->type) && !bcj_type_is_nested(expr->type);
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!is_same_in_partition(window, expr->args[i])) return false;
    return expr->kind != BCJ_EXPR_SLOT;
}

/* A conjunct over the partition's keys drops whole partitions. One that can fail stays behind its guards. */
static bcj_logical *push_into_window(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                     const bcj_applied_later *later) {
    (void)later;
    bcj_exprs below = {0}, kept = {0};
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        bool goes_down =
            !conjunct->is_volatile && !(conjunct->can_fail && kept.n) && is_same_in_partition(node->window, conjunct);
        bcj_add_exprs(p, goes_down ? &below : &kept, BCJ_EXPRS(conjunct));
    }
    node->children[0] = bcj_push_unordered(p, node->children[0], below, NULL);
    if (bcj_planner_may_use(p, BCJ_FAST_TOP_PER_GROUP)) find_top(node->window, kept);
    return bcj_stop_at(p, node, kept);
}

static const bcj_expr *trace_window(const bcj_planner *p, const bcj_logical *node, uint32_t child, bcj_slot slot) {
    (void)child;
    const bcj_expr *value = bcj_slot_expr(p, slot);
    return bcj_find_expr(node->window->partition, value) < node->window->partition.n ? value : NULL;
}

const bcj_operator_methods bcj_window_methods = {"Window",
                                                 .is_costly = true,
                                                 .visit = visit_window,
                                                 .explain = explain_window,
                                                 .prune = prune_window,
                                                 .push = push_into_window,
                                                 .trace = trace_window};
