/* Finds the rows that a scan's bounds rule out, by the statistics of chunks and pages. */
#ifndef BCJ_FORMAT_PARQUET_SKIP_H
#define BCJ_FORMAT_PARQUET_SKIP_H

#include "format/parquet/page.h"

typedef struct {
    uint64_t first_row, end_row;
} bcj_parquet_gap;

/* Each takes more reading than the one before, and includes it. */
typedef enum { BCJ_SKIP_BY_FOOTER, BCJ_SKIP_BY_INDEX, BCJ_SKIP_BY_HEADERS } bcj_skip_depth;

/* Replaces `gaps` with stretches of the request's row group, in order of their first rows. They may overlap. */
BCJ_NODISCARD bcj_status bcj_parquet_find_gaps(bcj_parquet_source *source, const bcj_parquet_request *request,
                                               bcj_skip_depth depth, bcj_buffer *gaps, bcj_error *err);

#endif
