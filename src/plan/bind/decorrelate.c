/* Lifts the conditions that refer to an outer query out of a subquery, so that they can join the two. */
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    bcj_subquery *subquery;
    const bcj_logical *top_aggregate; /* the one aggregate without keys that conditions may be lifted over */
    const bcj_expr *found;
} lifting;

static bool uses_outer(const lifting *l, const bcj_expr *expr) {
    return bcj_find_slot(expr, 0, l->subquery->first_slot);
}
static bool uses_inner(const lifting *l, const bcj_expr *expr) {
    return bcj_find_slot(expr, l->subquery->first_slot, UINT32_MAX);
}

static const bcj_expr *look_for_outer(void *context, const bcj_expr *expr) {
    lifting *l = context;
    if (!l->found) l->found = bcj_find_slot(expr, 0, l->subquery->first_slot);
    return expr;
}

static void search(lifting *l, bcj_logical *node) {
    bcj_map_node(l->p, node, look_for_outer, l);
    for (uint32_t i = 0; node->kind == BCJ_NODE_UNION && i < node->n_children; i++)
        for (uint32_t j = 0; j < node->outputs.n; j++)
            look_for_outer(l, bcj_slot_expr(l->p, node->union_inputs[i].items[j]));
    for (uint32_t i = 0; i < node->n_children && !l->found; i++) search(l, node->children[i]);
}

bool bcj_is_correlated(bcj_planner *p, bcj_subquery *subquery) {
    lifting l = {.p = p, .subquery = subquery};
    for (uint32_t i = 0; i < subquery->values.n; i++) look_for_outer(&l, subquery->values.items[i]);
    search(&l, subquery->node);
    return l.found;
}

static void take_correlated(lifting *l, bcj_exprs *conjuncts, bcj_exprs *lifted) {
    bcj_exprs rest = {0};
    for (uint32_t i = 0; i < conjuncts->n; i++)
        bcj_add_exprs(l->p, uses_outer(l, conjuncts->items[i]) ? lifted : &rest, (bcj_exprs){1, &conjuncts->items[i]});
    *conjuncts = rest;
}

static void collect_outer(lifting *l, const bcj_expr *expr, bcj_exprs *slots) {
    if (expr->kind == BCJ_EXPR_SLOT && uses_outer(l, expr) && bcj_find_expr(*slots, expr) == slots->n)
        BCJ_PUSH(l->p->arena, *slots, expr);
    for (uint32_t i = 0; i < expr->n_args; i++) collect_outer(l, expr->args[i], slots);
}

/* The outer rows before earlier subqueries were joined to them. Copying those too would double the plan each time. */
static const bcj_logical *outer_rows(const lifting *l, bcj_exprs columns) {
    const bcj_logical *rows = l->subquery->outer;
    for (const bcj_logical *at = rows; at->kind == BCJ_NODE_FILTER || at->is_subquery; at = at->children[0])
        if (at->kind == BCJ_NODE_JOIN && bcj_tags_of_all(l->p, columns, bcj_tag_children(l->p, at)) == BCJ_ON_LEFT)
            rows = at->children[0];
    return rows;
}

/* Joins the aggregate's input with the distinct outer values, so that there can be a group for each of them. */
static bcj_exprs group_by_outer_values(lifting *l, bcj_logical *aggregate, bcj_exprs conditions) {
    bcj_planner *p = l->p;
    bcj_exprs outer = {0}, values = {0}, inside = {0}, lifted = {0};
    for (uint32_t i = 0; i < conditions.n; i++) collect_outer(l, conditions.items[i], &outer);
    bcj_logical *domain = bcj_logical_new(p, BCJ_NODE_AGGREGATE, bcj_logical_clone(p, outer_rows(l, outer)));
    for (uint32_t i = 0; i < outer.n; i++)
        BCJ_PUSH(p->arena, values, bcj_group_key_add(p, domain, bcj_replaced(p, outer.items[i])));
    bcj_end_replacing(p);
    bcj_planner_spend(p, 0, l->subquery->span);
    for (uint32_t i = 0; i < conditions.n; i++)
        BCJ_PUSH(p->arena, inside, bcj_match_parts(p, conditions.items[i], outer, values));
    aggregate->children[0] = bcj_join_new(p, BCJ_JOIN_INNER, aggregate->children[0], domain, inside);
    for (uint32_t i = 0; i < outer.n; i++) {
        const bcj_expr *key = bcj_group_key_add(p, aggregate, values.items[i]);
        BCJ_PUSH(p->arena, lifted, BCJ_CALL(p, l->subquery->span, "<=>", outer.items[i], key));
    }
    return lifted;
}

