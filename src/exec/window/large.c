#include "exec/window/large.h"

#include "exec/shuffle/exchange.h"
#include "exec/sort/splitters.h"

#define TASK_ROWS 65536
#define TASK_BYTES (16 * BCJ_MIB)

typedef struct {
    uint32_t partition, first_range, n_ranges;
    bcj_splitters splitters;
} large_partition;

typedef struct {
    const large_partition *large;
    bcj_chunks chunks;
} dealing;

typedef struct {
    bcj_query_state *query;
    const bcj_window_layout *layout;
    bcj_store *store, *ranges;
    bcj_sequence *const *sequences;
    uint32_t n_large, n_ranges;
    large_partition *large;
    bcj_buffer dealings;
    bcj_exchange *exchange;
    bcj_sorter *sorters; /* by thread */
} sorting;

static void list_dealings(sorting *all, const large_partition *large) {
    for (bcj_chunks rest = bcj_whole_partition(all->store, large->partition); bcj_chunks_are_left(rest);) {
        dealing task = {large, bcj_chunks_take(&rest, TASK_ROWS, TASK_BYTES)};
        bcj_buffer_add(&all->dealings, &task, sizeof task);
    }
}

static bcj_status plan_ranges(sorting *all, bcj_error *err) {
    const bcj_query_state *query = all->query;
    uint32_t n_partitions = bcj_store_n_partitions(all->store), n_large = 0;
    all->large = BCJ_NEW(query->team->budget, large_partition, n_partitions);
    all->sorters = BCJ_NEW(query->team->budget, bcj_sorter, query->n_threads);
    if (!all->large || !all->sorters) return bcj_fail_memory(err);
    for (unsigned t = 0; t < query->n_threads; t++) all->sorters[t] = bcj_sorter_for(query, all->layout->rows);
    for (uint32_t p = 0; p < n_partitions; p++) n_large += all->sequences[p] != NULL;
    uint32_t most = BCJ_MAX(bcj_layout_fan_out(bcj_query_thread_memory(query)), query->n_threads);
    for (uint32_t p = 0; p < n_partitions; p++) {
        if (!all->sequences[p]) continue;
        uint64_t needed = bcj_sort_ranges_needed(query, &all->layout->rows, bcj_store_measure(all->store, p));
        large_partition *large = &all->large[all->n_large++];
        *large = (large_partition){p, all->n_ranges, (uint32_t)BCJ_MIN(needed, BCJ_MAX(most / n_large, 1)),
                                   .splitters.rows.budget = query->team->budget};
        all->n_ranges += large->n_ranges;
        list_dealings(all, large);
        BCJ_TRY(bcj_tape_start(&all->sequences[p]->rows, query->team->budget, query->spill, large->n_ranges, err));
    }
    BCJ_TRY(bcj_buffer_check(&all->dealings, err));
    return bcj_exchange_new(all->query,
                            &(bcj_exchange_spec){BCJ_EXCHANGE_LOCAL, .n_partitions = BCJ_MAX(all->n_ranges, 1)},
                            &all->exchange, err);
}

static bcj_status choose_splitters(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    const sorting *all = context;
    large_partition *large = &all->large[worker.morsel];
    if (large->n_ranges == 1) return BCJ_OK;
    bcj_order order = all->layout->rows.order;
    bcj_store_size size = bcj_store_measure(all->store, large->partition);
    uint64_t n_samples = bcj_splitters_sample_size(size, large->n_ranges, bcj_query_thread_memory(all->query) / 4);
    bcj_rows sample = {.budget = scratch->budget};
    bcj_status st = bcj_splitters_sample(order, all->store, large->partition, (double)n_samples / (double)size.n_rows,
                                         &sample, err);
    if (st == BCJ_OK) st = bcj_splitters_choose(order, &sample, large->n_ranges, 1, &large->splitters, err);
    bcj_rows_free(&sample);
    return st;
}

