#include "format/parquet/snappy_runs.h"

#include <snappy.h>

bool bcj_snappy_uncompress_runs(const char *stored, size_t stored_size, void *out, size_t size) {
    const iovec whole = {out, size};
    return snappy::RawUncompressToIOVec(stored, stored_size, &whole, 1);
}
