#include "relation/bloom.h"

#include "base/hash.h"
#include "column/vector.h"

/* A word's cell follows its bucket in a hash table, so filling a filter from one runs through both in order. */
BCJ_INLINE void filter_places(uint32_t n_places, const uint64_t *words, size_t n, uint32_t *restrict places,
                              uint64_t *restrict masks) {
    for (size_t i = 0; i < n; i++) {
        uint64_t hash = bcj_hash_word(words[i]), one = words[i] != 0;
        places[i] = bcj_hash_reduce(hash, n_places);
        masks[i] = one << (hash & 63) | one << (hash >> 6 & 63) | one << (hash >> 12 & 63) | one << (hash >> 18 & 63);
    }
}

BCJ_CLONES void bcj_bloom_add(bcj_bloom filter, const uint64_t *words, uint32_t n, bool is_shared) {
    uint32_t places[BCJ_BATCH_ROWS];
    uint64_t masks[BCJ_BATCH_ROWS];
    filter_places(filter.n_cells, words, n, places, masks);
    if (is_shared)
        for (size_t i = 0; i < n; i++) __atomic_fetch_or(&filter.cells[places[i]], masks[i], __ATOMIC_RELAXED);
    else
        for (size_t i = 0; i < n; i++) filter.cells[places[i]] |= masks[i];
}

BCJ_CLONES void bcj_bloom_test(bcj_bloom filter, const uint64_t *words, uint32_t n, uint8_t *restrict flags) {
    uint32_t places[1024];
    uint64_t masks[BCJ_COUNT(places)], loaded[BCJ_COUNT(places)];
    for (size_t from = 0; from < n; from += BCJ_COUNT(places)) {
        size_t step = BCJ_MIN(n - from, BCJ_COUNT(places));
        filter_places(filter.n_cells, words + from, step, places, masks);
        bcj_gather_among(filter.cells, filter.n_cells, sizeof *filter.cells, places, step, loaded);
        for (size_t i = 0; i < step; i++) flags[from + i] = ((loaded[i] & masks[i]) == masks[i]) & (masks[i] != 0);
    }
}
