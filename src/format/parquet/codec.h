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

/* Fails unless `stored` yields exactly `size` bytes. `is_text` only picks the quicker decoder. */
BCJ_NODISCARD bcj_status bcj_codec_decompress(bcj_codecs *codecs, bcj_codec codec, bcj_bytes stored, bool is_text,
                                              uint8_t *out, size_t size, bcj_error *err);

#endif
