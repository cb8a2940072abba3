/* The indexes that need no hashing: the array, the bitmap and the sorted words. */
#include "relation/index.h"

void bcj_bitmap_set(uint64_t *cells, const uint64_t *words, uint32_t n, bool is_shared) {
    /* Keys often come in order, so bits are gathered while they fall in one cell. */
    for (size_t i = 0; i < n;) {
        uint64_t cell = words[i] / 32, bits = 0;
        for (; i < n && words[i] / 32 == cell; i++) bits |= (uint64_t)(words[i] != 0) << words[i] % 32;
        if (i + BCJ_PREFETCH_ROWS < n) BCJ_PREFETCH(&cells[words[i + BCJ_PREFETCH_ROWS] / 32]);
        if (!is_shared) cells[cell] |= bits;
        else if (bits & ~__atomic_load_n(&cells[cell], __ATOMIC_RELAXED))
            __atomic_fetch_or(&cells[cell], bits, __ATOMIC_RELAXED);
    }
}

BCJ_CLONES uint64_t bcj_bitmap_count(const uint64_t *cells, size_t n) {
    uint64_t count = 0;
    for (size_t c = 0; c < n; c++) count += (uint64_t)__builtin_popcountll(cells[c]);
    return count;
}

BCJ_CLONES void bcj_bitmap_rank(const uint64_t *cells, size_t n, uint64_t rank, uint64_t *out) {
    for (size_t c = 0; c < n; c++) {
        out[c] = rank << 32 | cells[c];
        rank += (uint64_t)__builtin_popcountll(cells[c]);
    }
}

/* In steps that any vector unit has. The usual form, with a multiplication, would be compiled to a scalar instruction.
 */
BCJ_INLINE uint32_t count_bits(uint32_t bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    bits = (bits + (bits >> 4)) & 0x0f0f0f0f;
    bits += bits >> 8;
    return (bits + (bits >> 16)) & 63;
}

/* The loads have a loop of their own, so that many are in flight and the arithmetic is done in vectors. */
BCJ_CLONES static void find_in_bitmap(const uint64_t *cells, size_t n_cells, const uint64_t *words, uint32_t n,
                                      uint32_t *restrict entries) {
    _Alignas(64) uint32_t places[1024], shifts[BCJ_COUNT(places)], loaded[BCJ_COUNT(places)][2];
    for (size_t from = 0; from < n; from += BCJ_COUNT(places)) {
        size_t step = BCJ_MIN(n - from, BCJ_COUNT(places));
        for (size_t i = 0; i < step; i++) {
            places[i] = (uint32_t)(words[from + i] / 32);
            shifts[i] = ~(uint32_t)words[from + i] % 32;
        }
        bcj_gather_among(cells, n_cells, sizeof *cells, places, step, loaded);
        for (size_t i = 0; i < step; i++) {
            uint32_t up_to_bit = loaded[i][0] << shifts[i], is_absent = (up_to_bit >> 31) - 1;
            entries[from + i] = (loaded[i][1] + count_bits(up_to_bit) - 1) | is_absent;
        }
    }
}

BCJ_CLONES static void find_in_array(const uint64_t *words, uint32_t n, uint32_t *restrict entries) {
    for (size_t i = 0; i < n; i++) entries[i] = (uint32_t)words[i] - 1;
}

static uint64_t first_not_below(const uint64_t *sorted, uint64_t n, uint64_t word) {
    uint64_t first = 0;
    for (; n > 1; n -= n / 2) first += sorted[first + n / 2 - 1] < word ? n / 2 : 0;
    return first + (n && sorted[first] < word);
}

/* Steps forward while the probe side ascends closely, and searches where it leaps or starts again. */
static void merge(const uint64_t *sorted, uint64_t n_sorted, const uint64_t *words, uint32_t n, uint64_t *cursor,
                  uint32_t *entries) {
    uint64_t at = BCJ_MIN(*cursor, n_sorted);
    for (size_t i = 0; i < n; i++) {
        uint64_t word = words[i];
        if (BCJ_UNLIKELY(at && sorted[at - 1] >= word)) at = first_not_below(sorted, at, word);
        at += (sorted[at] < word) + (sorted[at + 1] < word) + (sorted[at + 2] < word) + (sorted[at + 3] < word);
        if (BCJ_UNLIKELY(sorted[at] < word)) at += first_not_below(sorted + at, n_sorted - at, word);
        entries[i] = (sorted[at] == word) & (at < n_sorted) ? (uint32_t)at : BCJ_NO_ENTRY;
    }
    *cursor = at;
}

void bcj_index_find(const bcj_image_index *index, const void *cells, const uint64_t *words, uint32_t n,
                    uint64_t *cursor, uint32_t *entries) {
    switch (index->kind) {
    case BCJ_INDEX_ARRAY: find_in_array(words, n, entries); break;
    case BCJ_INDEX_BITMAP: find_in_bitmap(cells, bcj_bitmap_size(index) / sizeof(uint64_t), words, n, entries); break;
    case BCJ_INDEX_TABLE: bcj_buckets_find(index, cells, words, n, entries); break;
    case BCJ_INDEX_SORTED: merge(cells, index->n_distinct, words, n, cursor, entries); break;
    }
}
