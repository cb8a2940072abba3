/* A Bloom filter of words, with four bits for each in one cell, so that a test is one load. */
#ifndef BCJ_RELATION_BLOOM_H
#define BCJ_RELATION_BLOOM_H

#include "base/macros.h"

typedef struct {
    uint64_t *cells;
    uint32_t n_cells;
} bcj_bloom;

/* Both take at most a batch of words. With `is_shared`, other threads add words too. */
void bcj_bloom_add(bcj_bloom filter, const void *words, size_t width, uint32_t n, bool is_shared);
/* Flags the words that may be present. */
void bcj_bloom_test(bcj_bloom filter, const void *words, size_t width, uint32_t n, uint8_t *flags);

#endif
