#include "format/parquet/snappy_decode.h"

#include <snappy.h>

/* In 1.1 the usual decoder is a tenth faster; but on runs it takes twice as long, and on Zen 2 a fifth longer on
 * numbers. In 1.2, as gcc compiles it, the other is faster throughout. */
static bool is_usual_decoder_faster(bcj_snappy_content content) {
#ifdef __x86_64__
    if (content == BCJ_SNAPPY_NUMBERS && __builtin_cpu_is("amdfam17h")) return false;
#endif
    return content != BCJ_SNAPPY_RUNS && SNAPPY_VERSION < 0x010200;
}

bool bcj_snappy_decode(const char *stored, size_t stored_size, char *out, size_t size, bcj_snappy_content content) {
    size_t stated_size;
    if (!snappy::GetUncompressedLength(stored, stored_size, &stated_size) || stated_size != size) return false;
    if (is_usual_decoder_faster(content)) return snappy::RawUncompress(stored, stored_size, out);
    const iovec whole = {out, size};
    return snappy::RawUncompressToIOVec(stored, stored_size, &whole, 1);
}
