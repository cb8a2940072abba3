/* Puts lists, structs and maps together from their leaves' levels, as in the Dremel paper. */
#ifndef BCJ_FORMAT_PARQUET_ASSEMBLE_H
#define BCJ_FORMAT_PARQUET_ASSEMBLE_H

#include "format/parquet/decoder.h"

/* A leaf's decoder and, in a nested column, the levels and values decoded ahead of their use. */
typedef struct {
    bcj_parquet_decoder decoder;
    uint32_t n_unused; /* leaves in a row, from this one on, that are not read */
    uint64_t row;      /* of the next level */
    uint32_t at, n_levels, value_at;
    uint32_t *definitions, *repetitions;
    bcj_vector values;
    bcj_arena memory;
} bcj_parquet_stream;

/* `streams` are those of the column's leaves. `bytes` holds the values until the next call. */
BCJ_NODISCARD bcj_status bcj_parquet_read_nested(const bcj_parquet_node *column, bcj_parquet_stream *streams,
                                                 bcj_parquet_rows wanted, bcj_buffer *bytes, bcj_arena *scratch,
                                                 bcj_vector *out, bcj_error *err);

#endif
