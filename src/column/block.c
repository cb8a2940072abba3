#include "column/block.h"

/* A block is a header, a descriptor per column, and the columns' arrays, each aligned to 16 bytes. A string column is
 * the offset at which each row's bytes end, then the bytes. A narrowed integer column is its first value, then each
 * row's difference from that in fewer bytes. A coded string column is a `coding`, its entries as a string column, and
 * then each row's code as an integer column. */
typedef struct {
    uint64_t size_bytes;
    uint32_t n_rows, n_columns;
} header;

typedef struct {
    uint64_t offset; /* of the NULL flags if there are any, then the values */
    uint16_t layout;
    uint16_t n_entries; /* 0 unless it is coded */
    uint8_t has_nulls;
    uint8_t difference_width; /* 0 unless it is narrowed */
    uint16_t end_width;       /* 4, or 8 if the strings take 4 GiB or more */
} descriptor;

typedef struct {
    uint64_t codes_at;   /* from here */
    uint64_t flat_bytes; /* about what the column would take without its codes */
} coding;

#define BASE_BYTES 16
#define MIN_ROWS_PER_ENTRY 3
#define MAX_ENTRIES (BCJ_BATCH_ROWS / MIN_ROWS_PER_ENTRY)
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

/* Returns the width of the differences, or 0 if they are no narrower than the values, which are then kept whole. */
static uint8_t pack_narrowed(const void *values, size_t width, uint32_t n, bcj_buffer *out) {
    size_t difference_width = find_difference_width(values, width, n);
    uint8_t *at = extend(out, difference_width < width ? BASE_BYTES + n * difference_width : n * width);
    if (at && difference_width >= width) memcpy(at, values, n * width);
    if (!at || difference_width >= width) return 0;
    uint64_t base[BASE_BYTES / sizeof(uint64_t)] = {width == 4 ? bcj_load32(values) : bcj_load64(values)};
    memcpy(at, base, BASE_BYTES);
    narrow(values, width, *base, n, difference_width, at + BASE_BYTES);
    return (uint8_t)difference_width;
}

/* Keeps only the entries that rows have. */
static void pack_coded_strings(const bcj_vector *column, uint32_t n, descriptor *packed, bcj_buffer *out) {
    const bcj_string *entries = column->dictionary->entries;
    uint32_t n_entries = column->dictionary->n_entries, n_uses[MAX_ENTRIES], used[MAX_ENTRIES], numbers[MAX_ENTRIES];
    uint32_t codes[BCJ_BATCH_ROWS];
    memset(n_uses, 0, n_entries * sizeof *n_uses);
    for (size_t i = 0; i < n; i++) n_uses[column->codes[i]] += !column->nulls || !column->nulls[i];
    n_uses[column->codes[0]] += !n_uses[column->codes[0]]; /* a dictionary is never empty */
    coding form = {.flat_bytes = n * sizeof(uint32_t)};
    for (uint32_t e = 0; e < n_entries; e++) {
        numbers[e] = n_uses[e] ? packed->n_entries : 0;
        if (n_uses[e]) used[packed->n_entries++] = e;
        form.flat_bytes += n_uses[e] * entries[e].size;
    }
    size_t start = out->size;
    extend(out, sizeof form);
    packed->end_width = pack_strings(entries, used, packed->n_entries, 0, out);
    form.codes_at = out->size - start;
    bcj_gather_among(numbers, n_entries, sizeof *codes, column->codes, n, codes);
    packed->difference_width = pack_narrowed(codes, sizeof *codes, n, out);
    if (!out->failed) memcpy(out->data + start, &form, sizeof form);
}

