/* Makes broadcast relations carry less, and the probe side compute less, once the build sides are known. */
#include "plan/planner.h"

#define MIN_PROBES_PER_BUILD_ROW 8
#define MIN_PAIRS_PER_ROW 4

/* The joins that a node's rows have just come through, with the slots of their build sides tagged in that order. */
typedef struct {
    bcj_planner *p;
    uint32_t n, first_tag;
    bcj_logical *joins[BCJ_MAX_TAGS];
} probe_chain;

static bool is_worth_computing_first(const bcj_logical *node) {
    return bcj_strategy_is_broadcast(node->join.strategy) && !bcj_cache_under(bcj_build_side(node)) &&
           bcj_build_side(node)->estimate.rows * MIN_PROBES_PER_BUILD_ROW <= node->estimate.rows;
}

static void find_chain(probe_chain *chain, bcj_logical *node) {
    bcj_logical *builds[BCJ_MAX_TAGS];
    while (chain->n < BCJ_MAX_TAGS) {
        if (node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_PROJECT) {
            node = node->children[0];
            continue;
        }
        if (node->kind != BCJ_NODE_JOIN || bcj_join_keeps(node->join.type, !node->join.build_left)) break;
        if (is_worth_computing_first(node)) {
            builds[chain->n] = bcj_build_side(node);
            chain->joins[chain->n++] = node;
        }
        node = bcj_probe_side(node);
    }
    chain->first_tag = bcj_tag_nodes(chain->p, builds, chain->n);
}

static const bcj_expr *precompute(bcj_planner *p, bcj_logical **side, const bcj_expr *expr) {
    if (!(*side)->is_precomputed) {
        bcj_estimate estimate = (*side)->estimate;
        *side = bcj_logical_new(p, BCJ_NODE_PROJECT, *side);
        (*side)->is_precomputed = true;
        (*side)->estimate = estimate;
    }
    uint32_t known = bcj_find_expr((*side)->project.exprs, expr);
    if (known < (*side)->project.exprs.n) return bcj_slot_expr(p, (*side)->project.slots.items[known]);
    return bcj_project_add(p, *side, "value", expr);
}

/* An expression over one build side is computed there, once per row of it. On a padded side it must come out NULL. */
static const bcj_expr *compute_on_build_side(void *context, const bcj_expr *expr) {
    probe_chain *chain = context;
    bcj_planner *p = chain->p;
    bool is_widening = expr->op == BCJ_OP_CAST && bcj_type_is_number(expr->type);
    uint64_t tags = expr->kind != BCJ_EXPR_CALL || expr->can_fail || expr->is_volatile || is_widening
                        ? 0
                        : bcj_tags_of(p, expr, chain->first_tag);
    uint32_t at = tags ? (uint32_t)__builtin_ctzll(tags) : BCJ_MAX_TAGS;
    if (at >= chain->n || tags != UINT64_C(1) << at ||
        (chain->joins[at]->join.type != BCJ_JOIN_INNER && !bcj_is_null_with(p, expr, chain->first_tag + at)))
        return bcj_map_args(p, expr, compute_on_build_side, chain);
    return precompute(p, &chain->joins[at]->children[!chain->joins[at]->join.build_left], expr);
}

/* A join that tries all pairs, and whether each of them reaches the part of its condition at hand. */
typedef struct {
    bcj_planner *p;
    bcj_logical *node;
    uint32_t first_tag;
    bool is_reached;
} pairing;

/* What reads one side alone is computed for each of its rows, not for each pair. If it can fail, then only on the probe
 * side, whose rows all meet it. */
static const bcj_expr *compute_before_pairs(void *context, const bcj_expr *expr) {
    pairing pairs = *(const pairing *)context;
    if (expr->kind != BCJ_EXPR_CALL) return expr;
    bcj_logical **children = pairs.node->children;
    uint64_t tags = expr->is_volatile ? 0 : bcj_tags_of(pairs.p, expr, pairs.first_tag);
    uint32_t side = tags == BCJ_ON_RIGHT;
    bool is_probed = children[side] == bcj_probe_side(pairs.node);
    if ((tags == BCJ_ON_LEFT || tags == BCJ_ON_RIGHT) && children[!side]->estimate.rows >= MIN_PAIRS_PER_ROW &&
        (is_probed || !bcj_cache_under(children[side])) && (!expr->can_fail || (is_probed && pairs.is_reached))) {
        const bcj_expr *value = precompute(pairs.p, &children[side], expr);
        children[side]->project.is_eager = is_probed;
        return value;
    }
    pairs.is_reached &= bcj_expr_propagates_nulls(expr);
    return bcj_map_args(pairs.p, expr, compute_before_pairs, &pairs);
}

static void simplify_pairs(bcj_planner *p, bcj_logical *node) {
    bcj_join *join = &node->join;
    if (join->strategy != BCJ_BROADCAST_NESTED_LOOP_JOIN || join->keys.n || join->n_alternatives ||
        join->interval.build_low || join->interval.build_high)
        return;
    uint32_t first_tag = bcj_tag_children(p, node);
    bcj_exprs residual = {0};
    for (uint32_t i = 0; i < join->residual.n; i++) {
        pairing pairs = {p, node, first_tag, i == 0 && join->type == BCJ_JOIN_INNER};
        BCJ_PUSH(p->arena, residual, compute_before_pairs(&pairs, join->residual.items[i]));
    }
    join->residual = residual;
}

static void compute_early(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) compute_early(p, node->children[i]);
    if (node->kind == BCJ_NODE_JOIN) simplify_pairs(p, node);
    if (node->kind != BCJ_NODE_PROJECT && node->kind != BCJ_NODE_AGGREGATE) return;
    probe_chain chain = {.p = p};
    find_chain(&chain, node->children[0]);
    if (chain.n) bcj_map_node(p, node, compute_on_build_side, &chain);
}

/* Above an inner join, the probe side's key serves for the build side's. Not for reals: -0.0 matches 0.0. */
static void use_probe_keys(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) use_probe_keys(p, node->children[i]);
    bcj_replace_in_node(p, node);
    for (uint32_t i = 0; bcj_is_inner_join(node) && i < node->join.keys.n; i++) {
        bcj_join_key key = node->join.keys.items[i];
        const bcj_expr *build = bcj_build_key(&node->join, key);
        const bcj_expr *probe = bcj_probe_key(&node->join, key);
        if (build->kind == BCJ_EXPR_SLOT && probe->kind == BCJ_EXPR_SLOT && !bcj_type_is_real(build->type) &&
            !bcj_type_is_nested(build->type) && bcj_type_equal(build->type, probe->type))
            bcj_replace(p, build->slot, probe);
    }
}

void bcj_shrink_payloads(bcj_planner *p, bcj_subplan *subplan) {
    compute_early(p, subplan->root);
    use_probe_keys(p, subplan->root);
    subplan->columns = bcj_replaced_slots(p, subplan->columns);
    bcj_end_replacing(p);
}
