/* JSON files as a table. */
#include "format/json/state.h"

#define OPENING_BYTES (4 * BCJ_KIB)

static bcj_status open_table(bcj_table *table, const bcj_team *team, bcj_error *err) {
    (void)err;
    bcj_text_table_open(table, team, sizeof(bcj_json_table));
    return BCJ_OK;
}

/* An array of rows, or an object that its first line leaves open. */
static bool is_one_document(const char *text) {
    text += strspn(text, " \t\r\n");
    size_t size = strcspn(text, "\r\n");
    bool is_whole_line = text[size];
    while (size && text[size - 1] == ' ') size--;
    bool goes_on = size && is_whole_line && strchr("{[,:", text[size - 1]) && !(size > 1 && text[size - 2] == '}');
    return *text == '[' || (*text == '{' && goes_on);
}

static bcj_status inspect(const bcj_table *table, bcj_table_file *file, int fd, const bcj_findings *first,
                          bcj_arena *arena, bcj_findings *out, bcj_error *err) {
    (void)first, (void)out;
    BCJ_TRY(bcj_text_inspect(table, file, fd, err));
    bcj_text_file text = bcj_table_text_file(table, file, fd);
    char opening[OPENING_BYTES + 1] = "";
    BCJ_TRY(bcj_text_read_start(&text, arena->budget, opening, OPENING_BYTES, err));
    bcj_json_details *details = file->details;
    details->text.data_offset = bcj_text_mark_size(opening, sizeof opening);
    details->spans_lines = table->options.spans_lines ||
                           (!table->options.is_sparks && is_one_document(opening + details->text.data_offset));
    details->text.is_indivisible |= details->spans_lines;
    return BCJ_OK;
}

static void print_details(const bcj_table *table, bcj_buffer *out) {
    for (const bcj_table_file *file = table->all.files; file < table->all.files + table->all.n_files; file++)
        if (((const bcj_json_details *)file->details)->spans_lines)
            bcj_buffer_printf(out, "Rows span lines in%c%s%c", '\0', file->input.path, '\0');
}

typedef struct {
    bcj_text_cursor base;
    bcj_json_rows rows;
    bcj_json_target members, seen;
    bcj_json_column columns[];
} json_cursor;

static bcj_status split(bcj_text_cursor *base, bcj_text_batch *out, bcj_error *err) {
    bcj_json_rows *rows = &((json_cursor *)base)->rows;
    const bcj_table *table = base->table;
    BCJ_TRY(bcj_json_rows_next(rows, err));
    *out = (bcj_text_batch){rows->n_rows, bcj_text_window_is_done(&rows->window),
                            rows->has_malformed ? rows->is_malformed : NULL, rows->n_odd};
    if (rows->has_malformed && table->info.is_guessed &&
        bcj_text_corrupt_field(&table->options, table->info.schema) == BCJ_ABSENT)
        return bcj_fail_as(err, BCJ_MISFIT, "table \"%s\" lacks a column for its malformed rows", table->info.name);
    return BCJ_OK;
}

static bcj_status convert(bcj_text_cursor *base, uint32_t index, const uint32_t *rows, uint32_t n, uint8_t *rejected,
                          bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    json_cursor *cursor = (json_cursor *)base;
    return bcj_json_convert_column(&cursor->rows, index, &cursor->columns[index], rows, n, rejected, scratch, out, err);
}

static void remove_rows(bcj_text_cursor *base, const uint8_t *flags) {
    bcj_json_rows_remove(&((json_cursor *)base)->rows, flags);
}

static bcj_string row_text(bcj_text_cursor *base, uint32_t row) {
    const bcj_json_rows *rows = &((json_cursor *)base)->rows;
    return bcj_json_text_at(rows, rows->n_wanted, row);
}

static bcj_json_target *find_member(const bcj_json_target *members, bcj_string name) {
    bcj_json_target *member = members->fields;
    while (!bcj_string_equal(member->name, name)) member++;
    return member;
}

static bcj_status prepare(void *context, bcj_error *err) {
    (void)err;
    json_cursor *cursor = context;
    bcj_text_cursor *base = &cursor->base;
    const bcj_table *table = base->table;
    const bcj_json_table *state = bcj_json_table_of(table);
    bcj_json_target_init(&cursor->members, state->members, &base->arena);
    if (table->info.is_guessed) bcj_json_target_init(&cursor->seen, state->seen, &base->arena);
    uint32_t *wanted = BCJ_ARENA_NEW(&base->arena, uint32_t, base->scan->n_columns);
    for (uint32_t i = 0; i < base->scan->n_columns; i++) {
        uint32_t field = table->all.shapes->fields[base->scan->columns[i]]; /* all shapes are alike */
        wanted[i] = field == BCJ_ABSENT || i == base->corrupt_index ? BCJ_JSON_UNWANTED : field;
        if (wanted[i] == BCJ_JSON_UNWANTED) continue;
        bcj_json_column *column = &cursor->columns[i];
        column->target = &cursor->members.fields[field];
        column->is_inferred =
            !table->options.schema.n_fields && !bcj_text_declared_type(&table->options, column->target->name.data);
        if (column->is_inferred && table->info.is_guessed)
            column->seen = find_member(&cursor->seen, column->target->name);
        column->is_plain = column->seen && bcj_json_is_plain(column->seen->type);
        base->columns[i].can_fail = column->is_inferred ? column->seen && column->seen->type.kind != BCJ_STRING
                                                        : column->target->type.kind != BCJ_STRING;
    }
    bcj_json_rows_init(&cursor->rows, &table->options, &cursor->members, wanted, base->scan->n_columns, &base->arena);
    cursor->rows.refuses_others = table->info.is_guessed;
    cursor->rows.converter.times = (bcj_time_spelling){bcj_json_parse_time, .context = (void *)&table->options};
    return BCJ_OK;
}

static bcj_status cursor_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, void **out, bcj_error *err) {
    static const bcj_text_cursor_methods methods = {split, convert, remove_rows, row_text};
    size_t size = sizeof(json_cursor) + scan->n_columns * sizeof(bcj_json_column);
    BCJ_TRY(bcj_text_cursor_new(&methods, size, table, scan, budget, out, err));
    json_cursor *cursor = *out;
    return bcj_arena_guard(&cursor->base.arena, prepare, cursor, err);
}

static void cursor_free(void *context) {
    json_cursor *cursor = context;
    bcj_json_rows_close(&cursor->rows);
    bcj_text_cursor_free(&cursor->base);
}

static bcj_status start(void *context, const bcj_cursor_task *task, bcj_error *err) {
    json_cursor *cursor = context;
    bcj_text_cursor_start(&cursor->base, task);
    return bcj_json_start_morsel(cursor->base.table, task->morsel, task->fd, &cursor->rows, err);
}

const bcj_format_methods bcj_json_format = {
    .file_details_size = sizeof(bcj_json_details),
    .open = open_table,
    .close = bcj_text_table_close,
    .inspect = inspect,
    .sample = bcj_text_cut_morsels,
    .settle = bcj_json_settle,
    .confirm = bcj_json_confirm,
    .report = bcj_text_report,
    .details = print_details,
    .cursor_new = cursor_new,
    .cursor_free = cursor_free,
    .start = start,
    .next = bcj_text_cursor_next,
    .column = bcj_text_cursor_column,
};
