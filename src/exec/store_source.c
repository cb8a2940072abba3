#include "exec/store_source.h"

#include "exec/shuffle/scatter.h"

#define MORSEL_ROWS 65536
#define MORSEL_BYTES (4 * BCJ_MIB)

typedef struct {
    _Alignas(64) bcj_store_cursor cursor;
} reader;

typedef struct {
    bcj_source source;
    const uint32_t *columns;
    bcj_buffer morsels; /* of bcj_chunks */
    unsigned n_threads;
    reader readers[];
} store_source;

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    (void)err;
    store_source *self = (store_source *)source;
    bcj_store_cursor_seek(&self->readers[worker.thread].cursor, ((const bcj_chunks *)self->morsels.data)[morsel]);
    return BCJ_OK;
}

static bcj_status next_batch(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    bcj_store_cursor *cursor = &((store_source *)source)->readers[worker.thread].cursor;
    BCJ_TRY(bcj_store_cursor_next(cursor, err));
    *n_rows = cursor->batch.n_rows;
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const store_source *self = (store_source *)source;
    uint32_t column = self->columns ? self->columns[index] : index;
    if (!bcj_joined_blocks_column(&self->readers[worker.thread].cursor.batch, column, scratch, out))
        return bcj_fail_memory(err);
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

static void free_source(bcj_source *source) {
    store_source *self = (store_source *)source;
    for (unsigned t = 0; t < self->n_threads; t++) bcj_buffer_free(&self->readers[t].cursor.spare);
    bcj_buffer_free(&self->morsels);
    bcj_free(self);
}

static void list_morsels(store_source *self, bcj_chunks rest) {
    while (bcj_chunks_are_left(rest)) {
        bcj_chunks morsel = bcj_chunks_take(&rest, MORSEL_ROWS, MORSEL_BYTES);
        bcj_buffer_add(&self->morsels, &morsel, sizeof morsel);
    }
}

bcj_status bcj_store_source_new(const bcj_query_state *query, bcj_store *store, uint32_t first, uint32_t n_partitions,
                                bcj_slots slots, const uint32_t *columns, bcj_source **out, bcj_error *err) {
    *out = NULL;
    bcj_budget *budget = query->team->budget;
    store_source *self = bcj_alloc_zeroed(budget, 1, sizeof *self + query->n_threads * sizeof(reader));
    if (!self) return bcj_fail_memory(err);
    *self = (store_source){.columns = columns, .morsels.budget = budget, .n_threads = query->n_threads};
    for (unsigned t = 0; t < self->n_threads; t++) self->readers[t].cursor.spare.budget = budget;
    for (uint32_t p = first; p < first + n_partitions; p++) list_morsels(self, bcj_whole_partition(store, p));
    if (self->morsels.failed) {
        free_source(&self->source);
        return bcj_fail_memory(err);
    }
    self->source = (bcj_source){.slots = slots,
                                .sharing = BCJ_MORSELS_LOCAL,
                                .n_morsels = self->morsels.size / sizeof(bcj_chunks),
                                .start = start_morsel,
                                .next = next_batch,
                                .column = read_column,
                                .free = free_source};
    *out = &self->source;
    return BCJ_OK;
}

bcj_status bcj_store_feed(bcj_query_state *query, bcj_store *store, bcj_slots slots, const bcj_link *links,
                          bcj_sink *sink, bcj_error *err) {
    bcj_pipeline pipeline = {.links = links, .sink = sink};
    bcj_status st =
        bcj_store_source_new(query, store, 0, bcj_store_n_partitions(store), slots, NULL, &pipeline.source, err);
    st = bcj_pipelines_run(query, st, &pipeline, 1, err);
    if (pipeline.source) free_source(pipeline.source);
    return st;
}

typedef struct {
    bcj_sink sink;
    const bcj_query_state *query;
    bcj_store *store;
    bcj_arena arena;
    bcj_scatter *scatters[]; /* by thread */
} store_sink;

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    store_sink *self = (store_sink *)sink;
    bcj_scatter **scatter = &self->scatters[worker.thread];
    if (!*scatter)
        BCJ_TRY(bcj_scatter_new(self->store, bcj_query_thread_memory(self->query), self->query->team->budget, scatter,
                                err));
    return bcj_scatter_add(*scatter, batch, NULL, scratch, err);
}

static bcj_status end_thread(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    bcj_scatter *scatter = ((store_sink *)sink)->scatters[worker.thread];
    return scatter ? bcj_scatter_flush(scatter, err) : BCJ_OK;
}

bcj_status bcj_store_sink_new(const bcj_query_state *query, const char *phase, bcj_slots slots, bcj_store **store,
                              bcj_sink **out, bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    store_sink *self = bcj_alloc_zeroed(budget, 1, sizeof *self + query->n_threads * sizeof(bcj_scatter *));
    *out = (bcj_sink *)self;
    if (!self) return bcj_fail_memory(err);
    *self = (store_sink){{phase, .consume = consume, .end_thread = end_thread}, query, .arena.budget = budget};
    self->sink.inputs = bcj_query_slot_exprs(query, slots, &self->arena);
    if (!self->sink.inputs.items) return bcj_fail_memory(err);
    BCJ_TRY(bcj_store_new(query->spill, 1, store, err));
    self->store = *store;
    return BCJ_OK;
}

void bcj_store_sink_free(bcj_sink *sink) {
    store_sink *self = (store_sink *)sink;
    if (!self) return;
    for (unsigned t = 0; t < self->query->n_threads; t++) bcj_scatter_free(self->scatters[t]);
    bcj_arena_free(&self->arena);
    bcj_free(self);
}
