/* Building, searching and rewriting bound expressions. */
#include "plan/planner.h"

const bcj_expr *bcj_constant(bcj_planner *p, bcj_kind kind, int64_t value) {
    return bcj_expr_literal(p->arena, bcj_type_of(kind), (bcj_value){.integer = value});
}

const bcj_expr *bcj_null(bcj_planner *p, bcj_type type) {
    return bcj_expr_literal(p->arena, type, (bcj_value){.is_null = true});
}

const bcj_expr *bcj_text(bcj_planner *p, const char *text) {
    return bcj_expr_literal(p->arena, bcj_type_of(BCJ_STRING), (bcj_value){.string = {text, strlen(text)}});
}

const bcj_expr *bcj_call_list(bcj_planner *p, bcj_span span, const char *name, bcj_exprs args) {
    const bcj_expr *call = NULL;
    if (!p->failed) bcj_planner_check(p, bcj_expr_call(&p->context, name, args.items, args.n, span, &call, p->err));
    return p->failed ? bcj_null(p, bcj_type_of(BCJ_VOID)) : call;
}

const bcj_expr *bcj_connect(bcj_planner *p, bcj_span span, const char *name, bcj_exprs operands) {
    if (operands.n == 0) return bcj_constant(p, BCJ_BOOLEAN, strcmp(name, "and") == 0);
    return operands.n == 1 ? operands.items[0] : bcj_call_list(p, span, name, operands);
}

const bcj_expr *bcj_cast(bcj_planner *p, bcj_span span, const bcj_expr *expr, bcj_type type) {
    const bcj_expr *cast = NULL;
    if (!p->failed) bcj_planner_check(p, bcj_expr_cast(&p->context, expr, type, false, span, &cast, p->err));
    return p->failed ? bcj_null(p, type) : cast;
}

bool bcj_is_equality(const bcj_expr *expr) { return expr->op == BCJ_OP_EQUAL || expr->op == BCJ_OP_NULL_SAFE_EQUAL; }

int bcj_inequality_sign(const bcj_expr *expr) {
    if (expr->op == BCJ_OP_GREATER || expr->op == BCJ_OP_GREATER_EQUAL) return 1;
    return expr->op == BCJ_OP_LESS || expr->op == BCJ_OP_LESS_EQUAL ? -1 : 0;
}

bool bcj_can_only_overflow(const bcj_expr *expr) {
    if (!expr->can_fail) return true;
    switch (expr->op) {
    case BCJ_OP_OTHER:
    case BCJ_OP_DIVIDE: return false;
    case BCJ_OP_CAST:
        if (expr->args[0]->type.kind == BCJ_STRING || (!expr->args[0]->can_fail && bcj_type_is_number(expr->type)))
            return false;
        break;
    default: break;
    }
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!bcj_can_only_overflow(expr->args[i])) return false;
    return true;
}

void bcj_add_slots_of(bcj_planner *p, bcj_exprs *slots, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT && bcj_find_expr(*slots, expr) == slots->n) BCJ_PUSH(p->arena, *slots, expr);
    for (uint32_t i = 0; i < expr->n_args; i++) bcj_add_slots_of(p, slots, expr->args[i]);
}

bool bcj_gives_all_slots(const bcj_logical *node, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) return bcj_position_of(node->outputs, expr->slot) < node->outputs.n;
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!bcj_gives_all_slots(node, expr->args[i])) return false;
    return true;
}

uint32_t bcj_position_of(bcj_slots slots, bcj_slot slot) {
    uint32_t at = 0;
    while (at < slots.n && slots.items[at] != slot) at++;
    return at;
}

void bcj_add_conjuncts(bcj_planner *p, bcj_exprs *list, const bcj_expr *condition) {
    if (condition->op == BCJ_OP_AND)
        for (uint32_t i = 0; i < condition->n_args; i++) bcj_add_conjuncts(p, list, condition->args[i]);
    else if (condition->kind != BCJ_EXPR_LITERAL || condition->value.is_null || !condition->value.integer)
        BCJ_PUSH(p->arena, *list, condition);
}

void bcj_add_exprs(bcj_planner *p, bcj_exprs *list, bcj_exprs more) {
    for (uint32_t i = 0; i < more.n; i++) BCJ_PUSH(p->arena, *list, more.items[i]);
}

uint32_t bcj_find_expr(bcj_exprs list, const bcj_expr *expr) {
    uint32_t at = 0;
    while (at < list.n && !bcj_expr_equal(list.items[at], expr)) at++;
    return at;
}

