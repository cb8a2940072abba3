/* Rows are ordered through 64-bit words, never compared one with another. Each key is a series of pieces: whether it is
 * NULL, then one word for a number, two for a wide decimal, or one per seven bytes of a string. A later piece is looked
 * at only for the rows that tie on all before it. */
#ifndef BCJ_EXEC_SORT_ORDER_H
#define BCJ_EXEC_SORT_ORDER_H

#include "base/radix.h"
#include "exec/node.h"
#include "exec/rows.h"

#define BCJ_NULL_PIECE 0
#define BCJ_FIRST_PIECE 1
#define BCJ_LONG_TIE_BYTES 64 /* from which memcmp is quicker than going piece by piece */

/* Key k is column k of the rows, and is flat. */
typedef struct {
    uint32_t n_keys;
    const bcj_sort_key *keys;
} bcj_order;

/* A piece of each of the first `n` rows. In the pieces of a value, NULL is the least or the greatest word. */
void bcj_order_words(const bcj_sort_key *key, const bcj_vector *column, size_t piece, uint32_t n, uint64_t *words);
/* Likewise, as the key of each pair. */
void bcj_order_pairs(const bcj_sort_key *key, const bcj_vector *column, size_t piece, bcj_sort_pair *pairs, uint32_t n);
/* Whether the row's key goes on after that piece. */
bool bcj_order_continues(const bcj_vector *column, uint32_t row, size_t piece);

/* The numbers of the rows in order, in `space`; ties stay as they were. NULL for want of memory. */
const uint32_t *bcj_order_sort(bcj_order order, const bcj_rows *rows, bcj_buffer *space);
#define BCJ_SORT_BYTES_PER_ROW (2 * sizeof(bcj_sort_pair))

#endif
