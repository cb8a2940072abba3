#include "api/verb_text.h"

#include <math.h>
#include <stdlib.h>

#include "sql/sql.h"

/* The parser has just made the trees, so nothing else sees them change. It has also limited their depth. */
typedef struct {
    bcj_df *const *frames;
    size_t n_frames;
} linking;

static void link_query(const linking *l, const bcj_query **link);
static void link_terms(const linking *l, bcj_terms terms);

static bool parse_number(const char *name, const char *prefix, uint64_t *out) {
    if (!name || strncmp(name, prefix, strlen(prefix)) != 0) return false;
    const char *digits = name + strlen(prefix);
    if (!*digits || digits[strspn(digits, "0123456789")]) return false;
    *out = strtoull(digits, NULL, 10);
    return true;
}

static bool is_id(const bcj_term *qualifier, uint64_t *out) {
    return qualifier && qualifier->kind == BCJ_TERM_NAME && !qualifier->args.n &&
           parse_number(qualifier->name, "#", out);
}

static void link_constant(bcj_term *term) {
    static const char *const names[] = {"#NaN", "#Infinity", "#-Infinity"};
    static const double values[] = {NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < BCJ_COUNT(names) && term->kind == BCJ_TERM_NAME && !term->args.n; i++)
        if (strcmp(term->name, names[i]) == 0)
            *term = (bcj_term){BCJ_TERM_LITERAL, term->span, .type = bcj_type_of(BCJ_DOUBLE), .value.real = values[i]};
}

static void link_position(bcj_term *term) {
    uint64_t position;
    if (term->kind == BCJ_TERM_NAME && !term->args.n && parse_number(term->name, "#@", &position))
        *term = (bcj_term){BCJ_TERM_COLUMN, term->span, .value.integer = position};
}

static void link_term(const linking *l, const bcj_term *parsed) {
    bcj_term *term = (bcj_term *)parsed;
    if (!term) return;
    link_constant(term);
    link_position(term);
    if (term->kind == BCJ_TERM_NAME && term->args.n && is_id(term->args.items[0], &term->plan_id)) term->args.n = 0;
    if (term->kind == BCJ_TERM_STAR && is_id(term->operand, &term->plan_id)) term->operand = NULL;
    link_terms(l, term->args);
    link_terms(l, term->within_group);
    link_term(l, term->operand);
    link_query(l, &term->query);
    if (!term->over) return;
    link_terms(l, term->over->partition_by);
    link_terms(l, term->over->order_by);
}

static void link_terms(const linking *l, bcj_terms terms) {
    for (uint32_t i = 0; i < terms.n; i++) link_term(l, terms.items[i]);
}

static void link_query(const linking *l, const bcj_query **link) {
    const bcj_query *query = *link;
    uint64_t number;
    if (!query) return;
    if (query->kind == BCJ_QUERY_TABLE && parse_number(query->name, "#", &number) && number < l->n_frames) {
        *link = &l->frames[number]->node;
        return;
    }
    for (uint32_t i = 0; i < query->inputs.n; i++) link_query(l, (const bcj_query **)&query->inputs.items[i]);
    bcj_terms lists[] = {query->terms, query->group_by, query->keys, query->values, {1, &query->condition}};
    for (size_t i = 0; i < BCJ_COUNT(lists); i++) link_terms(l, lists[i]);
}

bcj_status bcj_verb_parse_list(bcj_df *df, const char *text, bool is_order, bcj_terms *out, bcj_error *err) {
    bcj_placed_text placed;
    BCJ_TRY(bcj_df_add_text(df, text ? text : "", &placed, err));
    BCJ_TRY((is_order ? bcj_sql_parse_order_list : bcj_sql_parse_select_list)(&df->arena, placed.data, placed.origin,
                                                                              out, err));
    link_terms(&(linking){0}, *out);
    return BCJ_OK;
}

bcj_status bcj_verb_parse_condition(bcj_df *df, const char *text, const bcj_term **out, bcj_error *err) {
    bcj_placed_text placed;
    BCJ_TRY(bcj_df_add_text(df, text, &placed, err));
    BCJ_TRY(bcj_sql_parse_expression(&df->arena, placed.data, placed.origin, out, err));
    link_term(&(linking){0}, *out);
    return BCJ_OK;
}

bcj_status bcj_verb_parse_query(bcj_df *df, const char *text, bcj_df *const *frames, size_t n_frames,
                                const bcj_query **out, bcj_error *err) {
    bcj_placed_text placed;
    bcj_script script;
    BCJ_TRY(bcj_df_add_text(df, text, &placed, err));
    BCJ_TRY(bcj_sql_parse_script(&df->arena, placed.data, placed.origin, &script, err));
    if (script.n != 1 || script.items[0].kind != BCJ_STATEMENT_QUERY)
        return bcj_fail_as(err, BCJ_USAGE, "bcj_sql takes one query; bcj_run takes other statements");
    *out = script.items[0].query;
    link_query(&(linking){frames, n_frames}, out);
    return BCJ_OK;
}

bcj_status bcj_verb_check_names(bcj_terms terms, bool has_alias, const char *verb, bcj_error *err) {
    for (uint32_t i = 0; i < terms.n; i++) {
        const bcj_term *term = terms.items[i];
        if (has_alias ? term->kind == BCJ_TERM_ALIAS : term->kind == BCJ_TERM_NAME && !term->args.n) continue;
        return bcj_fail_at(err, term->span, "%s takes %s", verb,
                           has_alias ? "an AS after each column" : "bare column names");
    }
    return BCJ_OK;
}
