/* Fixes a join's strategy from its measured build side, before a row of the probe side is read. Everything that a
 * decision rests on is the same on all ranks, so they decide alike without being told. */
#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "exec/join/resident.h"

/* Seconds of one thread: to put a row in a large relation, and to partition a row and join it from there. */
#define BUILD_SECONDS_PER_ROW 12e-9
#define SHUFFLE_SECONDS_PER_ROW 10e-9
#define INDEX_BYTES_PER_ROW 6

static bool is_broadcast(bcj_strategy strategy) {
    return strategy == BCJ_BROADCAST_HASH_JOIN || strategy == BCJ_BROADCAST_NESTED_LOOP_JOIN;
}

/* What the guard's share of memory has left. */
static uint64_t room_for_relation(const bcj_query_state *query) {
    double share = query->engine->settings.memory_fraction * (double)bcj_cluster_node_memory(query->cluster);
    uint64_t resident = query->resident_bytes + *query->engine->cached_relation_bytes;
    return BCJ_MIN((uint64_t)share - BCJ_MIN(resident, (uint64_t)share), bcj_image_max_size(query->cluster));
}

static bool costs_less_than_shuffle(const bcj_join_run *join, bcj_join_stats *stats) {
    const bcj_query_state *query = join->query;
    const bcj_node *probe = bcj_join_probe_child(join->node);
    if (query->team->n_nodes == 1) return true;
    double n_threads = bcj_cluster_total_threads(query->cluster), n_rows = (double)join->n_build_rows;
    double broadcast = bcj_broadcast_cost(query->cluster, join->is_staged_on_driver ? 0 : join->build_bytes) +
                       n_rows * BUILD_SECONDS_PER_ROW * query->team->n_nodes / n_threads +
                       bcj_broadcast_cost(query->cluster, join->build_bytes + join->n_build_rows * INDEX_BYTES_PER_ROW);
    double shuffle = bcj_shuffle_cost(query->cluster, join->build_bytes) +
                     bcj_shuffle_cost(query->cluster, (uint64_t)BCJ_MIN(probe->estimated_bytes, 1e18)) +
                     (n_rows + probe->estimated_rows) * SHUFFLE_SECONDS_PER_ROW / n_threads;
    size_t used = strlen(stats->decision);
    snprintf(stats->decision + used, sizeof stats->decision - used, "; expected %.3f s to broadcast, %.3f s to shuffle",
             broadcast, shuffle);
    return broadcast <= shuffle || join->build_bytes <= BCJ_MIB;
}

static bool chooses_broadcast(const bcj_join_run *join, bcj_join_stats *stats) {
    int64_t threshold = join->query->engine->settings.adaptive_threshold_bytes;
    int used = snprintf(stats->decision, sizeof stats->decision, "measured %s rows, %s",
                        bcj_count_text(join->n_build_rows).text, bcj_size_text(join->build_bytes).text);
    stats->reason = threshold == BCJ_THRESHOLD_AUTO ? "cost" : "size";
    if (threshold == BCJ_THRESHOLD_AUTO) return costs_less_than_shuffle(join, stats);
    if (threshold == BCJ_THRESHOLD_OFF) return false;
    bool is_small = join->build_bytes <= (uint64_t)threshold;
    snprintf(stats->decision + used, sizeof stats->decision - (size_t)used, ", %s the threshold of %s",
             is_small ? "within" : "over", bcj_size_text((uint64_t)threshold).text);
    return is_small;
}

/* Says in the stats why the relation, of `size_bytes` if that is known, cannot be broadcast. Returns whether a limit
 * that the user set is the cause, and not the memory at hand. */
static bool explain_refusal(const bcj_join_run *join, uint64_t size_bytes, bcj_join_stats *stats) {
    const bcj_join_settings *settings = &join->query->engine->settings;
    char *text = stats->decision;
    size_t room = sizeof stats->decision;
    bool has_too_many_rows = settings->max_rows && join->n_build_rows > settings->max_rows;
    bool has_too_many_bytes = settings->max_bytes && size_bytes > settings->max_bytes;
    if (has_too_many_rows)
        snprintf(text, room, "it has %" PRIu64 " rows (%s), and bcjoin.broadcast.maxRows is %" PRIu64,
                 join->n_build_rows, bcj_size_text(join->build_bytes).text, settings->max_rows);
    else if (has_too_many_bytes)
        snprintf(text, room, "its %" PRIu64 " rows take %s, and bcjoin.broadcast.maxBytes is %s", join->n_build_rows,
                 bcj_size_text(size_bytes).text, bcj_size_text(settings->max_bytes).text);
    else if (size_bytes)
        snprintf(text, room,
                 "its %" PRIu64
                 " rows take %s, and the memory limit leaves %s for it (bcjoin.broadcast.memoryFraction is %g)",
                 join->n_build_rows, bcj_size_text(size_bytes).text, bcj_size_text(room_for_relation(join->query)).text,
                 settings->memory_fraction);
    else
        snprintf(text, room, "memory ran out for its %" PRIu64 " rows (%s)", join->n_build_rows,
                 bcj_size_text(join->build_bytes).text);
    stats->reason = "too large";
    return has_too_many_rows || has_too_many_bytes;
}

