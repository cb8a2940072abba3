/* Puts lists, structs and maps together from their leaves' levels, which are those of the Dremel paper. */
#ifndef BCJ_FORMAT_PARQUET_ASSEMBLE_H
#define BCJ_FORMAT_PARQUET_ASSEMBLE_H

#include "format/parquet/stream.h"

/* `streams` are those of the column's leaves. */
BCJ_NODISCARD bcj_status bcj_parquet_read_nested(const bcj_parquet_node *column, bcj_parquet_stream *streams,
                                                 bcj_parquet_rows wanted, bcj_arena *scratch, bcj_vector *out,
                                                 bcj_error *err);

#endif
