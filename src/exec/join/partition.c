/* The first half of a shuffle join: both sides are partitioned by their keys' hash and each partition goes to one rank.
 * A partition with far more than its share of probe rows, as a heavy key makes, is not moved: its build rows go to
 * every rank instead, and threads share its probe rows. A join without keys is one such partition. */
#include "exec/join/partitioned.h"
#include "exec/shuffle.h"
#include "exec/store_source.h"

#define CACHED_BUILD_ROWS 65536
#define PROBE_ROWS_PER_PARTITION 65536
#define MAX_CACHE_PARTITIONS 512 /* more would make scattering cost more than probing gains */
#define MAX_PARTITIONS 16384
#define PARTITIONS_PER_THREAD 16
#define SLICES_PER_THREAD 8

typedef struct {
    bcj_partitioned sides;
    uint32_t n_partitions;
    uint64_t *n_rows; /* in the whole job: per partition of the probe side, then of the build side */
    uint32_t *build_owners, *probe_owners;
} shuffling;

static uint32_t count_partitions(const bcj_join_run *join) {
    if (!join->node->join.keys.n) return 1;
    const bcj_query_state *query = join->query;
    double by_probe = bcj_join_probe_child(join->node)->estimated_rows / PROBE_ROWS_PER_PARTITION;
    uint64_t for_threads =
        (uint64_t)BCJ_MIN(by_probe, (double)bcj_cluster_total_threads(query->cluster) * PARTITIONS_PER_THREAD);
    uint64_t for_cache = BCJ_MIN(join->n_build_rows / CACHED_BUILD_ROWS, MAX_CACHE_PARTITIONS);
    uint64_t for_memory =
        2 * bcj_join_build_memory(join->n_build_rows, join->build_bytes) / bcj_query_thread_memory(query);
    uint64_t n = BCJ_MAX(BCJ_MAX(for_threads, for_cache), BCJ_MAX(for_memory, 1));
    return (uint32_t)BCJ_MIN(bcj_divide_up(n, query->team->n_ranks) * query->team->n_ranks, MAX_PARTITIONS);
}

/* Uses the hash's low half: tables use the high one. `key_columns` may be NULL for the first columns. */
BCJ_CLONES static void assign_partitions(const shuffling *run, const bcj_batch *batch, const uint32_t *key_columns,
                                         uint32_t *restrict partitions) {
    uint64_t hashes[BCJ_BATCH_ROWS], n_partitions = run->n_partitions;
    uint32_t n = batch->n_rows;
    assert(run->sides.join->probe_keys.n > 0); /* a join without keys has one partition */
    for (uint32_t k = 0; k < run->sides.join->probe_keys.n; k++)
        bcj_vector_hash(&batch->columns[key_columns ? key_columns[k] : k], n, k == 0, hashes);
    for (size_t i = 0; i < n; i++) partitions[i] = (uint32_t)((uint32_t)hashes[i] * n_partitions >> 32);
}

static bcj_status deal_chunk(const shuffling *run, uint64_t chunk, bcj_store_cursor *cursor, bcj_scatter *scatter,
                             bcj_arena *scratch, bcj_error *err) {
    const bcj_join_run *join = run->sides.join;
    bcj_store_cursor_seek(cursor, join->staged, 0, chunk, chunk + 1);
    for (;;) {
        const uint8_t *block;
        BCJ_TRY(bcj_store_cursor_next(cursor, &block, err));
        if (!block) break;
        bcj_arena_reset(scratch);
        uint32_t partitions[BCJ_BATCH_ROWS + BCJ_PADDING], n_columns = join->spec.n_columns;
        bcj_batch batch = {bcj_block_n_rows(block), n_columns, bcj_block_columns(block, n_columns, scratch)};
        if (!batch.columns) return bcj_fail_memory(err);
        assign_partitions(run, &batch, NULL, partitions);
        BCJ_TRY(bcj_scatter_add(scatter, &batch, partitions, scratch, err));
    }
    bcj_store_release(join->staged, 0, chunk);
    return BCJ_OK;
}

static bcj_status deal_build_rows(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    (void)thread;
    const shuffling *run = context;
    const bcj_query_state *query = run->sides.join->query;
    bcj_budget *budget = query->team->budget;
    bcj_store_cursor cursor = {.spare.budget = budget};
    bcj_arena scratch = {.budget = budget};
    bcj_scatter *scatter = NULL;
    bcj_status st = bcj_scatter_new(run->sides.build, bcj_query_thread_memory(query), budget, &scatter, err);
    for (uint64_t chunk; st == BCJ_OK && bcj_job_next(job, &chunk);)
        st = deal_chunk(run, chunk, &cursor, scatter, &scratch, err);
    if (st == BCJ_OK) st = bcj_scatter_flush(scatter, err);
    bcj_scatter_free(scatter);
    bcj_buffer_free(&cursor.spare);
    bcj_arena_free(&scratch);
    return st;
}

