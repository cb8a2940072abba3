/* Conjuncts that follow from those written, and that can be applied earlier than they can. */
#include "plan/planner.h"

#define MAX_FACTORS 32
#define MAX_DERIVED 64

static bcj_exprs conjuncts_of(const bcj_expr *const *expr) {
    assert(expr);
    return (*expr)->op == BCJ_OP_AND ? bcj_args_of(*expr) : (bcj_exprs){1, expr};
}

static void add_new(bcj_planner *p, bcj_exprs *list, const bcj_expr *conjunct) {
    if (bcj_find_expr(*list, conjunct) == list->n) bcj_add_conjuncts(p, list, conjunct);
}

static bool is_in_every_branch(bcj_exprs disjuncts, const bcj_expr *conjunct) {
    for (uint32_t i = 1; i < disjuncts.n; i++) {
        bcj_exprs branch = conjuncts_of(&disjuncts.items[i]);
        if (bcj_find_expr(branch, conjunct) == branch.n) return false;
    }
    return true;
}

/* What every branch asks of one side, or NULL. */
static const bcj_expr *implied_on(bcj_planner *p, bcj_exprs disjuncts, uint64_t side, uint32_t first_tag) {
    bcj_exprs branches = {0};
    for (uint32_t i = 0; i < disjuncts.n; i++) {
        bcj_exprs all = conjuncts_of(&disjuncts.items[i]), own = {0};
        for (uint32_t j = 0; j < all.n; j++)
            if (!all.items[j]->can_fail && bcj_tags_of(p, all.items[j], first_tag) == side)
                BCJ_PUSH(p->arena, own, all.items[j]);
        if (!own.n) return NULL;
        BCJ_PUSH(p->arena, branches, bcj_connect(p, disjuncts.items[0]->span, "and", own));
    }
    return bcj_connect(p, disjuncts.items[0]->span, "or", branches);
}

void bcj_derive_from_ors(bcj_planner *p, bcj_exprs *conjuncts, uint32_t first_tag) {
    for (uint32_t i = 0, n = conjuncts->n; i < n && conjuncts->n < n + MAX_DERIVED; i++) {
        const bcj_expr *disjunction = conjuncts->items[i];
        if (disjunction->op != BCJ_OP_OR || disjunction->is_volatile ||
            bcj_tags_of(p, disjunction, first_tag) != BCJ_ON_BOTH)
            continue;
        bcj_exprs factors = conjuncts_of(&disjunction->args[0]);
        for (uint32_t j = 0; j < BCJ_MIN(factors.n, MAX_FACTORS); j++) {
            const bcj_expr *factor = factors.items[j];
            /* The first is evaluated on every pair anyway, but over one side it would move down to other rows. */
            bool is_safe = !factor->can_fail || (j == 0 && bcj_tags_of(p, factor, first_tag) == BCJ_ON_BOTH);
            if (is_safe && is_in_every_branch(bcj_args_of(disjunction), factor)) add_new(p, conjuncts, factor);
        }
        for (uint64_t side = BCJ_ON_LEFT; side <= BCJ_ON_RIGHT; side++) {
            const bcj_expr *implied = implied_on(p, bcj_args_of(disjunction), side, first_tag);
            if (implied) add_new(p, conjuncts, implied);
        }
    }
}

static const bcj_expr *sole_slot(const bcj_expr *expr) {
    const bcj_expr *slot = bcj_find_slot(expr, 0, UINT32_MAX);
    return slot && !bcj_find_slot(expr, 0, slot->slot) && !bcj_find_slot(expr, slot->slot + 1, UINT32_MAX) ? slot
                                                                                                           : NULL;
}

bcj_exprs bcj_wanted_by_any(bcj_planner *p, bcj_exprs conditions) {
    bcj_exprs wanted = {0}, different = {0};
    if (!conditions.n || conditions.n > MAX_FACTORS) return wanted;
    for (uint32_t i = 0; i < conditions.n; i++)
        if (bcj_find_expr(different, conditions.items[i]) == different.n)
            BCJ_PUSH(p->arena, different, conditions.items[i]);
    bcj_exprs first = conjuncts_of(&different.items[0]);
    for (uint32_t i = 0; i < BCJ_MIN(first.n, MAX_FACTORS); i++) {
        const bcj_expr *slot = sole_slot(first.items[i]), *implied = NULL;
        if (is_in_every_branch(different, first.items[i])) {
            implied = first.items[i];
        } else if (slot) {
            p->slots.items[slot->slot].tag = ++p->last_tag;
            implied = implied_on(p, different, BCJ_ON_LEFT, p->last_tag);
        }
        if (implied) add_new(p, &wanted, implied);
    }
    return wanted;
}

const bcj_expr *bcj_compared_with_literals(const bcj_expr *conjunct) {
    if (conjunct->op != BCJ_OP_EQUAL && conjunct->op != BCJ_OP_IN && !bcj_inequality_sign(conjunct)) return NULL;
    for (uint32_t i = 1; i < conjunct->n_args; i++)
        if (conjunct->args[i]->kind != BCJ_EXPR_LITERAL) return NULL;
    return conjunct->args[0];
}

void bcj_derive_across_keys(bcj_planner *p, bcj_exprs conditions, bcj_exprs from, bcj_exprs *to, uint32_t to_tag) {
    for (uint32_t i = 0; i < BCJ_MIN(from.n, MAX_DERIVED); i++) {
        const bcj_expr *column = bcj_compared_with_literals(from.items[i]);
        for (uint32_t j = 0; column && column->kind == BCJ_EXPR_SLOT && j < conditions.n; j++) {
            const bcj_expr *key = conditions.items[j];
            if (!bcj_is_equality(key) || key->args[0]->kind != BCJ_EXPR_SLOT || key->args[1]->kind != BCJ_EXPR_SLOT)
                continue;
            bool is_second = key->args[1]->slot == column->slot;
            if (is_second == (key->args[0]->slot == column->slot)) continue;
            const bcj_expr *other = key->args[!is_second];
            if (!bcj_type_equal(other->type, column->type) || p->slots.items[other->slot].tag != to_tag) continue;
            bcj_replace(p, column->slot, other);
            add_new(p, to, bcj_replaced(p, from.items[i]));
            bcj_end_replacing(p);
        }
    }
}
