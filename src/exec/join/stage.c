/* Staging: a build side is run and measured before a strategy is fixed. The staged rows serve either strategy.
 *
 * Rows that are expected to be broadcast go to the driver as they come, up to a limit in case the estimate was wrong.
 * The small tables of a star join are staged in one job, so that threads share them and one agreement measures all. */
#include "base/units.h"
#include "exec/join/resident.h"
#include "exec/methods.h"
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
    struct staging_group *group;
    bcj_join_run *join;
    uint64_t most_sent_bytes;
    _Atomic uint64_t offered_bytes;
    _Atomic bool has_null_key, has_sample;
    staging_thread *threads;
} staging;

typedef struct staging_group {
    bcj_query_state *query;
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
    if (!self->scatter)
        BCJ_TRY(bcj_scatter_new_into((bcj_scatter_outlet){1, keep_or_send, self}, bcj_query_thread_memory(join->query),
                                     scratch->budget, &self->scatter, err));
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

static const bcj_node *small_leaf_of(const bcj_join_run *join) {
    return join->staged_probe_rows ? NULL : bcj_join_build_child(join->node)->stage->small_leaf;
}

/* One job cannot deal out morsels in two ways, and a relation that will be reused needs no rows. */
static bool may_join_group(const staging_group *group, const bcj_join_run *join) {
    bool is_dataset = small_leaf_of(join)->kind == BCJ_NODE_DATASET;
    if (join->staged || is_dataset != (small_leaf_of(group->sides->join)->kind == BCJ_NODE_DATASET) ||
        bcj_resident_find(join))
        return false;
    for (uint32_t i = 0; join->signature && i < group->n; i++)
        if (group->sides[i].join->signature && strcmp(group->sides[i].join->signature, join->signature) == 0)
            return false;
    return true;
}

static bcj_status choose_sides(staging_group *group, bcj_join_run *first, bcj_error *err) {
    group->sides[group->n++].join = first;
    const bcj_stage *stage = bcj_join_build_child(first->node)->stage;
    while (small_leaf_of(first) && group->n < BCJ_MAX_PIPELINES && (stage = stage->next_independent)) {
        bcj_join_run *join;
        BCJ_TRY(bcj_join_open(group->query, stage->consumer, &join, err));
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

static bcj_status open_pipeline(staging *side, bcj_pipeline *out, bcj_error *err) {
    *out = (bcj_pipeline){bcj_join_build_child(side->join->node), .sink = &side->sink};
    for (; out->node != small_leaf_of(side->join); out->node = out->node->children[0]) {
        bcj_link *link = BCJ_ARENA_NEW(&side->group->arena, bcj_link, 1);
        if (!link) return bcj_fail_memory(err);
        *link = (bcj_link){.above = out->links, .node = out->node};
        out->links = link;
    }
    return bcj_node_methods_of(out->node)->open_leaf(side->group->query, out->node, out->links, out->sink, &out->source,
                                                     err);
}

static bcj_status run_together(staging_group *group, bcj_error *err) {
    bcj_pipeline pipelines[BCJ_MAX_PIPELINES] = {{0}};
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < group->n; i++) st = open_pipeline(&group->sides[i], &pipelines[i], err);
    st = bcj_pipelines_run(group->query, st, pipelines, group->n, err);
    for (uint32_t i = 0; i < group->n; i++)
        if (pipelines[i].source) pipelines[i].source->free(pipelines[i].source);
    return st;
}

bcj_status bcj_join_stage(bcj_join_run *join, bcj_error *err) {
    bcj_query_state *query = join->query;
    double start = bcj_now_seconds();
    staging_group group = {query, .arena.budget = query->team->budget};
    bcj_status st = choose_sides(&group, join, err);
    if (st == BCJ_OK) st = set_up(&group, err);
    if (st == BCJ_OK && group.n > 1) st = run_together(&group, err);
    else st = bcj_feed(query, st, bcj_join_build_child(join->node), &group.sides->sink, err);
    for (uint32_t i = 0; i < group.n; i++) {
        staging *side = &group.sides[i];
        side->join->n_build_rows = side->join->stats->build_rows = group.sums[i][ROWS];
        side->join->build_bytes = group.sums[i][BYTES];
        side->join->has_null_key = group.sums[i][NULL_KEYS];
        side->join->is_staged_on_driver = !group.sums[i][ROWS_OFF_DRIVER];
        side->join->stats->collect_seconds += (bcj_now_seconds() - start) / group.n;
        for (unsigned t = 0; side->threads && t < query->n_threads; t++) {
            bcj_scatter_free(side->threads[t].scatter);
            bcj_store_writer_free(&side->threads[t].writer);
        }
    }
    bcj_exchange_free(group.exchange);
    bcj_arena_free(&group.arena);
    return st;
}
