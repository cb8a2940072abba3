#include "format/parquet/plain_snappy.h"

#include "format/compressor.h"
#include "format/parquet/codec.h"
#include "format/parquet/thrift.h"

#define SAMPLE_VALUES 2048
#define MAX_SHORT_LITERAL 60
#define MIN_COPY_BYTES 4

void bcj_snappy_write_start(size_t size, bcj_bytes first, bcj_buffer *out) {
    uint8_t head[16], *at = bcj_varint_write(head, size);
    uint32_t last = (uint32_t)first.size - 1;
    *at++ = (uint8_t)((last < MAX_SHORT_LITERAL ? last : MAX_SHORT_LITERAL + sizeof last - 1) << 2);
    if (last >= MAX_SHORT_LITERAL) at = mempcpy(at, &last, sizeof last);
    bcj_buffer_add(out, head, (size_t)(at - head));
    bcj_buffer_add(out, first.data, first.size);
}

/* For each value but the first: a literal of the low bytes that changed, and a copy of the rest from 8 bytes back. A
 * copy has at least four bytes, so a value that changes more is one literal. */
BCJ_CLONES static uint8_t *put_values(const uint8_t *values, size_t n, uint8_t *restrict out) {
    for (size_t i = 1; i < n; i++) {
        uint64_t value = bcj_load64(values + 8 * i), changed = value ^ bcj_load64(values + 8 * i - 8);
        size_t n_low = (bcj_bit_width(changed | 1) + 7) / 8;
        n_low = n_low > 8 - MIN_COPY_BYTES ? 8 : n_low;
        uint16_t copy = (uint16_t)(8 << 8 | (8 - MIN_COPY_BYTES - n_low) << 2 | 1);
        *out = (uint8_t)((n_low - 1) << 2);
        memcpy(out + 1, &value, sizeof value);
        memcpy(out + 1 + n_low, &copy, sizeof copy);
        out += 1 + n_low + (n_low < 8 ? sizeof copy : 0);
    }
    return out;
}

void bcj_snappy_write_page(bcj_snappy_method method, bcj_bytes page, size_t n, bcj_buffer *out) {
    if (method == BCJ_SNAPPY_SEARCH) bcj_compress(&(bcj_compressor){.codec = BCJ_WRITE_SNAPPY}, page, out);
    if (method == BCJ_SNAPPY_LITERALS) bcj_snappy_write_literals(page, out);
    if (method != BCJ_SNAPPY_HIGH_BYTES) return;
    size_t start = page.size - 8 * n;
    bcj_snappy_write_start(page.size, (bcj_bytes){page.data, start + 8}, out);
    uint8_t *at = bcj_buffer_reserve(out, 9 * n);
    if (at) out->size += (size_t)(put_values(page.data + start, n, at) - at);
}

static size_t size_with(bcj_snappy_method method, bcj_bytes sample, size_t n, bcj_buffer *trial) {
    trial->size = 0;
    bcj_snappy_write_page(method, sample, n, trial);
    return trial->size;
}

bcj_snappy_method bcj_snappy_choose(const uint8_t *values, size_t n, size_t width, bcj_buffer *trial) {
    if (n < 4 * SAMPLE_VALUES) return BCJ_SNAPPY_SEARCH;
    bcj_bytes sample = {values + n / 2 * width, SAMPLE_VALUES * width};
    size_t searched = size_with(BCJ_SNAPPY_SEARCH, sample, SAMPLE_VALUES, trial), allowed = searched + searched / 6;
    if (sample.size <= allowed) return BCJ_SNAPPY_LITERALS;
    bool suits = width == 8 && size_with(BCJ_SNAPPY_HIGH_BYTES, sample, SAMPLE_VALUES, trial) <= allowed;
    return suits ? BCJ_SNAPPY_HIGH_BYTES : BCJ_SNAPPY_SEARCH;
}
