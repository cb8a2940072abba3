/* window(time, duration, ...): each row is repeated for every window that holds its time, and the call becomes a
 * column of the input. */
#include "plan/bind/bind.h"

#define QUALIFIER "time window"

typedef struct {
    bcj_planner *p;
    bcj_bound_query *input;
    bcj_scope scope;
    const bcj_expr *windows; /* NULL until a call is met */
    bool is_grouped;
} search;

static void add_windows(search *s, const bcj_term *call) {
    bcj_planner *p = s->p;
    const bcj_expr *windows = bcj_call_list(p, call->span, "time_windows", bcj_bind_arguments(p, &s->scope, call));
    if (s->windows && !p->failed && !bcj_expr_equal(windows, s->windows))
        BCJ_REFUSE(p, "MULTIPLE_TIME_WINDOWS_UNSUPPORTED", call->span, "a SELECT can have only one time window");
    if (s->windows || p->failed) return;
    s->windows = windows;
    s->input->node = bcj_generate_over(p, s->input->node, windows, false);
    /* After GROUP BY the select list may say just `window`. Otherwise * must not see it. */
    bcj_column window = {QUALIFIER, "window", bcj_slot_rename(p, s->input->node->generate.items.items[0], "window"),
                         .is_hidden = !s->is_grouped};
    bcj_columns columns = {0};
    if (s->is_grouped) BCJ_PUSH(p->arena, columns, window);
    for (uint32_t i = 0; i < s->input->columns.n; i++) BCJ_PUSH(p->arena, columns, s->input->columns.items[i]);
    if (!s->is_grouped) BCJ_PUSH(p->arena, columns, window);
    s->input->columns = columns;
}

static bcj_terms replace_in(search *s, bcj_terms terms);

static const bcj_term *replace(search *s, const bcj_term *term) {
    bcj_arena *arena = s->p->arena;
    if (term->kind == BCJ_TERM_CALL && !term->over && bcj_word_in(term->name, "window")) {
        add_windows(s, term);
        const bcj_term *qualifier = bcj_term_new(arena, BCJ_TERM_NAME, term->span, QUALIFIER, 0, NULL);
        return bcj_term_new(arena, BCJ_TERM_NAME, term->span, "window", 1, &qualifier);
    }
    if (!term->args.n || !bcj_planner_enter(s->p, term->span)) return term;
    bcj_terms args = replace_in(s, term->args);
    s->p->depth--;
    if (args.items == term->args.items) return term;
    bcj_term *copy = BCJ_ARENA_NEW(arena, bcj_term, 1);
    *copy = *term;
    copy->args = args;
    return copy;
}

static bcj_terms replace_in(search *s, bcj_terms terms) {
    const bcj_term **changed = NULL;
    for (uint32_t i = 0; i < terms.n; i++) {
        const bcj_term *term = replace(s, terms.items[i]);
        if (term == terms.items[i]) continue;
        if (!changed) {
            changed = BCJ_ARENA_NEW(s->p->arena, const bcj_term *, terms.n);
            terms.items = memcpy(changed, terms.items, terms.n * sizeof(void *));
        }
        changed[i] = term;
    }
    return terms;
}

const bcj_query *bcj_bind_time_windows(bcj_planner *p, const bcj_query *select, bcj_bound_query *input,
                                       bcj_surroundings surroundings) {
    search s = {p,
                input,
                {surroundings, "window()", .columns = input->columns, .inputs = {&input->node}},
                NULL,
                select->group_by.n > 0};
    bcj_terms group_by = replace_in(&s, select->group_by), terms = replace_in(&s, select->terms);
    if (!s.windows) return select;
    bcj_query *copy = BCJ_ARENA_NEW(p->arena, bcj_query, 1);
    *copy = *select;
    copy->group_by = group_by;
    copy->terms = terms;
    return copy;
}
