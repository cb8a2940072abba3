/* PIVOT, which is written as grouped selects, and UNPIVOT, which stacks columns. */
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    const bcj_query *query;
    bcj_surroundings surroundings;
    bcj_scope scope; /* of the input */
    bcj_terms groups;
} pivoting;

#define TERM(p, kind, span, name, ...)                                                                                 \
    bcj_term_new((p)->arena, BCJ_TERM_##kind, span, name, sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *),      \
                 (const bcj_term *[]){__VA_ARGS__})

static void mark_used(bcj_planner *p, bcj_columns columns, const bcj_term *term, bool *is_used) {
    if (!term) return;
    const bcj_column *column = term->kind == BCJ_TERM_NAME ? bcj_resolve_column(p, columns, term) : NULL;
    if (column) is_used[column - columns.items] = true;
    for (uint32_t i = 0; !column && i < term->args.n; i++) mark_used(p, columns, term->args.items[i], is_used);
    for (uint32_t i = 0; i < term->within_group.n; i++) mark_used(p, columns, term->within_group.items[i], is_used);
    mark_used(p, columns, term->operand, is_used);
}

/* Unless the query lists them, the columns that neither list of terms uses. */
static bcj_terms other_columns(bcj_planner *p, const bcj_query *query, bcj_columns all, bcj_terms first,
                               bcj_terms second) {
    if (query->has_group_by) return query->group_by;
    bcj_columns columns = bcj_index_columns(p, bcj_shown_columns(p, all));
    bool *is_used = BCJ_ARENA_NEW(p->arena, bool, columns.n);
    for (uint32_t i = 0; i < first.n; i++) mark_used(p, columns, first.items[i], is_used);
    for (uint32_t i = 0; i < second.n; i++) mark_used(p, columns, second.items[i], is_used);
    bcj_terms others = {0};
    for (uint32_t i = 0; i < columns.n; i++)
        if (!is_used[i]) BCJ_PUSH(p->arena, others, bcj_term_column(p, query->span, i));
    return others;
}

static bcj_bound_query group(const pivoting *v, bcj_bound_query input, bcj_terms keys, bcj_terms aggregates) {
    const bcj_query *select = bcj_query_aggregate(v->p->arena, v->query->inputs.items[0], keys, aggregates);
    return bcj_bind_select(v->p, select, input, (bcj_terms){0}, v->surroundings);
}

/* Whether the pivot columns, `keys`, hold the value, which is cast to their `types`. */
static const bcj_term *has_value(const pivoting *v, bcj_terms keys, const bcj_type *types, const bcj_term *value) {
    bcj_planner *p = v->p;
    bcj_terms members = keys.n > 1 ? bcj_members_of(&value) : (bcj_terms){1, &value};
    if (members.n != keys.n) {
        BCJ_REFUSE(p, "PIVOT_VALUE_DATA_TYPE_MISMATCH", value->span, "PIVOT has %u columns, but this value has %u",
                   keys.n, members.n);
        return value;
    }
    const bcj_term *all = NULL;
    for (uint32_t i = 0; i < keys.n; i++) {
        bcj_term *cast = TERM(p, CAST, value->span, "cast", members.items[i]);
        cast->type = types[i];
        const bcj_term *same = TERM(p, OPERATOR, value->span, "<=>", keys.items[i], cast);
        all = all ? TERM(p, OPERATOR, value->span, "and", all, same) : same;
    }
    return all;
}

static const bcj_term *only_where(bcj_planner *p, const bcj_term *term, const bcj_term *condition) {
    bcj_term *copy = bcj_array_copy(p->arena, term, 1, sizeof *term);
    if (bcj_is_aggregate(term)) {
        copy->operand = term->operand ? TERM(p, OPERATOR, term->span, "and", condition, term->operand) : condition;
        return copy;
    }
    copy->args = (bcj_terms){0};
    for (uint32_t i = 0; i < term->args.n; i++)
        BCJ_PUSH(p->arena, copy->args, only_where(p, term->args.items[i], condition));
    return copy;
}

