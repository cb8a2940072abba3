/* A shuffle join: both sides go through an exchange by their keys' hash. The probe rows of a heavy
 * key stay where they are, and its build rows go to every rank. Without keys, that holds for all the build rows.
 *
 * A partition with much work is divided into slices. If the join marks its build rows, the slices of all threads and
 * ranks pool their marks, and a second job lists the build rows that come out on their own. */
#include "exec/join/partitioned.h"

#define FILTER_BITS_PER_KEY 8
#define MIN_PROBE_ROWS_PER_KEY 2
#define MOST_MATCHING 0.6
#define SLICES_PER_THREAD 8
#define MIN_SLICE_ROWS 65536
#define EXPLODING_PAIRS_PER_ROW 64
#define MIN_EXPLODING_SLICE_ROWS 256

static double largest_leaf_rows(const bcj_node *node) {
    double most = node->n_children ? 0 : node->estimated_rows;
    for (uint32_t c = 0; c < node->n_children; c++) {
        double n_rows = largest_leaf_rows(node->children[c]);
        most = BCJ_MAX(most, n_rows);
    }
    return most;
}

/* 0 if a filter would not pay. */
static uint32_t count_filter_cells(const bcj_join_run *join) {
    const bcj_query_state *query = join->query;
    if (!bcj_join_screens_probe_rows(join) || !bcj_query_uses(query, BCJ_FAST_RUNTIME_FILTERS)) return 0;
    const bcj_node *probe = bcj_join_probe_child(join->node);
    double n_keys = (double)join->n_build_rows, size_bytes = n_keys * FILTER_BITS_PER_KEY / 8;
    /* A whole table usually has a row for every key that refers to it. */
    bool is_selective = n_keys < MOST_MATCHING * largest_leaf_rows(bcj_join_build_child(join->node)) ||
                        (!join->marks_build_rows && join->node->estimated_rows < MOST_MATCHING * probe->estimated_rows);
    /* To combine the filter, each rank sends about twice its size. */
    bool saves_bytes = 4 * size_bytes <= probe->estimated_bytes / query->team->n_ranks;
    bool fits = size_bytes <= (double)BCJ_MIN(bcj_cluster_rank_memory(query->cluster) / 16, 4 * BCJ_GIB);
    bool pays = is_selective && saves_bytes && probe->estimated_rows >= MIN_PROBE_ROWS_PER_KEY * n_keys;
    return pays && fits ? (uint32_t)(size_bytes / sizeof(uint64_t)) + 1 : 0;
}

bcj_status bcj_partitioned_new(bcj_join_run *join, bcj_error *err) {
    if (!(join->sides = BCJ_ARENA_NEW(&join->arena, bcj_partitioned, 1))) return bcj_fail_memory(err);
    *join->sides = (bcj_partitioned){join, .heavy_hashes.budget = join->query->team->budget};
    return BCJ_OK;
}

void bcj_partitioned_free(bcj_partitioned *sides) {
    if (!sides) return;
    if (sides->dealer) bcj_exchange_free(sides->dealer->exchange);
    bcj_buffer_free(&sides->heavy_hashes);
    bcj_store_free(sides->build);
    bcj_store_free(sides->probe);
    bcj_store_free(sides->replicated);
    bcj_store_free(sides->remainders);
    bcj_free(sides->filter.cells);
}

static bcj_status partition_by_hash(bcj_partitioned *sides, bcj_error *err) {
    bcj_join_run *join = sides->join;
    double n_built = (double)join->n_build_rows, n_probing = bcj_join_probe_child(join->node)->estimated_rows;
    bcj_workload work = {n_built, (double)bcj_join_build_memory(join->n_build_rows, join->build_bytes),
                         n_built + BCJ_MAX(n_probing, join->node->estimated_rows)};
    sides->n_partitions = bcj_layout_count_partitions(bcj_query_job_size(join->query), work);
    bcj_exchange_spec spec = {BCJ_EXCHANGE_SPREAD, .n_partitions = sides->n_partitions};
    sides->filter.n_cells = count_filter_cells(join);
    sides->filter.cells = BCJ_NEW(join->query->team->budget, uint64_t, sides->filter.n_cells);
    BCJ_TRY(bcj_join_exchange_build_rows(sides, sides->filter.cells ? BCJ_OK : bcj_fail_memory(err), &spec, err));
    return bcj_agree_if_failed(join->query, bcj_join_begin_dealing(sides, true, err), err);
}

