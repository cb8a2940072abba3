/* Spreadsheets and reports end in totals and notes that have the width of the data. */
#include <math.h>
#include <strings.h>

#include "format/csv/rows.h"
#include "format/csv/spelling.h"

#define FOOTER_ROWS 4

static bcj_string cell(const bcj_csv_rows *rows, uint32_t row, uint32_t field) {
    return bcj_csv_trim(bcj_csv_field_at(rows, bcj_csv_extents_of(rows, field), row).text);
}

static bool starts_with_word(bcj_string text, const char *word) {
    size_t size = strlen(word);
    return text.size >= size && strncasecmp(text.data, word, size) == 0 &&
           (text.size == size || text.data[size] == ':' || text.data[size] == ' ');
}

bcj_csv_label bcj_csv_label_of(bcj_string text) {
    static const char *const words[] = {"total",  "totals",      "grand total", "subtotal", "summe",
                                        "gesamt", "gesamtsumme", "insgesamt",   "totale",   "totaal",
                                        "totalt", "totaux",      "razem",       "Итого",    "Всего",
                                        "合计",   "总计",        "合計",        "합계"};
    static const char *const doubtful[] = {"sum", "summa", "suma", "overall", "all"};
    for (size_t i = 0; i < BCJ_COUNT(words); i++)
        if (starts_with_word(text, words[i]))
            return text.size <= strlen(words[i]) + 1 ? BCJ_LABEL_TOTAL : BCJ_LABEL_DOUBTFUL;
    for (size_t i = 0; i < BCJ_COUNT(doubtful) && !bcj_is_word(text, "ALL"); i++) /* which is also a code */
        if (starts_with_word(text, doubtful[i])) return BCJ_LABEL_DOUBTFUL;
    return BCJ_LABEL_OTHER;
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

/* The number of the row's amounts, from `field` on, that are the sums of the rows above. */
static uint32_t count_sums(const bcj_csv_rows *rows, uint32_t last, uint32_t field) {
    uint32_t n_sums = 0;
    for (; field < rows->file.layout.n_fields; field++) {
        double total, amount, sum = 0;
        if (!read_amount(rows, last, field, &total) || total == 0) continue;
        for (uint32_t row = 0; row < last; row++) sum += read_amount(rows, row, field, &amount) ? amount : 0;
        n_sums += fabs(sum - total) <= 1e-9 * fabs(total);
    }
    return n_sums;
}

static uint32_t count_filled(const bcj_csv_rows *rows, uint32_t row) {
    uint32_t n = 0;
    for (uint32_t field = 0; field < rows->file.layout.n_fields; field++) n += cell(rows, row, field).size > 0;
    return n;
}

/* Sums can be checked only where the batch is the whole file, and a few rows add up by chance. */
static bool is_totals(const bcj_csv_rows *rows, uint32_t row) {
    uint32_t field = 0, n_fields = rows->file.layout.n_fields, n_amounts = 0;
    while (field + 1 < n_fields && !cell(rows, row, field).size) field++;
    for (uint32_t i = field; i < n_fields; i++) {
        bcj_traits traits = bcj_spelling_traits(rows->file.options, cell(rows, row, i));
        n_amounts += (traits & BCJ_LIKE_NUMBER) && !(traits & BCJ_IS_MISSING);
    }
    bcj_string text = cell(rows, row, field);
    bcj_csv_label label = n_amounts ? bcj_csv_label_of(text) : BCJ_LABEL_OTHER;
    if (label == BCJ_LABEL_TOTAL || !rows->is_all)
        return label == BCJ_LABEL_TOTAL || (label && !starts_with_word(text, "all"));
    if (label) return row >= 2 && count_sums(rows, row, field);
    bool lacks_label = field && row >= 2 && cell(rows, row - 1, 0).size && n_amounts == count_filled(rows, row);
    return lacks_label && count_sums(rows, row, field) >= (row > 2 ? 1U : 2U);
}

/* A sentence alone in its row, below a blank line. */
static bool is_note(const bcj_csv_rows *rows, uint32_t row) {
    if (count_filled(rows, row) > 1) return false;
    bcj_string text = cell(rows, row, 0);
    if (!row || !memchr(text.data, ' ', text.size) || bcj_spelling_traits(rows->file.options, text)) return false;
    uint32_t gap = rows->starts[row] - rows->ends[(size_t)row * rows->file.layout.n_fields - 1];
    bool is_crlf = rows->window.text[rows->starts[row] - gap] == '\r';
    return gap > 1U + is_crlf || memmem(text.data, text.size, ": ", 2) || *text.data == '*';
}

bcj_status bcj_csv_check_footer(const bcj_csv_rows *rows, bcj_error *err) {
    if (rows->file.layout.n_fields < 2) return BCJ_OK;
    uint32_t first = rows->n_rows;
    for (uint32_t row = rows->n_rows; row > rows->is_all && row + FOOTER_ROWS > rows->n_rows; row--) {
        if (is_totals(rows, row - 1) || is_note(rows, row - 1)) first = row - 1;
        else if (count_filled(rows, row - 1) > 1) break;
    }
    if (first == rows->n_rows) return BCJ_OK;
    (void)bcj_fail(err, "the row looks like %s, not like data", is_note(rows, first) ? "a note" : "totals");
    bcj_error_hint(err, "Set the option skipFooter=%u to leave it out, or skipFooter=0 if it is data.",
                   rows->n_rows - first);
    return bcj_text_window_blame(&rows->window, rows->starts[first], err);
}
