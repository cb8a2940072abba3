/* From key columns to words, the same way when building and when probing. */
#ifndef BCJ_RELATION_KEYS_H
#define BCJ_RELATION_KEYS_H

#include "relation/image.h"

/* A dictionary is worth looking up whole if it has at most so many entries for each row of one batch. */
#define BCJ_LEARNED_ENTRIES_PER_ROW 6

/* Chooses between packing and hashing, from the columns' ranges. */
void bcj_keys_plan(bcj_image_column *columns, bcj_image_index *index);

/* Turns the strings of a numbered key into their numbers, -1 where the relation lacks one. It remembers a
 * dictionary's numbers in `known`, which is zeroed at first and whose buffer the caller frees. */
typedef struct {
    uint64_t dictionary_id;
    bcj_buffer numbers;
} bcj_known_numbers;

BCJ_NODISCARD bool bcj_keys_number(const bcj_string_set *numbering, bcj_known_numbers *known, uint32_t n,
                                   bcj_arena *scratch, bcj_vector *key);

/* Numbered keys come as their numbers. These are false if `scratch` fails. */
BCJ_NODISCARD bool bcj_keys_to_words(const bcj_image_header *header, const bcj_image_index *index,
                                     const bcj_vector *keys, uint32_t n, bcj_arena *scratch, void *words);
uint32_t bcj_keys_count_matchable(const bcj_image_index *index, const void *words, uint32_t n);

/* Withdraws the entries whose stored key differs from the row's, and counts them. */
BCJ_NODISCARD bool bcj_keys_verify(const bcj_image_header *header, const bcj_image_index *index, const bcj_vector *keys,
                                   uint32_t n, bcj_arena *scratch, uint32_t *entries, uint32_t *n_withdrawn);

/* Integers that never contradict the order of a flat vector's values. Wide decimals and strings may tie. */
void bcj_keys_order(const bcj_vector *flat, uint32_t n, int64_t *out);
/* The same for one end of intervals. With no vector all are `open`; a NULL gets the opposite extreme. */
void bcj_keys_bounds(const bcj_vector *flat, int64_t open, uint32_t n, int64_t *out);

#endif
