/* What a table of JSON files adds to one of text (lines/table.h). */
#ifndef BCJ_FORMAT_JSON_STATE_H
#define BCJ_FORMAT_JSON_STATE_H

#include "format/json/rows.h"
#include "format/lines/table.h"

typedef struct {
    bcj_text_details text;
    bool spans_lines;
} bcj_json_details;

typedef struct {
    bcj_text_table text;
    bcj_type seen;    /* of the surveyed rows, with VOID for what was always null */
    bcj_type members; /* a STRUCT of the columns that the rows have */
} bcj_json_table;

BCJ_INLINE bcj_json_table *bcj_json_table_of(const bcj_table *table) { return table->format_state; }

/* survey.c */

BCJ_NODISCARD bcj_status bcj_json_settle(bcj_table *table, const bcj_team *team, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_json_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_json_start_morsel(const bcj_table *table, uint64_t morsel, int fd, bcj_json_rows *rows,
                                               bcj_error *err);

/* convert.c */

typedef struct {
    bcj_json_target *target;
    bool is_inferred;
    bcj_json_target *seen; /* while the type rests on samples: what they showed */
    bool is_plain;         /* a value fits that if it converts, and has no other keys */
} bcj_json_column;

/* The wanted member at `place`, for the `n` listed rows of the batch. `rejected` is as for bcj_text_cursor_methods. */
BCJ_NODISCARD bcj_status bcj_json_convert_column(bcj_json_rows *rows, uint32_t place, const bcj_json_column *column,
                                                 const uint32_t *listed, uint32_t n, uint8_t *rejected,
                                                 bcj_arena *scratch, bcj_vector *out, bcj_error *err);
bool bcj_json_is_plain(bcj_type seen);
/* For rows->converter, whose context is the options. */
bool bcj_json_parse_time(void *options, bcj_type type, bcj_string text, bcj_value *out);

#endif
