#include "plan/rewrite/trace.h"

typedef struct {
    bcj_planner *p;
    const bcj_logical *node;
    uint32_t child;
    bool is_lost;
} tracing;

static const bcj_expr *trace_slots(void *context, const bcj_expr *expr) {
    tracing *t = context;
    if (expr->kind != BCJ_EXPR_SLOT) return bcj_map_args(t->p, expr, trace_slots, t);
    const bcj_operator_methods *methods = bcj_methods_of(t->node->kind);
    const bcj_expr *below = methods->trace ? methods->trace(t->p, t->node, t->child, expr->slot) : NULL;
    if (!below && methods->is_row_by_row && !methods->is_costly) below = expr;
    t->is_lost |= !below || !bcj_gives_all_slots(t->node->children[t->child], below);
    return t->is_lost ? expr : below;
}

bool bcj_can_filter_by(const bcj_expr *key) {
    return !key->can_fail && !key->is_volatile && !bcj_type_is_nested(key->type) && key->kind != BCJ_EXPR_LITERAL;
}

/* Whether a side's row that is dropped takes with it only the join's rows that have its values. */
static bool passes_filters(const bcj_logical *join, uint32_t side) {
    return !bcj_join_keeps(join->join.type, !side) && (side == 0 || !bcj_join_hides_right(join->join.type));
}

static const bcj_expr *trace_through_join(const bcj_logical *node, uint32_t side, const bcj_expr *key) {
    if (passes_filters(node, side) && bcj_gives_all_slots(node->children[side], key)) return key;
    if (node->join.type != BCJ_JOIN_INNER && node->join.type != BCJ_JOIN_SEMI) return NULL;
    for (uint32_t k = 0; k < node->join.keys.n; k++) {
        bcj_join_key pair = node->join.keys.items[k];
        if (bcj_expr_equal(side ? pair.left : pair.right, key)) return side ? pair.right : pair.left;
    }
    return NULL;
}

const bcj_expr *bcj_trace_key(bcj_planner *p, const bcj_logical *node, uint32_t child, const bcj_expr *key) {
    tracing t = {p, node, child, false};
    const bcj_expr *below = node->kind == BCJ_NODE_JOIN ? trace_through_join(node, child, key) : trace_slots(&t, key);
    return below && !t.is_lost && bcj_can_filter_by(below) && bcj_type_equal(below->type, key->type) ? below : NULL;
}

bool bcj_drops_unmatched(const bcj_logical *join, uint32_t side) {
    return !join->join.null_aware && (join->join.type == BCJ_JOIN_SEMI || !bcj_join_keeps(join->join.type, (int)side));
}

bcj_logical *bcj_filtered_leaf(bcj_logical *node) {
    if (node->kind == BCJ_NODE_FILTER) node = node->children[0];
    return node->n_children ? NULL : node;
}

uint32_t bcj_column_scanned(const bcj_logical *scan, const bcj_expr *slot) {
    return scan->scan.scan.columns[bcj_position_of(scan->outputs, slot->slot)];
}
