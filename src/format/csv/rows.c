#include "format/csv/rows.h"

#include <fnmatch.h>

#include "base/units.h"
#include "format/csv/asides.h"

#define SPARE_ENDS 128

bcj_status bcj_csv_rows_start(bcj_csv_rows *rows, const bcj_csv_file *file, uint64_t from, uint64_t to,
                              bool is_tentative, bcj_error *err) {
    rows->file = *file;
    rows->reaches_end = to == BCJ_TEXT_END;
    rows->n_rows = 0;
    memset(rows->n_odd, 0, sizeof rows->n_odd);
    BCJ_TRY(bcj_text_window_start(&rows->window, &file->text, from, to, is_tentative, err));
    uint32_t n_fields = file->layout.n_fields;
    uint32_t n_ends = (uint32_t)BCJ_MIN((size_t)n_fields * BCJ_BATCH_ROWS, BCJ_WINDOW_BYTES + n_fields);
    if (n_ends <= rows->ends_capacity) return BCJ_OK;
    bcj_free(rows->starts);
    rows->starts = bcj_alloc(rows->window.source.budget, sizeof(uint32_t) * (BCJ_BATCH_ROWS + n_ends + SPARE_ENDS));
    rows->ends = rows->starts ? rows->starts + BCJ_BATCH_ROWS : NULL;
    rows->ends_capacity = rows->starts ? n_ends : 0;
    return rows->starts ? BCJ_OK : bcj_fail_memory(err);
}

void bcj_csv_rows_close(bcj_csv_rows *rows) {
    bcj_text_window_close(&rows->window);
    bcj_free(rows->starts);
    rows->starts = rows->ends = NULL;
    rows->ends_capacity = 0;
}

void bcj_csv_fail_open_quote(bcj_error *err) {
    (void)bcj_fail(err, "a quote opens in this row and never closes");
    bcj_error_hint(err, "Set the option quote= (empty) if quotes are plain text, or escape=\\ if they are written "
                        "as \\\".");
}

static bool holds_byte(const bcj_text_window *window, uint32_t size, int byte) {
    return byte != BCJ_NO_CHARACTER && memchr(window->text + window->at, byte, size - window->at);
}

/* As a spreadsheet that quotes every field writes an empty row. */
static bool is_all_empty_quotes(const bcj_csv_rows *rows, uint32_t start, const uint32_t *ends) {
    const bcj_csv_layout *layout = &rows->file.layout;
    for (uint32_t i = 0; i < layout->n_fields; start = ends[i++] + layout->separator_size)
        if (ends[i] != start + 2 || rows->window.text[start] != rows->file.options->dialect.quote) return false;
    return layout->quotes_needlessly;
}

/* Notes where each row starts. False unless each ends in a line end, and is not blank. */
static bool find_starts(bcj_csv_rows *rows, uint32_t n_rows) {
    const bcj_csv_layout *layout = &rows->file.layout;
    const char *text = rows->window.text;
    const uint32_t *ends = rows->ends;
    uint32_t *restrict starts = rows->starts;
    uint32_t last = layout->n_fields - 1, start = rows->window.at;
    char separator = layout->separator[0];
    for (uint32_t row = 0; row < n_rows; row++, ends += last + 1) {
        while ((uint8_t)text[start] <= '\r' && bcj_is_line_end(text[start])) start++;
        starts[row] = start;
        uint32_t end = ends[last];
        if (BCJ_UNLIKELY(text[end] == separator || end - start == last)) return false;
        start = end + 1;
    }
    for (uint32_t row = 0; last == 0 && row < n_rows; row++)
        if (bcj_csv_is_space(text[starts[row]])) return false;
    ends = rows->ends;
    for (uint32_t row = 0; layout->quotes_needlessly && row < n_rows; row++, ends += last + 1)
        if (ends[last] - starts[row] == 3 * last + 2 && is_all_empty_quotes(rows, starts[row], ends)) return false;
    ends = rows->ends;
    for (uint32_t row = 0; layout->has_closing_separator && row < n_rows; row++, ends += last + 1)
        if (ends[last] != ends[last - 1] + 1) return false;
    return true;
}

