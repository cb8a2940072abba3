#include "exec/window/source.h"

#include "exec/shuffle/exchange.h"
#include "exec/window/large.h"

#define MAX_SMALL_BYTES (96 * BCJ_MIB)
#define MIN_SMALL_BYTES (128 * BCJ_KIB)
#define MIN_SHARED_BYTES (16 * BCJ_MIB) /* less is not worth sharing among threads */
#define SLICE_ROWS 131072
#define SLICE_BYTES (64 * BCJ_MIB)

/* A small partition, or some positions of a large one. */
typedef struct {
    uint32_t partition;
    uint64_t first, end;
} morsel;

typedef struct {
    _Alignas(64) bcj_window_thread work;
    bcj_sorter sorter;
    bcj_sequence *own, *current;
    uint64_t first, end; /* of the current batch, and of the morsel */
    uint32_t n;
} evaluator;

typedef struct {
    bcj_source source;
    bcj_window_layout layout;
    bcj_window_outputs outputs;
    bcj_store *store;
    bcj_sequence **large; /* by partition; NULL for a small one */
    bcj_buffer morsels;
    evaluator *evaluators;
    bcj_arena arena;
} window_source;

static bcj_status sort_small_partition(window_source *all, evaluator *self, uint32_t partition, bcj_error *err) {
    if (!self->own && !(self->own = bcj_sequence_new(&all->layout))) return bcj_fail_memory(err);
    bcj_sorted_piece piece;
    bcj_sorter_open(&self->sorter, all->store, partition, 0, UINT64_MAX);
    BCJ_TRY(bcj_sorter_next(&self->sorter, &piece, err));
    assert(piece.is_last && piece.n_rows);
    self->own->rows = (bcj_tape){piece.n_rows, piece.rows, .order = piece.sorted};
    self->current = self->own;
    return bcj_sequence_prepare(self->own, &self->work, err);
}

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t number, bcj_error *err) {
    window_source *all = (window_source *)source;
    evaluator *self = &all->evaluators[worker.thread];
    morsel next = ((const morsel *)all->morsels.data)[number];
    self->first = next.first;
    self->end = next.end;
    self->n = 0;
    self->current = all->large[next.partition];
    return self->current ? BCJ_OK : sort_small_partition(all, self, next.partition, err);
}

static bcj_status next_batch(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    (void)err;
    evaluator *self = &((window_source *)source)->evaluators[worker.thread];
    self->first += self->n;
    uint32_t most = bcj_sequence_batch_rows(self->current, self->first);
    *n_rows = self->n = (uint32_t)BCJ_MIN(self->end - self->first, most);
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const window_source *all = (window_source *)source;
    evaluator *self = &all->evaluators[worker.thread];
    const bcj_tape *tape = &self->current->rows;
    uint32_t n_columns = source->slots.n - all->layout.window->n_functions;
    if (!rows && index < n_columns)
        return bcj_tape_slice(tape, &self->work.reader, all->outputs.columns[index], self->first, self->n, scratch, out,
                              err);
    if (!rows) n = self->n;
    if (!rows) rows = bcj_rows_ascending();
    uint64_t positions[BCJ_BATCH_ROWS];
    for (size_t i = 0; i < n; i++) positions[i] = self->first + rows[i];
    if (index < n_columns)
        return bcj_tape_gather(tape, &self->work.reader, all->outputs.columns[index], positions, n, scratch, out, err);
    return bcj_window_evaluate(&(bcj_window_call){self->current, &self->work, index - n_columns, scratch, err},
                               positions, n, out);
}

static void free_source(bcj_source *source) {
    window_source *all = (window_source *)source;
    for (unsigned t = 0; all->evaluators && t < all->layout.query->n_threads; t++) {
        evaluator *self = &all->evaluators[t];
        for (uint32_t f = 0; self->work.states && f < all->layout.window->n_functions; f++)
            bcj_state_free(&self->work.states[f]);
        bcj_tape_reader_free(&self->work.reader);
        bcj_arena_free(&self->work.scratch);
        bcj_arena_free(&self->work.frame_scratch);
        bcj_sorter_free(&self->sorter);
        bcj_sequence_free(self->own);
    }
    for (uint32_t p = 0; all->large && p < bcj_store_n_partitions(all->store); p++) bcj_sequence_free(all->large[p]);
    bcj_store_free(all->store);
    bcj_buffer_free(&all->morsels);
    bcj_arena_free(&all->arena);
    bcj_free(all);
}

static double bytes_to_sort(const window_source *all, uint32_t partition) {
    bcj_store_size size = bcj_store_measure(all->store, partition);
    return (double)(size.size_bytes + size.n_rows * all->layout.rows.extra_row_bytes);
}

