#include "exec/sort/ranges.h"

#include "exec/sort/splitters.h"
#include "exec/store_splits.h"

#define CACHED_RANGE_BYTES (4 * BCJ_MIB)
#define MIN_RANGE_BYTES (128 * BCJ_KIB)
#define MAX_RANGE_BYTES (128 * BCJ_MIB)

typedef struct {
    _Alignas(64) bcj_rows rows;
    const uint32_t *sorted;
    uint32_t first, n, end; /* the current batch and the last wanted row, in `sorted` */
    uint64_t next_row;      /* the place in the whole order of what follows `rows` */
    bcj_splits splits;
    bcj_store_cursor cursor;
    bcj_buffer space;
    bcj_arena scratch;
} sorter;

typedef struct {
    bcj_source source;
    const bcj_query_state *query;
    bcj_sort_spec spec;
    bcj_ranges ranges;
    bcj_arena arena;
    sorter sorters[];
} range_source;

static uint64_t bytes_to_sort(const bcj_sort_spec *spec, bcj_store_size size) {
    return size.size_bytes + size.n_rows * spec->extra_row_bytes;
}

uint32_t bcj_ranges_needed(const bcj_query_state *query, const bcj_sort_spec *spec, bcj_store_size size, uint32_t most) {
    size_t range_bytes = BCJ_MAX(BCJ_MIN(bcj_query_thread_memory(query) / 4, CACHED_RANGE_BYTES), MIN_RANGE_BYTES);
    return (uint32_t)BCJ_MIN(bytes_to_sort(spec, size) / range_bytes + 1, most);
}

static bool is_too_large(const range_source *all, const sorter *self, bcj_store_size size) {
    size_t max_bytes =
        BCJ_MAX(BCJ_MIN(bcj_query_thread_memory(all->query) / 3 * 2, MAX_RANGE_BYTES), 2 * MIN_RANGE_BYTES);
    return size.n_rows > 1 && self->splits.depth < BCJ_MAX_SPLITS && bytes_to_sort(&all->spec, size) > max_bytes;
}

static bcj_status split(const range_source *all, sorter *self, bcj_store *store, uint32_t partition, bcj_error *err) {
    bcj_rows_free(&self->rows);
    bcj_buffer_free(&self->space);
    bcj_budget *budget = self->rows.budget;
    size_t memory_bytes = bcj_query_thread_memory(all->query);
    bcj_order order = all->spec.order;
    bcj_store_size size = bcj_store_measure(store, partition);
    uint32_t n_ranges = bcj_ranges_needed(all->query, &all->spec, size, bcj_split_fan_out(memory_bytes));
    double share = (double)bcj_splitters_sample_size(size, n_ranges, memory_bytes / 4) / (double)size.n_rows;
    bcj_rows sample = {.budget = budget}, splitters = {.budget = budget};
    bcj_store *parts = NULL;
    bcj_scatter *scatter = NULL;
    bcj_status st = bcj_splitters_sample(order, store, partition, share, &sample, err);
    if (st == BCJ_OK) st = bcj_splitters_choose(order, &sample, n_ranges, &splitters, err);
    bcj_rows_free(&sample);
    if (st == BCJ_OK) st = bcj_splits_push(&self->splits, all->query->spill, n_ranges, &parts, err);
    if (st == BCJ_OK) st = bcj_scatter_new(parts, memory_bytes / 2, budget, &scatter, err);
    if (st == BCJ_OK)
        st = bcj_splitters_deal(order, &splitters, &self->cursor, all->spec.n_columns, scatter, &self->scratch, err);
    if (st == BCJ_OK) st = bcj_scatter_flush(scatter, err);
    bcj_scatter_free(scatter);
    bcj_rows_free(&splitters);
    return st;
}

static bcj_status load(const range_source *all, sorter *self, uint64_t n_rows, bcj_error *err) {
    if (n_rows > self->rows.capacity) bcj_rows_free(&self->rows);
    bcj_rows_clear(&self->rows);
    while (true) {
        const uint8_t *block;
        BCJ_TRY(bcj_store_cursor_next(&self->cursor, &block, err));
        if (!block) return BCJ_OK;
        bcj_arena_reset(&self->scratch);
        bcj_batch batch;
        if (!bcj_batch_of_block(block, all->spec.n_columns, &self->scratch, &batch) ||
            !bcj_rows_reserve(&self->rows, batch.columns, batch.n_columns, n_rows) ||
            !bcj_rows_append(&self->rows, &batch))
            return bcj_fail_memory(err);
    }
}

