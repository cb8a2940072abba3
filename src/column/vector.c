#include "column/vector.h"

#include <stdatomic.h>

#include "base/hash.h"

#define NULL_HASH_WORD UINT64_C(0x6a09e667f3bcc909)

static uint32_t ascending[BCJ_BATCH_ROWS + BCJ_PADDING];
static const uint32_t zeros[BCJ_BATCH_ROWS + BCJ_PADDING];

__attribute__((constructor)) static void fill_ascending(void) {
    for (uint32_t i = 0; i < BCJ_BATCH_ROWS; i++) ascending[i] = i;
}

const uint32_t *bcj_rows_ascending(void) { return ascending; }
const uint32_t *bcj_rows_zero(void) { return zeros; }
bcj_string bcj_string_empty(void) { return (bcj_string){(const char *)zeros, 0}; }

uint64_t bcj_dictionary_new_id(void) {
    static _Atomic uint64_t last;
    return ++last;
}

static const void *gathered(const void *values, size_t width, const uint32_t *rows, uint32_t n, bcj_arena *scratch) {
    void *out = bcj_arena_vector(scratch, n, width);
    if (out) bcj_gather(values, width, rows, n, out);
    return out;
}

bool bcj_vector_take(const bcj_vector *vector, const uint32_t *rows, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    *out = *vector;
    if (out->nulls && !(out->nulls = gathered(out->nulls, 1, rows, n, scratch))) return false;
    if (out->dictionary) return (out->codes = gathered(out->codes, sizeof *out->codes, rows, n, scratch));
    return (out->values = gathered(out->values, bcj_layout_width(out->layout), rows, n, scratch));
}

bool bcj_vector_flatten(const bcj_vector *vector, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    *out = *vector;
    if (!out->dictionary) return true;
    size_t width = bcj_layout_width(out->layout);
    void *values = bcj_arena_vector(scratch, n, width);
    if (values) bcj_gather_among(out->dictionary->entries, out->dictionary->n_entries, width, out->codes, n, values);
    *out = (bcj_vector){.layout = out->layout, .nulls = out->nulls, .values = values};
    return values;
}

bool bcj_vector_repeat(bcj_layout layout, bcj_value value, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    size_t width = bcj_layout_width(layout), size = n * width;
    uint8_t *values = bcj_arena_vector(scratch, n, width), *nulls = NULL;
    if (!values || (value.is_null && !(nulls = bcj_arena_vector(scratch, n, 1)))) return false;
    if (nulls) memset(nulls, 1, n);
    bcj_value_store(layout, value, values, 0);
    for (size_t done = width; done < size; done *= 2) memcpy(values + done, values, BCJ_MIN(done, size - done));
    *out = (bcj_vector){.layout = layout, .nulls = nulls, .values = values};
    return true;
}

BCJ_INLINE uint64_t value_word(bcj_layout layout, const void *values, size_t at) {
    switch (layout) {
    case BCJ_LAYOUT_BOOL: return ((const uint8_t *)values)[at];
    case BCJ_LAYOUT_I32: return (uint64_t)(int64_t)((const int32_t *)values)[at];
    case BCJ_LAYOUT_I64: return ((const uint64_t *)values)[at];
    case BCJ_LAYOUT_I128:
        return bcj_hash_combine(bcj_load64((const bcj_int128 *)values + at),
                                bcj_load64((const char *)values + at * 16 + 8));
    case BCJ_LAYOUT_F32: return (uint64_t)bcj_real_order(((const float *)values)[at]);
    case BCJ_LAYOUT_F64: return (uint64_t)bcj_real_order(((const double *)values)[at]);
    default: return bcj_hash_bytes(((const bcj_string *)values)[at].data, ((const bcj_string *)values)[at].size);
    }
}

BCJ_INLINE void words_body(bcj_layout layout, const bcj_vector *vector, uint32_t from, uint32_t n,
                           uint64_t *restrict words) {
    const void *values = vector->dictionary ? vector->dictionary->entries : vector->values;
    if (vector->dictionary)
        for (size_t i = 0; i < n; i++) words[i] = value_word(layout, values, vector->codes[from + i]);
    else
        for (size_t i = 0; i < n; i++) words[i] = value_word(layout, values, from + i);
}

/* For the first `n` of `n_left` strings, whose bytes may lie anywhere. */
BCJ_INLINE void string_words(const bcj_string *strings, size_t n, size_t n_left, uint64_t *words) {
    for (size_t i = 0; i < n; i++) {
        if (i + BCJ_PREFETCH_ROWS < n_left) bcj_string_prefetch(strings[i + BCJ_PREFETCH_ROWS]);
        words[i] = value_word(BCJ_LAYOUT_BYTES, strings, i);
    }
}

/* After a join, neighbouring rows often share an entry. The entries, and their bytes, may lie anywhere. */
static void coded_string_words(const bcj_string *entries, const uint32_t *codes, size_t n, uint64_t *words) {
    for (size_t i = 0; i < n; i++) bcj_string_prefetch(entries[codes[i]]);
    for (size_t i = 0; i < n; i++)
        words[i] = i && codes[i] == codes[i - 1] ? words[i - 1] : value_word(BCJ_LAYOUT_BYTES, entries, codes[i]);
}

BCJ_CLONES void bcj_vector_hash(const bcj_vector *vector, uint32_t n, bool first, uint64_t *hashes) {
    uint64_t words[256], entry_words[BCJ_BATCH_ROWS / 2];
    const bcj_dictionary *dictionary = vector->dictionary;
    bool has_few_strings =
        dictionary && vector->layout == BCJ_LAYOUT_BYTES && dictionary->n_entries <= BCJ_MIN(n, BCJ_COUNT(entry_words));
    for (size_t i = 0; has_few_strings && i < dictionary->n_entries; i++)
        entry_words[i] = value_word(BCJ_LAYOUT_BYTES, dictionary->entries, i);
    for (uint32_t from = 0; from < n; from += BCJ_COUNT(words)) {
        uint32_t step = BCJ_MIN(n - from, (uint32_t)BCJ_COUNT(words));
        switch (vector->layout) {
        case BCJ_LAYOUT_BOOL: words_body(BCJ_LAYOUT_BOOL, vector, from, step, words); break;
        case BCJ_LAYOUT_I32: words_body(BCJ_LAYOUT_I32, vector, from, step, words); break;
        case BCJ_LAYOUT_I64: words_body(BCJ_LAYOUT_I64, vector, from, step, words); break;
        case BCJ_LAYOUT_I128: words_body(BCJ_LAYOUT_I128, vector, from, step, words); break;
        case BCJ_LAYOUT_F32: words_body(BCJ_LAYOUT_F32, vector, from, step, words); break;
        case BCJ_LAYOUT_F64: words_body(BCJ_LAYOUT_F64, vector, from, step, words); break;
        default:
            if (has_few_strings) bcj_gather(entry_words, sizeof *words, vector->codes + from, step, words);
            else if (dictionary) coded_string_words(dictionary->entries, vector->codes + from, step, words);
            else string_words((const bcj_string *)vector->values + from, step, n - from, words);
        }
        const uint8_t *nulls = vector->nulls;
        uint64_t *restrict out = hashes + from;
        if (nulls)
            for (size_t i = 0; i < step; i++) words[i] = nulls[from + i] ? NULL_HASH_WORD : words[i];
        if (first)
            for (size_t i = 0; i < step; i++) out[i] = bcj_hash_word(words[i]);
        else
            for (size_t i = 0; i < step; i++) out[i] = bcj_hash_combine(out[i], words[i]);
    }
}
