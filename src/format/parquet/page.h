/* The pages of a column chunk, as they lie in the file. */
#ifndef BCJ_FORMAT_PARQUET_PAGE_H
#define BCJ_FORMAT_PARQUET_PAGE_H

#include "format/parquet/codec.h"

#define BCJ_PARQUET_MAX_PAGE_BYTES BCJ_GIB

/* The file that a reader is on, and what all its columns share. */
typedef struct {
    int fd;
    const char *path;
    bcj_buffer staging;                 /* compressed bytes on their way to a column's buffer */
    bcj_buffer held;                    /* pointers to the shared pages of the current slice: see page_cache.h */
    const bcj_parquet_request *divided; /* the current request, if other threads may be in its row group */
    bcj_codecs codecs;
} bcj_parquet_source;

typedef enum { BCJ_PAGE_DATA, BCJ_PAGE_INDEX, BCJ_PAGE_DICTIONARY, BCJ_PAGE_DATA_V2 } bcj_page_kind;

/* A page header. */
typedef struct {
    bcj_page_kind kind;
    bcj_parquet_range body;
    uint32_t raw_bytes, n_values;
    bcj_encoding encoding, definition_encoding, repetition_encoding;
    uint32_t repetition_bytes, definition_bytes; /* of a V2 page, which keeps its levels uncompressed */
    bool is_uncompressed, has_checksum;
    uint32_t checksum;
    bcj_cursor statistics; /* at them, if there are any, until the next header is read */
} bcj_parquet_page;

BCJ_INLINE bool bcj_page_has_data(const bcj_parquet_page *page) {
    return page->kind == BCJ_PAGE_DATA || page->kind == BCJ_PAGE_DATA_V2;
}

BCJ_INLINE bool bcj_page_is_coded(const bcj_parquet_page *page) {
    return page->encoding == BCJ_ENCODING_RLE_DICTIONARY || page->encoding == BCJ_ENCODING_PLAIN_DICTIONARY;
}

/* Reads headers, and small pages with them, through a window that looks ahead as far as recent pages suggest. */
typedef struct {
    bcj_parquet_source *source;
    const bcj_parquet_chunk *chunk;
    bcj_buffer window;
    uint64_t window_offset;
    size_t ahead_bytes;
} bcj_parquet_pages;

void bcj_parquet_pages_start(bcj_parquet_pages *pages, const bcj_parquet_chunk *chunk);
BCJ_NODISCARD bcj_status bcj_parquet_page_header(bcj_parquet_pages *pages, uint64_t offset, bcj_parquet_page *out,
                                                 bcj_error *err);
/* The body as stored, with its checksum verified. It lasts until the source's next read. */
BCJ_NODISCARD bcj_status bcj_parquet_page_fetch(bcj_parquet_pages *pages, const bcj_parquet_page *page, bcj_bytes *out,
                                                bcj_error *err);
/* Replaces the contents of `into` with the decompressed body, placed so that its values are likely to begin a cache
 * line. */
BCJ_NODISCARD bcj_status bcj_parquet_page_load(bcj_parquet_pages *pages, const bcj_parquet_page *page,
                                               const bcj_parquet_leaf *leaf, bcj_buffer *into, bcj_cursor *out,
                                               bcj_error *err);

/* Appends the header of a page that has no checksum, and no NULLs if it is V2. */
void bcj_parquet_page_write_header(const bcj_parquet_page *page, bcj_buffer *out);

/* Where a data page lies. */
typedef struct {
    uint64_t offset, first_row;
} bcj_parquet_mark;

/* Reads part of the file into the source's staging buffer. */
BCJ_NODISCARD bcj_status bcj_parquet_stage(bcj_parquet_source *source, bcj_parquet_range range, bcj_bytes *out,
                                           bcj_error *err);
/* How many of the marks lie at or before `row`. */
size_t bcj_parquet_count_marks(const bcj_buffer *marks, uint64_t row);
/* Replaces `marks` with those of the chunk's offset index; with none, if it is absent or makes no sense. */
BCJ_NODISCARD bcj_status bcj_parquet_read_marks(bcj_parquet_source *source, const bcj_parquet_chunk *chunk,
                                                uint64_t n_rows, bcj_buffer *marks, bcj_error *err);

#endif
