/* A join whose build side has turned out far larger than its other side builds that one instead. The rows that were
 * staged then probe. */
#include <stdio.h>

#include "base/units.h"
#include "exec/join/join.h"

#define MIN_SWAPPED_ROWS 100000
#define MIN_SIZE_RATIO 4
#define MIN_UNDERESTIMATE 2 /* or else the planner knew */

bool bcj_join_should_swap(const bcj_join_run *join) {
    const bcj_join *plan = &join->node->join;
    bool is_symmetric = plan->type != BCJ_JOIN_MARK && plan->type != BCJ_JOIN_SINGLE && !plan->null_aware &&
                        !plan->interval.build_low && !plan->interval.build_high;
    if (!plan->adaptive || join->staged_probe_rows || !is_symmetric || plan->unique_side || plan->is_runtime_filter ||
        plan->cache || plan->probes_follow_build || !bcj_query_uses(join->query, BCJ_FAST_JOIN_ORDER))
        return false;
    if (!join->query->engine->settings.kept_side && plan->type != BCJ_JOIN_INNER && !join->marks_build_rows)
        return false;
    /* The staged rows hold the keys' values, not what those were computed from. */
    for (uint32_t k = 0; k < join->probe_keys.n; k++)
        if (join->build_inputs.items[k]->kind != BCJ_EXPR_SLOT) return false;
    double n_rows = (double)join->n_build_rows;
    return n_rows >= MIN_SWAPPED_ROWS && n_rows > MIN_SIZE_RATIO * bcj_join_probe_child(join->node)->estimated_rows &&
           n_rows > MIN_UNDERESTIMATE * bcj_join_build_child(join->node)->estimated_rows;
}

/* Makes a node for the join the other way round, and one for the staged rows. */
static bcj_status turn_round(void *context, bcj_error *err) {
    (void)err;
    bcj_join_run *join = context;
    bcj_node *node = BCJ_ARENA_NEW(&join->arena, bcj_node, 1), *staged = BCJ_ARENA_NEW(&join->arena, bcj_node, 1);
    bcj_slot *slots = BCJ_ARENA_NEW(&join->arena, bcj_slot, join->build_inputs.n);
    for (uint32_t c = 0; c < join->build_inputs.n; c++) slots[c] = join->build_inputs.items[c]->slot;
    *staged = *bcj_join_build_child(join->node);
    staged->outputs = (bcj_slots){join->build_inputs.n, slots};
    staged->estimated_rows = (double)join->n_build_rows;
    staged->estimated_bytes = (double)join->build_bytes;
    *node = *join->node;
    node->children = BCJ_ARENA_NEW(&join->arena, bcj_node *, 2);
    node->children[node->join.build_left] = bcj_join_probe_child(join->node);
    node->children[!node->join.build_left] = staged;
    node->join.build_left = !node->join.build_left;
    node->join.has_clustered_probes = false;
    node->join.signature = NULL;
    node->join.build_name = bcj_arena_printf(&join->arena, "what is joined to %s", node->join.build_name);
    join->node = node;
    return BCJ_OK;
}

bcj_status bcj_join_swap(bcj_join_run *join, bcj_error *err) {
    BCJ_TRY(bcj_arena_guard(&join->arena, turn_round, join, err));
    snprintf(join->stats->decision, sizeof join->stats->decision, "swapped, as it has %s rows; ",
             bcj_count_text(join->n_build_rows).text);
    join->stats->is_swapped = true;
    *join = (bcj_join_run){.query = join->query,
                           .node = join->node,
                           .stats = join->stats,
                           .arena = join->arena,
                           .staged_probe_rows = join->staged};
    return bcj_join_describe(join, err);
}
