/* Sorts rows by 64-bit keys, looking only at the bits in which the keys differ. */
#ifndef BCJ_BASE_RADIX_H
#define BCJ_BASE_RADIX_H

#include "base/macros.h"

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t row;
} bcj_sort_pair;

/* Ascending and stable. `spare` has room for `n` pairs. */
void bcj_radix_sort(bcj_sort_pair *pairs, uint32_t n, bcj_sort_pair *spare);

/* For short lists of words that name no rows, and for bsearch in them. */
int bcj_compare_words(const void *a, const void *b);
void bcj_sort_words(uint64_t *words, size_t n);

#endif
