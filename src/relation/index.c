/* The indexes that need no hashing: the array, the bitmap and the sorted words. */
#include "relation/index.h"

void bcj_bitmap_set(uint64_t *cells, const uint64_t *words, uint32_t n, bool is_shared) {
    /* Keys often come in order, so bits are gathered while they fall in one cell. */
    for (size_t i = 0; i < n;) {
        uint64_t cell = words[i] / 32, bits = 0;
        for (; i < n && words[i] / 32 == cell; i++) bits |= (uint64_t)(words[i] != 0) << words[i] % 32;
        if (i + 16 < n) __builtin_prefetch(&cells[words[i + 16] / 32], 1);
        if (!is_shared) cells[cell] |= bits;
        else if (bits & ~__atomic_load_n(&cells[cell], __ATOMIC_RELAXED))
            __atomic_fetch_or(&cells[cell], bits, __ATOMIC_RELAXED);
    }
}

BCJ_CLONES uint64_t bcj_bitmap_rank(const bcj_image_index *index, uint64_t *cells) {
    uint64_t rank = 0;
    for (size_t c = 0, n = bcj_bitmap_size(index) / sizeof *cells; c < n; c++) {
        uint64_t bits = cells[c];
        cells[c] = rank << 32 | bits;
        rank += (uint64_t)__builtin_popcountll(bits);
    }
    return rank;
}

BCJ_CLONES static void find_in_bitmap(const uint64_t *cells, const uint64_t *words, uint32_t n,
                                      uint32_t *restrict entries) {
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i++) {
        uint64_t cell = cells[words[i] / 32];
        uint32_t up_to_bit = (uint32_t)cell << (~words[i] % 32), is_absent = (up_to_bit >> 31) - 1;
        entries[i] = ((uint32_t)(cell >> 32) + (uint32_t)__builtin_popcount(up_to_bit) - 1) | is_absent;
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
    case BCJ_INDEX_BITMAP: find_in_bitmap(cells, words, n, entries); break;
    case BCJ_INDEX_TABLE: bcj_buckets_find(index, cells, words, n, entries); break;
    case BCJ_INDEX_SORTED: merge(cells, index->n_distinct, words, n, cursor, entries); break;
    }
}
