/* Snappy streams for PLAIN numbers. The library searches for matches, where numbers have theirs in known places. */
#ifndef BCJ_FORMAT_PARQUET_PLAIN_SNAPPY_H
#define BCJ_FORMAT_PARQUET_PLAIN_SNAPPY_H

#include "base/buffer.h"

typedef enum {
    BCJ_SNAPPY_SEARCH,     /* the library's */
    BCJ_SNAPPY_LITERALS,   /* for what it cannot shrink */
    BCJ_SNAPPY_HIGH_BYTES, /* values of 8 bytes, each repeating the high bytes of the one before */
} bcj_snappy_method;

/* The quickest that is about as small as any, on a sample of `n` values. Overwrites `trial`. */
bcj_snappy_method bcj_snappy_choose(const uint8_t *values, size_t n, size_t width, bcj_buffer *trial);
/* Appends the stream of a page that ends in `n` values, at least one. */
void bcj_snappy_write_page(bcj_snappy_method method, bcj_bytes page, size_t n, bcj_buffer *out);
/* Appends the start of a stream of `size` bytes: that size, and `first` as a literal. */
void bcj_snappy_write_start(size_t size, bcj_bytes first, bcj_buffer *out);

#endif
