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

#endif
