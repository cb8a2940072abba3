/* From a byte per row to a list of rows: the step after every filter and probe. */
#include "column/bit_list.h"
#include "column/vector.h"

#ifdef __x86_64__
__attribute__((target("avx512f,avx512bw,bmi2,popcnt"))) static uint32_t select_avx512(const uint8_t *flags, uint32_t n,
                                                                                      bool wanted, uint32_t *out) {
    __m512i rows = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    uint32_t *at = out;
    for (uint32_t i = 0; i < n; i += 64) {
        uint64_t inside = _bzhi_u64(UINT64_MAX, BCJ_MIN(n - i, 64));
        __m512i bytes = _mm512_maskz_loadu_epi8(inside, flags + i);
        uint64_t mask = _mm512_mask_cmpeq_epi8_mask(inside, bytes, _mm512_set1_epi8(wanted));
        for (unsigned part = 0; part < 4; part++, mask >>= 16) {
            _mm512_storeu_si512(at, _mm512_maskz_compress_epi32((__mmask16)mask, rows));
            at += __builtin_popcount((uint16_t)mask);
            rows = _mm512_add_epi32(rows, _mm512_set1_epi32(16));
        }
    }
    return (uint32_t)(at - out);
}
#endif

uint8_t bcj_bit_positions[256][8];

__attribute__((constructor)) static void fill_positions(void) {
    for (unsigned byte = 0; byte < 256; byte++)
        for (unsigned bit = 0, n = 0; bit < 8; bit++)
            if (byte >> bit & 1) bcj_bit_positions[byte][n++] = (uint8_t)bit;
}

/* For the rows from `first` on. */
static uint32_t select_portable(const uint8_t *flags, uint32_t first, uint32_t n, bool wanted, uint32_t *restrict out) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint32_t count = 0, i = first;
    for (; i + 8 <= n; i += 8) {
        uint64_t bytes = bcj_load64(flags + i) ^ (wanted ? 0 : ones);
        const uint8_t *set = bcj_bit_positions[bytes * UINT64_C(0x0102040810204080) >> 56];
        for (size_t j = 0; j < 8; j++) out[count + j] = i + set[j];
        count += (uint32_t)(bytes * ones >> 56);
    }
    for (; i < n; i++) {
        out[count] = i;
        count += flags[i] == wanted;
    }
    return count;
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi,popcnt")))
#define FEW_ROWS 6

AVX2 BCJ_INLINE uint64_t mask_of(const uint8_t *flags, bool wanted) {
    __m256i bytes = _mm256_loadu_si256((const __m256i_u *)flags);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted)));
}

/* Takes 64 rows at a time: bit by bit if few are wanted, as they have been so far, and otherwise byte by byte. */
AVX2 static uint32_t select_avx2(const uint8_t *flags, uint32_t n, bool wanted, uint32_t *restrict out) {
    uint32_t *at = out, i = 0;
    for (; i + 64 <= n; i += 64) {
        uint64_t mask = mask_of(flags + i, wanted) | mask_of(flags + i + 32, wanted) << 32;
        uint32_t count = (uint32_t)__builtin_popcountll(mask);
        if (count <= FEW_ROWS && (size_t)(at - out) <= i / 16)
            for (size_t j = 0; j < FEW_ROWS; j++, mask &= mask - 1) at[j] = i + (uint32_t)_tzcnt_u64(mask);
        else bcj_list_bits_avx2(mask, i, at);
        at += count;
    }
    return (uint32_t)(at - out) + select_portable(flags, i, n, wanted, at);
}
#endif

uint32_t bcj_select(const uint8_t *flags, uint32_t n, bool wanted, uint32_t *out) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw")) return select_avx512(flags, n, wanted, out);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi")) return select_avx2(flags, n, wanted, out);
#endif
    return select_portable(flags, 0, n, wanted, out);
}

/* Sums of bytes stay bytes for as long as they cannot overflow: widening each flag would take most of the time. */
BCJ_CLONES uint32_t bcj_count_flags(const uint8_t *flags, uint32_t n) {
    enum { LANES = 32, MOST_STEPS = 255 };
    uint32_t count = 0;
    size_t i = 0;
    while (i + LANES <= n) {
        uint8_t sums[LANES] = {0};
        for (size_t step = 0; step < MOST_STEPS && i + LANES <= n; step++, i += LANES)
            for (size_t lane = 0; lane < LANES; lane++) sums[lane] += flags[i + lane];
        for (size_t lane = 0; lane < LANES; lane++) count += sums[lane];
    }
    for (; i < n; i++) count += flags[i];
    return count;
}

/* Several registers, so that no comparison waits for the one before. */
BCJ_CLONES uint32_t bcj_largest(const uint32_t *values, size_t n) {
    enum { LANES = 32 };
    uint32_t lanes[LANES] = {0}, largest = 0;
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++) lanes[lane] = BCJ_MAX(lanes[lane], values[i + lane]);
    for (size_t lane = 0; lane < LANES; lane++) largest = BCJ_MAX(largest, lanes[lane]);
    for (; i < n; i++) largest = BCJ_MAX(largest, values[i]);
    return largest;
}
