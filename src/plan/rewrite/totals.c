/* Merges aggregates without keys over the same rows, such as a row of scalar subqueries that each count another slice
 * of one table. The merged one reads the rows that any of them wants, and shows each function only its own. */
#include "plan/planner.h"

#define MAX_MERGED 32
#define MAX_CONJUNCTS 64

typedef struct {
    bcj_logical *aggregate, *input; /* the latter is under its filter */
    bcj_exprs conjuncts;
    const char *signature; /* of the input; NULL once it is merged */
} total;

typedef struct {
    uint32_t n;
    total *items;
} totals;

static bool is_slow_or_shared(bcj_planner *p, bcj_logical *node) {
    (void)p;
    return bcj_methods_of(node->kind)->is_costly || node->kind == BCJ_NODE_SHARED || node->is_subquery;
}

static bool can_merge(bcj_planner *p, const total *one) {
    const bcj_aggregation *aggregate = &one->aggregate->aggregate;
    for (uint32_t i = 0; i < aggregate->n_aggregates; i++) {
        bcj_aggregate_kind kind;
        if (!bcj_aggregate_decomposes(&aggregate->aggregates[i], &kind) || kind == BCJ_AGGREGATE_ANY_ROW) return false;
    }
    for (uint32_t i = 0; i < one->conjuncts.n; i++)
        if (one->conjuncts.items[i]->can_fail || one->conjuncts.items[i]->is_volatile) return false;
    return one->conjuncts.n <= MAX_CONJUNCTS && !one->input->hint && !bcj_is_volatile(p, one->aggregate) &&
           !bcj_tree_has(p, one->input, is_slow_or_shared);
}

static void list_totals(bcj_planner *p, bcj_logical *node, totals *list) {
    for (uint32_t i = 0; i < node->n_children; i++) list_totals(p, node->children[i], list);
    if (node->kind != BCJ_NODE_AGGREGATE || node->aggregate.keys.n || node->aggregate.sets.n ||
        list->n == BCJ_MAX_JOINS)
        return;
    total one = {node, node->children[0], {0}, NULL};
    if (one.input->kind == BCJ_NODE_FILTER) one.conjuncts = one.input->filter, one.input = one.input->children[0];
    if (can_merge(p, &one)) BCJ_PUSH(p->arena, *list, one);
}

/* Leaves the slots of `first` in force as the replacements of those of `other`. */
static void translate(bcj_planner *p, const total *other, const total *first) {
    bcj_slots from = {0}, to = {0};
    bcj_add_visible(p, &from, other->input);
    bcj_add_visible(p, &to, first->input);
    for (uint32_t i = 0; i < from.n; i++) bcj_replace(p, from.items[i], bcj_slot_expr(p, to.items[i]));
}

/* Such a condition may be what joins two tables, which it no longer would inside an OR. */
static bool compares_columns(const bcj_expr *expr) {
    uint32_t n_varying = 0;
    for (uint32_t i = 0; i < expr->n_args; i++) {
        if (compares_columns(expr->args[i])) return true;
        n_varying += expr->args[i]->kind != BCJ_EXPR_LITERAL;
    }
    return n_varying > 1 && expr->op != BCJ_OP_AND && expr->op != BCJ_OP_OR;
}

static bool joins_as(bcj_exprs some, bcj_exprs others) {
    for (uint32_t i = 0; i < some.n; i++)
        if (compares_columns(some.items[i]) && bcj_find_expr(others, some.items[i]) == others.n) return false;
    return true;
}

/* Rewrites `other` over the input of `first`, if they can be merged. */
static bool join_group(bcj_planner *p, total *other, const total *first) {
    if (!other->signature || strcmp(other->signature, first->signature) != 0) return false;
    bcj_exprs conjuncts = {0};
    translate(p, other, first);
    for (uint32_t i = 0; i < other->conjuncts.n; i++)
        BCJ_PUSH(p->arena, conjuncts, bcj_replaced(p, other->conjuncts.items[i]));
    bool fits = joins_as(conjuncts, first->conjuncts) && joins_as(first->conjuncts, conjuncts);
    if (fits) {
        bcj_replace_in_node(p, other->aggregate);
        *other = (total){other->aggregate, first->input, conjuncts, NULL};
    }
    bcj_end_replacing(p);
    return fits;
}

