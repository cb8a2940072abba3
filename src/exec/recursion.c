#include "exec/recursion.h"

#include <inttypes.h>

#include "exec/shared.h"
#include "exec/store_source.h"

/* The stores hold this rank's rows. */
typedef struct {
    bcj_store *earlier, *previous, *current;
    bcj_sink *sink;  /* into `current` */
    uint64_t n_rows; /* of all ranks and levels */
} levels;

bcj_status bcj_previous_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    const bcj_recursion *recursion = run->node->recursion;
    const bcj_node_run *loop = run;
    while (loop->node->kind != BCJ_NODE_RECURSION || loop->node->recursion->id != recursion->id) loop = loop->parent;
    bcj_status st =
        bcj_store_source_new(run->query, ((levels *)loop->state)->previous, 0, 1, recursion->slots, NULL, out, err);
    return bcj_agree_if_failed(run->query, st, err);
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

static bcj_status begin_level(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err) {
    const bcj_query_state *query = run->query;
    const bcj_recursion *recursion = run->node->recursion;
    if (run->n_inputs_run > recursion->max_levels) return refuse_depth(recursion, err);
    if (!run->state && !(run->state = BCJ_NEW(query->team->budget, levels, 1))) return bcj_fail_memory(err);
    levels *all = run->state;
    uint32_t child = run->n_inputs_run > 0;
    if (!all->earlier) BCJ_TRY(bcj_store_new(query->spill, 1, &all->earlier, err));
    BCJ_TRY(bcj_store_sink_new(query, "recursion", recursion->inputs[child], &all->current, &all->sink, err));
    bcj_stage_inputs_add(inputs, run->node->children[child], all->sink);
    return BCJ_OK;
}

/* Collective. */
static bcj_status end_level(bcj_node_run *run, bool *is_last, bcj_error *err) {
    levels *all = run->state;
    bcj_status st = all->previous ? bcj_store_move(all->previous, 0, all->earlier, err) : BCJ_OK;
    if (all->previous) bcj_shared_results_end_level(run->query);
    bcj_store_sink_free(all->sink);
    bcj_store_free(all->previous);
    *all = (levels){all->earlier, .previous = all->current, .n_rows = all->n_rows};
    uint64_t n_rows = bcj_store_measure(all->previous, 0).n_rows;
    BCJ_TRY(bcj_cluster_reduce(run->query->cluster, st, BCJ_REDUCE_SUM, &n_rows, 1, err));
    all->n_rows += n_rows;
    *is_last = !n_rows || all->n_rows >= count_wanted(run->links, run->sink);
    return BCJ_OK;
}

bcj_status bcj_recursion_next_inputs(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err) {
    bool is_last = false;
    if (run->n_inputs_run) BCJ_TRY(end_level(run, &is_last, err));
    return is_last ? BCJ_OK : bcj_agree_if_failed(run->query, begin_level(run, inputs, err), err);
}

bcj_status bcj_recursion_drain(bcj_node_run *run, bcj_error *err) {
    const levels *all = run->state;
    bcj_pipeline pipeline = {run->node, NULL, run->links, run->sink};
    bcj_status st = bcj_store_move(all->previous, 0, all->earlier, err);
    if (st == BCJ_OK)
        st = bcj_store_source_new(run->query, all->earlier, 0, 1, run->node->recursion->slots, NULL, &pipeline.source,
                                  err);
    st = bcj_pipelines_run(run->query, st, &pipeline, 1, err);
    if (pipeline.source) pipeline.source->free(pipeline.source);
    return st;
}

void bcj_recursion_close(void *state) {
    levels *all = state;
    bcj_store_sink_free(all->sink);
    bcj_store_free(all->earlier);
    bcj_store_free(all->previous);
    bcj_store_free(all->current);
    bcj_free(all);
}
