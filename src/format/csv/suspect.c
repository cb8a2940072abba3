#include "format/csv/suspect.h"

#include <ctype.h>
#include <math.h>

#include "column/words.h"
#include "format/csv/spelling.h"

#define MODEL_ROWS 8 /* above a row, to compare it with */
#define LONG_RUN 64

static bcj_string cell(const bcj_csv_rows *rows, uint32_t row, uint32_t field) {
    return bcj_csv_trim(bcj_csv_field_at(rows, bcj_csv_extents_of(rows, field), row).text);
}

/* Labels */

static bool is_in_word(char c) { return isalnum((uint8_t)c) || (uint8_t)c > 127; }

static bcj_csv_label_kind kind_of_word(bcj_string word) {
    if (bcj_word_is_among(word, "subtotal|subtotals|sub-total|sub total|subtotale|subtotaal|sous-total|grand total|"
                                "zwischensumme|gesamtsumme|gesamtergebnis|小计|小計"))
        return BCJ_LABEL_SUBTOTAL;
    if (bcj_word_is_among(word, "total|totals|totale|totaal|totalt|totaux|summe|gesamt|insgesamt|razem|celkem|toplam|"
                                "yhteensä|Итого|ИТОГО|Всего|ВСЕГО|合计|总计|合計|합계"))
        return BCJ_LABEL_TOTAL;
    return bcj_word_is_among(word, "sum|summa|suma|ergebnis|overall|all|average|mean") ? BCJ_LABEL_VAGUE
                                                                                       : BCJ_LABEL_NONE;
}

static bcj_csv_label label_of(bcj_string text) {
    while (text.size && !is_in_word(text.data[text.size - 1])) text.size--;
    while (text.size && !is_in_word(*text.data)) text = (bcj_string){text.data + 1, text.size - 1};
    bcj_csv_label found = {kind_of_word(text), text};
    const char *first = memchr(text.data, ' ', text.size), *last = memrchr(text.data, ' ', text.size);
    if (found.kind || !first) return found;
    bcj_string words[] = {{text.data, (size_t)(first - text.data)},
                          {last + 1, (size_t)(text.data + text.size - last - 1)}};
    for (size_t i = 0; i < BCJ_COUNT(words) && !found.kind; i++)
        found = (bcj_csv_label){kind_of_word(words[i]), words[i]};
    if (found.kind == BCJ_LABEL_TOTAL) found.kind = BCJ_LABEL_WEAK;
    return found;
}

/* Totals */

static bool read_amount(const bcj_csv_rows *rows, uint32_t row, uint32_t field, double *amount) {
    bcj_traits mark = rows->file.layout.separator[0] == ';' ? BCJ_READS_COMMA : BCJ_READS_POINT;
    bcj_string text = cell(rows, row, field);
    bcj_digits digits = bcj_number_digits(text);
    bcj_value value;
    bool is_read =
        digits.n_whole + digits.scale > 0 &&
        bcj_spelling_cast(rows->file.options, bcj_type_of(BCJ_DOUBLE), mark, text, &value) == BCJ_SPELLING_READ &&
        !value.is_null;
    *amount = is_read ? value.real : 0;
    return is_read;
}

static uint32_t first_model(uint32_t row) { return row - BCJ_MIN(row, MODEL_ROWS); }

bcj_csv_suspect bcj_csv_examine(const bcj_csv_rows *rows, uint32_t row) {
    bcj_csv_suspect s = {rows, .row = row};
    for (uint32_t field = 0; field < bcj_csv_n_columns(&rows->file.layout); field++) {
        bcj_string text = cell(rows, row, field);
        bool is_gap = !text.size && row;
        for (uint32_t above = first_model(row); is_gap && above < row; above++) is_gap = cell(rows, above, field).size;
        s.n_gaps += is_gap;
        if (!text.size) continue;
        s.n_filled++;
        bcj_csv_label found = {0};
        if (read_amount(rows, row, field, &(double){0})) s.n_amounts++;
        else if (!bcj_is_digit(*text.data)) found = label_of(text);
        else if (memchr(text.data, ' ', text.size) && !(found = label_of(text)).kind) /* "2 shops" */
            s.n_amounts += !!(bcj_likeness(rows->file.options, text) & BCJ_LIKE_NUMBER);
        if (found.kind <= s.label.kind) continue;
        s.label = found;
        s.label_field = field;
        s.label_leads = s.n_filled == 1;
    }
    return s;
}

