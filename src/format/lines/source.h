/* The text of a file: read, unpacked if it is gzip or zstd, and turned into UTF-8 if it has another encoding. Offsets
 * in a file count bytes of that text. */
#ifndef BCJ_FORMAT_LINES_SOURCE_H
#define BCJ_FORMAT_LINES_SOURCE_H

#include "base/memory.h"
#include "format/input.h"

#define BCJ_TEXT_END UINT64_MAX
#define BCJ_MAX_ROW_BYTES (256 * BCJ_MIB)

typedef enum { BCJ_UNPACKED, BCJ_GZIP, BCJ_ZSTD } bcj_packing;

/* An open file. All of it is borrowed. */
typedef struct {
    const bcj_input_file *input;
    int fd;
    bcj_packing packing;
    const char *encoding; /* NULL for UTF-8 */
} bcj_text_file;

/* Start one as `(bcj_text_source){.budget = budget}`. */
typedef struct {
    bcj_budget *budget;
    bcj_text_file file;
    uint64_t position, end; /* on disk */
    struct bcj_text_stream *stream;
} bcj_text_source;

/* A stream can only be read from its start, so it is one morsel. */
BCJ_INLINE bool bcj_text_is_stream(const bcj_text_file *file) {
    return file->packing != BCJ_UNPACKED || file->encoding;
}
BCJ_INLINE bool bcj_is_line_end(char c) { return (c == '\n') | (c == '\r'); }
/* Of the byte order mark that the text may start with. */
BCJ_INLINE uint32_t bcj_text_mark_size(const char *text, size_t size) {
    return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

/* Sets file->packing, from the first bytes. */
BCJ_NODISCARD bcj_status bcj_text_find_packing(bcj_text_file *file, bcj_error *err);

/* `to` is BCJ_TEXT_END for a stream. Ends any earlier reading. */
BCJ_NODISCARD bcj_status bcj_text_source_start(bcj_text_source *source, const bcj_text_file *file, uint64_t from,
                                               uint64_t to, bcj_error *err);
/* Reads fewer than `wanted` bytes only at the end. */
BCJ_NODISCARD bcj_status bcj_text_source_read(bcj_text_source *source, char *out, size_t wanted, size_t *n,
                                              bcj_error *err);
void bcj_text_source_close(bcj_text_source *source);
/* The file's first `size` bytes, or all that it has. */
BCJ_NODISCARD bcj_status bcj_text_read_start(const bcj_text_file *file, bcj_budget *budget, char *out, size_t size,
                                             bcj_error *err);

/* The number of the line that holds `offset`, which takes reading the file up to there. 0 if that fails. */
uint64_t bcj_text_line_at(const bcj_text_file *file, uint64_t offset, bcj_budget *budget);
/* Puts the file and that line before the message. Returns err->status. */
bcj_status bcj_text_locate(const bcj_text_file *file, uint64_t offset, bcj_budget *budget, bcj_error *err);
/* Sets an error that still lacks its place. */
void bcj_text_fail_encoding(const bcj_text_file *file, bcj_error *err);

#endif
