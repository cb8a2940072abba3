/* The least and greatest values of a chunk being written, and the stored form of fixed-width values. */
#ifndef BCJ_FORMAT_PARQUET_EXTREMES_H
#define BCJ_FORMAT_PARQUET_EXTREMES_H

#include "format/parquet/footer.h"

/* Start one as `(bcj_extremes){.min.budget = budget, .max.budget = budget}`. */
typedef struct {
    bcj_buffer min, max; /* each a value as a PLAIN page holds it before it is stored; empty at first */
    bool has_nan;
} bcj_extremes;

/* Takes note of `n` (at least 1) values in their layout, strings as PLAIN has them. Returns how far apart they are,
 * if they are integers of up to 64 bits. */
uint64_t bcj_extremes_note(bcj_extremes *extremes, bcj_layout layout, const void *values, size_t n);
/* Sets the minimum and maximum, which point into `extremes`, and leaves that ready for another chunk. */
void bcj_extremes_take(bcj_extremes *extremes, const bcj_parquet_leaf *leaf, bcj_parquet_statistics *out);

/* Turns values from their layout into the form that is stored, in place. */
void bcj_parquet_to_stored(const bcj_parquet_leaf *leaf, bcj_buffer *values);

#endif
