/* Fixes a join's strategy from its measured build side, before a row of the probe side is read. Everything that a
 * decision rests on is the same on all ranks, so they decide alike without being told. */
#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "exec/graph.h"
#include "exec/join/resident.h"

/* Seconds of one thread: to put a row in a large relation, and to partition a row and join it from there. */
#define BUILD_SECONDS_PER_ROW 12e-9
#define SHUFFLE_SECONDS_PER_ROW 10e-9
#define INDEX_BYTES_PER_ROW 6

/* A runtime filter is worth a broadcast if it has at most so many rows, or this share of the rows that it filters. */
#define SMALL_FILTER_ROWS 10000
#define FILTER_ROWS_PER_PROBE_ROW 0.5

/* What the guard's share of memory has left, if the cached relations keep so many bytes. */
static uint64_t room_beside(const bcj_query_state *query, uint64_t cached_bytes) {
    double share = query->engine->settings.memory_fraction * (double)bcj_cluster_node_memory(query->cluster);
    uint64_t resident = query->relations.size_bytes + cached_bytes;
    return BCJ_MIN((uint64_t)share - BCJ_MIN(resident, (uint64_t)share), bcj_image_max_size(query->cluster));
}

static uint64_t room_for_relation(const bcj_query_state *query) {
    return room_beside(query, query->engine->relation_cache->size_bytes);
}
uint64_t bcj_join_room_for_relation(const bcj_query_state *query) { return room_beside(query, 0); }

typedef struct {
    double broadcast, shuffle;
} seconds;

static seconds expected_seconds(const bcj_join_run *join, uint64_t n_rows, uint64_t size_bytes) {
    const bcj_query_state *query = join->query;
    const bcj_node *probe = bcj_join_probe_child(join->node);
    double n_threads = bcj_cluster_total_threads(query->cluster);
    return (seconds){bcj_broadcast_cost(query->cluster, join->is_staged_on_driver ? 0 : size_bytes) +
                         (double)n_rows * BUILD_SECONDS_PER_ROW * query->team->n_nodes / n_threads +
                         bcj_broadcast_cost(query->cluster, size_bytes + n_rows * INDEX_BYTES_PER_ROW),
                     bcj_shuffle_cost(query->cluster, size_bytes) +
                         bcj_shuffle_cost(query->cluster, (uint64_t)BCJ_MIN(probe->estimated_bytes, 1e18)) +
                         ((double)n_rows + probe->estimated_rows) * SHUFFLE_SECONDS_PER_ROW / n_threads};
}

/* For a build side of that size, the guard aside. */
static bool prefers_broadcast(const bcj_join_run *join, uint64_t n_rows, uint64_t size_bytes) {
    const bcj_join *plan = &join->node->join;
    int64_t threshold = join->query->engine->settings.adaptive_threshold_bytes;
    if (plan->is_runtime_filter && n_rows > SMALL_FILTER_ROWS &&
        (double)n_rows > FILTER_ROWS_PER_PROBE_ROW * bcj_join_probe_child(join->node)->estimated_rows)
        return false;
    if (!plan->adaptive && !plan->is_runtime_filter) return bcj_strategy_is_broadcast(plan->strategy);
    if (threshold != BCJ_THRESHOLD_AUTO) return threshold != BCJ_THRESHOLD_OFF && size_bytes <= (uint64_t)threshold;
    if (join->query->team->n_nodes == 1 || size_bytes <= BCJ_MIB) return true;
    seconds expected = expected_seconds(join, n_rows, size_bytes);
    return expected.broadcast <= expected.shuffle;
}

bool bcj_join_expects_broadcast(const bcj_join_run *join) {
    const bcj_node *build = bcj_join_build_child(join->node);
    return build->estimated_bytes <= (double)bcj_join_room_for_relation(join->query) &&
           prefers_broadcast(join, (uint64_t)BCJ_MIN(build->estimated_rows, 1e15), (uint64_t)build->estimated_bytes);
}

static void explain_choice(const bcj_join_run *join, bcj_join_stats *stats) {
    int64_t threshold = join->query->engine->settings.adaptive_threshold_bytes;
    size_t used = strlen(stats->decision);
    used += (size_t)snprintf(stats->decision + used, sizeof stats->decision - used, "measured %s rows, %s",
                             bcj_count_text(join->n_build_rows).text, bcj_size_text(join->build_bytes).text);
    stats->reason = threshold == BCJ_THRESHOLD_AUTO ? "cost" : "size";
    if (threshold >= 0)
        snprintf(stats->decision + used, sizeof stats->decision - used, ", %s the threshold of %s",
                 join->build_bytes <= (uint64_t)threshold ? "within" : "over", bcj_size_text((uint64_t)threshold).text);
    if (threshold != BCJ_THRESHOLD_AUTO || join->query->team->n_nodes == 1) return;
    seconds expected = expected_seconds(join, join->n_build_rows, join->build_bytes);
    snprintf(stats->decision + used, sizeof stats->decision - used, "; expected %.3f s to broadcast, %.3f s to shuffle",
             expected.broadcast, expected.shuffle);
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
    bool is_users_limit = explain_refusal(join, size_bytes, join->stats);
    bool is_free_choice = plan->adaptive && settings->adaptive_threshold_bytes == BCJ_THRESHOLD_AUTO;
    if (plan->is_runtime_filter || (is_free_choice && !is_users_limit)) return BCJ_OK;
    if (!settings->fail_when_too_large) {
        bcj_warn(&join->query->team->warnings, "\"%s\" is too large to broadcast: %s. Using a %s instead.",
                 plan->build_name, join->stats->decision, bcj_strategy_name(instead));
        return BCJ_OK;
    }
    (void)bcj_fail(err, "\"%s\" is too large to broadcast: %s", plan->build_name, join->stats->decision);
    return bcj_error_hint(err, "Raise the limit, or set bcjoin.broadcast.onTooLarge=fallback to shuffle instead.");
}

