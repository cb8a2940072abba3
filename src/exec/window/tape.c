#include "exec/window/tape.h"

#define PAGE_STRING_BYTES (256 * BCJ_KIB)
/* A few long rows may shorten all of a sequence's batches, but need not shorten its pages. */
#define SMALL_PAGE_ROWS 1024

/* A page is a chunk of one block. */
typedef struct {
    uint64_t id; /* no other tape's page has it */
    uint64_t end, chunk;
    uint32_t segment;
} page;

bcj_status bcj_tape_start(bcj_tape *tape, bcj_budget *budget, bcj_spill *spill, uint32_t n_segments, bcj_error *err) {
    bcj_store_free(tape->store);
    bcj_rows_clear(&tape->own_rows);
    *tape = (bcj_tape){.rows = &tape->own_rows, .own_rows = tape->own_rows, .pages = tape->pages};
    tape->own_rows.budget = tape->pages.budget = budget;
    tape->pages.size = 0;
    return spill ? bcj_store_new(spill, n_segments, &tape->store, err) : BCJ_OK;
}

static bcj_status write_pages(bcj_tape *tape, uint32_t segment, const bcj_batch *batch, bcj_error *err) {
    bcj_buffer block = {.budget = tape->pages.budget};
    bcj_status st = BCJ_OK;
    for (uint32_t first = 0, n; st == BCJ_OK && first < batch->n_rows; first += n) {
        n = bcj_batch_rows_within(batch, first, PAGE_STRING_BYTES);
        block.size = 0;
        bcj_block_pack(batch->columns, batch->n_columns, first ? bcj_rows_ascending() + first : NULL, n, &block);
        st = bcj_buffer_check(&block, err);
        if (st == BCJ_OK) st = bcj_store_add(tape->store, segment, bcj_buffer_bytes(&block), err);
    }
    bcj_buffer_free(&block);
    return st;
}

static bcj_status write_gathered(bcj_tape *tape, bcj_error *err) {
    bcj_rows *rows = &tape->own_rows;
    bcj_status st = write_pages(tape, 0, &(bcj_batch){rows->n_rows, rows->n_columns, rows->columns}, err);
    bcj_rows_free(rows);
    return st;
}

bcj_status bcj_tape_append(bcj_tape *tape, uint32_t segment, const bcj_batch *batch, bcj_error *err) {
    bcj_rows *rows = &tape->own_rows;
    if (!tape->store) return bcj_rows_append(rows, batch) ? BCJ_OK : bcj_fail_memory(err);
    if (bcj_store_n_partitions(tape->store) > 1) return write_pages(tape, segment, batch, err);
    bool is_small =
        batch->n_rows < SMALL_PAGE_ROWS && bcj_batch_string_bytes(batch, 0, batch->n_rows) < PAGE_STRING_BYTES;
    if (!is_small || rows->n_rows >= SMALL_PAGE_ROWS || bcj_rows_size_bytes(rows) >= PAGE_STRING_BYTES)
        BCJ_TRY(write_gathered(tape, err));
    if (!is_small) return write_pages(tape, 0, batch, err);
    return bcj_rows_append(rows, batch) ? BCJ_OK : bcj_fail_memory(err);
}

bcj_status bcj_tape_seal(bcj_tape *tape, bcj_error *err) {
    if (tape->store) BCJ_TRY(write_gathered(tape, err));
    tape->n_rows = tape->own_rows.n_rows;
    for (uint32_t segment = 0; tape->store && segment < bcj_store_n_partitions(tape->store); segment++)
        for (uint64_t chunk = 0, n = bcj_store_measure(tape->store, segment).n_chunks; chunk < n; chunk++) {
            tape->n_rows += bcj_store_measure_chunk(tape->store, segment, chunk).n_rows;
            bcj_buffer_add(&tape->pages, &(page){bcj_dictionary_new_id(), tape->n_rows, chunk, segment}, sizeof(page));
        }
    return bcj_buffer_check(&tape->pages, err);
}

static const page *find_page(const bcj_tape *tape, uint64_t position) {
    assert(position < tape->n_rows);
    const page *pages = (const page *)tape->pages.data;
    for (size_t n = tape->pages.size / sizeof *pages; n > 1; n -= n / 2)
        if (pages[n / 2 - 1].end <= position) pages += n / 2;
    return pages;
}

uint32_t bcj_tape_rows_from(const bcj_tape *tape, uint64_t first, size_t max_bytes) {
    if (!tape->store || first >= tape->n_rows) return BCJ_BATCH_ROWS;
    uint64_t n_rows = 0, size_bytes = 0;
    for (const page *next = find_page(tape, first); n_rows < BCJ_BATCH_ROWS; next++) {
        size_bytes +=
            BCJ_MIN(bcj_store_measure_chunk(tape->store, next->segment, next->chunk).size_bytes, max_bytes / 2);
        if (size_bytes > max_bytes) return (uint32_t)BCJ_MAX(n_rows, 2);
        n_rows = next->end == tape->n_rows ? BCJ_BATCH_ROWS : next->end - first;
    }
    return BCJ_BATCH_ROWS;
}

uint32_t bcj_tape_rows_within(const bcj_tape *tape, size_t max_bytes) {
    const page *pages = (const page *)tape->pages.data;
    uint32_t least = BCJ_BATCH_ROWS;
    for (size_t i = 0; i < tape->pages.size / sizeof *pages; i++) {
        uint32_t n_rows = bcj_tape_rows_from(tape, i ? pages[i - 1].end : 0, max_bytes);
        least = BCJ_MIN(least, n_rows);
    }
    return least;
}

