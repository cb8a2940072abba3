/* Spreadsheets and reports end in totals and notes that have the width of the data. */
#include <math.h>
#include <strings.h>

#include "format/csv/rows.h"
#include "format/csv/spelling.h"

#define FOOTER_ROWS 4
#define MIN_SUMMED_ROWS 3 /* fewer add up by chance */

static bcj_string cell(const bcj_csv_rows *rows, uint32_t row, uint32_t field) {
    return bcj_csv_trim(bcj_csv_field_at(rows, bcj_csv_extents_of(rows, field), row).text);
}

/* "Total" or "Total:", and if `may_go_on`, "Total sales". */
static bool says_total(bcj_string text, bool may_go_on) {
    static const char *const words[] = {"total",  "totals",      "grand total", "subtotal", "sum",    "summe", "gesamt",
                                        "totale", "gesamtsumme", "insgesamt",   "totaal",   "totalt", "summa", "suma",
                                        "razem",  "Итого",       "Всего",       "合计",     "总计",   "合計",  "합계"};
    for (size_t i = 0; i < BCJ_COUNT(words); i++) {
        size_t size = strlen(words[i]);
        if (text.size < size || strncasecmp(text.data, words[i], size) != 0) continue;
        if (text.size == size || text.data[size] == ':' || (may_go_on && text.data[size] == ' ')) return true;
    }
    return false;
}

static bool read_amount(const bcj_csv_rows *rows, uint32_t row, uint32_t field, double *amount) {
    bcj_traits mark = rows->file.layout.separator[0] == ';' ? BCJ_READS_COMMA : BCJ_READS_POINT;
    bcj_value value;
    if (bcj_spelling_cast(rows->file.options, bcj_type_of(BCJ_DOUBLE), mark, cell(rows, row, field), &value) !=
        BCJ_SPELLING_READ)
        return false;
    *amount = value.is_null ? 0 : value.real;
    return true;
}

/* Whether the last row holds nothing but the sums of the rows above, whose first cells are all filled. */
static bool holds_only_sums(const bcj_csv_rows *rows) {
    uint32_t last = rows->n_rows - 1, n_sums = 0;
    for (uint32_t row = 0; row <= last; row++)
        if ((cell(rows, row, 0).size == 0) != (row == last)) return false;
    for (uint32_t field = 1; field < rows->file.layout.n_fields; field++) {
        double total, amount, sum = 0;
        if (!read_amount(rows, last, field, &total)) return false;
        if (total == 0) continue;
        for (uint32_t row = 0; row < last; row++) sum += read_amount(rows, row, field, &amount) ? amount : NAN;
        if (!(fabs(sum - total) <= 1e-9 * fabs(total))) return false;
        n_sums++;
    }
    return n_sums;
}

static bool is_totals(const bcj_csv_rows *rows, uint32_t row) {
    uint32_t field = 0, n_fields = rows->file.layout.n_fields, n_amounts = 0;
    while (field + 1 < n_fields && !cell(rows, row, field).size) field++;
    bool is_last = row + 1 == rows->n_rows;
    if (!says_total(cell(rows, row, field), is_last))
        return is_last && rows->is_all && row >= MIN_SUMMED_ROWS && holds_only_sums(rows);
    while (++field < n_fields) {
        bcj_traits traits = bcj_spelling_traits(rows->file.options, cell(rows, row, field));
        n_amounts += (traits & BCJ_LIKE_NUMBER) && !(traits & BCJ_IS_MISSING);
    }
    return n_amounts;
}

/* A sentence alone in its row, below a blank line. */
static bool is_note(const bcj_csv_rows *rows, uint32_t row) {
    for (uint32_t field = 1; field < rows->file.layout.n_fields; field++)
        if (cell(rows, row, field).size) return false;
    bcj_string text = cell(rows, row, 0);
    if (!row || !memchr(text.data, ' ', text.size) || bcj_spelling_traits(rows->file.options, text)) return false;
    uint32_t gap = rows->starts[row] - rows->ends[(size_t)row * rows->file.layout.n_fields - 1];
    bool is_crlf = rows->window.text[rows->starts[row] - gap] == '\r';
    return gap > 1U + is_crlf || memmem(text.data, text.size, ": ", 2) || *text.data == '*';
}

bcj_status bcj_csv_check_footer(const bcj_csv_rows *rows, bcj_error *err) {
    if (rows->file.layout.n_fields < 2) return BCJ_OK;
    uint32_t first = rows->n_rows - BCJ_MIN(rows->n_rows, FOOTER_ROWS);
    for (uint32_t row = BCJ_MAX(first, rows->is_all); row < rows->n_rows; row++) {
        bool has_totals = is_totals(rows, row);
        if (!has_totals && !is_note(rows, row)) continue;
        (void)bcj_fail(err, "the row looks like %s, not like data", has_totals ? "totals" : "a note");
        bcj_error_hint(err, "Set the option skipFooter=%u to leave it out, or skipFooter=0 if it is data.",
                       rows->n_rows - row);
        return bcj_text_window_blame(&rows->window, rows->starts[row], err);
    }
    return BCJ_OK;
}
