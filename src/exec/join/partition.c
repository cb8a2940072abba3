/* The first half of a shuffle join: both sides go through an exchange by their keys' hash. The probe rows of a heavy
 * key stay where they are, and its build rows go to every rank. Without keys, that holds for all the build rows. */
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

/* Marks are made where a key's owner is. They stay complete if the rows that reached it before the key turned heavy
 * are as good as the rest, which takes equal hashes to mean equal keys, and keys alone to decide. */
static bool may_keep_heavy_keys(const bcj_join_run *join) {
    if (join->query->team->n_ranks == 1) return false;
    bool has_exact_hash =
        join->probe_keys.n == 1 && !join->spec.null_safe[0] && bcj_type_is_integer(join->probe_keys.items[0]->type);
    return !join->marks_build_rows || (has_exact_hash && !join->node->join.residual.n);
}

typedef struct {
    bcj_partitioned sides;
    uint32_t n_partitions;
    bcj_buffer heavy_hashes, slices;
} shuffling;

static bcj_status exchange_by_hash(shuffling *run, bcj_error *err) {
    bcj_join_run *join = run->sides.join;
    double n_built = (double)join->n_build_rows, n_probing = bcj_join_probe_child(join->node)->estimated_rows;
    bcj_workload work = {n_built, (double)bcj_join_build_memory(join->n_build_rows, join->build_bytes),
                         n_built + BCJ_MAX(n_probing, join->node->estimated_rows)};
    run->n_partitions = bcj_layout_count_partitions(bcj_query_job_size(join->query), work);
    bcj_exchange_spec spec = {BCJ_EXCHANGE_SPREAD, .n_partitions = run->n_partitions};
    bcj_bloom *filter = &run->sides.filter;
    filter->n_cells = count_filter_cells(join);
    filter->cells = BCJ_NEW(join->query->team->budget, uint64_t, filter->n_cells);
    bcj_status st =
        bcj_join_exchange_build_rows(&run->sides, filter->cells ? BCJ_OK : bcj_fail_memory(err), &spec, err);
    spec.keeps_heavy_keys = may_keep_heavy_keys(join);
    if (st == BCJ_OK) st = bcj_join_exchange_probe_rows(&run->sides, &spec, true, &run->heavy_hashes, err);
    bcj_free(filter->cells);
    return st == BCJ_OK && join->stats->has_heavy_keys
               ? bcj_join_replicate_heavy_keys(&run->sides, &run->heavy_hashes, err)
               : st;
}

/* Marks are made by one thread, so a join that needs them runs in one place. */
static bcj_status exchange_without_keys(shuffling *run, bcj_error *err) {
    bool is_gathered = run->sides.join->marks_build_rows;
    bcj_exchange_spec spec = {is_gathered ? BCJ_EXCHANGE_GATHER : BCJ_EXCHANGE_REPLICATE, .n_partitions = 1};
    BCJ_TRY(bcj_join_exchange_build_rows(&run->sides, BCJ_OK, &spec, err));
    if (!is_gathered)
        spec =
            (bcj_exchange_spec){BCJ_EXCHANGE_SPREAD, .n_partitions = bcj_join_count_even_partitions(run->sides.join)};
    run->n_partitions = spec.n_partitions;
    return bcj_join_exchange_probe_rows(&run->sides, &spec, false, NULL, err);
}

static bcj_chunks whole_partition(bcj_store *store, uint32_t partition) {
    return (bcj_chunks){store, partition, 0, bcj_store_measure(store, partition).n_chunks};
}

static void add_slices(shuffling *run, bcj_join_slice slice, uint64_t most_rows) {
    bcj_chunks *probe = &slice.probe;
    uint64_t n_chunks = probe->end_chunk;
    probe->end_chunk = 0;
    do {
        probe->first_chunk = probe->end_chunk;
        for (uint64_t n_rows = 0; probe->end_chunk < n_chunks && n_rows < most_rows; probe->end_chunk++)
            n_rows += bcj_store_measure_chunk(probe->store, probe->partition, probe->end_chunk).n_rows;
        bcj_buffer_add(&run->slices, &slice, sizeof slice);
        slice.answers_for_build_rows = false;
    } while (probe->end_chunk < n_chunks);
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

static void list_slices(shuffling *run) {
    const bcj_partitioned *sides = &run->sides;
    const bcj_join_run *join = sides->join;
    const bcj_team *team = join->query->team;
    uint64_t n_rank_rows = 0, usual_built = join->n_build_rows / team->n_ranks / run->n_partitions;
    for (uint32_t p = 0; p < bcj_store_n_partitions(sides->probe); p++)
        n_rank_rows += bcj_store_measure(sides->probe, p).n_rows;
    if (sides->replicated) {
        bcj_join_slice heavy = {whole_partition(sides->replicated, 0), whole_partition(sides->probe, run->n_partitions),
                                false};
        uint64_t n_pairs =
            bcj_store_measure(sides->replicated, 0).n_rows / BCJ_MAX(run->heavy_hashes.size / sizeof(uint64_t), 1);
        add_slices(run, heavy, rows_per_slice(join, heavy, n_rank_rows, n_pairs));
    }
    bool has_keys = join->node->join.keys.n;
    for (uint32_t p = 0; p < run->n_partitions; p++) {
        bcj_join_slice slice = {whole_partition(sides->build, has_keys ? p : 0), whole_partition(sides->probe, p),
                                true};
        /* Build rows beyond the usual number most likely share a key. */
        uint64_t n_built = bcj_store_measure(sides->build, slice.build.partition).n_rows;
        uint64_t n_pairs = n_built - BCJ_MIN(n_built, usual_built + usual_built / 2);
        add_slices(run, slice,
                   join->marks_build_rows || !has_keys ? UINT64_MAX
                                                       : rows_per_slice(join, slice, n_rank_rows, n_pairs));
    }
}

static bcj_status join_slices(shuffling *run, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    bcj_query_state *query = run->sides.join->query;
    list_slices(run);
    run->sides.slices = (bcj_join_slice *)run->slices.data;
    run->sides.n_slices = run->slices.size / sizeof(bcj_join_slice);
    bcj_status st = bcj_buffer_check(&run->slices, err);
    /* The relations, and a sink such as an aggregate, each need a thread's working memory. */
    if (st == BCJ_OK)
        st = bcj_spill_make_room(query->spill, 3 * bcj_query_thread_memory(query) * query->n_threads, err);
    return bcj_partitioned_feed(&run->sides, st, link, sink, err);
}

bcj_status bcj_join_feed_partitioned(bcj_join_run *join, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    bcj_budget *budget = join->query->team->budget;
    shuffling run = {.sides.join = join, .heavy_hashes.budget = budget, .slices.budget = budget};
    join->spec.merges = join->stats->strategy == BCJ_SORT_MERGE_JOIN;
    bcj_status st = (join->node->join.keys.n ? exchange_by_hash : exchange_without_keys)(&run, err);
    if (st == BCJ_OK) st = join_slices(&run, link, sink, err);
    bcj_store_free(run.sides.build);
    bcj_store_free(run.sides.probe);
    bcj_store_free(run.sides.replicated);
    bcj_buffer_free(&run.heavy_hashes);
    bcj_buffer_free(&run.slices);
    return st;
}
