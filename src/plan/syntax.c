#include "plan/syntax.h"

#include "plan/list.h"

static const bcj_span nowhere = {0, 0};

bcj_term *bcj_term_new(bcj_arena *arena, bcj_term_kind kind, bcj_span span, const char *name, uint32_t n_args,
                       const bcj_term *const *args) {
    bcj_term *term = BCJ_ARENA_NEW(arena, bcj_term, 1);
    *term = (bcj_term){.kind = kind, .span = span, .name = name};
    for (uint32_t i = 0; i < n_args; i++) BCJ_PUSH(arena, term->args, args[i]);
    return term;
}

const bcj_term *bcj_term_literal(bcj_arena *arena, bcj_span span, bcj_type type, bcj_value value) {
    bcj_term *term = bcj_term_new(arena, BCJ_TERM_LITERAL, span, NULL, 0, NULL);
    term->type = type;
    term->value = value;
    return term;
}

bcj_query *bcj_query_new(bcj_arena *arena, bcj_query_kind kind, bcj_span span, const bcj_query *left,
                         const bcj_query *right) {
    bcj_query *query = BCJ_ARENA_NEW(arena, bcj_query, 1);
    *query = (bcj_query){.kind = kind, .span = span};
    if (left) BCJ_PUSH(arena, query->inputs, left);
    if (right) BCJ_PUSH(arena, query->inputs, right);
    return query;
}

bool bcj_term_is_operator(const bcj_term *term, const char *name) {
    return term->kind == BCJ_TERM_OPERATOR && strcmp(term->name, name) == 0;
}

bool bcj_term_is_name(const bcj_term *term, const char *name) {
    return term->kind == BCJ_TERM_NAME && term->args.n == 0 && bcj_name_equal(term->name, name);
}

static bool same_name(const char *a, const char *b, bool minds_case) {
    return !a || !b ? a == b : minds_case ? strcmp(a, b) == 0 : bcj_name_equal(a, b);
}

static bool same_terms(bcj_terms a, bcj_terms b) {
    bool same = a.n == b.n;
    for (uint32_t i = 0; same && i < a.n; i++) same = bcj_term_equal(a.items[i], b.items[i]);
    return same;
}

static bool same_over(const bcj_over *a, const bcj_over *b) {
    if (!a || !b) return a == b;
    return a->frame == b->frame && a->start.kind == b->start.kind && a->end.kind == b->end.kind &&
           bcj_term_equal(a->start.offset, b->start.offset) && bcj_term_equal(a->end.offset, b->end.offset) &&
           same_terms(a->partition_by, b->partition_by) && same_terms(a->order_by, b->order_by);
}

/* A frame's query equals only itself. */
static bool same_query(const bcj_query *a, const bcj_query *b) {
    if (a == b || !a || !b || a->plan_id || b->plan_id || a->settings || b->settings) return a == b;
    bool same = a->kind == b->kind && a->inputs.n == b->inputs.n && a->format == b->format &&
                a->join_type == b->join_type && a->natural == b->natural && a->lateral == b->lateral &&
                a->distinct == b->distinct && a->by_name == b->by_name && a->allows_missing == b->allows_missing &&
                a->recursive == b->recursive && a->has_group_by == b->has_group_by &&
                a->keeps_nulls == b->keeps_nulls && same_name(a->name, b->name, a->kind == BCJ_QUERY_FILES) &&
                same_terms(a->terms, b->terms) && same_terms(a->group_by, b->group_by) &&
                same_terms(a->keys, b->keys) && same_terms(a->values, b->values) &&
                bcj_term_equal(a->condition, b->condition) && bcj_term_equal(a->limit, b->limit) &&
                bcj_term_equal(a->offset, b->offset);
    for (uint32_t i = 0; same && i < a->inputs.n; i++) same = same_query(a->inputs.items[i], b->inputs.items[i]);
    return same;
}

static bool same_value(const bcj_term *a, const bcj_term *b) {
    if (a->value.is_null || b->value.is_null) return a->value.is_null == b->value.is_null;
    if (a->kind != BCJ_TERM_LITERAL || a->name) return a->value.integer == b->value.integer;
    return bcj_value_compare(bcj_type_layout(a->type), a->value, b->value) == 0;
}

bool bcj_term_equal(const bcj_term *a, const bcj_term *b) {
    if (a == b || !a || !b) return a == b;
    return a->kind == b->kind && a->plan_id == b->plan_id && a->distinct == b->distinct &&
           a->ignores_nulls == b->ignores_nulls && a->descending == b->descending && a->nulls_first == b->nulls_first &&
           same_name(a->name, b->name, a->kind == BCJ_TERM_LITERAL || a->kind == BCJ_TERM_PARAMETER) &&
           bcj_type_equal(a->type, b->type) && same_value(a, b) && same_terms(a->args, b->args) &&
           bcj_term_equal(a->operand, b->operand) && same_terms(a->within_group, b->within_group) &&
           same_over(a->over, b->over) && same_query(a->query, b->query);
}

