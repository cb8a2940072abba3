/* Binds a join: its condition, and the columns that USING and NATURAL merge. */
#include "plan/bind/bind.h"

static void add_columns(bcj_planner *p, bcj_columns *to, bcj_columns from) {
    for (uint32_t i = 0; i < from.n; i++) BCJ_PUSH(p->arena, *to, from.items[i]);
}

static bcj_terms common_names(bcj_planner *p, const bcj_bound_query *sides, bcj_span span) {
    bcj_terms names = {0};
    for (uint32_t i = 0; i < sides[0].columns.n; i++) {
        const bcj_column *column = &sides[0].columns.items[i];
        if (!column->is_hidden && bcj_find_column(p, sides[1].columns, NULL, column->name, span))
            BCJ_PUSH(p->arena, names, bcj_term_new(p->arena, BCJ_TERM_NAME, span, column->name, 0, NULL));
    }
    return names;
}

/* Takes a side's key out of its columns, or with `stays_hidden` only hides it. */
static bcj_column take_key(bcj_planner *p, bcj_columns *columns, const bcj_term *name, int side, bool stays_hidden) {
    const bcj_column *found = bcj_find_column(p, *columns, NULL, name->name, name->span);
    if (!found) {
        bcj_error *err = bcj_refuse(p, name->span, "the %s side of the join has no column \"%s\"",
                                    side ? "right" : "left", name->name);
        bcj_suggest_column(*columns, NULL, name->name, err);
        return (bcj_column){.name = name->name, .expr = bcj_null(p, bcj_type_of(BCJ_VOID))};
    }
    bcj_column key = *found;
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < columns->n; i++) {
        bcj_column column = columns->items[i];
        bool is_key = !column.is_hidden && bcj_name_equal(column.name, key.name);
        column.is_hidden |= is_key;
        if (!is_key || stays_hidden) columns->items[n_kept++] = column;
    }
    columns->n = n_kept;
    return key;
}

static bcj_bound_query bind_using(bcj_planner *p, bcj_join_type type, bcj_bound_query *sides, bcj_terms names) {
    bcj_logical *join = bcj_join_new(p, type, sides[0].node, sides[1].node, (bcj_exprs){0});
    bcj_bound_query bound = {.node = type == BCJ_JOIN_FULL ? bcj_logical_new(p, BCJ_NODE_PROJECT, join) : join};
    for (uint32_t i = 0; i < names.n && !p->failed; i++) {
        bcj_span span = names.items[i]->span;
        bcj_column left =
            take_key(p, &sides[0].columns, names.items[i], 0, type == BCJ_JOIN_RIGHT || type == BCJ_JOIN_FULL);
        bcj_column right = take_key(p, &sides[1].columns, names.items[i], 1, type != BCJ_JOIN_RIGHT);
        bcj_add_conjuncts(p, &join->join.residual, BCJ_CALL(p, span, "=", left.expr, right.expr));
        bcj_column key = type == BCJ_JOIN_RIGHT ? right : left;
        if (type == BCJ_JOIN_FULL) {
            key.qualifier = NULL;
            key.expr = bcj_project_add(p, bound.node, key.name, BCJ_CALL(p, span, "coalesce", left.expr, right.expr));
        }
        BCJ_PUSH(p->arena, bound.columns, key);
    }
    return bound;
}

static bcj_logical *bind_on(bcj_planner *p, const bcj_query *query, bcj_bound_query *sides,
                            bcj_surroundings surroundings) {
    bcj_scope scope = {surroundings, "ON", .inputs = {&sides[0].node, &sides[1].node}};
    add_columns(p, &scope.columns, sides[0].columns);
    add_columns(p, &scope.columns, sides[1].columns);
    if (query->condition && query->join_type == BCJ_JOIN_INNER) {
        /* As a filter, the condition's subqueries can see both sides. */
        bcj_logical *node = bcj_join_new(p, BCJ_JOIN_INNER, sides[0].node, sides[1].node, (bcj_exprs){0});
        scope.inputs[0] = &node;
        scope.inputs[1] = NULL;
        bcj_bind_condition(p, &scope, query->condition, true);
        return node;
    }
    bcj_exprs conjuncts = query->condition ? bcj_bind_condition(p, &scope, query->condition, false) : (bcj_exprs){0};
    return bcj_join_new(p, query->join_type, sides[0].node, sides[1].node, conjuncts);
}

bcj_bound_query bcj_bind_join(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query sides[2], bound = {0};
    for (int side = 0; side < 2; side++) sides[side] = bcj_bind_query(p, query->inputs.items[side], surroundings);
    bcj_terms names = query->natural ? common_names(p, sides, query->span) : query->terms;
    if (names.n) bound = bind_using(p, query->join_type, sides, names);
    else bound.node = bind_on(p, query, sides, surroundings);
    add_columns(p, &bound.columns, sides[0].columns);
    if (!bcj_join_hides_right(query->join_type)) add_columns(p, &bound.columns, sides[1].columns);
    bcj_planner_spend(p, bound.columns.n / 4, query->span);
    return bound;
}
