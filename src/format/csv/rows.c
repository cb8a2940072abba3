#include "format/csv/rows.h"

#include "base/units.h"
#include "column/text.h"

#define WINDOW_BYTES (120 * BCJ_KIB)
#define LEAD_BYTES 64
#define SPARE_ENDS 128

static bcj_status resize_window(bcj_csv_rows *rows, size_t capacity, bcj_error *err) {
    char *memory = bcj_realloc(rows->source.budget, rows->text ? rows->text - LEAD_BYTES : NULL, LEAD_BYTES + capacity);
    if (!memory) return bcj_fail_memory(err);
    memset(memory, '\n', LEAD_BYTES);
    rows->text = memory + LEAD_BYTES;
    rows->capacity = (uint32_t)capacity;
    return BCJ_OK;
}

bcj_status bcj_csv_rows_start(bcj_csv_rows *rows, const bcj_csv_file *file, uint64_t from, uint64_t to,
                              bool is_tentative, bcj_error *err) {
    rows->is_tentative = is_tentative;
    rows->has_ended = false;
    rows->at = rows->size = rows->n_rows = 0;
    rows->offset = from;
    memset(rows->n_odd, 0, sizeof rows->n_odd);
    BCJ_TRY(bcj_csv_source_start(&rows->source, file, from, to, err));
    if (rows->capacity != WINDOW_BYTES) BCJ_TRY(resize_window(rows, WINDOW_BYTES, err));
    uint32_t n_fields = file->layout.n_fields;
    uint32_t n_ends = (uint32_t)BCJ_MIN((size_t)n_fields * BCJ_BATCH_ROWS, WINDOW_BYTES + n_fields);
    if (n_ends <= rows->ends_capacity) return BCJ_OK;
    bcj_free(rows->starts);
    rows->starts = bcj_alloc(rows->source.budget, sizeof(uint32_t) * (BCJ_BATCH_ROWS + n_ends + SPARE_ENDS));
    rows->ends = rows->starts ? rows->starts + BCJ_BATCH_ROWS : NULL;
    rows->ends_capacity = rows->starts ? n_ends : 0;
    return rows->starts ? BCJ_OK : bcj_fail_memory(err);
}

void bcj_csv_rows_close(bcj_csv_rows *rows) {
    bcj_csv_source_close(&rows->source);
    if (rows->text) bcj_free(rows->text - LEAD_BYTES);
    bcj_free(rows->starts);
    *rows = (bcj_csv_rows){.source.budget = rows->source.budget};
}

bcj_status bcj_csv_rows_blame(const bcj_csv_rows *rows, uint32_t at, bcj_error *err) {
    const bcj_csv_file *file = &rows->source.file;
    BCJ_TRY(bcj_input_check(file->input, file->fd, err));
    if (!rows->is_tentative) return bcj_csv_locate(file, rows->offset + at, rows->source.budget, err);
    err->status = BCJ_MISFIT;
    return bcj_error_prefix(err, "\"%s\": ", file->input->path);
}

void bcj_csv_fail_encoding(const bcj_read_options *options, bcj_error *err) {
    (void)bcj_fail(err, "the text is not in the encoding %s", options->encoding ? options->encoding : "UTF-8");
    bcj_error_hint(err, "Name the file's own with the option encoding, such as encoding=windows-1252 or UTF-16.");
}

void bcj_csv_fail_endless_row(bool has_text_ended, bcj_error *err) {
    if (has_text_ended) (void)bcj_fail(err, "a quote opens in this row and never closes");
    else (void)bcj_fail(err, "the row is longer than the limit of %s", bcj_size_text(BCJ_CSV_MAX_ROW_BYTES).text);
    bcj_error_hint(err, "Set the option quote= (empty) if quotes are plain text, or escape=\\ if they are written "
                        "as \\\".");
}

