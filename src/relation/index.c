/* The indexes that need no hashing: the array, the bitmap and the sorted words. */
#include "relation/index.h"

void bcj_bitmap_set(uint32_t *cells, const uint32_t *words, uint32_t n, bool is_shared) {
    /* Keys often come in order, so bits are gathered while they fall in one cell. */
    for (size_t i = 0; i < n;) {
        uint32_t cell = words[i] / 32, bits = 0;
        for (; i < n && words[i] / 32 == cell; i++) bits |= (uint32_t)(words[i] != 0) << words[i] % 32;
        if (i + BCJ_PREFETCH_ROWS < n) BCJ_PREFETCH(&cells[words[i + BCJ_PREFETCH_ROWS] / 32]);
        if (!is_shared) cells[cell] |= bits;
        else if (bits & ~__atomic_load_n(&cells[cell], __ATOMIC_RELAXED))
            __atomic_fetch_or(&cells[cell], bits, __ATOMIC_RELAXED);
    }
}

BCJ_CLONES uint64_t bcj_bitmap_count(const uint32_t *cells, size_t n) {
    uint64_t count = 0;
    for (size_t c = 0; c < n; c++) count += (uint64_t)__builtin_popcount(cells[c]);
    return count;
}

BCJ_CLONES void bcj_bitmap_rank(const uint32_t *cells, size_t n, uint64_t rank, uint64_t *out) {
    for (size_t c = 0; c < n; c++) {
        rank += (uint64_t)__builtin_popcount(cells[c]);
        out[c] = rank << 32 | cells[c];
    }
}

/* Writes a flag for each word, or else its entry. */
BCJ_INLINE void look_up(const uint64_t *cells, uint32_t word, size_t i, uint8_t *restrict flags,
                        uint32_t *restrict entries) {
    const uint8_t *cell = (const uint8_t *)(cells + word / 32);
    uint32_t from_bit = bcj_load32(cell) >> word % 32;
    if (flags) flags[i] = from_bit & 1;
    else entries[i] = (bcj_load32(cell + 4) - (uint32_t)__builtin_popcount(from_bit)) | ((from_bit & 1) - 1);
}

BCJ_INLINE void look_up_all(const bcj_image_index *index, const uint64_t *cells, const uint32_t *words, size_t n,
                            uint8_t *restrict flags, uint32_t *restrict entries) {
    size_t i = 0, n_prefetching = bcj_bitmap_size(index) > BCJ_CACHED_BYTES / 4 ? n - BCJ_MIN(n, BCJ_PREFETCH_ROWS) : 0;
#pragma GCC unroll 4
    for (; i < n_prefetching; i++) {
        BCJ_PREFETCH(cells + words[i + BCJ_PREFETCH_ROWS] / 32);
        look_up(cells, words[i], i, flags, entries);
    }
#pragma GCC unroll 8
    for (; i < n; i++) look_up(cells, words[i], i, flags, entries);
}

BCJ_CLONES __attribute__((nonnull)) static void test_each(const bcj_image_index *index, const uint64_t *cells,
                                                          const uint32_t *words, uint32_t n, uint8_t *flags) {
    look_up_all(index, cells, words, n, flags, NULL);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define GROUP 32
#define WINDOW_WORDS 256
#define SAMPLED_GROUPS 8

/* Whether the words of most groups seem to ascend well within a window. */
static bool are_close(const uint32_t *words, uint32_t n) {
    uint32_t n_close = 0, stride = n / SAMPLED_GROUPS;
    for (uint32_t i = 0; stride >= GROUP && i + stride <= n; i += stride)
        n_close += words[i + GROUP - 1] - words[i] < WINDOW_WORDS * 2 / 3;
    return n_close >= SAMPLED_GROUPS - 1;
}

AVX2 BCJ_INLINE __m256i load_part(const uint32_t *words, size_t part) {
    return _mm256_loadu_si256((const __m256i_u *)words + part);
}

/* A group's values, each below 256, as bytes. */
AVX2 BCJ_INLINE __m256i to_bytes(const __m256i *parts) {
    __m256i packed =
        _mm256_packus_epi16(_mm256_packus_epi32(parts[0], parts[1]), _mm256_packus_epi32(parts[2], parts[3]));
    return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* The bits of two cells, in the even and the odd lanes. */
AVX2 BCJ_INLINE __m256 load_two(const uint64_t *cells, const uint32_t *places) {
    uint64_t pair = bcj_load64(places);
    return _mm256_blend_ps(_mm256_broadcast_ss((const float *)(cells + (uint32_t)pair)),
                           _mm256_broadcast_ss((const float *)(cells + (pair >> 32))), 0xaa);
}

/* Loads go straight to their lanes, so that all else is done for eight words at once. */
AVX2 static void test_scattered(const uint64_t *cells, const uint32_t *words, uint32_t n, uint8_t *flags) {
    _Alignas(64) uint32_t places[BCJ_BATCH_ROWS];
    for (size_t i = 0; i < n; i++) places[i] = words[i] / 32;
    for (size_t i = 0; i + GROUP <= n; i += GROUP) {
        __m256i found[4];
        for (size_t part = 0; part < 4; part++) {
            const uint32_t *at = places + i + 8 * part;
            __m256 low = _mm256_blend_ps(load_two(cells, at), load_two(cells, at + 2), 0xcc);
            __m256 high = _mm256_blend_ps(load_two(cells, at + 4), load_two(cells, at + 6), 0xcc);
            __m256i shifts = _mm256_andnot_si256(load_part(words + i, part), _mm256_set1_epi32(31));
            __m256i bits = _mm256_castps_si256(_mm256_blend_ps(low, high, 0xf0));
            found[part] = _mm256_srli_epi32(_mm256_sllv_epi32(bits, shifts), 31);
        }
        _mm256_storeu_si256((__m256i_u *)(flags + i), to_bytes(found));
    }
}

/* Holds the bits from a group's first word on in a register. */
AVX2 static void test_close(const uint64_t *cells, const uint32_t *words, uint32_t n, uint8_t *flags) {
    for (size_t i = 0; i + GROUP <= n; i += GROUP) {
        const float *near = (const float *)(cells + words[i] / 32);
        __m256 pairs = _mm256_shuffle_ps(_mm256_loadu_ps(near), _mm256_loadu_ps(near + 8), 0x88);
        __m256i window = _mm256_permute4x64_epi64(_mm256_castps_si256(pairs), 0xd8);
        __m256i start = _mm256_set1_epi32((int)(words[i] & ~31U)), places[4], spread = _mm256_setzero_si256();
        for (size_t part = 0; part < 4; part++) {
            places[part] = _mm256_sub_epi32(load_part(words + i, part), start);
            spread = _mm256_or_si256(spread, places[part]);
        }
        if (!_mm256_testz_si256(spread, _mm256_set1_epi32(-WINDOW_WORDS))) {
            test_scattered(cells, words + i, GROUP, flags + i);
            continue;
        }
        __m256i place = to_bytes(places);
        __m256i byte = _mm256_and_si256(_mm256_srli_epi16(place, 3), _mm256_set1_epi8(15));
        __m256i bytes = _mm256_blendv_epi8(_mm256_shuffle_epi8(_mm256_permute4x64_epi64(window, 0x44), byte),
                                           _mm256_shuffle_epi8(_mm256_permute4x64_epi64(window, 0xee), byte), place);
        __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)UINT64_C(0x8040201008040201)),
                                          _mm256_and_si256(place, _mm256_set1_epi8(7)));
        _mm256_storeu_si256((__m256i_u *)(flags + i),
                            _mm256_min_epu8(_mm256_and_si256(bytes, bit), _mm256_set1_epi8(1)));
    }
}
#endif