/* The more a sum has, the less it can be chance. */
static unsigned count_significant_digits(bcj_string text) {
    unsigned n = 0, n_zeros = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!bcj_is_digit(text.data[i]) || (!n && text.data[i] == '0')) continue;
        n++;
        n_zeros = text.data[i] == '0' ? n_zeros + 1 : 0;
    }
    return n - n_zeros;
}

/* Of how many amounts above it `total` is the sum, or 0. They reach up to the file's start or to the label before.
 * Where that is out of sight, a row that is marked out must have many digits that agree, or outweigh all in sight. */
static uint32_t count_addends(const bcj_csv_suspect *s, uint32_t field, double total) {
    const bcj_csv_rows *rows = s->rows;
    bool is_marked = s->label.kind || s->n_gaps, is_at_label = false;
    bool is_telling = s->label.kind && count_significant_digits(cell(rows, s->row, field)) >= (rows->is_first ? 3 : 5);
    double sum = 0, amount, tolerance = fabs(total) * (s->label.kind > BCJ_LABEL_VAGUE ? 1e-4 : 1e-9); /* rounding */
    uint32_t n = 0;
    for (uint32_t row = s->row; row--;) {
        if ((is_at_label = s->label.kind && label_of(cell(rows, row, s->label_field)).kind)) break;
        if (!read_amount(rows, row, field, &amount) || amount == 0) continue;
        if (!n++ && amount == 2 && total == 3) return 0; /* a counter */
        sum += amount;
        if (is_telling && n > 1 && fabs(sum - total) <= tolerance) return n;
        if (fabs(sum) > 2 * fabs(total) && !(is_marked && rows->is_first)) return 0;
    }
    if (is_at_label && s->label.kind == BCJ_LABEL_VAGUE) return 0;
    if (rows->is_first) return fabs(sum - total) <= tolerance ? n : 0;
    bool outweighs = fabs(total) >= fabs(sum) * (n < LONG_RUN ? 1000 : 1);
    bool stands_out =
        s->label.kind || (s->n_gaps && !cell(rows, s->row, 0).size) || (s->row + 1 == rows->n_rows && n >= LONG_RUN);
    return !is_at_label && outweighs && stands_out ? n : 0;
}

/* "ALL" below "AAA" and "BBB" is a key like them, to which a join may well refer. */
static bool has_key_like_others(const bcj_csv_suspect *s) {
    bcj_string key = cell(s->rows, s->row, 0);
    for (uint32_t row = first_model(s->row); row < s->row; row++)
        if (cell(s->rows, row, 0).size != key.size) return false;
    for (size_t i = 0; i < key.size; i++)
        if (islower((uint8_t)key.data[i])) return false;
    return key.size && isupper((uint8_t)*key.data);
}

