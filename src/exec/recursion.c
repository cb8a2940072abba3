#include "exec/recursion.h"

#include <inttypes.h>

#include "exec/shared.h"
#include "exec/store_source.h"

/* A recursion that is running. */
typedef struct bcj_level {
    uint32_t id;
    bcj_store *previous;
    const struct bcj_level *outer;
} bcj_level;

bcj_status bcj_previous_open(bcj_query_state *query, const bcj_node *node, bcj_source **out, bcj_error *err) {
    const bcj_level *level = query->levels;
    while (level->id != node->recursion->id) level = level->outer;
    return bcj_agree(query->team,
                     bcj_store_source_new(query, level->previous, 0, 1, node->recursion->slots, NULL, out, err), err);
}

/* Stores this rank's rows of a child in a new *out, and counts those of all ranks. */
static bcj_status run_level(bcj_query_state *query, bcj_status mine, const bcj_node *node, uint32_t child,
                            bcj_store **out, uint64_t *n_rows, bcj_error *err) {
    bcj_arena arena = {.budget = query->team->budget};
    bcj_store_sink_spec spec = {"recursion", bcj_query_slot_exprs(query, node->recursion->inputs[child], &arena)};
    bcj_sink *sink = NULL;
    bcj_status st = mine;
    if (st == BCJ_OK) st = spec.inputs.items ? bcj_store_new(query->spill, 1, out, err) : bcj_fail_memory(err);
    if (st == BCJ_OK) st = bcj_store_sink_new(query, *out, &spec, &sink, err);
    st = bcj_feed(query, st, node->children[child], sink, err);
    bcj_store_sink_free(sink);
    bcj_arena_free(&arena);
    if (st != BCJ_OK) return st;
    *n_rows = bcj_store_measure(*out, 0).n_rows;
    return bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_SUM, n_rows, 1, err);
}

/* As in Spark, a LIMIT right above ends a recursion that would go on. */
static uint64_t count_wanted(const bcj_link *links, const bcj_sink *sink) {
    for (; links; links = links->above)
        if (links->node->kind != BCJ_NODE_PROJECT) return BCJ_NO_LIMIT;
    const bcj_node *limit = sink->consumer;
    if (!limit || limit->kind != BCJ_NODE_LIMIT || limit->order.limit == BCJ_NO_LIMIT) return BCJ_NO_LIMIT;
    return limit->order.offset + limit->order.limit;
}

static bcj_status refuse_depth(const bcj_recursion *recursion, bcj_error *err) {
    (void)bcj_fail(err, "the recursive query \"%s\" still has rows after %" PRIu64 " levels", recursion->name,
                   recursion->max_levels);
    bcj_error_condition(err, "RECURSION_LEVEL_LIMIT_EXCEEDED");
    return bcj_error_hint(
        err, "If it does end, write MAX RECURSION LEVEL n before its AS, or set spark.sql.cteRecursionLevelLimit.");
}

/* Leaves this rank's rows of all levels in `all`. A failure after the last agreement is left for the caller to cast. */
static bcj_status run_levels(bcj_query_state *query, bcj_status *mine, const bcj_node *node, uint64_t n_wanted,
                             bcj_store *all, bcj_error *err) {
    bcj_level level = {node->recursion->id, NULL, query->levels};
    query->levels = &level;
    uint64_t n_rows = 0;
    bcj_status st = run_level(query, *mine, node, 0, &level.previous, &n_rows, err);
    for (uint64_t depth = 0, n_total = n_rows; st == BCJ_OK && n_rows && n_total < n_wanted;
         depth++, n_total += n_rows) {
        bcj_store *next = NULL;
        if (*mine == BCJ_OK && depth == node->recursion->max_levels) *mine = refuse_depth(node->recursion, err);
        st = run_level(query, *mine, node, 1, &next, &n_rows, err);
        bcj_shared_results_end_level(query);
        if (st == BCJ_OK) *mine = bcj_store_move(level.previous, 0, all, err);
        bcj_store_free(level.previous);
        level.previous = next;
    }
    if (st == BCJ_OK && *mine == BCJ_OK) *mine = bcj_store_move(level.previous, 0, all, err);
    bcj_store_free(level.previous);
    query->levels = level.outer;
    return st;
}

bcj_status bcj_recursion_feed(bcj_query_state *query, const bcj_node *node, const bcj_link *links, bcj_sink *sink,
                              bcj_error *err) {
    bcj_store *all = NULL;
    bcj_pipeline pipeline = {node, NULL, links, sink};
    bcj_status mine = bcj_store_new(query->spill, 1, &all, err);
    bcj_status st = run_levels(query, &mine, node, count_wanted(links, sink), all, err);
    if (st == BCJ_OK && mine == BCJ_OK)
        mine = bcj_store_source_new(query, all, 0, 1, node->recursion->slots, NULL, &pipeline.source, err);
    if (st == BCJ_OK) st = bcj_pipelines_run(query, mine, &pipeline, 1, err);
    if (pipeline.source) pipeline.source->free(pipeline.source);
    bcj_store_free(all);
    return st;
}
