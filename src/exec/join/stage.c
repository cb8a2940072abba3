/* Staging: a build side is run and measured before a strategy is fixed. The staged rows serve either strategy.
 *
 * Rows that are expected to be broadcast go to the driver as they come, up to a limit in case the estimate was wrong.
 * The small tables of a star join are staged in one job, so that threads share them and one agreement measures all. */
#include "base/units.h"
#include "exec/graph.h"
#include "exec/join/resident.h"
#include "exec/shuffle/exchange.h"
#include "exec/shuffle/scatter.h"

#define MAX_UNDERESTIMATE 4
#define MAX_UNEVENNESS 4 /* a rank may send this many times its share */
#define ALWAYS_SENT_BYTES BCJ_MIB

enum { ROWS, BYTES, NULL_KEYS, ROWS_OFF_DRIVER, N_SUMS };

typedef struct {
    _Alignas(64) struct staging *side;
    bcj_worker worker;
    bcj_scatter *scatter;
    bcj_store_writer writer;
} staging_thread;

typedef struct staging {
    bcj_sink sink;
    struct bcj_staging_group *group;
    bcj_join_run *join;
    uint64_t most_sent_bytes;
    _Atomic uint64_t offered_bytes;
    _Atomic bool has_null_key, has_sample;
    staging_thread *threads;
} staging;

typedef struct bcj_staging_group {
    bcj_query_state *query;
    double start_seconds;
    bcj_arena arena;
    bcj_exchange *exchange; /* a partition for each side; or NULL */
    uint32_t n;
    staging sides[BCJ_MAX_PIPELINES];
    uint64_t sums[BCJ_MAX_PIPELINES][N_SUMS];
} staging_group;

static bcj_status keep_or_send(void *context, uint32_t partition, bcj_bytes block, bcj_error *err) {
    staging_thread *self = context;
    staging *side = self->side;
    if (!side->most_sent_bytes ||
        atomic_fetch_add(&side->offered_bytes, block.size) + block.size > side->most_sent_bytes)
        return bcj_store_writer_add(&self->writer, partition, block, err);
    return bcj_exchange_add_blocks(side->group->exchange, self->worker, (uint32_t)(side - side->group->sides), block,
                                   err);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    staging *side = (staging *)sink;
    bcj_join_run *join = side->join;
    staging_thread *self = &side->threads[worker.thread];
    self->worker = worker;
    if (!self->scatter) {
        BCJ_TRY(bcj_scatter_new_into((bcj_scatter_outlet){1, keep_or_send, self}, bcj_query_thread_memory(join->query),
                                     scratch->budget, &self->scatter, err));
        bcj_scatter_narrow(self->scatter, join->query->fast_paths_off);
    }
    if (join->node->join.null_aware && batch->columns->nulls && memchr(batch->columns->nulls, 1, batch->n_rows))
        side->has_null_key = true;
    if (join->warns_of_no_match && !side->has_sample && !atomic_exchange(&side->has_sample, true))
        bcj_join_sample_keys(join, join->build_inputs, batch->columns, batch->n_rows, &join->key_sample);
    return bcj_scatter_add(self->scatter, batch, NULL, scratch, err);
}

static bcj_status end_thread(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    staging_thread *self = &((staging *)sink)->threads[worker.thread];
    self->worker = worker;
    if (self->scatter) BCJ_TRY(bcj_scatter_flush(self->scatter, err));
    return bcj_store_writer_flush(&self->writer, err);
}

static bcj_status tally(bcj_sink *sink, bcj_error *err) {
    staging_group *group = ((staging *)sink)->group;
    for (uint32_t i = 0; i < group->n; i++) {
        bcj_store *staged = group->sides[i].join->staged;
        if (group->exchange) BCJ_TRY(bcj_store_move(bcj_exchange_store(group->exchange), i, staged, err));
        bcj_store_size size = bcj_store_measure(staged, 0);
        group->sums[i][ROWS] = size.n_rows;
        group->sums[i][BYTES] = size.size_bytes;
        group->sums[i][NULL_KEYS] = group->sides[i].has_null_key;
        group->sums[i][ROWS_OFF_DRIVER] = group->query->team->rank ? size.n_rows : 0;
    }
    return BCJ_OK;
}

/* What one rank may send to the driver before the side has been measured. */
static uint64_t count_early_bytes(const bcj_join_run *join) {
    unsigned n_ranks = join->query->team->n_ranks;
    if (n_ranks == 1 || !bcj_join_expects_broadcast(join)) return 0;
    double likely = MAX_UNDERESTIMATE * bcj_join_build_child(join->node)->estimated_bytes + ALWAYS_SENT_BYTES;
    double most = BCJ_MIN(likely, (double)bcj_join_room_for_relation(join->query) / 2);
    return (uint64_t)(most * BCJ_MIN(1, (double)MAX_UNEVENNESS / n_ranks));
}

