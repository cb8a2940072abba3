/* The hash table: buckets of one cache line that fill from the left and overflow into the next. A lookup is one
 * prefetched miss and one vector comparison. */
#include "relation/index.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define LOAD_PERCENT 68
#define NO_SLOT 16

/* Gives a bit for each of the bucket's first `n_slots` that holds the word. */
typedef unsigned (*match_fn)(const uint8_t *bucket, size_t width, unsigned n_slots, uint64_t word);

BCJ_INLINE uint64_t slot_at(const void *cells, size_t width, size_t slot) {
    return width == 4 ? __atomic_load_n((const uint32_t *)cells + slot, __ATOMIC_RELAXED)
                      : __atomic_load_n((const uint64_t *)cells + slot, __ATOMIC_RELAXED);
}

BCJ_INLINE unsigned match_plain(const uint8_t *bucket, size_t width, unsigned n_slots, uint64_t word) {
    unsigned mask = 0;
    for (size_t s = 0; s < n_slots; s++) mask |= (unsigned)(slot_at(bucket, width, s) == word) << s;
    return mask;
}

void bcj_buckets_size_for(bcj_image_index *index, uint64_t n_words, unsigned n_word_slots) {
    unsigned per_bucket = BCJ_BUCKET_BYTES / index->word_width;
    index->n_word_slots = (uint8_t)(n_word_slots ? n_word_slots : per_bucket);
    bool is_small = n_words < 32768; /* room in the cache is cheap, and makes overflows rare */
    index->n_buckets = n_words * 100 / (is_small ? LOAD_PERCENT / 2 : LOAD_PERCENT) / index->n_word_slots + 1;
    index->n_entries = index->n_buckets * per_bucket;
}

/* Fills BCJ_PREFETCH_ROWS more places, so that loops need not test for the end. */
BCJ_INLINE void home_buckets(const void *words, size_t width, uint32_t n, uint32_t n_buckets,
                             uint32_t *restrict buckets) {
    for (size_t i = 0; i < n; i++) buckets[i] = bcj_word_place(bcj_word_hash(bcj_word_at(words, width, i)), n_buckets);
    memset(buckets + n, 0, BCJ_PREFETCH_ROWS * sizeof *buckets);
}

/* Tries every word in its bucket, and flags those that must go on to the next. No branch and no store's address depends
 * on a bucket's contents, since either would make later rows wait for them. */
BCJ_INLINE void try_buckets(match_fn match, size_t width, unsigned n_slots, const uint8_t *cells,
                            const uint32_t *buckets, const void *words, uint32_t n, uint32_t *restrict entries,
                            uint8_t *restrict goes_on) {
    uint32_t slots[BCJ_BATCH_ROWS];
    for (size_t i = 0; i < n; i++) {
        BCJ_PREFETCH(cells + (size_t)buckets[i + BCJ_PREFETCH_ROWS] * BCJ_BUCKET_BYTES);
        const uint8_t *bucket = cells + (size_t)buckets[i] * BCJ_BUCKET_BYTES;
        slots[i] = (uint32_t)__builtin_ctz(match(bucket, width, n_slots, bcj_word_at(words, width, i)) | 1U << NO_SLOT);
        goes_on[i] = slot_at(bucket, width, n_slots - 1) != 0;
    }
    for (size_t i = 0; i < n; i++) {
        uint32_t is_absent = slots[i] == NO_SLOT, is_void = bcj_word_at(words, width, i) == 0;
        entries[i] = (buckets[i] * (uint32_t)(BCJ_BUCKET_BYTES / width) + slots[i]) | -(is_absent | is_void);
        goes_on[i] &= (uint8_t)(is_absent & ~is_void);
    }
}

BCJ_INLINE bool claim(void *cells, size_t width, size_t slot, uint64_t word, bool is_shared) {
    if (is_shared) {
        return width == 4 ? __sync_bool_compare_and_swap((uint32_t *)cells + slot, 0, (uint32_t)word)
                          : __sync_bool_compare_and_swap((uint64_t *)cells + slot, 0, word);
    }
    bcj_word_put(cells, width, slot, word);
    return true;
}

