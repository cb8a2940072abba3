#include "format/parquet/validity.h"

#include "column/vector.h"

#define WORD_ROWS 56 /* that one unaligned load or store reaches, wherever in a byte they start */

/* Appends bits to an array. */
typedef struct {
    uint8_t *at;
    uint64_t pending; /* fewer than eight */
    uint32_t n_pending;
} bit_writer;

BCJ_INLINE void append(bit_writer *writer, uint64_t bits, uint32_t n) {
    writer->pending |= (bits & ((UINT64_C(1) << n) - 1)) << writer->n_pending;
    memcpy(writer->at, &writer->pending, sizeof writer->pending);
    n += writer->n_pending;
    writer->at += n / 8;
    writer->pending >>= n & ~7U;
    writer->n_pending = n % 8;
}

/* Where a few rows in a hundred are NULL, a short repeated run and a short packed one take turns. Returns the number of
 * levels, which may exceed `n` by less than two words. */
BCJ_INLINE uint64_t append_short_runs(bcj_cursor *in, uint32_t n, bit_writer *writer) {
    const uint8_t *at = in->at, *end = at + in->left;
    uint64_t done = 0;
    while (done < n && end - at > 10) {
        if (at[0] % 2 == 0) {
            uint32_t length = at[0] / 2U;
            if (BCJ_UNLIKELY(length > WORD_ROWS || at[1] > 1)) break;
            append(writer, -(uint64_t)at[1], length);
            done += length;
            at += 2;
        }
        if (at[0] % 2 == 1) {
            uint32_t n_bytes = at[0] / 2U;
            if (BCJ_UNLIKELY(8 * n_bytes > WORD_ROWS)) break;
            append(writer, bcj_load64(at + 1), 8 * n_bytes);
            done += 8 * (uint64_t)n_bytes;
            at += 1 + n_bytes;
        }
    }
    in->left -= (size_t)(at - in->at);
    in->at = at;
    return done;
}

BCJ_CLONES bool bcj_validity_decode(bcj_runs levels, uint32_t n, uint8_t *bits) {
    bit_writer writer = {bits, 0, 0};
    for (uint64_t done = 0; done < n; levels.left = 0) {
        if (!levels.left) done += append_short_runs(&levels.in, (uint32_t)(n - done), &writer);
        if (done >= n) break;
        if ((!levels.left && !bcj_runs_next(&levels)) || (!levels.packed && levels.value > 1)) return false;
        uint32_t length = (uint32_t)BCJ_MIN(levels.left, n - done);
        for (uint64_t at = 0; at < length; at += WORD_ROWS)
            append(&writer, levels.packed ? bcj_load64(levels.packed + at / 8) : -(uint64_t)levels.value,
                   (uint32_t)BCJ_MIN(length - at, WORD_ROWS));
        done += length;
    }
    memset(writer.at + 1, 0, 2 * sizeof(uint64_t)); /* readers take whole words */
    return true;
}

bool bcj_validity_decode_deep(bcj_runs levels, uint32_t n, uint32_t present, uint8_t *bits) {
    uint32_t decoded[BCJ_BATCH_ROWS + BCJ_PADDING];
    uint8_t nulls[BCJ_BATCH_ROWS + BCJ_PADDING];
    for (size_t from = 0; from < n; from += BCJ_BATCH_ROWS) {
        uint32_t step = (uint32_t)BCJ_MIN(n - from, BCJ_BATCH_ROWS);
        if (!bcj_runs_read(&levels, step, decoded) || bcj_largest(decoded, step) > present) return false;
        bcj_levels_to_nulls(decoded, step, present, nulls);
        memset(nulls + step, 1, 8);
        for (size_t i = 0; i < step; i += 8)
            *bits++ = (uint8_t) ~(bcj_load64(nulls + i) * UINT64_C(0x0102040810204080) >> 56);
    }
    memset(bits, 0, 2 * sizeof(uint64_t));
    return true;
}

/* The bits of `n` (at most WORD_ROWS) rows from `row` on, even past the last. */
BCJ_INLINE uint64_t bits_at(bcj_validity rows, size_t row, unsigned n) {
    return bcj_bits_at(rows.bits, rows.first + row, n);
}

BCJ_CLONES uint32_t bcj_validity_count(bcj_validity rows) {
    uint32_t count = 0;
    for (size_t row = 0; row < rows.n; row += WORD_ROWS)
        count += (uint32_t)__builtin_popcountll(bits_at(rows, row, (unsigned)BCJ_MIN(rows.n - row, WORD_ROWS)));
    return count;
}

