#include "plan/planner.h"

#include <stdarg.h>
#include <stdio.h>

bcj_error *bcj_planner_error(bcj_planner *p) { return p->failed ? &p->later_error : p->err; }

bool bcj_planner_check(bcj_planner *p, bcj_status st) {
    p->failed |= st != BCJ_OK;
    return st == BCJ_OK;
}

bcj_error *bcj_refuse(bcj_planner *p, bcj_span span, const char *format, ...) {
    bcj_error *err = bcj_planner_error(p);
    char message[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    bcj_planner_check(p, bcj_fail_at(err, span, "%s", message));
    return err;
}

bool bcj_planner_spend(bcj_planner *p, uint64_t n_parts, bcj_span span) {
    p->n_parts += n_parts;
    if (p->failed) return false;
    if (p->n_parts > BCJ_MAX_PARTS)
        bcj_error_hint(bcj_refuse(p, span, "the query is too large: it has more than %d parts", BCJ_MAX_PARTS),
                       "A view, WITH query or alias counts each time it is used. CACHE TABLE makes a view count once.");
    else if (p->n_joins > BCJ_MAX_JOINS)
        bcj_refuse(p, span, "the query is too large: it has more than %d joins and subqueries", BCJ_MAX_JOINS);
    return !p->failed;
}

bool bcj_planner_enter(bcj_planner *p, bcj_span span) {
    if (p->depth >= BCJ_MAX_NESTING) bcj_refuse(p, span, "the query is nested more than %d deep", BCJ_MAX_NESTING);
    if (!bcj_planner_spend(p, 1, span)) return false;
    p->depth++;
    return true;
}

const char *bcj_planner_take_text(bcj_planner *p) {
    size_t size = p->text.size;
    p->text.size = 0;
    if (!bcj_planner_check(p, bcj_buffer_check(&p->text, bcj_planner_error(p)))) return "";
    return bcj_arena_copy(p->arena, p->text.data, size);
}

const bcj_expr *bcj_slot_new(bcj_planner *p, const char *name, bcj_type type) {
    type = bcj_type_in_zone(p->arena, type, p->context.settings.zone);
    const bcj_expr *expr = bcj_expr_slot(p->arena, p->slots.n, name, type);
    BCJ_PUSH(p->arena, p->fields, {name, type});
    BCJ_PUSH(p->arena, p->slots, {.expr = expr});
    p->n_parts++;
    return expr;
}

const bcj_expr *bcj_slot_rename(bcj_planner *p, bcj_slot slot, const char *name) {
    p->fields.items[slot].name = name;
    p->slots.items[slot].expr = bcj_expr_slot(p->arena, slot, name, p->fields.items[slot].type);
    return bcj_slot_expr(p, slot);
}
