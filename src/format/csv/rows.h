/* A stretch of a CSV file as batches of rows whose fields are found, but not yet read. */
#ifndef BCJ_FORMAT_CSV_ROWS_H
#define BCJ_FORMAT_CSV_ROWS_H

#include "format/csv/split.h"
#include "format/lines/kernels.h"
#include "format/lines/oddity.h"
#include "format/lines/window.h"

/* Start one as `(bcj_csv_rows){.window.source.budget = budget}`. */
typedef struct {
    bcj_text_window window;
    bcj_csv_file file;
    bool reaches_end; /* of the file */
    bool is_sample;   /* there is time to look closely at the file's first rows */
    bool is_first;    /* the batch starts the file */
    bool is_all;      /* and ends it too */
    uint64_t n_odd[BCJ_N_ODDITIES];

    uint32_t n_rows;
    uint32_t *starts; /* of each row */
    uint32_t *ends;   /* of each field, row after row */
    uint32_t ends_capacity;
    bool has_quotes;
    bool is_simple; /* quotes are only ever a field's first and last bytes */
    bool has_malformed;
    uint8_t is_malformed[BCJ_BATCH_ROWS]; /* if it has any */
} bcj_csv_rows;

/* `from` is the start of a row. */
BCJ_NODISCARD bcj_status bcj_csv_rows_start(bcj_csv_rows *rows, const bcj_csv_file *file, uint64_t from, uint64_t to,
                                            bool is_tentative, bcj_error *err);
/* Leaves no rows at the end. */
BCJ_NODISCARD bcj_status bcj_csv_rows_next(bcj_csv_rows *rows, bcj_error *err);
/* Takes the rows flagged 1 out of the batch. */
void bcj_csv_rows_remove(bcj_csv_rows *rows, const uint8_t *flags);
void bcj_csv_rows_close(bcj_csv_rows *rows);
/* The whole of one of the batch's rows, without its line end. */
bcj_string bcj_csv_row_text(const bcj_csv_rows *rows, uint32_t row);

/* Sets an error that still lacks its place. */
void bcj_csv_fail_open_quote(bcj_error *err);

BCJ_INLINE bcj_field_extents bcj_csv_extents_of(const bcj_csv_rows *rows, uint32_t field) {
    const bcj_csv_layout *layout = &rows->file.layout;
    if (field == 0) return (bcj_field_extents){rows->starts, rows->ends, 1, layout->n_fields, 0};
    return (bcj_field_extents){rows->ends + field - 1, rows->ends + field, layout->n_fields, layout->n_fields,
                               layout->separator_size};
}

BCJ_INLINE bcj_kernel_input bcj_csv_kernel_input(const bcj_csv_rows *rows, uint32_t field) {
    return (bcj_kernel_input){rows->window.text, bcj_csv_extents_of(rows, field), rows->file.layout.is_padded,
                              rows->has_quotes, rows->file.options->dialect.quote};
}

BCJ_INLINE bcj_csv_field bcj_csv_field_at(const bcj_csv_rows *rows, bcj_field_extents extents, size_t row) {
    bcj_field_extent extent = bcj_field_extent_at(extents, row);
    return bcj_csv_field_between(&rows->file, rows->window.text + extent.start, rows->window.text + extent.end);
}

#endif
