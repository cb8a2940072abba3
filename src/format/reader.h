/* One thread's cursor over a table's morsels. A batch starts as a row count; a column is decoded only if it is asked
 * for, and only for the rows that are still wanted. */
#ifndef BCJ_FORMAT_READER_H
#define BCJ_FORMAT_READER_H

#include "format/table.h"

/* In place of a column's number, where a file lacks the column. */
#define BCJ_ABSENT UINT32_MAX

/* Rows whose value is NULL, outside [low, high] or not among the `keys` will be dropped by the caller, so the reader
 * may skip any of them. The values have the column's type; a NULL one is no limit. */
typedef struct {
    uint32_t column; /* among the table's members.all */
    bcj_value low, high;
    const int64_t *keys; /* ascending; or NULL, for no limit */
    size_t n_keys;
} bcj_bound;

/* What is read of a value: all of it; or whether it is NULL, and some fields of a struct or of a list's structs. The
 * rest may come out as anything. */
typedef struct bcj_field_use {
    const char *name;
    bool is_whole;
    const struct bcj_field_use *fields, *next; /* its first field, and its parent's next */
} bcj_field_use;

BCJ_INLINE const bcj_field_use *bcj_field_use_find(const bcj_field_use *parent, const char *name) {
    const bcj_field_use *field = parent->fields;
    while (field && !bcj_name_equal(field->name, name)) field = field->next;
    return field;
}

typedef struct {
    uint32_t n_columns;
    const uint32_t *columns; /* among the table's members.all, each once */
    uint32_t n_bounds;
    const bcj_bound *bounds;
    const bcj_field_use *uses; /* for each of members.all; or NULL, if all are read whole */
} bcj_scan;

/* Clears the flags of the files in which a bounded column has one value throughout, and that outside the bounds. */
void bcj_table_rule_out(const bcj_table *table, const bcj_scan *scan, uint8_t *is_wanted);

typedef struct bcj_reader bcj_reader;
typedef struct bcj_read_ahead bcj_read_ahead;
struct bcj_parquet_reader;

/* Borrows `scan`. */
BCJ_NODISCARD bcj_status bcj_reader_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, bcj_reader **out,
                                        bcj_error *err);
void bcj_reader_free(bcj_reader *reader);
/* From now on tells `ahead` when a read has had to wait, and which columns are used. */
void bcj_reader_inform(bcj_reader *reader, bcj_read_ahead *ahead);

/* Leaves the current morsel, finished or not. A morsel may be started again. One with indexed rows may be read in
 * shares. */
BCJ_NODISCARD bcj_status bcj_reader_start(bcj_reader *reader, uint64_t morsel, unsigned share, unsigned n_shares,
                                          bcj_error *err);
/* Moves to the next batch: 0 rows at the morsel's end. A guessed table's scanned columns are checked here in every
 * row, and BCJ_MISFIT is returned for a value or boundary that belies the guess. */
BCJ_NODISCARD bcj_status bcj_reader_next(bcj_reader *reader, uint32_t *n_rows, bcj_error *err);
/* Column `index` of the scan, for the `n` (at least 1) strictly ascending `rows` of the batch, or all if `rows` is
 * NULL. At most once per column and batch. The vector lasts until the next batch or the reset of `scratch`. */
BCJ_NODISCARD bcj_status bcj_reader_column(bcj_reader *reader, uint32_t index, const uint32_t *rows, uint32_t n,
                                           bcj_arena *scratch, bcj_vector *out, bcj_error *err);

/* What it has read. A file counts with its first morsel. */
typedef struct {
    uint64_t n_files, n_bytes;
} bcj_read_counts;
bcj_read_counts bcj_reader_counts(const bcj_reader *reader);

/* The Parquet reader at work on the current morsel, or NULL. Its scan has the same indexes. */
struct bcj_parquet_reader *bcj_reader_parquet(bcj_reader *reader);

#endif