/* A partition is large if it is more than a thread's memory, or much more than a thread's share of the work. */
static bcj_status list_morsels(window_source *all, uint64_t *n_large, bcj_error *err) {
    const bcj_query_state *query = all->layout.query;
    uint32_t n_partitions = bcj_store_n_partitions(all->store);
    double total_bytes = 0;
    for (uint32_t p = 0; p < n_partitions; p++) total_bytes += bytes_to_sort(all, p);
    double fitting_bytes = BCJ_MAX(BCJ_MIN(bcj_query_thread_memory(query) / 3, MAX_SMALL_BYTES), MIN_SMALL_BYTES);
    double max_bytes = BCJ_MIN(fitting_bytes, BCJ_MAX(1.5 * total_bytes / query->n_threads, MIN_SHARED_BYTES));
    for (uint32_t p = 0; p < n_partitions; p++) {
        bool is_large = bytes_to_sort(all, p) > max_bytes;
        if (is_large && !(all->large[p] = bcj_sequence_new(&all->layout))) return bcj_fail_memory(err);
        *n_large += is_large;
        uint64_t n_rows = bcj_store_measure(all->store, p).n_rows, step = n_rows;
        if (is_large) step = (uint64_t)BCJ_MIN(SLICE_BYTES / bytes_to_sort(all, p) * (double)n_rows + 1, SLICE_ROWS);
        for (uint64_t first = 0; first < n_rows; first += step)
            bcj_buffer_add(&all->morsels, &(morsel){p, first, BCJ_MIN(first + step, n_rows)}, sizeof(morsel));
    }
    all->source.n_morsels = all->morsels.size / sizeof(morsel);
    return bcj_buffer_check(&all->morsels, err);
}

static bcj_status set_up(window_source *all, uint64_t *n_large, bcj_error *err) {
    const bcj_query_state *query = all->layout.query;
    bcj_budget *budget = query->team->budget;
    all->large = BCJ_ARENA_NEW(&all->arena, bcj_sequence *, bcj_store_n_partitions(all->store));
    all->evaluators = BCJ_ARENA_NEW(&all->arena, evaluator, query->n_threads);
    if (!all->large || !all->evaluators) return bcj_fail_memory(err);
    for (evaluator *self = all->evaluators; self < all->evaluators + query->n_threads; self++) {
        self->sorter = bcj_sorter_for(query, all->layout.rows);
        self->work =
            (bcj_window_thread){.reader.scratch.budget = budget,
                                .scratch.budget = budget,
                                .frame_scratch.budget = budget,
                                .states = BCJ_ARENA_NEW(&all->arena, bcj_state, all->layout.window->n_functions)};
        if (!self->work.states) return bcj_fail_memory(err);
    }
    return list_morsels(all, n_large, err);
}

static bcj_status prepare_large(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    (void)scratch;
    window_source *all = context;
    bcj_sequence *sequence = all->large[worker.morsel];
    if (!sequence) return BCJ_OK;
    BCJ_TRY(bcj_tape_seal(&sequence->rows, err));
    return bcj_sequence_prepare(sequence, &all->evaluators[worker.thread].work, err);
}

bcj_status bcj_window_source_new(bcj_query_state *query, const bcj_window_layout *layout, bcj_window_outputs outputs,
                                 bcj_store *store, bcj_arena *arena, bcj_source **out, bcj_error *err) {
    *out = NULL;
    window_source *all = BCJ_NEW(query->team->budget, window_source, 1);
    uint64_t n_large = 0;
    if (!all) {
        bcj_store_free(store);
        return bcj_cluster_reduce(query->cluster, bcj_fail_memory(err), BCJ_REDUCE_SUM, &n_large, 1, err);
    }
    bcj_source source = {.slots = outputs.slots,
                         .sharing = BCJ_MORSELS_LOCAL,
                         .is_ordered = !layout->window->partition.n && layout->window->n_keys,
                         .placement = BCJ_ORDER_ON_DRIVER,
                         .start = start_morsel,
                         .next = next_batch,
                         .column = read_column,
                         .free = free_source};
    *all = (window_source){source, *layout, outputs, store, .morsels.budget = query->team->budget, .arena = *arena};
    *arena = (bcj_arena){.budget = query->team->budget};
    bcj_status st = set_up(all, &n_large, err);
    st = bcj_cluster_reduce(query->cluster, st, BCJ_REDUCE_SUM, &n_large, 1, err);
    if (st == BCJ_OK && n_large) st = bcj_sort_large_partitions(query, &all->layout, store, all->large, err);
    if (st == BCJ_OK && n_large)
        st = bcj_exchange_run(query, st, NULL, "index window", bcj_store_n_partitions(store), prepare_large, all, err);
    if (st == BCJ_OK) *out = &all->source;
    else free_source(&all->source);
    return st;
}
