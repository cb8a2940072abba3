#include "relation/bloom.h"

#include "relation/words.h"

#define STEP 1024

/* A word's cell follows its bucket in a hash table, so filling a filter from one runs through both in order. Each half
 * of the cell gets two bits. */
BCJ_INLINE void locate(uint32_t n_cells, const void *words, size_t width, size_t n, uint32_t *restrict places,
                       uint32_t *restrict masks) {
    for (size_t i = 0; i < n; i++) {
        uint64_t word = bcj_word_at(words, width, i);
        uint32_t hash = bcj_word_hash(word), bits = ((hash ^ hash >> 16) + (uint32_t)(word >> 32)) * 0x27d4eb2fU;
        places[i] = bcj_word_place(hash, n_cells);
        masks[2 * i] = 1U << (bits >> 27) | 1U << (bits >> 22 & 31);
        masks[2 * i + 1] = 1U << (bits >> 17 & 31) | 1U << (bits >> 12 & 31);
    }
}

BCJ_CLONES static void locate_words(uint32_t n_cells, const void *words, size_t width, size_t n, uint32_t *places,
                                    uint32_t *masks) {
    if (width == 4) locate(n_cells, words, 4, n, places, masks);
    else locate(n_cells, words, 8, n, places, masks);
}

void bcj_bloom_add(bcj_bloom filter, const void *words, size_t width, uint32_t n, bool is_shared) {
    uint32_t places[BCJ_BATCH_ROWS], masks[2 * BCJ_BATCH_ROWS];
    locate_words(filter.n_cells, words, width, n, places, masks);
    for (size_t i = 0; i < n; i++) {
        if (is_shared) __atomic_fetch_or(&filter.cells[places[i]], bcj_load64(masks + 2 * i), __ATOMIC_RELAXED);
        else filter.cells[places[i]] |= bcj_load64(masks + 2 * i);
    }
}

BCJ_INLINE void test_cells(const uint64_t *cells, bool is_far, const uint32_t *places, const uint32_t *masks, size_t n,
                           uint8_t *restrict flags) {
    for (size_t i = 0; is_far && i < BCJ_PREFETCH_ROWS; i++) BCJ_PREFETCH(cells + places[i]);
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i++) {
        if (is_far) BCJ_PREFETCH(cells + places[i + BCJ_PREFETCH_ROWS]);
        flags[i] = !(bcj_load64(masks + 2 * i) & ~cells[places[i]]);
    }
}

BCJ_CLONES void bcj_bloom_test(bcj_bloom filter, const void *words, size_t width, uint32_t n, uint8_t *flags) {
    _Alignas(64) uint32_t places[STEP + BCJ_PREFETCH_ROWS], masks[2 * STEP];
    for (size_t from = 0; from < n; from += STEP) {
        size_t step = BCJ_MIN(n - from, STEP);
        locate_words(filter.n_cells, (const uint8_t *)words + from * width, width, step, places, masks);
        memset(places + step, 0, BCJ_PREFETCH_ROWS * sizeof *places);
        if (filter.n_cells > BCJ_CACHED_BYTES / sizeof *filter.cells)
            test_cells(filter.cells, true, places, masks, step, flags + from);
        else test_cells(filter.cells, false, places, masks, step, flags + from);
    }
}
