#include "format/parquet/codec.h"

#include <brotli/decode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>

#include "base/buffer.h"
#include "format/parquet/snappy_pages.h"

void bcj_codecs_free(bcj_codecs *codecs) {
    ZSTD_freeDCtx(codecs->zstd);
    libdeflate_free_decompressor(codecs->deflate);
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

bcj_status bcj_codec_decompress(bcj_codecs *codecs, bcj_codec codec, bcj_bytes stored, bool is_text, uint8_t *out,
                                size_t size, bcj_error *err) {
    bool is_sound;
    if (!size) return BCJ_OK;
    switch (codec) {
    case BCJ_CODEC_NONE:
        is_sound = stored.size == size;
        if (is_sound) memcpy(out, stored.data, size);
        break;
    case BCJ_CODEC_SNAPPY: is_sound = bcj_snappy_decompress(stored, is_text, out, size); break;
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
