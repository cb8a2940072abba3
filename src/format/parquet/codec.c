#include "format/parquet/codec.h"

#include <brotli/decode.h>
#include <errno.h>
#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <sys/uio.h>
#include <zstd.h>

#include "base/file.h"
#include "format/parquet/snappy_runs.h"

#define SNAPPY_BLOCK_BYTES (64 * BCJ_KIB)
#define SNAPPY_SAMPLE_BYTES 512
#define RUN_WEIGHT 5 /* what the usual decoder loses on a run, against what it gains on another copy */
#define BLOCKS_PER_READ 32

void bcj_codecs_free(bcj_codecs *codecs) {
    ZSTD_freeDCtx(codecs->zstd);
    libdeflate_free_decompressor(codecs->deflate);
}

/* Whether many of the first copies overlap their own source, as they do where neighbouring values are equal. */
static bool begins_with_runs(bcj_bytes stored) {
    size_t at = 0;
    int balance = 0;
    while (at < stored.size && stored.data[at++] & 0x80) continue;
    while (at + 3 <= BCJ_MIN(stored.size, SNAPPY_SAMPLE_BYTES)) {
        unsigned tag = stored.data[at], kind = tag & 3, low = stored.data[at + 1];
        if (kind == 3 || (kind == 0 && tag >> 2 >= 60)) break;
        unsigned length = kind == 1 ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;
        unsigned distance = (kind == 1 ? tag >> 5 : stored.data[at + 2]) << 8 | low;
        if (kind) balance += distance < length ? RUN_WEIGHT : -1;
        at += 1 + (kind ? kind : length);
    }
    return balance > 0;
}

/* The library has two decoders. The usual one is a little faster, except on runs, where it takes twice as long. */
static bool from_snappy(bcj_bytes stored, uint8_t *out, size_t size) {
    const char *data = (const char *)stored.data;
    size_t made;
    if (snappy_uncompressed_length(data, stored.size, &made) != SNAPPY_OK || made != size) return false;
    if (size && begins_with_runs(stored)) return bcj_snappy_uncompress_runs(data, stored.size, out, size);
    return snappy_uncompress(data, stored.size, (char *)out, &made) == SNAPPY_OK;
}

/* A page may be several gzip members. */
static bool from_gzip(struct libdeflate_decompressor *state, bcj_bytes stored, uint8_t *out, size_t size) {
    for (size_t used, made; size; out += made, size -= made) {
        if (libdeflate_gzip_decompress_ex(state, stored.data, stored.size, out, size, &used, &made)) return false;
        stored = (bcj_bytes){stored.data + used, stored.size - used};
    }
    return true;
}

static bool from_brotli(bcj_bytes stored, uint8_t *out, size_t size) {
    size_t made = size;
    return BrotliDecoderDecompress(stored.size, stored.data, &made, out) == BROTLI_DECODER_RESULT_SUCCESS &&
           made == size;
}

static int lz4_block(bcj_bytes stored, uint8_t *out, size_t room) {
    return LZ4_decompress_safe((const char *)stored.data, (char *)out, (int)stored.size, (int)room);
}

static size_t read_big_endian(bcj_cursor *in) {
    uint32_t value;
    bcj_cursor_read(in, &value, sizeof value);
    return __builtin_bswap32(value);
}

/* Hadoop writes a frame's size and then blocks, each after its stored size, until they have made that many bytes. */
static bool from_hadoop_lz4(bcj_bytes stored, uint8_t *out, size_t size) {
    bcj_cursor in = bcj_cursor_over(stored);
    for (size_t in_frame = 0; size;) {
        if (!in_frame) in_frame = read_big_endian(&in);
        size_t block_size = read_big_endian(&in);
        const uint8_t *block = bcj_cursor_take(&in, block_size);
        int made = block && in_frame <= size ? lz4_block((bcj_bytes){block, block_size}, out, in_frame) : 0;
        if (made <= 0) return false;
        out += made;
        size -= (size_t)made;
        in_frame -= (size_t)made;
    }
    return true;
}

