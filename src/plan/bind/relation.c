/* Binds a query by its kind; aliases, filters and limits are here. */
#include "plan/bind/bind.h"

bcj_bound_query bcj_bind_sealed(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    uint32_t n_named = p->named.n;
    bcj_bound_query inside = bcj_bind_query(p, query, surroundings);
    bcj_bound_query sealed = {.node = inside.node, .columns = bcj_shown_columns(p, inside.columns)};
    p->named.n = n_named;
    bcj_planner_spend(p, sealed.columns.n, query->span);
    return sealed;
}

void bcj_rename_columns(bcj_planner *p, const bcj_query *alias, bcj_columns columns) {
    if (alias->terms.n && alias->terms.n != columns.n)
        BCJ_REFUSE(p, "ASSIGNMENT_ARITY_MISMATCH", alias->span, "%u names are given for %u columns", alias->terms.n,
                   columns.n);
    for (uint32_t i = 0; i < alias->terms.n && !p->failed; i++) {
        bcj_column *column = &columns.items[i];
        *column = (bcj_column){.name = alias->terms.items[i]->name, .expr = column->expr};
        if (alias->inputs.items[0]->kind == BCJ_QUERY_VALUES)
            column->expr = bcj_slot_rename(p, column->expr->slot, column->name);
    }
}

static bcj_bound_query bind_alias(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    const bcj_query *input = query->inputs.items[0];
    bcj_bound_query bound = bcj_bind_sealed(p, input, surroundings);
    bcj_rename_columns(p, query, bound.columns);
    for (uint32_t i = 0; i < bound.columns.n; i++) {
        bound.columns.items[i].qualifier = query->name;
        bound.columns.items[i].database = NULL;
    }
    if (!query->name) return bound;
    if (!bound.node->name) bound.node->name = query->name;
    BCJ_PUSH(p->arena, p->named, {query->name, input->kind == BCJ_QUERY_TABLE ? input->name : NULL, bound.node});
    return bound;
}

static bcj_bound_query bind_input(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    return bcj_bind_query(p, query->inputs.n ? query->inputs.items[0] : NULL, surroundings);
}

/* A frame's filter on aggregates is the HAVING of the select below it, and so is one under a sort by aggregates. */
static const bcj_query *as_having(bcj_planner *p, const bcj_query *filter) {
    const bcj_query *input = filter->kind == BCJ_QUERY_FILTER && filter->inputs.n ? filter->inputs.items[0] : NULL;
    if (!input || !input->group_by.n || input->kind != BCJ_QUERY_SELECT || input->condition) return NULL;
    bcj_query *having = bcj_array_copy(p->arena, input, 1, sizeof *input);
    having->condition = filter->condition;
    return having;
}

static bcj_bound_query bind_filter(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    const bcj_query *having = bcj_has_aggregate(query->condition) ? as_having(p, query) : NULL;
    if (having) return bcj_bind_query(p, having, surroundings);
    bcj_bound_query bound = bind_input(p, query, surroundings);
    bcj_scope scope = {surroundings, "WHERE", .columns = bcj_index_columns(p, bound.columns), .dropped = bound.dropped,
                       .inputs = {&bound.node}};
    bcj_bind_condition(p, &scope, query->condition, true);
    return bound;
}

static bcj_bound_query bind_ordered(bcj_planner *p, const bcj_query *query, bcj_terms order,
                                    bcj_surroundings surroundings);

static bcj_bound_query bind_hint(bcj_planner *p, const bcj_query *query, bcj_terms order,
                                 bcj_surroundings surroundings) {
    uint32_t first_named = p->named.n;
    bcj_bound_query bound = bind_ordered(p, query->inputs.items[0], order, surroundings);
    if (!p->failed) bcj_apply_hints(p, query->terms, first_named, bound.node);
    return bound;
}

/* ORDER BY is bound together with its SELECT, whose input it can see. */
static bcj_bound_query bind_ordered(bcj_planner *p, const bcj_query *query, bcj_terms order,
                                    bcj_surroundings surroundings) {
    const bcj_query *having = bcj_any_has_aggregate(order) ? as_having(p, query) : NULL;
    if (having) query = having;
    if (query->kind == BCJ_QUERY_SELECT)
        return bcj_bind_select(p, query, bind_input(p, query, surroundings), order, surroundings);
    if (query->kind == BCJ_QUERY_HINT && !query->plan_id) return bind_hint(p, query, order, surroundings);
    bcj_bound_query bound = bcj_bind_query(p, query, surroundings);
    if (order.n) bcj_bind_order(p, &bound, order, surroundings);
    return bound;
}

static uint64_t bind_row_count(bcj_planner *p, const bcj_term *term, const char *clause, uint64_t absent) {
    if (!term) return absent;
    int64_t count = bcj_bind_integer(p, term, clause);
    if (count < 0)
        BCJ_REFUSE(p, "INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE", term->span, "%s must not be negative", clause);
    return (uint64_t)count;
}

