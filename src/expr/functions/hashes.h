#ifndef BCJ_EXPR_FUNCTIONS_HASHES_H
#define BCJ_EXPR_FUNCTIONS_HASHES_H

#include "column/type.h"

/* MurmurHash3 with `hash` as the seed, but for the last bytes, which Spark takes singly and with their signs. */
uint32_t bcj_murmur3(bcj_string bytes, uint32_t hash);

#endif