/* Puts every word into its bucket, and flags those that find it full. Returns how many were new. */
BCJ_INLINE uint32_t fill_buckets(match_fn match, size_t width, unsigned n_slots, uint8_t *cells,
                                 const uint32_t *buckets, const void *words, uint32_t n, bool is_shared,
                                 uint32_t *restrict entries, uint8_t *restrict goes_on) {
    uint32_t n_new = 0;
    memset(goes_on, 0, n);
    for (size_t i = 0; i < n; i++) {
        BCJ_PREFETCH(cells + (size_t)buckets[i + BCJ_PREFETCH_ROWS] * BCJ_BUCKET_BYTES);
        uint8_t *bucket = cells + (size_t)buckets[i] * BCJ_BUCKET_BYTES;
        entries[i] = BCJ_NO_ENTRY;
        for (uint64_t word = bcj_word_at(words, width, i); word;) {
            /* Free slots are looked for first: a word that arrives later takes the slot that is then claimed. */
            unsigned empty = match(bucket, width, n_slots, 0);
            __atomic_signal_fence(__ATOMIC_SEQ_CST);
#ifndef __x86_64__
            __atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
            unsigned same = match(bucket, width, n_slots, word);
            if (BCJ_UNLIKELY(!same && !empty)) {
                goes_on[i] = 1;
                break;
            }
            uint32_t slot = (uint32_t)__builtin_ctz(same | empty);
            if (!same && !claim(bucket, width, slot, word, is_shared)) continue;
            n_new += !same;
            entries[i] = buckets[i] * (uint32_t)(BCJ_BUCKET_BYTES / width) + slot;
            break;
        }
    }
    return n_new;
}

typedef enum { FIND, INSERT, INSERT_SHARED } errand;

/* The words that overflow try their next buckets together, so that those misses overlap too. */
BCJ_INLINE uint32_t visit_body(match_fn match, size_t width, errand aim, const bcj_image_index *index, uint8_t *cells,
                               const void *words, uint32_t n, uint32_t *entries) {
    uint32_t buckets[BCJ_BATCH_ROWS + BCJ_PREFETCH_ROWS], rows[BCJ_BATCH_ROWS], found[BCJ_BATCH_ROWS];
    uint32_t picked[BCJ_BATCH_ROWS + BCJ_PADDING], n_buckets = (uint32_t)index->n_buckets, n_new = 0;
    bcj_words pending;
    uint8_t goes_on[BCJ_BATCH_ROWS];
    home_buckets(words, width, n, n_buckets, buckets);
    for (bool is_first = true; n; is_first = false, words = &pending) {
        uint32_t *out = is_first ? entries : found;
        for (size_t i = 0; i < BCJ_MIN(n, BCJ_PREFETCH_ROWS); i++)
            BCJ_PREFETCH(cells + (size_t)buckets[i] * BCJ_BUCKET_BYTES);
        if (aim == FIND) try_buckets(match, width, index->n_word_slots, cells, buckets, words, n, out, goes_on);
        else
            n_new += fill_buckets(match, width, index->n_word_slots, cells, buckets, words, n, aim == INSERT_SHARED,
                                  out, goes_on);
        for (size_t i = 0; !is_first && i < n; i++) entries[rows[i]] = found[i];
        n = bcj_select(goes_on, n, true, picked);
        for (size_t i = 0; i < n; i++) {
            uint32_t from = picked[i];
            rows[i] = is_first ? from : rows[from];
            bcj_word_put(&pending, width, i, bcj_word_at(words, width, from));
            buckets[i] = buckets[from] + 1 == n_buckets ? 0 : buckets[from] + 1;
        }
        memset(buckets + n, 0, BCJ_PREFETCH_ROWS * sizeof *buckets);
    }
    return n_new;
}

