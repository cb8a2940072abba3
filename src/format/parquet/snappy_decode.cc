#include "format/parquet/snappy_decode.h"

#include <snappy.h>

/* In 1.1 the usual decoder is a tenth faster; but on runs it takes twice as long, and on Zen 2 a fifth longer on
 * numbers. In 1.2, as gcc compiles it, the other is faster throughout. */
static bool is_usual_decoder_faster(bool is_text) {
#ifdef __x86_64__
    if (!is_text && __builtin_cpu_is("amdfam17h")) return false;
#endif
    return SNAPPY_VERSION < 0x010200;
}

bool bcj_snappy_decode(const char *stored, size_t stored_size, char *out, size_t size, bool has_runs, bool is_text) {
    size_t stated_size;
    if (!snappy::GetUncompressedLength(stored, stored_size, &stated_size) || stated_size != size) return false;
    if (!has_runs && is_usual_decoder_faster(is_text)) return snappy::RawUncompress(stored, stored_size, out);
    const iovec whole = {out, size};
    return snappy::RawUncompressToIOVec(stored, stored_size, &whole, 1);
}
