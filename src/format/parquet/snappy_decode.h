#ifndef BCJ_FORMAT_PARQUET_SNAPPY_DECODE_H
#define BCJ_FORMAT_PARQUET_SNAPPY_DECODE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The quicker of snappy's two decoders, of which its C header has only one. `size` is not 0. */
bool bcj_snappy_decode(const char *stored, size_t stored_size, char *out, size_t size, bool has_runs, bool is_text);

#ifdef __cplusplus
}
#endif

#endif
