/* CSV files as a table. */
#include "format/csv/head.h"
#include "format/csv/state.h"
#include "format/output/receipt.h"

#define MOST_FILES_JUDGED_APART 16 /* among more, one that starts as the first does is taken to be like it */

static bcj_status open_table(bcj_table *table, const bcj_team *team, bcj_error *err) {
    (void)err;
    bcj_text_table_open(table, team, sizeof(bcj_csv_table));
    return BCJ_OK;
}

/* The column for malformed rows is none of the file's. */
static bool leave_out_corrupt(bcj_read_options *options, bcj_arena *arena) {
    uint32_t n = options->schema.n_fields, corrupt = bcj_text_corrupt_field(options, options->schema);
    if (corrupt == BCJ_ABSENT) return true;
    bcj_field *fields = BCJ_ARENA_NEW(arena, bcj_field, n);
    for (uint32_t i = 0; fields && i + 1 < n; i++) fields[i] = options->schema.fields[i + (i >= corrupt)];
    options->schema = (bcj_schema){n - 1, fields};
    return fields;
}

/* Spark's and bcjoin's parts are known by their names, and bcjoin's single files by their receipts. */
static bool is_job_output(const bcj_table *table, const bcj_input_file *input) {
    const char *name = basename(input->path);
    if (strncmp(name, "part-", 5) == 0 && strspn(name + 5, "0123456789") >= 5) return true;
    bcj_receipt receipt;
    return table->all.n_files <= MOST_FILES_JUDGED_APART && bcj_receipt_read(input->path, false, &receipt) &&
           receipt.size_bytes == input->size_bytes;
}

/* A job writes no titles, units or totals but those that its query made. */
static void stop_guessing(bcj_read_options *options) {
    options->finds_titles = false;
    options->n_header_rows = BCJ_MAX(options->n_header_rows, 1);
    if (options->repeated_header == BCJ_HEADERS_JUDGED) options->repeated_header = BCJ_HEADERS_KEPT;
}

static bcj_status inspect(const bcj_table *table, bcj_table_file *file, int fd, const bcj_findings *first,
                          bcj_arena *arena, bcj_findings *out, bcj_error *err) {
    BCJ_TRY(bcj_text_inspect(table, file, fd, err));
    bcj_read_options options = table->options;
    bcj_csv_head *head = BCJ_ARENA_NEW(arena, bcj_csv_head, 1);
    if (!head || !leave_out_corrupt(&options, arena)) return bcj_fail_memory(err);
    bool is_written_by_job = is_job_output(table, &file->input);
    if (is_written_by_job) stop_guessing(&options);
    const bcj_csv_head *like = first && table->all.n_files > MOST_FILES_JUDGED_APART ? first->model : NULL;
    BCJ_TRY(bcj_csv_head_read((bcj_csv_file){bcj_table_text_file(table, file, fd), .options = &options}, like, arena,
                              head, err));
    bcj_csv_details *details = file->details;
    details->layout = head->layout;
    details->layout.is_job_output = is_written_by_job;
    details->text.has_rows = head->layout.n_fields;
    details->text.data_offset = head->layout.data_offset;
    *out =
        (bcj_findings){.schema = table->options.schema.n_fields ? table->options.schema : head->schema, .model = head};
    return BCJ_OK;
}

typedef struct {
    bcj_csv_column reading;
    uint32_t field;
    bool needs_proof;
} scanned_column;

typedef struct {
    bcj_text_cursor base;
    bcj_csv_rows rows;
    scanned_column columns[];
} csv_cursor;

/* A date that reads in only one order of day and month. */
static bool holds_proof(const bcj_csv_rows *rows, uint32_t field) {
    for (uint32_t row = 0; row < rows->n_rows; row++) {
        bcj_string text = bcj_csv_field_at(rows, bcj_csv_extents_of(rows, field), row).text;
        if ((bcj_spelling_traits(rows->file.options, text) & BCJ_READS_DATE) != BCJ_READS_DATE) return true;
    }
    return false;
}

