/* A stretch of a CSV file as batches of rows whose fields are found, but not yet read. The text passes through a
 * window that stays in the processor's cache. */
#ifndef BCJ_FORMAT_CSV_ROWS_H
#define BCJ_FORMAT_CSV_ROWS_H

#include "format/csv/split.h"

/* Rows that a warning counts. A blank one has all of its fields, and nothing in them. */
typedef enum { BCJ_ROW_MALFORMED, BCJ_ROW_BLANK, BCJ_N_ODDITIES } bcj_csv_oddity;

/* Start one as `(bcj_csv_rows){.source.budget = budget}`. */
typedef struct {
    bcj_csv_source source;
    bool is_tentative; /* the stretch rests on guesses, so what looks malformed is BCJ_MISFIT */
    bool has_ended;    /* the window holds the last of the stretch, and a line end after it */
    char *text;        /* may be read 64 bytes before its start and past its size */
    uint32_t at, size, capacity;
    uint64_t offset; /* of text[0] in the file */
    uint64_t n_odd[BCJ_N_ODDITIES];

    uint32_t n_rows;
    uint32_t *starts; /* of each row */
    uint32_t *ends;   /* of each field, row after row */
    uint32_t ends_capacity;
    bool has_quotes;
    bool is_simple; /* quotes are only ever a field's first and last bytes */
} bcj_csv_rows;

/* `from` is the start of a row. */
BCJ_NODISCARD bcj_status bcj_csv_rows_start(bcj_csv_rows *rows, const bcj_csv_file *file, uint64_t from, uint64_t to,
                                            bool is_tentative, bcj_error *err);
/* Leaves no rows at the end. */
BCJ_NODISCARD bcj_status bcj_csv_rows_next(bcj_csv_rows *rows, bcj_error *err);
/* Takes the rows flagged 1 out of the batch. */
void bcj_csv_rows_remove(bcj_csv_rows *rows, const uint8_t *flags);
void bcj_csv_rows_close(bcj_csv_rows *rows);

/* Completes an error about the text at `at` in the window: its place, or BCJ_MISFIT. Returns err->status. */
bcj_status bcj_csv_rows_blame(const bcj_csv_rows *rows, uint32_t at, bcj_error *err);
/* These set an error that still lacks its place. */
void bcj_csv_fail_endless_row(bool has_text_ended, bcj_error *err);
void bcj_csv_fail_encoding(const bcj_read_options *options, bcj_error *err);

BCJ_INLINE bool bcj_csv_rows_are_done(const bcj_csv_rows *rows) { return rows->has_ended && rows->at == rows->size; }
/* Where the rows after this batch start in the file. */
BCJ_INLINE uint64_t bcj_csv_rows_position(const bcj_csv_rows *rows) { return rows->offset + rows->at; }

typedef struct {
    uint32_t start, end;
} bcj_csv_extent;

/* One field of every row, laid out so that a loop over rows has no branch. */
typedef struct {
    const uint32_t *befores, *ends;
    size_t before_stride, end_stride;
    uint32_t gap;
} bcj_csv_extents;

BCJ_INLINE bcj_csv_extents bcj_csv_extents_of(const bcj_csv_rows *rows, uint32_t field) {
    const bcj_csv_layout *layout = &rows->source.file.layout;
    if (field == 0) return (bcj_csv_extents){rows->starts, rows->ends, 1, layout->n_fields, 0};
    return (bcj_csv_extents){rows->ends + field - 1, rows->ends + field, layout->n_fields, layout->n_fields,
                             layout->separator_size};
}

/* The fields that a short row lacks all end where it does. */
BCJ_INLINE bcj_csv_extent bcj_csv_extent_at(bcj_csv_extents extents, size_t row) {
    uint32_t start = extents.befores[row * extents.before_stride] + extents.gap;
    uint32_t end = extents.ends[row * extents.end_stride];
    return (bcj_csv_extent){BCJ_MIN(start, end), end};
}

BCJ_INLINE bcj_csv_field bcj_csv_field_at(const bcj_csv_rows *rows, bcj_csv_extents extents, size_t row) {
    bcj_csv_extent extent = bcj_csv_extent_at(extents, row);
    return bcj_csv_field_between(&rows->source.file, rows->text + extent.start, rows->text + extent.end);
}

#endif
