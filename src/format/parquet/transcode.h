/* The encodings that have no decoder of their own: a page in one of them is turned into PLAIN when it is loaded. */
#ifndef BCJ_FORMAT_PARQUET_TRANSCODE_H
#define BCJ_FORMAT_PARQUET_TRANSCODE_H

#include "format/parquet/footer.h"

/* Replaces `values`, which are `n` in `encoding`, with PLAIN ones in `arena`. Booleans become a byte each. */
BCJ_NODISCARD bcj_status bcj_parquet_to_plain(const bcj_parquet_leaf *leaf, bcj_encoding encoding, uint32_t n,
                                              bcj_arena *arena, bcj_cursor *values, bcj_error *err);

/* Appends `n` (at least 1) integers of 4 or 8 bytes as DELTA_BINARY_PACKED. They must pass bcj_delta_suits. */
void bcj_delta_write(const void *values, size_t width, size_t n, bcj_buffer *out);

/* Whether integers this far apart have differences that do not overflow, on which readers disagree. */
BCJ_INLINE bool bcj_delta_suits(uint64_t range, size_t width) { return range >> (width == 4 ? 30 : 54) == 0; }

#endif
