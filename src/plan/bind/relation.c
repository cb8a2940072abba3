/* Binds a query by its kind; aliases, limits and set operations are here. */
#include "plan/bind/bind.h"

bcj_bound_query bcj_bind_sealed(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    uint32_t n_named = p->named.n;
    bcj_bound_query inside = bcj_bind_query(p, query, surroundings), sealed = {.node = inside.node};
    p->named.n = n_named;
    for (uint32_t i = 0; i < inside.columns.n; i++)
        if (!inside.columns.items[i].is_hidden) BCJ_PUSH(p->arena, sealed.columns, inside.columns.items[i]);
    bcj_planner_spend(p, sealed.columns.n, query->span);
    return sealed;
}

static bcj_bound_query bind_alias(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    const bcj_query *input = query->inputs.items[0];
    bcj_bound_query bound = bcj_bind_sealed(p, input, surroundings);
    if (query->terms.n && query->terms.n != bound.columns.n)
        bcj_refuse(p, query->span, "%u names are given for %u columns", query->terms.n, bound.columns.n);
    if (p->failed) return bound;
    for (uint32_t i = 0; i < bound.columns.n; i++) {
        bcj_column *column = &bound.columns.items[i];
        column->qualifier = query->name;
        if (!query->terms.n) continue;
        column->name = query->terms.items[i]->name;
        if (input->kind == BCJ_QUERY_VALUES) column->expr = bcj_slot_rename(p, column->expr->slot, column->name);
    }
    if (!query->name) return bound;
    if (!bound.node->name) bound.node->name = query->name;
    BCJ_PUSH(p->arena, p->named, {query->name, input->kind == BCJ_QUERY_TABLE ? input->name : NULL, bound.node});
    return bound;
}

static bcj_bound_query bind_filter(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query bound = bcj_bind_query(p, query->inputs.n ? query->inputs.items[0] : NULL, surroundings);
    bcj_scope scope = {surroundings, "WHERE", .columns = bcj_index_columns(p, bound.columns), .inputs = {&bound.node}};
    bcj_bind_condition(p, &scope, query->condition, true);
    return bound;
}

/* ORDER BY is bound together with its SELECT, whose input it can see. */
static bcj_bound_query bind_ordered(bcj_planner *p, const bcj_query *query, bcj_terms order,
                                    bcj_surroundings surroundings) {
    if (query->kind == BCJ_QUERY_SELECT) return bcj_bind_select(p, query, order, surroundings);
    if (query->kind == BCJ_QUERY_HINT) {
        uint32_t first_named = p->named.n;
        bcj_bound_query bound = bind_ordered(p, query->inputs.items[0], order, surroundings);
        if (!p->failed) bcj_apply_hints(p, query->terms, first_named, bound.node);
        return bound;
    }
    bcj_bound_query bound = bcj_bind_query(p, query, surroundings);
    if (order.n) bcj_bind_order(p, &bound, order, surroundings);
    return bound;
}

static uint64_t bind_row_count(bcj_planner *p, const bcj_term *term, const char *clause, uint64_t absent) {
    if (!term) return absent;
    int64_t count = bcj_bind_integer(p, term, clause);
    if (count < 0) bcj_refuse(p, term->span, "%s must not be negative", clause);
    return (uint64_t)count;
}

static bcj_bound_query bind_limit(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query bound = bcj_bind_query(p, query->inputs.items[0], surroundings);
    uint64_t limit = bind_row_count(p, query->limit, "LIMIT", BCJ_NO_LIMIT);
    bound.node = bcj_limit_over(p, bound.node, bind_row_count(p, query->offset, "OFFSET", 0), limit);
    return bound;
}

void bcj_make_distinct(bcj_planner *p, bcj_bound_query *bound) {
    bound->node = bcj_logical_new(p, BCJ_NODE_AGGREGATE, bound->node);
    for (uint32_t i = 0; i < bound->columns.n; i++)
        bound->columns.items[i].expr = bcj_group_key_add(p, bound->node, bound->columns.items[i].expr);
}

static void widen_column(bcj_planner *p, const bcj_query *query, bcj_bound_query *inputs, uint32_t column) {
    const bcj_column *first = &inputs[0].columns.items[column];
    bcj_type type = first->expr->type;
    for (uint32_t i = 1; i < query->inputs.n; i++) {
        bcj_type so_far = type, other = inputs[i].columns.items[column].expr->type;
        if (bcj_type_common(&p->context, so_far, other, &type)) continue;
        bcj_refuse(p, query->span, "column %u, \"%s\", is %s in one query and %s in another", column + 1, first->name,
                   bcj_type_name(so_far).text, bcj_type_name(other).text);
        return;
    }
    for (uint32_t i = 0; i < query->inputs.n; i++) {
        const bcj_expr **expr = &inputs[i].columns.items[column].expr;
        *expr = bcj_project_add(p, inputs[i].node, first->name, bcj_cast(p, query->span, *expr, type));
    }
}

/* The inputs of a set operation, with their columns cast to common types. */
static bcj_bound_query *bind_operands(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query *inputs = BCJ_ARENA_NEW(p->arena, bcj_bound_query, query->inputs.n);
    for (uint32_t i = 0; i < query->inputs.n && !p->failed; i++) {
        inputs[i] = bcj_bind_sealed(p, query->inputs.items[i], surroundings);
        inputs[i].node = bcj_logical_new(p, BCJ_NODE_PROJECT, inputs[i].node);
        if (inputs[i].columns.n != inputs[0].columns.n)
            bcj_refuse(p, query->inputs.items[i]->span, "this query has %u columns, but the first one has %u",
                       inputs[i].columns.n, inputs[0].columns.n);
    }
    for (uint32_t i = 0; i < inputs[0].columns.n && !p->failed; i++) widen_column(p, query, inputs, i);
    return inputs;
}

