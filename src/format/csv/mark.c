/* The vector splitter: 64 bytes become one bit mask per kind of byte, and the masks become offsets. */
#include "format/csv/split.h"

#include "column/bit_list.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

typedef struct {
    uint64_t separators, line_ends, quotes, high_bytes;
} block_masks;

typedef block_masks (*classify_fn)(const char *block, char separator, char quote);
/* Writes base + the position of each of the `n` set bits, and perhaps up to 64 entries in all. */
typedef void (*list_fn)(uint64_t bits, uint32_t n, uint32_t base, uint32_t *out);

typedef struct {
    const char *text;
    uint32_t at, size, wanted;
    char separator, quote;
    uint64_t heeded_quotes; /* all ones, or zero if there is no quoting */
} request;

/* Bit i is the parity of bits 0 to i. */
BCJ_INLINE uint64_t running_parity(uint64_t bits) {
    for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
    return bits;
}

BCJ_INLINE bcj_csv_marks mark_body(request in, uint32_t *ends, classify_fn classify, list_fn list) {
    uint32_t n_ends = 0, n_line_ends = 0;
    uint64_t any_quote = 0, doubled = 0, misplaced = 0, high = 0;
    uint64_t last_inside = 0, last_closing = 0, last_delimiter = 1, last_line_end = 1; /* of the block before */
    for (uint32_t at = in.at; at < in.size && n_ends < in.wanted; at += 64) {
        block_masks is = classify(in.text + at, in.separator, in.quote);
        if (BCJ_UNLIKELY(in.size - at < 64)) {
            uint64_t valid = (UINT64_C(1) << (in.size - at)) - 1;
            is = (block_masks){is.separators & valid, is.line_ends & valid, is.quotes & valid, is.high_bytes & valid};
        }
        uint64_t delimiters = is.separators | is.line_ends, quotes = is.quotes & in.heeded_quotes, inside = 0;
        if (quotes | last_inside | last_closing) {
            inside = running_parity(quotes) ^ -last_inside;
            uint64_t opening = quotes & inside, closing = quotes & ~inside, after_closing = closing << 1 | last_closing;
            misplaced |= opening & ~(delimiters << 1 | last_delimiter | after_closing);
            misplaced |= after_closing & ~(delimiters | quotes);
            doubled |= opening & after_closing;
            any_quote |= quotes;
            last_inside = inside >> 63;
            last_closing = closing >> 63;
        }
        uint64_t row_ends = is.line_ends & ~(is.line_ends << 1 | last_line_end) & ~inside;
        uint64_t field_ends = row_ends | (is.separators & ~inside);
        uint32_t n = (uint32_t)__builtin_popcountll(field_ends);
        list(field_ends, n, at, ends + n_ends);
        n_ends += n;
        n_line_ends += (uint32_t)__builtin_popcountll(row_ends);
        high |= is.high_bytes;
        last_delimiter = delimiters >> 63;
        last_line_end = is.line_ends >> 63;
    }
    return (bcj_csv_marks){n_ends, n_line_ends, any_quote != 0, doubled != 0, misplaced != 0, high == 0};
}

/* One bit for each byte of `word` that equals `byte`. */
static inline uint64_t match_in_word(uint64_t word, char byte) {
    uint64_t differs = word ^ (EACH_BYTE * (uint8_t)byte), low_bits = EACH_BYTE * 0x7f;
    uint64_t equal = ~(((differs & low_bits) + low_bits) | differs | low_bits);
    return (equal >> 7) * UINT64_C(0x0102040810204080) >> 56;
}

static inline block_masks classify_portable(const char *block, char separator, char quote) {
    block_masks is = {0};
    for (unsigned at = 0; at < 64; at += 8) {
        uint64_t word = bcj_load64(block + at);
        is.separators |= match_in_word(word, separator) << at;
        is.line_ends |= (match_in_word(word, '\n') | match_in_word(word, '\r')) << at;
        is.quotes |= match_in_word(word, quote) << at;
        is.high_bytes |= (uint64_t)((word & EACH_BYTE * 0x80) != 0) << at;
    }
    return is;
}

/* Eight at a time whatever their number, so that the branch is predictable. */
static inline void list_portable(uint64_t bits, uint32_t n, uint32_t base, uint32_t *out) {
    for (uint32_t done = 0; done < n; done += 8)
#pragma GCC unroll 8
        for (uint32_t i = 0; i < 8; i++) {
            ((volatile uint32_t *)out)[done + i] = base + (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
            bits &= bits - 1; /* volatile above, as packing these stores into a vector is slower */
        }
}

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define WITH_AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi2,bmi,bmi2,popcnt")))

WITH_AVX2 static inline uint64_t top_bits(__m256i bytes) { return (uint32_t)_mm256_movemask_epi8(bytes); }

WITH_AVX2 static inline block_masks classify_avx2(const char *block, char separator, char quote) {
    block_masks is = {0};
    for (unsigned at = 0; at < 64; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(block + at));
        __m256i feeds = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\n'));
        is.line_ends |= top_bits(_mm256_or_si256(feeds, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\r')))) << at;
        is.separators |= top_bits(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(separator))) << at;
        is.quotes |= top_bits(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(quote))) << at;
        is.high_bytes |= top_bits(bytes) << at;
    }
    return is;
}

WITH_AVX2 static inline void list_avx2(uint64_t bits, uint32_t n, uint32_t base, uint32_t *out) {
    (void)n;
    bcj_list_bits_avx2(bits, base, out);
}

WITH_AVX512 static inline block_masks classify_avx512(const char *block, char separator, char quote) {
    __m512i bytes = _mm512_loadu_si512(block);
    return (block_masks){_mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(separator)),
                         _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8('\n')) |
                             _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8('\r')),
                         _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(quote)), _mm512_movepi8_mask(bytes)};
}

WITH_AVX512 static inline void list_avx512(uint64_t bits, uint32_t n, uint32_t base, uint32_t *out) {
    __m512i all = _mm512_set_epi64(0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
                                   0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    __m512i positions = _mm512_mask_compress_epi8(all, bits, all), bases = _mm512_set1_epi32((int)base);
    for (uint32_t done = 0;; positions = _mm512_alignr_epi32(positions, positions, 4)) {
        __m512i sixteen = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(positions));
        _mm512_storeu_si512(out + done, _mm512_add_epi32(sixteen, bases));
        if ((done += 16) >= n) break;
    }
}

WITH_AVX2 static bcj_csv_marks mark_avx2(request in, uint32_t *ends) {
    return mark_body(in, ends, classify_avx2, list_avx2);
}

WITH_AVX512 static bcj_csv_marks mark_avx512(request in, uint32_t *ends) {
    return mark_body(in, ends, classify_avx512, list_avx512);
}
#endif

bcj_csv_instructions bcj_csv_best_instructions(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bw")) return BCJ_CSV_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return BCJ_CSV_AVX2;
#endif
    return BCJ_CSV_PORTABLE;
}

bcj_csv_marks bcj_csv_mark(bcj_csv_instructions instructions, const bcj_csv_file *file, const char *text, uint32_t at,
                           uint32_t size, uint32_t *ends, uint32_t wanted) {
    int quote = file->options->dialect.quote;
    request in = {text, at, size, wanted, file->layout.separator[0], (char)quote, -(uint64_t)(quote >= 0)};
    switch (instructions) {
#ifdef __x86_64__
    case BCJ_CSV_AVX512: return mark_avx512(in, ends);
    case BCJ_CSV_AVX2: return mark_avx2(in, ends);
#endif
    default: return mark_body(in, ends, classify_portable, list_portable);
    }
}