/* Not strcasecmp, which depends on the locale. */
static int lower(char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; }

bool bcj_word_in(const char *word, const char *words) {
    for (const char *at = words; *at; at += *at == ' ') {
        size_t size = strcspn(at, " "), same = 0;
        while (same < size && lower(word[same]) == lower(at[same])) same++;
        if (same == size && !word[same]) return true;
        at += size;
    }
    return false;
}

const bcj_query *bcj_query_of_path(bcj_arena *arena, const bcj_term *path) {
    bcj_query *query = bcj_query_new(arena, BCJ_QUERY_TABLE, path->span, NULL, NULL);
    query->name = path->name;
    if (!path->args.n) return query;
    const bcj_term *database = path->args.items[0];
    if (database->args.n && !bcj_term_is_name(database->args.items[0], "spark_catalog")) return NULL;
    if (!database->args.n && bcj_word_in(database->name, "parquet csv json text") &&
        bcj_format_parse(database->name, &query->format)) {
        query->kind = BCJ_QUERY_FILES;
        return query;
    }
    query->database = database->name;
    query->name = bcj_arena_printf(arena, "%s.%s", database->name, path->name);
    return query;
}

bcj_terms bcj_lineage_copy(bcj_arena *arena, bcj_terms lineage) {
    bcj_terms copies = {0};
    for (uint32_t i = 0; i < lineage.n; i++) {
        bcj_term *copy = bcj_array_copy(arena, lineage.items[i], 1, sizeof *copy);
        if (copy->name) copy->name = bcj_arena_printf(arena, "%s", copy->name);
        copy->args = bcj_lineage_copy(arena, copy->args);
        BCJ_PUSH(arena, copies, copy);
    }
    return copies;
}

const bcj_query *bcj_query_table(bcj_arena *arena, const char *name) {
    bcj_query *query = bcj_query_new(arena, BCJ_QUERY_TABLE, nowhere, NULL, NULL);
    query->name = name;
    return query;
}

const bcj_query *bcj_query_alias(bcj_arena *arena, const bcj_query *input, const char *name) {
    bcj_query *query = bcj_query_new(arena, BCJ_QUERY_ALIAS, nowhere, input, NULL);
    query->name = name;
    return query;
}

const bcj_query *bcj_query_filter(bcj_arena *arena, const bcj_query *input, const bcj_term *condition) {
    bcj_query *query = bcj_query_new(arena, BCJ_QUERY_FILTER, condition->span, input, NULL);
    query->condition = condition;
    return query;
}

static bcj_query *over(bcj_arena *arena, bcj_query_kind kind, const bcj_query *input, bcj_terms terms) {
    bcj_query *query = bcj_query_new(arena, kind, nowhere, input, NULL);
    query->terms = terms;
    return query;
}

const bcj_query *bcj_query_select(bcj_arena *arena, const bcj_query *input, bcj_terms items) {
    return over(arena, BCJ_QUERY_SELECT, input, items);
}

const bcj_query *bcj_query_aggregate(bcj_arena *arena, const bcj_query *input, bcj_terms keys, bcj_terms aggregates) {
    bcj_query *query = bcj_query_new(arena, BCJ_QUERY_SELECT, nowhere, input, NULL);
    for (uint32_t i = 0; i < keys.n; i++) {
        bcj_value position = {.integer = i + 1};
        BCJ_PUSH(arena, query->terms, keys.items[i]);
        BCJ_PUSH(arena, query->group_by, bcj_term_literal(arena, keys.items[i]->span, bcj_type_of(BCJ_INT), position));
    }
    for (uint32_t i = 0; i < aggregates.n; i++) BCJ_PUSH(arena, query->terms, aggregates.items[i]);
    return query;
}

const bcj_query *bcj_query_hint(bcj_arena *arena, const bcj_query *input, const char *name) {
    bcj_terms hints = {0};
    BCJ_PUSH(arena, hints, bcj_term_new(arena, BCJ_TERM_HINT, nowhere, name, 0, NULL));
    return over(arena, BCJ_QUERY_HINT, input, hints);
}

const bcj_query *bcj_query_order(bcj_arena *arena, const bcj_query *input, bcj_terms keys) {
    return over(arena, BCJ_QUERY_ORDER, input, keys);
}

const bcj_query *bcj_query_limit(bcj_arena *arena, const bcj_query *input, uint64_t n_rows) {
    bcj_query *query = bcj_query_new(arena, BCJ_QUERY_LIMIT, nowhere, input, NULL);
    bcj_value limit = {.integer = BCJ_MIN(n_rows, (uint64_t)INT64_MAX)};
    query->limit = bcj_term_literal(arena, nowhere, bcj_type_of(BCJ_BIGINT), limit);
    return query;
}
