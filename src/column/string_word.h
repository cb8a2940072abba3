/* Strings handled a word at a time. */
#ifndef BCJ_COLUMN_STRING_WORD_H
#define BCJ_COLUMN_STRING_WORD_H

#include "column/vector.h"

#define BCJ_WORD_LETTERS 7

typedef uint64_t bcj_word_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* 32 bytes of which the first `size`, at most 32, have all bits set. */
BCJ_INLINE const char *bcj_string_mask(size_t size) {
    static const uint64_t masks[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    return (const char *)masks + 32 - size;
}

/* Bytes 8 * `index` on (`index` is below 4) of a string of up to 32 bytes, with zeros past its end. */
BCJ_INLINE uint64_t bcj_string_word(bcj_string string, size_t index) {
    return bcj_load64(string.data + 8 * index) & bcj_load64(bcj_string_mask(string.size) + 8 * index);
}

/* All zeros if the first `size` bytes agree. Reads 32, which `size` does not exceed. */
BCJ_INLINE bcj_word_pair bcj_letters_difference(const char *a, const char *b, size_t size) {
    const bcj_word_pair *x = (const void *)a, *y = (const void *)b, *mask = (const void *)bcj_string_mask(size);
    return ((x[0] ^ y[0]) & mask[0]) | ((x[1] ^ y[1]) & mask[1]);
}

/* The usual lengths need neither a call nor a loop. */
BCJ_INLINE bool bcj_string_same(bcj_string a, bcj_string b) {
    if (a.size != b.size) return false;
    if (BCJ_UNLIKELY(a.size > 64)) return memcmp(a.data, b.data, a.size) == 0;
    bcj_word_pair bits = bcj_letters_difference(a.data, b.data, BCJ_MIN(a.size, 32));
    if (a.size > 32) bits |= bcj_letters_difference(a.data + a.size - 32, b.data + a.size - 32, 32);
    return !(bits[0] | bits[1]);
}

/* Orders strings that agree up to `offset`: their next seven bytes, then how many are left, 8 meaning more. */
BCJ_INLINE uint64_t bcj_string_order_word(bcj_string string, size_t offset) {
    offset = BCJ_MIN(offset, string.size);
    size_t left = BCJ_MIN(string.size - offset, BCJ_WORD_LETTERS + 1);
    uint64_t letters = bcj_string_word((bcj_string){string.data + offset, left}, 0);
    return (__builtin_bswap64(letters) & ~UINT64_C(0xff)) | left;
}

#endif
