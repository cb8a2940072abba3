/* CSV files as a table. */
#include "base/units.h"
#include "format/csv/head.h"
#include "format/csv/table.h"

static bcj_status open_table(bcj_table *table, const bcj_team *team, bcj_error *err) {
    (void)err;
    table->format_state = BCJ_ARENA_NEW(&table->arena, bcj_csv_table, 1);
    bcj_csv_table_of(table)->misfit.budget = team->budget;
    return BCJ_OK;
}

static void close_table(bcj_table *table) { bcj_buffer_free(&bcj_csv_table_of(table)->misfit); }

static bcj_status inspect(const bcj_table *table, bcj_table_file *file, int fd, const bcj_findings *first,
                          bcj_arena *arena, bcj_findings *out, bcj_error *err) {
    bcj_csv_head *head = BCJ_ARENA_NEW(arena, bcj_csv_head, 1);
    if (!head) return bcj_fail_memory(err);
    BCJ_TRY(bcj_csv_head_read(bcj_table_csv_file(table, file, fd), first ? first->model : NULL, arena, head, err));
    *bcj_csv_layout_of(file) = head->layout;
    *out = (bcj_findings){.schema = head->schema, .model = head};
    return BCJ_OK;
}

static void warn_of_odd_rows(const bcj_table *table, const bcj_team *team, const uint64_t *totals) {
    uint64_t n_malformed = totals[BCJ_ROW_MALFORMED], n_blank = totals[BCJ_ROW_BLANK];
    bool drops = table->options.mode == BCJ_MODE_DROPMALFORMED;
    if (n_malformed)
        bcj_warn(&team->warnings, "%s %s malformed row%s of table \"%s\" (mode=%s)", drops ? "skipped" : "kept",
                 bcj_count_text(n_malformed).text, n_malformed == 1 ? "" : "s", table->info.name,
                 drops ? "DROPMALFORMED" : "PERMISSIVE");
    if (n_blank)
        bcj_warn(&team->warnings,
                 "skipped %s row%s of nothing but separators in table \"%s\" (the option keepBlankRows=true reads "
                 "such rows as NULLs)",
                 bcj_count_text(n_blank).text, n_blank == 1 ? "" : "s", table->info.name);
}

/* A morsel may have been read more than once, and by several ranks, so counts are kept by morsel. */
static bcj_status report(bcj_table *table, const bcj_team *team, bcj_error *err) {
    _Atomic uint64_t *counts = bcj_csv_table_of(table)->n_odd;
    uint64_t n_counts = table->all.n_morsels * BCJ_N_ODDITIES, totals[BCJ_N_ODDITIES] = {0};
    bcj_buffer message = {.budget = team->budget};
    for (uint64_t i = 0; i < n_counts; i++)
        if (counts[i]) bcj_buffer_add(&message, (uint64_t[]){i, counts[i]}, 2 * sizeof(uint64_t));
    bcj_arena arena = {.budget = team->budget};
    const bcj_bytes *all;
    bcj_status st = bcj_share_buffer(team, BCJ_OK, &message, &arena, &all, err);
    for (unsigned rank = 0; st == BCJ_OK && rank < team->n_ranks; rank++)
        for (bcj_cursor cursor = bcj_cursor_over(all[rank]); cursor.left;) {
            uint64_t i = bcj_cursor_u64(&cursor), count = bcj_cursor_u64(&cursor);
            if (count > counts[i]) counts[i] = count;
        }
    bcj_arena_free(&arena);
    for (uint64_t i = 0; i < n_counts; i++) totals[i % BCJ_N_ODDITIES] += atomic_exchange(&counts[i], 0);
    if (st == BCJ_OK) warn_of_odd_rows(table, team, totals);
    return st;
}

typedef struct {
    bool is_converted;
    bcj_vector converted; /* all rows of the batch */
} column_state;

typedef struct {
    const bcj_table *table;
    const bcj_scan *scan;
    const bcj_cursor_task *task;
    bcj_csv_rows rows;
    bcj_arena batch;
    column_state columns[];
} csv_cursor;

static bcj_status cursor_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, void **out, bcj_error *err) {
    csv_cursor *cursor = *out = bcj_alloc_zeroed(budget, 1, sizeof *cursor + scan->n_columns * sizeof(column_state));
    if (!cursor) return bcj_fail_memory(err);
    *cursor = (csv_cursor){table, scan, .rows.source.budget = budget, .batch.budget = budget};
    return BCJ_OK;
}

