/* Writes batches as lines of CSV or JSON. A few rows at a time, so that all stays in the first-level cache, each column
 * is spelled by a loop of its own type; then one loop that knows no types joins the cells into lines. */
#ifndef BCJ_FORMAT_TEXT_LINES_H
#define BCJ_FORMAT_TEXT_LINES_H

#include "format/write_options.h"

typedef struct bcj_lines bcj_lines;

/* Borrows `schema` and the options' texts. Spends at most about `max_bytes` on remembering dictionaries. NULL if memory
 * fails. */
BCJ_NODISCARD bcj_lines *bcj_lines_new(bcj_schema schema, const bcj_write_options *options, size_t max_bytes,
                                       bcj_budget *budget);
void bcj_lines_free(bcj_lines *lines);

/* Both append to `out`. */
BCJ_NODISCARD bcj_status bcj_lines_add(bcj_lines *lines, const bcj_batch *batch, bcj_arena *scratch, bcj_buffer *out,
                                       bcj_error *err);
/* Nothing, unless the style has one. */
BCJ_NODISCARD bcj_status bcj_lines_add_header(bcj_lines *lines, bcj_buffer *out, bcj_error *err);

#endif
