/* A row's key as one word, never 0 unless the row cannot match. Words lie in arrays 4 bytes wide wherever they fit, so
 * that a vector holds twice as many, and otherwise 8. */
#ifndef BCJ_RELATION_WORDS_H
#define BCJ_RELATION_WORDS_H

#include "column/vector.h"

/* Room for a batch's words of either width. */
typedef union {
    _Alignas(64) uint32_t narrow[BCJ_BATCH_ROWS];
    uint64_t wide[BCJ_BATCH_ROWS];
} bcj_words;

BCJ_INLINE uint64_t bcj_word_at(const void *words, size_t width, size_t i) {
    return width == 4 ? ((const uint32_t *)words)[i] : ((const uint64_t *)words)[i];
}

BCJ_INLINE void bcj_word_put(void *words, size_t width, size_t i, uint64_t word) {
    if (width == 4) ((uint32_t *)words)[i] = (uint32_t)word;
    else ((uint64_t *)words)[i] = word;
}

/* Only the high bits are well mixed. It multiplies in 32 bits, because AVX2 and NEON cannot in 64. */
BCJ_INLINE uint32_t bcj_word_hash(uint64_t word) {
    uint32_t hash = (uint32_t)word * 0x9e3779b1U + (uint32_t)(word >> 32) * 0xc2b2ae3dU;
    return (hash ^ hash >> 15) * 0x85ebca77U;
}

/* Maps such a hash evenly onto [0, n). */
BCJ_INLINE uint32_t bcj_word_place(uint32_t hash, uint32_t n) { return (uint32_t)((uint64_t)hash * n >> 32); }

#endif
