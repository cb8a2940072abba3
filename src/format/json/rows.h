/* A stretch of a JSON file as batches of rows in which the wanted members are found, but not yet read. */
#ifndef BCJ_FORMAT_JSON_ROWS_H
#define BCJ_FORMAT_JSON_ROWS_H

#include "column/json_value.h"
#include "format/lines/oddity.h"
#include "format/lines/window.h"
#include "format/read_options.h"

#define BCJ_JSON_UNWANTED UINT32_MAX

/* A member of the rows, by its name. */
typedef struct {
    uint64_t words[2], masks[2]; /* the start of its key, with the quotes and the colon */
    uint32_t size;               /* of all that */
    uint32_t next;               /* the member that followed it last time */
    uint32_t place;              /* among the wanted ones, or BCJ_JSON_UNWANTED */
    bcj_string name;
} bcj_json_key;

typedef struct {
    bcj_text_window window;
    const bcj_read_options *options;
    bool spans_lines; /* a row may, so the file is read from its start */
    bool is_in_array; /* of rows */
    uint64_t n_odd[BCJ_N_ODDITIES];
    bcj_json_parser block_parser, parser;
    bcj_json_converter converter;
    bcj_buffer bytes; /* of the last value converted */

    bcj_status (*visit)(void *context, const bcj_json_node *row, bcj_error *err); /* instead of finding members */
    void *context;
    bcj_json_target *members; /* a struct of all that are known */
    bcj_json_key *keys;       /* for each of those, then one before the first, and one for any other */
    bool refuses_others;      /* an unknown key is BCJ_MISFIT */
    uint32_t n_wanted;

    uint32_t n_rows, most_rows;
    uint32_t *starts,
        *ends;        /* most_rows for each wanted member, and then for the rows; equal if it is null or missing */
    uint32_t *tokens; /* likewise: where a walked value starts in `index`, else 0 */
    const uint32_t *index;
    bool has_malformed;
    uint8_t is_malformed[BCJ_BATCH_ROWS];
} bcj_json_rows;

/* `wanted` lists fields of `members`, or BCJ_JSON_UNWANTED for a place that stays empty. `arena` is guarded. */
void bcj_json_rows_init(bcj_json_rows *rows, const bcj_read_options *options, bcj_json_target *members,
                        const uint32_t *wanted, uint32_t n_wanted, bcj_arena *arena);
void bcj_json_rows_close(bcj_json_rows *rows);

BCJ_NODISCARD bcj_status bcj_json_rows_start(bcj_json_rows *rows, const bcj_text_file *file, bool spans_lines,
                                             uint64_t from, uint64_t to, bcj_error *err);
/* Leaves no rows at the end. */
BCJ_NODISCARD bcj_status bcj_json_rows_next(bcj_json_rows *rows, bcj_error *err);
/* Takes the rows flagged 1 out of the batch. */
void bcj_json_rows_remove(bcj_json_rows *rows, const uint8_t *flags);

/* The text of a wanted member, or for the place n_wanted of the whole row. */
BCJ_INLINE bcj_string bcj_json_text_at(const bcj_json_rows *rows, uint32_t place, uint32_t row) {
    size_t at = (size_t)place * rows->most_rows + row;
    return (bcj_string){rows->window.text + rows->starts[at], rows->ends[at] - rows->starts[at]};
}

/* A wanted member that is not null. *node is NULL if it is malformed, and lasts until the next call. */
BCJ_NODISCARD bcj_status bcj_json_rows_parse(bcj_json_rows *rows, uint32_t place, uint32_t row,
                                             const bcj_json_node **node, bcj_error *err);
/* Names the file and the line. */
bcj_status bcj_json_rows_fail_malformed(const bcj_json_rows *rows, bcj_string text, bcj_error *err);

#endif