static bcj_status deal_chunks(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    const sorting *all = context;
    dealing task = ((const dealing *)all->dealings.data)[worker.morsel];
    const large_partition *large = task.large;
    bcj_store_cursor *cursor = &all->sorters[worker.thread].cursor;
    bcj_store_cursor_seek(cursor, task.chunks);
    for (bcj_batch batch;;) {
        BCJ_TRY(bcj_store_cursor_next_batch(cursor, all->layout->rows.n_columns, scratch, &batch, err));
        if (!batch.n_rows) break;
        uint32_t ranges[BCJ_BATCH_ROWS] = {0};
        if (large->n_ranges > 1 &&
            !bcj_splitters_assign(all->layout->rows.order, &large->splitters, &batch,
                                  task.chunks.first_chunk * BCJ_BATCH_ROWS + cursor->first_row, scratch, ranges))
            return bcj_fail_memory(err);
        for (size_t i = 0; i < batch.n_rows; i++) ranges[i] += large->first_range;
        BCJ_TRY(bcj_exchange_add(all->exchange, worker, &batch, ranges, scratch, err));
    }
    for (uint64_t chunk = task.chunks.first_chunk; chunk < task.chunks.end_chunk; chunk++)
        bcj_store_release(all->store, large->partition, chunk);
    return BCJ_OK;
}

static bcj_status write_piece(bcj_sorted_piece piece, bcj_tape *tape, uint32_t segment, size_t page_bytes,
                              bcj_arena *scratch, bcj_error *err) {
    uint32_t most = (uint32_t)BCJ_MIN(page_bytes / BCJ_MAX(piece.rows->row_bytes, 1) + 1, BCJ_BATCH_ROWS);
    for (uint32_t first = 0; first < piece.n_rows; first += most) {
        bcj_arena_reset(scratch);
        bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, piece.rows->n_columns);
        bcj_batch batch = {BCJ_MIN(piece.n_rows - first, most), piece.rows->n_columns, columns};
        if (!columns) return bcj_fail_memory(err);
        for (uint32_t c = 0; c < batch.n_columns; c++)
            if (!bcj_vector_take(&piece.rows->columns[c], piece.sorted + first, batch.n_rows, scratch, &columns[c]))
                return bcj_fail_memory(err);
        BCJ_TRY(bcj_tape_append(tape, segment, &batch, err));
    }
    return BCJ_OK;
}

static bcj_status sort_range(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    const sorting *all = context;
    uint32_t range = (uint32_t)worker.morsel;
    const large_partition *large = all->large;
    while (range >= large->first_range + large->n_ranges) large++;
    bcj_sorter *sorter = &all->sorters[worker.thread];
    bcj_sorter_open(sorter, all->ranges, range, 0, UINT64_MAX);
    for (bcj_sorted_piece piece = {0}; !piece.is_last;) {
        BCJ_TRY(bcj_sorter_next(sorter, &piece, err));
        BCJ_TRY(write_piece(piece, &all->sequences[large->partition]->rows, range - large->first_range,
                            bcj_window_batch_bytes(all->query) / 2, scratch, err));
    }
    for (uint64_t chunk = 0, n = bcj_store_measure(all->ranges, range).n_chunks; chunk < n; chunk++)
        bcj_store_release(all->ranges, range, chunk);
    return BCJ_OK;
}

bcj_status bcj_sort_large_partitions(bcj_query_state *query, const bcj_window_layout *layout, bcj_store *store,
                                     bcj_sequence *const *sequences, bcj_error *err) {
    sorting all = {query, layout, store, .sequences = sequences, .dealings.budget = query->team->budget};
    bcj_status st = plan_ranges(&all, err);
    st = bcj_exchange_run(query, st, NULL, "sample window", all.n_large, choose_splitters, &all, err);
    if (st == BCJ_OK)
        st = bcj_exchange_run(query, st, all.exchange, "split window", all.dealings.size / sizeof(dealing), deal_chunks,
                              &all, err);
    if (st == BCJ_OK) all.ranges = bcj_exchange_take_store(all.exchange);
    bcj_exchange_free(all.exchange);
    if (st == BCJ_OK) st = bcj_exchange_run(query, st, NULL, "sort window", all.n_ranges, sort_range, &all, err);
    for (unsigned t = 0; all.sorters && t < query->n_threads; t++) bcj_sorter_free(&all.sorters[t]);
    for (uint32_t i = 0; i < all.n_large; i++) bcj_splitters_free(&all.large[i].splitters);
    bcj_store_free(all.ranges);
    bcj_buffer_free(&all.dealings);
    bcj_free(all.sorters);
    bcj_free(all.large);
    return st;
}
