/* Snappy is most of the time that most Parquet files take, so its library is spared what work it can be. */
#ifndef BCJ_FORMAT_PARQUET_SNAPPY_PAGES_H
#define BCJ_FORMAT_PARQUET_SNAPPY_PAGES_H

#include "base/buffer.h"
#include "format/input.h"

/* False unless `stored` yields exactly `size` bytes. */
BCJ_NODISCARD bool bcj_snappy_decompress(bcj_bytes stored, bool is_text, uint8_t *out, size_t size);
/* Snappy keeps what it cannot shrink as one literal per 64 KiB. If the bytes at `stored` in the file are nothing else,
 * this reads the literals straight into `out` and sets *is_done, which saves a pass over most pages of numbers.
 * If `checksum` is given, the stored bytes must have that CRC-32 too. */
BCJ_NODISCARD bcj_status bcj_snappy_read_literals(int fd, bcj_byte_range stored, const uint32_t *checksum, uint8_t *out,
                                                  size_t size, bool *is_done, bcj_error *err);

/* Whether a sample shrinks too little to be worth compressing the rest. Overwrites `trial`. */
bool bcj_snappy_is_futile(bcj_bytes raw, unsigned least_saved_percent, bcj_buffer *trial);
/* Appends the bytes, of which there is at least one, with no attempt to shrink them. */
void bcj_snappy_write_literals(bcj_bytes raw, bcj_buffer *out);
/* Appends the start of a stream of `size` bytes: that size, and `first`, of at most 60 bytes, as a literal. */
void bcj_snappy_write_start(size_t size, bcj_bytes first, bcj_buffer *out);

#endif
