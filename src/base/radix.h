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

/* Inline, so that a bsearch for each row makes no calls. */
static inline int bcj_compare_words(const void *a, const void *b) {
    uint64_t left = bcj_load64(a), right = bcj_load64(b);
    return (left > right) - (left < right);
}

/* Ascending, for short lists of words that name no rows. */
void bcj_sort_words(uint64_t *words, size_t n);

#endif
