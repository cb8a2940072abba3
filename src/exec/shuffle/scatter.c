/* Each partition has an equal stretch of one row buffer. Rows are written straight to their stretch, and a stretch that
 * fills becomes a block. The stretches start short, so that a few rows cost little. */
#include "exec/shuffle/scatter.h"

#include "exec/rows.h"
#include "exec/shuffle/layout.h"

#define GOOD_CHUNK_BYTES (16 * BCJ_KIB)
#define CACHED_BYTES (512 * BCJ_KIB) /* with few partitions, chunks grow until the buffer is this large */
#define UNGATHERED_ROWS 512          /* a batch of this many for one partition is a block as it is */
#define GROWTH 4
/* Past stretches of good chunks, the buffer grows only once it would have been filled this often: with many threads,
 * most see too few rows to pay for a large one. */
#define FILLS_PER_GROWTH 4

struct bcj_scatter {
    bcj_scatter_outlet outlet;
    bcj_store_writer writer; /* if that is the outlet */
    bool narrows;
    uint32_t n_partitions;
    uint32_t stretch, longest_stretch; /* in rows; 0 while there is no buffer */
    size_t useful_bytes, max_bytes;    /* for the arrays, and again for the strings */
    uint64_t n_gathered_rows;
    bcj_rows rows;
    bcj_buffer views, block;
    uint32_t counts[];
};

bcj_status bcj_scatter_new_into(bcj_scatter_outlet outlet, size_t max_bytes, bcj_budget *budget, bcj_scatter **out,
                                bcj_error *err) {
    *out = bcj_alloc_zeroed(budget, 1, sizeof **out + outlet.n_partitions * sizeof *(*out)->counts);
    if (!*out) return bcj_fail_memory(err);
    **out = (bcj_scatter){outlet,
                          .n_partitions = outlet.n_partitions,
                          .useful_bytes =
                              BCJ_MIN(max_bytes / 3, BCJ_MAX(outlet.n_partitions * GOOD_CHUNK_BYTES, CACHED_BYTES)),
                          .max_bytes = max_bytes / 3,
                          .rows.budget = budget,
                          .views.budget = budget,
                          .block.budget = budget};
    return BCJ_OK;
}

static bcj_status write_block(void *writer, uint32_t partition, bcj_bytes block, bcj_error *err) {
    return bcj_store_writer_add(writer, partition, block, err);
}

bcj_status bcj_scatter_new(bcj_store *store, size_t max_bytes, bcj_budget *budget, bcj_scatter **out, bcj_error *err) {
    BCJ_TRY(bcj_scatter_new_into((bcj_scatter_outlet){bcj_store_n_partitions(store), write_block, NULL}, max_bytes,
                                 budget, out, err));
    (*out)->writer = bcj_store_writer_on(store);
    (*out)->outlet.context = &(*out)->writer;
    return BCJ_OK;
}

void bcj_scatter_narrow(bcj_scatter *scatter, bcj_fast_paths_off off) {
    scatter->narrows = bcj_fast_path_is_on(off, BCJ_FAST_NARROW_BLOCKS);
}

void bcj_scatter_free(bcj_scatter *scatter) {
    if (!scatter) return;
    bcj_rows_free(&scatter->rows);
    bcj_store_writer_free(&scatter->writer);
    bcj_buffer_free(&scatter->views);
    bcj_buffer_free(&scatter->block);
    bcj_free(scatter);
}

static bcj_status store_block(bcj_scatter *scatter, uint32_t partition, const bcj_batch *batch, size_t first,
                              bcj_error *err) {
    bcj_vector *columns = (bcj_vector *)bcj_buffer_reserve(&scatter->views, batch->n_columns * sizeof *columns);
    if (!columns) return bcj_fail_memory(err);
    for (uint32_t c = 0; c < batch->n_columns; c++) columns[c] = bcj_vector_from(&batch->columns[c], first);
    scatter->block.size = 0;
    if (scatter->narrows) bcj_block_pack_narrow(columns, batch->n_columns, batch->n_rows, &scatter->block);
    else bcj_block_pack(columns, batch->n_columns, NULL, batch->n_rows, &scatter->block);
    BCJ_TRY(bcj_buffer_check(&scatter->block, err));
    return scatter->outlet.take(scatter->outlet.context, partition, bcj_buffer_bytes(&scatter->block), err);
}