static void cursor_free(void *context) {
    csv_cursor *cursor = context;
    bcj_csv_rows_close(&cursor->rows);
    bcj_arena_free(&cursor->batch);
    bcj_free(cursor);
}

static bcj_status start(void *context, const bcj_cursor_task *task, bcj_error *err) {
    csv_cursor *cursor = context;
    cursor->task = task;
    return bcj_table_start_rows(cursor->table, task->morsel, task->fd, &cursor->rows, err);
}

static const bcj_csv_column *column_of(const csv_cursor *cursor, uint32_t index) {
    return &bcj_csv_table_of(cursor->table)->columns[cursor->scan->columns[index]].reading;
}

/* Converts at once the columns that could hold a value of the wrong type, as that must show in every row. */
static bcj_status check_columns(csv_cursor *cursor, uint8_t *rejected, bcj_error *err) {
    bcj_arena_reset(&cursor->batch);
    for (uint32_t i = 0; i < cursor->scan->n_columns; i++) {
        const bcj_csv_column *column = column_of(cursor, i);
        column_state *state = &cursor->columns[i];
        uint32_t field = cursor->task->fields[i];
        bool can_fail = column->is_inferred ? cursor->rows.is_tentative && bcj_csv_column_can_misfit(column)
                                            : bcj_type_layout(column->type) != BCJ_LAYOUT_BYTES;
        state->is_converted = can_fail && field != BCJ_ABSENT;
        if (state->is_converted)
            BCJ_TRY(bcj_csv_convert(&cursor->rows, field, column, bcj_rows_ascending(), cursor->rows.n_rows, rejected,
                                    &cursor->batch, &state->converted, err));
    }
    return BCJ_OK;
}

static bcj_status check_leniently(csv_cursor *cursor, bcj_error *err) {
    bcj_csv_rows *rows = &cursor->rows;
    uint8_t rejected[BCJ_BATCH_ROWS + BCJ_PADDING] = {0};
    BCJ_TRY(check_columns(cursor, rejected, err));
    uint32_t n_rejected = bcj_count_flags(rejected, rows->n_rows);
    rows->n_odd[BCJ_ROW_MALFORMED] += n_rejected;
    if (!n_rejected || cursor->table->options.mode == BCJ_MODE_PERMISSIVE) return BCJ_OK;
    bcj_csv_rows_remove(rows, rejected);
    return check_columns(cursor, NULL, err);
}

static bcj_status next(void *context, uint32_t *n_rows, bcj_error *err) {
    csv_cursor *cursor = context;
    _Atomic uint64_t *counts = bcj_csv_table_of(cursor->table)->n_odd + cursor->task->morsel * BCJ_N_ODDITIES;
    bool is_strict = cursor->table->options.mode == BCJ_MODE_FAILFAST;
    while (!*n_rows && !bcj_csv_rows_are_done(&cursor->rows)) {
        BCJ_TRY(bcj_csv_rows_next(&cursor->rows, err));
        BCJ_TRY(is_strict ? check_columns(cursor, NULL, err) : check_leniently(cursor, err));
        for (unsigned kind = 0; kind < BCJ_N_ODDITIES; kind++)
            if (cursor->rows.n_odd[kind] > counts[kind]) counts[kind] = cursor->rows.n_odd[kind];
        *n_rows = cursor->rows.n_rows;
    }
    return BCJ_OK;
}

static bcj_status column(void *context, uint32_t index, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                         bcj_vector *out, bcj_error *err) {
    csv_cursor *cursor = context;
    const column_state *state = &cursor->columns[index];
    if (!state->is_converted)
        return bcj_csv_convert(&cursor->rows, cursor->task->fields[index], column_of(cursor, index),
                               rows ? rows : bcj_rows_ascending(), n, NULL, scratch, out, err);
    *out = state->converted;
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

const bcj_format_methods bcj_csv_format = {
    .file_details_size = sizeof(bcj_csv_layout),
    .field_details_size = sizeof(bcj_traits),
    .open = open_table,
    .close = close_table,
    .inspect = inspect,
    .sample = bcj_sample_csv_files,
    .settle = bcj_csv_settle,
    .confirm = bcj_csv_confirm,
    .explain_failure = bcj_csv_explain_failure,
    .report = report,
    .cursor_new = cursor_new,
    .cursor_free = cursor_free,
    .start = start,
    .next = next,
    .column = column,
};
