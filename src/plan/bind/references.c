/* Lists the tables that a query reads. The walk also bounds the syntax tree's depth, for all that recurse on it later.
 */
#include "base/suggest.h"
#include "plan/bind/bind.h"

typedef struct {
    const bcj_query *query;
    bool is_finished;
} visited_view;

typedef struct {
    bcj_planner planner;
    const bcj_catalog *catalog;
    const bcj_query *query;
    bcj_references found;
    struct {
        uint32_t n;
        visited_view *items;
    } views;
} walk;

static void walk_query(walk *w, const bcj_query *query, const bcj_with *with);
static void walk_terms(walk *w, bcj_terms terms, const bcj_with *with);

static void walk_term(walk *w, const bcj_term *term, const bcj_with *with) {
    if (!term || !bcj_planner_enter(&w->planner, term->span)) return;
    walk_terms(w, term->args, with);
    walk_term(w, term->operand, with);
    walk_terms(w, term->within_group, with);
    if (term->over) {
        walk_terms(w, term->over->partition_by, with);
        walk_terms(w, term->over->order_by, with);
        walk_term(w, term->over->start.offset, with);
        walk_term(w, term->over->end.offset, with);
    }
    if (term->query) walk_query(w, term->query, with);
    w->planner.depth--;
}

static void walk_terms(walk *w, bcj_terms terms, const bcj_with *with) {
    for (uint32_t i = 0; i < terms.n; i++) walk_term(w, terms.items[i], with);
}

static void refuse_unknown(walk *w, const bcj_query *query, const bcj_with *with) {
    bcj_error *err =
        BCJ_REFUSE(&w->planner, "TABLE_OR_VIEW_NOT_FOUND", query->span, "unknown table \"%s\"", query->name);
    bcj_suggestion suggestion = {.wanted = query->name};
    for (; with; with = with->surroundings.with) bcj_suggestion_offer(&suggestion, with->definition->name);
    const char *name;
    for (size_t i = 0; (name = w->catalog->name_at(w->catalog->context, i)); i++)
        bcj_suggestion_offer(&suggestion, name);
    bcj_error_hint(err, "Name a table with -t NAME=PATH, or with CREATE TEMPORARY VIEW.");
    bcj_suggestion_hint(&suggestion, err);
    if (bcj_word_in(query->name, "stream")) bcj_error_hint(err, "Streaming is not supported.");
}

static void walk_view(walk *w, const bcj_query *reference, const bcj_query *view) {
    uint32_t at = 0;
    while (at < w->views.n && w->views.items[at].query != view) at++;
    if (at == w->views.n) {
        BCJ_PUSH(w->planner.arena, w->views, {view, false});
        walk_query(w, view, NULL);
        w->views.items[at].is_finished = true;
    } else if (!w->views.items[at].is_finished) {
        BCJ_REFUSE(&w->planner, "RECURSIVE_VIEW", reference->span, "the view \"%s\" is recursive: it refers to itself",
                   reference->name);
    }
}

static void add_reference(walk *w, const bcj_query *query) {
    for (uint32_t i = 0; i < w->found.n; i++) {
        const bcj_reference *known = &w->found.items[i];
        if (known->format != query->format) continue;
        if (query->kind == BCJ_QUERY_FILES ? !strcmp(known->name, query->name)
                                           : bcj_name_equal(known->name, query->name))
            return;
    }
    BCJ_PUSH(w->planner.arena, w->found, {query->name, query->format, query->span});
}

static void walk_table(walk *w, const bcj_query *query, const bcj_with *with) {
    if (bcj_find_with(with, query->name)) return;
    bcj_catalog_entry source = {0};
    if (!w->catalog->find(w->catalog->context, query->name, query->format, &source)) refuse_unknown(w, query, with);
    else if (source.view && !source.dataset) walk_view(w, query, source.view);
    else add_reference(w, query);
}

static void walk_query(walk *w, const bcj_query *query, const bcj_with *with) {
    if (!bcj_planner_enter(&w->planner, query->span)) return;
    bcj_terms *parameters = &w->planner.binder->parameters, before = *parameters;
    if (query->kind == BCJ_QUERY_PARAMETERS) *parameters = query->terms;
    walk_terms(w, query->terms, with);
    if (!w->planner.failed) query = bcj_table_of_identifier(&w->planner, query);
    if (query->kind == BCJ_QUERY_TABLE) walk_table(w, query, with);
    if (query->kind == BCJ_QUERY_FILES) add_reference(w, query);
    for (uint32_t i = 0; i < query->inputs.n; i++) {
        bool defines = query->kind == BCJ_QUERY_WITH && i + 1 < query->inputs.n;
        const bcj_with *after =
            defines ? bcj_with_new(&w->planner, query->inputs.items[i], (bcj_surroundings){.with = with}) : with;
        walk_query(w, query->inputs.items[i], query->recursive ? after : with);
        with = after;
    }
    *parameters = before;
    walk_terms(w, query->group_by, with);
    walk_terms(w, query->keys, with);
    walk_terms(w, query->values, with);
    walk_terms(w, (bcj_terms){3, (const bcj_term *[]){query->condition, query->limit, query->offset}}, with);
    w->planner.depth--;
}

static bcj_status walk_statement(void *context, bcj_error *err) {
    walk *w = context;
    walk_query(w, w->query, NULL);
    return w->planner.failed ? err->status : BCJ_OK;
}

bcj_status bcj_query_references(bcj_arena *arena, const bcj_query *query, const bcj_catalog *catalog,
                                bcj_references *out, bcj_error *err) {
    bcj_binder binder = {.parameters = {0}};
    walk w = {.planner = {.arena = arena, .err = err, .binder = &binder}, .catalog = catalog, .query = query};
    BCJ_TRY(bcj_arena_guard(arena, walk_statement, &w, err));
    *out = w.found;
    return BCJ_OK;
}