static bcj_status partition_build_side(shuffling *run, bcj_error *err) {
    bcj_join_run *join = run->sides.join;
    bcj_status st = BCJ_OK;
    if (run->n_partitions == 1) run->sides.build = join->staged;
    else {
        bcj_job_spec job = {.sharing = BCJ_MORSELS_LOCAL, .context = run, .work = deal_build_rows};
        job.n_morsels = bcj_store_measure(join->staged, 0).n_chunks;
        st = bcj_store_new(join->query->spill, run->n_partitions, &run->sides.build, err);
        st = bcj_query_run_job(join->query, st, "partition build side", &job, err);
        bcj_store_free(join->staged);
    }
    join->staged = NULL;
    return st;
}

static bcj_status assign_probe_partitions(void *context, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                                          uint32_t *partitions, bcj_error *err) {
    (void)worker, (void)scratch, (void)err;
    const shuffling *run = context;
    assign_partitions(run, batch, run->sides.key_columns, partitions);
    return BCJ_OK;
}

/* The probe side's outputs, and after them the keys that are not among those. */
static bcj_status list_probe_inputs(shuffling *run, bcj_exprs *out, bcj_error *err) {
    bcj_join_run *join = run->sides.join;
    bcj_slots slots = bcj_join_probe_child(join->node)->outputs;
    bcj_exprs outputs = bcj_query_slot_exprs(join->query, slots, &join->arena);
    const bcj_expr **inputs = BCJ_ARENA_NEW(&join->arena, const bcj_expr *, slots.n + join->probe_keys.n);
    run->sides.key_columns = BCJ_ARENA_NEW(&join->arena, uint32_t, join->probe_keys.n);
    if (!outputs.items || !inputs || !run->sides.key_columns) return bcj_fail_memory(err);
    uint32_t n = 0;
    for (; n < slots.n; n++) inputs[n] = outputs.items[n];
    for (uint32_t k = 0; k < join->node->join.keys.n; k++) {
        uint32_t column = 0;
        while (column < n && !bcj_expr_equal(inputs[column], join->probe_keys.items[k])) column++;
        if (column == n) inputs[n++] = join->probe_keys.items[k];
        run->sides.key_columns[k] = column;
    }
    run->sides.n_probe_columns = join->spec.merges ? n : slots.n;
    *out = (bcj_exprs){n, inputs};
    return BCJ_OK;
}

static bcj_status partition_probe_side(shuffling *run, bcj_error *err) {
    bcj_query_state *query = run->sides.join->query;
    bcj_store_sink_spec spec = {.phase = "partition probe side", .context = run};
    if (run->n_partitions > 1) spec.partition = assign_probe_partitions;
    bcj_sink *sink = NULL;
    bcj_status st = list_probe_inputs(run, &spec.inputs, err);
    spec.n_unstored = spec.inputs.n - run->sides.n_probe_columns;
    if (st == BCJ_OK) st = bcj_store_new(query->spill, run->n_partitions, &run->sides.probe, err);
    if (st == BCJ_OK) st = bcj_store_sink_new(query, run->sides.probe, &spec, &sink, err);
    st = bcj_feed(query, st, bcj_join_probe_child(run->sides.join->node), sink, err);
    bcj_store_sink_free(sink);
    return st;
}

static uint64_t rows_per_slice(const shuffling *run, uint32_t partition, uint64_t n_probe_rows) {
    const bcj_join_run *join = run->sides.join;
    uint64_t share = n_probe_rows / ((uint64_t)bcj_cluster_total_threads(join->query->cluster) * SLICES_PER_THREAD) + 1;
    /* Each slice builds the partition's relation again, which must not outweigh its probing. */
    uint64_t worth_a_build = BCJ_MAX(2 * run->n_rows[run->n_partitions + partition], PROBE_ROWS_PER_PARTITION);
    return join->node->join.keys.n ? BCJ_MAX(share, worth_a_build) : share;
}