static bcj_status refill(bcj_csv_rows *rows, bcj_error *err) {
    rows->size -= rows->at;
    memmove(rows->text, rows->text + rows->at, rows->size);
    rows->offset += rows->at;
    rows->at = 0;
    size_t wanted = rows->capacity - rows->size, n;
    BCJ_TRY(bcj_csv_source_read(&rows->source, rows->text + rows->size, wanted, &n, err));
    rows->size += (uint32_t)n;
    rows->has_ended = n < wanted;
    if (!rows->has_ended) return BCJ_OK;
    rows->text[rows->size++] = '\n';
    return bcj_input_check(rows->source.file.input, rows->source.file.fd, err);
}

static bool holds_byte(const bcj_csv_rows *rows, uint32_t size, int byte) {
    return byte != BCJ_NO_CHARACTER && memchr(rows->text + rows->at, byte, size - rows->at);
}

/* Notes where each row starts. False unless each ends in a line end and cannot be blank. */
static bool find_starts(bcj_csv_rows *rows, uint32_t n_rows) {
    const char *text = rows->text;
    const uint32_t *ends = rows->ends;
    uint32_t *restrict starts = rows->starts;
    uint32_t last = rows->source.file.layout.n_fields - 1, start = rows->at;
    char separator = rows->source.file.layout.separator[0];
    for (uint32_t row = 0; row < n_rows; row++, ends += last + 1) {
        while ((uint8_t)text[start] <= '\r' && bcj_csv_is_line_end(text[start])) start++;
        starts[row] = start;
        uint32_t end = ends[last];
        if (BCJ_UNLIKELY(text[end] == separator || end - start == last)) return false;
        start = end + 1;
    }
    for (uint32_t row = 0; last == 0 && row < n_rows; row++)
        if (bcj_csv_is_space(text[starts[row]])) return false;
    return true;
}

/* Takes no rows unless all that it sees are regular. */
static void split_by_vectors(bcj_csv_rows *rows, bool *is_ascii) {
    const bcj_csv_file *file = &rows->source.file;
    uint32_t size = (uint32_t)BCJ_MIN(rows->size, rows->at + WINDOW_BYTES), n_fields = file->layout.n_fields;
    if (file->layout.separator_size > 1 || holds_byte(rows, size, file->options->escape) ||
        holds_byte(rows, size, file->options->comment))
        return;
    while (size > rows->at && !bcj_csv_is_line_end(rows->text[size - 1])) size--;
    uint32_t wanted = BCJ_MIN(rows->ends_capacity, n_fields * BCJ_BATCH_ROWS);
    bcj_csv_marks marks =
        bcj_csv_mark(bcj_csv_best_instructions(), file, rows->text, rows->at, size, rows->ends, wanted);
    uint32_t n_rows = BCJ_MIN(marks.n_ends, wanted) / n_fields, n_line_ends = n_rows;
    for (uint32_t i = n_rows * n_fields; i < marks.n_ends; i++)
        n_line_ends += bcj_csv_is_line_end(rows->text[rows->ends[i]]);
    if (!n_rows || marks.has_misplaced_quotes || n_line_ends != marks.n_line_ends || !find_starts(rows, n_rows)) return;
    rows->n_rows = n_rows;
    rows->at = rows->ends[n_rows * n_fields - 1] + 1;
    while (rows->at < size && bcj_csv_is_line_end(rows->text[rows->at])) rows->at++;
    rows->has_quotes = marks.has_quotes;
    rows->is_simple = !marks.has_doubled_quotes;
    *is_ascii = marks.is_ascii;
}

static bcj_status fail_malformed(const bcj_csv_rows *rows, bcj_csv_row row, bcj_error *err) {
    const bcj_csv_file *file = &rows->source.file;
    if (row.is_broken) {
        (void)bcj_fail(err, "a quoted field goes on after its closing quote");
        bcj_error_hint(err, "Set the option escape=\\ if quotes are written as \\\", quote= (empty) if they are plain "
                            "text, or mode=DROPMALFORMED to skip such rows.");
    } else {
        const char *model = file->options->schema.n_fields ? "the schema has" : "the first row has";
        (void)bcj_fail(err, "the row has %u field%s, but %s %u", row.n_fields, row.n_fields == 1 ? "" : "s", model,
                       file->layout.n_fields);
        bcj_error_hint(err, "Set the option mode=DROPMALFORMED to skip such rows, or mode=PERMISSIVE to pad or cut "
                            "them. Options sep and skipRows name the separator and the lines above the header.");
    }
    return bcj_csv_rows_blame(rows, rows->at, err);
}

