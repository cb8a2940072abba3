/* Staging: the build side is run and measured before a strategy is fixed. The staged rows serve either strategy. */
#include "base/units.h"
#include "exec/join/join.h"
#include "exec/store_source.h"

/* Up to this size the driver reads a shared table sooner than the ranks could send it. */
#define DRIVER_SCAN_BYTES BCJ_MIB

static const bcj_node *small_scan_under(const bcj_node *node) {
    while (node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_PROJECT) node = node->children[0];
    const bcj_table_info *table = node->kind == BCJ_NODE_SCAN ? bcj_table_describe(node->scan.table) : NULL;
    return table && !table->is_local && table->size_bytes <= DRIVER_SCAN_BYTES ? node : NULL;
}

/* Looks through the staged keys for a NULL, and takes samples, if the join has a use for either. */
static bcj_status inspect_keys(bcj_join_run *join, bcj_error *err) {
    bcj_budget *budget = join->query->team->budget;
    bcj_store_cursor cursor = {.spare.budget = budget};
    bcj_arena scratch = {.budget = budget};
    bcj_status st = BCJ_OK;
    bcj_store_cursor_seek(&cursor, join->staged, 0, 0, UINT64_MAX);
    while (st == BCJ_OK &&
           (join->node->join.null_aware ? !join->has_null_key : join->warns_of_no_match && !join->key_sample.text[0])) {
        const uint8_t *block;
        if ((st = bcj_store_cursor_next(&cursor, &block, err)) != BCJ_OK || !block) break;
        bcj_arena_reset(&scratch);
        bcj_vector *keys = bcj_block_columns(block, join->probe_keys.n, &scratch);
        if (!keys) st = bcj_fail_memory(err);
        else if (join->node->join.null_aware) join->has_null_key = keys->nulls;
        else bcj_join_sample_keys(join, join->build_inputs, keys, bcj_block_n_rows(block), &join->key_sample);
    }
    bcj_buffer_free(&cursor.spare);
    bcj_arena_free(&scratch);
    return st;
}

static bcj_status measure(bcj_join_run *join, bcj_error *err) {
    bcj_status st = inspect_keys(join, err);
    bcj_store_size size = bcj_store_measure(join->staged, 0);
    uint64_t totals[] = {size.n_rows, size.size_bytes, join->has_null_key, join->query->team->rank ? size.n_rows : 0};
    BCJ_TRY(bcj_cluster_reduce(join->query->cluster, st, BCJ_REDUCE_SUM, totals, BCJ_COUNT(totals), err));
    join->n_build_rows = join->node->join.stats->build_rows = totals[0];
    join->build_bytes = totals[1];
    join->has_null_key = totals[2];
    join->is_staged_on_driver = !totals[3];
    return BCJ_OK;
}

bcj_status bcj_join_stage(bcj_join_run *join, bcj_error *err) {
    bcj_query_state *query = join->query;
    const bcj_node *child = bcj_join_build_child(join->node);
    double start = bcj_now_seconds();
    bcj_sink *sink = NULL;
    bcj_status st = bcj_store_new(query->spill, 1, &join->staged, err);
    bcj_store_sink_spec spec = {.phase = "scan build side", .inputs = join->build_inputs};
    if (st == BCJ_OK) st = bcj_store_sink_new(query, join->staged, &spec, &sink, err);
    query->driver_scan = small_scan_under(child);
    st = bcj_feed(query, st, child, sink, err);
    bcj_store_sink_free(sink);
    if (st == BCJ_OK) st = measure(join, err);
    join->node->join.stats->collect_seconds = bcj_now_seconds() - start;
    return st;
}