static bcj_status choose_owners(shuffling *run, uint64_t *n_probe_rows, bcj_error *err) {
    bcj_join_run *join = run->sides.join;
    uint32_t n = run->n_partitions;
    run->n_rows = BCJ_ARENA_NEW(&join->arena, uint64_t, 2 * (size_t)n);
    run->build_owners = BCJ_ARENA_NEW(&join->arena, uint32_t, n);
    run->probe_owners = BCJ_ARENA_NEW(&join->arena, uint32_t, n);
    bcj_status st = run->n_rows && run->build_owners && run->probe_owners ? BCJ_OK : bcj_fail_memory(err);
    for (uint32_t p = 0; st == BCJ_OK && p < n; p++) {
        run->n_rows[p] = bcj_store_measure(run->sides.probe, p).n_rows;
        run->n_rows[n + p] = bcj_store_measure(run->sides.build, p).n_rows;
    }
    bcj_status agreed = bcj_cluster_reduce(join->query->cluster, st, BCJ_REDUCE_SUM, run->n_rows, 2 * (size_t)n, err);
    if (agreed != BCJ_OK || st != BCJ_OK) return agreed ? agreed : st;
    for (uint32_t p = 0; p < n; p++) *n_probe_rows += run->n_rows[p];
    for (uint32_t p = 0; p < n; p++) {
        /* Marks on build rows are per slice, so a join that needs them keeps each partition whole. */
        bool is_heavy = !join->marks_build_rows && run->n_rows[p] > 2 * rows_per_slice(run, p, *n_probe_rows);
        run->build_owners[p] = is_heavy ? BCJ_OWNER_EVERY : p % join->query->team->n_ranks;
        run->probe_owners[p] = is_heavy ? BCJ_OWNER_EACH : p % join->query->team->n_ranks;
    }
    return BCJ_OK;
}

static void add_slices(const shuffling *run, uint32_t partition, uint64_t n_probe_rows, bcj_buffer *slices) {
    unsigned rank = run->sides.join->query->team->rank;
    bcj_store *probe = run->sides.probe;
    bool is_heavy = run->probe_owners[partition] == BCJ_OWNER_EACH;
    if (!is_heavy && run->probe_owners[partition] != rank) return;
    uint64_t n_chunks = bcj_store_measure(probe, partition).n_chunks;
    uint64_t most_rows = is_heavy ? rows_per_slice(run, partition, n_probe_rows) : UINT64_MAX;
    bcj_join_slice slice = {{probe, partition, 0, 0}, !is_heavy || rank == 0};
    do {
        slice.probe.first_chunk = slice.probe.end_chunk;
        for (uint64_t n_rows = 0; slice.probe.end_chunk < n_chunks && n_rows < most_rows; slice.probe.end_chunk++)
            n_rows += bcj_store_measure_chunk(probe, partition, slice.probe.end_chunk).n_rows;
        bcj_buffer_add(slices, &slice, sizeof slice);
        slice.counts_duplicates = false;
    } while (slice.probe.end_chunk < n_chunks);
}

static bcj_status exchange_and_join(shuffling *run, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    bcj_query_state *query = run->sides.join->query;
    uint64_t n_probe_rows = 0, *sent_bytes = &run->sides.join->node->join.stats->shuffled_bytes;
    BCJ_TRY(choose_owners(run, &n_probe_rows, err));
    BCJ_TRY(bcj_shuffle(query, BCJ_OK, "shuffle build side", run->sides.build, run->build_owners, sent_bytes, err));
    BCJ_TRY(bcj_shuffle(query, BCJ_OK, "shuffle probe side", run->sides.probe, run->probe_owners, sent_bytes, err));
    bcj_buffer slices = {.budget = query->team->budget};
    for (uint32_t p = 0; p < run->n_partitions; p++) add_slices(run, p, n_probe_rows, &slices);
    run->sides.slices = (bcj_join_slice *)slices.data;
    run->sides.n_slices = slices.size / sizeof(bcj_join_slice);
    bcj_status st = bcj_buffer_check(&slices, err);
    /* The relations, and a sink such as an aggregate, each need a thread's working memory. */
    if (st == BCJ_OK)
        st = bcj_spill_make_room(query->spill, 3 * bcj_query_thread_memory(query) * query->n_threads, err);
    st = bcj_partitioned_feed(&run->sides, st, link, sink, err);
    bcj_buffer_free(&slices);
    return st;
}

bcj_status bcj_join_feed_partitioned(bcj_join_run *join, bcj_strategy strategy, const bcj_link *link, bcj_sink *sink,
                                     bcj_error *err) {
    shuffling run = {.sides.join = join, .n_partitions = count_partitions(join)};
    join->spec.merges = strategy == BCJ_SORT_MERGE_JOIN;
    bcj_status st = partition_build_side(&run, err);
    if (st == BCJ_OK) st = partition_probe_side(&run, err);
    if (st == BCJ_OK) st = exchange_and_join(&run, link, sink, err);
    bcj_store_free(run.sides.build);
    bcj_store_free(run.sides.probe);
    return st;
}
