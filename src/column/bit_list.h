/* From a mask of 64 bits to the positions of those that are set. */
#ifndef BCJ_COLUMN_BIT_LIST_H
#define BCJ_COLUMN_BIT_LIST_H

#include "base/macros.h"

/* The positions of each byte's set bits. */
extern uint8_t bcj_bit_positions[256][8];

#ifdef __x86_64__
#include <immintrin.h>

/* Writes `base` plus each position, and perhaps up to 64 entries in all. */
__attribute__((target("avx2,popcnt"))) BCJ_INLINE void bcj_list_bits_avx2(uint64_t bits, uint32_t base, uint32_t *out) {
    __m256i first = _mm256_set1_epi32((int)base);
#pragma GCC unroll 8
    for (size_t byte = 0; byte < 8; byte++, bits >>= 8) {
        __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i_u *)bcj_bit_positions[(uint8_t)bits]));
        _mm256_storeu_si256((__m256i_u *)out, _mm256_add_epi32(places, first));
        first = _mm256_add_epi32(first, _mm256_set1_epi32(8));
        out += __builtin_popcount((uint8_t)bits);
    }
}
#endif

#endif
