/* A UUID is a STRING, such as 123e4567-e89b-12d3-a456-426614174000, wherever its 16 bytes come from. */
#ifndef BCJ_COLUMN_UUID_H
#define BCJ_COLUMN_UUID_H

#include "base/macros.h"

#define BCJ_UUID_TEXT_BYTES 36

/* Writes without a NUL and returns the end. */
BCJ_INLINE char *bcj_print_uuid(char *out, const uint8_t *bytes) {
    for (size_t i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return out;
}

#endif