BCJ_INLINE uint32_t visit_with(match_fn match, errand aim, const bcj_image_index *index, void *cells, const void *words,
                               uint32_t n, uint32_t *entries) {
    return index->word_width == 4 ? visit_body(match, 4, aim, index, cells, words, n, entries)
                                  : visit_body(match, 8, aim, index, cells, words, n, entries);
}

/* ThreadSanitizer cannot know that a vector load may race with a claim, so it gets the plain loop. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define HAS_VECTOR_MATCH
#define AVX2 __attribute__((target("avx2,bmi,bmi2")))
#define AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2")))

AVX2 BCJ_INLINE unsigned match_half(const uint8_t *half, size_t width, uint64_t word) {
    __m256i slots = _mm256_load_si256((const __m256i *)half);
    if (width == 4)
        return (unsigned)_mm256_movemask_ps(
            _mm256_castsi256_ps(_mm256_cmpeq_epi32(slots, _mm256_set1_epi32((int)word))));
    return (unsigned)_mm256_movemask_pd(
        _mm256_castsi256_pd(_mm256_cmpeq_epi64(slots, _mm256_set1_epi64x((long long)word))));
}

AVX2 BCJ_INLINE unsigned match_avx2(const uint8_t *bucket, size_t width, unsigned n_slots, uint64_t word) {
    return (match_half(bucket, width, word) | match_half(bucket + 32, width, word) << 32 / width) &
           ((1U << n_slots) - 1);
}

AVX2 static uint32_t visit_avx2(errand aim, const bcj_image_index *index, void *cells, const void *words, uint32_t n,
                                uint32_t *entries) {
    return visit_with(match_avx2, aim, index, cells, words, n, entries);
}

AVX512 BCJ_INLINE unsigned match_avx512(const uint8_t *bucket, size_t width, unsigned n_slots, uint64_t word) {
    __m512i slots = _mm512_load_si512(bucket);
    unsigned inside = (1U << n_slots) - 1;
    return width == 4 ? _mm512_mask_cmpeq_epi32_mask((__mmask16)inside, slots, _mm512_set1_epi32((int)word))
                      : _mm512_mask_cmpeq_epi64_mask((__mmask8)inside, slots, _mm512_set1_epi64((long long)word));
}

AVX512 static uint32_t visit_avx512(errand aim, const bcj_image_index *index, void *cells, const void *words,
                                    uint32_t n, uint32_t *entries) {
    return visit_with(match_avx512, aim, index, cells, words, n, entries);
}
#endif

static uint32_t visit(errand aim, const bcj_image_index *index, void *cells, const void *words, uint32_t n,
                      uint32_t *entries) {
#ifdef HAS_VECTOR_MATCH
    if (__builtin_cpu_supports("avx512vl")) return visit_avx512(aim, index, cells, words, n, entries);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return visit_avx2(aim, index, cells, words, n, entries);
#endif
    return visit_with(match_plain, aim, index, cells, words, n, entries);
}

void bcj_buckets_find(const bcj_image_index *index, const void *cells, const void *words, uint32_t n,
                      uint32_t *entries) {
    visit(FIND, index, (void *)cells, words, n, entries);
}

uint32_t bcj_buckets_insert(const bcj_image_index *index, void *cells, const void *words, uint32_t n, bool is_shared,
                            uint32_t *slots) {
    return visit(is_shared ? INSERT_SHARED : INSERT, index, cells, words, n, slots);
}

void bcj_buckets_words(const bcj_image_index *index, const void *cells, uint64_t first_slot, uint32_t n, void *words) {
    size_t width = index->word_width, last_slot = BCJ_BUCKET_BYTES / width - 1;
    for (size_t i = 0, slot = first_slot; i < n; i++, slot++)
        bcj_word_put(words, width, i, (slot & last_slot) < index->n_word_slots ? slot_at(cells, width, slot) : 0);
}
