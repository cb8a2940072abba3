#include "format/parquet/plain_snappy.h"

#include "format/compressor.h"
#include "format/parquet/thrift.h"

#define SAMPLE_VALUES ((size_t)2048)
#define MAX_SHORT_LITERAL 60

bool bcj_snappy_is_futile(const uint8_t *values, size_t n, size_t width, bcj_buffer *trial) {
    if (n < 4 * SAMPLE_VALUES) return false;
    bcj_bytes sample = {values + n / 2 * width, SAMPLE_VALUES * width};
    trial->size = 0;
    bcj_compress(&(bcj_compressor){.codec = BCJ_WRITE_SNAPPY}, sample, trial);
    return trial->size > sample.size / 4 * 3;
}

void bcj_snappy_write_start(size_t size, bcj_bytes first, bcj_buffer *out) {
    assert(first.size && first.size <= MAX_SHORT_LITERAL);
    uint8_t head[16], *at = bcj_varint_write(head, size);
    *at++ = (uint8_t)((first.size - 1) << 2);
    bcj_buffer_add(out, head, (size_t)(at - head));
    bcj_buffer_add(out, first.data, first.size);
}
