/* The indexes that need no hashing: the array, the bitmap and the sorted words. */
#include "relation/index.h"

void bcj_bitmap_set(uint64_t *cells, const uint32_t *words, uint32_t n, bool is_shared) {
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
        rank += (uint64_t)__builtin_popcountll(cells[c]);
        out[c] = rank << 32 | cells[c];
    }
}

/* Writes a flag for each word, or else its entry. */
BCJ_INLINE void look_up(const uint64_t *cells, uint32_t word, size_t i, uint8_t *restrict flags,
                        uint32_t *restrict entries) {
    const uint8_t *cell = (const uint8_t *)(cells + word / 32);
    uint32_t from_bit = bcj_load32(cell) >> word % 32;
    if (flags) flags[i] = from_bit & 1;
    else entries[i] = (bcj_load32(cell + 4) - (uint32_t)__builtin_popcount(from_bit)) | ((from_bit & 1) - 1);
}

BCJ_INLINE void look_up_all(const bcj_image_index *index, const uint64_t *cells, const uint32_t *words, size_t n,
                            uint8_t *restrict flags, uint32_t *restrict entries) {
    size_t i = 0, n_prefetching = bcj_bitmap_size(index) > BCJ_CACHED_BYTES / 4 ? n - BCJ_MIN(n, BCJ_PREFETCH_ROWS) : 0;
#pragma GCC unroll 4
    for (; i < n_prefetching; i++) {
        BCJ_PREFETCH(cells + words[i + BCJ_PREFETCH_ROWS] / 32);
        look_up(cells, words[i], i, flags, entries);
    }
#pragma GCC unroll 8
    for (; i < n; i++) look_up(cells, words[i], i, flags, entries);
}

BCJ_CLONES __attribute__((nonnull)) void bcj_bitmap_test(const bcj_image_index *index, const uint64_t *cells,
                                                         const uint32_t *words, uint32_t n, uint8_t *flags) {
    look_up_all(index, cells, words, n, flags, NULL);
}

BCJ_CLONES static void find_in_bitmap(const bcj_image_index *index, const uint64_t *cells, const uint32_t *words,
                                      uint32_t n, uint32_t *entries) {
    look_up_all(index, cells, words, n, NULL, entries);
}

BCJ_CLONES static void find_in_array(const uint32_t *words, uint32_t n, uint32_t *restrict entries) {
    for (size_t i = 0; i < n; i++) entries[i] = words[i] - 1;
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

void bcj_index_find(const bcj_image_index *index, const void *cells, const void *words, uint32_t n, uint64_t *cursor,
                    uint32_t *entries) {
    switch (index->kind) {
    case BCJ_INDEX_ARRAY: find_in_array(words, n, entries); break;
    case BCJ_INDEX_BITMAP: find_in_bitmap(index, cells, words, n, entries); break;
    case BCJ_INDEX_TABLE: bcj_buckets_find(index, cells, words, n, entries); break;
    case BCJ_INDEX_SORTED: merge(cells, index->n_distinct, words, n, cursor, entries); break;
    }
}
