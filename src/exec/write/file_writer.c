#include "exec/write/file_writer.h"

#include "exec/rows.h"

#define MAX_PART_BYTES BCJ_GIB
#define MAX_STEP_BYTES (4 * BCJ_MIB) /* of strings, encoded at once */

static uint64_t max_rows(const bcj_part_series *series) {
    uint64_t n = bcj_output_describe(series->output)->spec->options.max_file_rows;
    return n ? n : UINT64_MAX;
}

bcj_status bcj_part_series_open(bcj_part_series *series, uint64_t number, bcj_error *err) {
    assert(!series->part);
    series->is_fixed = true;
    return bcj_part_open(series->output, number, &series->part, err);
}

bcj_status bcj_part_series_end(bcj_part_series *series, bcj_error *err) {
    bcj_status st = series->part ? bcj_part_finish(series->part, err) : BCJ_OK;
    bcj_part_free(series->part);
    *series = (bcj_part_series){.output = series->output, .partition = series->partition};
    return st;
}

bcj_status bcj_part_series_add(bcj_part_series *series, const bcj_piece *piece, bcj_error *err) {
    if (series->is_fixed) return bcj_part_add(series->part, piece, err);
    if (series->n_rows + piece->n_rows > max_rows(series)) BCJ_TRY(bcj_part_series_end(series, err));
    if (!series->part)
        BCJ_TRY(series->partition
                    ? bcj_part_open_in(series->output, series->partition, &series->part, err)
                    : bcj_part_open(series->output, bcj_output_next_part(series->output), &series->part, err));
    BCJ_TRY(bcj_part_add(series->part, piece, err));
    series->n_rows += piece->n_rows;
    for (uint32_t e = 0; e < piece->n_extents; e++) series->size_bytes += piece->extents[e].size;
    bool is_large = series->size_bytes >= MAX_PART_BYTES && !bcj_output_describe(series->output)->spec->is_single_part;
    bool is_full = is_large || series->n_rows == max_rows(series);
    return is_full ? bcj_part_series_end(series, err) : BCJ_OK;
}

void bcj_file_writer_free(bcj_file_writer *writer) {
    bcj_encoder_free(writer->encoder);
    bcj_part_free(writer->series.part);
}

static bcj_status need_encoder(bcj_file_writer *writer, bcj_error *err) {
    if (writer->encoder) return BCJ_OK;
    const bcj_output_info *info = bcj_output_describe(writer->series.output);
    return bcj_encoder_new(&info->spec->options, info->file_schema, writer->max_bytes, writer->query->team->budget,
                           &writer->encoder, err);
}

bcj_status bcj_file_writer_flush(bcj_file_writer *writer, bcj_error *err) {
    if (!writer->n_held_rows) return BCJ_OK;
    bcj_piece piece;
    writer->n_held_rows = 0;
    writer->is_copying = false;
    BCJ_TRY(bcj_encoder_take(writer->encoder, &piece, err));
    return writer->outlet ? writer->outlet(writer->context, &piece, err)
                          : bcj_part_series_add(&writer->series, &piece, err);
}

bcj_status bcj_file_writer_end(bcj_file_writer *writer, bcj_error *err) {
    BCJ_TRY(bcj_file_writer_flush(writer, err));
    return bcj_part_series_end(&writer->series, err);
}

bcj_status bcj_file_writer_add(bcj_file_writer *writer, const bcj_batch *batch, bcj_arena *scratch, bcj_error *err) {
    BCJ_TRY(need_encoder(writer, err));
    if (writer->is_copying) { /* then some columns are not there to be measured */
        writer->n_held_rows += batch->n_rows;
        return bcj_encoder_add(writer->encoder, batch, scratch, err);
    }
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, batch->n_columns);
    if (!columns) return bcj_fail_memory(err);
    size_t step_bytes = BCJ_MIN(MAX_STEP_BYTES, writer->max_bytes / 4);
    for (uint32_t first = 0, n; first < batch->n_rows; first += n) {
        uint64_t room = max_rows(&writer->series) - writer->series.n_rows - writer->n_held_rows;
        n = bcj_batch_rows_within(batch, first, step_bytes);
        n = (uint32_t)BCJ_MIN(n, room);
        for (uint32_t c = 0; c < batch->n_columns; c++) columns[c] = bcj_vector_from(&batch->columns[c], first);
        BCJ_TRY(bcj_encoder_add(writer->encoder, &(bcj_batch){n, batch->n_columns, columns}, scratch, err));
        writer->n_held_rows += n;
        if (n == room || bcj_encoder_is_full(writer->encoder)) BCJ_TRY(bcj_file_writer_flush(writer, err));
    }
    return BCJ_OK;
}

bcj_status bcj_file_writer_begin_copy(bcj_file_writer *writer, struct bcj_parquet_reader *reader, uint32_t *sources,
                                      uint64_t *n_rows, bcj_error *err) {
    *n_rows = 0;
    if (!bcj_encoder_may_copy(reader)) return BCJ_OK;
    BCJ_TRY(need_encoder(writer, err));
    BCJ_TRY(bcj_file_writer_flush(writer, err));
    *n_rows = bcj_encoder_begin_copy(writer->encoder, reader, sources);
    writer->is_copying = *n_rows;
    return BCJ_OK;
}

void bcj_file_writer_cancel_copy(bcj_file_writer *writer) {
    bcj_encoder_discard(writer->encoder);
    writer->n_held_rows = 0;
    writer->is_copying = false;
}
