#include "exec/store_source.h"

#include "exec/shuffle/scatter.h"

#define MORSEL_ROWS 65536
#define MORSEL_BYTES (4 * BCJ_MIB)

typedef struct {
    uint32_t partition;
    uint64_t first, end;
} chunk_run;

typedef struct {
    _Alignas(64) bcj_store_cursor cursor;
} reader;

typedef struct {
    bcj_source source;
    bcj_store *store;
    const uint32_t *columns;
    bcj_buffer morsels; /* of chunk_run */
    unsigned n_threads;
    reader readers[];
} store_source;

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    (void)err;
    store_source *self = (store_source *)source;
    chunk_run run = ((const chunk_run *)self->morsels.data)[morsel];
    bcj_store_cursor_seek(&self->readers[worker.thread].cursor, self->store, run.partition, run.first, run.end);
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

static void list_morsels(store_source *self, uint32_t partition) {
    uint64_t n_chunks = bcj_store_measure(self->store, partition).n_chunks;
    for (chunk_run run = {partition, 0, 0}; run.end < n_chunks; run.first = run.end) {
        for (uint64_t n_rows = 0, size = 0; run.end < n_chunks && n_rows < MORSEL_ROWS && size < MORSEL_BYTES;) {
            bcj_store_size chunk = bcj_store_measure_chunk(self->store, partition, run.end++);
            n_rows += chunk.n_rows;
            size += chunk.size_bytes;
        }
        bcj_buffer_add(&self->morsels, &run, sizeof run);
    }
}

bcj_status bcj_store_source_new(const bcj_query_state *query, bcj_store *store, uint32_t first, uint32_t n_partitions,
                                bcj_slots slots, const uint32_t *columns, bcj_source **out, bcj_error *err) {
    *out = NULL;
    bcj_budget *budget = query->team->budget;
    store_source *self = bcj_alloc_zeroed(budget, 1, sizeof *self + query->n_threads * sizeof(reader));
    if (!self) return bcj_fail_memory(err);
    *self = (store_source){.store = store, .columns = columns, .morsels.budget = budget, .n_threads = query->n_threads};
    for (unsigned t = 0; t < self->n_threads; t++) self->readers[t].cursor.spare.budget = budget;
    for (uint32_t p = first; p < first + n_partitions; p++) list_morsels(self, p);
    if (self->morsels.failed) {
        free_source(&self->source);
        return bcj_fail_memory(err);
    }
    self->source = (bcj_source){.slots = slots,
                                .sharing = BCJ_MORSELS_LOCAL,
                                .n_morsels = self->morsels.size / sizeof(chunk_run),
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

bcj_status bcj_store_sink_new(const bcj_query_state *query, bcj_store *store, const bcj_store_sink_spec *spec,
                              bcj_sink **out, bcj_error *err) {
    store_sink *self =
        bcj_alloc_zeroed(query->team->budget, 1, sizeof *self + query->n_threads * sizeof(bcj_scatter *));
    *out = (bcj_sink *)self;
    if (!self) return bcj_fail_memory(err);
    *self = (store_sink){{spec->phase, spec->inputs, .consume = consume, .end_thread = end_thread}, query, store};
    return BCJ_OK;
}

void bcj_store_sink_free(bcj_sink *sink) {
    store_sink *self = (store_sink *)sink;
    for (unsigned t = 0; self && t < self->query->n_threads; t++) bcj_scatter_free(self->scatters[t]);
    bcj_free(self);
}
