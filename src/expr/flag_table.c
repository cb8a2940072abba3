#include "expr/flag_table.h"

#include "column/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f")))
#define PAIR_FLAGS 1024 /* that two registers hold */

AVX512 BCJ_INLINE void look_up_pairs(const uint32_t *bits, size_t n_pairs, const uint32_t *codes, size_t n,
                                     uint8_t *out) {
    __m512i held[BCJ_FLAG_TABLE_WORDS / 16];
    for (size_t r = 0; r < 2 * n_pairs; r++) held[r] = _mm512_loadu_si512(bits + 16 * r);
    for (size_t i = 0; i < n; i += 16) {
        __m512i code = _mm512_loadu_si512(codes + i), place = _mm512_srli_epi32(code, 5);
        __m512i word = _mm512_permutex2var_epi32(held[0], place, held[1]);
        for (size_t p = 1; p < n_pairs; p++)
            word = _mm512_mask_blend_epi32(_mm512_cmpge_epu32_mask(code, _mm512_set1_epi32((int)p * PAIR_FLAGS)), word,
                                           _mm512_permutex2var_epi32(held[2 * p], place, held[2 * p + 1]));
        __m512i flag = _mm512_and_si512(_mm512_rorv_epi32(word, code), _mm512_set1_epi32(1));
        _mm_storeu_si128((__m128i *)(out + i), _mm512_cvtepi32_epi8(flag));
    }
}

AVX512 static void look_up_avx512(const bcj_flag_table *table, const uint32_t *codes, size_t n, uint8_t *out) {
    if (table->n_entries <= PAIR_FLAGS) look_up_pairs(table->bits, 1, codes, n, out);
    else look_up_pairs(table->bits, BCJ_FLAG_TABLE_WORDS * 32 / PAIR_FLAGS, codes, n, out);
}
#endif

void bcj_flag_table_init(bcj_flag_table *table, const uint8_t *flags, uint32_t n_entries) {
    uint32_t start = 0, end = n_entries;
    while (start < end && flags[start] == flags[0]) start++;
    while (start < end && flags[end - 1] == flags[0]) end--;
    *table = (bcj_flag_table){flags, n_entries, !memchr(flags + start, flags[0], end - start), start, end - start, {0}};
    for (uint32_t first = 0; n_entries <= BCJ_FLAG_TABLE_WORDS * 32 && first < n_entries; first += 32) {
        uint32_t word = 0;
        for (uint32_t i = 0; i < BCJ_MIN(n_entries - first, 32); i++) word |= (uint32_t)flags[first + i] << i;
        table->bits[first / 32] = word;
    }
}

BCJ_CLONES static void look_up_run(const bcj_flag_table *table, const uint32_t *codes, size_t n,
                                   uint8_t *restrict out) {
    uint32_t start = table->run_start, length = table->run_length;
    uint8_t outside = table->flags[0];
    for (size_t i = 0; i < n; i++) out[i] = (codes[i] - start < length) ^ outside;
}

BCJ_CLONES static void look_up_word(uint32_t bits, const uint32_t *codes, size_t n, uint8_t *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = bits >> codes[i] & 1;
}

void bcj_flag_table_look_up(const bcj_flag_table *table, const uint32_t *codes, size_t n, uint8_t *out) {
    if (table->is_run) look_up_run(table, codes, n, out);
#ifdef __x86_64__
    else if (table->n_entries <= BCJ_FLAG_TABLE_WORDS * 32 && __builtin_cpu_supports("avx512f"))
        look_up_avx512(table, codes, n, out);
#endif
    else if (table->n_entries <= 32) look_up_word(table->bits[0], codes, n, out);
    else bcj_gather_among(table->flags, table->n_entries, 1, codes, n, out);
}
