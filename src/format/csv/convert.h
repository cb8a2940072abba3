/* Turns one field of a batch of rows into a vector, or learns from it which type its column can have. */
#ifndef BCJ_FORMAT_CSV_CONVERT_H
#define BCJ_FORMAT_CSV_CONVERT_H

#include "format/csv/guess.h"
#include "format/csv/rows.h"

/* A table's column, as one file has it. */
typedef struct {
    const char *name;
    bcj_type type;
    bool is_inferred;
    bcj_csv_form form;
} bcj_csv_column;

/* Whether a value could show that the column's type is another. */
bool bcj_csv_column_can_misfit(const bcj_csv_column *column);

/* For the `n` listed rows of the batch. A value that does not fit is an error, or BCJ_MISFIT if the rows are tentative.
 * With `rejected`, one that does not fit a declared type is NULL instead, and its row is flagged there. */
BCJ_NODISCARD bcj_status bcj_csv_convert(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column,
                                         const uint32_t *listed, uint32_t n, uint8_t *rejected, bcj_arena *scratch,
                                         bcj_vector *out, bcj_error *err);

bcj_kernel bcj_csv_choose_kernel(const bcj_read_options *options, bcj_kind kind, bcj_csv_form form);
/* The size of as much of a text as a message shows. */
int bcj_csv_shown_size(bcj_string text);

/* survey.c. Adds the field's values in this batch to what has been seen of its column. */
void bcj_csv_survey(const bcj_csv_rows *rows, uint32_t field, bcj_spellings *seen, bcj_tally *tally);

#endif
