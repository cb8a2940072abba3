/* Nested values as columns, as Arrow has them: a vector for each field, and offsets that say which of its entries
 * belong to a row. Made from the packed strings of nested.h, and packed back. All arrays come from `scratch`, and every
 * function returns false if that fails. */
#ifndef BCJ_COLUMN_NESTED_VIEW_H
#define BCJ_COLUMN_NESTED_VIEW_H

#include "column/vector.h"

/* An entry is a list's element, a map's key and value, or a whole struct. There may be more than BCJ_BATCH_ROWS of
 * them: bcj_vector_from cuts a child into batches. */
typedef struct {
    uint32_t n_rows;
    const uint8_t *nulls; /* as a vector's */
    const uint32_t
        *offsets; /* row i has entries offsets[i] to offsets[i + 1] - 1. NULL for structs: row i has entry i */
    uint32_t n_children;
    bcj_vector *children; /* one for each field of the type. Those that are themselves nested stay packed. */
} bcj_nested_view;

BCJ_INLINE uint32_t bcj_nested_n_entries(const bcj_nested_view *view) {
    return view->offsets ? view->offsets[view->n_rows] : view->n_rows;
}

/* The rows from `first` on. */
BCJ_INLINE bcj_vector bcj_vector_from(bcj_vector vector, size_t first) {
    if (vector.nulls) vector.nulls += first;
    if (vector.dictionary) vector.codes += first;
    else vector.values = (const char *)vector.values + first * bcj_layout_width(vector.layout);
    return vector;
}

/* `packed` may be coded. The children are flat, and their strings point into it. A NULL list or map has no entries, and
 * the fields of a NULL struct are NULL. */
BCJ_NODISCARD bool bcj_nested_unpack(bcj_type type, const bcj_vector *packed, uint32_t n_rows, bcj_arena *scratch,
                                     bcj_nested_view *out);
/* The children may be coded, and one with neither values nor codes is NULL throughout. `out` is flat. */
BCJ_NODISCARD bool bcj_nested_pack(const bcj_nested_view *view, bcj_arena *scratch, bcj_vector *out);

/* Takes each row's item at `index`, which is NULL where there is none. Strings point into `packed`. */
void bcj_nested_pick(const bcj_vector *packed, size_t n_rows, size_t index, bcj_layout layout, void *values,
                     uint8_t *nulls);

/* The number of entries of one list or map. */
size_t bcj_nested_count(bcj_type type, bcj_string packed);

#endif
