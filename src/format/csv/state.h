/* What a table of CSV files adds to one of text (lines/table.h): each file's layout, and what has been seen of the
 * columns. confirm.c gathers that, and columns.c turns it into types. */
#ifndef BCJ_FORMAT_CSV_STATE_H
#define BCJ_FORMAT_CSV_STATE_H

#include "format/csv/convert.h"
#include "format/lines/table.h"

typedef struct {
    bcj_text_details text;
    bcj_csv_layout layout; /* it has no fields if the file is empty, or has not been inspected */
} bcj_csv_details;

typedef struct {
    bcj_spellings *fields; /* NULL unless the file has been surveyed */
    bcj_conventions conventions;
} bcj_csv_evidence;

typedef struct {
    bool is_inferred, is_surveyed;
    bool deserves_warning; /* it is text that stands for numbers or dates */
    _Atomic bool is_scanned;
    bcj_tally tally;
    uint64_t witness_line;       /* 0 unless it had to be counted at once */
    const char *cause;           /* from bcj_guess_cause */
    const bcj_table_file *model; /* the first that was seen to have values, or NULL */
} bcj_csv_table_column;

typedef struct {
    bcj_text_table text;
    bcj_csv_table_column *columns;
    bcj_csv_evidence *files;
} bcj_csv_table;

BCJ_INLINE bcj_csv_table *bcj_csv_table_of(const bcj_table *table) { return table->format_state; }
BCJ_INLINE bcj_csv_layout *bcj_csv_layout_of(const bcj_table_file *file) {
    return &((bcj_csv_details *)file->details)->layout;
}

BCJ_INLINE bcj_csv_file bcj_table_csv_file(const bcj_table *table, const bcj_table_file *file, int fd) {
    return (bcj_csv_file){bcj_table_text_file(table, file, fd), &table->options, *bcj_csv_layout_of(file)};
}

/* confirm.c */

BCJ_NODISCARD bcj_status bcj_csv_settle(bcj_table *table, const bcj_team *team, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_csv_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err);
/* Starts on the rows of one of table->all.morsels. */
BCJ_NODISCARD bcj_status bcj_csv_start_morsel(const bcj_table *table, uint64_t morsel, int fd, bool is_tentative,
                                              bcj_csv_rows *rows, bcj_error *err);

/* columns.c. The first two need the table's arena guarded. */

/* Says which columns are to be inferred, and gives the others their types. */
BCJ_NODISCARD bcj_status bcj_csv_declare_columns(bcj_table *table, bcj_error *err);
/* Gives each inferred column its type. True if any is another than before, or is doubted in other ways. */
bool bcj_csv_infer_columns(bcj_table *table);
/* Where a column's values are in the file's rows, or BCJ_ABSENT. */
uint32_t bcj_csv_field_of(const bcj_table *table, const bcj_table_file *file, uint32_t column);
/* *needs_proof says that the order of day and month is another file's, which this one must yet bear out. */
bcj_csv_column bcj_csv_column_in(const bcj_table *table, const bcj_table_file *file, uint32_t column,
                                 bool *needs_proof);

/* explain.c */

/* 0 if this rank cannot read the file. */
uint64_t bcj_csv_count_lines(const bcj_table *table, const bcj_witness *witness);
BCJ_NODISCARD bcj_status bcj_csv_report(bcj_table *table, const bcj_team *team, bcj_error *err);
void bcj_csv_explain_failure(const bcj_table *table, bcj_error *err);
void bcj_csv_details_print(const bcj_table *table, bcj_buffer *out);

#endif
