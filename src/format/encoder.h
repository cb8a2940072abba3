/* Turns batches into pieces of a file, on any thread of any rank. A piece is a run of text lines or one Parquet row
 * group; it does not depend on its place in the file. */
#ifndef BCJ_FORMAT_ENCODER_H
#define BCJ_FORMAT_ENCODER_H

#include "format/input.h"
#include "format/reader.h"
#include "format/write_options.h"

/* Bytes in memory or, if `data` is NULL, in an input file. */
typedef struct {
    const uint8_t *data;
    uint64_t size;
    int fd;
    const bcj_input_file *input;
    uint64_t offset;
} bcj_extent;

/* Fails if the input has changed: these bytes reach the output without being decoded. */
BCJ_NODISCARD bcj_status bcj_extent_read(const bcj_extent *extent, uint64_t from, size_t size, void *out,
                                         bcj_error *err);

typedef struct {
    uint64_t n_rows;
    uint32_t n_extents;
    const bcj_extent *extents;
    bcj_bytes summary; /* what the file's footer needs to know, without pointers */
} bcj_piece;

typedef struct bcj_encoder bcj_encoder;

/* Borrows `schema` and the options' texts. The encoder counts as full at about `max_bytes` of memory, or sooner. */
BCJ_NODISCARD bcj_status bcj_encoder_new(const bcj_write_options *options, bcj_schema schema, size_t max_bytes,
                                         bcj_budget *budget, bcj_encoder **out, bcj_error *err);
void bcj_encoder_free(bcj_encoder *encoder);

BCJ_NODISCARD bcj_status bcj_encoder_add(bcj_encoder *encoder, const bcj_batch *batch, bcj_arena *scratch,
                                         bcj_error *err);
bool bcj_encoder_is_full(const bcj_encoder *encoder);
/* Ends the piece, which may have no rows. It lasts until the next call on the encoder, or on a reader it copies from.
 */
BCJ_NODISCARD bcj_status bcj_encoder_take(bcj_encoder *encoder, bcj_piece *out, bcj_error *err);

/* Appends what a file has before its first piece. */
BCJ_NODISCARD bcj_status bcj_encode_file_start(const bcj_write_options *options, bcj_schema schema, bcj_buffer *out,
                                               bcj_error *err);

/* Copying. When the reader's morsel is a whole row group and every row of it will be added, once and in order, columns
 * that come straight from it need not be decoded. */
#define BCJ_NOT_COPIED UINT32_MAX

/* Whether the reader's row group is whole, and large enough to stand as one in the output. */
bool bcj_encoder_may_copy(const struct bcj_parquet_reader *reader);
/* On an empty encoder. `sources` gives each column's index in the reader's scan, or BCJ_NOT_COPIED; entries that cannot
 * be copied are set to that. Returns the row group's number of rows, or 0 if nothing can be copied. Until the piece is
 * taken or discarded, the copied columns of added batches are ignored and the encoder is never full. */
uint64_t bcj_encoder_begin_copy(bcj_encoder *encoder, struct bcj_parquet_reader *reader, uint32_t *sources);
/* Forgets the rows added since the last piece. */
void bcj_encoder_discard(bcj_encoder *encoder);

/* To send a piece to another rank. The unpacked piece points into `packed`, and its one extent is *extent. */
BCJ_NODISCARD bcj_status bcj_piece_pack(const bcj_piece *piece, bcj_buffer *out, bcj_error *err);
void bcj_piece_unpack(bcj_bytes packed, bcj_extent *extent, bcj_piece *out);

#endif