bcj_status bcj_join_partition_build_rows(bcj_join_run *join, bcj_error *err) {
    join->spec.merges = join->stats->strategy == BCJ_SORT_MERGE_JOIN;
    BCJ_TRY(bcj_agree_if_failed(join->query, bcj_partitioned_new(join, err), err));
    if (join->node->join.keys.n) return partition_by_hash(join->sides, err);
    bcj_exchange_spec spec = {BCJ_EXCHANGE_REPLICATE, .n_partitions = 1};
    BCJ_TRY(bcj_join_exchange_build_rows(join->sides, BCJ_OK, &spec, err));
    return bcj_agree_if_failed(join->query, bcj_join_begin_spreading(join->sides, err), err);
}

typedef struct {
    bcj_partitioned *sides;
    bcj_buffer slices, listings; /* of bcj_join_slice, for the two jobs */
    uint64_t n_pooled_marks;
} slicing;

/* Gives the build rows pooled marks, and returns the first. `n_listers` ranks have the rows, and share the listing. */
static uint64_t pool_marks(slicing *run, bcj_chunks rest, unsigned n_listers) {
    const bcj_join_run *join = run->sides->join;
    uint64_t first_mark = run->n_pooled_marks;
    for (uint64_t round = 0, n_rows; rest.first_chunk < rest.end_chunk; round++, run->n_pooled_marks += n_rows) {
        bcj_join_slice listing = {bcj_join_take_round(join, &rest, &n_rows),
                                  {.store = run->sides->probe},
                                  run->n_pooled_marks,
                                  .answers_for_build_rows = true};
        if (round % n_listers == join->query->team->rank % n_listers)
            bcj_buffer_add(&run->listings, &listing, sizeof listing);
    }
    return first_mark;
}

static void add_slices(slicing *run, bcj_join_slice slice, uint64_t most_rows) {
    bcj_chunks *probe = &slice.probe;
    uint64_t n_chunks = probe->end_chunk, n_slices = 0;
    for (probe->end_chunk = 0; probe->end_chunk < n_chunks || slice.answers_for_build_rows; n_slices++) {
        probe->first_chunk = probe->end_chunk;
        for (uint64_t n_rows = 0; probe->end_chunk < n_chunks && n_rows < most_rows; probe->end_chunk++)
            n_rows += bcj_store_measure_chunk(probe->store, probe->partition, probe->end_chunk).n_rows;
        bcj_buffer_add(&run->slices, &slice, sizeof slice);
        slice.answers_for_build_rows = false;
    }
    run->sides->join->stats->split_partitions += n_slices > 1;
}

/* Each slice builds the relation again, which must not outweigh its probing. `n_pairs` is a guess for one row. */
static uint64_t rows_per_slice(const bcj_join_run *join, bcj_join_slice slice, uint64_t n_rank_rows, uint64_t n_pairs) {
    uint64_t n_slices = (uint64_t)join->query->n_threads * SLICES_PER_THREAD;
    uint64_t n_built = bcj_store_measure(slice.build.store, slice.build.partition).n_rows;
    uint64_t n_probing = bcj_store_measure(slice.probe.store, slice.probe.partition).n_rows;
    if (n_pairs >= EXPLODING_PAIRS_PER_ROW && (join->emits_pairs || join->node->join.residual.n))
        return BCJ_MAX(n_probing / n_slices, MIN_EXPLODING_SLICE_ROWS);
    uint64_t most = BCJ_MAX(n_rank_rows / n_slices, BCJ_MAX(2 * n_built, MIN_SLICE_ROWS));
    return n_probing > 2 * most ? most : UINT64_MAX;
}