static bcj_status flush_partition(bcj_scatter *scatter, uint32_t partition, bcj_error *err) {
    bcj_batch held = {scatter->counts[partition], scatter->rows.n_columns, scatter->rows.columns};
    scatter->counts[partition] = 0;
    return held.n_rows ? store_block(scatter, partition, &held, (size_t)partition * scatter->stretch, err) : BCJ_OK;
}

static bcj_status flush_partitions(bcj_scatter *scatter, bcj_error *err) {
    for (uint32_t p = 0; p < scatter->n_partitions; p++) BCJ_TRY(flush_partition(scatter, p, err));
    uint32_t n_rows = scatter->rows.n_rows;
    bcj_rows_clear(&scatter->rows);
    scatter->rows.n_rows = n_rows;
    return BCJ_OK;
}

bcj_status bcj_scatter_flush(bcj_scatter *scatter, bcj_error *err) {
    BCJ_TRY(flush_partitions(scatter, err));
    bcj_rows_free(&scatter->rows);
    scatter->stretch = 0;
    return bcj_store_writer_flush(&scatter->writer, err);
}

/* Flushes, and makes stretches of about `wanted` rows with the batch's layouts. */
static bcj_status lay_out(bcj_scatter *scatter, const bcj_batch *batch, size_t wanted, bcj_error *err) {
    BCJ_TRY(flush_partitions(scatter, err));
    bcj_rows_free(&scatter->rows);
    scatter->stretch = 0;
    if (!bcj_rows_reserve(&scatter->rows, batch->columns, batch->n_columns, 0)) return bcj_fail_memory(err);
    size_t layer_bytes = scatter->n_partitions * BCJ_MAX(scatter->rows.row_bytes, 1);
    size_t longest =
        BCJ_MAX(scatter->useful_bytes / layer_bytes, BCJ_MIN(scatter->max_bytes / layer_bytes, BCJ_GOOD_CHUNK_ROWS));
    longest = BCJ_MIN(BCJ_MAX(longest, 1), BCJ_BATCH_ROWS);
    /* Stretches a power of two apart would all fall in the same sets of the cache. */
    if (longest >= 64) longest = (longest - 16) / 32 * 32 + 16;
    size_t stretch = BCJ_MIN(wanted / 32 * 32 + 48, longest), n_rows = stretch * scatter->n_partitions;
    if (!bcj_rows_reserve(&scatter->rows, batch->columns, batch->n_columns, n_rows)) return bcj_fail_memory(err);
    scatter->rows.n_rows = (uint32_t)n_rows;
    scatter->stretch = (uint32_t)stretch;
    scatter->longest_stretch = (uint32_t)longest;
    return BCJ_OK;
}

static bool is_laid_out_for(const bcj_scatter *scatter, const bcj_batch *batch) {
    if (!scatter->stretch) return false;
    for (uint32_t c = 0; c < batch->n_columns; c++)
        if (batch->columns[c].layout != scatter->rows.columns[c].layout) return false;
    return true;
}

/* Gives rows their places, up to the first whose stretch is full. */
static uint32_t assign_places(uint32_t *restrict counts, uint32_t stretch, const uint32_t *partitions, uint32_t n,
                              uint32_t *restrict places) {
    for (uint32_t i = 0; i < n; i++) {
        uint32_t partition = partitions[i], count = counts[partition];
        if (BCJ_UNLIKELY(count == stretch)) return i;
        places[i] = partition * stretch + count;
        counts[partition] = count + 1;
    }
    return n;
}

