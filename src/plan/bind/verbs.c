/* The DataFrame verbs that SQL has no clause for. */
#include "plan/bind/bind.h"

const bcj_term *bcj_term_column(bcj_planner *p, bcj_span span, uint32_t position) {
    bcj_term *term = bcj_term_new(p->arena, BCJ_TERM_COLUMN, span, NULL, 0, NULL);
    term->value.integer = position;
    return term;
}

static const bcj_term *find_by_name(bcj_planner *p, bcj_terms terms, const char *name) {
    bcj_count_search(p, terms.n);
    for (uint32_t i = 0; i < terms.n; i++)
        if (terms.items[i]->kind != BCJ_TERM_ALIASES && bcj_name_equal(terms.items[i]->name, name))
            return terms.items[i];
    return NULL;
}

bcj_bound_query bcj_bind_with_columns(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                                      bcj_surroundings surroundings) {
    bcj_query select = {
        .kind = BCJ_QUERY_SELECT, .span = query->span, .inputs = query->inputs, .plan_id = query->plan_id};
    bcj_columns columns = bcj_shown_columns(p, input.columns);
    for (uint32_t i = 0; i < columns.n; i++) {
        const bcj_term *instead = find_by_name(p, query->terms, columns.items[i].name);
        BCJ_PUSH(p->arena, select.terms, instead ? instead : bcj_term_column(p, query->span, i));
    }
    for (uint32_t i = 0; i < query->terms.n && !p->failed; i++) {
        const bcj_term *item = query->terms.items[i];
        bool has_name = item->kind == BCJ_TERM_ALIAS;
        if (has_name && find_by_name(p, query->terms, item->name) != item)
            BCJ_REFUSE(p, "COLUMN_ALREADY_EXISTS", item->span, "the column \"%s\" is given twice", item->name);
        if (!has_name || !bcj_first_column(p, columns, item->name)) BCJ_PUSH(p->arena, select.terms, item);
    }
    return bcj_bind_select(p, &select, input, (bcj_terms){0}, surroundings);
}

/* Its columns are a copy that may be changed, and the old ones stay within reach of a filter or a sort. */
static bcj_bound_query derive(bcj_planner *p, bcj_bound_query input) {
    input.dropped = bcj_reach_new(p, input.columns, input.dropped);
    input.columns.items = bcj_array_copy(p->arena, input.columns.items, input.columns.n, sizeof(bcj_column));
    return input;
}

bcj_bound_query bcj_bind_drop(bcj_planner *p, const bcj_query *query, bcj_bound_query input) {
    bool *is_dropped = BCJ_ARENA_NEW(p->arena, bool, input.columns.n);
    for (uint32_t i = 0; i < query->terms.n; i++) {
        const bcj_column *column = bcj_resolve_column(p, input.columns, query->terms.items[i]);
        for (uint32_t j = 0; column && j < input.columns.n; j++)
            is_dropped[j] |= input.columns.items[j].expr == column->expr &&
                             bcj_name_equal(input.columns.items[j].name, column->name);
    }
    bcj_bound_query bound = derive(p, input);
    bound.columns.n = 0;
    for (uint32_t i = 0; i < input.columns.n; i++)
        if (!is_dropped[i] && !find_by_name(p, query->keys, input.columns.items[i].name))
            bound.columns.items[bound.columns.n++] = input.columns.items[i];
    return bound;
}

bcj_bound_query bcj_bind_rename(bcj_planner *p, const bcj_query *query, bcj_bound_query input) {
    bcj_bound_query bound = derive(p, input);
    for (uint32_t i = 0; i < query->terms.n; i++) {
        const bcj_term *alias = query->terms.items[i];
        bcj_count_search(p, bound.columns.n);
        for (bcj_column *column = bound.columns.items; column < bound.columns.items + bound.columns.n; column++)
            if (!column->is_hidden && bcj_name_equal(column->name, alias->args.items[0]->name))
                *column = (bcj_column){.name = alias->name, .expr = column->expr};
    }
    return bound;
}

/* The other columns come from each key's first row. */
bcj_bound_query bcj_bind_deduplicate(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                                     bcj_surroundings surroundings) {
    bcj_columns columns = bcj_shown_columns(p, input.columns);
    for (uint32_t i = 0; i < query->terms.n; i++) {
        const bcj_term *name = query->terms.items[i];
        if (bcj_first_column(p, columns, name->name)) continue;
        bcj_suggest_column(
            columns, NULL, name->name,
            BCJ_REFUSE(p, "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", name->span, "unknown column \"%s\"", name->name));
    }
    if (!query->terms.n) {
        input.columns = columns;
        bcj_make_distinct(p, &input, query->span);
        return input;
    }
    bcj_query select = {.kind = BCJ_QUERY_SELECT, .span = query->span, .inputs = query->inputs};
    for (uint32_t i = 0; i < columns.n; i++) {
        const bcj_term *column = bcj_term_column(p, query->span, i);
        bool is_key = find_by_name(p, query->terms, columns.items[i].name);
        if (is_key) BCJ_PUSH(p->arena, select.group_by, column);
        BCJ_PUSH(p->arena, select.terms,
                 is_key ? column : bcj_term_new(p->arena, BCJ_TERM_CALL, query->span, "first", 1, &column));
    }
    bcj_bound_query bound = bcj_bind_select(p, &select, input, (bcj_terms){0}, surroundings);
    for (uint32_t i = 0; i < columns.n && !p->failed; i++) columns.items[i].expr = bound.columns.items[i].expr;
    bound.columns = columns;
    return bound;
}

bcj_terms bcj_lineage_of(bcj_planner *p, bcj_columns columns, const bool *is_nullable) {
    bcj_terms lineage = {0};
    for (uint32_t i = 0; i < columns.n; i++) {
        bcj_term *column =
            bcj_term_new(p->arena, BCJ_TERM_COLUMN, (bcj_span){0, 0}, columns.items[i].qualifier, 0, NULL);
        column->is_never_null = !is_nullable[i];
        for (const bcj_origin *origin = columns.items[i].origins; origin; origin = origin->next) {
            bcj_term *frame = bcj_term_new(p->arena, BCJ_TERM_STAR, column->span, NULL, 0, NULL);
            frame->plan_id = origin->plan_id;
            frame->value.is_null = origin->is_outranked || origin->is_hidden;
            BCJ_PUSH(p->arena, column->args, frame);
        }
        BCJ_PUSH(p->arena, lineage, column);
    }
    return lineage;
}

bcj_bound_query bcj_bind_recall(bcj_planner *p, const bcj_query *query, bcj_bound_query input) {
    for (uint32_t i = 0; i < query->terms.n && !p->failed; i++) {
        assert(i < input.columns.n);
        const bcj_term *lineage = query->terms.items[i];
        bcj_column *column = &input.columns.items[i];
        column->qualifier = lineage->name;
        if (lineage->is_never_null) BCJ_PUSH(p->arena, p->binder->never_null, column->expr->slot);
        for (uint32_t j = lineage->args.n; j-- > 0;) {
            const bcj_term *frame = lineage->args.items[j];
            bcj_origin origin = {frame->plan_id, .is_outranked = frame->value.is_null, .next = column->origins};
            column->origins = bcj_array_copy(p->arena, &origin, 1, sizeof origin);
        }
    }
    return input;
}