void bcj_bitmap_test(const bcj_image_index *index, const uint64_t *cells, const uint32_t *words, uint32_t n,
                     uint8_t *flags) {
    uint32_t n_done = 0;
#ifdef __x86_64__
    bool is_close = are_close(words, n);
    if (__builtin_cpu_supports("avx2") && (is_close || bcj_bitmap_size(index) <= BCJ_CACHED_BYTES)) {
        (is_close ? test_close : test_scattered)(cells, words, n, flags);
        n_done = n - n % GROUP;
    }
#endif
    test_each(index, cells, words + n_done, n - n_done, flags + n_done);
}

BCJ_CLONES static void find_in_bitmap(const bcj_image_index *index, const uint64_t *cells, const uint32_t *words,
                                      uint32_t n, uint32_t *entries) {
    look_up_all(index, cells, words, n, NULL, entries);
}

BCJ_CLONES static void find_in_array(const uint32_t *words, uint32_t n, uint32_t *restrict entries) {
    for (size_t i = 0; i < n; i++) entries[i] = words[i] - 1;
}

static uint64_t first_not_below(const uint64_t *sorted, uint64_t n, uint64_t word) {
    uint64_t first = 0;
    for (; n > 1; n -= n / 2) first += sorted[first + n / 2 - 1] < word ? n / 2 : 0;
    return first + (n && sorted[first] < word);
}

/* Steps forward while the probe side ascends closely, and searches where it leaps or starts again. */
static void merge(const uint64_t *sorted, uint64_t n_sorted, const uint64_t *words, uint32_t n, uint64_t *cursor,
                  uint32_t *entries) {
    uint64_t at = BCJ_MIN(*cursor, n_sorted);
    for (size_t i = 0; i < n; i++) {
        uint64_t word = words[i];
        if (BCJ_UNLIKELY(at && sorted[at - 1] >= word)) at = first_not_below(sorted, at, word);
        at += (sorted[at] < word) + (sorted[at + 1] < word) + (sorted[at + 2] < word) + (sorted[at + 3] < word);
        if (BCJ_UNLIKELY(sorted[at] < word)) at += first_not_below(sorted + at, n_sorted - at, word);
        entries[i] = (sorted[at] == word) & (at < n_sorted) ? (uint32_t)at : BCJ_NO_ENTRY;
    }
    *cursor = at;
}

void bcj_index_find(const bcj_image_index *index, const void *cells, const void *words, uint32_t n, uint64_t *cursor,
                    uint32_t *entries) {
    switch (index->kind) {
    case BCJ_INDEX_ARRAY: find_in_array(words, n, entries); break;
    case BCJ_INDEX_BITMAP: find_in_bitmap(index, cells, words, n, entries); break;
    case BCJ_INDEX_TABLE: bcj_buckets_find(index, cells, words, n, entries); break;
    case BCJ_INDEX_SORTED: merge(cells, index->n_distinct, words, n, cursor, entries); break;
    }
}
