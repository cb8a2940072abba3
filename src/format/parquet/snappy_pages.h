/* Where the snappy library can be spared work. */
#ifndef BCJ_FORMAT_PARQUET_PLAIN_SNAPPY_H
#define BCJ_FORMAT_PARQUET_PLAIN_SNAPPY_H

#include "base/buffer.h"

/* Whether a sample of `n` PLAIN values shrinks too little to be worth compressing them. Overwrites `trial`. */
bool bcj_snappy_is_futile(const uint8_t *values, size_t n, size_t width, bcj_buffer *trial);
/* Appends the start of a stream of `size` bytes: that size, and `first`, of at most 60 bytes, as a literal. */
void bcj_snappy_write_start(size_t size, bcj_bytes first, bcj_buffer *out);

#endif