/* Leaves the range's wanted rows to be read, or none and the range split. */
static bcj_status sort_range(const range_source *all, sorter *self, bcj_store *store, uint32_t partition,
                             bcj_error *err) {
    bcj_store_size size = bcj_store_measure(store, partition);
    uint64_t start = self->next_row, first = BCJ_MAX(start, all->spec.first_row);
    uint64_t end = BCJ_MIN(start + size.n_rows, all->spec.end_row);
    self->first = self->n = self->end = 0;
    bcj_store_cursor_seek(&self->cursor, store, partition, 0, UINT64_MAX);
    if (first < end && is_too_large(all, self, size)) return split(all, self, store, partition, err);
    self->next_row += size.n_rows;
    if (first >= end) return BCJ_OK;
    BCJ_TRY(load(all, self, size.n_rows, err));
    self->sorted = bcj_order_sort(all->spec.order, &self->rows, &self->space);
    if (!self->sorted) return bcj_fail_memory(err);
    self->first = (uint32_t)(first - start);
    self->end = (uint32_t)(end - start);
    return BCJ_OK;
}

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    range_source *all = (range_source *)source;
    sorter *self = &all->sorters[worker.thread];
    uint32_t partition = all->ranges.first + (uint32_t)morsel;
    bcj_splits_clear(&self->splits);
    self->next_row = all->ranges.first_rows[partition];
    return sort_range(all, self, all->ranges.store, partition, err);
}

static bcj_status next_batch(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    range_source *all = (range_source *)source;
    sorter *self = &all->sorters[worker.thread];
    self->first += self->n;
    bcj_store *store;
    uint32_t partition;
    while (self->first == self->end && bcj_splits_next(&self->splits, &store, &partition))
        BCJ_TRY(sort_range(all, self, store, partition, err));
    *n_rows = self->n = BCJ_MIN(self->end - self->first, BCJ_BATCH_ROWS);
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const range_source *all = (range_source *)source;
    const sorter *self = &all->sorters[worker.thread];
    uint32_t chosen[BCJ_BATCH_ROWS];
    const uint32_t *picks = self->sorted + self->first;
    if (rows) bcj_gather(picks, sizeof *picks, rows, n, chosen);
    const bcj_vector *column = &self->rows.columns[all->spec.output_columns[index]];
    return bcj_vector_take(column, rows ? chosen : picks, rows ? n : self->n, scratch, out) ? BCJ_OK
                                                                                            : bcj_fail_memory(err);
}

static void free_source(bcj_source *source) {
    range_source *all = (range_source *)source;
    for (sorter *self = all->sorters; self < all->sorters + all->query->n_threads; self++) {
        bcj_rows_free(&self->rows);
        bcj_splits_clear(&self->splits);
        bcj_buffer_free(&self->cursor.spare);
        bcj_buffer_free(&self->space);
        bcj_arena_free(&self->scratch);
    }
    bcj_store_free(all->ranges.store);
    bcj_arena_free(&all->arena);
    bcj_free(all);
}

bcj_status bcj_range_source_new(const bcj_query_state *query, const bcj_sort_spec *spec, bcj_ranges ranges, bcj_arena *arena,
                                bcj_source **out, bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    range_source *all = bcj_alloc_zeroed(budget, 1, sizeof *all + query->n_threads * sizeof(sorter));
    *out = (bcj_source *)all;
    if (!all) return bcj_fail_memory(err);
    bcj_source source = {.slots = spec->outputs,
                         .sharing = BCJ_MORSELS_LOCAL,
                         .n_morsels = ranges.n,
                         .is_ordered = true,
                         .start = start_morsel,
                         .next = next_batch,
                         .column = read_column,
                         .free = free_source};
    *all = (range_source){source, query, *spec, ranges, *arena};
    *arena = (bcj_arena){.budget = budget};
    for (sorter *self = all->sorters; self < all->sorters + query->n_threads; self++)
        self->rows.budget = self->cursor.spare.budget = self->space.budget = self->scratch.budget = budget;
    return BCJ_OK;
}
