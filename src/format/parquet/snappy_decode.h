#ifndef BCJ_FORMAT_PARQUET_SNAPPY_DECODE_H
#define BCJ_FORMAT_PARQUET_SNAPPY_DECODE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { BCJ_SNAPPY_TEXT, BCJ_SNAPPY_NUMBERS, BCJ_SNAPPY_RUNS } bcj_snappy_content;

/* The quicker of snappy's two decoders, of which its C header has only one. `size` is not 0. */
bool bcj_snappy_decode(const char *stored, size_t stored_size, char *out, size_t size, bcj_snappy_content content);

#ifdef __cplusplus
}
#endif

#endif
