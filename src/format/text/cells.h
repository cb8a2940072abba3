/* Spells a column's values as the fields of CSV or JSON Lines, quotes included. */
#ifndef BCJ_FORMAT_TEXT_CELLS_H
#define BCJ_FORMAT_TEXT_CELLS_H

#include "column/vector.h"

typedef struct {
    bool is_json;
    bool is_only_column; /* then no commas show a reader what the separator is */
    bcj_arena *arena;    /* takes the text that is not already in the vector */
    bcj_buffer *spare;   /* working space */
    size_t n_following;  /* values after those to be spelled, whose turn comes next */
} bcj_speller;

/* Sets cells[i * stride] for `n` flat values. `nulls` may be NULL. False if memory fails. */
BCJ_NODISCARD bool bcj_cells_spell(const bcj_speller *speller, bcj_type type, const void *values, const uint8_t *nulls,
                                   size_t n, bcj_string *cells, size_t stride);
/* Spells NULL in the cells that `nulls` marks. */
void bcj_cells_set_nulls(bool is_json, const uint8_t *nulls, size_t n, bcj_string *cells, size_t stride);

/* Appends one CSV field, which need not be readable past its end. */
void bcj_csv_add_field(bcj_string text, bcj_buffer *out);

#endif
