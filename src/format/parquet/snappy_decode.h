#ifndef BCJ_FORMAT_PARQUET_SNAPPY_RUNS_H
#define BCJ_FORMAT_PARQUET_SNAPPY_RUNS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Snappy's second decoder, which its C header leaves out. It is the quicker one on runs of equal values. */
bool bcj_snappy_uncompress_runs(const char *stored, size_t stored_size, void *out, size_t size);

#ifdef __cplusplus
}
#endif

#endif
