/* From key columns to words, the same way when building and when probing. */
#ifndef BCJ_RELATION_KEYS_H
#define BCJ_RELATION_KEYS_H

#include "relation/image.h"

/* Chooses between packing and hashing, from the columns' ranges. */
void bcj_keys_plan(bcj_image_column *columns, bcj_image_index *index);

/* Word 0 marks a row that cannot match. These are false if `scratch` fails. */
BCJ_NODISCARD bool bcj_keys_to_words(const bcj_image_header *header, const bcj_image_index *index,
                                     const bcj_vector *keys, uint32_t n, bcj_arena *scratch, uint64_t *words);

/* Withdraws the entries whose stored key differs from the row's, and counts them. */
BCJ_NODISCARD bool bcj_keys_verify(const bcj_image_header *header, const bcj_image_index *index, const bcj_vector *keys,
                                   uint32_t n, bcj_arena *scratch, uint32_t *entries, uint32_t *n_withdrawn);

/* Integers that never contradict the order of a flat vector's values. Wide decimals and strings may tie. */
void bcj_keys_order(const bcj_vector *flat, uint32_t n, int64_t *out);
/* The same for one end of intervals. With no vector all are `open`; a NULL gets the opposite extreme. */
void bcj_keys_bounds(const bcj_vector *flat, int64_t open, uint32_t n, int64_t *out);

#endif
