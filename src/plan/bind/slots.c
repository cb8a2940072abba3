/* What the binder asks about the slots and expressions of the tree that it has made so far. */
#include "plan/bind/bind.h"

typedef struct {
    bcj_visitor visitor;
    bcj_exprs found;
} free_search;

static void mark_defined(bcj_visitor *v, bcj_slot *slot) { v->p->slots.items[*slot].tag = v->p->last_tag; }

static void collect_unmarked(bcj_visitor *v, const bcj_expr **read) {
    const bcj_expr *expr = *read;
    for (uint32_t i = 0; i < expr->n_args; i++) collect_unmarked(v, &(const bcj_expr *){expr->args[i]});
    if (expr->kind != BCJ_EXPR_SLOT || v->p->slots.items[expr->slot].tag == v->p->last_tag) return;
    v->p->slots.items[expr->slot].tag = v->p->last_tag;
    BCJ_PUSH(v->p->arena, ((free_search *)v)->found, bcj_slot_expr(v->p, expr->slot));
}

static void visit_tree(bcj_visitor *v, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) visit_tree(v, node->children[i]);
    bcj_methods_of(node->kind)->visit(v, node);
}

bcj_exprs bcj_free_slots(bcj_planner *p, bcj_logical *node) {
    free_search search = {{.p = p, .reads = collect_unmarked}, {0}};
    p->last_tag++;
    visit_tree(&(bcj_visitor){.p = p, .defines = mark_defined}, node);
    visit_tree(&search.visitor, node);
    return search.found;
}

const bcj_expr *bcj_project_copy(bcj_planner *p, bcj_logical *project, const char *name, const bcj_expr *value) {
    const bcj_expr *slot = bcj_slot_new(p, name, value->type);
    BCJ_PUSH(p->arena, project->project.slots, slot->slot);
    BCJ_PUSH(p->arena, project->project.exprs, value);
    return slot;
}

/* Beyond this many arguments, only their written order counts. */
#define MAX_REORDERED_ARGS 64

static bcj_op mirrored(bcj_op op) {
    switch (op) {
    case BCJ_OP_LESS: return BCJ_OP_GREATER;
    case BCJ_OP_GREATER: return BCJ_OP_LESS;
    case BCJ_OP_LESS_EQUAL: return BCJ_OP_GREATER_EQUAL;
    case BCJ_OP_GREATER_EQUAL: return BCJ_OP_LESS_EQUAL;
    default: return BCJ_OP_OTHER;
    }
}

static bool is_commutative(const bcj_expr *call) {
    static const char *const names[] = {"+", "*", "=", "<>", "<=>", "and", "or", "&", "|", "^", "greatest", "least"};
    for (size_t i = 0; i < BCJ_COUNT(names); i++)
        if (bcj_expr_is_call(call, names[i])) return call->n_args <= MAX_REORDERED_ARGS;
    return false;
}

static bool is_equivalent(const bcj_expr *a, const bcj_expr *b) {
    if (a->kind != BCJ_EXPR_CALL || b->kind != BCJ_EXPR_CALL || a->is_volatile || a->lambda)
        return bcj_expr_equal(a, b);
    if (a->n_nodes != b->n_nodes || a->n_args != b->n_args || !bcj_type_equal(a->type, b->type)) return false;
    if (b->op != BCJ_OP_OTHER && mirrored(a->op) == b->op)
        return is_equivalent(a->args[0], b->args[1]) && is_equivalent(a->args[1], b->args[0]);
    if (a->function != b->function || a->nulls_on_failure != b->nulls_on_failure) return false;
    bool reorders = is_commutative(a);
    uint64_t taken = 0;
    for (uint32_t i = 0; i < a->n_args; i++) {
        uint32_t j = reorders ? 0 : i, end = reorders ? a->n_args : i + 1;
        while (j < end && ((reorders && taken >> j & 1) || !is_equivalent(a->args[i], b->args[j]))) j++;
        if (j == end) return false;
        if (reorders) taken |= UINT64_C(1) << j;
    }
    return true;
}

uint32_t bcj_find_equivalent(bcj_exprs list, const bcj_expr *expr) {
    uint32_t at = 0;
    while (at < list.n && !is_equivalent(list.items[at], expr)) at++;
    return at;
}
