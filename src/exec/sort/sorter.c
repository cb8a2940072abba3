#include "exec/sort/sorter.h"

#include "exec/shuffle/scatter.h"
#include "exec/sort/splitters.h"

#define CACHED_RANGE_BYTES (4 * BCJ_MIB)
#define MIN_RANGE_BYTES (128 * BCJ_KIB)
#define MAX_RANGE_BYTES (128 * BCJ_MIB)

bcj_sorter bcj_sorter_for(const bcj_query_state *query, bcj_sort_layout layout) {
    bcj_budget *budget = query->team->budget;
    return (bcj_sorter){query,
                        layout,
                        .rows.budget = budget,
                        .cursor.spare.budget = budget,
                        .space.budget = budget,
                        .scratch.budget = budget};
}

void bcj_sorter_free(bcj_sorter *sorter) {
    bcj_rows_free(&sorter->rows);
    bcj_splits_clear(&sorter->splits);
    bcj_buffer_free(&sorter->cursor.spare);
    bcj_buffer_free(&sorter->space);
    bcj_arena_free(&sorter->scratch);
}

static uint64_t bytes_to_sort(const bcj_sort_layout *layout, bcj_store_size size) {
    return size.size_bytes + size.n_rows * layout->extra_row_bytes;
}

uint64_t bcj_sort_ranges_needed(const bcj_query_state *query, const bcj_sort_layout *layout, bcj_store_size size) {
    /* Wide rows need larger ranges to fill their blocks. */
    size_t useful_bytes = BCJ_MAX(CACHED_RANGE_BYTES, BCJ_MIN(layout->n_columns * 16 * BCJ_KIB, MAX_RANGE_BYTES / 2));
    size_t range_bytes = BCJ_MAX(BCJ_MIN(bcj_query_thread_memory(query) / 4, useful_bytes), MIN_RANGE_BYTES);
    return BCJ_MIN(bytes_to_sort(layout, size) / range_bytes + 1, BCJ_MAX(size.n_rows, 1));
}

static bool is_too_large(const bcj_sorter *self, bcj_store_size size) {
    size_t max_bytes =
        BCJ_MAX(BCJ_MIN(bcj_query_thread_memory(self->query) / 3 * 2, MAX_RANGE_BYTES), 2 * MIN_RANGE_BYTES);
    return size.n_rows > 1 && self->splits.depth < BCJ_MAX_SPLITS && bytes_to_sort(&self->layout, size) > max_bytes;
}

static bcj_status deal(bcj_sorter *self, const bcj_splitters *splitters, bcj_scatter *scatter, bcj_error *err) {
    for (;;) {
        bcj_batch batch;
        uint32_t ranges[BCJ_BATCH_ROWS];
        BCJ_TRY(bcj_store_cursor_next_batch(&self->cursor, self->layout.n_columns, &self->scratch, &batch, err));
        if (!batch.n_rows) return bcj_scatter_flush(scatter, err);
        if (!bcj_splitters_assign(self->layout.order, splitters, &batch, self->cursor.first_row, &self->scratch,
                                  ranges))
            return bcj_fail_memory(err);
        BCJ_TRY(bcj_scatter_add(scatter, &batch, ranges, &self->scratch, err));
    }
}

static bcj_status split(bcj_sorter *self, bcj_store *store, uint32_t partition, bcj_error *err) {
    bcj_rows_free(&self->rows);
    bcj_buffer_free(&self->space);
    bcj_budget *budget = self->rows.budget;
    size_t memory_bytes = bcj_query_thread_memory(self->query);
    bcj_order order = self->layout.order;
    bcj_store_size size = bcj_store_measure(store, partition);
    uint32_t n_ranges =
        (uint32_t)BCJ_MIN(bcj_sort_ranges_needed(self->query, &self->layout, size), bcj_layout_fan_out(memory_bytes));
    double share = (double)bcj_splitters_sample_size(size, n_ranges, memory_bytes / 4) / (double)size.n_rows;
    bcj_rows sample = {.budget = budget};
    bcj_splitters splitters = {.rows.budget = budget};
    bcj_store *parts = NULL;
    bcj_scatter *scatter = NULL;
    bcj_status st = bcj_splitters_sample(order, store, partition, share, &sample, err);
    if (st == BCJ_OK) st = bcj_splitters_choose(order, &sample, n_ranges, 1, &splitters, err);
    bcj_rows_free(&sample);
    if (st == BCJ_OK) st = bcj_splits_push(&self->splits, self->query->spill, n_ranges, &parts, err);
    if (st == BCJ_OK) st = bcj_scatter_new(parts, memory_bytes / 2, budget, &scatter, err);
    if (st == BCJ_OK) st = deal(self, &splitters, scatter, err);
    bcj_scatter_free(scatter);
    bcj_splitters_free(&splitters);
    return st;
}

static bcj_status load(bcj_sorter *self, uint64_t n_rows, bcj_error *err) {
    if (n_rows > self->rows.capacity) bcj_rows_free(&self->rows);
    bcj_rows_clear(&self->rows);
    for (;;) {
        bcj_batch batch;
        BCJ_TRY(bcj_store_cursor_next_batch(&self->cursor, self->layout.n_columns, &self->scratch, &batch, err));
        if (!batch.n_rows) return BCJ_OK;
        if (!bcj_rows_reserve(&self->rows, batch.columns, batch.n_columns, n_rows) ||
            !bcj_rows_append(&self->rows, &batch))
            return bcj_fail_memory(err);
    }
}

/* Gives the range's wanted rows, or none and the range split. */
static bcj_status sort_range(bcj_sorter *self, bcj_store *store, uint32_t partition, bcj_sorted_piece *out,
                             bcj_error *err) {
    bcj_store_size size = bcj_store_measure(store, partition);
    uint64_t start = self->next_row, first = BCJ_MAX(start, self->first_wanted);
    uint64_t end = BCJ_MIN(start + size.n_rows, self->end_wanted);
    bcj_store_cursor_seek(&self->cursor, bcj_whole_partition(store, partition));
    if (first < end && is_too_large(self, size)) return split(self, store, partition, err);
    self->next_row += size.n_rows;
    if (first >= end) return BCJ_OK;
    BCJ_TRY(load(self, size.n_rows, err));
    const uint32_t *sorted = bcj_order_sort(self->layout.order, &self->rows, &self->space);
    if (!sorted) return bcj_fail_memory(err);
    *out = (bcj_sorted_piece){&self->rows, sorted + (first - start), (uint32_t)(end - first), end == self->end_wanted};
    return BCJ_OK;
}

void bcj_sorter_open(bcj_sorter *sorter, bcj_store *store, uint32_t partition, uint64_t first, uint64_t end) {
    bcj_splits_clear(&sorter->splits);
    sorter->store = store;
    sorter->partition = partition;
    sorter->next_row = 0;
    sorter->first_wanted = first;
    sorter->end_wanted = BCJ_MIN(end, bcj_store_measure(store, partition).n_rows);
}

bcj_status bcj_sorter_next(bcj_sorter *sorter, bcj_sorted_piece *out, bcj_error *err) {
    *out = (bcj_sorted_piece){&sorter->rows, .is_last = true};
    bcj_store *store = sorter->store;
    uint32_t partition = sorter->partition;
    sorter->store = NULL;
    if (store) BCJ_TRY(sort_range(sorter, store, partition, out, err));
    while (!out->n_rows && bcj_splits_next(&sorter->splits, &store, &partition))
        BCJ_TRY(sort_range(sorter, store, partition, out, err));
    return BCJ_OK;
}
