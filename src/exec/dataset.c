/* A rank's share is its borrowed batches, then a store. To keep that order, a batch that comes after a copied one is
 * copied too. */
#include "exec/dataset_internal.h"

#include "exec/rows.h"
#include "exec/shuffle.h"
#include "exec/store_source.h"

#define BATCHES_PER_MORSEL 16
#define GATHERED_BYTES BCJ_MIB

struct bcj_dataset {
    bcj_dataset_info info;
    bcj_arena arena;
    bcj_buffer borrowed; /* of bcj_batch */
    uint64_t n_borrowed_rows, borrowed_bytes;
    bcj_spill *spill;
    bcj_store *store;
    bcj_scatter *scatter; /* from the first copied batch until the seal */
    bool is_ordered;
    bcj_attachment attachment;
};

static bool copy_schema(bcj_schema schema, bcj_arena *arena, bcj_schema *out) {
    bcj_buffer packed = {.budget = arena->budget};
    bcj_field *fields = BCJ_ARENA_NEW(arena, bcj_field, schema.n_fields);
    bool is_copied = fields;
    for (uint32_t c = 0; is_copied && c < schema.n_fields; c++) {
        packed.size = 0;
        bcj_type_pack(schema.fields[c].type, &packed);
        bcj_cursor cursor = bcj_cursor_over(bcj_buffer_bytes(&packed));
        fields[c].name = bcj_arena_copy(arena, schema.fields[c].name, strlen(schema.fields[c].name));
        is_copied = fields[c].name && !packed.failed && bcj_type_unpack(&cursor, arena, &fields[c].type);
    }
    bcj_buffer_free(&packed);
    *out = (bcj_schema){schema.n_fields, fields};
    return is_copied;
}

bcj_status bcj_dataset_new(const char *name, bcj_schema schema, const bcj_team *team, bcj_dataset **out,
                           bcj_error *err) {
    static _Atomic uint64_t last_id;
    *out = NULL;
    bcj_dataset *dataset = BCJ_NEW(team->budget, bcj_dataset, 1);
    if (!dataset) return bcj_fail_memory(err);
    dataset->arena.budget = dataset->borrowed.budget = team->budget;
    dataset->info.id = ++last_id;
    dataset->info.name = bcj_arena_copy(&dataset->arena, name, strlen(name));
    bool is_described = dataset->info.name && copy_schema(schema, &dataset->arena, &dataset->info.schema);
    bcj_status st = is_described ? bcj_spill_new(team, &dataset->spill, err) : bcj_fail_memory(err);
    if (st == BCJ_OK) st = bcj_store_new(dataset->spill, 1, &dataset->store, err);
    if (st == BCJ_OK) *out = dataset;
    else bcj_dataset_free(dataset);
    return st;
}

void bcj_dataset_free(bcj_dataset *dataset) {
    if (!dataset) return;
    if (dataset->attachment.free) dataset->attachment.free(dataset->attachment.data);
    bcj_scatter_free(dataset->scatter);
    bcj_store_free(dataset->store);
    bcj_spill_free(dataset->spill);
    bcj_buffer_free(&dataset->borrowed);
    bcj_arena_free(&dataset->arena);
    bcj_free(dataset);
}

const bcj_dataset_info *bcj_dataset_describe(const bcj_dataset *dataset) { return &dataset->info; }
bcj_spill *bcj_dataset_spill(bcj_dataset *dataset) { return dataset->spill; }
bcj_attachment *bcj_dataset_attachment(bcj_dataset *dataset) { return &dataset->attachment; }

void bcj_dataset_adopt(bcj_dataset *dataset, bcj_store *store, bool is_ordered) {
    assert(!dataset->scatter && !dataset->borrowed.size && bcj_store_n_partitions(store) == 1);
    bcj_store_free(dataset->store);
    dataset->store = store;
    dataset->is_ordered = is_ordered;
}

static bcj_status borrow_batch(bcj_dataset *dataset, const bcj_batch *batch, bcj_error *err) {
    bcj_vector *columns = BCJ_ARENA_NEW(&dataset->arena, bcj_vector, batch->n_columns);
    if (!columns) return bcj_fail_memory(err);
    size_t size_bytes = bcj_batch_string_bytes(batch, 0, batch->n_rows);
    for (uint32_t c = 0; c < batch->n_columns; c++) {
        columns[c] = batch->columns[c];
        size_bytes += batch->n_rows * (columns[c].layout == BCJ_LAYOUT_BYTES ? 4 : bcj_layout_width(columns[c].layout));
        if (!columns[c].dictionary) continue;
        bcj_dictionary *dictionary = BCJ_ARENA_NEW(&dataset->arena, bcj_dictionary, 1);
        if (!dictionary) return bcj_fail_memory(err);
        *dictionary = *columns[c].dictionary;
        columns[c].dictionary = dictionary;
    }
    bcj_buffer_add(&dataset->borrowed, &(bcj_batch){batch->n_rows, batch->n_columns, columns}, sizeof(bcj_batch));
    BCJ_TRY(bcj_buffer_check(&dataset->borrowed, err));
    dataset->n_borrowed_rows += batch->n_rows;
    dataset->borrowed_bytes += size_bytes;
    return BCJ_OK;
}

bcj_status bcj_dataset_add(bcj_dataset *dataset, const bcj_batch *batch, bool borrow, bcj_error *err) {
    if (batch->n_rows == 0) return BCJ_OK;
    if (borrow && !dataset->scatter) return borrow_batch(dataset, batch, err);
    if (!dataset->scatter)
        BCJ_TRY(bcj_scatter_new(dataset->store, GATHERED_BYTES, dataset->arena.budget, &dataset->scatter, err));
    return bcj_scatter_add(dataset->scatter, batch, NULL, &dataset->arena, err);
}

