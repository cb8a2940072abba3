/* Turns one field of a batch of rows into a vector, or learns from it which type its column can have. */
#ifndef BCJ_FORMAT_CSV_CONVERT_H
#define BCJ_FORMAT_CSV_CONVERT_H

#include "format/csv/rows.h"
#include "format/csv/spelling.h"

typedef struct {
    const char *name;
    bcj_type type;
    bool is_inferred;
    bcj_traits traits, form; /* if inferred */
    bool beside_commas;      /* as for bcj_spelling_form */
} bcj_csv_column;

/* Whether a value could show that the column's type is another. */
bool bcj_csv_column_can_misfit(const bcj_csv_column *column);

/* For the `n` listed rows of the batch. A value that does not fit is an error, or BCJ_MISFIT if the rows are tentative.
 * With `rejected`, one that does not fit a declared type is NULL instead, and its row is flagged there. */
BCJ_NODISCARD bcj_status bcj_csv_convert(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column,
                                         const uint32_t *listed, uint32_t n, uint8_t *rejected, bcj_arena *scratch,
                                         bcj_vector *out, bcj_error *err);

/* A value that does not fit a guessed form. */
typedef struct {
    enum { BCJ_WITNESS_NONE, BCJ_WITNESS_TYPED, BCJ_WITNESS_TEXT } weight;
    uint64_t offset;
    char text[64];
} bcj_csv_witness;

/* Narrows *traits by the field's values in this batch. With a `witness`, keeps the first of the weightiest values
 * against `guessed_form` there. */
void bcj_csv_survey(const bcj_csv_rows *rows, uint32_t field, bcj_traits *traits, bcj_traits guessed_form,
                    bcj_csv_witness *witness);

#endif
