/* Strings handled a word at a time. */
#ifndef BCJ_EXEC_SORT_STRING_WORD_H
#define BCJ_EXEC_SORT_STRING_WORD_H

#include "column/vector.h"

#define BCJ_WORD_LETTERS 7

/* Bytes 8 * `index` on (`index` is below 4) of a string of up to 32 bytes, with zeros past its end. */
BCJ_INLINE uint64_t bcj_string_word(bcj_string string, size_t index) {
    static const uint64_t masks[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    return bcj_load64(string.data + 8 * index) & bcj_load64((const char *)masks + 32 - string.size + 8 * index);
}

/* Orders strings that agree up to `offset`: their next seven bytes, then how many are left, 8 meaning more. */
BCJ_INLINE uint64_t bcj_string_order_word(bcj_string string, size_t offset) {
    offset = BCJ_MIN(offset, string.size);
    size_t left = BCJ_MIN(string.size - offset, BCJ_WORD_LETTERS + 1);
    uint64_t letters = bcj_string_word((bcj_string){string.data + offset, left}, 0);
    return (__builtin_bswap64(letters) & ~UINT64_C(0xff)) | left;
}

#endif
