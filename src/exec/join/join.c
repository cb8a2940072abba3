#include "exec/join/partitioned.h"
#include "exec/join/resident.h"
#include "exec/methods.h"
#include "exec/store_source.h"

#define MARKS_SHARE_OF_THREAD_MEMORY 8

const char *bcj_strategy_name(bcj_strategy strategy) {
    static const char *const names[] = {"BroadcastHashJoin", "BroadcastNestedLoopJoin", "ShuffledHashJoin",
                                        "SortMergeJoin", "CartesianProduct"};
    return names[strategy];
}

bcj_status bcj_join_open(bcj_query_state *query, const bcj_node *node, bcj_join_run **out, bcj_error *err) {
    if ((*out = query->runs[node->id].state)) return BCJ_OK;
    if (!(*out = query->runs[node->id].state = BCJ_NEW(query->team->budget, bcj_join_run, 1)))
        return bcj_fail_memory(err);
    **out = (bcj_join_run){.query = query, .node = node, .stats = &bcj_query_stats_of(query, node)->join};
    return bcj_join_describe(*out, err);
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

static bool needs_probe_rows(const bcj_join_run *join) {
    return !join->resident || join->n_build_rows || !bcj_join_drops_unmatched(join);
}

static bcj_status prepare_to_probe(bcj_join_run *join, bcj_error *err) {
    BCJ_TRY(open_probers(join, err));
    if (!needs_probe_rows(join)) join->query->read_inputs_whole = false;
    if (!needs_probe_rows(join) || !bcj_join_should_spread_probe_rows(join)) return BCJ_OK;
    join->stats->is_spread = true;
    BCJ_TRY(bcj_partitioned_new(join, err));
    return bcj_join_begin_spreading(join->sides, err);
}

/* Collective. Takes the measured build rows to where the probe rows will meet them. */
static bcj_status place_build_rows(bcj_join_run *join, bcj_error *err) {
    BCJ_TRY(bcj_join_decide(join, err));
    join->is_decided = true;
    if (!join->resident && !join->stats->is_left_out) return bcj_join_partition_build_rows(join, err);
    bcj_store_free(join->staged);
    join->staged = NULL;
    if (!join->resident) return BCJ_OK;
    join->resident->n_users++;
    return bcj_agree_if_failed(join->query, prepare_to_probe(join, err), err);
}

/* Its inputs are the build side, unless a relation is at hand; the other side, if the two are swapped; and the probe
 * side, if its rows go through an exchange. */
bcj_status bcj_join_next_inputs(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err) {
    bcj_query_state *query = run->query;
    bcj_join_run *join;
    BCJ_TRY(bcj_agree_if_failed(query, bcj_join_open(query, run->node, &join, err), err));
    if (join->is_decided) return BCJ_OK;
    if (run->n_inputs_run) bcj_join_end_staging(join, true);
    else bcj_join_look_for_relation(join);
    if (!join->resident && join->staged && bcj_join_should_swap(join))
        BCJ_TRY(bcj_agree_if_failed(query, bcj_join_swap(join, err), err));
    if (!join->resident && !join->staged)
        return bcj_agree_if_failed(query, bcj_join_begin_staging(join, inputs, err), err);

    /* A failure that another rank is casting must not pass for a lack of room to broadcast. */
    if (!run->n_inputs_run && !join->resident) BCJ_TRY(bcj_agree(query->team, BCJ_OK, err));
    BCJ_TRY(place_build_rows(join, err));
    run->link.node = join->node;
    run->link.join = join->stats->is_left_out ? NULL : join;
    run->cuts_stage = join->sides || join->staged_probe_rows || !needs_probe_rows(join);
    assert(run->cuts_stage || run->node != bcj_stage_source(run->node->stage));
    if (join->sides && !join->staged_probe_rows)
        bcj_stage_inputs_add(inputs, bcj_join_probe_child(join->node), join->sides->dealer);
    return BCJ_OK;
}

bcj_status bcj_join_drain(bcj_node_run *run, bcj_error *err) {
    bcj_join_run *join = run->state;
    bcj_partitioned *sides = join->sides;
    bcj_slots probe_slots = bcj_join_probe_child(join->node)->outputs;
    if (join->stats->is_left_out) return BCJ_OK;
    if (join->staged_probe_rows && needs_probe_rows(join))
        BCJ_TRY(bcj_store_feed(run->query, join->staged_probe_rows, probe_slots, sides ? NULL : &run->link,
                               sides ? sides->dealer : run->sink, err));
    bcj_store_free(join->staged_probe_rows);
    join->staged_probe_rows = NULL;
    if (sides) {
        bcj_join_end_dealing(sides);
        BCJ_TRY(join->resident ? bcj_store_feed(run->query, sides->probe, probe_slots, &run->link, run->sink, err)
                               : bcj_join_feed_partitions(sides, &run->link, run->sink, err));
    }
    if (join->resident && join->marks_build_rows) {
        BCJ_TRY(bcj_pool_for_each(run->query->team->pool, run->query->n_threads, merge_marks, join, err));
        BCJ_TRY(bcj_join_feed_build_rows(join, &run->link, run->sink, err));
    }
    bcj_join_keep_samples(join);
    return BCJ_OK;
}

static void release_relation(bcj_join_run *join) {
    for (bcj_join_thread *thread = join->threads; thread < join->threads + join->query->n_threads; thread++) {
        bcj_marks_merge(&thread->marks);
        bcj_prober_free(thread->prober);
    }
    join->resident->n_users--;
    bcj_residents_sweep(join->query, false);
}

void bcj_join_close(void *state) {
    bcj_join_run *join = state;
    if (join->is_decided && join->resident) release_relation(join);
    bcj_join_end_staging(join, false);
    bcj_partitioned_free(join->sides);
    bcj_store_free(join->staged);
    bcj_store_free(join->staged_probe_rows);
    bcj_arena_free(&join->arena);
    bcj_free(join);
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
