/* One type for a column whose files declare several, and their values in that type. */
#ifndef BCJ_FORMAT_TABLE_WIDEN_H
#define BCJ_FORMAT_TABLE_WIDEN_H

#include "column/vector.h"

/* False if no type holds the values of both. Struct fields are matched by name. `arena` is guarded. */
BCJ_NODISCARD bool bcj_widen_types(bcj_type a, bcj_type b, bcj_arena *arena, bcj_type *out);

/* The field of a file's type that is the wide type's at `position`, where it is tried first. n_fields if none is. */
uint32_t bcj_widen_find_field(bcj_type type, const char *name, uint32_t position);

/* Whether a value of `from` is, as it lies in memory, the same value of the wider type `to`. */
bool bcj_widen_is_needless(bcj_type from, bcj_type to);

/* Fails on the rare value that the wider type cannot hold exactly: a huge BIGINT as a DOUBLE, or a far timestamp in
 * nanoseconds. */
BCJ_NODISCARD bcj_status bcj_widen_vector(bcj_type from, bcj_type to, uint32_t n, bcj_arena *scratch,
                                          bcj_vector *vector, bcj_error *err);

#endif
