#include "relation/columns.h"

#include "relation/keys.h"

uint64_t bcj_column_add_string(const bcj_image_header *header, bcj_string string, bcj_string_place *place) {
    place->next_byte += bcj_stored_string_size(string.size);
    uint64_t offset = place->next_byte - string.size, size = string.size;
    if (size >= BCJ_LONG_STRING) memcpy(bcj_image_at(header, offset - 8), &size, 8);
    memcpy(bcj_image_at(header, offset), string.data, size);
    return offset << 24 | BCJ_MIN(size, BCJ_LONG_STRING);
}

/* Copies the low `width` bytes of values that lie `stride` apart. */
BCJ_INLINE void scatter_body(bcj_image_header form, const uint8_t *values, size_t stride, size_t width,
                             const uint32_t *rows, uint32_t n, uint8_t *out) {
    for (size_t i = 0; i < n; i++) {
        if (i + BCJ_PREFETCH_ROWS < n)
            BCJ_PREFETCH(out + bcj_image_row_offset(&form, width, rows[i + BCJ_PREFETCH_ROWS]));
        if (rows[i] != BCJ_NO_ENTRY)
            memcpy(out + bcj_image_row_offset(&form, width, rows[i]), values + i * stride, width);
    }
}

static void scatter(const bcj_image_header *header, const void *values, size_t stride, size_t width,
                    const uint32_t *rows, uint32_t n, uint64_t offset) {
    uint8_t *out = bcj_image_at(header, offset);
    switch (width) {
    case 1: scatter_body(*header, values, stride, 1, rows, n, out); break;
    case 2: scatter_body(*header, values, stride, 2, rows, n, out); break;
    case 4: scatter_body(*header, values, stride, 4, rows, n, out); break;
    case 8: scatter_body(*header, values, stride, 8, rows, n, out); break;
    default: scatter_body(*header, values, stride, 16, rows, n, out);
    }
}

static void number_coded_strings(const bcj_string_set *distinct, const bcj_vector *coded, uint32_t n,
                                 uint64_t *numbers) {
    uint64_t of_entries[BCJ_BATCH_ROWS];
    uint32_t e = 0;
    do of_entries[e] = bcj_string_set_find(distinct, ((const bcj_string *)coded->dictionary->entries)[e]);
    while (++e < coded->dictionary->n_entries);
    bcj_gather_among(of_entries, e, sizeof *numbers, coded->codes, n, numbers);
}

void bcj_column_write(const bcj_image_header *header, uint32_t column, const bcj_vector *vector, const uint32_t *rows,
                      uint32_t n, bcj_string_place *place) {
    const bcj_image_column *stored = &bcj_image_columns(header)[column];
    const uint8_t *nulls = vector->nulls ? vector->nulls : (const uint8_t *)bcj_rows_zero();
    if (vector->nulls) scatter(header, nulls, 1, 1, rows, n, stored->nulls);
    uint64_t words[BCJ_BATCH_ROWS];
    if (vector->layout == BCJ_LAYOUT_BYTES) {
        const bcj_dictionary *dictionary = vector->dictionary;
        const bcj_string *strings = dictionary ? dictionary->entries : vector->values;
        if (dictionary && stored->code_width) number_coded_strings(place->distinct, vector, n, words);
        else
            for (size_t i = 0; i < n; i++) {
                bcj_string string = strings[dictionary ? vector->codes[i] : i];
                if (nulls[i] || rows[i] == BCJ_NO_ENTRY) words[i] = 0;
                else if (stored->code_width) words[i] = bcj_string_set_find(place->distinct, string);
                else words[i] = bcj_column_add_string(header, string, place);
            }
    } else if (stored->code_width) {
        bcj_keys_order(vector, n, (int64_t *)words);
        for (size_t i = 0; i < n; i++) words[i] = nulls[i] ? 0 : words[i] - (uint64_t)stored->low;
    } else {
        size_t width = bcj_layout_width(vector->layout);
        scatter(header, vector->values, width, width, rows, n, stored->values);
        return;
    }
    if (stored->code_width) scatter(header, words, 8, stored->code_width, rows, n, stored->codes);
    else scatter(header, words, 8, 8, rows, n, stored->values);
}

BCJ_CLONES static void locate_records(const bcj_image_header *header, const uint32_t *rows, uint32_t n,
                                      size_t *restrict offsets) {
    uint32_t shift = header->group_shift, group_bytes = header->group_bytes, record_bytes = header->record_bytes;
    bcj_image_header form = {.group_shift = shift, .group_bytes = group_bytes, .record_bytes = record_bytes};
    for (size_t i = 0; i < n; i++) offsets[i] = bcj_image_row_offset(&form, 0, rows[i]);
}

/* Records that are not far have just been looked up. A batch has more pages than the processor remembers the addresses
 * of, so the latest go first. */
BCJ_INLINE void fetch_body(const uint8_t *fields, const size_t *offsets, size_t width, bool is_far, uint32_t n,
                           uint8_t *restrict out) {
#pragma GCC unroll 4
    for (size_t step = 0; step < n; step++) {
        size_t i = is_far ? step : n - 1 - step;
        if (is_far) BCJ_PREFETCH(fields + offsets[i + BCJ_PREFETCH_ROWS]);
        memcpy(out + i * width, fields + offsets[i], width);
    }
}

