/* The bytes that reading a slice will take. */
#ifndef BCJ_FORMAT_PARQUET_RANGES_H
#define BCJ_FORMAT_PARQUET_RANGES_H

#include "format/parquet/parquet.h"

/* Adds bcj_byte_ranges, without the pages that the bounds rule out. It may read the page index. */
BCJ_NODISCARD bcj_status bcj_parquet_list_ranges(const bcj_parquet_request *request, bcj_buffer *ranges,
                                                 bcj_error *err);

#endif
