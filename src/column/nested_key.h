/* Lists and structs as keys. Their own bytes neither order as they do, nor are always equal when they are. */
#ifndef BCJ_COLUMN_NESTED_KEY_H
#define BCJ_COLUMN_NESTED_KEY_H

#include "column/vector.h"

/* Whether there is a FLOAT or DOUBLE somewhere inside. */
bool bcj_type_holds_reals(bcj_type type);
/* Spark's order of two raw items of a type, NULL first. */
int bcj_item_compare(bcj_type type, bcj_value a, bcj_value b);
/* The same for raw items that compare equal. */
uint64_t bcj_item_hash(bcj_type type, bcj_value item);
bool bcj_type_holds_maps(bcj_type type);
/* The order key, as below, of one value of any type. It must not be NULL. */
void bcj_add_order_key(bcj_type type, bcj_value value, bcj_buffer *out);

/* Both return false if `scratch` fails, give a vector of any other type as it is, and allow `out` to be `vector`. */

/* Strings whose bytes order as Spark orders the values: item by item, NULL first, a prefix before what extends it. */
BCJ_NODISCARD bool bcj_nested_order_keys(bcj_type type, const bcj_vector *vector, uint32_t n, bcj_arena *scratch,
                                         bcj_vector *out);
/* The same values with one NaN and one zero, and maps in the order of their keys. */
BCJ_NODISCARD bool bcj_nested_canonical(bcj_type type, const bcj_vector *vector, uint32_t n, bcj_arena *scratch,
                                        bcj_vector *out);

#endif