/* Takes no rows unless all that it sees are regular. */
static void split_by_vectors(bcj_csv_rows *rows, uint32_t limit, bool *is_ascii) {
    const bcj_csv_file *file = &rows->file;
    bcj_text_window *window = &rows->window;
    uint32_t size = (uint32_t)BCJ_MIN(limit, window->at + BCJ_WINDOW_BYTES), n_fields = file->layout.n_fields;
    if (file->layout.separator_size > 1 || bcj_csv_asides_of(file->options) == BCJ_ASIDES_MATCHED ||
        holds_byte(window, size, bcj_csv_escape(file)) || holds_byte(window, size, file->options->dialect.comment))
        return;
    while (size > window->at && !bcj_is_line_end(window->text[size - 1])) size--;
    uint32_t wanted = BCJ_MIN(rows->ends_capacity, n_fields * BCJ_BATCH_ROWS);
    bcj_csv_marks marks =
        bcj_csv_mark(bcj_csv_best_instructions(), file, window->text, window->at, size, rows->ends, wanted);
    uint32_t n_rows = BCJ_MIN(marks.n_ends, wanted) / n_fields, n_line_ends = n_rows;
    for (uint32_t i = n_rows * n_fields; i < marks.n_ends; i++)
        n_line_ends += bcj_is_line_end(window->text[rows->ends[i]]);
    if (!n_rows || marks.has_misplaced_quotes || n_line_ends != marks.n_line_ends || !find_starts(rows, n_rows)) return;
    rows->n_rows = n_rows;
    window->at = rows->ends[n_rows * n_fields - 1] + 1;
    rows->has_quotes = marks.has_quotes;
    rows->is_simple = !marks.has_doubled_quotes;
    *is_ascii = marks.is_ascii;
}

static bcj_status fail_malformed(const bcj_csv_rows *rows, bcj_csv_row row, bcj_error *err) {
    const bcj_csv_file *file = &rows->file;
    uint32_t n_columns = bcj_csv_n_columns(&file->layout);
    if (row.is_broken) {
        (void)bcj_fail(err, "a quoted field goes on after its closing quote");
        bcj_error_hint(err, "Set the option escape=\\ if quotes are written as \\\", quote= (empty) if they are plain "
                            "text, or mode=DROPMALFORMED to skip such rows.");
    } else if (row.n_fields == file->layout.n_fields) {
        (void)bcj_fail(err, "the row has a value after the last named column");
        bcj_error_hint(err, "Name that column in the header, set the option header=true if the header ends in a "
                            "separator, or mode=PERMISSIVE to cut such rows.");
    } else {
        const char *model = file->options->schema.n_fields ? "the schema has" : "the first row has";
        (void)bcj_fail(err, "the row has %u field%s, but %s %u", row.n_fields, row.n_fields == 1 ? "" : "s", model,
                       n_columns);
        bcj_error_hint(err, "Set the option mode=DROPMALFORMED to skip such rows, or mode=PERMISSIVE to pad or cut "
                            "them. Options sep, skipRows and skipFooter name the separator, and the lines above the "
                            "header and below the data.");
    }
    return bcj_text_window_blame(&rows->window, rows->window.at, err);
}

static bool matches_pattern(const bcj_csv_rows *rows, bcj_csv_row row) {
    char *end = rows->window.text + row.next - 1, line_end = *end;
    *end = '\0';
    int flags = FNM_CASEFOLD | FNM_EXTMATCH;
    bool matches = fnmatch(rows->file.options->skipped_pattern, rows->window.text + rows->window.at, flags) == 0;
    *end = line_end;
    return matches;
}

static bool is_well_formed(const bcj_csv_rows *rows, bcj_csv_row row, const uint32_t *ends) {
    const bcj_csv_layout *layout = &rows->file.layout;
    uint32_t last = layout->n_fields - 1;
    if (row.is_broken || !layout->has_closing_separator) return !row.is_broken && row.n_fields == layout->n_fields;
    if (row.n_fields != layout->n_fields) return row.n_fields == last;
    const char *text = rows->window.text;
    return !bcj_csv_trim(
                bcj_csv_field_between(&rows->file, text + ends[last - 1] + layout->separator_size, text + ends[last])
                    .text)
                .size;
}

static bcj_status split_one_by_one(bcj_csv_rows *rows, uint32_t limit, bcj_error *err) {
    const bcj_csv_file *file = &rows->file;
    bcj_text_window *window = &rows->window;
    uint32_t n_fields = file->layout.n_fields, most = BCJ_MIN(rows->ends_capacity / n_fields, BCJ_BATCH_ROWS);
    rows->has_quotes = true;
    rows->is_simple = false;
    for (bcj_csv_row row; rows->n_rows < most; window->at = row.next) {
        uint32_t *ends = rows->ends + (size_t)rows->n_rows * n_fields;
        row = bcj_csv_split_row(file, window->text, window->at, limit, ends, n_fields);
        if (!row.is_whole) break;
        bool is_full = row.n_fields == n_fields && n_fields > 1;
        bool is_blank = row.is_blank || (is_full && is_all_empty_quotes(rows, window->at, ends));
        if (is_blank && (row.n_fields < 2 || (!is_full && !file->options->is_sparks))) continue;
        if (is_blank && !file->options->keeps_blank_rows && !file->layout.is_job_output) {
            rows->n_odd[BCJ_ROW_BLANK]++;
            continue;
        }
        if (bcj_csv_asides_of(file->options) == BCJ_ASIDES_MATCHED && matches_pattern(rows, row)) {
            rows->n_odd[BCJ_ROW_MATCHING]++;
            continue;
        }
        bool is_malformed = !is_well_formed(rows, row, ends);
        if (is_malformed && file->options->dialect.mode == BCJ_MODE_FAILFAST) return fail_malformed(rows, row, err);
        rows->n_odd[BCJ_ROW_MALFORMED] += is_malformed;
        if (is_malformed && file->options->dialect.mode == BCJ_MODE_DROPMALFORMED) continue;
        rows->has_malformed |= is_malformed;
        rows->is_malformed[rows->n_rows] = is_malformed;
        for (uint32_t i = row.n_fields; i < n_fields; i++) ends[i] = row.next - 1;
        rows->starts[rows->n_rows++] = window->at;
    }
    return BCJ_OK;
}

