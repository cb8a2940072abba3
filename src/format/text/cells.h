/* Spells a column's values as the fields of CSV or JSON Lines, quotes included. */
#ifndef BCJ_FORMAT_TEXT_CELLS_H
#define BCJ_FORMAT_TEXT_CELLS_H

#include "format/write_options.h"

/* What all the cells of an output share. Its strings obey bcj_string's rule on reading past the end. */
typedef struct {
    bcj_text_style style;
    bool is_json, is_plain_text, is_sparks;
    bool is_only_column; /* then no separators show a reader which one it is */
    bool checks_numbers; /* they too may need quotes */
    bool checks_each;    /* a string may need quotes for other reasons than the bytes that are sought all at once */
    bcj_string null, empty;
    bool lacks_quote; /* set when a value needed one, and the style has none */
} bcj_spelling;

/* False if memory fails. */
BCJ_NODISCARD bool bcj_spelling_init(bcj_spelling *spelling, const bcj_write_options *options, uint32_t n_columns,
                                     bcj_arena *arena);

typedef struct {
    bcj_spelling *spelling;
    bool holds_json;    /* the column's strings are JSON already */
    bcj_arena *arena;   /* takes the text that is not already in the vector */
    bcj_buffer *spare;  /* working space */
    size_t n_following; /* values after those to be spelled, whose turn comes next */
} bcj_speller;

/* Sets cells[i * stride] for `n` flat values. `nulls` may be NULL. False if memory fails. */
BCJ_NODISCARD bool bcj_cells_spell(const bcj_speller *speller, bcj_type type, const void *values, const uint8_t *nulls,
                                   size_t n, bcj_string *cells, size_t stride);
/* Spells NULL in the cells that `nulls` marks. */
void bcj_cells_set_nulls(const bcj_spelling *spelling, const uint8_t *nulls, size_t n, bcj_string *cells,
                         size_t stride);
/* A column's name as a field of the header. False if memory fails. */
BCJ_NODISCARD bool bcj_cells_spell_heading(const bcj_speller *speller, const char *name, bcj_string *cell);

#endif