static bcj_status split_one_by_one(bcj_csv_rows *rows, bcj_error *err) {
    const bcj_csv_file *file = &rows->source.file;
    uint32_t n_fields = file->layout.n_fields, most = BCJ_MIN(rows->ends_capacity / n_fields, BCJ_BATCH_ROWS);
    rows->has_quotes = true;
    rows->is_simple = false;
    for (bcj_csv_row row; rows->n_rows < most; rows->at = row.next) {
        uint32_t *ends = rows->ends + (size_t)rows->n_rows * n_fields;
        row = bcj_csv_split_row(file, rows->text, rows->at, rows->size, ends, n_fields);
        if (!row.is_whole) break;
        if (row.is_blank && (row.n_fields != n_fields || n_fields == 1)) continue;
        if (row.is_blank && !file->options->keeps_blank_rows) {
            rows->n_odd[BCJ_ROW_BLANK]++;
            continue;
        }
        if (row.n_fields != n_fields || row.is_broken) {
            if (file->options->mode == BCJ_MODE_FAILFAST) return fail_malformed(rows, row, err);
            rows->n_odd[BCJ_ROW_MALFORMED]++;
            if (file->options->mode == BCJ_MODE_DROPMALFORMED) continue;
            for (uint32_t i = row.n_fields; i < n_fields; i++) ends[i] = row.next - 1;
        }
        rows->starts[rows->n_rows++] = rows->at;
    }
    return BCJ_OK;
}

static bcj_status split(bcj_csv_rows *rows, bcj_error *err) {
    uint32_t from = rows->at;
    bool is_ascii = false;
    split_by_vectors(rows, &is_ascii);
    if (!rows->n_rows) BCJ_TRY(split_one_by_one(rows, err));
    uint32_t valid_to =
        is_ascii ? rows->at : from + (uint32_t)bcj_utf8_valid_prefix(rows->text + from, rows->at - from);
    if (valid_to == rows->at) return BCJ_OK;
    bcj_csv_fail_encoding(rows->source.file.options, err);
    return bcj_csv_rows_blame(rows, valid_to, err);
}

/* The window holds no whole row. */
static bcj_status make_room(bcj_csv_rows *rows, bcj_error *err) {
    if (!rows->has_ended && rows->at > 0) return refill(rows, err);
    if (!rows->has_ended && rows->capacity < BCJ_CSV_MAX_ROW_BYTES) {
        BCJ_TRY(resize_window(rows, BCJ_MIN((size_t)rows->capacity * 4, BCJ_CSV_MAX_ROW_BYTES), err));
        return refill(rows, err);
    }
    bcj_csv_fail_endless_row(rows->has_ended, err);
    return bcj_csv_rows_blame(rows, rows->at, err);
}

bcj_status bcj_csv_rows_next(bcj_csv_rows *rows, bcj_error *err) {
    rows->n_rows = 0;
    while (!rows->n_rows && !bcj_csv_rows_are_done(rows)) {
        if (!rows->has_ended && rows->size - rows->at < WINDOW_BYTES / 2) BCJ_TRY(refill(rows, err));
        uint32_t from = rows->at;
        BCJ_TRY(split(rows, err));
        if (rows->at == from) BCJ_TRY(make_room(rows, err));
    }
    return BCJ_OK;
}

void bcj_csv_rows_remove(bcj_csv_rows *rows, const uint8_t *flags) {
    size_t n_fields = rows->source.file.layout.n_fields;
    uint32_t kept = 0;
    for (uint32_t row = 0; row < rows->n_rows; row++) {
        if (flags[row]) continue;
        memmove(rows->ends + kept * n_fields, rows->ends + row * n_fields, n_fields * sizeof *rows->ends);
        rows->starts[kept++] = rows->starts[row];
    }
    rows->n_rows = kept;
}