static bcj_exprs common_conjuncts(bcj_planner *p, totals group) {
    bcj_exprs common = {0}, first = group.items[0].conjuncts;
    for (uint32_t c = 0; c < first.n; c++) {
        uint32_t t = 1;
        while (t < group.n && bcj_find_expr(group.items[t].conjuncts, first.items[c]) < group.items[t].conjuncts.n) t++;
        if (t == group.n) BCJ_PUSH(p->arena, common, first.items[c]);
    }
    return common;
}

static void merge(bcj_planner *p, totals group) {
    bcj_span span = {0};
    bcj_exprs common = common_conjuncts(p, group), slices = {0};
    bcj_logical *tests = bcj_logical_new(p, BCJ_NODE_PROJECT, NULL),
                *merged = bcj_logical_new(p, BCJ_NODE_AGGREGATE, tests);
    bcj_slots columns = {0};
    bool wants_all = false;
    for (uint32_t t = 0; t < group.n; t++) {
        bcj_exprs own = {0}, all = group.items[t].conjuncts;
        for (uint32_t c = 0; c < all.n; c++)
            if (bcj_find_expr(common, all.items[c]) == common.n) BCJ_PUSH(p->arena, own, all.items[c]);
        const bcj_expr *slice = bcj_connect(p, span, "and", own), *is_in = NULL;
        wants_all |= !own.n;
        if (bcj_find_expr(slices, slice) == slices.n) BCJ_PUSH(p->arena, slices, slice);
        uint32_t known = bcj_find_expr(tests->project.exprs, slice);
        if (known < tests->project.exprs.n) is_in = bcj_slot_expr(p, tests->project.slots.items[known]);
        else if (own.n) is_in = bcj_project_add(p, tests, "slice", slice);
        const bcj_aggregation *aggregate = &group.items[t].aggregate->aggregate;
        for (uint32_t i = 0; i < aggregate->n_aggregates; i++) {
            bcj_aggregate function = aggregate->aggregates[i];
            if (is_in)
                function.argument = BCJ_CALL(p, span, "case", is_in, function.argument ? function.argument : is_in);
            BCJ_PUSH(p->arena, columns,
                     bcj_aggregate_add(p, merged, function, bcj_slot_expr(p, function.slot)->type)->slot);
        }
    }
    if (!wants_all) BCJ_PUSH(p->arena, common, bcj_connect(p, span, "or", slices));
    bcj_logical_add_child(p, tests, bcj_filter_over(p, group.items[0].input, common));
    bcj_subplan *subplan = bcj_share(p, merged, columns);
    for (uint32_t t = 0, first_column = 0; t < group.n; t++) {
        bcj_logical *node = group.items[t].aggregate;
        bcj_slots own = {0};
        bcj_add_defined(p, &own, node);
        bcj_share_in_place(p, node, own, subplan);
        uint32_t *places = BCJ_ARENA_NEW(p->arena, uint32_t, own.n);
        for (uint32_t i = 0; i < own.n; i++) places[i] = first_column++;
        node->shared.columns = places;
    }
}

void bcj_merge_totals(bcj_planner *p, bcj_subplan *statement) {
    if (!bcj_planner_may_use(p, BCJ_FAST_SHARED_SUBPLANS)) return;
    bcj_subplans all = bcj_list_subplans(p, statement);
    totals list = {0};
    for (uint32_t i = 0; i < all.n; i++) list_totals(p, all.items[i]->root, &list);
    for (uint32_t i = 0; i < list.n && list.n > 1; i++) list.items[i].signature = bcj_sign_tree(p, list.items[i].input);
    for (uint32_t i = 0; i < list.n; i++) {
        if (!list.items[i].signature) continue;
        totals group = {0};
        BCJ_PUSH(p->arena, group, list.items[i]);
        for (uint32_t j = i + 1; j < list.n && group.n < MAX_MERGED; j++)
            if (join_group(p, &list.items[j], &list.items[i])) BCJ_PUSH(p->arena, group, list.items[j]);
        if (group.n > 1) merge(p, group);
    }
}