/* Where the window's last `n` lines that are not blank start. */
static uint32_t before_last_lines(const bcj_csv_rows *rows, uint64_t n) {
    const bcj_text_window *window = &rows->window;
    const bcj_csv_layout *layout = &rows->file.layout;
    uint32_t at = window->size;
    for (bool is_filled = false; n && at > window->at;) {
        char c = window->text[--at];
        is_filled |=
            !bcj_is_line_end(c) && !bcj_csv_is_space(c) && !memchr(layout->separator, c, layout->separator_size);
        if (!is_filled || !bcj_is_line_end(window->text[(ptrdiff_t)at - 1])) continue;
        is_filled = false;
        n--;
    }
    return at;
}

/* Until the end of the file is in sight, any of the last lines in the window could belong to its footer. */
static uint32_t find_limit(const bcj_csv_rows *rows) {
    const bcj_read_options *options = rows->file.options;
    if (!rows->reaches_end) return rows->window.size;
    if (rows->window.has_ended) return before_last_lines(rows, options->n_footer_lines);
    if (options->is_footer_stated) return before_last_lines(rows, options->n_footer_lines + !!options->n_footer_lines);
    return rows->window.capacity < BCJ_MAX_ROW_BYTES ? before_last_lines(rows, 2) : rows->window.size;
}

static bcj_status split(bcj_csv_rows *rows, bcj_error *err) {
    bcj_text_window *window = &rows->window;
    uint32_t from = window->at, limit = find_limit(rows);
    bool is_ascii = false;
    split_by_vectors(rows, limit, &is_ascii);
    if (!rows->n_rows) BCJ_TRY(split_one_by_one(rows, limit, err));
    if (!is_ascii) BCJ_TRY(bcj_text_window_check(window, from, err));
    while (window->at < limit && bcj_is_line_end(window->text[window->at])) window->at++;
    if (window->has_ended && window->at == limit) window->at = window->size;
    if (window->at > from || bcj_text_window_is_done(window)) return BCJ_OK;
    if (!window->has_ended && (window->at || window->capacity < BCJ_MAX_ROW_BYTES))
        return bcj_text_window_extend(window, err);
    bcj_csv_fail_open_quote(err);
    if (!window->has_ended)
        bcj_error_prefix(err, "the row is longer than the limit of %s, or ", bcj_size_text(BCJ_MAX_ROW_BYTES).text);
    return bcj_text_window_blame(window, from, err);
}

bcj_status bcj_csv_rows_next(bcj_csv_rows *rows, bcj_error *err) {
    bcj_text_window *window = &rows->window;
    rows->is_first = bcj_text_window_position(window) == rows->file.layout.data_offset;
    rows->n_rows = 0;
    rows->has_malformed = false;
    while (!rows->n_rows && !bcj_text_window_is_done(window)) {
        BCJ_TRY(bcj_text_window_top_up(window, err));
        BCJ_TRY(split(rows, err));
        bool is_last = rows->reaches_end && bcj_text_window_is_done(window);
        rows->is_all = rows->is_first && is_last;
        BCJ_TRY(bcj_csv_sift(rows, is_last, err));
    }
    return BCJ_OK;
}

void bcj_csv_rows_remove(bcj_csv_rows *rows, const uint8_t *flags) {
    size_t n_fields = rows->file.layout.n_fields;
    uint32_t kept = 0;
    for (uint32_t row = 0; row < rows->n_rows; row++) {
        if (flags[row]) continue;
        memmove(rows->ends + kept * n_fields, rows->ends + row * n_fields, n_fields * sizeof *rows->ends);
        rows->is_malformed[kept] = rows->is_malformed[row];
        rows->starts[kept++] = rows->starts[row];
    }
    rows->n_rows = kept;
}

bcj_string bcj_csv_row_text(const bcj_csv_rows *rows, uint32_t row) {
    uint32_t start = rows->starts[row];
    bcj_csv_row found = bcj_csv_split_row(&rows->file, rows->window.text, start, rows->window.size, NULL, 0);
    return (bcj_string){rows->window.text + start, found.next - 1 - start};
}
