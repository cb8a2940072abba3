/* What the tables of CSV, JSON and plain text have in common: files are cut into morsels at guessed places, types come
 * from a survey of a few of those, and a scan checks the types as it converts. */
#ifndef BCJ_FORMAT_LINES_TABLE_H
#define BCJ_FORMAT_LINES_TABLE_H

#include "format/lines/oddity.h"
#include "format/lines/window.h"
#include "format/table/methods.h"

extern const bcj_format_methods bcj_json_format, bcj_text_format;

/* The first member of each file's details. */
typedef struct {
    bcj_packing packing;
    bool has_rows;
    bool is_indivisible; /* a row's start cannot be told from the text near it */
    uint64_t data_offset;
} bcj_text_details;

/* The first member of the table's state. */
typedef struct {
    _Atomic uint64_t *n_odd; /* BCJ_N_ODDITIES counts for each morsel */
} bcj_text_table;

BCJ_INLINE bcj_text_details *bcj_text_details_of(const bcj_table_file *file) { return file->details; }

BCJ_INLINE bcj_text_file bcj_table_text_file(const bcj_table *table, const bcj_table_file *file, int fd) {
    return (bcj_text_file){&file->input, fd, bcj_text_details_of(file)->packing, table->options.dialect.encoding};
}

BCJ_INLINE const bcj_table_file *bcj_file_of_morsel(const bcj_table *table, uint64_t morsel) {
    return &table->all.files[table->all.morsels[morsel].file];
}

/* table.c */

/* For a format's `open`: makes a state of that size. */
void bcj_text_table_open(bcj_table *table, const bcj_team *team, size_t state_size);
void bcj_text_table_close(bcj_table *table);
/* For a format's `inspect`: starts the file's details. */
BCJ_NODISCARD bcj_status bcj_text_inspect(const bcj_table *table, bcj_table_file *file, int fd, bcj_error *err);
/* The methods `sample` and `report`. */
BCJ_NODISCARD bcj_status bcj_text_cut_morsels(const bcj_table *table, bcj_pool *pool, bcj_arena *arena,
                                              bcj_inventory *inventory, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_text_report(bcj_table *table, const bcj_team *team, bcj_error *err);
/* For files in which every line feed ends a row: the lines that start within the morsel. */
BCJ_NODISCARD bcj_status bcj_text_find_lines(const bcj_table *table, uint64_t morsel, int fd, uint64_t *from,
                                             uint64_t *to, bcj_error *err);
/* The STRING of a schema that takes the text of malformed rows, or BCJ_ABSENT. */
uint32_t bcj_text_corrupt_field(const bcj_read_options *options, bcj_schema schema);
/* The type that the option columnTypes gives a column, or NULL. */
const bcj_type *bcj_text_declared_type(const bcj_read_options *options, const char *name);
/* Refuses a name in that option which is none of the table's. */
BCJ_NODISCARD bcj_status bcj_text_check_declared(const bcj_table *table, bcj_error *err);

/* survey.c */

typedef struct {
    uint64_t morsel;
    int fd;
    uint64_t most_bytes; /* it ends with the batch that reaches this; BCJ_TEXT_END for just the whole morsel */
    uint64_t n_rows, size_bytes;
    bool is_whole;
} bcj_sample;

typedef struct {
    void *context;
    /* Called on many threads. Fills in the sample's last three members. */
    bcj_status (*read)(void *context, unsigned thread, bcj_sample *sample, bcj_error *err);
    /* Optional: what this rank has found, and then, with the table's arena guarded, what each rank has in turn. */
    void (*pack)(void *context, bcj_buffer *out);
    bcj_status (*unpack)(void *context, bcj_cursor *found, bcj_error *err);
} bcj_surveyor;

/* Collective. Reads samples, or if *is_whole every morsel, and estimates the numbers of rows. Afterwards *is_whole
 * says whether all rows were read. `mine` is the status of the caller's preparations. */
BCJ_NODISCARD bcj_status bcj_text_survey(bcj_table *table, const bcj_team *team, bcj_status mine,
                                         const bcj_surveyor *surveyor, bool *is_whole, bcj_error *err);

/* This rank's share of some tasks is every n-th, as it is one of the n that see the table's files. */
typedef struct {
    unsigned place, n_places;
} bcj_text_share;

bcj_text_share bcj_text_share_of(const bcj_table *table, const bcj_team *team);

/* cursor.c. The methods `next` and `column`, for a cursor that starts with this. */

typedef struct {
    uint32_t n_rows;
    bool is_last;
    const uint8_t *malformed; /* flags the rows that mode=PERMISSIVE has kept, or is NULL */
    const uint64_t *n_odd;    /* so far in the morsel */
} bcj_text_batch;

typedef struct {
    bool can_fail; /* so it is converted at once, as a bad value must show in whichever row it is */
    bcj_vector converted;
} bcj_text_column;

typedef struct bcj_text_cursor bcj_text_cursor;

typedef struct {
    bcj_status (*split)(bcj_text_cursor *cursor, bcj_text_batch *out, bcj_error *err);
    /* With `rejected`, a value that does not fit a declared type is NULL, and its row is flagged there. */
    bcj_status (*convert)(bcj_text_cursor *cursor, uint32_t index, const uint32_t *rows, uint32_t n, uint8_t *rejected,
                          bcj_arena *scratch, bcj_vector *out, bcj_error *err);
    void (*remove)(bcj_text_cursor *cursor, const uint8_t *flags);
    bcj_string (*row_text)(bcj_text_cursor *cursor, uint32_t row);
} bcj_text_cursor_methods;

struct bcj_text_cursor {
    const bcj_text_cursor_methods *methods;
    const bcj_table *table;
    const bcj_scan *scan;
    const bcj_cursor_task *task;
    bcj_arena arena, batch_arena;
    bcj_text_column *columns;
    uint32_t corrupt_index; /* in the scan, or BCJ_ABSENT */
    bool is_done;
    uint64_t n_rejected;
    uint8_t malformed[BCJ_BATCH_ROWS + BCJ_PADDING];
};

/* Makes a zeroed cursor of that size. Free it with bcj_text_cursor_free, even after a failure. */
BCJ_NODISCARD bcj_status bcj_text_cursor_new(const bcj_text_cursor_methods *methods, size_t size,
                                             const bcj_table *table, const bcj_scan *scan, bcj_budget *budget,
                                             void **out, bcj_error *err);
void bcj_text_cursor_free(bcj_text_cursor *cursor);
void bcj_text_cursor_start(bcj_text_cursor *cursor, const bcj_cursor_task *task);
BCJ_NODISCARD bcj_status bcj_text_cursor_next(void *cursor, uint32_t *n_rows, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_text_cursor_column(void *cursor, uint32_t index, const uint32_t *rows, uint32_t n,
                                                bcj_arena *scratch, bcj_vector *out, bcj_error *err);

#endif
