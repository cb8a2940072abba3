/* The values that name one partition of an output. None is a real: those have been made text. */
#ifndef BCJ_EXEC_WRITE_PARTITION_KEY_H
#define BCJ_EXEC_WRITE_PARTITION_KEY_H

#include "column/vector.h"

BCJ_INLINE bool bcj_row_has_key(const bcj_vector *columns, size_t row, const bcj_value *key, uint32_t n_keys) {
    for (uint32_t k = 0; k < n_keys; k++) {
        bcj_value value = bcj_vector_value(&columns[k], row);
        if (value.is_null != key[k].is_null) return false;
        if (value.is_null) continue;
        if (columns[k].layout == BCJ_LAYOUT_BYTES ? !bcj_string_equal(value.string, key[k].string)
                                                  : value.integer != key[k].integer)
            return false;
    }
    return true;
}

/* With its strings in `arena`. False if that fails. */
BCJ_NODISCARD BCJ_INLINE bool bcj_copy_key(const bcj_vector *columns, size_t row, uint32_t n_keys, bcj_arena *arena,
                                           bcj_value *key) {
    for (uint32_t k = 0; k < n_keys; k++) {
        key[k] = bcj_vector_value(&columns[k], row);
        if (key[k].is_null || columns[k].layout != BCJ_LAYOUT_BYTES) continue;
        if (!(key[k].string.data = bcj_arena_copy(arena, key[k].string.data, key[k].string.size))) return false;
    }
    return true;
}

/* The rows `picks` of `n_columns` columns, in `scratch`. NULL if that fails. */
BCJ_INLINE bcj_vector *bcj_pick_rows(const bcj_vector *columns, uint32_t n_columns, const uint32_t *picks, uint32_t n,
                                     bcj_arena *scratch) {
    bcj_vector *picked = BCJ_ARENA_NEW(scratch, bcj_vector, n_columns);
    for (uint32_t c = 0; picked && c < n_columns; c++)
        if (!bcj_vector_take(&columns[c], picks, n, scratch, &picked[c])) return NULL;
    return picked;
}

#endif
