#include "format/compressor.h"

#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

#define QUICK_LEVEL 1

/* No codec grows its input by more than snappy may: a sixth, and a header. */
static size_t room_for(size_t size) { return size + size / 6 + BCJ_KIB; }

/* 0 if the library has no memory. */
static size_t compress_into(bcj_compressor *self, bcj_bytes raw, char *out, size_t room) {
    int level = self->level ? self->level : QUICK_LEVEL;
    switch (self->codec) {
    case BCJ_WRITE_GZIP:
        if (!self->deflate) self->deflate = libdeflate_alloc_compressor(level);
        return self->deflate ? libdeflate_gzip_compress(self->deflate, raw.data, raw.size, out, room) : 0;
    case BCJ_WRITE_ZSTD:
        if (!self->zstd && !(self->zstd = ZSTD_createCCtx())) return 0;
        room = ZSTD_compressCCtx(self->zstd, out, room, raw.data, raw.size, level);
        return ZSTD_isError(room) ? 0 : room;
    case BCJ_WRITE_LZ4: return (size_t)LZ4_compress_default((const char *)raw.data, out, (int)raw.size, (int)room);
    default: return snappy_compress((const char *)raw.data, raw.size, out, &room) == SNAPPY_OK ? room : 0;
    }
}

void bcj_compress(bcj_compressor *compressor, bcj_bytes raw, bcj_buffer *out) {
    if (compressor->codec == BCJ_WRITE_PLAIN) {
        bcj_buffer_add(out, raw.data, raw.size);
        return;
    }
    char *at = (char *)bcj_buffer_reserve(out, room_for(raw.size));
    size_t size = at ? compress_into(compressor, raw, at, room_for(raw.size)) : 0;
    out->size += size;
    out->failed |= !size;
}

void bcj_compressor_free(bcj_compressor *compressor) {
    libdeflate_free_compressor(compressor->deflate);
    ZSTD_freeCCtx(compressor->zstd);
    *compressor = (bcj_compressor){compressor->codec, compressor->level, NULL, NULL};
}
