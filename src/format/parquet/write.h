/* Writing Parquet files, as encoders and writers need it. */
#ifndef BCJ_FORMAT_PARQUET_WRITE_H
#define BCJ_FORMAT_PARQUET_WRITE_H

#include "format/encoder.h"

#define BCJ_PARQUET_MAGIC "PAR1"

typedef struct bcj_parquet_encoder bcj_parquet_encoder;

/* These mirror bcj_encoder's calls. */
BCJ_NODISCARD bcj_status bcj_parquet_encoder_new(bcj_schema schema, size_t max_bytes, bcj_budget *budget,
                                                 bcj_parquet_encoder **out, bcj_error *err);
/* Before the first row. Otherwise it has the options of bcj_write_options_of. */
void bcj_parquet_encoder_configure(bcj_parquet_encoder *encoder, const bcj_write_options *options);
void bcj_parquet_encoder_free(bcj_parquet_encoder *encoder);
BCJ_NODISCARD bcj_status bcj_parquet_encoder_add(bcj_parquet_encoder *encoder, const bcj_batch *batch,
                                                 bcj_arena *scratch, bcj_error *err);
bool bcj_parquet_encoder_is_full(const bcj_parquet_encoder *encoder);
BCJ_NODISCARD bcj_status bcj_parquet_encoder_take(bcj_parquet_encoder *encoder, bcj_piece *out, bcj_error *err);
bool bcj_parquet_is_worth_copying(const struct bcj_parquet_reader *reader);
uint64_t bcj_parquet_encoder_begin_copy(bcj_parquet_encoder *encoder, struct bcj_parquet_reader *reader,
                                        uint32_t *sources);
void bcj_parquet_encoder_discard(bcj_parquet_encoder *encoder);

/* A piece that has been written. */
typedef struct {
    uint64_t offset;
    bcj_bytes summary;
} bcj_parquet_placed;

/* Appends everything that follows the last row group. A file is the magic, its pieces, and this. */
BCJ_NODISCARD bcj_status bcj_parquet_write_footer(bcj_schema schema, const bcj_parquet_placed *pieces, size_t n_pieces,
                                                  bcj_buffer *out, bcj_error *err);
#endif
