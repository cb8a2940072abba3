/* Moves each conjunct down to the lowest node that has its columns.
 *
 * As in Spark, that goes for one that can fail too, which may then meet rows that a join would have dropped. Those that
 * land in one filter keep their written order, so that each guards the next. */
#include "plan/planner.h"

#define MAX_INLINED_PARTS 1000

static bool rejects_all(bcj_exprs conjuncts) {
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        if (conjunct->kind == BCJ_EXPR_LITERAL && (conjunct->value.is_null || !conjunct->value.integer)) return true;
    }
    return false;
}

/* Stands for the node when none of its rows is wanted. */
static bcj_logical *no_rows(bcj_planner *p, const bcj_logical *node) {
    bcj_logical *empty = bcj_logical_new(p, BCJ_NODE_VALUES, NULL);
    bcj_add_visible(p, &empty->outputs, node);
    empty->name = bcj_name_of(node);
    return empty;
}

bcj_logical *bcj_stop_at(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts) {
    return rejects_all(conjuncts) ? no_rows(p, node) : bcj_filter_over(p, node, conjuncts);
}

bcj_logical *bcj_push_unordered(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                const bcj_applied_later *later) {
    for (bcj_logical **link = &node;;) {
        bcj_logical *at = *link;
        if (at->kind == BCJ_NODE_SORT && at->order.limit == BCJ_NO_LIMIT && !at->order.offset) *link = at->children[0];
        else if (at->kind == BCJ_NODE_FILTER || at->kind == BCJ_NODE_PROJECT || at->kind == BCJ_NODE_GENERATE)
            link = &at->children[0];
        else return bcj_push(p, node, conjuncts, later);
    }
}

bcj_exprs bcj_take_inlined(bcj_planner *p, bcj_exprs *conjuncts,
                           bool (*can_pass)(const bcj_planner *, const bcj_expr *)) {
    bcj_exprs inlined = {0}, kept = {0};
    for (uint32_t i = 0; i < conjuncts->n; i++) {
        const bcj_expr *conjunct = conjuncts->items[i], *below = bcj_replaced(p, conjunct);
        bool is_small =
            below->n_nodes <= BCJ_MAX(conjunct->n_nodes, MAX_INLINED_PARTS) && below->depth <= BCJ_MAX_NESTING;
        if (is_small && !below->is_volatile && !(below->can_fail && kept.n) && (!can_pass || can_pass(p, conjunct)))
            bcj_add_conjuncts(p, &inlined, below);
        else BCJ_PUSH(p->arena, kept, conjunct);
    }
    bcj_end_replacing(p);
    *conjuncts = kept;
    return inlined;
}

bool bcj_is_over_keys(const bcj_planner *p, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) return p->slots.items[expr->slot].replacement && !bcj_type_is_real(expr->type);
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!bcj_is_over_keys(p, expr->args[i])) return false;
    return true;
}

bcj_logical *bcj_push(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts, const bcj_applied_later *later) {
    if (rejects_all(conjuncts)) return no_rows(p, node);
    const bcj_operator_methods *methods = bcj_methods_of(node->kind);
    if (methods->push && (node->kind != BCJ_NODE_FILTER || !bcj_is_volatile(p, node)))
        return methods->push(p, node, conjuncts, later);
    for (uint32_t i = 0; i < node->n_children; i++)
        node->children[i] = bcj_push(p, node->children[i], (bcj_exprs){0}, NULL);
    return bcj_stop_at(p, node, conjuncts);
}

void bcj_push_filters(bcj_planner *p, bcj_subplan *statement) {
    bcj_subplans all = bcj_list_subplans(p, statement);
    for (uint32_t i = all.n; i-- > 0;) {
        bcj_subplan *subplan = all.items[i];
        subplan->root = bcj_push(p, subplan->root, bcj_wanted_by_any(p, subplan->filters), NULL);
        subplan->filters = (bcj_exprs){0};
    }
}
