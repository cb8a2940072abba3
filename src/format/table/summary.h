/* What footers say of a column, added up over its chunks. It has no pointers, so it can be sent to other ranks. */
#ifndef BCJ_FORMAT_TABLE_SUMMARY_H
#define BCJ_FORMAT_TABLE_SUMMARY_H

#include "format/table.h"

#define BCJ_SUMMARY_TEXT_BYTES 24

typedef struct {
    bcj_value value; /* of a string, the size alone */
    char text[BCJ_SUMMARY_TEXT_BYTES];
} bcj_extreme;

/* Start one as zeros. */
typedef struct {
    double n_rows;
    double n_rows_null_counted, n_nulls;
    double n_chunks_ranged, total_span; /* the chunks whose extremes are known, and the sum of their widths */
    bcj_extreme low, high;
    double n_chunks_counted, n_values_counted, n_distinct; /* likewise those whose distinct values are */
} bcj_summary;

/* Adds a chunk, of which `n_nulls` is negative, `n_distinct` 0 and an extreme NULL if unknown. */
void bcj_summary_add_chunk(bcj_summary *summary, bcj_layout layout, uint64_t n_rows, int64_t n_nulls,
                           uint64_t n_distinct, bcj_value low, bcj_value high);
void bcj_summary_merge(bcj_summary *into, bcj_layout layout, const bcj_summary *other);
/* For a column of `n_rows`, of which the summary may cover a sample. Strings point into the summary. */
bcj_column_statistics bcj_summary_estimate(const bcj_summary *summary, bcj_layout layout, uint64_t n_rows);

#endif