bcj_status bcj_dataset_seal(bcj_dataset *dataset, bcj_cluster *cluster, bcj_status mine, bcj_error *err) {
    if (mine == BCJ_OK && dataset->scatter) mine = bcj_scatter_flush(dataset->scatter, err);
    bcj_scatter_free(dataset->scatter);
    dataset->scatter = NULL;
    bcj_store_size stored = bcj_store_measure(dataset->store, 0);
    uint64_t totals[] = {dataset->n_borrowed_rows + stored.n_rows, dataset->borrowed_bytes + stored.size_bytes};
    BCJ_TRY(bcj_cluster_reduce(cluster, mine, BCJ_REDUCE_SUM, totals, BCJ_COUNT(totals), err));
    dataset->info.n_rows = totals[0];
    dataset->info.size_bytes = totals[1];
    return BCJ_OK;
}

static size_t n_borrowed(const bcj_dataset *dataset) { return dataset->borrowed.size / sizeof(bcj_batch); }
static const bcj_batch *borrowed_at(const bcj_dataset *dataset, size_t index) {
    return (const bcj_batch *)dataset->borrowed.data + index;
}

struct bcj_dataset_cursor {
    bcj_dataset *dataset;
    size_t next_borrowed;
    bcj_store_cursor stored;
    bcj_arena scratch;
};

bcj_status bcj_dataset_cursor_new(bcj_dataset *dataset, bcj_dataset_cursor **out, bcj_error *err) {
    bcj_budget *budget = dataset->arena.budget;
    *out = BCJ_NEW(budget, bcj_dataset_cursor, 1);
    if (!*out) return bcj_fail_memory(err);
    **out = (bcj_dataset_cursor){dataset, .stored.spare.budget = budget, .scratch.budget = budget};
    bcj_store_cursor_seek(&(*out)->stored, dataset->store, 0, 0, UINT64_MAX);
    return BCJ_OK;
}

bcj_status bcj_dataset_cursor_next(bcj_dataset_cursor *cursor, bcj_batch *out, bcj_error *err) {
    if (cursor->next_borrowed < n_borrowed(cursor->dataset)) {
        *out = *borrowed_at(cursor->dataset, cursor->next_borrowed++);
        return BCJ_OK;
    }
    *out = (bcj_batch){0};
    const uint8_t *block;
    BCJ_TRY(bcj_store_cursor_next(&cursor->stored, &block, err));
    bcj_arena_reset(&cursor->scratch);
    uint32_t n_columns = cursor->dataset->info.schema.n_fields;
    return !block || bcj_batch_of_block(block, n_columns, &cursor->scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

void bcj_dataset_cursor_free(bcj_dataset_cursor *cursor) {
    if (!cursor) return;
    bcj_buffer_free(&cursor->stored.spare);
    bcj_arena_free(&cursor->scratch);
    bcj_free(cursor);
}

typedef struct {
    _Alignas(64) bool is_stored;
    size_t next, end; /* of the borrowed batches */
} reader;

/* The morsels of borrowed batches, then those of `stored`. */
typedef struct {
    bcj_source source;
    const bcj_dataset *dataset;
    const uint32_t *columns;
    bcj_source *stored;
    reader readers[];
} dataset_source;

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    dataset_source *self = (dataset_source *)source;
    uint64_t first_stored = source->n_morsels - self->stored->n_morsels, first = morsel * BATCHES_PER_MORSEL;
    self->readers[worker.thread] =
        (reader){morsel >= first_stored, first, BCJ_MIN(first + BATCHES_PER_MORSEL, n_borrowed(self->dataset))};
    return morsel < first_stored ? BCJ_OK : self->stored->start(self->stored, worker, morsel - first_stored, err);
}

static bcj_status next_batch(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    dataset_source *self = (dataset_source *)source;
    reader *mine = &self->readers[worker.thread];
    if (mine->is_stored) return self->stored->next(self->stored, worker, n_rows, err);
    *n_rows = mine->next < mine->end ? borrowed_at(self->dataset, mine->next++)->n_rows : 0;
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const dataset_source *self = (dataset_source *)source;
    const reader *mine = &self->readers[worker.thread];
    if (mine->is_stored) return self->stored->column(self->stored, worker, index, rows, n, scratch, out, err);
    *out = borrowed_at(self->dataset, mine->next - 1)->columns[self->columns[index]];
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

static void free_source(bcj_source *source) {
    bcj_source *stored = ((dataset_source *)source)->stored;
    stored->free(stored);
    bcj_free(source);
}

bcj_status bcj_dataset_source_new(const bcj_query *query, bcj_dataset *dataset, bcj_slots slots,
                                  const uint32_t *columns, bcj_source **out, bcj_error *err) {
    *out = NULL;
    bcj_source *stored;
    BCJ_TRY(bcj_store_source_new(query, dataset->store, 0, 1, slots, columns, &stored, err));
    dataset_source *self = bcj_alloc_zeroed(query->team->budget, 1, sizeof *self + query->n_threads * sizeof(reader));
    if (!self) {
        stored->free(stored);
        return bcj_fail_memory(err);
    }
    bcj_source source = {.slots = slots,
                         .sharing = BCJ_MORSELS_LOCAL,
                         .n_morsels = bcj_divide_up(n_borrowed(dataset), BATCHES_PER_MORSEL) + stored->n_morsels,
                         .is_ordered = dataset->is_ordered,
                         .start = start_morsel,
                         .next = next_batch,
                         .column = read_column,
                         .free = free_source};
    *self = (dataset_source){source, dataset, columns, stored};
    *out = &self->source;
    return BCJ_OK;
}
