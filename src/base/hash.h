/* Hashes are the same on every rank: a relation built on one is probed on the others. */
#ifndef BCJ_BASE_HASH_H
#define BCJ_BASE_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/macros.h"

/* As a fraction of 2^64. Its multiples spread evenly over the high bits. */
#define BCJ_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* A bijection whose every output bit depends on every input bit, so patterned keys spread like random ones. */
BCJ_INLINE uint64_t bcj_hash_word(uint64_t word) {
    word = (word ^ (word >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    word = (word ^ (word >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return word ^ (word >> 32);
}

BCJ_INLINE uint64_t bcj_hash_combine(uint64_t hash, uint64_t word) {
    return bcj_hash_word(hash * BCJ_GOLDEN_RATIO + word);
}

/* Also the checksum of blocks. */
BCJ_INLINE uint64_t bcj_hash_bytes(const void *data, size_t size) { return XXH3_64bits(data, size); }

/* Maps the hash's high half evenly onto [0, n). */
BCJ_INLINE uint32_t bcj_hash_reduce(uint64_t hash, uint32_t n) { return (uint32_t)(((hash >> 32) * n) >> 32); }

#endif
