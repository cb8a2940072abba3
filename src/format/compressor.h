/* Compresses the pages of Parquet and the pieces of text, each on its own, so that any thread can. */
#ifndef BCJ_FORMAT_COMPRESSOR_H
#define BCJ_FORMAT_COMPRESSOR_H

#include "base/buffer.h"

typedef enum { BCJ_WRITE_PLAIN, BCJ_WRITE_SNAPPY, BCJ_WRITE_GZIP, BCJ_WRITE_ZSTD, BCJ_WRITE_LZ4 } bcj_write_codec;

/* Start one as `(bcj_compressor){codec, level}`. */
typedef struct {
    bcj_write_codec codec;
    int level; /* 0: a quick one */
    struct libdeflate_compressor *deflate;
    struct ZSTD_CCtx_s *zstd;
} bcj_compressor;

/* Appends a whole gzip member, zstd frame or block. A failure shows in `out`. */
void bcj_compress(bcj_compressor *compressor, bcj_bytes raw, bcj_buffer *out);
void bcj_compressor_free(bcj_compressor *compressor);

#endif