/* For the bits of eight rows: their flags of NULL; and for each row the place of its value among theirs. */
static uint64_t null_flags[256];
static int8_t places_of_32[256][8], places_of_64[16][8]; /* in words of 32 bits; negative for NULL */

__attribute__((constructor)) static void fill_tables(void) {
    for (unsigned bits = 0; bits < 256; bits++)
        for (int row = 0, place = 0; row < 8; row++) {
            bool has_value = bits >> row & 1;
            null_flags[bits] |= (uint64_t)!has_value << 8 * row;
            places_of_32[bits][row] = (int8_t)(has_value ? place : -1);
            for (int half = 0; bits < 16 && row < 4 && half < 2; half++)
                places_of_64[bits][2 * row + half] = (int8_t)(has_value ? 2 * place + half : -1);
            place += has_value;
        }
}

BCJ_CLONES void bcj_validity_to_nulls(bcj_validity rows, uint8_t *nulls) {
    for (size_t row = 0; row < rows.n; row += 32) {
        uint64_t bits = bits_at(rows, row, 32);
        for (size_t part = 0; part < 32; part += 8) memcpy(nulls + row + part, &null_flags[bits >> part & 0xff], 8);
    }
}

BCJ_CLONES bool bcj_validity_locate(bcj_validity rows, const uint32_t *picks, uint32_t n_picks, uint8_t *restrict nulls,
                                    uint32_t *restrict places) {
    assert(rows.n <= BCJ_BATCH_ROWS);
    uint32_t words[BCJ_BATCH_ROWS / 32], n_before[BCJ_BATCH_ROWS / 32], count = 0, all_have_values = 1;
    for (size_t w = 0; w * 32 < rows.n; w++) {
        words[w] = (uint32_t)bits_at(rows, w * 32, (unsigned)BCJ_MIN(rows.n - w * 32, 32));
        n_before[w] = count;
        count += (uint32_t)__builtin_popcount(words[w]);
    }
    for (size_t i = 0; i < n_picks; i++) {
        uint32_t word = words[picks[i] / 32], bit = picks[i] % 32, has_value = word >> bit & 1;
        uint32_t place = n_before[picks[i] / 32] + (uint32_t)__builtin_popcount(word & ((1U << bit) - 1));
        places[i] = BCJ_MIN(place, count - 1);
        nulls[i] = (uint8_t)(has_value ^ 1);
        all_have_values &= has_value;
    }
    return !all_have_values;
}

/* Masks rather than branches, since NULLs fall where no predictor can tell. */
BCJ_INLINE void spread_portable(bcj_validity rows, const uint8_t *stored, size_t width, uint8_t *restrict out) {
    for (size_t row = 0; row < rows.n; row++) {
        uint64_t has_value = bits_at(rows, row, 1), value = bcj_load64(stored) & -has_value;
        memcpy(out + row * width, &value, width);
        stored += width * has_value;
    }
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

AVX2 BCJ_INLINE void spread_avx2(bcj_validity rows, const uint8_t *stored, size_t width, uint8_t *out) {
    size_t n_lanes = sizeof(__m256i) / width;
    for (size_t row = 0; row < rows.n; row += n_lanes, out += sizeof(__m256i)) {
        size_t bits = bits_at(rows, row, (unsigned)n_lanes);
        const int8_t *table = width == 4 ? places_of_32[bits] : places_of_64[bits];
        __m256i places = _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i_u *)table));
        __m256i values = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i_u *)stored), places);
        _mm256_storeu_si256((__m256i_u *)out, _mm256_andnot_si256(_mm256_srai_epi32(places, 31), values));
        stored += width * (size_t)__builtin_popcountll(bits);
    }
}

AVX2 static void spread_with_avx2(bcj_validity rows, const void *stored, size_t width, void *out) {
    if (width == 4) spread_avx2(rows, stored, 4, out);
    else spread_avx2(rows, stored, 8, out);
}
#endif

void bcj_validity_spread(bcj_validity rows, const void *stored, size_t width, void *out) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        spread_with_avx2(rows, stored, width, out);
        return;
    }
#endif
    if (width == 4) spread_portable(rows, stored, 4, out);
    else spread_portable(rows, stored, 8, out);
}
