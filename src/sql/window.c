/* The grammar's actions for windows. A window's name is replaced with its definition, so the binder meets none. */
#include "sql/actions.h"

#define MAX_NAMED_WINDOWS 256

bcj_over *bcj_make_window(bcj_parser *parser) {
    bcj_over *window = BCJ_ARENA_NEW(parser->arena, bcj_over, 1);
    *window = (bcj_over){0};
    return window;
}

bcj_over *bcj_make_frame(bcj_parser *parser, bool counts_rows, bcj_bound_term start, bcj_bound_term end) {
    bcj_over *window = bcj_make_window(parser);
    *window = (bcj_over){.frame = counts_rows ? BCJ_OVER_ROWS : BCJ_OVER_RANGE, .start = start, .end = end};
    return window;
}

bcj_over *bcj_make_window_name(bcj_parser *parser, bcj_span span, const char *name) {
    bcj_over *window = bcj_make_window(parser);
    window->span = span;
    window->name = name;
    BCJ_PUSH(parser->arena, parser->undefined_windows, {name, window});
    return window;
}

static const bcj_over *find_definition(bcj_named_windows definitions, const char *name) {
    for (uint32_t i = 0; i < definitions.n; i++)
        if (bcj_name_equal(definitions.items[i].name, name)) return definitions.items[i].window;
    return NULL;
}

/* A definition may be another window's name. NULL if the names lead nowhere, or in a circle. */
static const bcj_over *resolve(bcj_named_windows definitions, const char *name) {
    for (uint32_t n_steps = 0; n_steps < definitions.n; n_steps++) {
        const bcj_over *window = find_definition(definitions, name);
        if (!window || !window->name) return window;
        name = window->name;
    }
    return NULL;
}

void bcj_define_windows(bcj_parser *parser, bcj_span span, bcj_named_windows definitions) {
    if (definitions.n > MAX_NAMED_WINDOWS) {
        bcj_parser_fail(parser, span, "WINDOW defines more than %d windows", MAX_NAMED_WINDOWS);
        return;
    }
    for (uint32_t i = 0; i < definitions.n; i++) {
        bcj_named_window definition = definitions.items[i];
        if (find_definition(definitions, definition.name) != definition.window)
            bcj_parser_fail(parser, definition.window->span, "WINDOW defines \"%s\" twice", definition.name);
    }
    bcj_named_windows *uses = &parser->undefined_windows;
    uint32_t first = uses->n;
    while (definitions.n && first && uses->items[first - 1].window->span.offset >= span.offset) first--;
    uint32_t n_left = first;
    for (uint32_t i = first; i < uses->n; i++) {
        bcj_named_window use = uses->items[i];
        const bcj_over *definition = resolve(definitions, use.name);
        if (definition) *use.window = *definition;
        else uses->items[n_left++] = use;
    }
    uses->n = n_left;
}

void bcj_require_windows(bcj_parser *parser) {
    if (!parser->undefined_windows.n) return;
    bcj_named_window use = parser->undefined_windows.items[0];
    bcj_error_hint(bcj_parser_fail(parser, use.window->span, "the window \"%s\" is not defined", use.name),
                   "Add WINDOW %s AS (...) at the end of the SELECT.", use.name);
}
