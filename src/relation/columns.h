/* A relation's stored columns. Integers take the bytes that their range needs, and strings that repeat become codes,
 * so that a payload stays in cache and grouping by it is an array index. */
#ifndef BCJ_RELATION_COLUMNS_H
#define BCJ_RELATION_COLUMNS_H

#include "relation/image.h"
#include "relation/string_set.h"

/* Where a column's strings go while it is written. */
typedef struct {
    const bcj_string_set *distinct; /* if the column is coded */
    uint64_t next_byte;             /* otherwise: the offset in the image, which advances */
} bcj_string_place;

/* Copies a string to place->next_byte and returns its reference. */
uint64_t bcj_column_add_string(const bcj_image_header *header, bcj_string string, bcj_string_place *place);

/* Stores the values in `rows`, skipping those that are BCJ_NO_ENTRY. Threads may write different rows. Only strings may
 * be coded, with at most BCJ_BATCH_ROWS entries. */
void bcj_column_write(const bcj_image_header *header, uint32_t column, const bcj_vector *vector, const uint32_t *rows,
                      uint32_t n, bcj_string_place *place);

/* The result is coded if a `dictionary` of the column's values is given, else flat. False if `scratch` fails. */
BCJ_NODISCARD bool bcj_column_read(const bcj_image_header *header, uint32_t column, const bcj_dictionary *dictionary,
                                   const uint32_t *rows, uint32_t n, bcj_arena *scratch, bcj_vector *out);

#endif