bcj_status bcj_codec_decompress(bcj_codecs *codecs, bcj_codec codec, bcj_bytes stored, uint8_t *out, size_t size,
                                bcj_error *err) {
    bool is_sound;
    if (!size) return BCJ_OK;
    switch (codec) {
    case BCJ_CODEC_NONE:
        is_sound = stored.size == size;
        if (is_sound) memcpy(out, stored.data, size);
        break;
    case BCJ_CODEC_SNAPPY: is_sound = from_snappy(stored, out, size); break;
    case BCJ_CODEC_GZIP:
        if (!codecs->deflate) codecs->deflate = libdeflate_alloc_decompressor();
        if (!codecs->deflate) return bcj_fail_memory(err);
        is_sound = from_gzip(codecs->deflate, stored, out, size);
        break;
    case BCJ_CODEC_BROTLI: is_sound = from_brotli(stored, out, size); break;
    case BCJ_CODEC_ZSTD:
        if (!codecs->zstd) codecs->zstd = ZSTD_createDCtx();
        if (!codecs->zstd) return bcj_fail_memory(err);
        is_sound = ZSTD_decompressDCtx(codecs->zstd, out, size, stored.data, stored.size) == size;
        break;
    case BCJ_CODEC_LZ4_HADOOP: /* older C++ writers put a bare block under this name */
        is_sound = from_hadoop_lz4(stored, out, size) || lz4_block(stored, out, size) == (int)size;
        break;
    case BCJ_CODEC_LZ4_RAW: is_sound = lz4_block(stored, out, size) == (int)size; break;
    default:
        return bcj_fail(err, "it is compressed with %s, which is not supported",
                        codec == BCJ_CODEC_LZO ? "LZO" : "an unknown codec");
    }
    return is_sound ? BCJ_OK : bcj_fail(err, "a page is corrupt: it does not decompress");
}

/* What precedes the literal at `from` in a stream of `size` bytes. */
typedef struct {
    uint8_t bytes[16];
    size_t size;
} literal_prefix;

static literal_prefix prefix_at(size_t from, size_t size) {
    literal_prefix prefix = {0};
    uint8_t *at = from ? prefix.bytes : bcj_varint_write(prefix.bytes, size);
    size_t last = BCJ_MIN(size - from, SNAPPY_BLOCK_BYTES) - 1;
    *at++ = (uint8_t)((last < 60 ? last : last < 256 ? 60 : 61) << 2);
    if (last >= 60) *at++ = (uint8_t)last;
    if (last >= 256) *at++ = (uint8_t)(last >> 8);
    prefix.size = (size_t)(at - prefix.bytes);
    return prefix;
}

bcj_status bcj_snappy_read_literals(int fd, bcj_parquet_range stored, uint8_t *out, size_t size, bool *is_done,
                                    bcj_error *err) {
    size_t size_as_literals = size;
    for (size_t from = 0; from < size; from += SNAPPY_BLOCK_BYTES) size_as_literals += prefix_at(from, size).size;
    *is_done = stored.size == size_as_literals;
    for (size_t from = 0; *is_done && from < size;) {
        literal_prefix expected[BLOCKS_PER_READ], found[BLOCKS_PER_READ];
        struct iovec parts[2 * BLOCKS_PER_READ];
        size_t n = 0, wanted = 0;
        for (; n < BLOCKS_PER_READ && from < size; n++, from += SNAPPY_BLOCK_BYTES) {
            found[n] = expected[n] = prefix_at(from, size);
            parts[2 * n] = (struct iovec){found[n].bytes, found[n].size};
            parts[2 * n + 1] = (struct iovec){out + from, BCJ_MIN(size - from, SNAPPY_BLOCK_BYTES)};
            wanted += parts[2 * n].iov_len + parts[2 * n + 1].iov_len;
        }
        ssize_t got = preadv(fd, parts, (int)(2 * n), (off_t)stored.offset);
        if (got < 0 && errno != EINTR) return bcj_fail_errno(err, errno, "cannot read a page");
        *is_done = (size_t)got == wanted && memcmp(found, expected, n * sizeof *found) == 0;
        stored.offset += wanted;
        bcj_bytes_read += wanted;
    }
    return BCJ_OK;
}

void bcj_snappy_compress(bcj_bytes raw, bcj_buffer *out) {
    size_t size = snappy_max_compressed_length(raw.size);
    char *room = (char *)bcj_buffer_reserve(out, size);
    if (room && snappy_compress((const char *)raw.data, raw.size, room, &size) == SNAPPY_OK) out->size += size;
}

void bcj_snappy_write_literals(bcj_bytes raw, bcj_buffer *out) {
    for (size_t from = 0; from < raw.size; from += SNAPPY_BLOCK_BYTES) {
        literal_prefix prefix = prefix_at(from, raw.size);
        bcj_buffer_add(out, prefix.bytes, prefix.size);
        bcj_buffer_add(out, raw.data + from, BCJ_MIN(raw.size - from, SNAPPY_BLOCK_BYTES));
    }
}
