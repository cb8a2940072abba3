/* A block is a batch packed without pointers: the one form in which rows are kept, sent and spilled. */
#ifndef BCJ_COLUMN_BLOCK_H
#define BCJ_COLUMN_BLOCK_H

#include "column/vector.h"

/* Appends a block of `n` (1 to BCJ_BATCH_ROWS) rows of the columns: those listed in `rows`, or the first `n` if it is
 * NULL. `rows` may index far longer vectors. `out->size` is a multiple of 16 before and after. */
void bcj_block_pack(const bcj_vector *columns, uint32_t n_columns, const uint32_t *rows, uint32_t n, bcj_buffer *out);
/* The same for the first `n` rows, with flat integers in as few bytes as their differences need. */
void bcj_block_pack_narrow(const bcj_vector *columns, uint32_t n_columns, uint32_t n, bcj_buffer *out);

/* Blocks say how long they are, so they can be laid end to end. */
size_t bcj_block_size(const uint8_t *block);
size_t bcj_block_wide_size(const uint8_t *block); /* about what it would take without narrowing */
uint32_t bcj_block_n_rows(const uint8_t *block);

/* A flat view of one column, pointing into the block, which is aligned to 16 bytes and followed by BCJ_PADDING.
 * Only strings and narrowed integers take memory from `scratch`; false if that fails. */
BCJ_NODISCARD bool bcj_block_column(const uint8_t *block, uint32_t column, bcj_arena *scratch, bcj_vector *out);
/* The same for the first `n` columns, in an array in `scratch`; NULL if that fails. */
bcj_vector *bcj_block_columns(const uint8_t *block, uint32_t n, bcj_arena *scratch);

#endif
