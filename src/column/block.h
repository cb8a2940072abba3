/* A block is a batch packed without pointers: the one form in which rows are kept, sent and spilled. */
#ifndef BCJ_COLUMN_BLOCK_H
#define BCJ_COLUMN_BLOCK_H

#include "column/vector.h"

/* Appends a block of `n` (1 to BCJ_BATCH_ROWS) rows of the columns: those listed in `rows`, or the first `n` if it is
 * NULL. `rows` may index far longer vectors. `out->size` is a multiple of 16 before and after. */
void bcj_block_pack(const bcj_vector *columns, uint32_t n_columns, const uint32_t *rows, uint32_t n, bcj_buffer *out);
/* The same for the first `n` rows, with integers in as few bytes as their differences need, and strings still coded if
 * their dictionary is small. */
void bcj_block_pack_narrow(const bcj_vector *columns, uint32_t n_columns, uint32_t n, bcj_buffer *out);

/* Blocks say how long they are, so they can be laid end to end. */
size_t bcj_block_size(const uint8_t *block);
size_t bcj_block_wide_size(const uint8_t *block); /* about what it would take without narrowing */
uint32_t bcj_block_n_rows(const uint8_t *block);

/* A flat view of one column, pointing into the block, which is aligned to 16 bytes and followed by BCJ_PADDING.
 * Only strings and narrowed integers take memory from `scratch`; false if that fails. */
BCJ_NODISCARD bool bcj_block_column(const uint8_t *block, uint32_t column, bcj_arena *scratch, bcj_vector *out);
/* The same, but strings that were packed with their codes keep them. */
BCJ_NODISCARD bool bcj_block_coded_column(const uint8_t *block, uint32_t column, bcj_arena *scratch, bcj_vector *out);

#define BCJ_MAX_JOINED_BLOCKS 32

/* Blocks that are read as one batch. Many threads that each fill many partitions make blocks too small to be worked on
 * one by one. */
typedef struct {
    uint32_t n_rows, n_blocks;
    size_t size_bytes;
    const uint8_t *blocks[BCJ_MAX_JOINED_BLOCKS];
} bcj_joined_blocks;

/* Whether a block of that size may still be added. The first always may. */
bool bcj_joined_blocks_have_room(const bcj_joined_blocks *joined, uint32_t n_rows, size_t size_bytes);
/* False, and adds nothing, if there is no room or the block's columns have other layouts. */
bool bcj_joined_blocks_add(bcj_joined_blocks *joined, const uint8_t *block);
/* As bcj_block_column. Strings still point into their blocks. */
BCJ_NODISCARD bool bcj_joined_blocks_column(const bcj_joined_blocks *joined, uint32_t column, bcj_arena *scratch,
                                            bcj_vector *out);

#endif