static const char *value_name(const pivoting *v, const bcj_term *value) {
    bcj_planner *p = v->p;
    const bcj_expr *constant = bcj_bind_expr(p, &(bcj_scope){.clause = "PIVOT's values"}, bcj_unaliased(value));
    if (value->kind == BCJ_TERM_ALIAS) return value->name;
    const bcj_expr *text = bcj_cast(p, value->span, constant, bcj_type_of(BCJ_STRING));
    if (text->kind != BCJ_EXPR_LITERAL)
        BCJ_REFUSE(p, "NON_LITERAL_PIVOT_VALUES", value->span, "PIVOT's values must be constants");
    return p->failed || text->value.is_null
               ? "null"
               : bcj_arena_copy(p->arena, text->value.string.data, text->value.string.size);
}

/* A column for each value and each of `aggregates`, which stand for the query's. */
static bcj_terms spread(const pivoting *v, bcj_terms keys, const bcj_type *types, bcj_terms aggregates) {
    bcj_planner *p = v->p;
    bcj_terms items = {0};
    for (uint32_t i = 0; i < v->query->values.n && bcj_planner_spend(p, aggregates.n * 8ULL, v->query->span); i++) {
        const bcj_term *value = v->query->values.items[i];
        const char *prefix = value_name(v, value);
        const bcj_term *condition = has_value(v, keys, types, bcj_unaliased(value));
        for (uint32_t j = 0; j < aggregates.n; j++) {
            const char *suffix = bcj_term_name(p, &v->scope, v->query->terms.items[j]);
            const char *name = aggregates.n == 1 ? prefix : bcj_arena_printf(p->arena, "%s_%s", prefix, suffix);
            BCJ_PUSH(p->arena, items,
                     TERM(p, ALIAS, value->span, name, only_where(p, bcj_unaliased(aggregates.items[j]), condition)));
        }
    }
    return items;
}

/* Numbers are aggregated for each group and value, and then moved to their columns. As in Spark, a value that a group
 * lacks then gives NULL, even for count(). Other types get the aggregate of no rows. */
bcj_bound_query bcj_bind_pivot(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                               bcj_surroundings surroundings) {
    pivoting v = {p, query, surroundings, {surroundings, "PIVOT", .columns = input.columns}, {0}};
    v.groups = other_columns(p, query, input.columns, query->terms, query->keys);
    for (uint32_t i = 0; i < query->terms.n; i++)
        if (!bcj_has_aggregate(query->terms.items[i]))
            BCJ_REFUSE(p, "MISSING_AGGREGATION", query->terms.items[i]->span, "PIVOT takes aggregates, such as sum(x)");
    bcj_terms keys = {0}, groups = {0}, pivot_keys = {0}, picks = {0};
    for (uint32_t i = 0; i < v.groups.n + query->keys.n; i++)
        BCJ_PUSH(p->arena, keys, i < v.groups.n ? v.groups.items[i] : query->keys.items[i - v.groups.n]);
    bcj_bound_query cells = group(&v, input, keys, query->terms);
    if (p->failed) return input;
    bcj_type *types = BCJ_ARENA_NEW(p->arena, bcj_type, query->keys.n);
    bool has_numbers = true;
    for (uint32_t i = 0; i < cells.columns.n; i++) {
        const bcj_term *column = bcj_term_column(p, query->span, i);
        bcj_type type = cells.columns.items[i].expr->type;
        if (i < v.groups.n) {
            BCJ_PUSH(p->arena, groups, column);
        } else if (i < keys.n) {
            types[pivot_keys.n] = type;
            BCJ_PUSH(p->arena, pivot_keys, column);
        } else {
            has_numbers &= bcj_type_is_number(type) || type.kind == BCJ_BOOLEAN;
            BCJ_PUSH(p->arena, picks, TERM(p, CALL, query->span, "max", column));
        }
    }
    if (has_numbers) return group(&v, cells, groups, spread(&v, pivot_keys, types, picks));
    return group(&v, input, v.groups, spread(&v, query->keys, types, query->terms));
}

