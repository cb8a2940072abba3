#include "column/block.h"

/* A block is a header, a descriptor per column, and the columns' arrays, each aligned to 16 bytes. A string column is
 * the offset at which each row's bytes end, then the bytes. */
typedef struct {
    uint64_t size_bytes;
    uint32_t n_rows, n_columns;
} header;

typedef struct {
    uint64_t offset; /* of the NULL flags if there are any, then the values */
    uint32_t layout;
    uint16_t has_nulls;
    uint16_t end_width; /* 4, or 8 if the strings take 4 GiB or more */
} descriptor;

static size_t padded(size_t size_bytes) { return bcj_align_up(size_bytes, 16); }

/* Zeroes the padding too, so that no stale byte is sent or spilled. */
static uint8_t *extend(bcj_buffer *out, size_t size_bytes) {
    uint8_t *at = bcj_buffer_extend(out, padded(size_bytes));
    if (at && size_bytes) memset(at + padded(size_bytes) - 16, 0, 16);
    return at;
}

static void copy_rows(const void *values, size_t width, const uint32_t *rows, uint32_t n, void *out) {
    if (rows) bcj_gather(values, width, rows, n, out);
    else memcpy(out, values, n * width);
}

static bool pack_nulls(const uint8_t *nulls, const uint32_t *rows, uint32_t n, bcj_buffer *out) {
    uint8_t *flags = nulls ? extend(out, n) : NULL;
    if (!flags) return false;
    copy_rows(nulls, 1, rows, n, flags);
    if (memchr(flags, 1, n)) return true;
    out->size -= padded(n);
    return false;
}

/* `nulls_at` is where the packed flags lie in `out`, or 0. */
static uint16_t pack_strings(const bcj_string *strings, const uint32_t *rows, uint32_t n, size_t nulls_at,
                             bcj_buffer *out) {
    if (!rows) rows = bcj_rows_ascending();
    size_t total = 0;
    for (size_t i = 0; i < n; i++) total += nulls_at && out->data[nulls_at + i] ? 0 : strings[rows[i]].size;
    size_t end_width = total > UINT32_MAX ? 8 : 4, ends_size = padded(n * end_width);
    uint8_t *ends = extend(out, ends_size + total);
    if (!ends) return 0;
    uint8_t *bytes = ends + ends_size;
    const uint8_t *nulls = nulls_at ? out->data + nulls_at : NULL;
    memset(bytes - 16, 0, 16);
    size_t end = 0;
    for (size_t i = 0; i < n; i++) {
        bcj_string string = nulls && nulls[i] ? bcj_string_empty() : strings[rows[i]];
        bcj_string_copy(bytes + end, string);
        end += string.size;
        if (end_width == 4) ((uint32_t *)ends)[i] = (uint32_t)end;
        else ((uint64_t *)ends)[i] = end;
    }
    memset(bytes + end, 0, 16);
    return (uint16_t)end_width;
}

static descriptor pack_column(const bcj_vector *column, const uint32_t *rows, uint32_t n, size_t start,
                              bcj_buffer *out) {
    descriptor packed = {.offset = out->size - start, .layout = column->layout};
    packed.has_nulls = pack_nulls(column->nulls, rows, n, out);
    const void *values = column->values;
    uint32_t codes[BCJ_BATCH_ROWS];
    if (column->dictionary) {
        if (rows) bcj_gather(column->codes, sizeof *codes, rows, n, codes);
        rows = rows ? codes : column->codes;
        values = column->dictionary->entries;
    }
    if (column->layout == BCJ_LAYOUT_BYTES) {
        packed.end_width = pack_strings(values, rows, n, packed.has_nulls ? start + packed.offset : 0, out);
        return packed;
    }
    size_t width = bcj_layout_width(column->layout);
    uint8_t *at = extend(out, n * width);
    if (at) copy_rows(values, width, rows, n, at);
    return packed;
}

void bcj_block_pack(const bcj_vector *columns, uint32_t n_columns, const uint32_t *rows, uint32_t n, bcj_buffer *out) {
    assert(n >= 1 && n <= BCJ_BATCH_ROWS && out->size % 16 == 0);
    size_t start = out->size;
    extend(out, sizeof(header) + n_columns * sizeof(descriptor));
    for (uint32_t c = 0; c < n_columns && !out->failed; c++) {
        descriptor packed = pack_column(&columns[c], rows, n, start, out);
        ((descriptor *)(out->data + start + sizeof(header)))[c] = packed;
    }
    if (!out->failed) *(header *)(out->data + start) = (header){out->size - start, n, n_columns};
}

size_t bcj_block_size(const uint8_t *block) { return ((const header *)block)->size_bytes; }
uint32_t bcj_block_n_rows(const uint8_t *block) { return ((const header *)block)->n_rows; }

bool bcj_block_column(const uint8_t *block, uint32_t column, bcj_arena *scratch, bcj_vector *out) {
    assert(column < ((const header *)block)->n_columns);
    descriptor packed = ((const descriptor *)(block + sizeof(header)))[column];
    size_t n = bcj_block_n_rows(block);
    const uint8_t *nulls = block + packed.offset, *values = nulls + (packed.has_nulls ? padded(n) : 0);
    *out = (bcj_vector){.layout = packed.layout, .nulls = packed.has_nulls ? nulls : NULL, .values = values};
    if (packed.layout != BCJ_LAYOUT_BYTES) return true;
    bcj_string *strings = bcj_arena_vector(scratch, n, sizeof *strings);
    if (!strings) return false;
    const char *bytes = (const char *)values + padded(n * packed.end_width);
    for (size_t i = 0, start = 0; i < n; i++) {
        size_t end = packed.end_width == 4 ? ((const uint32_t *)values)[i] : ((const uint64_t *)values)[i];
        strings[i] = (bcj_string){bytes + start, end - start};
        start = end;
    }
    out->values = strings;
    return true;
}

bcj_vector *bcj_block_columns(const uint8_t *block, uint32_t n, bcj_arena *scratch) {
    bcj_vector *columns = bcj_arena_alloc(scratch, n * sizeof *columns);
    for (uint32_t c = 0; columns && c < n; c++)
        if (!bcj_block_column(block, c, scratch, &columns[c])) return NULL;
    return columns;
}