/* A label needs any sum to bear it out, a gap needs a telling one, and a row with neither must be mostly sums. */
bool bcj_csv_is_totals(const bcj_csv_suspect *s, bool is_at_edge) {
    if (!s->n_amounts) return is_at_edge && s->label_leads && s->label.kind >= BCJ_LABEL_TOTAL && s->n_gaps;
    if (s->label_leads && s->label.kind >= (is_at_edge ? BCJ_LABEL_TOTAL : BCJ_LABEL_SUBTOTAL)) return true;
    if (s->label.kind <= BCJ_LABEL_VAGUE && has_key_like_others(s)) return false;
    uint32_t n_sums = 0, n_digits = 0, most_addends = 0;
    for (uint32_t field = 0; field < bcj_csv_n_columns(&s->rows->file.layout); field++) {
        double total;
        uint32_t n = read_amount(s->rows, s->row, field, &total) && total != 0 ? count_addends(s, field, total) : 0;
        if (n < 2) continue;
        n_sums++;
        n_digits += count_significant_digits(cell(s->rows, s->row, field));
        most_addends = BCJ_MAX(most_addends, n);
    }
    if (s->label.kind > (is_at_edge ? BCJ_LABEL_NONE : BCJ_LABEL_VAGUE)) return n_sums;
    if (s->label.kind || s->n_gaps) return 2 * n_sums + is_at_edge > s->n_amounts && (n_digits > 1 || most_addends > 2);
    return 2 * n_sums > s->n_amounts && n_digits >= 3 && most_addends >= 3 && (is_at_edge || n_sums > 1);
}

/* Notes */

static bool follows_blank(const bcj_csv_rows *rows, uint32_t row) {
    uint32_t end = rows->ends[(size_t)row * rows->file.layout.n_fields - 1];
    return rows->starts[row] - end > 1U + (rows->window.text[end] == '\r');
}

static unsigned count_spaces(bcj_string text) {
    unsigned n = 0;
    for (size_t i = 0; i < text.size; i++) n += text.data[i] == ' ';
    return n;
}

/* A rule of dashes, or "(2 rows)" as a database's shell ends a result. */
static bool is_ornament(bcj_string text) {
    if (text.size < 3) return false;
    if (*text.data == '(') return bcj_is_digit(text.data[1]) && memmem(text.data, text.size, " row", 4);
    return strchr("-=", *text.data) && memcmp(text.data, text.data + 1, text.size - 1) == 0;
}

/* A row with gaps, whose first cell is text of another sort than the cells above it. */
bool bcj_csv_is_note(const bcj_csv_suspect *s, bool is_at_end) {
    const bcj_csv_rows *rows = s->rows;
    bcj_string text = cell(rows, s->row, 0);
    if (is_at_end && s->row && is_ornament(text) && !s->n_amounts &&
        bcj_csv_n_columns(&rows->file.layout) + (*text.data == '(') > 1)
        return true;
    if (!s->n_gaps || s->n_filled > 2 || !text.size || bcj_spelling_traits(rows->file.options, text)) return false;
    unsigned n_spaces = count_spaces(text), most_spaces = 0;
    bool is_below_keys = s->row > 1, is_below_punctuation = false;
    for (uint32_t row = first_model(s->row); row < s->row; row++) {
        bcj_string above = cell(rows, row, 0);
        most_spaces = BCJ_MAX(most_spaces, count_spaces(above));
        is_below_keys &= bcj_number_digits(above).n_whole > 0;
        is_below_punctuation |= !is_in_word(*above.data) || memchr(above.data, ':', above.size);
    }
    bool breaks_keys = is_below_keys && (n_spaces > most_spaces || !bcj_number_digits(text).n_whole);
    if (!is_at_end) return breaks_keys && n_spaces > most_spaces && s->n_filled == 1 && s->n_gaps > 1;
    bool is_set_apart = follows_blank(rows, s->row) && (s->row < 2 || !follows_blank(rows, s->row - 1));
    if (is_set_apart && (n_spaces > most_spaces || breaks_keys || s->n_gaps > 1)) return true;
    if (bcj_is_placeholder(text)) return false;
    bool is_punctuated =
        strchr("*#(", *text.data) || text.data[text.size - 1] == ':' || memmem(text.data, text.size, ": ", 2);
    if (is_punctuated && (!is_below_punctuation || breaks_keys)) return true;
    bool is_wordy = s->n_filled == 1 && n_spaces >= most_spaces + 2;
    return is_wordy + breaks_keys + (bcj_csv_n_columns(&rows->file.layout) > 2) >= 2;
}
