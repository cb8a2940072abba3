#include "format/parquet/page.h"

#include <isa-l/crc.h>

#include "base/file.h"
#include "format/parquet/snappy_pages.h"

#define HEADER_AHEAD_BYTES ((size_t)256)
#define SMALL_PAGE_BYTES (4 * BCJ_KIB)
#define SMALL_PAGES_AHEAD_BYTES (32 * BCJ_KIB)
#define WHOLE_CHUNK_BYTES (64 * BCJ_KIB)
#define MAX_HEADER_BYTES (16 * BCJ_MIB)
#define MAX_SNAPPY_RATIO 32
#define CACHE_LINE_BYTES 64

/* Empties the buffer, and forgets an earlier failure. */
static uint8_t *make_room(bcj_buffer *buffer, size_t size) {
    if (buffer->failed || size >= buffer->capacity) {
        size += BCJ_MIN(buffer->capacity, size / 4);
        bcj_buffer_free(buffer);
    }
    buffer->size = 0;
    return bcj_buffer_reserve(buffer, size);
}

static bcj_status read_into(const bcj_parquet_source *source, bcj_parquet_range range, bcj_buffer *buffer,
                            bcj_error *err) {
    uint8_t *room = make_room(buffer, range.size);
    if (!room) return bcj_fail_memory(err);
    BCJ_TRY(bcj_read_at(source->fd, source->path, room, range.size, range.offset, err));
    buffer->size = range.size;
    return BCJ_OK;
}

bcj_status bcj_parquet_stage(bcj_parquet_source *source, bcj_parquet_range range, bcj_bytes *out, bcj_error *err) {
    BCJ_TRY(read_into(source, range, &source->staging, err));
    *out = bcj_buffer_bytes(&source->staging);
    return BCJ_OK;
}

void bcj_parquet_pages_start(bcj_parquet_pages *pages, const bcj_parquet_chunk *chunk) {
    pages->chunk = chunk;
    pages->window.size = 0;
    pages->ahead_bytes = chunk->pages.size <= WHOLE_CHUNK_BYTES ? WHOLE_CHUNK_BYTES : HEADER_AHEAD_BYTES;
}

static bcj_bytes window_from(const bcj_parquet_pages *pages, uint64_t offset) {
    uint64_t at = offset - pages->window_offset;
    return at < pages->window.size ? (bcj_bytes){pages->window.data + at, pages->window.size - at} : (bcj_bytes){0};
}

static uint32_t read_count(bcj_cursor *in, bcj_thrift_type type) {
    int32_t count = bcj_thrift_int32(in, type);
    if (count < 0) in->failed = true;
    return (uint32_t)count;
}

static bcj_encoding read_encoding(bcj_cursor *in, bcj_thrift_type type) { return (bcj_encoding)read_count(in, type); }

/* The three kinds' own headers all begin with the number of values. */
static void read_details(bcj_cursor *in, bcj_page_kind kind, bcj_parquet_page *page) {
    bool is_v1 = kind == BCJ_PAGE_DATA, is_v2 = kind == BCJ_PAGE_DATA_V2;
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        if (f.id == (is_v2 ? 8 : 5) && f.type == BCJ_THRIFT_STRUCT) page->statistics = *in;
        if (f.id == 1) page->n_values = read_count(in, f.type);
        else if (f.id == (is_v2 ? 4 : 2)) page->encoding = read_encoding(in, f.type);
        else if (is_v1 && f.id == 3) page->definition_encoding = read_encoding(in, f.type);
        else if (is_v1 && f.id == 4) page->repetition_encoding = read_encoding(in, f.type);
        else if (is_v2 && f.id == 5) page->definition_bytes = read_count(in, f.type);
        else if (is_v2 && f.id == 6) page->repetition_bytes = read_count(in, f.type);
        else if (is_v2 && f.id == 7) page->is_uncompressed = f.type == BCJ_THRIFT_FALSE;
        else bcj_thrift_skip(in, f.type);
    }
}

static bool parse_header(bcj_bytes bytes, uint64_t offset, bcj_parquet_page *page) {
    bcj_cursor in = bcj_cursor_over(bytes);
    *page = (bcj_parquet_page){.kind = BCJ_PAGE_INDEX};
    for (bcj_thrift_field f = {0}; bcj_thrift_next(&in, &f);) {
        switch (f.id) {
        case 1: page->kind = (bcj_page_kind)read_count(&in, f.type); break;
        case 2: page->raw_bytes = read_count(&in, f.type); break;
        case 3: page->body.size = read_count(&in, f.type); break;
        case 4:
            page->checksum = (uint32_t)bcj_thrift_integer(&in, f.type);
            page->has_checksum = true;
            break;
        case 5: read_details(&in, BCJ_PAGE_DATA, page); break;
        case 7: read_details(&in, BCJ_PAGE_DICTIONARY, page); break;
        case 8: read_details(&in, BCJ_PAGE_DATA_V2, page); break;
        default: bcj_thrift_skip(&in, f.type);
        }
    }
    page->body.offset = offset + bytes.size - in.left;
    return !in.failed;
}