const bcj_expr *bcj_map_args(bcj_planner *p, const bcj_expr *expr, bcj_mapper map, void *context) {
    const bcj_expr **args = NULL;
    for (uint32_t i = 0; i < expr->n_args; i++) {
        const bcj_expr *arg = map(context, expr->args[i]);
        if (arg == expr->args[i]) continue;
        if (!args) args = (const bcj_expr **)bcj_array_copy(p->arena, expr->args, expr->n_args, sizeof(void *));
        args[i] = arg;
    }
    return args && !p->failed ? bcj_expr_with_args(p->arena, expr, args) : expr;
}

const bcj_expr *bcj_find_slot(const bcj_expr *expr, bcj_slot first, bcj_slot end) {
    if (expr->kind == BCJ_EXPR_SLOT) return expr->slot >= first && expr->slot < end ? expr : NULL;
    const bcj_expr *found = NULL;
    for (uint32_t i = 0; i < expr->n_args && !found; i++) found = bcj_find_slot(expr->args[i], first, end);
    return found;
}

void bcj_replace(bcj_planner *p, bcj_slot slot, const bcj_expr *by) {
    p->slots.items[slot].replacement = by;
    BCJ_PUSH(p->arena, p->replaced, slot);
}

void bcj_replace_all(bcj_planner *p, bcj_slots slots, bcj_exprs by) {
    for (uint32_t i = 0; i < slots.n; i++) bcj_replace(p, slots.items[i], by.items[i]);
}

const bcj_expr *bcj_replaced(void *planner, const bcj_expr *expr) {
    bcj_planner *p = planner;
    if (expr->kind != BCJ_EXPR_SLOT) return bcj_map_args(p, expr, bcj_replaced, p);
    while (expr->kind == BCJ_EXPR_SLOT && p->slots.items[expr->slot].replacement)
        expr = p->slots.items[expr->slot].replacement;
    return expr;
}

void bcj_end_replacing(bcj_planner *p) {
    for (uint32_t i = 0; i < p->replaced.n; i++) p->slots.items[p->replaced.items[i]].replacement = NULL;
    p->replaced.n = 0;
}

static void tag_slot(bcj_visitor *v, bcj_slot *slot) { v->p->slots.items[*slot].tag = v->p->last_tag; }

static void tag_visible(bcj_planner *p, bcj_logical *node) {
    bcj_methods_of(node->kind)->visit(&(bcj_visitor){.p = p, .defines = tag_slot}, node);
    for (uint32_t i = 0; i < bcj_n_visible_children(node); i++) tag_visible(p, node->children[i]);
}

uint32_t bcj_tag_nodes(bcj_planner *p, bcj_logical *const *nodes, uint32_t n) {
    uint32_t first = p->last_tag + 1;
    for (uint32_t i = 0; i < n; i++) {
        p->last_tag++;
        tag_visible(p, nodes[i]);
    }
    return first;
}

uint64_t bcj_tags_of(const bcj_planner *p, const bcj_expr *expr, uint32_t first) {
    if (expr->kind == BCJ_EXPR_SLOT) {
        uint32_t index = p->slots.items[expr->slot].tag - first;
        return index < BCJ_MAX_TAGS ? UINT64_C(1) << index : BCJ_UNTAGGED;
    }
    return bcj_tags_of_all(p, bcj_args_of(expr), first);
}

uint64_t bcj_tags_of_all(const bcj_planner *p, bcj_exprs exprs, uint32_t first) {
    uint64_t mask = 0;
    for (uint32_t i = 0; i < exprs.n; i++) mask |= bcj_tags_of(p, exprs.items[i], first);
    return mask;
}

bool bcj_compares_sides(const bcj_planner *p, const bcj_expr *comparison, uint32_t first) {
    uint64_t a = bcj_tags_of(p, comparison->args[0], first), b = bcj_tags_of(p, comparison->args[1], first);
    return (a == BCJ_ON_LEFT && b == BCJ_ON_RIGHT) || (a == BCJ_ON_RIGHT && b == BCJ_ON_LEFT);
}

bool bcj_is_null_with(const bcj_planner *p, const bcj_expr *expr, uint32_t tag) {
    if (expr->kind != BCJ_EXPR_CALL) return expr->kind == BCJ_EXPR_SLOT && p->slots.items[expr->slot].tag == tag;
    uint32_t n_strict = expr->op == BCJ_OP_IN ? 1 : bcj_expr_propagates_nulls(expr) ? expr->n_args : 0;
    for (uint32_t i = 0; i < n_strict; i++)
        if (bcj_is_null_with(p, expr->args[i], tag)) return true;
    return false;
}
