/* Snappy's decompression. The library's own calls memmove for every element, and Parquet's pages of numbers are two
 * tiny elements a value: this takes less than half as long on those. Compression is the library's. */
#ifndef BCJ_FORMAT_PARQUET_SNAPPY_H
#define BCJ_FORMAT_PARQUET_SNAPPY_H

#include "base/macros.h"

/* False unless `stored` yields exactly `size` bytes. It touches nothing outside the two ranges. */
BCJ_NODISCARD bool bcj_snappy_decompress(bcj_bytes stored, uint8_t *out, size_t size);

#endif