/* An equality of an inner value with an outer one holds for whole groups, once the inner value is a key. */
static bcj_exprs lift_over_groups(lifting *l, bcj_logical *aggregate, bcj_exprs conditions) {
    bcj_planner *p = l->p;
    bcj_exprs lifted = {0};
    for (uint32_t i = 0; i < conditions.n; i++) {
        const bcj_expr *condition = conditions.items[i];
        bool is_key = bcj_is_equality(condition);
        int inner = is_key && uses_inner(l, condition->args[1]);
        if (!uses_inner(l, condition)) {
            BCJ_PUSH(p->arena, lifted, condition);
        } else if (is_key && !uses_outer(l, condition->args[inner]) && !uses_inner(l, condition->args[!inner])) {
            const bcj_expr *args[2] = {condition->args[0], condition->args[1]};
            args[inner] = bcj_group_key_add(p, aggregate, args[inner]);
            BCJ_PUSH(p->arena, lifted, bcj_expr_with_args(p->arena, condition, args));
        } else {
            return group_by_outer_values(l, aggregate, conditions);
        }
    }
    return lifted;
}

/* Whatever cannot be lifted stays where it is, and is refused afterwards. */
static bcj_exprs lift(lifting *l, bcj_logical *node) {
    bcj_exprs lifted = {0};
    switch (node->kind) {
    case BCJ_NODE_FILTER:
        lifted = lift(l, node->children[0]);
        take_correlated(l, &node->filter, &lifted);
        return lifted;
    case BCJ_NODE_PROJECT:
    case BCJ_NODE_SORT: return lift(l, node->children[0]);
    case BCJ_NODE_JOIN:
        for (int side = 0; side < 2; side++)
            if (!bcj_join_keeps(node->join.type, !side)) bcj_add_exprs(l->p, &lifted, lift(l, node->children[side]));
        if (node->join.type == BCJ_JOIN_INNER) take_correlated(l, &node->join.residual, &lifted);
        return lifted;
    case BCJ_NODE_AGGREGATE:
        if (!node->aggregate.keys.n && node != l->top_aggregate) return lifted;
        return lift_over_groups(l, node, lift(l, node->children[0]));
    default: return lifted;
    }
}

static bcj_exprs all_replaced(bcj_planner *p, bcj_exprs exprs, bcj_span span) {
    bcj_exprs replaced = {0};
    for (uint32_t i = 0; i < exprs.n && !p->failed; i++) {
        const bcj_expr *expr = bcj_replaced(p, exprs.items[i]);
        if (expr->depth > BCJ_MAX_NESTING) bcj_refuse(p, span, "the subquery is nested too deeply");
        bcj_planner_spend(p, expr->n_nodes, span);
        BCJ_PUSH(p->arena, replaced, expr);
    }
    return replaced;
}

static void replace_in_results(bcj_planner *p, bcj_subquery *subquery) {
    subquery->values = all_replaced(p, subquery->values, subquery->span);
    subquery->having = all_replaced(p, subquery->having, subquery->span);
    bcj_end_replacing(p);
}

static bool acts_row_by_row(const bcj_logical *node) {
    return node->kind == BCJ_NODE_PROJECT || node->kind == BCJ_NODE_SORT || node->kind == BCJ_NODE_FILTER;
}

/* Moves the nodes on top into the results, which are worked out after the join. */
static void peel(bcj_planner *p, bcj_subquery *subquery) {
    for (; acts_row_by_row(subquery->node); subquery->node = subquery->node->children[0]) {
        const bcj_logical *node = subquery->node;
        if (node->kind == BCJ_NODE_FILTER && !subquery->is_one_row) return;
        if (node->kind == BCJ_NODE_FILTER) bcj_add_exprs(p, &subquery->having, node->filter);
        if (node->kind != BCJ_NODE_PROJECT) continue;
        bcj_replace_all(p, node->project.slots, node->project.exprs);
        replace_in_results(p, subquery);
    }
}

static void count_no_rows_as_zero(bcj_planner *p, bcj_subquery *subquery) {
    const bcj_logical *node = subquery->node;
    for (uint32_t i = 0; i < node->aggregate.n_aggregates; i++) {
        const bcj_aggregate *function = &node->aggregate.aggregates[i];
        if (function->kind != BCJ_AGGREGATE_COUNT) continue;
        const bcj_expr *count = bcj_slot_expr(p, function->slot);
        bcj_replace(p, count->slot, BCJ_CALL(p, subquery->span, "coalesce", count, bcj_constant(p, BCJ_BIGINT, 0)));
    }
    replace_in_results(p, subquery);
}

void bcj_decorrelate(bcj_planner *p, bcj_subquery *subquery) {
    const bcj_logical *bottom = subquery->node;
    while (acts_row_by_row(bottom)) bottom = bottom->children[0];
    subquery->is_one_row = bottom->kind == BCJ_NODE_AGGREGATE && !bottom->aggregate.keys.n;
    peel(p, subquery);
    if (subquery->is_one_row) count_no_rows_as_zero(p, subquery);
    lifting l = {.p = p, .subquery = subquery, .top_aggregate = bottom};
    subquery->conditions = lift(&l, subquery->node);
    search(&l, subquery->node);
    if (l.found)
        bcj_error_hint(bcj_refuse(p, subquery->span,
                                  "this correlated subquery is not supported: it uses the outer "
                                  "column \"%s\" where that cannot become a join's condition",
                                  l.found->name),
                       "Use outer columns in the subquery's own WHERE, not under a LIMIT, a UNION, an outer join or "
                       "another subquery, nor inside an aggregate.");
}
