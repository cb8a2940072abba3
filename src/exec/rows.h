/* A growable buffer of rows, column by column. It owns its strings, and shows each column as one long flat vector. */
#ifndef BCJ_EXEC_ROWS_H
#define BCJ_EXEC_ROWS_H

#include "column/block.h"

/* Start one as `(bcj_rows){.budget = budget}`. The first rows that it gets settle its columns and their layouts. */
typedef struct {
    bcj_budget *budget;
    uint32_t n_rows, capacity;
    uint32_t n_columns;
    bcj_vector *columns; /* flat; their arrays move when the buffer grows */
    size_t row_bytes;    /* in the arrays */
    size_t string_bytes;
    bcj_arena strings;
} bcj_rows;

/* These return false for want of memory, or past 2^32 - 1 rows. */

/* Room for `capacity` rows in all, with the layouts of `like`. */
BCJ_NODISCARD bool bcj_rows_reserve(bcj_rows *rows, const bcj_vector *like, uint32_t n_columns, uint64_t capacity);
BCJ_NODISCARD bool bcj_rows_append(bcj_rows *rows, const bcj_batch *batch);
/* Appends `n` rows, at most BCJ_BATCH_ROWS: those listed in `picks`, which may index far longer vectors, or the first
 * `n` if it is NULL. */
BCJ_NODISCARD bool bcj_rows_append_picked(bcj_rows *rows, const bcj_vector *columns, uint32_t n_columns,
                                          const uint32_t *picks, uint32_t n);
/* Appends the first `n_columns` columns of blocks laid end to end, and resets `scratch`. */
BCJ_NODISCARD bool bcj_rows_append_blocks(bcj_rows *rows, bcj_bytes blocks, uint32_t n_columns, bcj_arena *scratch);
/* Stores row `first + i` of the columns at places[i], which lies below `rows->n_rows`. */
BCJ_NODISCARD bool bcj_rows_place(bcj_rows *rows, const bcj_vector *columns, uint32_t first, uint32_t n,
                                  const uint32_t *places);

/* What the rows take, without the room to spare. */
BCJ_INLINE size_t bcj_rows_size_bytes(const bcj_rows *rows) {
    return rows->n_rows * rows->row_bytes + rows->string_bytes;
}

/* Forgets the rows, and keeps the columns and their room. */
void bcj_rows_clear(bcj_rows *rows);
/* Leaves the buffer as it started. */
void bcj_rows_free(bcj_rows *rows);

/* What the strings of `n` rows take, from row `first` on. */
size_t bcj_batch_string_bytes(const bcj_batch *batch, uint32_t first, uint32_t n);
/* How many rows, from `first` on, can be copied at once without their strings passing `max_bytes`: at least one. A
 * coded vector can stand for far more bytes than it takes. */
uint32_t bcj_batch_rows_within(const bcj_batch *batch, uint32_t first, size_t max_bytes);
/* A view of the first `n_columns` columns. False if `scratch` fails. */
BCJ_NODISCARD bool bcj_batch_of_blocks(const bcj_joined_blocks *blocks, uint32_t n_columns, bcj_arena *scratch,
                                       bcj_batch *out);
BCJ_NODISCARD bool bcj_batch_of_block(const uint8_t *block, uint32_t n_columns, bcj_arena *scratch, bcj_batch *out);

/* The vector from its row `first` on. */
BCJ_INLINE bcj_vector bcj_vector_from(const bcj_vector *vector, size_t first) {
    bcj_vector rest = *vector;
    if (rest.nulls) rest.nulls += first;
    if (rest.dictionary) rest.codes += first;
    else rest.values = (const uint8_t *)rest.values + first * bcj_layout_width(rest.layout);
    return rest;
}

#endif