static void slice_replicated_rows(slicing *run, uint64_t n_rank_rows) {
    const bcj_partitioned *sides = run->sides;
    const bcj_join_run *join = sides->join;
    bcj_join_slice slice = {bcj_whole_partition(sides->replicated, 0), .first_mark = BCJ_OWN_MARKS};
    if (join->marks_build_rows) slice.first_mark = pool_marks(run, slice.build, join->query->team->n_ranks);
    if (sides->build) {
        uint64_t n_keys = BCJ_MAX(sides->heavy_hashes.size / sizeof(uint64_t), 1);
        uint64_t n_pairs = bcj_store_measure(sides->replicated, 0).n_rows / n_keys;
        slice.probe = bcj_whole_partition(sides->probe, sides->n_partitions);
        add_slices(run, slice, rows_per_slice(join, slice, n_rank_rows, n_pairs));
        return;
    }
    for (uint32_t p = 0; p < sides->n_partitions; p++) {
        slice.probe = bcj_whole_partition(sides->probe, p);
        add_slices(run, slice, UINT64_MAX);
    }
}

static void slice_partition(slicing *run, uint32_t partition, uint64_t n_rank_rows) {
    const bcj_partitioned *sides = run->sides;
    const bcj_join_run *join = sides->join;
    bcj_join_slice slice = {bcj_whole_partition(sides->build, partition), bcj_whole_partition(sides->probe, partition),
                            BCJ_OWN_MARKS, .answers_for_build_rows = true};
    /* Build rows beyond the usual number most likely share a key. */
    uint64_t n_usual = join->n_build_rows / join->query->team->n_ranks / sides->n_partitions;
    uint64_t n_built = bcj_store_measure(sides->build, partition).n_rows;
    uint64_t most_rows = rows_per_slice(join, slice, n_rank_rows, n_built - BCJ_MIN(n_built, n_usual + n_usual / 2));
    /* Some probe rows of a heavy key came here before it was known to be one. */
    slice.meets_replicated = sides->remainders && sides->is_remainder[partition];
    if (slice.meets_replicated) slice.build = bcj_whole_partition(sides->remainders, partition);
    bool is_divided = most_rows < bcj_store_measure(sides->probe, partition).n_rows;
    if (join->marks_build_rows && (is_divided || slice.meets_replicated)) {
        slice.first_mark = pool_marks(run, slice.build, 1);
        slice.answers_for_build_rows = false;
    }
    add_slices(run, slice, most_rows);
}

static bcj_status list_slices(slicing *run, bcj_error *err) {
    bcj_partitioned *sides = run->sides;
    uint64_t n_rank_rows = 0;
    for (uint32_t p = 0; p < bcj_store_n_partitions(sides->probe); p++)
        n_rank_rows += bcj_store_measure(sides->probe, p).n_rows;
    if (sides->replicated && sides->join->marks_build_rows)
        BCJ_TRY(bcj_store_order_by_content(sides->replicated, 0, err));
    if (sides->replicated) slice_replicated_rows(run, n_rank_rows);
    run->n_pooled_marks = bcj_align_up(run->n_pooled_marks, 64); /* the rest are this rank's alone */
    for (uint32_t p = 0; sides->build && p < sides->n_partitions; p++) slice_partition(run, p, n_rank_rows);
    sides->pooled_marks = BCJ_ARENA_NEW(&sides->join->arena, uint64_t, run->n_pooled_marks / 64 + 1);
    return sides->pooled_marks ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status join_slices(slicing *run, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    const bcj_partitioned *sides = run->sides;
    bcj_query_state *query = sides->join->query;
    bcj_status st = list_slices(run, err);
    /* The relations, and a sink such as an aggregate, each need a thread's working memory. */
    if (st == BCJ_OK)
        st = bcj_spill_make_room(query->spill, 3 * bcj_query_thread_memory(query) * query->n_threads, err);
    BCJ_TRY(bcj_partitioned_feed(sides, st, &run->slices, link, sink, err));
    if (!sides->join->marks_build_rows) return BCJ_OK;
    if (sides->replicated)
        BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_OR, sides->pooled_marks,
                                   bcj_divide_up(bcj_store_measure(sides->replicated, 0).n_rows, 64), err));
    return bcj_partitioned_feed(sides, BCJ_OK, &run->listings, link, sink, err);
}

bcj_status bcj_join_feed_partitions(bcj_partitioned *sides, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    if (sides->join->stats->has_heavy_keys) BCJ_TRY(bcj_join_replicate_heavy_keys(sides, err));
    bcj_budget *budget = sides->join->query->team->budget;
    slicing run = {sides, .slices.budget = budget, .listings.budget = budget};
    bcj_status st = join_slices(&run, link, sink, err);
    bcj_buffer_free(&run.slices);
    bcj_buffer_free(&run.listings);
    return st;
}
