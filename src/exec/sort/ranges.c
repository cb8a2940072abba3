#include "exec/sort/ranges.h"

typedef struct {
    _Alignas(64) bcj_sorter sorter;
    bcj_sorted_piece piece; /* from the current batch on */
    uint32_t n_rows;        /* in that batch */
} range_reader;

typedef struct {
    bcj_source source;
    const bcj_query_state *query;
    bcj_sort_spec spec;
    bcj_ranges ranges;
    bcj_arena arena;
    range_reader readers[];
} range_source;

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    (void)err;
    range_source *all = (range_source *)source;
    range_reader *self = &all->readers[worker.thread];
    uint64_t start = all->ranges.first_rows ? all->ranges.first_rows[morsel] : 0;
    uint64_t first = all->spec.first_row, end = all->spec.end_row;
    bcj_sorter_open(&self->sorter, all->ranges.store, (uint32_t)morsel, first - BCJ_MIN(first, start),
                    end - BCJ_MIN(end, start));
    self->piece.n_rows = self->n_rows = 0;
    return BCJ_OK;
}

static bcj_status next_batch(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    range_reader *self = &((range_source *)source)->readers[worker.thread];
    self->piece.n_rows -= self->n_rows;
    if (self->piece.n_rows) self->piece.sorted += self->n_rows;
    else BCJ_TRY(bcj_sorter_next(&self->sorter, &self->piece, err));
    *n_rows = self->n_rows = BCJ_MIN(self->piece.n_rows, BCJ_BATCH_ROWS);
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const range_source *all = (range_source *)source;
    const range_reader *self = &all->readers[worker.thread];
    uint32_t chosen[BCJ_BATCH_ROWS];
    if (rows) bcj_gather(self->piece.sorted, sizeof *chosen, rows, n, chosen);
    const bcj_vector *column = &self->piece.rows->columns[all->spec.output_columns[index]];
    bool is_ok = bcj_vector_take(column, rows ? chosen : self->piece.sorted, rows ? n : self->n_rows, scratch, out);
    return is_ok ? BCJ_OK : bcj_fail_memory(err);
}

static void free_source(bcj_source *source) {
    range_source *all = (range_source *)source;
    for (unsigned t = 0; t < all->query->n_threads; t++) bcj_sorter_free(&all->readers[t].sorter);
    bcj_store_free(all->ranges.store);
    bcj_arena_free(&all->arena);
    bcj_free(all);
}

bcj_status bcj_range_source_new(const bcj_query_state *query, const bcj_sort_spec *spec, bcj_ranges ranges,
                                bcj_arena *arena, bcj_source **out, bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    range_source *all = bcj_alloc_zeroed(budget, 1, sizeof *all + query->n_threads * sizeof(range_reader));
    *out = (bcj_source *)all;
    if (!all) return bcj_fail_memory(err);
    bool has_ranges = ranges.placement != BCJ_ORDER_ON_DRIVER || query->team->rank == 0;
    bcj_source source = {.slots = spec->outputs,
                         .sharing = BCJ_MORSELS_LOCAL,
                         .n_morsels = has_ranges ? bcj_store_n_partitions(ranges.store) : 0,
                         .is_ordered = true,
                         .placement = ranges.placement,
                         .start = start_morsel,
                         .next = next_batch,
                         .column = read_column,
                         .free = free_source};
    *all = (range_source){source, query, *spec, ranges, *arena};
    *arena = (bcj_arena){.budget = budget};
    for (unsigned t = 0; t < query->n_threads; t++) all->readers[t].sorter = bcj_sorter_for(query, spec->layout);
    return BCJ_OK;
}
