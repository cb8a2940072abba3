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

BCJ_CLONES static uint32_t find_span(const uint32_t *places, size_t n, uint32_t *first) {
    uint32_t least = UINT32_MAX, greatest = 0;
    for (size_t i = 0; i < n; i++) {
        least = BCJ_MIN(least, places[i]);
        greatest = BCJ_MAX(greatest, places[i]);
    }
    *first = least;
    return greatest - least + 1;
}

void bcj_bloom_add(bcj_bloom filter, const void *words, size_t width, uint32_t n, bool is_shared) {
    uint32_t places[BCJ_BATCH_ROWS], masks[2 * BCJ_BATCH_ROWS];
    if (!n) return;
    locate_words(filter.n_cells, words, width, n, places, masks);
    uint32_t first, span = find_span(places, n, &first);
    if (is_shared && span < n) {
        /* An atomic operation costs as much as ten others, so words that share cells are put together first. */
        uint64_t cells[BCJ_BATCH_ROWS];
        memset(cells, 0, span * sizeof *cells);
        for (size_t i = 0; i < n; i++) cells[places[i] - first] |= bcj_load64(masks + 2 * i);
        for (size_t c = 0; c < span; c++) __atomic_fetch_or(&filter.cells[first + c], cells[c], __ATOMIC_RELAXED);
        return;
    }
    for (size_t i = 0; i < n; i++) {
        if (is_shared) __atomic_fetch_or(&filter.cells[places[i]], bcj_load64(masks + 2 * i), __ATOMIC_RELAXED);
        else filter.cells[places[i]] |= bcj_load64(masks + 2 * i);
    }
}

BCJ_CLONES void bcj_bloom_test(bcj_bloom filter, const void *words, size_t width, uint32_t n, uint8_t *restrict flags) {
    _Alignas(64) uint32_t places[STEP], masks[2 * STEP];
    _Alignas(64) uint64_t cells[STEP];
    for (size_t from = 0; from < n; from += STEP) {
        size_t step = BCJ_MIN(n - from, STEP);
        locate_words(filter.n_cells, (const uint8_t *)words + from * width, width, step, places, masks);
        bcj_gather_among(filter.cells, filter.n_cells, sizeof *cells, places, step, cells);
        for (size_t i = 0; i < step; i++) flags[from + i] = !(bcj_load64(masks + 2 * i) & ~cells[i]);
    }
}