static bcj_status split(bcj_text_cursor *base, bcj_text_batch *out, bcj_error *err) {
    csv_cursor *cursor = (csv_cursor *)base;
    bcj_csv_rows *rows = &cursor->rows;
    BCJ_TRY(bcj_csv_rows_next(rows, err));
    *out = (bcj_text_batch){rows->n_rows, bcj_text_window_is_done(&rows->window),
                            rows->has_malformed ? rows->is_malformed : NULL, rows->n_odd};
    for (scanned_column *column = cursor->columns; column < cursor->columns + base->scan->n_columns; column++) {
        column->needs_proof = column->needs_proof && !holds_proof(rows, column->field);
        if (column->needs_proof && out->is_last)
            return bcj_fail_as(err, BCJ_MISFIT, "\"%s\" may have another order of day and month",
                               rows->file.text.input->path);
    }
    return BCJ_OK;
}

static bcj_status convert(bcj_text_cursor *base, uint32_t index, const uint32_t *rows, uint32_t n, uint8_t *rejected,
                          bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const csv_cursor *cursor = (csv_cursor *)base;
    const scanned_column *column = &cursor->columns[index];
    return bcj_csv_convert(&cursor->rows, column->field, &column->reading, rows, n, rejected, scratch, out, err);
}

static void remove_rows(bcj_text_cursor *base, const uint8_t *flags) {
    bcj_csv_rows_remove(&((csv_cursor *)base)->rows, flags);
}
static bcj_string row_text(bcj_text_cursor *base, uint32_t row) {
    return bcj_csv_row_text(&((csv_cursor *)base)->rows, row);
}

static bcj_status cursor_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, void **out, bcj_error *err) {
    static const bcj_text_cursor_methods methods = {split, convert, remove_rows, row_text};
    size_t size = sizeof(csv_cursor) + scan->n_columns * sizeof(scanned_column);
    BCJ_TRY(bcj_text_cursor_new(&methods, size, table, scan, budget, out, err));
    csv_cursor *cursor = *out;
    cursor->rows.window.source.budget = budget;
    for (uint32_t i = 0; i < scan->n_columns; i++) bcj_csv_table_of(table)->columns[scan->columns[i]].is_scanned = true;
    return BCJ_OK;
}

static void cursor_free(void *context) {
    csv_cursor *cursor = context;
    bcj_csv_rows_close(&cursor->rows);
    bcj_text_cursor_free(&cursor->base);
}

static bcj_status start(void *context, const bcj_cursor_task *task, bcj_error *err) {
    csv_cursor *cursor = context;
    const bcj_table *table = cursor->base.table;
    const bcj_table_file *file = bcj_file_of_morsel(table, task->morsel);
    bcj_text_cursor_start(&cursor->base, task);
    for (uint32_t i = 0; i < cursor->base.scan->n_columns; i++) {
        uint32_t index = cursor->base.scan->columns[i];
        scanned_column *column = &cursor->columns[i];
        *column = (scanned_column){.field = bcj_csv_field_of(table, file, index)};
        cursor->base.columns[i].can_fail = false;
        if (column->field == BCJ_ABSENT) continue;
        column->reading = bcj_csv_column_in(table, file, index, &column->needs_proof);
        cursor->base.columns[i].can_fail = column->reading.is_inferred
                                               ? table->info.is_guessed && bcj_csv_column_can_misfit(&column->reading)
                                               : bcj_type_layout(column->reading.type) != BCJ_LAYOUT_BYTES;
    }
    return bcj_csv_start_morsel(table, task->morsel, task->fd, table->info.is_guessed, &cursor->rows, err);
}

const bcj_format_methods bcj_csv_format = {
    .file_details_size = sizeof(bcj_csv_details),
    .open = open_table,
    .close = bcj_text_table_close,
    .inspect = inspect,
    .sample = bcj_text_cut_morsels,
    .settle = bcj_csv_settle,
    .confirm = bcj_csv_confirm,
    .explain_failure = bcj_csv_explain_failure,
    .report = bcj_csv_report,
    .details = bcj_csv_details_print,
    .cursor_new = cursor_new,
    .cursor_free = cursor_free,
    .start = start,
    .next = bcj_text_cursor_next,
    .column = bcj_text_cursor_column,
};
