/* One leaf of a nested column: the levels and values of the wanted rows of each batch. */
#ifndef BCJ_FORMAT_PARQUET_STREAM_H
#define BCJ_FORMAT_PARQUET_STREAM_H

#include "format/parquet/decoder.h"

/* A flat column uses the decoder alone. */
typedef struct {
    bcj_parquet_decoder decoder;
    uint32_t n_unused; /* leaves in a row, from this one on, that are not read */

    /* Decoded ahead of their use, since only the next level shows that a row has ended. */
    struct {
        uint32_t at, n_levels, value_at;
        uint32_t *definitions, *repetitions;
        bcj_vector values;
        bcj_arena memory;
    } ahead;
    uint64_t next_row; /* the first of which no level has been passed */

    /* Of the wanted rows: a byte for each level, and the values that are not NULL. */
    bcj_buffer definitions, repetitions, values;
} bcj_parquet_stream;

void bcj_parquet_stream_init(bcj_parquet_stream *stream, bcj_parquet_source *source, bcj_budget *budget);
void bcj_parquet_stream_release(bcj_parquet_stream *stream);
void bcj_parquet_stream_start(bcj_parquet_stream *stream, const bcj_parquet_leaf *leaf, const bcj_parquet_chunk *chunk,
                              uint64_t n_rows, bool is_nested);
/* Fills the three buffers. Strings last until the reset of `scratch` or the next start. */
BCJ_NODISCARD bcj_status bcj_parquet_stream_read(bcj_parquet_stream *stream, bcj_parquet_rows wanted,
                                                 bcj_arena *scratch, bcj_error *err);

BCJ_NODISCARD BCJ_INLINE bcj_status bcj_parquet_levels_disagree(bcj_error *err) {
    return bcj_fail(err, "the chunk is corrupt: its levels do not fit together");
}

#endif
