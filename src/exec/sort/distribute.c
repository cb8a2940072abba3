#include "exec/sort/distribute.h"

#include "exec/sort/splitters.h"
#include "exec/store_splits.h"

#define CHUNKS_PER_MORSEL 16

typedef struct {
    bcj_query_state *query;
    const bcj_sort_spec *spec;
    bcj_store *unsorted, *ranged;
    bcj_rows splitters;
} dealing;

/* Collective. Leaves every rank with the samples of all. */
static bcj_status share_sample(const bcj_team *team, bcj_status mine, bcj_rows *sample, uint32_t n_keys,
                               bcj_error *err) {
    bcj_buffer blocks = {.budget = team->budget};
    bcj_arena received = {.budget = team->budget}, scratch = {.budget = team->budget};
    for (uint32_t first = 0; mine == BCJ_OK && first < sample->n_rows; first += BCJ_BATCH_ROWS) {
        uint32_t picks[BCJ_BATCH_ROWS], n = BCJ_MIN(sample->n_rows - first, BCJ_BATCH_ROWS);
        for (uint32_t i = 0; i < n; i++) picks[i] = first + i;
        bcj_block_pack(sample->columns, n_keys, picks, n, &blocks);
        mine = bcj_buffer_check(&blocks, err);
    }
    bcj_rows_free(sample);
    const bcj_bytes *all;
    bcj_status st = team->share(team, mine, bcj_buffer_bytes(&blocks), &received, &all, err);
    for (unsigned r = 0; st == BCJ_OK && r < team->n_ranks; r++)
        if (!bcj_rows_append_blocks(sample, all[r], n_keys, &scratch)) st = bcj_fail_memory(err);
    bcj_buffer_free(&blocks);
    bcj_arena_free(&received);
    bcj_arena_free(&scratch);
    return st;
}

/* Collective, but the status is this rank's. */
static bcj_status choose_splitters(dealing *all, bcj_store_size total, uint32_t n_ranges, bcj_error *err) {
    bcj_order order = all->spec->order;
    uint64_t n_samples = bcj_splitters_sample_size(total, n_ranges, bcj_query_thread_memory(all->query) / 4);
    bcj_rows sample = {.budget = all->splitters.budget};
    bcj_status st =
        bcj_splitters_sample(order, all->unsorted, 0, (double)n_samples / (double)total.n_rows, &sample, err);
    st = share_sample(all->query->team, st, &sample, order.n_keys, err);
    if (st == BCJ_OK) st = bcj_splitters_choose(order, &sample, n_ranges, &all->splitters, err);
    bcj_rows_free(&sample);
    return st;
}

static bcj_status deal_morsels(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    (void)thread;
    const dealing *all = context;
    bcj_budget *budget = all->splitters.budget;
    bcj_store_cursor cursor = {.spare.budget = budget};
    bcj_arena scratch = {.budget = budget};
    bcj_scatter *scatter;
    bcj_status st = bcj_scatter_new(all->ranged, bcj_query_thread_memory(all->query), budget, &scatter, err);
    for (uint64_t morsel; st == BCJ_OK && bcj_job_next(job, &morsel);) {
        uint64_t first = morsel * CHUNKS_PER_MORSEL;
        bcj_store_cursor_seek(&cursor, all->unsorted, 0, first, first + CHUNKS_PER_MORSEL);
        st = bcj_splitters_deal(all->spec->order, &all->splitters, &cursor, all->spec->n_columns, scatter, &scratch,
                                err);
        for (uint64_t c = first; c < cursor.end_chunk; c++) bcj_store_release(all->unsorted, 0, c);
    }
    if (st == BCJ_OK) st = bcj_scatter_flush(scatter, err);
    bcj_scatter_free(scatter);
    bcj_arena_free(&scratch);
    bcj_buffer_free(&cursor.spare);
    return st;
}