static void *fetch(const bcj_image_header *header, uint64_t offset, size_t width, const uint32_t *rows, uint32_t n,
                   bcj_arena *scratch) {
    const uint8_t *values = bcj_image_at(header, offset);
    uint8_t *out = bcj_arena_vector(scratch, n, width);
    if (out && !header->record_bytes) bcj_gather_among(values, header->n_slots, width, rows, n, out);
    if (!out || !header->record_bytes) return out;
    size_t offsets[BCJ_BATCH_ROWS + BCJ_PREFETCH_ROWS];
    locate_records(header, rows, n, offsets);
    memset(offsets + n, 0, BCJ_PREFETCH_ROWS * sizeof *offsets);
    bool is_far = !header->group_shift;
    switch (width) {
    case 1: fetch_body(values, offsets, 1, is_far, n, out); break;
    case 2: fetch_body(values, offsets, 2, is_far, n, out); break;
    case 4: fetch_body(values, offsets, 4, is_far, n, out); break;
    case 8: fetch_body(values, offsets, 8, is_far, n, out); break;
    default: fetch_body(values, offsets, 16, is_far, n, out);
    }
    return out;
}

BCJ_INLINE void widen_body(const void *codes, size_t code_width, uint64_t base, uint32_t n, size_t width,
                           void *restrict out) {
    for (size_t i = 0; i < n; i++) {
        uint64_t code = code_width == 1   ? ((const uint8_t *)codes)[i]
                        : code_width == 2 ? ((const uint16_t *)codes)[i]
                                          : ((const uint32_t *)codes)[i];
        if (width == 4) ((uint32_t *)out)[i] = (uint32_t)(base + code);
        else ((uint64_t *)out)[i] = base + code;
    }
}

BCJ_CLONES static void widen(const void *codes, size_t code_width, uint64_t base, uint32_t n, size_t width, void *out) {
    if (width == 4 && code_width == 1) widen_body(codes, 1, base, n, 4, out);
    else if (width == 4 && code_width == 2) widen_body(codes, 2, base, n, 4, out);
    else if (width == 4) widen_body(codes, 4, base, n, 4, out);
    else if (code_width == 1) widen_body(codes, 1, base, n, 8, out);
    else if (code_width == 2) widen_body(codes, 2, base, n, 8, out);
    else widen_body(codes, 4, base, n, 8, out);
}

/* Each row's code plus `base`, `width` bytes wide. */
static void *read_codes(const bcj_image_header *header, const bcj_image_column *stored, uint64_t base, size_t width,
                        const uint32_t *rows, uint32_t n, bcj_arena *scratch) {
    size_t code_width = stored->is_row_number ? sizeof *rows : stored->code_width;
    const void *codes = stored->is_row_number ? rows : fetch(header, stored->codes, code_width, rows, n, scratch);
    void *out = codes ? bcj_arena_vector(scratch, n, width) : NULL;
    if (out) widen(codes, code_width, base, n, width, out);
    return out;
}

static bool read_strings(const bcj_image_header *header, const bcj_image_column *stored,
                         const bcj_dictionary *dictionary, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                         bcj_vector *out) {
    const uint32_t *codes = stored->code_width ? read_codes(header, stored, 0, 4, rows, n, scratch) : rows;
    if (!codes) return false;
    if (dictionary) {
        out->dictionary = dictionary;
        out->codes = codes;
        return true;
    }
    uint64_t *references = stored->code_width ? bcj_arena_vector(scratch, n, sizeof *references)
                                              : fetch(header, stored->values, sizeof *references, rows, n, scratch);
    bcj_string *strings = bcj_arena_vector(scratch, n, sizeof *strings);
    if (!references || !strings) return false;
    if (stored->code_width) bcj_gather(bcj_image_at(header, stored->values), sizeof *references, codes, n, references);
    for (size_t i = 0; i < n; i++) {
        strings[i] = bcj_image_string(header, references[i]);
        bcj_string_prefetch(strings[i]);
    }
    out->values = strings;
    return true;
}

bool bcj_column_read(const bcj_image_header *header, uint32_t column, const bcj_dictionary *dictionary,
                     const uint32_t *rows, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    const bcj_image_column *stored = &bcj_image_columns(header)[column];
    *out = (bcj_vector){.layout = stored->layout};
    if (stored->has_nulls && !(out->nulls = fetch(header, stored->nulls, 1, rows, n, scratch))) return false;
    if (stored->layout == BCJ_LAYOUT_BYTES) return read_strings(header, stored, dictionary, rows, n, scratch, out);
    size_t width = bcj_layout_width(stored->layout);
    out->values = stored->code_width || stored->is_row_number
                      ? read_codes(header, stored, (uint64_t)stored->low, width, rows, n, scratch)
                      : fetch(header, stored->values, width, rows, n, scratch);
    return out->values;
}
