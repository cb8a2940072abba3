/* Strings as characters. As in Spark, a character's first byte alone says how long it is, and a byte that can start
 * none counts as one. Words are read little-endian, and past a string's end, which bcj_string allows. */
#ifndef BCJ_EXPR_FUNCTIONS_UTF8_H
#define BCJ_EXPR_FUNCTIONS_UTF8_H

#include <strings.h>

#include "column/vector.h"

#define BCJ_EACH_BYTE UINT64_C(0x0101010101010101)
#define BCJ_HIGH_BITS (BCJ_EACH_BYTE * 0x80)
#define BCJ_NOT_FOUND SIZE_MAX
#define BCJ_DIGITS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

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
    __extension__ static const uint8_t masks[64] = {[0 ... 31] = 0x80};
    uint64_t bits = 0;
    for (; text.size > 32; text = bcj_string_from(text, 8)) bits |= bcj_load64(text.data);
    /* The rest is masked, so that no branch depends on the size of a short string. */
    for (size_t at = 0; at < 32; at += 8) bits |= bcj_load64(text.data + at) & bcj_load64(masks + 32 - text.size + at);
    return !(bits & BCJ_HIGH_BITS);
}

/* Quicker than bcj_buffer_add, since both sides are padded. */
BCJ_INLINE void bcj_add_string(bcj_buffer *out, bcj_string text) {
    void *at = bcj_buffer_extend(out, text.size);
    if (at) bcj_string_copy(at, text);
}

/* In bases up to 36. Any other byte has a larger value. */
BCJ_INLINE unsigned bcj_digit_value(char c) {
    unsigned digit = (uint8_t)c - (unsigned)'0', letter = ((uint8_t)c | 32U) - 'a';
    return digit < 10 ? digit : letter < 26 ? letter + 10 : UINT8_MAX;
}

/* Takes the text before the first of `stops` off `rest`. */
BCJ_INLINE bcj_string bcj_take_until(bcj_string *rest, const char *stops) {
    size_t size = 0;
    while (size < rest->size && (!rest->data[size] || !strchr(stops, rest->data[size]))) size++;
    bcj_string before = bcj_string_slice(*rest, 0, size);
    *rest = bcj_string_from(*rest, size);
    return before;
}

BCJ_INLINE bool bcj_take_mark(bcj_string *rest, char mark) {
    bool is_there = rest->size && *rest->data == mark;
    *rest = bcj_string_from(*rest, is_there);
    return is_there;
}

/* Whether it is that word, in any letter case. */
BCJ_INLINE bool bcj_is_keyword(bcj_string text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

BCJ_INLINE bool bcj_continues(char byte) { return (byte & 0xc0) == 0x80; }

BCJ_INLINE size_t bcj_char_size(char first) {
    uint8_t byte = (uint8_t)first;
    return byte < 0xc2 || byte > 0xf4 ? 1 : 2 + (byte >= 0xe0) + (byte >= 0xf0);
}

BCJ_INLINE size_t bcj_count_chars(bcj_string text) {
    if (BCJ_LIKELY(bcj_is_ascii(text))) return text.size;
    size_t n = 0;
    for (size_t at = 0; at < text.size;) {
        uint64_t high = bcj_first_bytes(bcj_load64(text.data + at), text.size - at) & BCJ_HIGH_BITS;
        size_t n_ascii = high ? (size_t)__builtin_ctzll(high) / 8 : BCJ_MIN(text.size - at, 8);
        n += n_ascii;
        for (at += n_ascii; high && at < text.size && text.data[at] & 0x80; n++) at += bcj_char_size(text.data[at]);
    }
    return n;
}

/* Where the character that starts at `at` ends. */
BCJ_INLINE size_t bcj_char_end(bcj_string text, size_t at) {
    size_t end = at + bcj_char_size(text.data[at]);
    return BCJ_MIN(end, text.size);
}

/* Where the character that ends at `at` starts. */
BCJ_INLINE size_t bcj_char_start(bcj_string text, size_t at) {
    size_t start = at - 1;
    while (start && at - start < 4 && bcj_continues(text.data[start])) start--;
    return start + bcj_char_size(text.data[start]) >= at ? start : at - 1;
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

/* Negative if the character is malformed. */
int32_t bcj_char_code(bcj_string character);
void bcj_add_char(bcj_buffer *out, int32_t code);
/* The text, or a copy in which U+FFFD stands for each malformed sequence, as when Java decodes it. The arena is
 * guarded. */
bcj_string bcj_well_formed(bcj_string text, bcj_arena *arena);

#endif
