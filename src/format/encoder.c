#include "format/encoder.h"

#include "base/file.h"
#include "format/parquet/write.h"
#include "format/text/lines.h"

#define TEXT_PIECE_BYTES (512 * BCJ_KIB) /* still in the second-level cache when the kernel copies it */

/* Has `parquet`, or else all the rest. */
struct bcj_encoder {
    bcj_parquet_encoder *parquet;
    bcj_lines *lines;
    bcj_buffer text, packed;
    bcj_compressor compressor;
    size_t full_bytes;
    uint64_t n_rows;
    bcj_extent extent;
};

bcj_status bcj_encoder_new(const bcj_write_options *options, bcj_schema schema, size_t max_bytes, bcj_budget *budget,
                           bcj_encoder **out, bcj_error *err) {
    *out = NULL;
    bcj_encoder *encoder = BCJ_NEW(budget, bcj_encoder, 1);
    if (!encoder) return bcj_fail_memory(err);
    encoder->text.budget = encoder->packed.budget = budget;
    encoder->compressor = (bcj_compressor){.codec = options->codec, .level = options->level};
    encoder->full_bytes = BCJ_MIN(max_bytes / 2 + 1, TEXT_PIECE_BYTES);
    bcj_status st = BCJ_OK;
    if (options->format == BCJ_FORMAT_PARQUET)
        st = bcj_parquet_encoder_new(schema, max_bytes, budget, &encoder->parquet, err);
    else if (!(encoder->lines = bcj_lines_new(schema, options, max_bytes / 2, budget))) st = bcj_fail_memory(err);
    if (encoder->parquet) bcj_parquet_encoder_configure(encoder->parquet, options);
    if (st == BCJ_OK) *out = encoder;
    else bcj_free(encoder);
    return st;
}

void bcj_encoder_free(bcj_encoder *encoder) {
    if (!encoder) return;
    bcj_parquet_encoder_free(encoder->parquet);
    bcj_lines_free(encoder->lines);
    bcj_buffer_free(&encoder->text);
    bcj_buffer_free(&encoder->packed);
    bcj_compressor_free(&encoder->compressor);
    bcj_free(encoder);
}

bcj_status bcj_encoder_add(bcj_encoder *encoder, const bcj_batch *batch, bcj_arena *scratch, bcj_error *err) {
    if (encoder->parquet) return bcj_parquet_encoder_add(encoder->parquet, batch, scratch, err);
    encoder->n_rows += batch->n_rows;
    return bcj_lines_add(encoder->lines, batch, scratch, &encoder->text, err);
}

bool bcj_encoder_is_full(const bcj_encoder *encoder) {
    return encoder->parquet ? bcj_parquet_encoder_is_full(encoder->parquet) : encoder->text.size >= encoder->full_bytes;
}

bcj_status bcj_encoder_take(bcj_encoder *encoder, bcj_piece *out, bcj_error *err) {
    if (encoder->parquet) return bcj_parquet_encoder_take(encoder->parquet, out, err);
    const bcj_buffer *bytes = &encoder->text;
    if (encoder->compressor.codec != BCJ_WRITE_PLAIN && bytes->size) {
        encoder->packed.size = 0;
        bcj_compress(&encoder->compressor, bcj_buffer_bytes(bytes), &encoder->packed);
        BCJ_TRY(bcj_buffer_check(bytes = &encoder->packed, err));
    }
    encoder->extent = (bcj_extent){.data = bytes->data, .size = bytes->size};
    *out = (bcj_piece){.n_rows = encoder->n_rows, .n_extents = encoder->text.size != 0, .extents = &encoder->extent};
    bcj_encoder_discard(encoder);
    return BCJ_OK;
}

/* Packed text begins with a member even if it has no header, since a file of no bytes is not gzip. */
bcj_status bcj_encode_file_start(const bcj_write_options *options, bcj_schema schema, bcj_buffer *out, bcj_error *err) {
    if (options->format == BCJ_FORMAT_PARQUET) {
        bcj_buffer_add_text(out, BCJ_PARQUET_MAGIC);
        return bcj_buffer_check(out, err);
    }
    bcj_encoder *encoder;
    BCJ_TRY(bcj_encoder_new(options, schema, 0, out->budget, &encoder, err));
    bcj_status st = bcj_lines_add_header(encoder->lines, &encoder->text, err);
    if (st == BCJ_OK) bcj_compress(&encoder->compressor, bcj_buffer_bytes(&encoder->text), out);
    bcj_encoder_free(encoder);
    return st == BCJ_OK ? bcj_buffer_check(out, err) : st;
}

bool bcj_encoder_may_copy(const struct bcj_parquet_reader *reader) { return bcj_parquet_is_worth_copying(reader); }

uint64_t bcj_encoder_begin_copy(bcj_encoder *encoder, struct bcj_parquet_reader *reader, uint32_t *sources) {
    return encoder->parquet && reader ? bcj_parquet_encoder_begin_copy(encoder->parquet, reader, sources) : 0;
}

void bcj_encoder_discard(bcj_encoder *encoder) {
    if (encoder->parquet) bcj_parquet_encoder_discard(encoder->parquet);
    encoder->text.size = 0;
    encoder->n_rows = 0;
}

bcj_status bcj_extent_read(const bcj_extent *extent, uint64_t from, size_t size, void *out, bcj_error *err) {
    if (extent->data) {
        memcpy(out, extent->data + from, size);
        return BCJ_OK;
    }
    BCJ_TRY(bcj_read_at(extent->fd, extent->input->path, out, size, extent->offset + from, err));
    return bcj_input_check(extent->input, extent->fd, err);
}

bcj_status bcj_piece_pack(const bcj_piece *piece, bcj_buffer *out, bcj_error *err) {
    bcj_buffer_add_u64(out, piece->n_rows);
    bcj_buffer_add_sized(out, piece->summary.data, piece->summary.size);
    for (uint32_t i = 0; i < piece->n_extents; i++) {
        const bcj_extent *extent = &piece->extents[i];
        void *at = bcj_buffer_extend(out, extent->size);
        if (!at) break;
        BCJ_TRY(bcj_extent_read(extent, 0, extent->size, at, err));
    }
    return bcj_buffer_check(out, err);
}

void bcj_piece_unpack(bcj_bytes packed, bcj_extent *extent, bcj_piece *out) {
    bcj_cursor cursor = bcj_cursor_over(packed);
    *out = (bcj_piece){.n_rows = bcj_cursor_u64(&cursor), .n_extents = 1, .extents = extent};
    out->summary = bcj_cursor_sized(&cursor);
    *extent = (bcj_extent){.data = cursor.at, .size = cursor.left};
}
