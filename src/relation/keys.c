#include "relation/keys.h"

#include "base/hash.h"
#include "relation/columns.h"

#define NULL_WORD UINT64_C(0xbb67ae8584caa73b)

static bool is_packable(const bcj_image_column *column) {
    return column->layout == BCJ_LAYOUT_BYTES ? column->has_stems || column->code_width
                                              : column->layout != BCJ_LAYOUT_I128;
}
BCJ_INLINE uint64_t span_of(const bcj_image_column *column) { return (uint64_t)column->high - (uint64_t)column->low; }

void bcj_keys_plan(bcj_image_column *columns, bcj_image_index *index) {
    bcj_uint128 n_words = 1;
    for (uint32_t k = 0; k < index->keys.n_columns && !index->is_hashed; k++) {
        bcj_image_column *column = &columns[index->keys.first_column + k];
        column->multiplier = (uint64_t)n_words;
        n_words *= (bcj_uint128)span_of(column) + 1 + (column->null_safe && column->has_nulls);
        index->is_hashed = !is_packable(column) || n_words > UINT64_MAX;
    }
    index->max_word = index->is_hashed ? UINT64_MAX : (uint64_t)n_words;
    for (uint32_t k = 0; k < index->keys.n_columns; k++) {
        bcj_image_column *column = &columns[index->keys.first_column + k];
        column->is_stored = index->is_hashed;
        column->is_numbered = !index->is_hashed && column->layout == BCJ_LAYOUT_BYTES && !column->has_stems;
    }
}

static void number_strings(const bcj_string_set *numbering, const bcj_string *strings, uint32_t n, uint32_t *numbers) {
    for (size_t i = 0; i < n; i++) numbers[i] = bcj_string_set_find(numbering, strings[i]);
}

bool bcj_keys_number(const bcj_string_set *numbering, bcj_known_numbers *known, uint32_t n, bcj_arena *scratch,
                     bcj_vector *key) {
    const bcj_dictionary *dictionary = key->dictionary;
    uint32_t *numbers = bcj_arena_vector(scratch, n, sizeof *numbers);
    if (!numbers) return false;
    if (dictionary && dictionary->id != known->dictionary_id &&
        dictionary->n_entries <= BCJ_LEARNED_ENTRIES_PER_ROW * n) {
        known->numbers.budget = scratch->budget;
        uint32_t *learned = (uint32_t *)bcj_buffer_reserve(&known->numbers, dictionary->n_entries * sizeof *learned);
        if (!learned) return false;
        number_strings(numbering, dictionary->entries, dictionary->n_entries, learned);
        known->dictionary_id = dictionary->id;
    }
    if (dictionary && dictionary->id == known->dictionary_id)
        bcj_gather(known->numbers.data, sizeof *numbers, key->codes, n, numbers);
    else if (bcj_vector_flatten(key, n, scratch, key)) number_strings(numbering, key->values, n, numbers);
    else return false;
    *key = (bcj_vector){.layout = BCJ_LAYOUT_I32, .nulls = key->nulls, .values = numbers};
    return true;
}

BCJ_INLINE int64_t order_at(bcj_layout layout, const void *values, size_t i) {
    switch (layout) {
    case BCJ_LAYOUT_BOOL: return ((const uint8_t *)values)[i];
    case BCJ_LAYOUT_I32: return ((const int32_t *)values)[i];
    case BCJ_LAYOUT_I64: return ((const int64_t *)values)[i];
    case BCJ_LAYOUT_F32: return bcj_real_order(((const float *)values)[i]);
    case BCJ_LAYOUT_F64: return bcj_real_order(((const double *)values)[i]);
    case BCJ_LAYOUT_I128: {
        bcj_int128 wide = ((const bcj_int128 *)values)[i];
        return wide > INT64_MAX ? INT64_MAX : wide < INT64_MIN ? INT64_MIN : (int64_t)wide;
    }
    default: {
        bcj_string string = ((const bcj_string *)values)[i];
        uint64_t prefix = __builtin_bswap64(bcj_load64(string.data));
        if (string.size < 8) prefix &= ~(UINT64_MAX >> (8 * string.size));
        return (int64_t)(prefix ^ UINT64_C(1) << 63);
    }
    }
}

BCJ_CLONES void bcj_keys_order(const bcj_vector *flat, uint32_t n, int64_t *restrict out) {
    const void *values = flat->values;
    bcj_layout layout = flat->layout;
    if (layout == BCJ_LAYOUT_I32)
        for (size_t i = 0; i < n; i++) out[i] = order_at(BCJ_LAYOUT_I32, values, i);
    else if (layout == BCJ_LAYOUT_I64) memcpy(out, values, n * sizeof *out);
    else
        for (size_t i = 0; i < n; i++) out[i] = order_at(layout, values, i);
}

