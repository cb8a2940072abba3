/* Picks values by their places: the inner loop of dictionaries, payloads and selections. */
#include "column/vector.h"

#define GROUP 8

/* Places are read in pairs, and nothing is stored until all are loaded: no load waits to learn where a store goes. */
BCJ_INLINE void load_group(const uint8_t *values, size_t width, const uint32_t *rows, uint8_t *out) {
    uint64_t loaded[GROUP] = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < GROUP; i += 2) {
        uint64_t pair = bcj_load64(rows + i);
        memcpy(&loaded[i], values + (uint32_t)pair * width, width);
        memcpy(&loaded[i + 1], values + (pair >> 32) * width, width);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < GROUP; i++) memcpy(out + i * width, &loaded[i], width);
}

BCJ_INLINE void load_each(const uint8_t *values, size_t width, bool is_far, const uint32_t *rows, size_t n,
                          uint8_t *out) {
    size_t i = 0, n_prefetching = is_far ? n - BCJ_MIN(n, BCJ_PREFETCH_ROWS) : 0;
    for (size_t ahead = 0; is_far && ahead < BCJ_MIN(n, BCJ_PREFETCH_ROWS); ahead++)
        BCJ_PREFETCH(values + rows[ahead] * width);
#pragma GCC unroll 4
    for (; i < n_prefetching; i++) {
        BCJ_PREFETCH(values + rows[i + BCJ_PREFETCH_ROWS] * width);
        memcpy(out + i * width, values + rows[i] * width, width);
    }
    for (; width <= sizeof(uint64_t) && i + GROUP <= n; i += GROUP)
        load_group(values, width, rows + i, out + i * width);
#pragma GCC unroll 8
    for (; i < n; i++) memcpy(out + i * width, values + rows[i] * width, width);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,bmi2")))
#define WINDOW_BYTES 256
#define LANES 16

/* Values that are held in registers. */
typedef struct {
    __m512i parts[WINDOW_BYTES / sizeof(__m512i)];
} window;

AVX512 BCJ_INLINE window load_window(const uint8_t *values, size_t size_bytes) {
    window held;
    for (size_t at = 0; at < WINDOW_BYTES; at += sizeof(__m512i)) {
        uint64_t inside = _bzhi_u64(UINT64_MAX, BCJ_MIN(size_bytes - BCJ_MIN(at, size_bytes), sizeof(__m512i)));
        held.parts[at / sizeof(__m512i)] =
            size_bytes == WINDOW_BYTES ? _mm512_loadu_si512(values + at) : _mm512_maskz_loadu_epi8(inside, values + at);
    }
    return held;
}

AVX512 BCJ_INLINE __m512i pick_words(const window *held, __m512i places) {
    return _mm512_mask_blend_epi32(_mm512_test_epi32_mask(places, _mm512_set1_epi32(32)),
                                   _mm512_permutex2var_epi32(held->parts[0], places, held->parts[1]),
                                   _mm512_permutex2var_epi32(held->parts[2], places, held->parts[3]));
}

AVX512 BCJ_INLINE __m512i pick_double_words(const window *held, __m256i places) {
    __m512i lows = _mm512_slli_epi64(_mm512_cvtepu32_epi64(places), 1);
    __m512i highs = _mm512_slli_epi64(_mm512_or_si512(lows, _mm512_set1_epi64(1)), 32);
    return pick_words(held, _mm512_or_si512(lows, highs));
}

/* Writes LANES values. */
AVX512 BCJ_INLINE void pick_values(const window *held, size_t width, __m512i places, uint8_t *out) {
    if (width == 4) _mm512_storeu_si512(out, pick_words(held, places));
    else if (width == 8) {
        _mm512_storeu_si512(out, pick_double_words(held, _mm512_castsi512_si256(places)));
        _mm512_storeu_si512(out + sizeof(__m512i), pick_double_words(held, _mm512_extracti64x4_epi64(places, 1)));
    } else {
        __m512i words = pick_words(held, _mm512_srli_epi32(places, 2));
        _mm_storeu_si128((__m128i_u *)out,
                         _mm512_cvtepi32_epi8(_mm512_rorv_epi32(words, _mm512_slli_epi32(places, 3))));
    }
}

AVX512 BCJ_INLINE void permute_body(const uint8_t *values, size_t n_values, size_t width, const uint32_t *rows,
                                    size_t n, uint8_t *out) {
    if (n_values) {
        window all = load_window(values, n_values * width);
        for (size_t i = 0; i < n; i += LANES) pick_values(&all, width, _mm512_loadu_si512(rows + i), out + i * width);
        return;
    }
    const uint32_t n_held = WINDOW_BYTES / width, last_start = rows[n - 1] + 1 - n_held;
    for (size_t i = 0; i < n; i += LANES) {
        uint32_t first = BCJ_MIN(rows[i], last_start);
        __m512i places = _mm512_sub_epi32(_mm512_loadu_si512(rows + i), _mm512_set1_epi32((int)first));
        window near = load_window(values + first * width, WINDOW_BYTES);
        if (_mm512_cmpge_epu32_mask(places, _mm512_set1_epi32((int)n_held)))
            load_each(values, width, false, rows + i, LANES, out + i * width);
        else pick_values(&near, width, places, out + i * width);
    }
}

/* `n` is a multiple of LANES. With no `n_values`, each LANES rows get a window of their own. */
AVX512 static void permute(const void *values, size_t n_values, size_t width, const uint32_t *rows, size_t n,
                           void *out) {
    if (width == 1) permute_body(values, n_values, 1, rows, n, out);
    else if (width == 4) permute_body(values, n_values, 4, rows, n, out);
    else permute_body(values, n_values, 8, rows, n, out);
}

/* Whether the rows seem to ascend, so closely that LANES of them seldom span more than a window. */
static bool are_close(const uint32_t *rows, size_t n, size_t width) {
    size_t span = rows[n - 1] - rows[0];
    return rows[n - 1] >= WINDOW_BYTES / width && rows[n / 2] - rows[0] <= span &&
           rows[LANES - 1] - rows[0] < WINDOW_BYTES / width && span * width * LANES < n * (WINDOW_BYTES * 2 / 3);
}

#define AVX2 __attribute__((target("avx2")))
#define ROWS_PER_GAP 24 /* with more gaps, too many groups have one */

AVX2 BCJ_INLINE void copy_body(const uint8_t *values, size_t width, const uint32_t *rows, size_t n, uint8_t *out) {
    for (size_t i = 0; i < n; i += GROUP) {
        __m256i run = _mm256_add_epi32(_mm256_set1_epi32((int)rows[i]), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        __m256i differences = _mm256_xor_si256(run, _mm256_loadu_si256((const __m256i_u *)(rows + i)));
        if (!_mm256_testz_si256(differences, differences))
            load_each(values, width, false, rows + i, GROUP, out + i * width);
        else
            for (size_t at = 0, from = rows[i] * width; at < GROUP * width; at += sizeof(__m256i))
                _mm256_storeu_si256((__m256i_u *)(out + i * width + at),
                                    _mm256_loadu_si256((const __m256i_u *)(values + from + at)));
    }
}

/* After a filter that keeps nearly all, most groups of rows are consecutive. */
AVX2 static void copy_runs(const void *values, size_t width, const uint32_t *rows, size_t n, void *out) {
    if (width == 4) copy_body(values, 4, rows, n, out);
    else if (width == 8) copy_body(values, 8, rows, n, out);
    else copy_body(values, 16, rows, n, out);
}

/* A byte goes from memory to its lane in one instruction. */
AVX2 static void insert_bytes(const uint8_t *values, const uint32_t *rows, size_t n, uint8_t *out) {
    typedef uint8_t lanes __attribute__((vector_size(LANES)));
    for (size_t i = 0; i < n; i += LANES) {
        lanes bytes = {0};
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane += 2) {
            uint64_t pair = bcj_load64(rows + i + lane);
            bytes[lane] = values[(uint32_t)pair];
            bytes[lane + 1] = values[pair >> 32];
            __asm__("" : "+x"(bytes)); /* or gcc rearranges the inserts into slower ones */
        }
        memcpy(out + i, &bytes, LANES);
    }
}

static bool are_nearly_consecutive(const uint32_t *rows, size_t n) {
    return rows[n - 1] - rows[0] - (n - 1) <= n / ROWS_PER_GAP && rows[n / 2] - rows[0] - n / 2 <= n / ROWS_PER_GAP;
}

/* Returns how many of the rows it has done. */
static size_t gather_in_registers(const void *values, size_t n_values, size_t width, const uint32_t *rows, size_t n,
                                  void *out) {
    n -= n % LANES;
    if (!n || width == 2) return 0;
    bool are_few = n_values && n_values * width <= WINDOW_BYTES;
    if (width <= 8 && __builtin_cpu_supports("avx512bw") && (are_few || are_close(rows, n, width)))
        permute(values, are_few ? n_values : 0, width, rows, n, out);
    else if (width >= 4 && __builtin_cpu_supports("avx2") && are_nearly_consecutive(rows, n))
        copy_runs(values, width, rows, n, out);
    else if (width == 1 && n_values <= BCJ_CACHED_BYTES && __builtin_cpu_supports("avx2"))
        insert_bytes(values, rows, n, out);
    else return 0;
    return n;
}
#endif

/* Plain loads: gather instructions are no faster on AMD, and slower on Intel since its Downfall microcode. */
void bcj_gather_among(const void *values, size_t n_values, size_t width, const uint32_t *rows, size_t n, void *out) {
#ifdef __x86_64__
    size_t n_done = gather_in_registers(values, n_values, width, rows, n, out);
    if (n_done) rows += n_done, n -= n_done, out = (uint8_t *)out + n_done * width;
#endif
    bool is_far = n_values * width > BCJ_CACHED_BYTES;
    switch (width) {
    case 1: load_each(values, 1, is_far, rows, n, out); break;
    case 2: load_each(values, 2, is_far, rows, n, out); break;
    case 4: load_each(values, 4, is_far, rows, n, out); break;
    case 8: load_each(values, 8, is_far, rows, n, out); break;
    default: load_each(values, 16, is_far, rows, n, out);
    }
}

void bcj_gather(const void *values, size_t width, const uint32_t *rows, size_t n, void *out) {
    bcj_gather_among(values, 0, width, rows, n, out);
}