/* Collective. */
static bcj_status deal_ranges(bcj_query_state *query, const bcj_sort_spec *spec, bcj_store_size total, uint32_t n_ranges,
                              bcj_store **store, bcj_error *err) {
    dealing all = {query, spec, *store, .splitters.budget = query->team->budget};
    bcj_status st = choose_splitters(&all, total, n_ranges, err);
    if (st == BCJ_OK) st = bcj_store_new(query->spill, n_ranges, &all.ranged, err);
    uint64_t n_morsels = bcj_divide_up(bcj_store_measure(all.unsorted, 0).n_chunks, CHUNKS_PER_MORSEL);
    st = bcj_query_run_job(query, st, "sort into ranges",
                           &(bcj_job_spec){BCJ_MORSELS_LOCAL, n_morsels, &all, .work = deal_morsels}, err);
    bcj_rows_free(&all.splitters);
    bcj_store_free(all.unsorted);
    *store = all.ranged;
    return st;
}

/* Turns the ranges' sizes into their first rows, and shares the wanted rows evenly among `n_owners` ranks. */
static void assign_owners(const bcj_sort_spec *spec, uint64_t n_rows, unsigned n_owners, unsigned rank, uint64_t *rows,
                          uint32_t *owners, bcj_ranges *ranges) {
    uint64_t end_row = BCJ_MIN(spec->end_row, n_rows), start = 0;
    for (uint32_t p = 0; p < bcj_store_n_partitions(ranges->store); p++) {
        uint64_t first = BCJ_MAX(start, spec->first_row), size = rows[p];
        rows[p] = start;
        start += size;
        owners[p] = BCJ_OWNER_EACH;
        if (first >= BCJ_MIN(start, end_row)) continue;
        owners[p] = (uint32_t)((bcj_uint128)(first - spec->first_row) * n_owners / (end_row - spec->first_row));
        if (owners[p] != rank) continue;
        if (ranges->n == 0) ranges->first = p;
        ranges->n = p + 1 - ranges->first;
    }
}

bcj_status bcj_sort_distribute(bcj_query_state *query, const bcj_sort_spec *spec, bool on_driver, bcj_arena *arena,
                               bcj_ranges *ranges, bcj_error *err) {
    const bcj_team *team = query->team;
    bcj_store_size mine = bcj_store_measure(ranges->store, 0);
    uint64_t sums[] = {mine.n_rows, mine.size_bytes};
    BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_SUM, sums, BCJ_COUNT(sums), err));
    bcj_store_size total = {.n_rows = sums[0], .size_bytes = sums[1]};
    uint32_t most =
        BCJ_MAX(bcj_split_fan_out(bcj_query_thread_memory(query)), 2 * bcj_cluster_total_threads(query->cluster));
    uint32_t n_ranges = bcj_ranges_needed(query, spec, total, most);
    if (n_ranges > 1) BCJ_TRY(deal_ranges(query, spec, total, n_ranges, &ranges->store, err));

    uint64_t *rows = BCJ_ARENA_NEW(arena, uint64_t, n_ranges);
    uint32_t *owners = BCJ_ARENA_NEW(arena, uint32_t, n_ranges);
    bcj_status st = rows && owners ? BCJ_OK : bcj_fail_memory(err);
    for (uint32_t p = 0; st == BCJ_OK && p < n_ranges; p++)
        rows[p] = n_ranges > 1 ? bcj_store_measure(ranges->store, p).n_rows : total.n_rows;
    if (n_ranges > 1) BCJ_TRY(bcj_cluster_reduce(query->cluster, st, BCJ_REDUCE_SUM, rows, n_ranges, err));
    if (st == BCJ_OK)
        assign_owners(spec, total.n_rows, on_driver ? 1 : team->n_ranks, team->rank, rows, owners, ranges);
    ranges->first_rows = rows;
    return bcj_shuffle(query, st, "exchange ranges", ranges->store, owners, NULL, err);
}