static const char *row_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *row) {
    if (row->kind != BCJ_TERM_TUPLE) return bcj_term_name(p, scope, row);
    const char *name = bcj_term_name(p, scope, row->args.items[0]);
    for (uint32_t i = 1; i < row->args.n; i++)
        name = bcj_arena_printf(p->arena, "%s_%s", name, bcj_term_name(p, scope, row->args.items[i]));
    return name;
}

/* As in Spark, text and other types have no common one here. */
static void require_common_type(bcj_planner *p, bcj_type *type, const bcj_expr *value, bcj_span span) {
    bcj_type so_far = *type, other = value->type;
    bool mixes_text =
        (so_far.kind == BCJ_STRING) != (other.kind == BCJ_STRING) && so_far.kind != BCJ_VOID && other.kind != BCJ_VOID;
    if (mixes_text || !bcj_type_common(&p->context, so_far, other, type))
        BCJ_REFUSE(p, "UNPIVOT_VALUE_DATA_TYPE_MISMATCH", span, "UNPIVOT mixes %s and %s in one column",
                   bcj_type_name(so_far).text, bcj_type_name(other).text);
}

/* Row by row: its name, and then its values. */
static bcj_exprs bind_cells(bcj_planner *p, const bcj_query *query, const bcj_scope *scope, bcj_terms rows) {
    bcj_type *types = BCJ_ARENA_NEW(p->arena, bcj_type, query->terms.n);
    bcj_exprs cells = {0};
    for (uint32_t i = 0; i < rows.n && !p->failed; i++) {
        const bcj_term *row = bcj_unaliased(rows.items[i]);
        bcj_terms members = bcj_members_of(&row);
        if (members.n != query->terms.n)
            BCJ_REFUSE(p, "UNPIVOT_VALUE_SIZE_MISMATCH", row->span, "UNPIVOT takes %u columns at a time, not %u",
                       query->terms.n, members.n);
        BCJ_PUSH(p->arena, cells, bcj_text(p, row_name(p, scope, rows.items[i])));
        for (uint32_t j = 0; j < members.n && !p->failed; j++) {
            BCJ_PUSH(p->arena, cells, bcj_bind_expr(p, scope, members.items[j]));
            require_common_type(p, &types[j], cells.items[cells.n - 1], members.items[j]->span);
        }
    }
    return cells;
}

bcj_bound_query bcj_bind_unpivot(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                                 bcj_surroundings surroundings) {
    const bcj_terms none = {0};
    bcj_terms rows =
        query->values.n ? query->values : other_columns(p, &(bcj_query){0}, input.columns, query->group_by, none);
    if (!rows.n)
        BCJ_REFUSE(p, "UNPIVOT_REQUIRES_VALUE_COLUMNS", query->span, "UNPIVOT has no columns to turn into rows");
    bcj_scope scope = {surroundings, "UNPIVOT", .columns = bcj_index_columns(p, input.columns)};
    bcj_exprs cells = bind_cells(p, query, &scope, rows), present = {0};
    bcj_query select = {.kind = BCJ_QUERY_SELECT, .span = query->span, .inputs = query->inputs};
    select.terms = other_columns(p, query, input.columns, rows, none);
    bcj_bound_query bound = bcj_bind_select(p, &select, input, none, surroundings);
    if (p->failed) return input;
    bcj_exprs values = bcj_stack(p, &bound.node, cells, rows.n, query->span);
    bound.node = bcj_logical_new(p, BCJ_NODE_PROJECT, bound.node);
    bound.dropped = NULL;
    for (uint32_t i = 0; i < values.n; i++) {
        const char *name = i ? query->terms.items[i - 1]->name : query->name;
        const bcj_expr *slot = bcj_project_copy(p, bound.node, name, values.items[i]);
        BCJ_PUSH(p->arena, bound.columns, {.name = name, .expr = slot});
        if (i) BCJ_PUSH(p->arena, present, BCJ_CALL(p, query->span, "isnotnull", slot));
        else BCJ_PUSH(p->arena, p->binder->never_null, slot->slot);
    }
    if (!query->keeps_nulls)
        bound.node = bcj_filter_over(p, bound.node, BCJ_EXPRS(bcj_connect(p, query->span, "or", present)));
    return bound;
}