bcj_status bcj_parquet_page_header(bcj_parquet_pages *pages, uint64_t offset, bcj_parquet_page *out, bcj_error *err) {
    uint64_t end = pages->chunk->pages.offset + pages->chunk->pages.size;
    if (offset >= end) return bcj_fail(err, "the chunk is corrupt: it has fewer values than the row group needs");
    /* A header does not say how long it is, so the window grows until one fits. */
    for (size_t size = pages->ahead_bytes; !parse_header(window_from(pages, offset), offset, out); size *= 8) {
        if (window_from(pages, offset).size >= BCJ_MIN(end - offset, MAX_HEADER_BYTES))
            return bcj_fail(err, "a page header is corrupt");
        pages->window_offset = offset;
        BCJ_TRY(
            read_into(pages->source, (bcj_parquet_range){offset, BCJ_MIN(size, end - offset)}, &pages->window, err));
    }
    uint64_t level_bytes = (uint64_t)out->repetition_bytes + out->definition_bytes;
    if (out->body.size > end - out->body.offset || level_bytes > out->body.size || level_bytes > out->raw_bytes ||
        (pages->chunk->codec == BCJ_CODEC_SNAPPY && out->raw_bytes / MAX_SNAPPY_RATIO > out->body.size))
        return bcj_fail(err, "a page header is corrupt: its sizes are impossible");
    if (out->raw_bytes > BCJ_PARQUET_MAX_PAGE_BYTES) return bcj_fail(err, "a page is corrupt, or larger than 1 GiB");
    pages->ahead_bytes = bcj_page_has_data(out) && out->body.size <= SMALL_PAGE_BYTES
                             ? SMALL_PAGES_AHEAD_BYTES
                             : HEADER_AHEAD_BYTES + (out->body.offset - offset);
    return BCJ_OK;
}

static bool is_in_window(const bcj_parquet_pages *pages, bcj_parquet_range range) {
    return range.size && window_from(pages, range.offset).size >= range.size;
}

bcj_status bcj_parquet_page_fetch(bcj_parquet_pages *pages, const bcj_parquet_page *page, bcj_bytes *out,
                                  bcj_error *err) {
    *out = (bcj_bytes){window_from(pages, page->body.offset).data, page->body.size};
    if (!is_in_window(pages, page->body)) BCJ_TRY(bcj_parquet_stage(pages->source, page->body, out, err));
    if (page->has_checksum && crc32_gzip_refl(0, out->data, out->size) != page->checksum)
        return bcj_fail(err, "a page is corrupt: its checksum does not match");
    return BCJ_OK;
}

static bcj_status fill(bcj_parquet_pages *pages, const bcj_parquet_page *page, bool is_text, uint8_t *out,
                       bcj_error *err) {
    bcj_parquet_source *source = pages->source;
    bcj_codec codec = page->is_uncompressed ? BCJ_CODEC_NONE : pages->chunk->codec;
    size_t level_bytes = (size_t)page->repetition_bytes + page->definition_bytes;
    if (!is_in_window(pages, page->body)) {
        bool is_done = false;
        if (codec == BCJ_CODEC_NONE && !page->has_checksum && page->body.size == page->raw_bytes)
            return bcj_read_at(source->fd, source->path, out, page->raw_bytes, page->body.offset, err);
        if (codec == BCJ_CODEC_SNAPPY && !level_bytes)
            BCJ_TRY(bcj_snappy_read_literals(source->fd, page->body, page->has_checksum ? &page->checksum : NULL, out,
                                             page->raw_bytes, &is_done, err));
        if (is_done) return BCJ_OK;
    }
    bcj_bytes stored;
    BCJ_TRY(bcj_parquet_page_fetch(pages, page, &stored, err));
    memcpy(out, stored.data, level_bytes);
    stored = (bcj_bytes){stored.data + level_bytes, stored.size - level_bytes};
    return bcj_codec_decompress(&source->codecs, codec, stored, is_text, out + level_bytes,
                                page->raw_bytes - level_bytes, err);
}

