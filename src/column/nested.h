/* A list, struct or map travels as one string, so that joins, shuffles and sorts need not know about nesting.
 *
 * The string is a run of items: a list's elements, a struct's fields in order, or a map's keys and values in turn.
 * An item is a 32-bit size (BCJ_NESTED_NULL for NULL) and that many bytes: a fixed-width value in its layout, a
 * string's bytes, or the items of an inner value. Nothing is aligned. */
#ifndef BCJ_COLUMN_NESTED_H
#define BCJ_COLUMN_NESTED_H

#include "column/vector.h"

#define BCJ_NESTED_NULL UINT32_MAX

void bcj_nested_add(bcj_buffer *out, bcj_layout layout, bcj_value item);
/* Opens an inner value; its items follow, and bcj_nested_end takes the returned mark. */
size_t bcj_nested_begin(bcj_buffer *out);
void bcj_nested_end(bcj_buffer *out, size_t mark);

/* Takes the first item off `items`. False when there is none. */
bool bcj_nested_next(bcj_string *items, bcj_layout layout, bcj_value *out);

#endif
