/* Whether a row is totals or a note, judged by the rows above it in its batch. */
#ifndef BCJ_FORMAT_CSV_SUSPECT_H
#define BCJ_FORMAT_CSV_SUSPECT_H

#include "format/csv/rows.h"

typedef enum {
    BCJ_LABEL_NONE,
    BCJ_LABEL_VAGUE,    /* "All shops", "mean" */
    BCJ_LABEL_WEAK,     /* "West total", "Total Recall" */
    BCJ_LABEL_TOTAL,    /* "Total", which may yet be a name */
    BCJ_LABEL_SUBTOTAL, /* "Subtotal West" */
} bcj_csv_label_kind;

typedef struct {
    bcj_csv_label_kind kind;
    bcj_string word;
} bcj_csv_label;

/* A row, beside those above it. */
typedef struct {
    const bcj_csv_rows *rows;
    uint32_t row;
    uint32_t n_filled, n_amounts;
    uint32_t n_gaps; /* cells that it leaves empty, and they fill */
    bcj_csv_label label;
    uint32_t label_field;
    bool label_leads; /* no filled cell is before it */
} bcj_csv_suspect;

bcj_csv_suspect bcj_csv_examine(const bcj_csv_rows *rows, uint32_t row);
/* At the edges of a file less evidence is needed than among its rows. */
bool bcj_csv_is_totals(const bcj_csv_suspect *s, bool is_at_edge);
bool bcj_csv_is_note(const bcj_csv_suspect *s, bool is_at_end);

#endif