BCJ_CLONES void bcj_keys_bounds(const bcj_vector *flat, int64_t open, uint32_t n, int64_t *restrict out) {
    if (!flat) {
        for (size_t i = 0; i < n; i++) out[i] = open;
        return;
    }
    bcj_keys_order(flat, n, out);
    const uint8_t *nulls = flat->nulls;
    if (nulls)
        for (size_t i = 0; i < n; i++) out[i] ^= (out[i] ^ ~open) & -(int64_t)nulls[i];
}

/* Adds the key's digit to the words. The constant arguments make a vector loop of each case. */
BCJ_INLINE void pack_digits(bcj_layout layout, size_t width, bool is_first, const bcj_image_column *column,
                            const void *values, const uint8_t *nulls, uint32_t n, void *restrict words) {
    uint64_t low = (uint64_t)column->low, span = span_of(column), multiplier = is_first ? 1 : column->multiplier;
    uint32_t null_matches = column->null_safe && column->has_nulls;
    for (size_t i = 0; i < n; i++) {
        uint64_t offset = (uint64_t)order_at(layout, values, i) - low,
                 word = is_first ? 1 : bcj_word_at(words, width, i);
        uint32_t is_within = layout == BCJ_LAYOUT_I32 ? (uint32_t)offset <= (uint32_t)span : offset <= span;
        uint32_t is_null = nulls ? nulls[i] : 0, matches = (is_within & ~is_null) | (is_null & null_matches);
        if (width == 4) {
            uint32_t digit = is_null ? (uint32_t)span + 1 : (uint32_t)offset, narrow = (uint32_t)word;
            ((uint32_t *)words)[i] = (narrow + digit * (uint32_t)multiplier) & -(matches & (narrow != 0));
        } else
            ((uint64_t *)words)[i] =
                (word + (is_null ? span + 1 : offset) * multiplier) & -(uint64_t)(matches & (word != 0));
    }
}

BCJ_INLINE void pack_width(bcj_layout layout, size_t width, const bcj_image_column *column, const bcj_vector *key,
                           bool is_first, uint32_t n, void *words) {
    if (is_first && !key->nulls) pack_digits(layout, width, true, column, key->values, NULL, n, words);
    else if (is_first) pack_digits(layout, width, true, column, key->values, key->nulls, n, words);
    else if (!key->nulls) pack_digits(layout, width, false, column, key->values, NULL, n, words);
    else pack_digits(layout, width, false, column, key->values, key->nulls, n, words);
}

BCJ_INLINE void pack_layout(bcj_layout layout, const bcj_image_column *column, const bcj_vector *key, bool is_first,
                            size_t width, uint32_t n, void *words) {
    if (width == 4) pack_width(layout, 4, column, key, is_first, n, words);
    else pack_width(layout, 8, column, key, is_first, n, words);
}

BCJ_CLONES static void pack(const bcj_image_column *column, const bcj_vector *key, bool is_first, size_t width,
                            uint32_t n, void *words) {
    if (key->layout == BCJ_LAYOUT_I32) pack_layout(BCJ_LAYOUT_I32, column, key, is_first, width, n, words);
    else if (key->layout == BCJ_LAYOUT_I64) pack_layout(BCJ_LAYOUT_I64, column, key, is_first, width, n, words);
    else {
        int64_t orders[BCJ_BATCH_ROWS];
        if (column->has_stems) bcj_affixes_stems(&column->affixes, key->values, n, orders);
        else bcj_keys_order(key, n, orders);
        pack_layout(BCJ_LAYOUT_I64, column, &(bcj_vector){.nulls = key->nulls, .values = orders}, is_first, width, n,
                    words);
    }
}

BCJ_INLINE uint64_t hash_at(const bcj_vector *key, bcj_layout layout, uint64_t seed, size_t i) {
    if (layout == BCJ_LAYOUT_I128)
        return XXH3_64bits_withSeed((const bcj_int128 *)key->values + i, sizeof(bcj_int128), seed);
    if (layout != BCJ_LAYOUT_BYTES) return bcj_hash_word((uint64_t)order_at(layout, key->values, i) + seed);
    bcj_string string = ((const bcj_string *)key->values)[i];
    return XXH3_64bits_withSeed(string.data, string.size, seed);
}

