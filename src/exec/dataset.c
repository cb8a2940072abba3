/* A rank's share is the caller's Arrow batches, then a store. */
#include "exec/dataset_internal.h"

#include "exec/rows.h"
#include "exec/shuffle/scatter.h"
#include "exec/store_source.h"

#define MORSEL_ROWS ((int64_t)16 * BCJ_BATCH_ROWS)
#define GATHERED_BYTES BCJ_MIB

typedef struct lent_array {
    struct ArrowArray array;
    struct lent_array *older;
} lent_array;

typedef struct {
    const bcj_arrow_rows *rows;
    int64_t first, end;
} lent_morsel;

struct bcj_dataset {
    bcj_dataset_info info;
    bcj_arena arena;
    lent_array *lent;
    bcj_buffer lent_morsels;
    uint64_t n_lent_rows, lent_bytes;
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
    dataset->arena.budget = dataset->lent_morsels.budget = team->budget;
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
    if (dataset->attachment.free) dataset->attachment.free(dataset->attachment.data, dataset);
    bcj_scatter_free(dataset->scatter);
    bcj_store_free(dataset->store);
    bcj_spill_free(dataset->spill);
    for (lent_array *lent = dataset->lent; lent; lent = lent->older) lent->array.release(&lent->array);
    bcj_buffer_free(&dataset->lent_morsels);
    bcj_arena_free(&dataset->arena);
    bcj_free(dataset);
}

const bcj_dataset_info *bcj_dataset_describe(const bcj_dataset *dataset) { return &dataset->info; }
bcj_spill *bcj_dataset_spill(bcj_dataset *dataset) { return dataset->spill; }
bcj_attachment *bcj_dataset_attachment(bcj_dataset *dataset) { return &dataset->attachment; }

void bcj_dataset_adopt(bcj_dataset *dataset, bcj_store *store, bool is_ordered) {
    assert(!dataset->scatter && !dataset->lent && bcj_store_n_partitions(store) == 1);
    bcj_store_free(dataset->store);
    dataset->store = store;
    dataset->is_ordered = is_ordered;
}

bcj_status bcj_dataset_add_arrow(bcj_dataset *dataset, const bcj_arrow_importer *importer, struct ArrowArray *array,
                                 bcj_error *err) {
    lent_array *lent = BCJ_ARENA_NEW(&dataset->arena, lent_array, 1);
    if (!lent) {
        array->release(array);
        return bcj_fail_memory(err);
    }
    *lent = (lent_array){*array, dataset->lent};
    dataset->lent = lent;
    lent_morsel morsel = {0};
    BCJ_TRY(bcj_arrow_rows_new(importer, &lent->array, &dataset->arena, &morsel.rows, err));
    for (; morsel.first < array->length; morsel.first = morsel.end) {
        morsel.end = BCJ_MIN(morsel.first + MORSEL_ROWS, array->length);
        bcj_buffer_add(&dataset->lent_morsels, &morsel, sizeof morsel);
    }
    dataset->n_lent_rows += (uint64_t)array->length;
    dataset->lent_bytes += bcj_arrow_rows_size_bytes(morsel.rows);
    return bcj_buffer_check(&dataset->lent_morsels, err);
}

bcj_status bcj_dataset_add(bcj_dataset *dataset, const bcj_batch *batch, bcj_error *err) {
    if (batch->n_rows == 0) return BCJ_OK;
    if (!dataset->scatter)
        BCJ_TRY(bcj_scatter_new(dataset->store, GATHERED_BYTES, dataset->arena.budget, &dataset->scatter, err));
    return bcj_scatter_add(dataset->scatter, batch, NULL, &dataset->arena, err);
}

