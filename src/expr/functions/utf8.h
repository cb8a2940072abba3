/* Strings as characters. A character is a byte that does not continue another, and the bytes that continue it, so
 * malformed text is safe. Words are read little-endian, and past a string's end, which bcj_string allows. */
#ifndef BCJ_EXPR_FUNCTIONS_UTF8_H
#define BCJ_EXPR_FUNCTIONS_UTF8_H

#include "column/vector.h"

#define BCJ_EACH_BYTE UINT64_C(0x0101010101010101)
#define BCJ_HIGH_BITS (BCJ_EACH_BYTE * 0x80)
#define BCJ_NOT_FOUND SIZE_MAX

BCJ_INLINE bcj_string bcj_string_slice(bcj_string text, size_t from, size_t to) {
    return (bcj_string){text.data + from, to - from};
}

BCJ_INLINE bcj_string bcj_string_from(bcj_string text, size_t from) { return bcj_string_slice(text, from, text.size); }

/* The first n bytes of a word, or all of it. */
BCJ_INLINE uint64_t bcj_first_bytes(uint64_t word, size_t n) {
    return n < 8 ? word & ((UINT64_C(1) << n * 8) - 1) : word;
}

BCJ_INLINE bool bcj_same_bytes(const char *a, const char *b, size_t size) {
    if (bcj_first_bytes(bcj_load64(a) ^ bcj_load64(b), size)) return false;
    if (size <= 8) return true;
    return size <= 16 ? bcj_load64(a + size - 8) == bcj_load64(b + size - 8) : memcmp(a + 8, b + 8, size - 8) == 0;
}

BCJ_INLINE bool bcj_starts_with(bcj_string text, bcj_string part) {
    return text.size >= part.size && bcj_same_bytes(text.data, part.data, part.size);
}

BCJ_INLINE bool bcj_ends_with(bcj_string text, bcj_string part) {
    return text.size >= part.size && bcj_same_bytes(text.data + text.size - part.size, part.data, part.size);
}

/* The first offset of `part`. Eight places are tried at once, by the part's first and last bytes. */
BCJ_INLINE size_t bcj_find(bcj_string text, bcj_string part) {
    if (!part.size) return 0;
    uint64_t first = (uint8_t)part.data[0] * BCJ_EACH_BYTE, last = (uint8_t)part.data[part.size - 1] * BCJ_EACH_BYTE;
    for (size_t from = 0; from + part.size <= text.size; from += 8) {
        uint64_t differ =
            (bcj_load64(text.data + from) ^ first) | (bcj_load64(text.data + from + part.size - 1) ^ last);
        for (uint64_t hits = (differ - BCJ_EACH_BYTE) & ~differ & BCJ_HIGH_BITS; hits; hits &= hits - 1) {
            size_t at = from + (size_t)__builtin_ctzll(hits) / 8;
            if (at + part.size <= text.size && bcj_same_bytes(text.data + at, part.data, part.size)) return at;
        }
    }
    return BCJ_NOT_FOUND;
}

BCJ_INLINE bool bcj_is_ascii(bcj_string text) {
    uint64_t bits = 0;
    for (size_t at = 0; at < text.size; at += 8) bits |= bcj_first_bytes(bcj_load64(text.data + at), text.size - at);
    return !(bits & BCJ_HIGH_BITS);
}

BCJ_INLINE bool bcj_continues(char byte) { return (byte & 0xc0) == 0x80; }

BCJ_INLINE size_t bcj_count_chars(bcj_string text) {
    size_t n = text.size;
    for (size_t at = 0; at < text.size; at += 8) {
        uint64_t word = bcj_first_bytes(bcj_load64(text.data + at), text.size - at);
        n -= ((word >> 7) & ~(word >> 6) & BCJ_EACH_BYTE) * BCJ_EACH_BYTE >> 56;
    }
    return n;
}

/* Where the character that starts at `at` ends. */
BCJ_INLINE size_t bcj_char_end(bcj_string text, size_t at) {
    for (at++; at < text.size && bcj_continues(text.data[at]);) at++;
    return at;
}

/* Where the character that ends at `at` starts. */
BCJ_INLINE size_t bcj_char_start(bcj_string text, size_t at) {
    for (at--; at && bcj_continues(text.data[at]);) at--;
    return at;
}

BCJ_INLINE bcj_string bcj_char_at(bcj_string text, size_t at) {
    return bcj_string_slice(text, at, bcj_char_end(text, at));
}

/* The size of the first n characters, or of all. */
BCJ_INLINE size_t bcj_skip_chars(bcj_string text, size_t n) {
    if (n >= text.size) return text.size;
    if (bcj_is_ascii(bcj_string_slice(text, 0, n))) return n;
    size_t at = 0;
    for (; n && at < text.size; n--) at = bcj_char_end(text, at);
    return at;
}

#endif
