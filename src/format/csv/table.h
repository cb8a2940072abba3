/* What a table of CSV files adds to the general one (table/catalog.h): each file's layout, the traits of each shape's
 * fields, and how each column is read.
 *
 * table/sample.c guesses from a few rows, table/columns.c turns traits into types, and table/confirm.c replaces the
 * guesses by a reading of all rows. */
#ifndef BCJ_FORMAT_CSV_TABLE_H
#define BCJ_FORMAT_CSV_TABLE_H

#include "format/csv/convert.h"
#include "format/table/methods.h"

typedef struct {
    bcj_csv_column reading;

    /* Why the guessed type was wrong. The line is 0 until it has been counted. */
    bcj_csv_witness witness;
    uint64_t witness_file, witness_line;
} bcj_csv_table_column;

typedef struct {
    bcj_csv_table_column *columns;
    _Atomic uint64_t *n_odd; /* BCJ_N_ODDITIES counts for each morsel */
    uint64_t n_counted_morsels;
    bcj_buffer misfit;
} bcj_csv_table;

BCJ_INLINE bcj_csv_table *bcj_csv_table_of(const bcj_table *table) { return table->format_state; }
/* It has no fields if the file is empty, or has not been inspected. */
BCJ_INLINE bcj_csv_layout *bcj_csv_layout_of(const bcj_table_file *file) { return file->details; }
BCJ_INLINE bcj_traits *bcj_csv_traits_of(const bcj_shape *shape) { return shape->details; }

BCJ_INLINE bcj_csv_file bcj_table_csv_file(const bcj_table *table, const bcj_table_file *file, int fd) {
    return (bcj_csv_file){&file->input, fd, &table->options, *bcj_csv_layout_of(file)};
}

/* These are methods of the format. */
BCJ_NODISCARD bcj_status bcj_sample_csv_files(const bcj_table *table, bcj_pool *pool, bcj_arena *arena,
                                              bcj_inventory *inventory, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_csv_settle(bcj_table *table, const bcj_team *team, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_csv_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err);
void bcj_csv_explain_failure(const bcj_table *table, bcj_error *err);

/* Gives each inferred column the type that its traits call for. True if any is now read differently. */
bool bcj_table_settle_types(bcj_table *table);

/* Starts on the rows of one of table->all.morsels. They are tentative while the table is guessed. */
BCJ_NODISCARD bcj_status bcj_table_start_rows(const bcj_table *table, uint64_t morsel, int fd, bcj_csv_rows *rows,
                                              bcj_error *err);

#endif
