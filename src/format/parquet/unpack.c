/* Decodes packed bits and runs. Vector code moves each value's four bytes into its lane, shifts and masks. */
#include "format/parquet/bits.h"
#include "format/parquet/thrift.h"

/* Wider values may span five bytes. */
#define MAX_VECTOR_WIDTH 25
#define LANES 16

typedef void unpacker(const uint8_t *packed, uint64_t bit, unsigned width, uint32_t n, uint32_t *out);

static inline void unpack_portable(const uint8_t *packed, uint64_t bit, unsigned width, uint32_t n, uint32_t *out) {
    for (size_t i = 0; i < n; i++) out[i] = (uint32_t)bcj_bits_at(packed, bit + i * width, width);
}

/* A packed run may be cut short by the end of the bytes: writers leave out the last group's padding. */
BCJ_INLINE bool next_run(bcj_runs *runs) {
    uint64_t header = bcj_varint_read(&runs->in), n = BCJ_MIN(header >> 1, UINT32_MAX);
    size_t size = (runs->width + 7) / 8;
    if (header & 1) {
        size = n * runs->width;
        n *= 8;
        if (BCJ_UNLIKELY(size > runs->in.left)) {
            size = runs->in.left;
            n = size * 8 / BCJ_MAX(runs->width, 1);
        }
        runs->packed = runs->in.at;
        runs->bit = 0;
    } else {
        if (runs->in.failed || size > runs->in.left) return false;
        runs->packed = NULL;
        runs->value = (uint32_t)bcj_bits_at(runs->in.at, 0, (unsigned)size * 8);
    }
    runs->in.at += size;
    runs->in.left -= size;
    runs->left = (uint32_t)BCJ_MIN(n, UINT32_MAX);
    return true;
}

BCJ_INLINE void fill_lanes(uint32_t *out, uint32_t value) {
    for (size_t lane = 0; lane < LANES; lane++) out[lane] = value;
}

/* Passes repeated runs of fewer than LANES values, `n` values at most, and writes them unless `out` is NULL. All are
 * equally long in bytes, so the processor can run far ahead. Columns that repeat each value a few times are nothing
 * else. */
BCJ_INLINE uint32_t pass_short_repeats(bcj_runs *runs, uint32_t n, uint32_t *out) {
    size_t size = 1 + (runs->width + 7) / 8, at = 0;
    uint32_t done = 0, mask = (uint32_t)((UINT64_C(1) << 8 * (size - 1)) - 1);
    for (; at + size <= runs->in.left; at += size) {
        uint32_t header = runs->in.at[at];
        if (header & ~(2U * LANES - 2) || done + header / 2 > n) break;
        if (out) fill_lanes(out + done, bcj_load32(runs->in.at + at + 1) & mask);
        done += header / 2;
    }
    runs->in.at += at;
    runs->in.left -= at;
    return done;
}

BCJ_INLINE bool read_runs(bcj_runs *state, uint32_t n, uint32_t *out, unpacker *unpack) {
    bcj_runs runs = *state;
    while (n) {
        if (!runs.left && !next_run(&runs)) return false;
        uint32_t step = BCJ_MIN(n, runs.left);
        runs.left -= step;
        if (runs.packed) {
            unpack(runs.packed, runs.bit, runs.width, step, out);
            runs.bit += (uint64_t)step * runs.width;
        } else {
            for (size_t i = 0; i < step; i += LANES) fill_lanes(out + i, runs.value);
            if (!runs.left) step += pass_short_repeats(&runs, n - step, out + step);
        }
        out += step;
        n -= step;
    }
    *state = runs;
    return true;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,bmi2,popcnt")))
#define AVX2 __attribute__((target("avx2")))

AVX512 static inline void unpack_avx512(const uint8_t *packed, uint64_t bit, unsigned width, uint32_t n,
                                        uint32_t *out) {
    __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m512i starts =
        _mm512_add_epi32(_mm512_mullo_epi32(lanes, _mm512_set1_epi32((int)width)), _mm512_set1_epi32((int)(bit % 8)));
    __m512i bytes = _mm512_add_epi32(_mm512_mullo_epi32(_mm512_srli_epi32(starts, 3), _mm512_set1_epi32(0x01010101)),
                                     _mm512_set1_epi32(0x03020100));
    __m512i shifts = _mm512_and_si512(starts, _mm512_set1_epi32(7)), mask = _mm512_set1_epi32((1 << width) - 1);
    packed += bit / 8;
    for (size_t i = 0; i < n; i += 16, packed += 2 * (size_t)width) {
        __m512i words = _mm512_permutexvar_epi8(bytes, _mm512_loadu_si512(packed));
        _mm512_storeu_si512(out + i, _mm512_and_si512(_mm512_srlv_epi32(words, shifts), mask));
    }
}

/* A byte shuffle stays within its half of the register, so each half is loaded from its own first byte; or both at
 * once, if eight values are so narrow that one half holds them. */
AVX2 BCJ_INLINE void unpack_halves(const uint8_t *packed, uint64_t bit, unsigned width, bool is_narrow, uint32_t n,
                                   uint32_t *out) {
    int low = (int)(bit % 8), middle = low + 4 * (int)width, high = is_narrow ? middle : middle % 8;
    __m256i starts =
        _mm256_add_epi32(_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3), _mm256_set1_epi32((int)width)),
                         _mm256_setr_epi32(low, low, low, low, high, high, high, high));
    __m256i bytes = _mm256_add_epi32(_mm256_mullo_epi32(_mm256_srli_epi32(starts, 3), _mm256_set1_epi32(0x01010101)),
                                     _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(starts, _mm256_set1_epi32(7)), mask = _mm256_set1_epi32((1 << width) - 1);
    packed += bit / 8;
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i += 8, packed += width) {
        __m256i halves = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i_u *)packed));
        if (!is_narrow)
            halves = _mm256_inserti128_si256(halves, _mm_loadu_si128((const __m128i_u *)(packed + middle / 8)), 1);
        __m256i words = _mm256_shuffle_epi8(halves, bytes);
        _mm256_storeu_si256((__m256i_u *)(out + i), _mm256_and_si256(_mm256_srlv_epi32(words, shifts), mask));
    }
}

