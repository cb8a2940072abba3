#include "column/block.h"

/* A block is a header, a descriptor per column, and the columns' arrays, each aligned to 16 bytes. A string column is
 * the offset at which each row's bytes end, then the bytes. A narrowed integer column is its first value, then each
 * row's difference from that in fewer bytes. */
typedef struct {
    uint64_t size_bytes;
    uint32_t n_rows, n_columns;
} header;

typedef struct {
    uint64_t offset; /* of the NULL flags if there are any, then the values */
    uint32_t layout;
    uint8_t has_nulls;
    uint8_t difference_width; /* 0 unless it is narrowed */
    uint16_t end_width;       /* 4, or 8 if the strings take 4 GiB or more */
} descriptor;

#define BASE_BYTES 16
#define MIN_NARROWED_ROWS 32
#define SMALL_BLOCK_ROWS 512 /* too few for the misses in a table to overlap; more are not worth copying */
#define MAX_JOINED_ROWS 2048
#define MAX_JOINED_BYTES (256 * BCJ_KIB)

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

/* Differences wrap around, so they are exact whatever the values. */
BCJ_CLONES static size_t find_difference_width(const void *values, size_t width, size_t n) {
    uint64_t magnitudes = 0;
    if (width == 4) {
        const uint32_t *words = values;
        uint32_t narrow_magnitudes = 0;
        for (size_t i = 0; i < n; i++) narrow_magnitudes |= (words[i] - words[0]) ^ (words[i] - words[0]) << 1;
        magnitudes = narrow_magnitudes;
    } else {
        const uint64_t *words = values;
        for (size_t i = 0; i < n; i++) magnitudes |= (words[i] - words[0]) ^ (words[i] - words[0]) << 1;
    }
    return magnitudes >> 32 ? 8 : magnitudes >> 16 ? 4 : magnitudes >> 8 ? 2 : 1;
}

#define NARROW(wide_type, narrow_type)                                                                                 \
    for (size_t i = 0; i < n; i++)                                                                                     \
    ((narrow_type *)out)[i] = (narrow_type)(((const wide_type *)values)[i] - (wide_type)base)

BCJ_CLONES static void narrow(const void *restrict values, size_t width, uint64_t base, size_t n,
                              size_t difference_width, void *restrict out) {
    if (width == 4 && difference_width == 1) NARROW(uint32_t, uint8_t);
    else if (width == 4) NARROW(uint32_t, uint16_t);
    else if (difference_width == 1) NARROW(uint64_t, uint8_t);
    else if (difference_width == 2) NARROW(uint64_t, uint16_t);
    else NARROW(uint64_t, uint32_t);
}

#define WIDEN(wide_type, signed_type)                                                                                  \
    for (size_t i = 0; i < n; i++)                                                                                     \
    ((wide_type *)out)[i] = (wide_type)base + (wide_type)((const signed_type *)differences)[i]

BCJ_CLONES static void widen(const void *restrict differences, size_t difference_width, uint64_t base, size_t n,
                             size_t width, void *restrict out) {
    if (width == 4 && difference_width == 1) WIDEN(uint32_t, int8_t);
    else if (width == 4) WIDEN(uint32_t, int16_t);
    else if (difference_width == 1) WIDEN(uint64_t, int8_t);
    else if (difference_width == 2) WIDEN(uint64_t, int16_t);
    else WIDEN(uint64_t, int32_t);
}

/* Returns the width of the differences, or 0 and adds nothing if they are no narrower than the values. */
static uint8_t pack_narrowed(const void *values, size_t width, uint32_t n, bcj_buffer *out) {
    size_t difference_width = find_difference_width(values, width, n);
    uint8_t *at = difference_width < width ? extend(out, BASE_BYTES + n * difference_width) : NULL;
    if (!at) return 0;
    uint64_t base[BASE_BYTES / sizeof(uint64_t)] = {width == 4 ? bcj_load32(values) : bcj_load64(values)};
    memcpy(at, base, BASE_BYTES);
    narrow(values, width, *base, n, difference_width, at + BASE_BYTES);
    return (uint8_t)difference_width;
}

static descriptor pack_column(const bcj_vector *column, const uint32_t *rows, uint32_t n, bool narrows, size_t start,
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
    bool is_integer = column->layout == BCJ_LAYOUT_I32 || column->layout == BCJ_LAYOUT_I64;
    if (narrows && is_integer && !rows && (packed.difference_width = pack_narrowed(values, width, n, out)))
        return packed;
    uint8_t *at = extend(out, n * width);
    if (at) copy_rows(values, width, rows, n, at);
    return packed;
}

static void pack(const bcj_vector *columns, uint32_t n_columns, const uint32_t *rows, uint32_t n, bool narrows,
                 bcj_buffer *out) {
    assert(n >= 1 && n <= BCJ_BATCH_ROWS && out->size % 16 == 0);
    size_t start = out->size;
    extend(out, sizeof(header) + n_columns * sizeof(descriptor));
    for (uint32_t c = 0; c < n_columns && !out->failed; c++) {
        descriptor packed = pack_column(&columns[c], rows, n, narrows, start, out);
        ((descriptor *)(out->data + start + sizeof(header)))[c] = packed;
    }
    if (!out->failed) *(header *)(out->data + start) = (header){out->size - start, n, n_columns};
}

void bcj_block_pack(const bcj_vector *columns, uint32_t n_columns, const uint32_t *rows, uint32_t n, bcj_buffer *out) {
    pack(columns, n_columns, rows, n, false, out);
}