/* Leaves `resident` NULL if the guard refuses. */
static bcj_status try_broadcast(bcj_join_run *join, bcj_strategy instead, bcj_error *err) {
    const bcj_join_settings *settings = &join->query->engine->settings;
    /* The relation is seldom larger than its rows and their index. */
    uint64_t likely_bytes = join->build_bytes + join->n_build_rows * INDEX_BYTES_PER_ROW;
    while (room_for_relation(join->query) < 2 * likely_bytes && bcj_residents_evict_one(join->query)) continue;
    uint64_t max_bytes = room_for_relation(join->query), size_bytes = 0;
    if (settings->max_bytes) max_bytes = BCJ_MIN(max_bytes, settings->max_bytes);
    join->stats->limit_bytes = max_bytes;
    if (settings->max_rows && join->n_build_rows > settings->max_rows) return refuse(join, 0, instead, err);
    /* A relation can be far smaller than its rows, but that hope is not worth sending much across the network. */
    bool is_hopeless =
        join->query->team->n_nodes > 1 && !join->is_staged_on_driver && join->build_bytes / 2 > max_bytes;
    if (is_hopeless || join->n_build_rows > BCJ_RELATION_MAX_ROWS) return refuse(join, join->build_bytes, instead, err);
    bcj_status st = bcj_join_broadcast(join, max_bytes, &size_bytes, err);
    if (st == BCJ_NO_MEMORY && bcj_residents_evict_one(join->query)) {
        while (bcj_residents_evict_one(join->query)) continue;
        return try_broadcast(join, instead, err);
    }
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
    bcj_join_stats *stats = join->stats;
    stats->index = resident->stats.index;
    stats->build_rows = resident->stats.build_rows;
    stats->duplicate_build_keys = resident->stats.duplicate_build_keys;
    stats->relation_bytes = resident->stats.relation_bytes;
    stats->limit_bytes = resident->stats.limit_bytes;
    stats->broadcast = resident->stats.broadcast;
    stats->broadcast.seconds = 0;
    stats->broadcast.wire_bytes = 0;
    bcj_resident_touch(resident);
    join->resident = resident;
    join->n_build_rows = relation->n_rows;
    join->has_null_key = resident->has_null_key;
    join->key_sample = resident->key_sample;
    return true;
}

void bcj_join_look_for_relation(bcj_join_run *join) {
    const bcj_join *plan = &join->node->join;
    bcj_join_stats *stats = join->stats;
    stats->ran = true;
    stats->strategy = plan->strategy;
    stats->reason = plan->reason;
    stats->is_swapped = stats->is_spread = stats->has_heavy_keys = false;
    stats->decision[0] = '\0';
    stats->reused = bcj_join_may_broadcast(plan) && reuse(join);
}

static bcj_status choose_by_size(bcj_join_run *join, bcj_strategy instead, bcj_error *err) {
    if (join->node->join.adaptive) explain_choice(join, join->stats);
    if (!prefers_broadcast(join, join->n_build_rows, join->build_bytes)) return BCJ_OK;
    join->query->stage = bcj_join_build_child(join->node)->stage; /* whose edge the broadcast is */
    bcj_status st = try_broadcast(join, instead, err);
    join->query->stage = join->node->stage;
    return st;
}

bcj_status bcj_join_decide(bcj_join_run *join, bcj_error *err) {
    const bcj_join *plan = &join->node->join;
    bcj_join_stats *stats = join->stats;
    bcj_strategy broadcast = plan->keys.n ? BCJ_BROADCAST_HASH_JOIN : BCJ_BROADCAST_NESTED_LOOP_JOIN;
    bcj_strategy instead = !plan->keys.n                               ? BCJ_CARTESIAN_PRODUCT
                           : !bcj_join_may_broadcast(plan)             ? plan->strategy
                           : bcj_strategy_is_broadcast(plan->fallback) ? BCJ_SHUFFLED_HASH_JOIN
                                                                       : plan->fallback;
    bcj_status st = join->resident ? BCJ_OK : choose_by_size(join, instead, err);
    stats->is_left_out = plan->is_runtime_filter && !join->resident;
    stats->strategy = join->resident || stats->is_left_out ? broadcast : instead;
    return st;
}
