/* A shuffle join: both sides go through an exchange by their keys' hash. The probe rows of a heavy
 * key stay where they are, and its build rows go to every rank. Without keys, that holds for all the build rows.
 *
 * A partition with much work is divided into slices, by its larger side. The slices of all threads and ranks pool what
 * they learn of which rows match, and a second job gives the rows that come out on their own. */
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
    const bcj_node *probe = bcj_join_probe_child(join->node);
    double n_built = (double)join->n_build_rows, n_probing = probe->estimated_rows;
    bcj_workload work = {n_built, (double)bcj_join_build_memory(join->n_build_rows, join->build_bytes),
                         n_built + BCJ_MAX(n_probing, join->node->estimated_rows),
                         probe->estimated_bytes / (n_probing + 1)};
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
    uint64_t n_rank_rows; /* that probe */
} slicing;

/* Gives the build rows pooled marks, and returns the first. `n_listers` ranks have the rows, and share the listing. */
static uint64_t pool_marks(slicing *run, bcj_chunks rest, unsigned n_listers) {
    const bcj_join_run *join = run->sides->join;
    uint64_t first_mark = run->n_pooled_marks;
    for (uint64_t round = 0, n_rows; bcj_chunks_are_left(rest); round++, run->n_pooled_marks += n_rows) {
        bcj_join_slice listing = {bcj_join_take_round(join, &rest, &n_rows),
                                  {.store = run->sides->probe},
                                  run->n_pooled_marks,
                                  .answers_for_build_rows = true};
        if (round % n_listers == join->query->team->rank % n_listers)
            bcj_buffer_add(&run->listings, &listing, sizeof listing);
    }
    return first_mark;
}

static void divide_probe_rows(slicing *run, bcj_join_slice slice, uint64_t most_rows) {
    uint64_t n_slices = 0;
    for (bcj_chunks rest = slice.probe; bcj_chunks_are_left(rest) || slice.answers_for_build_rows; n_slices++) {
        slice.probe = bcj_chunks_take(&rest, most_rows, UINT64_MAX);
        bcj_buffer_add(&run->slices, &slice, sizeof slice);
        slice.answers_for_build_rows = false;
    }
    run->sides->join->stats->split_partitions += n_slices > 1;
}

static uint64_t count_rows(bcj_chunks whole) { return bcj_store_measure(whole.store, whole.partition).n_rows; }

static void divide_build_rows(slicing *run, bcj_join_slice slice, uint64_t most_rows) {
    bcj_join_run *join = run->sides->join;
    /* Duplicates can be counted exactly if the rows fit one round. */
    bcj_chunks beyond = slice.build;
    bcj_join_slice count = {bcj_join_take_round(join, &beyond, &(uint64_t){0}),
                            {.store = slice.probe.store},
                            BCJ_OWN_MARKS,
                            .only_counts = true};
    slice.leaves_count = !bcj_chunks_are_left(beyond);
    if (slice.leaves_count) bcj_buffer_add(&run->slices, &count, sizeof count);
    if (!(slice.pooled_matches = BCJ_ARENA_NEW(&join->arena, uint8_t, count_rows(slice.probe) + BCJ_PADDING)))
        run->slices.failed = true;
    bcj_chunks rest = slice.build;
    while (bcj_chunks_are_left(rest)) {
        slice.build = bcj_chunks_take(&rest, most_rows, UINT64_MAX);
        bcj_buffer_add(&run->slices, &slice, sizeof slice);
    }
    slice.build = rest;
    bcj_buffer_add(&run->listings, &slice, sizeof slice);
    join->stats->split_partitions++;
}

/* For the side that is divided, or UINT64_MAX. Each slice goes through the other side again, which must not outweigh
 * its own rows. `n_pairs` is a guess for one probe row. */
static uint64_t rows_per_slice(const slicing *run, bcj_chunks divided, bcj_chunks other, uint64_t n_pairs) {
    const bcj_join_run *join = run->sides->join;
    uint64_t n_slices = (uint64_t)join->query->n_threads * SLICES_PER_THREAD;
    if (n_pairs >= EXPLODING_PAIRS_PER_ROW && (join->emits_pairs || join->node->join.residual.n))
        return BCJ_MAX(count_rows(divided) / n_slices, MIN_EXPLODING_SLICE_ROWS);
    uint64_t most = BCJ_MAX(run->n_rank_rows / n_slices, BCJ_MAX(2 * count_rows(other), MIN_SLICE_ROWS));
    return count_rows(divided) > 2 * most ? most : UINT64_MAX;
}