void bcj_block_pack_narrow(const bcj_vector *columns, uint32_t n_columns, uint32_t n, bcj_buffer *out) {
    pack(columns, n_columns, NULL, n, n >= MIN_NARROWED_ROWS, out);
}

size_t bcj_block_wide_size(const uint8_t *block) {
    const header *head = (const header *)block;
    const descriptor *columns = (const descriptor *)(head + 1);
    size_t size_bytes = head->size_bytes;
    for (const descriptor *column = columns; column < columns + head->n_columns; column++)
        if (column->difference_width)
            size_bytes += head->n_rows * (bcj_layout_width(column->layout) - column->difference_width);
    return size_bytes;
}

size_t bcj_block_size(const uint8_t *block) { return ((const header *)block)->size_bytes; }
uint32_t bcj_block_n_rows(const uint8_t *block) { return ((const header *)block)->n_rows; }

static descriptor describe(const uint8_t *block, uint32_t column) {
    assert(column < ((const header *)block)->n_columns);
    return ((const descriptor *)(block + sizeof(header)))[column];
}

static const uint8_t *values_in(const uint8_t *block, descriptor packed) {
    return block + packed.offset + (packed.has_nulls ? padded(bcj_block_n_rows(block)) : 0);
}

static void unpack_values(const uint8_t *block, descriptor packed, void *out) {
    size_t n = bcj_block_n_rows(block), width = bcj_layout_width(packed.layout);
    const uint8_t *values = values_in(block, packed);
    if (packed.difference_width) widen(values + BASE_BYTES, packed.difference_width, bcj_load64(values), n, width, out);
    else if (packed.layout != BCJ_LAYOUT_BYTES) memcpy(out, values, n * width);
    else {
        const char *bytes = (const char *)values + padded(n * packed.end_width);
        for (size_t i = 0, start = 0; i < n; i++) {
            size_t end = packed.end_width == 4 ? ((const uint32_t *)values)[i] : ((const uint64_t *)values)[i];
            ((bcj_string *)out)[i] = (bcj_string){bytes + start, end - start};
            start = end;
        }
    }
}

bool bcj_block_column(const uint8_t *block, uint32_t column, bcj_arena *scratch, bcj_vector *out) {
    descriptor packed = describe(block, column);
    *out = (bcj_vector){.layout = packed.layout,
                        .nulls = packed.has_nulls ? block + packed.offset : NULL,
                        .values = values_in(block, packed)};
    if (!packed.difference_width && packed.layout != BCJ_LAYOUT_BYTES) return true;
    void *values = bcj_arena_vector(scratch, bcj_block_n_rows(block), bcj_layout_width(packed.layout));
    if (values) unpack_values(block, packed, values);
    return (out->values = values);
}

bool bcj_joined_blocks_have_room(const bcj_joined_blocks *joined, uint32_t n_rows, size_t size_bytes) {
    if (!joined->n_blocks) return true;
    return joined->n_blocks < BCJ_MAX_JOINED_BLOCKS && n_rows < SMALL_BLOCK_ROWS &&
           bcj_block_n_rows(joined->blocks[0]) < SMALL_BLOCK_ROWS && joined->n_rows + n_rows <= MAX_JOINED_ROWS &&
           joined->size_bytes + size_bytes <= MAX_JOINED_BYTES;
}

static bool have_same_layouts(const uint8_t *block, const uint8_t *other) {
    uint32_t n_columns = ((const header *)block)->n_columns;
    if (n_columns != ((const header *)other)->n_columns) return false;
    for (uint32_t c = 0; c < n_columns; c++)
        if (describe(block, c).layout != describe(other, c).layout) return false;
    return true;
}

bool bcj_joined_blocks_add(bcj_joined_blocks *joined, const uint8_t *block) {
    if (!bcj_joined_blocks_have_room(joined, bcj_block_n_rows(block), bcj_block_size(block)) ||
        (joined->n_blocks && !have_same_layouts(joined->blocks[0], block)))
        return false;
    joined->blocks[joined->n_blocks++] = block;
    joined->n_rows += bcj_block_n_rows(block);
    joined->size_bytes += bcj_block_size(block);
    return true;
}

bool bcj_joined_blocks_column(const bcj_joined_blocks *joined, uint32_t column, bcj_arena *scratch, bcj_vector *out) {
    if (joined->n_blocks == 1) return bcj_block_column(joined->blocks[0], column, scratch, out);
    bcj_layout layout = describe(joined->blocks[0], column).layout;
    size_t width = bcj_layout_width(layout);
    uint8_t *values = bcj_arena_vector(scratch, joined->n_rows, width), *nulls = NULL;
    if (!values) return false;
    for (size_t b = 0, row = 0; b < joined->n_blocks; row += bcj_block_n_rows(joined->blocks[b++])) {
        const uint8_t *block = joined->blocks[b];
        descriptor packed = describe(block, column);
        unpack_values(block, packed, values + row * width);
        if (!packed.has_nulls) continue;
        if (!nulls) {
            if (!(nulls = bcj_arena_vector(scratch, joined->n_rows, 1))) return false;
            memset(nulls, 0, joined->n_rows);
        }
        memcpy(nulls + row, block + packed.offset, bcj_block_n_rows(block));
    }
    *out = (bcj_vector){.layout = layout, .nulls = nulls, .values = values};
    return true;
}