static bcj_status refuse(const bcj_join_run *join, uint64_t size_bytes, bcj_strategy instead, bcj_error *err) {
    const bcj_join *plan = &join->node->join;
    const bcj_join_settings *settings = &join->query->engine->settings;
    bool is_users_limit = explain_refusal(join, size_bytes, plan->stats);
    bool is_free_choice = plan->adaptive && settings->adaptive_threshold_bytes == BCJ_THRESHOLD_AUTO;
    if (is_free_choice && !is_users_limit) return BCJ_OK;
    if (!settings->fail_when_too_large) {
        bcj_warn(&join->query->team->warnings, "\"%s\" is too large to broadcast: %s. Using a %s instead.",
                 plan->build_name, plan->stats->decision, bcj_strategy_name(instead));
        return BCJ_OK;
    }
    (void)bcj_fail(err, "\"%s\" is too large to broadcast: %s", plan->build_name, plan->stats->decision);
    return bcj_error_hint(err, "Raise the limit, or set bcjoin.broadcast.onTooLarge=fallback to shuffle instead.");
}

/* Leaves `resident` NULL if the guard refuses. */
static bcj_status try_broadcast(bcj_join_run *join, bcj_strategy instead, bcj_error *err) {
    const bcj_join_settings *settings = &join->query->engine->settings;
    uint64_t max_bytes = room_for_relation(join->query), size_bytes = 0;
    if (settings->max_bytes) max_bytes = BCJ_MIN(max_bytes, settings->max_bytes);
    join->node->join.stats->limit_bytes = max_bytes;
    if (settings->max_rows && join->n_build_rows > settings->max_rows) return refuse(join, 0, instead, err);
    /* A relation can be far smaller than its rows, but that hope is not worth sending much across the network. */
    bool is_hopeless =
        join->query->team->n_nodes > 1 && !join->is_staged_on_driver && join->build_bytes / 2 > max_bytes;
    if (is_hopeless || join->n_build_rows > BCJ_RELATION_MAX_ROWS) return refuse(join, join->build_bytes, instead, err);
    bcj_status st = bcj_join_broadcast(join, max_bytes, &size_bytes, err);
    return st == BCJ_NO_MEMORY ? refuse(join, size_bytes, instead, err) : st;
}

/* A relation made under earlier settings is reused only if today's allow it. */
static bool reuse(bcj_join_run *join) {
    const bcj_join_settings *settings = &join->query->engine->settings;
    bcj_resident *resident = bcj_resident_find(join);
    if (!resident) return false;
    const bcj_relation_info *relation = bcj_relation_describe(resident->relations[0]);
    if ((settings->max_rows && relation->n_rows > settings->max_rows) ||
        (settings->max_bytes && relation->size_bytes > settings->max_bytes) ||
        (relation->n_duplicates && bcj_join_forbids_duplicates(join)) ||
        (join->node->join.adaptive && settings->adaptive_threshold_bytes == BCJ_THRESHOLD_OFF))
        return false;
    bcj_join_stats *stats = join->node->join.stats;
    *stats = resident->stats;
    stats->reused = true;
    stats->reason = join->node->join.reason;
    stats->collect_seconds = stats->build_seconds = stats->broadcast.seconds = 0;
    stats->broadcast.wire_bytes = 0;
    stats->decision[0] = '\0';
    join->resident = resident;
    join->n_build_rows = relation->n_rows;
    join->has_null_key = resident->has_null_key;
    join->key_sample = resident->key_sample;
    return true;
}

bcj_status bcj_join_decide(bcj_join_run *join, bcj_strategy *strategy, bcj_error *err) {
    const bcj_join *plan = &join->node->join;
    bcj_query_state *query = join->query;
    bool may_broadcast = plan->adaptive || is_broadcast(plan->strategy);
    bcj_strategy broadcast = plan->keys.n ? BCJ_BROADCAST_HASH_JOIN : BCJ_BROADCAST_NESTED_LOOP_JOIN;
    bcj_strategy instead = !plan->keys.n                  ? BCJ_CARTESIAN_PRODUCT
                           : !may_broadcast               ? plan->strategy
                           : is_broadcast(plan->fallback) ? BCJ_SHUFFLED_HASH_JOIN
                                                          : plan->fallback;
    plan->stats->reason = plan->reason;
    bcj_status st = BCJ_OK;
    if (!may_broadcast || !reuse(join)) {
        const char *outer_build = query->awaited_build;
        if (may_broadcast) query->awaited_build = plan->build_name;
        st = bcj_join_stage(join, err);
        if (st == BCJ_OK && may_broadcast && (!plan->adaptive || chooses_broadcast(join, plan->stats)))
            st = try_broadcast(join, instead, err);
        query->awaited_build = outer_build;
    }
    *strategy = join->resident ? broadcast : instead;
    plan->stats->operator_name = bcj_strategy_name(*strategy);
    return st;
}
