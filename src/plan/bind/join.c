/* Binds a join: its condition, the columns that USING and NATURAL merge, and a LATERAL right side. */
#include "plan/bind/bind.h"

static void add_columns(bcj_planner *p, bcj_columns *to, bcj_columns from) {
    for (uint32_t i = 0; i < from.n; i++) BCJ_PUSH(p->arena, *to, from.items[i]);
}

static bcj_terms common_names(bcj_planner *p, const bcj_bound_query *sides, bcj_span span) {
    bcj_terms names = {0};
    bcj_columns left = bcj_index_columns(p, sides[0].columns), right = bcj_index_columns(p, sides[1].columns);
    for (uint32_t i = 0; i < left.n; i++) {
        const bcj_column *column = &left.items[i];
        if (bcj_first_column(p, left, column->name) == column && bcj_first_column(p, right, column->name))
            BCJ_PUSH(p->arena, names, bcj_term_new(p->arena, BCJ_TERM_NAME, span, column->name, 0, NULL));
    }
    return names;
}

/* Takes a side's key out of its columns, or with `stays_hidden` only hides it. As in Spark, the key is the first
 * column of that name. */
static bcj_column take_key(bcj_planner *p, bcj_columns *columns, const bcj_term *name, int side, bool stays_hidden) {
    const bcj_column *found = bcj_first_column(p, *columns, name->name);
    if (!found) {
        bcj_error *err =
            BCJ_REFUSE(p, "UNRESOLVED_USING_COLUMN_FOR_JOIN", name->span,
                       "the %s side of the join has no column \"%s\"", side ? "right" : "left", name->name);
        bcj_suggest_column(*columns, NULL, name->name, err);
        return (bcj_column){.name = name->name, .expr = bcj_null(p, bcj_type_of(BCJ_VOID))};
    }
    bcj_column key = *found;
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < columns->n; i++) {
        bcj_column column = columns->items[i];
        bool is_key = !column.is_hidden && column.expr == key.expr && bcj_name_equal(column.name, key.name);
        column.is_hidden |= is_key;
        if (!is_key || stays_hidden) columns->items[n_kept++] = column;
    }
    columns->n = n_kept;
    return key;
}

static bcj_bound_query bind_using(bcj_planner *p, const bcj_query *query, bcj_bound_query *sides, bcj_terms names) {
    bcj_join_type type = query->join_type;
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
            const bcj_expr *either = BCJ_CALL(p, span, "coalesce", left.expr, right.expr);
            key = (bcj_column){.name = key.name, .expr = bcj_project_add(p, bound.node, key.name, either)};
        }
        BCJ_PUSH(p->arena, bound.columns, key);
    }
    return bound;
}

/* Classic Spark reads a.k == a.k, in a join of `a` with what was made of it, as one column from each side. */
static const bcj_term *tell_sides_apart(bcj_planner *p, const bcj_term *term, const bcj_columns *sides) {
    if (term->kind != BCJ_TERM_OPERATOR || !bcj_word_in(term->name, "and or not = <=>")) return term;
    bcj_term *copy = bcj_term_new(p->arena, term->kind, term->span, term->name, 0, NULL);
    for (uint32_t i = 0; i < term->args.n; i++)
        BCJ_PUSH(p->arena, copy->args, tell_sides_apart(p, term->args.items[i], sides));
    if (!bcj_word_in(term->name, "= <=>")) return copy;
    const bcj_term *a = term->args.items[0], *b = term->args.items[1];
    if (a->kind != BCJ_TERM_NAME || !a->plan_id || a->plan_id != b->plan_id || !bcj_term_is_name(b, a->name))
        return term;
    const bcj_column *left = bcj_resolve_column(p, sides[0], a), *right = bcj_resolve_column(p, sides[1], b);
    if (!left || !right || left->is_hidden || right->is_hidden) return term;
    const bcj_term *columns[] = {bcj_term_column(p, a->span, (uint32_t)(left - sides[0].items)),
                                 bcj_term_column(p, b->span, sides[0].n + (uint32_t)(right - sides[1].items))};
    return bcj_term_new(p->arena, term->kind, term->span, term->name, 2, columns);
}

