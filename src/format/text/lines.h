/* Writes batches as lines of CSV or JSON. A few rows at a time, so that all stays in the first-level cache, each column
 * is spelled by a loop of its own type; then one loop that knows no types joins the cells into lines. */
#ifndef BCJ_FORMAT_TEXT_LINES_H
#define BCJ_FORMAT_TEXT_LINES_H

#include "column/vector.h"

typedef struct bcj_lines bcj_lines;

/* Borrows `schema`. Spends at most about `max_bytes` on remembering dictionaries. NULL if memory fails. */
BCJ_NODISCARD bcj_lines *bcj_lines_new(bcj_schema schema, bool is_json, size_t max_bytes, bcj_budget *budget);
void bcj_lines_free(bcj_lines *lines);

/* Appends to `out`. False if memory fails. */
BCJ_NODISCARD bool bcj_lines_add(bcj_lines *lines, const bcj_batch *batch, bcj_arena *scratch, bcj_buffer *out);

void bcj_csv_add_header(bcj_schema schema, bcj_buffer *out);

#endif