static bcj_bound_query unite(bcj_planner *p, const bcj_bound_query *inputs, uint32_t n_inputs) {
    bcj_bound_query bound = {.node = bcj_logical_new(p, BCJ_NODE_UNION, NULL)};
    bcj_slots *slots = BCJ_ARENA_NEW(p->arena, bcj_slots, n_inputs);
    bound.node->union_inputs = slots;
    for (uint32_t i = 0; i < n_inputs; i++) {
        bcj_logical_add_child(p, bound.node, inputs[i].node);
        for (uint32_t j = 0; j < inputs[i].columns.n; j++)
            BCJ_PUSH(p->arena, slots[i], inputs[i].columns.items[j].expr->slot);
    }
    for (uint32_t j = 0; j < inputs[0].columns.n; j++) {
        bcj_column column = inputs[0].columns.items[j];
        column.expr = bcj_slot_new(p, column.name, column.expr->type);
        BCJ_PUSH(p->arena, bound.columns, column);
        BCJ_PUSH(p->arena, bound.node->outputs, column.expr->slot);
    }
    return bound;
}

static bcj_bound_query bind_set_operation(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query *inputs = bind_operands(p, query, surroundings), bound = inputs[0];
    if (p->failed) return bcj_bind_query(p, NULL, surroundings);
    if (query->kind == BCJ_QUERY_UNION) {
        bound = unite(p, inputs, query->inputs.n);
    } else {
        bcj_exprs same = {0};
        for (uint32_t i = 0; i < bound.columns.n; i++) {
            const bcj_expr *left = bound.columns.items[i].expr, *right = inputs[1].columns.items[i].expr;
            BCJ_PUSH(p->arena, same, BCJ_CALL(p, query->span, "<=>", left, right));
        }
        bcj_join_type type = query->kind == BCJ_QUERY_INTERSECT ? BCJ_JOIN_SEMI : BCJ_JOIN_ANTI;
        bound.node = bcj_join_new(p, type, bound.node, inputs[1].node, same);
    }
    if (query->distinct) bcj_make_distinct(p, &bound);
    return bound;
}

static bcj_bound_query bind_kind(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bool is_bag = (query->kind == BCJ_QUERY_INTERSECT || query->kind == BCJ_QUERY_EXCEPT) && !query->distinct;
    if (is_bag || query->kind == BCJ_QUERY_DISTRIBUTE || query->kind > BCJ_QUERY_WITH || query->lateral ||
        query->recursive) {
        bcj_refuse(p, query->span, "this clause is not supported");
        return bcj_bind_query(p, NULL, surroundings);
    }
    switch (query->kind) {
    case BCJ_QUERY_TABLE:
    case BCJ_QUERY_FILES: return bcj_bind_table(p, query, surroundings);
    case BCJ_QUERY_VALUES: return bcj_bind_values(p, query);
    case BCJ_QUERY_FUNCTION: return bcj_bind_function(p, query);
    case BCJ_QUERY_ALIAS: return bind_alias(p, query, surroundings);
    case BCJ_QUERY_FILTER: return bind_filter(p, query, surroundings);
    case BCJ_QUERY_JOIN: return bcj_bind_join(p, query, surroundings);
    case BCJ_QUERY_HINT:
    case BCJ_QUERY_SELECT: return bind_ordered(p, query, (bcj_terms){0}, surroundings);
    case BCJ_QUERY_ORDER: return bind_ordered(p, query->inputs.items[0], query->terms, surroundings);
    case BCJ_QUERY_LIMIT: return bind_limit(p, query, surroundings);
    case BCJ_QUERY_WITH:
        return bcj_bind_query(p, query->inputs.items[query->inputs.n - 1], bcj_define_with(p, query, surroundings));
    default: return bind_set_operation(p, query, surroundings);
    }
}

bcj_bound_query bcj_bind_query(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    if (!query || !bcj_planner_enter(p, query->span)) return (bcj_bound_query){.node = bcj_one_row(p)};
    bcj_bound_query bound = bind_kind(p, query, surroundings);
    p->depth--;
    return bound;
}

bcj_logical *bcj_bind_statement(bcj_planner *p, const bcj_query *query, bcj_planned *out) {
    bcj_plan *plan = &out->plan;
    bcj_bound_query bound = bcj_bind_sealed(p, query, (bcj_surroundings){0});
    if (bound.columns.n > BCJ_MAX_COLUMNS)
        bcj_refuse(p, query->span, "the result has more than %d columns", BCJ_MAX_COLUMNS);
    bcj_field *fields = BCJ_ARENA_NEW(p->arena, bcj_field, bound.columns.n);
    bcj_slot *result = BCJ_ARENA_NEW(p->arena, bcj_slot, bound.columns.n);
    for (uint32_t i = 0; i < bound.columns.n; i++) {
        fields[i] = (bcj_field){bound.columns.items[i].name, bound.columns.items[i].expr->type};
        result[i] = bound.columns.items[i].expr->slot;
    }
    plan->schema = (bcj_schema){bound.columns.n, fields};
    plan->result = result;
    return bound.node;
}
