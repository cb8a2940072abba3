/* From batches to files: one thread's encoder, and the parts that pieces are laid in. */
#ifndef BCJ_EXEC_WRITE_FILE_WRITER_H
#define BCJ_EXEC_WRITE_FILE_WRITER_H

#include "exec/stage.h"

/* Parts that follow each other, each ended once it is large. Start one as `(bcj_part_series){output}`. */
typedef struct {
    bcj_output *output;
    const bcj_value *partition; /* borrowed; NULL unless the output has partitions */
    bcj_part *part;
    bool is_fixed; /* `part` was opened by number, and takes all there is */
    uint64_t size_bytes, n_rows;
} bcj_part_series;

BCJ_NODISCARD bcj_status bcj_part_series_open(bcj_part_series *series, uint64_t number, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_part_series_add(bcj_part_series *series, const bcj_piece *piece, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_part_series_end(bcj_part_series *series, bcj_error *err);

typedef struct {
    const bcj_query_state *query;
    size_t max_bytes;
    bcj_part_series series;
    /* Optional: takes the pieces in the place of `series`. */
    bcj_status (*outlet)(void *context, const bcj_piece *piece, bcj_error *err);
    void *context;
    bcj_encoder *encoder; /* made when first needed */
    uint64_t n_held_rows;
    bool is_copying;
} bcj_file_writer;

/* Drops what was not finished. */
void bcj_file_writer_free(bcj_file_writer *writer);

BCJ_NODISCARD bcj_status bcj_file_writer_add(bcj_file_writer *writer, const bcj_batch *batch, bcj_arena *scratch,
                                             bcj_error *err);
/* Passes on the rows that it holds as a piece, and ends any copying. */
BCJ_NODISCARD bcj_status bcj_file_writer_flush(bcj_file_writer *writer, bcj_error *err);
/* Likewise, and ends its part. */
BCJ_NODISCARD bcj_status bcj_file_writer_end(bcj_file_writer *writer, bcj_error *err);

/* As bcj_encoder_begin_copy and bcj_encoder_discard. */
BCJ_NODISCARD bcj_status bcj_file_writer_begin_copy(bcj_file_writer *writer, struct bcj_parquet_reader *reader,
                                                    uint32_t *sources, uint64_t *n_rows, bcj_error *err);
void bcj_file_writer_cancel_copy(bcj_file_writer *writer);

#endif