static bool should_grow(const bcj_scatter *scatter) {
    if (scatter->stretch == scatter->longest_stretch) return false;
    return scatter->stretch < BCJ_GOOD_CHUNK_ROWS ||
           scatter->n_gathered_rows >= (uint64_t)FILLS_PER_GROWTH * GROWTH * scatter->rows.n_rows;
}

static bcj_status gather_rows(bcj_scatter *scatter, const bcj_batch *batch, const uint32_t *partitions, uint32_t first,
                              uint32_t end, bcj_error *err) {
    uint32_t places[BCJ_BATCH_ROWS];
    if (!is_laid_out_for(scatter, batch))
        BCJ_TRY(lay_out(scatter, batch, 2 * (size_t)batch->n_rows / scatter->n_partitions, err));
    while (true) {
        uint32_t n = assign_places(scatter->counts, scatter->stretch, partitions + first, end - first, places);
        if (n && !bcj_rows_place(&scatter->rows, batch->columns, first, n, places)) return bcj_fail_memory(err);
        first += n;
        scatter->n_gathered_rows += n;
        if (first == end) break;
        if (!should_grow(scatter)) BCJ_TRY(flush_partition(scatter, partitions[first], err));
        else BCJ_TRY(lay_out(scatter, batch, (size_t)GROWTH * scatter->stretch, err));
    }
    return scatter->rows.string_bytes > scatter->useful_bytes ? flush_partitions(scatter, err) : BCJ_OK;
}

BCJ_CLONES static void find_extremes(const uint32_t *partitions, uint32_t n, uint32_t *least, uint32_t *greatest) {
    uint32_t low = UINT32_MAX, high = 0;
    for (size_t i = 0; i < n; i++) {
        low = BCJ_MIN(low, partitions[i]);
        high = BCJ_MAX(high, partitions[i]);
    }
    *least = low;
    *greatest = high;
}

static bool drop_rows(bcj_batch *batch, const uint32_t **partitions, bcj_arena *scratch) {
    uint32_t *kept = bcj_arena_vector(scratch, batch->n_rows, sizeof *kept), n = 0;
    uint32_t *kept_partitions = bcj_arena_vector(scratch, batch->n_rows, sizeof *kept_partitions);
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, batch->n_columns);
    if (!kept || !kept_partitions || !columns) return false;
    for (uint32_t i = 0; i < batch->n_rows; i++) {
        kept[n] = i;
        kept_partitions[n] = (*partitions)[i];
        n += (*partitions)[i] != BCJ_NO_PARTITION;
    }
    for (uint32_t c = 0; c < batch->n_columns; c++)
        if (!bcj_vector_take(&batch->columns[c], kept, n, scratch, &columns[c])) return false;
    *batch = (bcj_batch){n, batch->n_columns, columns};
    *partitions = kept_partitions;
    return true;
}

bcj_status bcj_scatter_add(bcj_scatter *scatter, const bcj_batch *batch, const uint32_t *partitions, bcj_arena *scratch,
                           bcj_error *err) {
    uint32_t least = 0, greatest = 0;
    bcj_batch kept = *batch;
    if (partitions) find_extremes(partitions, kept.n_rows, &least, &greatest);
    else partitions = bcj_rows_zero();
    if (least == BCJ_NO_PARTITION) return BCJ_OK;
    if (greatest == BCJ_NO_PARTITION && !drop_rows(&kept, &partitions, scratch)) return bcj_fail_memory(err);
    for (uint32_t first = 0, n; first < kept.n_rows; first += n) {
        n = bcj_batch_rows_within(&kept, first, scatter->useful_bytes);
        if (least == greatest && n >= UNGATHERED_ROWS) {
            BCJ_TRY(flush_partition(scatter, least, err));
            BCJ_TRY(store_block(scatter, least, &(bcj_batch){n, kept.n_columns, kept.columns}, first, err));
        } else BCJ_TRY(gather_rows(scatter, &kept, partitions, first, first + n, err));
    }
    return BCJ_OK;
}