static const bcj_stage *build_stage_of(const bcj_node *join) { return bcj_join_build_child(join)->stage; }

static bool reads_dataset(const bcj_join_run *join) {
    return bcj_stage_source(build_stage_of(join->node))->kind == BCJ_NODE_DATASET;
}

/* One job cannot deal out morsels in two ways, and a relation that will be reused needs no rows. */
static bool may_join_group(const staging_group *group, const bcj_join_run *join) {
    if (join->staged || reads_dataset(join) != reads_dataset(group->sides->join) || bcj_resident_find(join))
        return false;
    for (uint32_t i = 0; join->signature && i < group->n; i++)
        if (group->sides[i].join->signature && strcmp(group->sides[i].join->signature, join->signature) == 0)
            return false;
    return true;
}

static bcj_status choose_sides(staging_group *group, bcj_join_run *first, bcj_error *err) {
    group->sides[group->n++].join = first;
    if (!build_stage_of(first->node)->is_small) return BCJ_OK;
    bcj_stage stage = bcj_stage_from(first->node);
    for (uint32_t i = 1; i < stage.n_nodes && group->n < BCJ_MAX_PIPELINES; i++) {
        if (stage.nodes[i]->kind != BCJ_NODE_JOIN || !build_stage_of(stage.nodes[i])->is_small) continue;
        bcj_join_run *join;
        BCJ_TRY(bcj_join_open(group->query, stage.nodes[i], &join, err));
        if (may_join_group(group, join)) group->sides[group->n++].join = join;
    }
    return BCJ_OK;
}

static bcj_status set_up(staging_group *group, bcj_error *err) {
    bcj_query_state *query = group->query;
    bool sends_early = false;
    for (uint32_t i = 0; i < group->n; i++) sends_early |= count_early_bytes(group->sides[i].join) > 0;
    if (sends_early)
        BCJ_TRY(bcj_exchange_new(query, &(bcj_exchange_spec){BCJ_EXCHANGE_GATHER, .n_partitions = group->n},
                                 &group->exchange, err));
    for (staging *side = group->sides; side < group->sides + group->n; side++) {
        bcj_join_run *join = side->join;
        side->sink = (bcj_sink){.phase = "scan build side",
                                .inputs = join->build_inputs,
                                .consume = consume,
                                .end_thread = end_thread,
                                .tally = tally,
                                .sums = (uint64_t *)group->sums,
                                .n_sums = (size_t)group->n * N_SUMS,
                                .exchange = group->exchange,
                                .consumer = join->node};
        side->group = group;
        side->most_sent_bytes = query->team->rank ? count_early_bytes(join) : 0;
        BCJ_TRY(bcj_store_new(query->spill, 1, &join->staged, err));
        if (!(side->threads = BCJ_ARENA_NEW(&group->arena, staging_thread, query->n_threads)))
            return bcj_fail_memory(err);
        for (unsigned t = 0; t < query->n_threads; t++)
            side->threads[t] = (staging_thread){side, .writer = bcj_store_writer_on(join->staged)};
    }
    return BCJ_OK;
}

bcj_status bcj_join_begin_staging(bcj_join_run *join, bcj_stage_inputs *inputs, bcj_error *err) {
    bcj_budget *budget = join->query->team->budget;
    staging_group *group = join->staging = BCJ_NEW(budget, staging_group, 1);
    if (!group) return bcj_fail_memory(err);
    *group = (staging_group){join->query, bcj_now_seconds(), .arena.budget = budget};
    BCJ_TRY(choose_sides(group, join, err));
    for (staging *side = group->sides; side < group->sides + group->n; side++)
        bcj_stage_inputs_add(inputs, bcj_join_build_child(side->join->node), &side->sink);
    return set_up(group, err);
}

static void note_measures(const staging_group *group) {
    for (uint32_t i = 0; i < group->n; i++) {
        bcj_join_run *join = group->sides[i].join;
        join->n_build_rows = join->stats->build_rows = group->sums[i][ROWS];
        join->build_bytes = group->sums[i][BYTES];
        join->has_null_key = group->sums[i][NULL_KEYS];
        join->is_staged_on_driver = !group->sums[i][ROWS_OFF_DRIVER];
        join->stats->collect_seconds += (bcj_now_seconds() - group->start_seconds) / group->n;
    }
}

void bcj_join_end_staging(bcj_join_run *join, bool has_run) {
    staging_group *group = join->staging;
    if (!group) return;
    if (has_run) note_measures(group);
    for (staging *side = group->sides; side < group->sides + group->n; side++)
        for (unsigned t = 0; side->threads && t < group->query->n_threads; t++) {
            bcj_scatter_free(side->threads[t].scatter);
            bcj_store_writer_free(&side->threads[t].writer);
        }
    bcj_exchange_free(group->exchange);
    bcj_arena_free(&group->arena);
    bcj_free(group);
    join->staging = NULL;
}
