#include "exec/join/resident.h"

const char *bcj_strategy_name(bcj_strategy strategy) {
    static const char *const names[] = {"BroadcastHashJoin", "BroadcastNestedLoopJoin", "ShuffledHashJoin",
                                        "SortMergeJoin", "CartesianProduct"};
    return names[strategy];
}

static bcj_status open_probers(bcj_join_run *join, bcj_error *err) {
    bcj_budget *budget = join->query->team->budget;
    uint64_t *marks = NULL;
    if (join->marks_build_rows &&
        !(marks = BCJ_ARENA_NEW(&join->arena, uint64_t, bcj_marks_length(join->resident->relations[0]))))
        return bcj_fail_memory(err);
    for (unsigned t = 0; t < join->query->n_threads; t++) {
        bcj_join_thread *thread = &join->threads[t];
        thread->relation = join->resident->relations[bcj_image_copy_of_thread(join->resident->image, t)];
        thread->marks = marks;
        BCJ_TRY(bcj_prober_new(thread->relation, budget, &thread->prober, err));
    }
    return BCJ_OK;
}

static bcj_status feed_broadcast(bcj_join_run *join, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    bcj_query_state *query = join->query;
    bcj_store_free(join->staged);
    join->staged = NULL;
    join->resident->n_users++;
    bcj_status st = bcj_agree(query->team, open_probers(join, err), err);
    if (!join->n_build_rows && bcj_join_drops_unmatched(join)) query->read_inputs_whole = false;
    else if (st == BCJ_OK) st = bcj_feed_through(query, bcj_join_probe_child(join->node), link, sink, err);
    if (st == BCJ_OK && join->marks_build_rows) st = bcj_join_feed_build_rows(join, link, sink, err);
    for (unsigned t = 0; t < query->n_threads; t++) bcj_prober_free(join->threads[t].prober);
    join->resident->n_users--;
    bcj_residents_sweep(query, false);
    return st;
}

bcj_status bcj_join_feed(bcj_query_state *query, const bcj_node *node, const bcj_link *links, bcj_sink *sink,
                         bcj_error *err) {
    bcj_join_run join = {.query = query, .node = node};
    bcj_link link = {.above = links, .node = node, .join = &join};
    bcj_strategy strategy = node->join.strategy;
    node->join.stats->ran = true;
    bcj_status st = bcj_agree(query->team, bcj_join_describe(&join, err), err);
    if (st == BCJ_OK) st = bcj_join_decide(&join, &strategy, err);
    if (st == BCJ_OK)
        st = join.resident ? feed_broadcast(&join, &link, sink, err)
                           : bcj_join_feed_partitioned(&join, strategy, &link, sink, err);
    if (st == BCJ_OK) bcj_join_keep_samples(&join);
    bcj_store_free(join.staged);
    bcj_arena_free(&join.arena);
    return st;
}
