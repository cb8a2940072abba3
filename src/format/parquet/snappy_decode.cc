#include "format/parquet/snappy_decode.h"

#include <snappy.h>

/* In 1.1 the usual decoder is a tenth faster, except on runs, where it takes twice as long. In 1.2, as gcc compiles
 * it, the other is faster throughout. */
bool bcj_snappy_decode(const char *stored, size_t stored_size, char *out, size_t size, bool has_runs) {
    size_t stated_size;
    if (!snappy::GetUncompressedLength(stored, stored_size, &stated_size) || stated_size != size) return false;
    if (!has_runs && SNAPPY_VERSION < 0x010200) return snappy::RawUncompress(stored, stored_size, out);
    const iovec whole = {out, size};
    return snappy::RawUncompressToIOVec(stored, stored_size, &whole, 1);
}
