#include "format/parquet/snappy_pages.h"

#include <errno.h>
#include <isa-l/crc.h>
#include <sys/uio.h>

#include "base/file.h"
#include "format/compressor.h"
#include "format/parquet/snappy_decode.h"
#include "format/parquet/thrift.h"

#define BLOCK_BYTES (64 * BCJ_KIB)
#define BLOCKS_PER_READ 32
#define MAX_SHORT_LITERAL 60
#define RUN_SAMPLE_BYTES 512
#define RUN_WEIGHT 5 /* what the usual decoder loses on a run, against what it gains on another copy */
#define TRIAL_BYTES (12 * BCJ_KIB)

/* Whether many of the first copies overlap their own source, as they do where neighbouring values are equal. */
static bool begins_with_runs(bcj_bytes stored) {
    size_t at = 0;
    int balance = 0;
    while (at < stored.size && stored.data[at++] & 0x80) continue;
    while (at + 3 <= BCJ_MIN(stored.size, RUN_SAMPLE_BYTES)) {
        unsigned tag = stored.data[at], kind = tag & 3, low = stored.data[at + 1];
        if (kind == 3 || (kind == 0 && tag >> 2 >= 60)) break;
        unsigned length = kind == 1 ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;
        unsigned distance = (kind == 1 ? tag >> 5 : stored.data[at + 2]) << 8 | low;
        if (kind) balance += distance < length ? RUN_WEIGHT : -1;
        at += 1 + (kind ? kind : length);
    }
    return balance > 0;
}

bool bcj_snappy_decompress(bcj_bytes stored, bool is_text, uint8_t *out, size_t size) {
    return bcj_snappy_decode((const char *)stored.data, stored.size, (char *)out, size, begins_with_runs(stored),
                             is_text);
}

/* What precedes the literal at `from` in a stream of `size` bytes. */
typedef struct {
    uint8_t bytes[16];
    size_t size;
} literal_prefix;

static literal_prefix prefix_at(size_t from, size_t size) {
    literal_prefix prefix = {0};
    uint8_t *at = from ? prefix.bytes : bcj_varint_write(prefix.bytes, size);
    size_t last = BCJ_MIN(size - from, BLOCK_BYTES) - 1;
    *at++ = (uint8_t)((last < 60 ? last : last < 256 ? 60 : 61) << 2);
    if (last >= 60) *at++ = (uint8_t)last;
    if (last >= 256) *at++ = (uint8_t)(last >> 8);
    prefix.size = (size_t)(at - prefix.bytes);
    return prefix;
}

bcj_status bcj_snappy_read_literals(int fd, bcj_byte_range stored, const uint32_t *checksum, uint8_t *out, size_t size,
                                    bool *is_done, bcj_error *err) {
    size_t size_as_literals = size;
    for (size_t from = 0; from < size; from += BLOCK_BYTES) size_as_literals += prefix_at(from, size).size;
    *is_done = stored.size == size_as_literals;
    uint32_t crc = 0;
    for (size_t from = 0; *is_done && from < size;) {
        literal_prefix expected[BLOCKS_PER_READ], found[BLOCKS_PER_READ];
        struct iovec parts[2 * BLOCKS_PER_READ];
        size_t n = 0, wanted = 0;
        for (; n < BLOCKS_PER_READ && from < size; n++, from += BLOCK_BYTES) {
            found[n] = expected[n] = prefix_at(from, size);
            parts[2 * n] = (struct iovec){found[n].bytes, found[n].size};
            parts[2 * n + 1] = (struct iovec){out + from, BCJ_MIN(size - from, BLOCK_BYTES)};
            wanted += parts[2 * n].iov_len + parts[2 * n + 1].iov_len;
        }
        ssize_t got = preadv(fd, parts, (int)(2 * n), (off_t)stored.offset);
        if (got < 0 && errno != EINTR) return bcj_fail_errno(err, errno, "cannot read a page");
        *is_done = (size_t)got == wanted && memcmp(found, expected, n * sizeof *found) == 0;
        for (size_t i = 0; checksum && *is_done && i < 2 * n; i++)
            crc = crc32_gzip_refl(crc, parts[i].iov_base, parts[i].iov_len);
        stored.offset += wanted;
        bcj_bytes_read += wanted;
    }
    *is_done &= !checksum || crc == *checksum;
    return BCJ_OK;
}

void bcj_snappy_write_literals(bcj_bytes raw, bcj_buffer *out) {
    for (size_t from = 0; from < raw.size; from += BLOCK_BYTES) {
        literal_prefix prefix = prefix_at(from, raw.size);
        bcj_buffer_add(out, prefix.bytes, prefix.size);
        bcj_buffer_add(out, raw.data + from, BCJ_MIN(raw.size - from, BLOCK_BYTES));
    }
}

bool bcj_snappy_is_futile(bcj_bytes raw, unsigned least_saved_percent, bcj_buffer *trial) {
    if (raw.size < 4 * TRIAL_BYTES) return false;
    trial->size = 0;
    bcj_compress(&(bcj_compressor){.codec = BCJ_WRITE_SNAPPY}, (bcj_bytes){raw.data + raw.size / 2, TRIAL_BYTES},
                 trial);
    return trial->size > TRIAL_BYTES * (100 - least_saved_percent) / 100;
}

void bcj_snappy_write_start(size_t size, bcj_bytes first, bcj_buffer *out) {
    assert(first.size && first.size <= MAX_SHORT_LITERAL);
    uint8_t head[16], *at = bcj_varint_write(head, size);
    *at++ = (uint8_t)((first.size - 1) << 2);
    bcj_buffer_add(out, head, (size_t)(at - head));
    bcj_buffer_add(out, first.data, first.size);
}
