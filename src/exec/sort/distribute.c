/* Splitters from a sample cut the order into ranges, which the exchange takes to their ranks. If there are too many
 * ranks to cut finely enough at once, each rank gets one range, and cuts that again by a sample of its own. */
#include "exec/sort/distribute.h"

#include "exec/shuffle/exchange.h"
#include "exec/sort/splitters.h"

#define CHUNKS_PER_TASK 8
#define RANGES_PER_THREAD 2
#define MOST_RANGES_PER_THREAD 8 /* so that the ranges being sorted are a small part of all */
#define MOST_RANGES_IN_TURN 4096
#define SAMPLES_PER_RANK 1024 /* so that the ranks' shares differ by a few percent */
/* The ranges cover a little more than the rows within a limit seem to need, so that the rest is seldom wanted. */
#define LIMIT_MARGIN 1.2
#define LIMIT_MARGIN_SAMPLES 32.0

typedef struct {
    bcj_query_state *query;
    const bcj_sort_spec *spec;
    bcj_exchange_spec exchange_spec;
    bcj_exchange *exchange;
    bcj_store *unsorted;
    bcj_store_size total;
    double wanted_share; /* of the order, from its start */
    uint32_t n_ranges;
    bcj_splitters splitters;
    uint64_t *counts;     /* by range; NULL unless some rows are unwanted */
    uint32_t *partitions; /* by range, in the exchange */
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

/* Collective unless the exchange is local, but the status is this rank's. */
static bcj_status choose_splitters(dealing *all, bcj_status mine, bcj_error *err) {
    if (!all->total.n_rows) return mine;
    const bcj_team *team = all->query->team;
    bcj_order order = all->spec->layout.order;
    bool is_local = all->exchange_spec.kind == BCJ_EXCHANGE_LOCAL;
    uint32_t fineness =
        is_local ? all->n_ranges : BCJ_MAX(all->n_ranges, team->n_ranks * SAMPLES_PER_RANK / BCJ_SAMPLES_PER_RANGE);
    double n_samples = (double)bcj_splitters_sample_size(all->total, fineness, bcj_query_thread_memory(all->query) / 4);
    bcj_rows sample = {.budget = team->budget};
    if (mine == BCJ_OK)
        mine = bcj_splitters_sample(order, all->unsorted, 0, n_samples / (double)all->total.n_rows, &sample, err);
    if (!is_local) mine = share_sample(team, mine, &sample, order.n_keys, err);
    double share = all->wanted_share * LIMIT_MARGIN + LIMIT_MARGIN_SAMPLES / n_samples;
    if (mine == BCJ_OK) mine = bcj_splitters_choose(order, &sample, all->n_ranges, share, &all->splitters, err);
    bcj_rows_free(&sample);
    return mine;
}

/* Without an exchange, only counts. Either way a row gets the same range. */
static bcj_status deal_batch(const dealing *all, bcj_worker worker, const bcj_batch *batch, uint64_t first_row,
                             bcj_arena *scratch, bcj_error *err) {
    uint32_t ranges[BCJ_BATCH_ROWS + BCJ_PADDING], partitions[BCJ_BATCH_ROWS + BCJ_PADDING];
    if (!bcj_splitters_assign(all->spec->layout.order, &all->splitters, batch, first_row, scratch, ranges))
        return bcj_fail_memory(err);
    if (all->exchange) {
        bcj_gather(all->partitions, sizeof *partitions, ranges, batch->n_rows, partitions);
        return bcj_exchange_add(all->exchange, worker, batch, partitions, scratch, err);
    }
    uint32_t *counts = BCJ_ARENA_NEW(scratch, uint32_t, all->n_ranges);
    if (!counts) return bcj_fail_memory(err);
    for (size_t i = 0; i < batch->n_rows; i++) counts[ranges[i]]++;
    for (uint32_t r = 0; r < all->n_ranges; r++)
        if (counts[r]) __atomic_fetch_add(&all->counts[r], counts[r], __ATOMIC_RELAXED);
    return BCJ_OK;
}

static bcj_status deal_chunks(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    const dealing *all = context;
    const bcj_sort_layout *layout = &all->spec->layout;
    uint64_t first = worker.morsel * CHUNKS_PER_TASK;
    bcj_store_cursor cursor = {.spare.budget = scratch->budget};
    uint64_t end = BCJ_MIN(first + CHUNKS_PER_TASK, bcj_store_measure(all->unsorted, 0).n_chunks);
    bcj_store_cursor_seek(&cursor, (bcj_chunks){all->unsorted, 0, first, end});
    bcj_status st;
    bcj_batch batch;
    while ((st = bcj_store_cursor_next_batch(&cursor, all->exchange ? layout->n_columns : layout->order.n_keys, scratch,
                                             &batch, err)) == BCJ_OK &&
           batch.n_rows)
        if ((st = deal_batch(all, worker, &batch, first * BCJ_BATCH_ROWS + cursor.first_row, scratch, err)) != BCJ_OK)
            break;
    for (uint64_t c = first; all->exchange && c < end; c++) bcj_store_release(all->unsorted, 0, c);
    bcj_buffer_free(&cursor.spare);
    return st;
}

static bcj_status run_pass(dealing *all, bcj_status mine, const char *phase, bcj_error *err) {
    uint64_t n_tasks = bcj_divide_up(bcj_store_measure(all->unsorted, 0).n_chunks, CHUNKS_PER_TASK);
    return bcj_exchange_run(all->query, mine, all->exchange, phase, n_tasks, deal_chunks, all, err);
}

/* Numbers the ranges in the exchange, leaves out those without a wanted row, and notes where this rank's begin. */
static void place_ranges(dealing *all, bool is_in_turns, uint64_t *first_rows) {
    const bcj_team *team = all->query->team;
    uint32_t n_partitions = all->exchange_spec.n_partitions;
    uint64_t start = 0;
    for (uint32_t r = 0; r < all->n_ranges; r++) {
        uint32_t partition = all->partitions[r] =
            is_in_turns ? r % team->n_ranks * n_partitions + r / team->n_ranks : r;
        if (!all->counts) continue;
        if (partition / n_partitions == team->rank) first_rows[partition % n_partitions] = start;
        if (start >= all->spec->end_row || start + all->counts[r] <= all->spec->first_row)
            all->partitions[r] = BCJ_NO_PARTITION;
        start += all->counts[r];
    }
}

/* Collective. Replaces ranges->store. */
static bcj_status deal_ranges(dealing *all, bool counts_first, bcj_arena *arena, bcj_ranges *ranges, bcj_error *err) {
    bcj_query_state *query = all->query;
    bool is_spread = all->exchange_spec.kind == BCJ_EXCHANGE_SPREAD;
    uint32_t n_partitions = all->exchange_spec.n_partitions;
    all->n_ranges = n_partitions * (is_spread ? query->team->n_ranks : 1);
    all->unsorted = ranges->store;
    all->splitters.rows.budget = query->team->budget;
    all->partitions = BCJ_ARENA_NEW(arena, uint32_t, all->n_ranges + BCJ_PADDING);
    uint64_t *counts = BCJ_ARENA_NEW(arena, uint64_t, all->n_ranges);
    ranges->first_rows = BCJ_ARENA_NEW(arena, uint64_t, n_partitions);
    bcj_status st =
        choose_splitters(all, all->partitions && counts && ranges->first_rows ? BCJ_OK : bcj_fail_memory(err), err);
    if (counts_first) {
        all->counts = counts;
        st = run_pass(all, st, "count ranges", err);
        if (st == BCJ_OK) st = bcj_cluster_reduce(query->cluster, st, BCJ_REDUCE_SUM, counts, all->n_ranges, err);
    }
    if (st == BCJ_OK || !counts_first) {
        if (st == BCJ_OK) place_ranges(all, is_spread && ranges->placement == BCJ_ORDER_IN_TURNS, ranges->first_rows);
        if (st == BCJ_OK) st = bcj_exchange_new(query, &all->exchange_spec, &all->exchange, err);
        st = run_pass(all, st, "sort into ranges", err);
    }
    bcj_splitters_free(&all->splitters);
    if (st == BCJ_OK) {
        bcj_store_free(ranges->store);
        ranges->store = bcj_exchange_take_store(all->exchange);
    }
    bcj_exchange_free(all->exchange);
    return st;
}

/* Collective. Cuts the one range that each rank has. */
static bcj_status cut_own_range(bcj_query_state *query, const bcj_sort_spec *spec, uint32_t most, bcj_arena *arena,
                                bcj_ranges *ranges, bcj_error *err) {
    dealing own = {query, spec, .total = bcj_store_measure(ranges->store, 0), .wanted_share = 1};
    uint32_t n_ranges = (uint32_t)BCJ_MIN(bcj_sort_ranges_needed(query, &spec->layout, own.total), most);
    own.exchange_spec = (bcj_exchange_spec){BCJ_EXCHANGE_LOCAL, .n_partitions = n_ranges};
    uint64_t start = ranges->first_rows[0];
    BCJ_TRY(deal_ranges(&own, false, arena, ranges, err));
    for (uint32_t r = 0; r < n_ranges; start += bcj_store_measure(ranges->store, r++).n_rows)
        ranges->first_rows[r] = start;
    return BCJ_OK;
}

bcj_status bcj_sort_distribute(bcj_query_state *query, const bcj_sort_spec *spec, bcj_arena *arena, bcj_ranges *ranges,
                               bcj_error *err) {
    bcj_store_size mine = bcj_store_measure(ranges->store, 0);
    uint64_t sums[] = {mine.n_rows, mine.size_bytes, query->team->rank ? mine.n_rows : 0};
    BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_SUM, sums, BCJ_COUNT(sums), err));
    dealing all = {query, spec, .total = {.n_rows = sums[0], .size_bytes = sums[1]}};
    uint64_t n_needed = bcj_sort_ranges_needed(query, &spec->layout, all.total);
    if (n_needed == 1) {
        ranges->placement = BCJ_ORDER_ON_DRIVER;
        return sums[2] ? bcj_exchange_gather(query, "gather", ranges->store, err) : BCJ_OK;
    }
    all.wanted_share = BCJ_MIN((double)spec->end_row / (double)all.total.n_rows, 1);
    n_needed = (uint64_t)((double)n_needed * all.wanted_share) + 2;

    bcj_job_size job = bcj_query_job_size(query);
    unsigned n_owners = ranges->placement == BCJ_ORDER_ON_DRIVER ? 1 : job.n_ranks;
    uint32_t most = BCJ_MAX(bcj_layout_fan_out(job.thread_memory_bytes), MOST_RANGES_PER_THREAD * job.n_threads);
    uint32_t most_each =
        BCJ_MAX((ranges->placement == BCJ_ORDER_IN_TURNS && n_owners > 1 ? MOST_RANGES_IN_TURN : most) / n_owners, 1);
    uint64_t n_each = bcj_divide_up(n_needed, n_owners);
    bool cuts_twice =
        ranges->placement == BCJ_ORDER_BY_RANK && n_each > most_each && most_each < RANGES_PER_THREAD * job.n_threads;
    all.exchange_spec = (bcj_exchange_spec){n_owners > 1 ? BCJ_EXCHANGE_SPREAD : BCJ_EXCHANGE_GATHER,
                                            .n_partitions = cuts_twice ? 1 : (uint32_t)BCJ_MIN(n_each, most_each)};
    BCJ_TRY(deal_ranges(&all, spec->first_row || spec->end_row < all.total.n_rows, arena, ranges, err));
    return cuts_twice ? cut_own_range(query, spec, most, arena, ranges, err) : BCJ_OK;
}