AVX2 static inline void unpack_avx2(const uint8_t *packed, uint64_t bit, unsigned width, uint32_t n, uint32_t *out) {
    if (width < 16) unpack_halves(packed, bit, width, true, n, out);
    else unpack_halves(packed, bit, width, false, n, out);
}

AVX512 static bool read_avx512(bcj_runs *runs, uint32_t n, uint32_t *out) {
    return read_runs(runs, n, out, unpack_avx512);
}
AVX2 static bool read_avx2(bcj_runs *runs, uint32_t n, uint32_t *out) { return read_runs(runs, n, out, unpack_avx2); }
#endif

bool bcj_runs_read(bcj_runs *runs, uint32_t n, uint32_t *out) {
#ifdef __x86_64__
    if (runs->width <= MAX_VECTOR_WIDTH && __builtin_cpu_supports("avx512vbmi")) return read_avx512(runs, n, out);
    if (runs->width <= MAX_VECTOR_WIDTH && __builtin_cpu_supports("avx2")) return read_avx2(runs, n, out);
#endif
    return read_runs(runs, n, out, unpack_portable);
}

void bcj_bits_unpack(const uint8_t *packed, unsigned width, uint32_t n, uint32_t *out) {
    bool is_whole = bcj_runs_read(&(bcj_runs){.width = width, .left = n, .packed = packed}, n, out);
    assert(is_whole);
    (void)is_whole;
}

/* Writers cut packed values into runs of one length. After the start of such a run, whose header is at `header`, this
 * counts the others that follow it whole, as far as `n` values reach. */
BCJ_INLINE uint32_t count_equal_runs(const bcj_runs *runs, const uint8_t *header, uint32_t n) {
    size_t stride = (size_t)(runs->in.at - header), at = 0;
    uint32_t count = 0;
    if (runs->packed != header + 1 || runs->left != *header / 2U * 8 || !runs->left) return 0;
    for (; (count + 1) * runs->left < n && at + stride <= runs->in.left && runs->in.at[at] == *header; at += stride)
        count++;
    return count;
}

BCJ_CLONES bool bcj_runs_pick(bcj_runs *state, uint32_t n, const uint32_t *picks, uint32_t n_picks,
                              uint32_t *restrict out) {
    bcj_runs runs = *state;
    for (uint32_t from = 0, i = 0; from < n;) {
        if (!runs.left) {
            const uint8_t *header = runs.in.at;
            if (!next_run(&runs)) return false;
            uint32_t n_passed = count_equal_runs(&runs, header, n - from), end = from + n_passed * runs.left;
            if (n_passed) {
                /* One loop for them all, since no predictor knows how many picks a run has. */
                uint64_t reciprocal = (UINT64_C(1) << 32) / runs.left + 1;
                for (; i < n_picks && picks[i] < end; i++) {
                    uint64_t place = picks[i] - from, n_headers = place * reciprocal >> 32;
                    out[i] = (uint32_t)bcj_bits_at(runs.packed, place * runs.width + 8 * n_headers, runs.width);
                }
                size_t size = n_passed * (size_t)(runs.in.at - header);
                runs.packed += size, runs.in.at += size, runs.in.left -= size;
                from = end;
            }
        }
        uint32_t step = BCJ_MIN(n - from, runs.left);
        uint64_t first_bit = runs.bit - (uint64_t)from * runs.width; /* where row 0 would be */
        for (; runs.packed && i < n_picks && picks[i] < from + step; i++)
            out[i] = (uint32_t)bcj_bits_at(runs.packed, first_bit + (uint64_t)picks[i] * runs.width, runs.width);
        for (; !runs.packed && i < n_picks && picks[i] < from + step; i++) out[i] = runs.value;
        runs.bit += (uint64_t)step * runs.width;
        runs.left -= step;
        from += step;
        if (!runs.left && !runs.packed) from += pass_short_repeats(&runs, (i < n_picks ? picks[i] : n) - from, NULL);
    }
    *state = runs;
    return true;
}

bool bcj_runs_next(bcj_runs *runs) { return next_run(runs); }

bool bcj_runs_repeat(bcj_runs runs, uint32_t n, uint32_t value) {
    return (runs.left || next_run(&runs)) && !runs.packed && runs.left >= n && runs.value == value;
}

BCJ_CLONES uint32_t bcj_levels_to_nulls(const uint32_t *levels, uint32_t n, uint32_t present, uint8_t *restrict nulls) {
    uint32_t n_present = 0;
    for (size_t i = 0; i < n; i++) {
        nulls[i] = levels[i] != present;
        n_present += levels[i] == present;
    }
    return n_present;
}