/* Some joins must see all of a key's rows at once, and one that only asks for a match stops at the first. */
static bool may_divide_build_rows(const bcj_join_run *join) {
    return (join->emits_pairs || join->marks_build_rows) && join->node->join.type != BCJ_JOIN_SINGLE &&
           !bcj_join_forbids_duplicates(join);
}

static void slice_replicated_rows(slicing *run) {
    const bcj_partitioned *sides = run->sides;
    const bcj_join_run *join = sides->join;
    bcj_join_slice slice = {bcj_whole_partition(sides->replicated, 0), .first_mark = BCJ_OWN_MARKS};
    if (join->marks_build_rows) slice.first_mark = pool_marks(run, slice.build, join->query->team->n_ranks);
    if (sides->build) {
        uint64_t n_keys = BCJ_MAX(sides->heavy_hashes.size / sizeof(uint64_t), 1);
        uint64_t n_pairs = bcj_store_measure(sides->replicated, 0).n_rows / n_keys;
        slice.probe = bcj_whole_partition(sides->probe, sides->n_partitions);
        divide_probe_rows(run, slice, rows_per_slice(run, slice.probe, slice.build, n_pairs));
        return;
    }
    for (uint32_t p = 0; p < sides->n_partitions; p++) {
        slice.probe = bcj_whole_partition(sides->probe, p);
        divide_probe_rows(run, slice, UINT64_MAX);
    }
}

static void slice_partition(slicing *run, uint32_t partition) {
    const bcj_partitioned *sides = run->sides;
    const bcj_join_run *join = sides->join;
    bcj_join_slice slice = {bcj_whole_partition(sides->build, partition), bcj_whole_partition(sides->probe, partition),
                            BCJ_OWN_MARKS, .answers_for_build_rows = true};
    /* Some probe rows of a heavy key came here before it was known to be one. */
    slice.meets_replicated = sides->remainders && sides->is_remainder[partition];
    /* Build rows beyond the usual number most likely share a key. */
    uint64_t n_usual = join->n_build_rows / join->query->team->n_ranks / sides->n_partitions;
    uint64_t n_built = count_rows(slice.build), n_pairs = n_built - BCJ_MIN(n_built, n_usual + n_usual / 2);
    if (n_built > count_rows(slice.probe) && !slice.meets_replicated && may_divide_build_rows(join)) {
        uint64_t most_rows = n_pairs ? rows_per_slice(run, slice.build, slice.probe, n_pairs) : UINT64_MAX;
        (most_rows < n_built ? divide_build_rows : divide_probe_rows)(run, slice, most_rows);
        return;
    }
    uint64_t most_rows = rows_per_slice(run, slice.probe, slice.build, n_pairs);
    if (slice.meets_replicated) slice.build = bcj_whole_partition(sides->remainders, partition);
    if (join->marks_build_rows && (most_rows < count_rows(slice.probe) || slice.meets_replicated)) {
        slice.first_mark = pool_marks(run, slice.build, 1);
        slice.answers_for_build_rows = false;
    }
    divide_probe_rows(run, slice, most_rows);
}

static bcj_status list_slices(slicing *run, bcj_error *err) {
    bcj_partitioned *sides = run->sides;
    for (uint32_t p = 0; p < bcj_store_n_partitions(sides->probe); p++)
        run->n_rank_rows += bcj_store_measure(sides->probe, p).n_rows;
    if (sides->replicated && sides->join->marks_build_rows)
        BCJ_TRY(bcj_store_order_by_content(sides->replicated, 0, err));
    if (sides->replicated) slice_replicated_rows(run);
    run->n_pooled_marks = bcj_align_up(run->n_pooled_marks, 64); /* the rest are this rank's alone */
    for (uint32_t p = 0; sides->build && p < sides->n_partitions; p++) slice_partition(run, p);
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
    uint64_t has_listings = run->listings.size || run->listings.failed;
    BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_OR, &has_listings, 1, err));
    if (!has_listings) return BCJ_OK;
    if (sides->replicated && sides->join->marks_build_rows)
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
