#include "exec/rows.h"

#include "column/block.h"

#define STRING_SLACK 32 /* what bcj_string_copy may write past a string */

static bool adopt_layouts(bcj_rows *rows, const bcj_vector *like, uint32_t n_columns) {
    rows->columns = BCJ_NEW(rows->budget, bcj_vector, n_columns);
    if (!rows->columns) return false;
    rows->n_columns = n_columns;
    rows->strings.budget = rows->budget;
    for (uint32_t c = 0; c < n_columns; c++) {
        rows->columns[c].layout = like[c].layout;
        rows->row_bytes += bcj_layout_width(like[c].layout);
    }
    return true;
}

static void *enlarged(const bcj_rows *rows, const void *array, size_t width, size_t capacity) {
    void *moved = bcj_alloc(rows->budget, capacity * width);
    if (!moved || !array) return moved;
    memcpy(moved, array, rows->n_rows * width);
    bcj_free((void *)array);
    return moved;
}

bool bcj_rows_reserve(bcj_rows *rows, const bcj_vector *like, uint32_t n_columns, uint64_t capacity) {
    if (!rows->columns && !adopt_layouts(rows, like, n_columns)) return false;
    if (capacity <= rows->capacity) return true;
    if (capacity > UINT32_MAX) return false;
    for (bcj_vector *column = rows->columns; column < rows->columns + rows->n_columns; column++) {
        void *values = enlarged(rows, column->values, bcj_layout_width(column->layout), capacity);
        if (!values) return false;
        column->values = values;
        if (!column->nulls) continue;
        uint8_t *nulls = enlarged(rows, column->nulls, 1, capacity);
        if (!nulls) return false;
        column->nulls = nulls;
    }
    rows->capacity = (uint32_t)capacity;
    return true;
}

/* A column has no flags until it meets a vector that has. */
static bool match_nulls(bcj_rows *rows, bcj_vector *column, const bcj_vector *source) {
    assert(column->layout == source->layout);
    if (column->nulls || !source->nulls) return true;
    column->nulls = bcj_alloc_zeroed(rows->budget, rows->capacity, 1);
    rows->row_bytes += column->nulls != NULL;
    return column->nulls;
}

/* Points the strings at copies of their bytes. */
static bool own_strings(bcj_rows *rows, bcj_string *strings, const uint8_t *nulls, uint32_t n) {
    size_t total = 0;
    if (nulls)
        for (size_t i = 0; i < n; i++) strings[i].size = nulls[i] ? 0 : strings[i].size;
    for (size_t i = 0; i < n; i++) total += strings[i].size;
    char *at = bcj_arena_aligned(&rows->strings, total + STRING_SLACK, 1);
    if (!at) return false;
    rows->string_bytes += total + STRING_SLACK;
    for (size_t i = 0; i < n; i++) {
        bcj_string string = strings[i];
        bcj_string_copy(at, string);
        strings[i].data = at;
        at += string.size;
    }
    return true;
}

static void copy_values(const bcj_vector *source, const uint32_t *picks, uint32_t n, void *out) {
    size_t width = bcj_layout_width(source->layout);
    if (source->dictionary && picks) {
        uint32_t codes[BCJ_BATCH_ROWS];
        bcj_gather(source->codes, sizeof *codes, picks, n, codes);
        bcj_gather(source->dictionary->entries, width, codes, n, out);
    } else if (source->dictionary) bcj_gather(source->dictionary->entries, width, source->codes, n, out);
    else if (picks) bcj_gather(source->values, width, picks, n, out);
    else memcpy(out, source->values, n * width);
}

static bool append_column(bcj_rows *rows, bcj_vector *column, const bcj_vector *source, const uint32_t *picks,
                          uint32_t n) {
    if (!match_nulls(rows, column, source)) return false;
    bcj_vector end = bcj_vector_from(column, rows->n_rows);
    uint8_t *nulls = (uint8_t *)end.nulls;
    if (nulls && source->nulls) copy_values(&(bcj_vector){BCJ_LAYOUT_BOOL, .values = source->nulls}, picks, n, nulls);
    else if (nulls) memset(nulls, 0, n);
    copy_values(source, picks, n, (void *)end.values);
    return column->layout != BCJ_LAYOUT_BYTES || own_strings(rows, (bcj_string *)end.values, nulls, n);
}

bool bcj_rows_append_picked(bcj_rows *rows, const bcj_vector *columns, uint32_t n_columns, const uint32_t *picks,
                            uint32_t n) {
    assert(n <= BCJ_BATCH_ROWS);
    if (n == 0) return true;
    uint64_t needed = (uint64_t)rows->n_rows + n, doubled = BCJ_MIN(2 * (uint64_t)rows->capacity, UINT32_MAX);
    if (needed > rows->capacity && !bcj_rows_reserve(rows, columns, n_columns, BCJ_MAX(needed, doubled))) return false;
    assert(n_columns == rows->n_columns);
    for (uint32_t c = 0; c < n_columns; c++)
        if (!append_column(rows, &rows->columns[c], &columns[c], picks, n)) return false;
    rows->n_rows += n;
    return true;
}

