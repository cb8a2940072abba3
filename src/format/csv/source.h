/* The text of a CSV file: read, unpacked if it is gzip or zstd, and turned into UTF-8 if it has another encoding. */
#ifndef BCJ_FORMAT_CSV_SOURCE_H
#define BCJ_FORMAT_CSV_SOURCE_H

#include "format/input.h"
#include "format/read_options.h"

typedef enum { BCJ_CSV_UNPACKED, BCJ_CSV_GZIP, BCJ_CSV_ZSTD } bcj_csv_packing;

/* What the head of a file says about the rest. Offsets in a file count bytes of its text. */
typedef struct {
    uint64_t data_offset;
    uint32_t n_fields; /* 0 if the file has no rows at all */
    bcj_csv_packing packing;
    char separator[BCJ_MAX_SEPARATOR];
    uint8_t separator_size;
    bool is_padded; /* a space follows each separator */
} bcj_csv_layout;

/* An open file. All of it is borrowed. */
typedef struct {
    const bcj_input_file *input;
    int fd;
    const bcj_read_options *options;
    bcj_csv_layout layout;
} bcj_csv_file;

#define BCJ_CSV_END UINT64_MAX

/* Start one as `(bcj_csv_source){.budget = budget}`. */
typedef struct {
    bcj_budget *budget;
    bcj_csv_file file;
    uint64_t position, end; /* on disk */
    struct bcj_csv_stream *stream;
} bcj_csv_source;

/* A stream can only be read from its start, so it is one morsel. */
BCJ_INLINE bool bcj_csv_is_stream(const bcj_csv_file *file) {
    return file->layout.packing != BCJ_CSV_UNPACKED || file->options->encoding;
}

/* From a file's first four bytes. */
bcj_csv_packing bcj_csv_packing_of(const uint8_t *magic);

/* `to` is BCJ_CSV_END for a stream. Ends any earlier reading. */
BCJ_NODISCARD bcj_status bcj_csv_source_start(bcj_csv_source *source, const bcj_csv_file *file, uint64_t from,
                                              uint64_t to, bcj_error *err);
/* Reads fewer than `wanted` bytes only at the end. */
BCJ_NODISCARD bcj_status bcj_csv_source_read(bcj_csv_source *source, char *out, size_t wanted, size_t *n,
                                             bcj_error *err);
void bcj_csv_source_close(bcj_csv_source *source);

/* The number of the line that holds `offset`, which takes reading the file up to there. 0 if that fails. */
uint64_t bcj_csv_line_at(const bcj_csv_file *file, uint64_t offset, bcj_budget *budget);
/* Puts the file and that line before the message. Returns err->status. */
bcj_status bcj_csv_locate(const bcj_csv_file *file, uint64_t offset, bcj_budget *budget, bcj_error *err);

#endif