bcj_status bcj_dataset_seal(bcj_dataset *dataset, bcj_cluster *cluster, bcj_status mine, bcj_error *err) {
    if (mine == BCJ_OK && dataset->scatter) mine = bcj_scatter_flush(dataset->scatter, err);
    bcj_scatter_free(dataset->scatter);
    dataset->scatter = NULL;
    bcj_store_size stored = bcj_store_measure(dataset->store, 0);
    uint64_t totals[] = {dataset->n_lent_rows + stored.n_rows, dataset->lent_bytes + stored.size_bytes};
    BCJ_TRY(bcj_cluster_reduce(cluster, mine, BCJ_REDUCE_SUM, totals, BCJ_COUNT(totals), err));
    dataset->info.n_rows = totals[0];
    dataset->info.size_bytes = totals[1];
    return BCJ_OK;
}

struct bcj_dataset_cursor {
    bcj_dataset *dataset;

    bcj_store_cursor stored;
    bcj_arena scratch;
};

bcj_status bcj_dataset_cursor_new(bcj_dataset *dataset, bcj_dataset_cursor **out, bcj_error *err) {
    bcj_budget *budget = dataset->arena.budget;
    *out = BCJ_NEW(budget, bcj_dataset_cursor, 1);
    if (!*out) return bcj_fail_memory(err);
    **out = (bcj_dataset_cursor){dataset, .stored.spare.budget = budget, .scratch.budget = budget};
    bcj_store_cursor_seek(&(*out)->stored, bcj_whole_partition(dataset->store, 0));
    return BCJ_OK;
}

bcj_status bcj_dataset_cursor_next(bcj_dataset_cursor *cursor, bcj_batch *out, bcj_error *err) {
    assert(!cursor->dataset->lent);
    return bcj_store_cursor_next_batch(&cursor->stored, cursor->dataset->info.schema.n_fields, &cursor->scratch, out,
                                       err);
}

void bcj_dataset_cursor_free(bcj_dataset_cursor *cursor) {
    if (!cursor) return;
    bcj_buffer_free(&cursor->stored.spare);
    bcj_arena_free(&cursor->scratch);
    bcj_free(cursor);
}

typedef struct {
    _Alignas(64) bool is_stored;
    lent_morsel left; /* it starts with the current batch */
    uint32_t n_rows;
} reader;

/* The lent morsels, then those of `stored`. */
typedef struct {
    bcj_source source;
    const bcj_dataset *dataset;
    const uint32_t *columns;
    bcj_source *stored;
    reader readers[];
} dataset_source;

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    dataset_source *self = (dataset_source *)source;
    uint64_t first_stored = source->n_morsels - self->stored->n_morsels;
    reader *mine = &self->readers[worker.thread];
    *mine = (reader){.is_stored = morsel >= first_stored};
    if (mine->is_stored) return self->stored->start(self->stored, worker, morsel - first_stored, err);
    mine->left = ((const lent_morsel *)self->dataset->lent_morsels.data)[morsel];
    return BCJ_OK;
}

static bcj_status next_batch(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    dataset_source *self = (dataset_source *)source;
    reader *mine = &self->readers[worker.thread];
    if (mine->is_stored) return self->stored->next(self->stored, worker, n_rows, err);
    mine->left.first += mine->n_rows;
    *n_rows = mine->n_rows = (uint32_t)BCJ_MIN(mine->left.end - mine->left.first, BCJ_BATCH_ROWS);
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const dataset_source *self = (dataset_source *)source;
    const reader *mine = &self->readers[worker.thread];
    if (mine->is_stored) return self->stored->column(self->stored, worker, index, rows, n, scratch, out, err);
    BCJ_TRY(
        bcj_arrow_rows_read(mine->left.rows, self->columns[index], mine->left.first, mine->n_rows, scratch, out, err));
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

static void free_source(bcj_source *source) {
    bcj_source *stored = ((dataset_source *)source)->stored;
    stored->free(stored);
    bcj_free(source);
}

bcj_status bcj_dataset_source_new(const bcj_query_state *query, bcj_dataset *dataset, bcj_slots slots,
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
                         .n_morsels = dataset->lent_morsels.size / sizeof(lent_morsel) + stored->n_morsels,
                         .is_ordered = dataset->is_ordered,
                         .start = start_morsel,
                         .next = next_batch,
                         .column = read_column,
                         .free = free_source};
    *self = (dataset_source){source, dataset, columns, stored};
    *out = &self->source;
    return BCJ_OK;
}