static descriptor pack_column(const bcj_vector *column, const uint32_t *rows, uint32_t n, bool narrows, size_t start,
                              bcj_buffer *out) {
    descriptor packed = {.offset = out->size - start, .layout = (uint16_t)column->layout};
    packed.has_nulls = pack_nulls(column->nulls, rows, n, out);
    if (narrows && column->layout == BCJ_LAYOUT_BYTES && column->dictionary &&
        column->dictionary->n_entries <= n / MIN_ROWS_PER_ENTRY) {
        pack_coded_strings(column, n, &packed, out);
        return packed;
    }
    const void *values = column->values;
    uint32_t codes[BCJ_BATCH_ROWS];
    if (column->dictionary) {
        if (rows) bcj_gather(column->codes, sizeof *codes, rows, n, codes);
        rows = rows ? codes : column->codes;
        values = column->dictionary->entries;
    }
    size_t width = bcj_layout_width(column->layout);
    if (column->layout == BCJ_LAYOUT_BYTES)
        packed.end_width = pack_strings(values, rows, n, packed.has_nulls ? start + packed.offset : 0, out);
    else if (narrows && (column->layout == BCJ_LAYOUT_I32 || column->layout == BCJ_LAYOUT_I64)) {
        uint64_t flat[BCJ_BATCH_ROWS];
        if (rows) bcj_gather(values, width, rows, n, flat);
        packed.difference_width = pack_narrowed(rows ? flat : values, width, n, out);
    } else {
        uint8_t *at = extend(out, n * width);
        if (at) copy_rows(values, width, rows, n, at);
    }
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

size_t bcj_block_size(const uint8_t *block) { return ((const header *)block)->size_bytes; }
uint32_t bcj_block_n_rows(const uint8_t *block) { return ((const header *)block)->n_rows; }

static descriptor describe(const uint8_t *block, uint32_t column) {
    assert(column < ((const header *)block)->n_columns);
    return ((const descriptor *)(block + sizeof(header)))[column];
}

static const uint8_t *values_in(const uint8_t *block, descriptor packed) {
    return block + packed.offset + (packed.has_nulls ? padded(bcj_block_n_rows(block)) : 0);
}

size_t bcj_block_wide_size(const uint8_t *block) {
    const header *head = (const header *)block;
    size_t size_bytes = head->size_bytes;
    for (uint32_t c = 0; c < head->n_columns; c++) {
        descriptor packed = describe(block, c);
        const coding *form = (const coding *)values_in(block, packed);
        size_t width = packed.n_entries ? sizeof(uint32_t) : bcj_layout_width(packed.layout);
        if (packed.difference_width) size_bytes += head->n_rows * (width - packed.difference_width);
        if (packed.n_entries) size_bytes += form->flat_bytes - form->codes_at - head->n_rows * width;
    }
    return size_bytes;
}

static void unpack_fixed(const uint8_t *values, descriptor packed, size_t width, size_t n, void *out) {
    if (packed.difference_width) widen(values + BASE_BYTES, packed.difference_width, bcj_load64(values), n, width, out);
    else memcpy(out, values, n * width);
}

static void unpack_strings(const uint8_t *ends, descriptor packed, size_t n, bcj_string *out) {
    const char *bytes = (const char *)ends + padded(n * packed.end_width);
    for (size_t i = 0, start = 0; i < n; i++) {
        size_t end = packed.end_width == 4 ? ((const uint32_t *)ends)[i] : ((const uint64_t *)ends)[i];
        out[i] = (bcj_string){bytes + start, end - start};
        start = end;
    }
}

static void unpack_coded(const uint8_t *block, descriptor packed, bcj_string *entries, uint32_t *codes) {
    const uint8_t *values = values_in(block, packed);
    unpack_strings(values + sizeof(coding), packed, packed.n_entries, entries);
    unpack_fixed(values + ((const coding *)values)->codes_at, packed, sizeof *codes, bcj_block_n_rows(block), codes);
}

static void unpack_values(const uint8_t *block, descriptor packed, void *out) {
    size_t n = bcj_block_n_rows(block);
    if (packed.n_entries) {
        bcj_string entries[MAX_ENTRIES];
        uint32_t codes[BCJ_BATCH_ROWS];
        unpack_coded(block, packed, entries, codes);
        bcj_gather(entries, sizeof *entries, codes, n, out);
    } else if (packed.layout == BCJ_LAYOUT_BYTES) unpack_strings(values_in(block, packed), packed, n, out);
    else unpack_fixed(values_in(block, packed), packed, bcj_layout_width(packed.layout), n, out);
}

static bcj_vector view_nulls(const uint8_t *block, descriptor packed) {
    return (bcj_vector){.layout = packed.layout, .nulls = packed.has_nulls ? block + packed.offset : NULL};
}

bool bcj_block_column(const uint8_t *block, uint32_t column, bcj_arena *scratch, bcj_vector *out) {
    descriptor packed = describe(block, column);
    *out = view_nulls(block, packed);
    out->values = values_in(block, packed);
    if (!packed.difference_width && packed.layout != BCJ_LAYOUT_BYTES) return true;
    void *values = bcj_arena_vector(scratch, bcj_block_n_rows(block), bcj_layout_width(packed.layout));
    if (values) unpack_values(block, packed, values);
    return (out->values = values);
}

bool bcj_block_coded_column(const uint8_t *block, uint32_t column, bcj_arena *scratch, bcj_vector *out) {
    descriptor packed = describe(block, column);
    if (!packed.n_entries) return bcj_block_column(block, column, scratch, out);
    bcj_dictionary *dictionary = bcj_arena_alloc(scratch, sizeof *dictionary);
    bcj_string *entries = bcj_arena_vector(scratch, packed.n_entries, sizeof *entries);
    uint32_t *codes = bcj_arena_vector(scratch, bcj_block_n_rows(block), sizeof *codes);
    if (!dictionary || !entries || !codes) return false;
    unpack_coded(block, packed, entries, codes);
    *dictionary = (bcj_dictionary){bcj_dictionary_new_id(), packed.n_entries, entries};
    *out = view_nulls(block, packed);
    out->dictionary = dictionary;
    out->codes = codes;
    return true;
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
