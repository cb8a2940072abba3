#include "exec/join/resident.h"
#include "exec/methods.h"

#define MARKS_SHARE_OF_THREAD_MEMORY 8

const char *bcj_strategy_name(bcj_strategy strategy) {
    static const char *const names[] = {"BroadcastHashJoin", "BroadcastNestedLoopJoin", "ShuffledHashJoin",
                                        "SortMergeJoin", "CartesianProduct"};
    return names[strategy];
}

bcj_status bcj_join_open(bcj_query_state *query, const bcj_node *node, bcj_join_run **out, bcj_error *err) {
    if ((*out = query->joins[node->id])) return BCJ_OK;
    if (!(*out = query->joins[node->id] = BCJ_NEW(query->team->budget, bcj_join_run, 1))) return bcj_fail_memory(err);
    **out = (bcj_join_run){.query = query, .node = node, .stats = &bcj_query_stats_of(query, node)->join};
    return bcj_join_describe(*out, err);
}

void bcj_join_close(bcj_query_state *query, uint32_t node_id) {
    bcj_join_run *join = query->joins[node_id];
    if (!join) return;
    bcj_store_free(join->staged);
    bcj_store_free(join->staged_probe_rows);
    bcj_arena_free(&join->arena);
    bcj_free(join);
    query->joins[node_id] = NULL;
}

static bcj_status open_probers(bcj_join_run *join, bcj_error *err) {
    bcj_budget *budget = join->query->team->budget;
    bcj_marks marks = {.n_words = bcj_marks_length(join->resident->relations[0])};
    if (join->marks_build_rows && !(marks.bits = marks.shared = BCJ_ARENA_NEW(&join->arena, uint64_t, marks.n_words)))
        return bcj_fail_memory(err);
    if (marks.n_words * sizeof *marks.bits <= bcj_query_thread_memory(join->query) / MARKS_SHARE_OF_THREAD_MEMORY)
        marks.budget = budget;
    for (unsigned t = 0; t < join->query->n_threads; t++) {
        bcj_join_thread *thread = &join->threads[t];
        thread->relation = join->resident->relations[bcj_image_copy_of_thread(join->resident->image, t)];
        thread->marks = marks;
        BCJ_TRY(bcj_prober_new(thread->relation, budget, &thread->prober, err));
    }
    return BCJ_OK;
}

static bcj_status merge_marks(void *join, size_t owner, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    bcj_marks_merge(&((bcj_join_run *)join)->threads[owner].marks);
    return BCJ_OK;
}

static bcj_status feed_broadcast(bcj_join_run *join, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    bcj_query_state *query = join->query;
    bcj_store_free(join->staged);
    join->staged = NULL;
    join->resident->n_users++;
    bool needs_no_probe = !join->n_build_rows && bcj_join_drops_unmatched(join);
    if (needs_no_probe) query->read_inputs_whole = false;
    bcj_status st = open_probers(join, err);
    if (st != BCJ_OK || needs_no_probe) st = bcj_agree(query->team, st, err);
    else if (bcj_join_should_spread_probe_rows(join)) st = bcj_join_feed_spread(join, link, sink, err);
    else st = bcj_join_feed_probe_side(join, link, sink, err);
    bcj_status merged = join->marks_build_rows
                            ? bcj_pool_for_each(query->team->pool, query->n_threads, merge_marks, join, err)
                            : BCJ_OK;
    assert(merged == BCJ_OK);
    (void)merged;
    if (st == BCJ_OK && join->marks_build_rows) st = bcj_join_feed_build_rows(join, link, sink, err);
    for (unsigned t = 0; t < query->n_threads; t++) bcj_prober_free(join->threads[t].prober);
    join->resident->n_users--;
    bcj_residents_sweep(query, false);
    return st;
}

static bcj_status run(bcj_join_run *join, const bcj_link *links, bcj_sink *sink, bcj_error *err) {
    BCJ_TRY(bcj_join_decide(join, err));
    bcj_link link = {.above = links, .node = join->node, .join = join};
    if (join->stats->is_left_out) {
        bcj_store_free(join->staged);
        join->staged = NULL;
        link.join = NULL;
        return bcj_join_feed_probe_side(join, &link, sink, err);
    }
    BCJ_TRY((join->resident ? feed_broadcast : bcj_join_feed_partitioned)(join, &link, sink, err));
    bcj_join_keep_samples(join);
    return BCJ_OK;
}

bcj_status bcj_join_feed(bcj_query_state *query, const bcj_node *node, const bcj_link *links, bcj_sink *sink,
                         bcj_error *err) {
    bcj_join_run *join;
    bcj_status st = bcj_join_open(query, node, &join, err);
    st = st == BCJ_OK ? run(join, links, sink, err) : bcj_agree(query->team, st, err);
    bcj_join_close(query, node->id);
    return st;
}

bool bcj_join_is_partitioned_by(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena) {
    const bcj_join *plan = &node->join;
    const bcj_join_stats *stats = &bcj_query_stats_of(query, node)->join;
    if (!stats->ran || stats->is_swapped || stats->is_spread || stats->has_heavy_keys) return false;
    /* The build rows that come out on their own do so anywhere. */
    if (bcj_join_marks_build_rows(plan) && (plan->type != BCJ_JOIN_SEMI || bcj_strategy_is_broadcast(stats->strategy)))
        return false;
    if (bcj_strategy_is_broadcast(stats->strategy))
        return bcj_node_is_partitioned_by(query, bcj_join_probe_child(node), keys, arena);
    for (const bcj_join_key *key = plan->keys.items; key < plan->keys.items + plan->keys.n; key++) {
        bool by_left = plan->type != BCJ_JOIN_RIGHT && bcj_keys_determine(keys, key->left);
        bool by_right =
            (plan->type == BCJ_JOIN_INNER || plan->type == BCJ_JOIN_RIGHT) && bcj_keys_determine(keys, key->right);
        if (!by_left && !by_right) return false;
    }
    return plan->keys.n > 0;
}
