#include "api/folder_hints.h"

#include "column/text.h"

#define MAX_STEPS 1000 /* views that are used many times are walked as often */

typedef struct {
    const bcj_catalog *catalog;
    bcj_arena *arena;
    unsigned n_steps;
    bcj_folder_hints found;
} walk;

static const char *text_of(const bcj_term *term, bcj_arena *arena) {
    while (term->kind == BCJ_TERM_CAST) term = term->args.items[0];
    if (term->kind != BCJ_TERM_LITERAL || term->value.is_null) return NULL;
    if (term->type.kind == BCJ_STRING) return bcj_arena_copy(arena, term->value.string.data, term->value.string.size);
    char text[BCJ_TEXT_MAX], *end = text;
    if (bcj_type_is_integer(term->type)) end = bcj_print_integer(text, (int64_t)term->value.integer);
    if (term->type.kind == BCJ_DATE) end = bcj_print_date(text, (int32_t)term->value.integer);
    return end > text ? bcj_arena_copy(arena, text, (size_t)(end - text)) : NULL;
}

static void walk_term(walk *w, const bcj_term *term) {
    if (!term || ++w->n_steps > MAX_STEPS) return;
    const char *column = NULL, *value = NULL;
    for (uint32_t i = 0; i < term->args.n; i++) {
        const bcj_term *arg = term->args.items[i];
        if (arg && arg->kind == BCJ_TERM_NAME) column = arg->name;
        else if (arg && !value) value = text_of(arg, w->arena);
        walk_term(w, arg);
    }
    if (column && value && w->found.n < BCJ_MAX_FOLDER_HINTS)
        w->found.items[w->found.n++] = (bcj_option){column, value};
}

static void walk_query(walk *w, const bcj_query *query) {
    if (++w->n_steps > MAX_STEPS) return;
    walk_term(w, query->condition);
    bcj_catalog_entry source = {0};
    if (query->kind == BCJ_QUERY_TABLE && w->catalog->find(w->catalog->context, query->name, query->format, &source) &&
        source.view)
        walk_query(w, source.view);
    for (uint32_t i = 0; i < query->inputs.n; i++) walk_query(w, query->inputs.items[i]);
}

bcj_folder_hints bcj_find_folder_hints(const bcj_query *query, const bcj_catalog *catalog, bcj_arena *arena) {
    walk w = {.catalog = catalog, .arena = arena};
    walk_query(&w, query);
    return w.found;
}