static bcj_logical *bind_on(bcj_planner *p, const bcj_query *query, const bcj_term *condition, bcj_bound_query *sides,
                            bcj_surroundings surroundings) {
    bcj_scope scope = {surroundings, "ON", .inputs = {&sides[0].node, &sides[1].node}};
    add_columns(p, &scope.columns, sides[0].columns);
    add_columns(p, &scope.columns, sides[1].columns);
    if (condition && query->join_type == BCJ_JOIN_INNER) {
        /* As a filter, the condition's subqueries can see both sides. */
        bcj_logical *node = bcj_join_new(p, BCJ_JOIN_INNER, sides[0].node, sides[1].node, (bcj_exprs){0});
        scope.inputs[0] = &node;
        scope.inputs[1] = NULL;
        bcj_bind_condition(p, &scope, condition, true);
        return node;
    }
    bcj_exprs conjuncts = condition ? bcj_bind_condition(p, &scope, condition, false) : (bcj_exprs){0};
    return bcj_join_new(p, query->join_type, sides[0].node, sides[1].node, conjuncts);
}

static bcj_bound_query bind_lateral(bcj_planner *p, const bcj_query *query, bcj_columns left,
                                    bcj_surroundings surroundings) {
    if (query->join_type != BCJ_JOIN_INNER && query->join_type != BCJ_JOIN_LEFT)
        BCJ_REFUSE(p, "INVALID_LATERAL_JOIN_TYPE", query->span, "a LATERAL join is an INNER, CROSS or LEFT one");
    const bcj_scope outer = {surroundings, "LATERAL", .columns = bcj_index_columns(p, left)};
    return bcj_bind_query(p, query->inputs.items[1], (bcj_surroundings){surroundings.with, &outer});
}

/* A generator can itself keep the rows that have no items, which spares the join. */
static bool pads_in_generator(const bcj_query *query, bcj_logical *node) {
    const bcj_query *right = query->inputs.items[1];
    const bcj_term *on = query->condition;
    if (right->kind == BCJ_QUERY_ALIAS) right = right->inputs.items[0];
    bool is_true = !on || (on->kind == BCJ_TERM_LITERAL && on->type.kind == BCJ_BOOLEAN && !on->value.is_null &&
                           on->value.integer);
    if (query->join_type != BCJ_JOIN_LEFT || right->kind != BCJ_QUERY_FUNCTION || !is_true || query->terms.n ||
        query->natural)
        return false;
    if (node->kind == BCJ_NODE_PROJECT) node = node->children[0];
    return node->kind == BCJ_NODE_GENERATE && (node->generate.is_outer = true);
}

/* Where both sides have a frame's columns, its names mean the side that is that very frame. */
static void rank_origins(bcj_planner *p, const bcj_query *query, bcj_bound_query *sides) {
    uint64_t ids[] = {query->inputs.items[0]->plan_id, query->inputs.items[1]->plan_id};
    for (int side = 0; side < 2 && ids[0] != ids[1]; side++)
        sides[side].columns =
            bcj_add_origin(p, sides[side].columns, (bcj_origin){.plan_id = ids[!side], .is_outranked = true});
}

bcj_bound_query bcj_bind_join(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query sides[2] = {bcj_bind_query(p, query->inputs.items[0], surroundings)}, bound = {0};
    sides[1] = query->lateral ? bind_lateral(p, query, sides[0].columns, surroundings)
                              : bcj_bind_query(p, query->inputs.items[1], surroundings);
    const bcj_term *condition = query->condition;
    if (condition && query->plan_id)
        condition = tell_sides_apart(p, condition, (bcj_columns[]){sides[0].columns, sides[1].columns});
    rank_origins(p, query, sides);
    bcj_terms names = query->natural ? common_names(p, sides, query->span) : query->terms;
    if (names.n) bound = bind_using(p, query, sides, names);
    else if (query->lateral && pads_in_generator(query, sides[1].node))
        bound.node = bcj_join_new(p, BCJ_JOIN_INNER, sides[0].node, sides[1].node, (bcj_exprs){0});
    else bound.node = bind_on(p, query, condition, sides, surroundings);
    for (int is_hidden = 0; is_hidden < 2; is_hidden++)
        for (int side = 0; side < 2 - bcj_join_hides_right(query->join_type); side++)
            for (uint32_t i = 0; i < sides[side].columns.n; i++)
                if (sides[side].columns.items[i].is_hidden == is_hidden)
                    BCJ_PUSH(p->arena, bound.columns, sides[side].columns.items[i]);
    bcj_planner_spend(p, bound.columns.n / 4, query->span);
    return bound;
}