/* Where the values begin if there are no NULLs, which is when they can be used in place. */
static size_t likely_level_bytes(const bcj_parquet_leaf *leaf, const bcj_parquet_page *page) {
    if (page->kind != BCJ_PAGE_DATA) return (size_t)page->repetition_bytes + page->definition_bytes;
    return leaf->max_definition ? sizeof(uint32_t) + bcj_varint_size(2 * (uint64_t)page->n_values) + 1 : 0;
}

bcj_status bcj_parquet_page_load(bcj_parquet_pages *pages, const bcj_parquet_page *page, const bcj_parquet_leaf *leaf,
                                 bcj_buffer *into, bcj_cursor *out, bcj_error *err) {
    uint8_t *room = make_room(into, page->raw_bytes + CACHE_LINE_BYTES);
    if (!room) return bcj_fail_memory(err);
    room += -likely_level_bytes(leaf, page) % CACHE_LINE_BYTES;
    *out = bcj_cursor_over((bcj_bytes){room, page->raw_bytes});
    return fill(pages, page, !leaf->width && (page->kind == BCJ_PAGE_DICTIONARY || !bcj_page_is_coded(page)), room,
                err);
}

void bcj_parquet_page_write_header(const bcj_parquet_page *page, bcj_buffer *out) {
    bcj_thrift_writer writer = {.out = out};
    bcj_thrift_put_i32(&writer, 1, page->kind);
    bcj_thrift_put_i32(&writer, 2, page->raw_bytes);
    bcj_thrift_put_i32(&writer, 3, (int64_t)page->body.size);
    bcj_thrift_begin(&writer, page->kind == BCJ_PAGE_DATA ? 5 : page->kind == BCJ_PAGE_DICTIONARY ? 7 : 8);
    bcj_thrift_put_i32(&writer, 1, page->n_values);
    if (page->kind == BCJ_PAGE_DATA_V2) {
        bcj_thrift_put_i32(&writer, 2, 0);
        bcj_thrift_put_i32(&writer, 3, page->n_values);
        bcj_thrift_put_i32(&writer, 4, page->encoding);
        bcj_thrift_put_i32(&writer, 5, page->definition_bytes);
        bcj_thrift_put_i32(&writer, 6, page->repetition_bytes);
        bcj_thrift_put_bool(&writer, 7, !page->is_uncompressed);
    } else bcj_thrift_put_i32(&writer, 2, page->encoding);
    if (page->kind == BCJ_PAGE_DATA) {
        bcj_thrift_put_i32(&writer, 3, BCJ_ENCODING_RLE);
        bcj_thrift_put_i32(&writer, 4, BCJ_ENCODING_RLE);
    }
    bcj_thrift_end(&writer);
    bcj_thrift_end(&writer);
}

static bcj_parquet_mark read_mark(bcj_cursor *in) {
    bcj_parquet_mark mark = {0};
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        if (f.id == 1) mark.offset = (uint64_t)bcj_thrift_integer(in, f.type);
        else if (f.id == 3) mark.first_row = (uint64_t)bcj_thrift_integer(in, f.type);
        else bcj_thrift_skip(in, f.type);
    }
    return mark;
}

size_t bcj_parquet_count_marks(const bcj_buffer *marks, uint64_t row) {
    size_t low = 0;
    for (size_t high = marks->size / sizeof(bcj_parquet_mark); low < high;) {
        size_t middle = (low + high) / 2;
        if (((const bcj_parquet_mark *)marks->data)[middle].first_row <= row) low = middle + 1;
        else high = middle;
    }
    return low;
}

bcj_status bcj_parquet_read_marks(bcj_parquet_source *source, const bcj_parquet_chunk *chunk, uint64_t n_rows,
                                  bcj_buffer *marks, bcj_error *err) {
    bcj_bytes index;
    marks->size = 0;
    if (!chunk->offset_index.size) return BCJ_OK;
    BCJ_TRY(bcj_parquet_stage(source, chunk->offset_index, &index, err));
    bcj_cursor in = bcj_cursor_over(index);
    bcj_thrift_field f = {0};
    bcj_parquet_mark last = {0};
    uint32_t n = bcj_thrift_next(&in, &f) && f.id == 1 ? bcj_thrift_list(&in, f.type) : 0;
    for (uint32_t i = 0; i < n && !in.failed; i++) {
        bcj_parquet_mark mark = read_mark(&in);
        bool ascends = i ? mark.offset > last.offset && mark.first_row > last.first_row : mark.first_row == 0;
        if (!ascends || mark.first_row >= n_rows || mark.offset - chunk->pages.offset >= chunk->pages.size)
            in.failed = true;
        bcj_buffer_add(marks, &mark, sizeof mark);
        last = mark;
    }
    if (in.failed) marks->size = 0;
    return bcj_buffer_check(marks, err);
}