/* Words are odd, or 0 where the row cannot match. */
__attribute__((flatten)) static void hash_column(const bcj_image_column *column, bcj_vector key, bool is_first,
                                                 uint64_t seed, uint32_t n, uint64_t *words) {
    uint64_t own[BCJ_BATCH_ROWS], *restrict hashes = is_first ? words : own;
    if (key.layout == BCJ_LAYOUT_BYTES && !seed) /* nearly always, and then the seed costs nothing */
        for (size_t i = 0; i < n; i++) hashes[i] = hash_at(&key, BCJ_LAYOUT_BYTES, 0, i) | 1;
    else
        for (size_t i = 0; i < n; i++) hashes[i] = hash_at(&key, key.layout, seed, i) | 1;
    uint64_t null_word = column->null_safe ? NULL_WORD : 0;
    for (size_t i = 0; key.nulls && i < n; i++) hashes[i] ^= (hashes[i] ^ null_word) & -(uint64_t)key.nulls[i];
    for (size_t i = 0; !is_first && i < n; i++) {
        uint64_t both = (words[i] ^ words[i] >> 29) * BCJ_GOLDEN_RATIO + hashes[i];
        words[i] = (both | 1) & -(words[i] & hashes[i] & 1);
    }
}

bool bcj_keys_to_words(const bcj_image_header *header, const bcj_image_index *index, const bcj_vector *keys, uint32_t n,
                       bcj_arena *scratch, void *words) {
    const bcj_image_column *columns = bcj_image_columns(header) + index->keys.first_column;
    if (!index->keys.n_columns)
        for (size_t i = 0; i < n; i++) bcj_word_put(words, index->word_width, i, 1);
    for (uint32_t k = 0; k < index->keys.n_columns; k++) {
        bcj_vector flat;
        if (!bcj_vector_flatten(&keys[k], n, scratch, &flat)) return false;
        if (index->is_hashed) hash_column(&columns[k], flat, k == 0, header->seed, n, words);
        else pack(&columns[k], &flat, k == 0, index->word_width, n, words);
    }
    return true;
}

BCJ_CLONES uint32_t bcj_keys_count_matchable(const bcj_image_index *index, const void *words, uint32_t n) {
    uint32_t count = 0;
    for (size_t i = 0, width = index->word_width; i < n; i++) count += bcj_word_at(words, width, i) != 0;
    return count;
}

static bool values_equal(const bcj_vector *a, const bcj_vector *b, size_t i) {
    if (a->layout == BCJ_LAYOUT_I128) return ((const bcj_int128 *)a->values)[i] == ((const bcj_int128 *)b->values)[i];
    return order_at(a->layout, a->values, i) == order_at(a->layout, b->values, i);
}

BCJ_CLONES static uint32_t withdraw_unequal(const bcj_vector *key, const bcj_vector *stored, size_t n,
                                            uint32_t *restrict entries) {
    uint8_t equal[BCJ_BATCH_ROWS];
    const bcj_string *asked = key->values, *kept = stored->values;
    if (key->layout == BCJ_LAYOUT_BYTES)
        for (size_t i = 0; i < n; i++) {
            bcj_string_prefetch(kept[BCJ_MIN(i + BCJ_PREFETCH_ROWS, n - 1)]);
            equal[i] = bcj_string_same(asked[i], kept[i]);
        }
    else
        for (size_t i = 0; i < n; i++) equal[i] = values_equal(key, stored, i);
    const uint8_t *none = (const uint8_t *)bcj_rows_zero();
    const uint8_t *nulls = key->nulls ? key->nulls : none, *stored_nulls = stored->nulls ? stored->nulls : none;
    for (size_t i = 0; i < n; i++) equal[i] = (nulls[i] ^ stored_nulls[i] ^ 1) & (nulls[i] | equal[i]);
    uint32_t n_withdrawn = 0;
    for (size_t i = 0; i < n; i++) {
        uint32_t entry = entries[i] | (equal[i] - 1U);
        n_withdrawn += entry != entries[i];
        entries[i] = entry;
    }
    return n_withdrawn;
}

bool bcj_keys_verify(const bcj_image_header *header, const bcj_image_index *index, const bcj_vector *keys, uint32_t n,
                     bcj_arena *scratch, uint32_t *entries, uint32_t *n_withdrawn) {
    uint32_t *rows = bcj_arena_vector(scratch, n, sizeof *rows);
    if (!rows) return false;
    for (size_t i = 0; i < n; i++) rows[i] = entries[i] == BCJ_NO_ENTRY ? 0 : entries[i];
    if (index->starts)
        bcj_gather_among(bcj_image_at(header, index->starts), index->n_entries, sizeof *rows, rows, n, rows);
    if (index->rows) bcj_gather(bcj_image_at(header, index->rows), sizeof *rows, rows, n, rows);
    *n_withdrawn = 0;
    for (uint32_t k = 0; k < index->keys.n_columns; k++) {
        bcj_vector key, stored;
        if (!bcj_vector_flatten(&keys[k], n, scratch, &key) ||
            !bcj_column_read(header, index->keys.first_column + k, NULL, rows, n, scratch, &stored))
            return false;
        *n_withdrawn += withdraw_unequal(&key, &stored, n, entries);
    }
    return true;
}
