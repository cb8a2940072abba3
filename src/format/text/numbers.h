/* Spells columns of numbers, dates and times. */
#ifndef BCJ_FORMAT_TEXT_NUMBERS_H
#define BCJ_FORMAT_TEXT_NUMBERS_H

#include "format/text/cells.h"

/* As bcj_cells_spell, for at least one value and without regard to NULLs. */
BCJ_NODISCARD bool bcj_numbers_spell(const bcj_speller *speller, bcj_type type, const void *values, size_t n,
                                     bcj_string *cells, size_t stride);

#endif