bool bcj_rows_append(bcj_rows *rows, const bcj_batch *batch) {
    return bcj_rows_append_picked(rows, batch->columns, batch->n_columns, NULL, batch->n_rows);
}

bool bcj_rows_append_blocks(bcj_rows *rows, bcj_bytes blocks, uint32_t n_columns, bcj_arena *scratch) {
    for (size_t at = 0; at < blocks.size; at += bcj_block_size(blocks.data + at)) {
        bcj_batch batch;
        if (!bcj_batch_of_block(blocks.data + at, n_columns, scratch, &batch) || !bcj_rows_append(rows, &batch))
            return false;
        bcj_arena_reset(scratch);
    }
    return true;
}

BCJ_INLINE void place_body(const uint8_t *values, size_t width, const uint32_t *places, size_t n, uint8_t *out) {
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i++) memcpy(out + places[i] * width, values + i * width, width);
}

static void place_values(const void *values, size_t width, const uint32_t *places, size_t n, void *out) {
    switch (width) {
    case 1: place_body(values, 1, places, n, out); break;
    case 4: place_body(values, 4, places, n, out); break;
    case 8: place_body(values, 8, places, n, out); break;
    default: place_body(values, 16, places, n, out);
    }
}

static bool place_column(bcj_rows *rows, bcj_vector *column, const bcj_vector *source, uint32_t n,
                         const uint32_t *places) {
    if (!match_nulls(rows, column, source)) return false;
    const void *nulls = source->nulls ? (const void *)source->nulls : bcj_rows_zero(), *values = source->values;
    if (column->nulls) place_values(nulls, 1, places, n, (void *)column->nulls);
    bcj_string flat[BCJ_BATCH_ROWS]; /* no layout is wider */
    bool has_strings = column->layout == BCJ_LAYOUT_BYTES;
    if (source->dictionary || has_strings) {
        copy_values(source, NULL, n, flat);
        values = flat;
    }
    if (has_strings && !own_strings(rows, flat, source->nulls, n)) return false;
    place_values(values, bcj_layout_width(column->layout), places, n, (void *)column->values);
    return true;
}

bool bcj_rows_place(bcj_rows *rows, const bcj_vector *columns, uint32_t first, uint32_t n, const uint32_t *places) {
    for (uint32_t c = 0; c < rows->n_columns; c++) {
        bcj_vector source = bcj_vector_from(&columns[c], first);
        if (!place_column(rows, &rows->columns[c], &source, n, places)) return false;
    }
    return true;
}

void bcj_rows_clear(bcj_rows *rows) {
    rows->n_rows = 0;
    rows->string_bytes = 0;
    bcj_arena_reset(&rows->strings);
}

void bcj_rows_free(bcj_rows *rows) {
    for (uint32_t c = 0; c < rows->n_columns; c++) {
        bcj_free((void *)rows->columns[c].values);
        bcj_free((void *)rows->columns[c].nulls);
    }
    bcj_free(rows->columns);
    bcj_arena_free(&rows->strings);
    *rows = (bcj_rows){.budget = rows->budget};
}

size_t bcj_batch_string_bytes(const bcj_batch *batch, uint32_t first, uint32_t n) {
    size_t total = 0;
    for (const bcj_vector *column = batch->columns; column < batch->columns + batch->n_columns; column++) {
        if (column->layout != BCJ_LAYOUT_BYTES) continue;
        const bcj_string *strings = column->dictionary ? column->dictionary->entries : column->values;
        const uint32_t *at = (column->dictionary ? column->codes : bcj_rows_ascending()) + first;
        for (size_t i = 0; i < n; i++) total += strings[at[i]].size;
    }
    return total;
}

uint32_t bcj_batch_rows_within(const bcj_batch *batch, uint32_t first, size_t max_bytes) {
    uint32_t n = batch->n_rows - first;
    while (n > 1 && bcj_batch_string_bytes(batch, first, n) > max_bytes) n /= 2;
    return n;
}

bool bcj_batch_of_blocks(const bcj_joined_blocks *blocks, uint32_t n_columns, bcj_arena *scratch, bcj_batch *out) {
    bcj_vector *columns = bcj_arena_alloc(scratch, n_columns * sizeof *columns);
    if (!columns) return false;
    for (uint32_t c = 0; c < n_columns; c++)
        if (!bcj_joined_blocks_column(blocks, c, scratch, &columns[c])) return false;
    *out = (bcj_batch){blocks->n_rows, n_columns, columns};
    return true;
}

bool bcj_batch_of_block(const uint8_t *block, uint32_t n_columns, bcj_arena *scratch, bcj_batch *out) {
    bcj_joined_blocks one = {bcj_block_n_rows(block), 1, bcj_block_size(block), {block}};
    return bcj_batch_of_blocks(&one, n_columns, scratch, out);
}
