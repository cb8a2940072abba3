/* Learns a CSV file's layout and column names from its first lines. */
#ifndef BCJ_FORMAT_CSV_HEAD_H
#define BCJ_FORMAT_CSV_HEAD_H

#include "format/csv/split.h"

typedef struct {
    bcj_csv_layout layout;
    bcj_schema schema; /* the declared one, or names with the type STRING */
    bcj_string text;   /* up to the header's end; empty if there is no header */
} bcj_csv_head;

/* Ignores file.layout. A file that begins as `like` (which may be NULL) does shares its head; any other's lives in
 * `arena`. */
BCJ_NODISCARD bcj_status bcj_csv_head_read(bcj_csv_file file, const bcj_csv_head *like, bcj_arena *arena,
                                           bcj_csv_head *out, bcj_error *err);

#endif
