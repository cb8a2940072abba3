/* One value from one type to another, by the rules of Spark's ANSI CAST. */
#ifndef BCJ_EXPR_FUNCTIONS_CONVERT_H
#define BCJ_EXPR_FUNCTIONS_CONVERT_H

#include "column/vector.h"

typedef enum { BCJ_CONVERTED, BCJ_MALFORMED, BCJ_OUT_OF_RANGE } bcj_conversion;

bool bcj_can_convert(bcj_type from, bcj_type to);

/* For a flat `to` that is neither STRING nor BINARY. *value is not NULL, but may become so. */
bcj_conversion bcj_convert_fixed(bcj_type from, bcj_type to, bcj_value *value);
/* For the other types, whose bytes it appends. */
bcj_conversion bcj_convert_bytes(bcj_type from, bcj_type to, bcj_value value, bcj_buffer *out);

/* Without the spaces and control characters at its ends, which a cast ignores. */
BCJ_INLINE bcj_string bcj_string_trimmed(bcj_string text) {
    while (text.size && ((uint8_t)text.data[0] <= ' ' || text.data[0] == 0x7f))
        text = (bcj_string){text.data + 1, text.size - 1};
    while (text.size && ((uint8_t)text.data[text.size - 1] <= ' ' || text.data[text.size - 1] == 0x7f)) text.size--;
    return text;
}

#endif