static bcj_bound_query bind_limit(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query bound = bcj_bind_query(p, query->inputs.items[0], surroundings);
    uint64_t limit = bind_row_count(p, query->limit, "LIMIT", BCJ_NO_LIMIT);
    bound.node = bcj_limit_over(p, bound.node, bind_row_count(p, query->offset, "OFFSET", 0), limit);
    return bound;
}

static bcj_bound_query bind_with_parameters(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_terms before = p->binder->parameters;
    p->binder->parameters = query->terms;
    bcj_bound_query bound = bind_input(p, query, surroundings);
    p->binder->parameters = before;
    return bound;
}

static bcj_bound_query bind_kind(bcj_planner *p, const bcj_query *query, bcj_surroundings around) {
    const bcj_terms unordered = {0};
    switch (query->kind) {
    case BCJ_QUERY_TABLE:
    case BCJ_QUERY_FILES: return bcj_bind_table(p, query, around);
    case BCJ_QUERY_VALUES: return bcj_bind_values(p, query);
    case BCJ_QUERY_FUNCTION: return bcj_bind_function(p, query, around);
    case BCJ_QUERY_ALIAS: return bind_alias(p, query, around);
    case BCJ_QUERY_FILTER: return bind_filter(p, query, around);
    case BCJ_QUERY_JOIN: return bcj_bind_join(p, query, around);
    case BCJ_QUERY_HINT: return bind_hint(p, query, unordered, around);
    case BCJ_QUERY_SELECT: return bind_ordered(p, query, unordered, around);
    case BCJ_QUERY_ORDER: return bind_ordered(p, query->inputs.items[0], query->terms, around);
    case BCJ_QUERY_LIMIT: return bind_limit(p, query, around);
    case BCJ_QUERY_WITH:
        return bcj_bind_query(p, query->inputs.items[query->inputs.n - 1], bcj_define_with(p, query, around));
    case BCJ_QUERY_PIVOT: return bcj_bind_pivot(p, query, bind_input(p, query, around), around);
    case BCJ_QUERY_UNPIVOT: return bcj_bind_unpivot(p, query, bind_input(p, query, around), around);
    case BCJ_QUERY_PARAMETERS: return bind_with_parameters(p, query, around);
    case BCJ_QUERY_WITH_COLUMNS: return bcj_bind_with_columns(p, query, bind_input(p, query, around), around);
    case BCJ_QUERY_RECALL: return bcj_bind_recall(p, query, bind_input(p, query, around));
    case BCJ_QUERY_DROP: return bcj_bind_drop(p, query, bind_input(p, query, around));
    case BCJ_QUERY_RENAME: return bcj_bind_rename(p, query, bind_input(p, query, around));
    case BCJ_QUERY_DEDUPLICATE: return bcj_bind_deduplicate(p, query, bind_input(p, query, around), around);
    default: return bcj_bind_set_operation(p, query, around);
    }
}

bcj_bound_query bcj_bind_query(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    if (!query || !bcj_planner_enter(p, query->span)) return (bcj_bound_query){.node = bcj_one_row(p)};
    bcj_sql_settings around = p->context.settings;
    if (query->settings) p->context.settings = *query->settings;
    p->context.settings.database = around.database;
    bcj_bound_query bound = bind_kind(p, bcj_table_of_identifier(p, query), surroundings);
    p->context.settings = around;
    bool is_select = query->kind == BCJ_QUERY_SELECT || query->kind == BCJ_QUERY_WITH_COLUMNS; /* which sees to it */
    if (!is_select) bound.columns = bcj_add_origin(p, bound.columns, (bcj_origin){.plan_id = query->plan_id});
    p->depth--;
    return bound;
}

bcj_logical *bcj_bind_statement(bcj_planner *p, const bcj_query *query, bcj_planned *out) {
    bcj_plan *plan = &out->plan;
    p->binder = BCJ_ARENA_NEW(p->arena, bcj_binder, 1);
    bcj_bound_query bound = bcj_bind_sealed(p, query, (bcj_surroundings){0});
    if (bound.columns.n > BCJ_MAX_COLUMNS)
        bcj_refuse(p, query->span, "the result has more than %d columns", BCJ_MAX_COLUMNS);
    if (p->failed) return bound.node;
    bool *is_nullable = BCJ_ARENA_NEW(p->arena, bool, bound.columns.n);
    out->is_nullable = bcj_find_nullable(p, bound, is_nullable);
    out->lineage = bcj_lineage_of(p, bound.columns, is_nullable);
    bcj_unnest(p, &bound.node);
    bcj_field *fields = BCJ_ARENA_NEW(p->arena, bcj_field, bound.columns.n);
    bcj_slot *result = BCJ_ARENA_NEW(p->arena, bcj_slot, bound.columns.n);
    for (uint32_t i = 0; i < bound.columns.n; i++) {
        bcj_type type = bcj_type_in_zone(p->arena, bound.columns.items[i].expr->type, p->context.settings.zone);
        fields[i] = (bcj_field){bound.columns.items[i].name, type};
        result[i] = bound.columns.items[i].expr->slot;
    }
    plan->schema = (bcj_schema){bound.columns.n, fields};
    plan->result = result;
    return bound.node;
}
