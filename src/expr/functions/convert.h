/* One value from one type to another, by the rules of Spark's CAST. Instants are in the zones of their types. */
#ifndef BCJ_EXPR_FUNCTIONS_CONVERT_H
#define BCJ_EXPR_FUNCTIONS_CONVERT_H

#include "column/text.h"

typedef enum { BCJ_CONVERTED, BCJ_MALFORMED, BCJ_OUT_OF_RANGE } bcj_conversion;

/* All zero: ANSI mode. */
typedef struct {
    bool is_lenient;  /* integers wrap around, and their text may have a fraction */
    bool nulls_items; /* an item of a nested value that does not convert becomes NULL */
    int32_t today;    /* for text that gives only a time of day */
    /* If it has data, text is as show() has it, with this for NULL and bytes as [61 62]. */
    bcj_string pretty_null;
} bcj_cast_rules;

bool bcj_can_convert(bcj_type from, bcj_type to, bool is_lenient);

/* For a flat `to` that is neither STRING nor BINARY. *value is not NULL, but may become so. */
bcj_conversion bcj_convert_fixed(bcj_cast_rules rules, bcj_type from, bcj_type to, bcj_value *value);
/* For the other types, whose bytes it appends. */
bcj_conversion bcj_convert_bytes(bcj_cast_rules rules, bcj_type from, bcj_type to, bcj_value value, bcj_buffer *out);

#endif