void bcj_tape_free(bcj_tape *tape) {
    bcj_rows_free(&tape->own_rows);
    bcj_store_free(tape->store);
    bcj_buffer_free(&tape->pages);
}

void bcj_tape_reader_free(bcj_tape_reader *reader) {
    for (size_t i = 0; i < BCJ_CACHED_PAGES; i++) bcj_buffer_free(&reader->cached[i].bytes);
    bcj_arena_free(&reader->scratch);
}

/* *is_copy says that the block lasts only until the next read. */
static bcj_status read_page(const bcj_tape *tape, bcj_tape_reader *reader, const page *wanted, const uint8_t **block,
                            bool *is_copy, bcj_error *err) {
    struct bcj_cached_page *cached = reader->cached;
    for (struct bcj_cached_page *other = cached; other < reader->cached + BCJ_CACHED_PAGES; other++)
        if (cached->id != wanted->id && (other->id == wanted->id || other->last_read < cached->last_read))
            cached = other;
    if (cached->id != wanted->id) {
        bcj_bytes bytes;
        cached->id = 0;
        cached->bytes.budget = reader->scratch.budget;
        BCJ_TRY(bcj_store_read(tape->store, wanted->segment, wanted->chunk, &cached->bytes, &bytes, err));
        cached->block = bytes.data;
    }
    *block = cached->block;
    *is_copy = (uintptr_t)*block - (uintptr_t)cached->bytes.data < cached->bytes.capacity;
    if (*is_copy) cached->id = wanted->id;
    if (*is_copy) cached->last_read = ++reader->n_reads;
    return BCJ_OK;
}

static bool own_strings(bcj_string *strings, const uint32_t *rows, uint32_t n, bcj_arena *scratch) {
    for (uint32_t i = 0; i < n; i++) {
        bool repeats = i && rows[i] == rows[i - 1];
        strings[i].data = repeats ? strings[i - 1].data : bcj_arena_copy(scratch, strings[i].data, strings[i].size);
        if (!strings[i].data) return false;
    }
    return true;
}

static bcj_status gather_from_pages(const bcj_tape *tape, bcj_tape_reader *reader, uint32_t column,
                                    const uint64_t *positions, uint32_t n, bcj_arena *scratch, bcj_vector *out,
                                    bcj_error *err) {
    uint8_t *values = NULL, *nulls = NULL;
    for (uint32_t done = 0, n_here; done < n; done += n_here) {
        const page *current = find_page(tape, positions[done]);
        const uint8_t *block;
        bool is_copy;
        bcj_vector whole;
        bcj_arena_reset(&reader->scratch);
        BCJ_TRY(read_page(tape, reader, current, &block, &is_copy, err));
        if (!bcj_block_column(block, column, &reader->scratch, &whole)) return bcj_fail_memory(err);
        size_t width = bcj_layout_width(whole.layout);
        if ((!values && !(values = bcj_arena_vector(scratch, n, width))) ||
            (whole.nulls && !nulls && !(nulls = bcj_arena_zeroed(scratch, n + BCJ_PADDING, 1))))
            return bcj_fail_memory(err);
        uint32_t rows[BCJ_BATCH_ROWS];
        uint64_t n_rows = bcj_block_n_rows(block), first = current->end - n_rows;
        for (n_here = 0; done + n_here < n && positions[done + n_here] - first < n_rows; n_here++)
            rows[n_here] = (uint32_t)(positions[done + n_here] - first);
        bcj_gather(whole.values, width, rows, n_here, values + done * width);
        if (whole.nulls) bcj_gather(whole.nulls, 1, rows, n_here, nulls + done);
        if (is_copy && whole.layout == BCJ_LAYOUT_BYTES &&
            !own_strings((bcj_string *)values + done, rows, n_here, scratch))
            return bcj_fail_memory(err);
        *out = (bcj_vector){whole.layout, nulls, .values = values};
    }
    return BCJ_OK;
}

bcj_status bcj_tape_gather(const bcj_tape *tape, bcj_tape_reader *reader, uint32_t column, const uint64_t *positions,
                           uint32_t n, bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    assert(n >= 1 && n <= BCJ_BATCH_ROWS);
    if (tape->store) return gather_from_pages(tape, reader, column, positions, n, scratch, out, err);
    uint32_t rows[BCJ_BATCH_ROWS];
    if (tape->order)
        for (size_t i = 0; i < n; i++) rows[i] = tape->order[positions[i]];
    else
        for (size_t i = 0; i < n; i++) rows[i] = (uint32_t)positions[i];
    return bcj_vector_take(&tape->rows->columns[column], rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

bcj_status bcj_tape_slice(const bcj_tape *tape, bcj_tape_reader *reader, uint32_t column, uint64_t first, uint32_t n,
                          bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    if (tape->store) {
        uint64_t positions[BCJ_BATCH_ROWS];
        for (size_t i = 0; i < n; i++) positions[i] = first + i;
        return gather_from_pages(tape, reader, column, positions, n, scratch, out, err);
    }
    const bcj_vector *whole = &tape->rows->columns[column];
    if (!tape->order) *out = bcj_vector_from(whole, first);
    return !tape->order || bcj_vector_take(whole, tape->order + first, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}
