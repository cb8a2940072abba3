/* Page compression. */
#ifndef BCJ_FORMAT_PARQUET_CODEC_H
#define BCJ_FORMAT_PARQUET_CODEC_H

#include "format/parquet/footer.h"

/* The libraries' states, made when first needed. Starts zeroed. */
typedef struct {
    struct ZSTD_DCtx_s *zstd;
    struct libdeflate_decompressor *deflate;
} bcj_codecs;

void bcj_codecs_free(bcj_codecs *codecs);

/* Fails unless `stored` yields exactly `size` bytes. */
BCJ_NODISCARD bcj_status bcj_codec_decompress(bcj_codecs *codecs, bcj_codec codec, bcj_bytes stored, uint8_t *out,
                                              size_t size, bcj_error *err);

/* Snappy keeps what it cannot shrink as one literal per 64 KiB. If the bytes at `stored` in the file are nothing else,
 * this reads the literals straight into `out` and sets *is_done, which saves a pass over most pages of numbers. */
BCJ_NODISCARD bcj_status bcj_snappy_read_literals(int fd, bcj_parquet_range stored, uint8_t *out, size_t size,
                                                  bool *is_done, bcj_error *err);

/* Both append to `out`. The second makes no attempt to shrink the bytes, of which there is at least one. */
void bcj_snappy_compress(bcj_bytes raw, bcj_buffer *out);
void bcj_snappy_write_literals(bcj_bytes raw, bcj_buffer *out);

#endif
