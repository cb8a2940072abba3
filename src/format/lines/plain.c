/* Spark's source `text`: each line of a file, or all of it, is a row with the one column `value`. */
#include "format/lines/table.h"

typedef struct {
    bcj_text_cursor base;
    bcj_text_window window;
    bcj_string lines[BCJ_BATCH_ROWS];
} plain_cursor;

static const bcj_field value_field = {"value", {.kind = BCJ_STRING}};

static bcj_status open_table(bcj_table *table, const bcj_team *team, bcj_error *err) {
    bcj_text_table_open(table, team, sizeof(bcj_text_table));
    bcj_schema schema = table->options.schema;
    if (!schema.n_fields || (schema.n_fields == 1 && schema.fields->type.kind == BCJ_STRING)) return BCJ_OK;
    return bcj_fail(err, "table \"%s\" is text, whose schema is one STRING column", table->info.name);
}

static bcj_status inspect(const bcj_table *table, bcj_table_file *file, int fd, const bcj_findings *first,
                          bcj_arena *arena, bcj_findings *out, bcj_error *err) {
    (void)first, (void)arena, (void)out;
    const char *separator = table->options.dialect.line_end;
    BCJ_TRY(bcj_text_inspect(table, file, fd, err));
    bcj_text_details_of(file)->is_indivisible |=
        table->options.takes_whole_text || (separator && strcmp(separator, "\n") != 0);
    return BCJ_OK;
}

static bcj_status start_lines(const bcj_table *table, uint64_t morsel, int fd, bcj_text_window *window,
                              bcj_error *err) {
    bcj_text_file file = bcj_table_text_file(table, bcj_file_of_morsel(table, morsel), fd);
    uint64_t from, to;
    BCJ_TRY(bcj_text_find_lines(table, morsel, fd, &from, &to, err));
    BCJ_TRY(bcj_text_window_start(window, &file, from, to, false, err));
    BCJ_TRY(bcj_text_window_top_up(window, err));
    if (!from) window->at = bcj_text_mark_size(window->text, window->size);
    return BCJ_OK;
}

/* The separator that ends the line at `at`. Its data are NULL if the window does not show it. */
static bcj_string find_line_end(const bcj_read_options *options, const char *at, const char *end, bool has_ended,
                                bool has_returns) {
    const char *separator = options->dialect.line_end, *found = NULL;
    size_t size = separator ? strlen(separator) : 1;
    if (!options->takes_whole_text) found = memmem(at, (size_t)(end - at), separator ? separator : "\n", size);
    const char *cr = has_returns ? memchr(at, '\r', (size_t)((found ? found : end) - at)) : NULL;
    if (cr && (cr + 1 < end || has_ended)) return (bcj_string){cr, 1 + (size_t)(cr + 1 == found)};
    return found ? (bcj_string){found, size} : (bcj_string){has_ended ? end : NULL, 0};
}

static bcj_status next_lines(const bcj_read_options *options, bcj_text_window *window, bcj_string *lines, uint32_t *n,
                             bcj_error *err) {
    for (*n = 0; !*n && !bcj_text_window_is_done(window);) {
        BCJ_TRY(bcj_text_window_top_up(window, err));
        uint32_t from = window->at;
        const char *at = window->text + from, *end = window->text + window->size - window->has_ended;
        bool has_returns =
            !options->dialect.line_end && !options->takes_whole_text && memchr(at, '\r', (size_t)(end - at));
        while (at < end && *n < BCJ_BATCH_ROWS) {
            bcj_string line_end = find_line_end(options, at, end, window->has_ended, has_returns);
            if (!line_end.data) break;
            lines[(*n)++] = (bcj_string){at, (size_t)(line_end.data - at)};
            at = line_end.data + line_end.size;
        }
        window->at = (uint32_t)(at - window->text) + (at == end && window->has_ended);
        BCJ_TRY(bcj_text_window_check(window, from, err));
        if (!*n && !window->has_ended) BCJ_TRY(bcj_text_window_extend(window, err));
    }
    return BCJ_OK;
}

/* Only to estimate the number of rows. */
static bcj_status count_lines(void *context, unsigned thread, bcj_sample *sample, bcj_error *err) {
    (void)thread;
    const bcj_table *table = context;
    bcj_text_window window = {.source.budget = table->arena.budget};
    bcj_status st = start_lines(table, sample->morsel, sample->fd, &window, err);
    for (uint32_t i = 0; st == BCJ_OK && i < window.size; i++) sample->n_rows += window.text[i] == '\n';
    sample->size_bytes = window.size;
    bcj_text_window_close(&window);
    return st;
}

static bcj_status set_columns(void *context, bcj_error *err) {
    bcj_table *table = context;
    bcj_schema stated = table->options.schema;
    return bcj_table_set_columns(table, stated.n_fields ? stated : (bcj_schema){1, &value_field}, err);
}

static bcj_status settle(bcj_table *table, const bcj_team *team, bcj_error *err) {
    bcj_status st = bcj_arena_guard(&table->arena, set_columns, table, err);
    return bcj_text_survey(table, team, st, &(bcj_surveyor){table, .read = count_lines}, &(bool){false}, err);
}

static bcj_status split(bcj_text_cursor *base, bcj_text_batch *out, bcj_error *err) {
    plain_cursor *cursor = (plain_cursor *)base;
    *out = (bcj_text_batch){0};
    BCJ_TRY(next_lines(&base->table->options, &cursor->window, cursor->lines, &out->n_rows, err));
    out->is_last = bcj_text_window_is_done(&cursor->window);
    return BCJ_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the method's signature
static bcj_status convert(bcj_text_cursor *base, uint32_t index, const uint32_t *rows, uint32_t n, uint8_t *rejected,
                          bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    (void)index, (void)rejected;
    bcj_vector all = {BCJ_LAYOUT_BYTES, .values = ((plain_cursor *)base)->lines};
    return bcj_vector_take(&all, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status cursor_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, void **out, bcj_error *err) {
    static const bcj_text_cursor_methods methods = {split, .convert = convert};
    BCJ_TRY(bcj_text_cursor_new(&methods, sizeof(plain_cursor), table, scan, budget, out, err));
    plain_cursor *cursor = *out;
    cursor->window.source.budget = budget;
    return BCJ_OK;
}

static void cursor_free(void *context) {
    plain_cursor *cursor = context;
    bcj_text_window_close(&cursor->window);
    bcj_text_cursor_free(&cursor->base);
}

static bcj_status start(void *context, const bcj_cursor_task *task, bcj_error *err) {
    plain_cursor *cursor = context;
    bcj_text_cursor_start(&cursor->base, task);
    return start_lines(cursor->base.table, task->morsel, task->fd, &cursor->window, err);
}

const bcj_format_methods bcj_text_format = {
    .file_details_size = sizeof(bcj_text_details),
    .open = open_table,
    .close = bcj_text_table_close,
    .inspect = inspect,
    .sample = bcj_text_cut_morsels,
    .settle = settle,
    .cursor_new = cursor_new,
    .cursor_free = cursor_free,
    .start = start,
    .next = bcj_text_cursor_next,
    .column = bcj_text_cursor_column,
};
