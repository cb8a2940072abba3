/* Reports put rows among their data that are none: the header again, totals and notes. Only the header can be known
 * for sure, and skipped. The others are refused until an option says what they are.
 *
 * A scan can afford two loads a row. So a row is looked at closely only near the ends of a file, or if one of its
 * first cells starts or ends like "total". */
#include "format/csv/asides.h"

#include <ctype.h>
#include <math.h>

#include "base/hash.h"
#include "column/words.h"
#include "format/csv/spelling.h"

#define FOOTER_ROWS 4
#define OPENING_ROWS 32 /* that a sample looks at closely */
#define LABEL_FIELDS 3  /* in which a file's first batch is searched for labels; the others only in the first */
#define MOST_SUSPECTS 2 /* in a batch: where more rows have labels and none adds up, those are names */
#define MODEL_ROWS 8    /* above a row, to compare it with */
#define LONG_RUN 64
#define LOWER_CASE UINT32_C(0x20202020)

static bcj_string cell(const bcj_csv_rows *rows, uint32_t row, uint32_t field) {
    return bcj_csv_trim(bcj_csv_field_at(rows, bcj_csv_extents_of(rows, field), row).text);
}

static uint32_t n_columns_of(const bcj_csv_rows *rows) {
    return rows->file.layout.n_fields - rows->file.layout.has_closing_separator;
}

/* Labels */

typedef enum {
    LABEL_NONE,
    LABEL_VAGUE,    /* "All shops", "mean" */
    LABEL_WEAK,     /* "West total", "Total Recall" */
    LABEL_TOTAL,    /* "Total", which may yet be a name */
    LABEL_SUBTOTAL, /* "Subtotal West" */
} label_kind;

typedef struct {
    label_kind kind;
    bcj_string word;
} label;

static bool is_in_word(char c) { return isalnum((uint8_t)c) || (uint8_t)c > 127; }

static label_kind kind_of_word(bcj_string word) {
    if (bcj_word_is_among(word, "subtotal|subtotals|sub-total|sub total|subtotale|subtotaal|sous-total|grand total|"
                                "zwischensumme|gesamtsumme|gesamtergebnis|小计|小計"))
        return LABEL_SUBTOTAL;
    if (bcj_word_is_among(word, "total|totals|totale|totaal|totalt|totaux|summe|gesamt|insgesamt|razem|celkem|toplam|"
                                "yhteensä|Итого|ИТОГО|Всего|ВСЕГО|合计|总计|合計|합계"))
        return LABEL_TOTAL;
    return bcj_word_is_among(word, "sum|summa|suma|ergebnis|overall|all|average|mean") ? LABEL_VAGUE : LABEL_NONE;
}

static label label_of(bcj_string text) {
    while (text.size && !is_in_word(text.data[text.size - 1])) text.size--;
    while (text.size && !is_in_word(*text.data)) text = (bcj_string){text.data + 1, text.size - 1};
    label found = {kind_of_word(text), text};
    const char *first = memchr(text.data, ' ', text.size), *last = memrchr(text.data, ' ', text.size);
    if (found.kind || !first) return found;
    bcj_string words[] = {{text.data, (size_t)(first - text.data)},
                          {last + 1, (size_t)(text.data + text.size - last - 1)}};
    for (size_t i = 0; i < BCJ_COUNT(words) && !found.kind; i++) found = (label){kind_of_word(words[i]), words[i]};
    if (found.kind == LABEL_TOTAL) found.kind = LABEL_WEAK;
    return found;
}

/* Totals */

/* A row, beside those above it. */
typedef struct {
    const bcj_csv_rows *rows;
    uint32_t row;
    uint32_t n_filled, n_amounts;
    uint32_t n_gaps; /* cells that it leaves empty, and they fill */
    label label;
    uint32_t label_field;
    bool label_leads; /* no filled cell is before it */
} suspect;

static bool read_amount(const bcj_csv_rows *rows, uint32_t row, uint32_t field, double *amount) {
    bcj_traits mark = rows->file.layout.separator[0] == ';' ? BCJ_READS_COMMA : BCJ_READS_POINT;
    bcj_value value;
    bool is_read = bcj_spelling_cast(rows->file.options, bcj_type_of(BCJ_DOUBLE), mark, cell(rows, row, field),
                                     &value) == BCJ_SPELLING_READ;
    *amount = is_read && !value.is_null ? value.real : 0;
    return is_read && !value.is_null;
}

static uint32_t first_model(uint32_t row) { return row - BCJ_MIN(row, MODEL_ROWS); }

static suspect examine(const bcj_csv_rows *rows, uint32_t row) {
    suspect s = {rows, .row = row};
    for (uint32_t field = 0; field < n_columns_of(rows); field++) {
        bcj_string text = cell(rows, row, field);
        bool is_gap = !text.size && row;
        for (uint32_t above = first_model(row); is_gap && above < row; above++) is_gap = cell(rows, above, field).size;
        s.n_gaps += is_gap;
        if (!text.size) continue;
        s.n_filled++;
        label found = {0};
        if (read_amount(rows, row, field, &(double){0})) s.n_amounts++;
        else if (!(found = label_of(text)).kind)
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
static uint32_t count_addends(const suspect *s, uint32_t field, double total) {
    const bcj_csv_rows *rows = s->rows;
    bool is_marked = s->label.kind || s->n_gaps, is_at_label = false;
    bool is_telling = s->label.kind && count_significant_digits(cell(rows, s->row, field)) >= (rows->is_first ? 3 : 5);
    double sum = 0, amount, tolerance = fabs(total) * 1e-9;
    uint32_t n = 0;
    for (uint32_t row = s->row; row--;) {
        if ((is_at_label = s->label.kind && label_of(cell(rows, row, s->label_field)).kind)) break;
        if (!read_amount(rows, row, field, &amount) || amount == 0) continue;
        if (!n++ && amount == 2 && total == 3) return 0; /* a counter */
        sum += amount;
        if (is_telling && n > 1 && fabs(sum - total) <= tolerance) return n;
        if (fabs(sum) > 2 * fabs(total) && !(is_marked && rows->is_first)) return 0;
    }
    if (is_at_label && s->label.kind == LABEL_VAGUE) return 0;
    if (rows->is_first) return fabs(sum - total) <= tolerance ? n : 0;
    bool outweighs = fabs(total) >= fabs(sum) * (n < LONG_RUN ? 1000 : 1);
    return !is_at_label && outweighs && (s->label.kind || (s->n_gaps && !cell(rows, s->row, 0).size)) ? n : 0;
}

/* "ALL" below "AAA" and "BBB" is a key like them, to which a join may well refer. */
static bool has_key_like_others(const suspect *s) {
    bcj_string key = cell(s->rows, s->row, 0);
    for (uint32_t row = first_model(s->row); row < s->row; row++)
        if (cell(s->rows, row, 0).size != key.size) return false;
    for (size_t i = 0; i < key.size; i++)
        if (islower((uint8_t)key.data[i])) return false;
    return key.size && isupper((uint8_t)*key.data);
}

/* A label needs any sum to bear it out, a gap needs a telling one, and a row with neither must be mostly sums. */
static bool is_totals(const suspect *s, bool is_at_edge) {
    if (!s->n_amounts) return is_at_edge && s->label_leads && s->label.kind >= LABEL_TOTAL && s->n_gaps;
    if (s->label_leads && s->label.kind >= (is_at_edge ? LABEL_TOTAL : LABEL_SUBTOTAL)) return true;
    if (s->label.kind <= LABEL_VAGUE && has_key_like_others(s)) return false;
    uint32_t n_sums = 0, n_digits = 0, most_addends = 0;
    for (uint32_t field = 0; field < n_columns_of(s->rows); field++) {
        double total;
        uint32_t n = read_amount(s->rows, s->row, field, &total) && total != 0 ? count_addends(s, field, total) : 0;
        if (n < 2) continue;
        n_sums++;
        n_digits += count_significant_digits(cell(s->rows, s->row, field));
        most_addends = BCJ_MAX(most_addends, n);
    }
    if (s->label.kind > (is_at_edge ? LABEL_NONE : LABEL_VAGUE)) return n_sums;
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
static bool is_note(const suspect *s, bool is_at_end) {
    const bcj_csv_rows *rows = s->rows;
    bcj_string text = cell(rows, s->row, 0);
    if (is_at_end && s->row && is_ornament(text) && !s->n_amounts && n_columns_of(rows) + (*text.data == '(') > 1)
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
    return is_wordy + breaks_keys + (n_columns_of(rows) > 2) >= 2;
}

/* Refusals. They are final even where the rows are tentative, as another division into batches might not see them. */

static bcj_status refuse(const bcj_csv_rows *rows, uint32_t row, bcj_error *err) {
    const bcj_text_window *window = &rows->window;
    return bcj_text_locate(&rows->file.text, window->offset + rows->starts[row], window->source.budget, err);
}

typedef struct {
    uint32_t first_row; /* the number of rows if there is none */
    bool starts_with_note;
} footer;

static footer find_footer(const bcj_csv_rows *rows) {
    footer found = {rows->n_rows, false};
    for (uint32_t row = rows->n_rows; row > rows->is_first && row + FOOTER_ROWS > rows->n_rows; row--) {
        suspect s = examine(rows, row - 1);
        if (is_totals(&s, true)) found = (footer){s.row, false};
        else if (is_note(&s, true)) found = (footer){s.row, true};
        else if (s.n_filled > 1 && !s.label.kind && !s.n_gaps) break;
    }
    return found;
}

/* The pattern is the row's label, or else the start of its line. */
static bcj_status refuse_in_body(const suspect *s, const char *likeness, bcj_error *err) {
    const bcj_csv_rows *rows = s->rows;
    bcj_string line = bcj_csv_row_text(rows, s->row);
    uint32_t first_end = rows->ends[(size_t)s->row * rows->file.layout.n_fields] - rows->starts[s->row];
    bcj_string shown = s->label.kind ? s->label.word : (bcj_string){line.data, BCJ_MIN(first_end + 1, line.size)};
    (void)bcj_fail(err, "the row looks like %s, not like data", likeness);
    bcj_error_hint(err,
                   "Set the option skipMatching='%s%.*s*' to leave out such lines, or skipMatching= (empty) if "
                   "they are data.",
                   s->label.kind ? "*" : "", (int)shown.size, shown.data);
    return refuse(rows, s->row, err);
}

static bcj_status check_row(const bcj_csv_rows *rows, uint32_t row, bcj_error *err) {
    suspect s = examine(rows, row);
    if (row || !rows->is_first) {
        if (is_totals(&s, false)) return refuse_in_body(&s, "totals", err);
        return is_note(&s, false) ? refuse_in_body(&s, "a heading", err) : BCJ_OK;
    }
    if (!rows->file.layout.header_line || rows->file.options->n_header_rows || rows->n_rows < 3 || !is_totals(&s, true))
        return BCJ_OK;
    (void)bcj_fail(err, "the row looks like totals, not like data");
    bcj_error_hint(err, "Set the option headerRows=2 to leave it out, or headerRows=1 if it is data.");
    return refuse(rows, row, err);
}

/* The pass over all rows */

/* The first and the last four bytes of a cell, in lower case if they are letters. A shorter one has others' too. */
typedef struct {
    uint32_t head, tail;
} edges;

typedef struct {
    const char *text;
    bcj_field_extents extents;
} cell_finder;

static cell_finder cells_of(const bcj_csv_rows *rows, uint32_t field) {
    return (cell_finder){rows->window.text, bcj_csv_extents_of(rows, field)};
}

BCJ_INLINE edges edges_of(cell_finder cells, uint32_t row) {
    bcj_field_extent extent = bcj_field_extent_at(cells.extents, row);
    const char *start = cells.text + extent.start, *end = cells.text + extent.end;
    size_t is_quoted = end[-1] == '"';
    return (edges){bcj_load32(start + is_quoted) | LOWER_CASE, bcj_load32(end - is_quoted - 4) | LOWER_CASE};
}

BCJ_INLINE bool may_be_label(edges cell) {
    return (cell.head == bcj_load32("tota")) | (cell.head == bcj_load32("subt")) | (cell.tail == bcj_load32("otal")) |
           (cell.tail == bcj_load32("umme"));
}

/* Checks the first few rows before `end` whose cell in that field may be a label. */
static bcj_status check_labelled(const bcj_csv_rows *rows, uint32_t field, uint32_t end, bcj_error *err) {
    cell_finder cells = cells_of(rows, field);
    for (uint32_t row = 0, n_checked = 0; row < end && n_checked < MOST_SUSPECTS; row++) {
        if (BCJ_LIKELY(!may_be_label(edges_of(cells, row)))) continue;
        BCJ_TRY(check_row(rows, row, err));
        n_checked++;
    }
    return BCJ_OK;
}

static bcj_status check_body(const bcj_csv_rows *rows, uint32_t end, bcj_error *err) {
    if (!rows->is_first) return check_labelled(rows, 0, end, err);
    for (uint32_t row = 0, n_unnamed = 0; row < end; row++) {
        bool is_unnamed = rows->starts[row] == rows->ends[(size_t)row * rows->file.layout.n_fields];
        if (row < (rows->is_sample ? OPENING_ROWS : 0) || (is_unnamed && n_unnamed++ < MOST_SUSPECTS))
            BCJ_TRY(check_row(rows, row, err));
    }
    for (uint32_t field = 0; field < BCJ_MIN(n_columns_of(rows), LABEL_FIELDS); field++)
        BCJ_TRY(check_labelled(rows, field, end, err));
    return BCJ_OK;
}

/* Spark and bcjoin write nothing but rows, those of a ROLLUP among them. */
static bool is_written_by_a_job(const bcj_csv_rows *rows) {
    const char *name = basename(rows->file.text.input->path);
    return strncmp(name, "part-", 5) == 0 && strspn(name + 5, "0123456789") >= 5;
}

bcj_status bcj_csv_check_asides(const bcj_csv_rows *rows, bool is_last, bcj_error *err) {
    const bcj_read_options *options = rows->file.options;
    if ((options->skipped_pattern && !*options->skipped_pattern) || is_written_by_a_job(rows)) return BCJ_OK;
    footer found = is_last && !options->n_footer_lines ? find_footer(rows) : (footer){rows->n_rows, false};
    if (!options->skipped_pattern) BCJ_TRY(check_body(rows, found.first_row, err));
    if (found.first_row == rows->n_rows || options->is_footer_stated) return BCJ_OK;
    (void)bcj_fail(err, "the row looks like %s, not like data", found.starts_with_note ? "a note" : "totals");
    bcj_error_hint(err, "Set the option skipFooter=%u to leave it out, or skipFooter=0 if it is data.",
                   rows->n_rows - found.first_row);
    return refuse(rows, found.first_row, err);
}

/* The header again */

uint64_t bcj_csv_hash_header(const bcj_csv_layout *layout, bcj_string line) {
    bool folds_case = layout->n_fields > 1; /* a list of words may hold its own name */
    uint64_t hash = 0;
    for (size_t i = bcj_text_mark_size(line.data, line.size); i < line.size; i++) {
        uint8_t c = (uint8_t)line.data[i];
        if (c != ' ' && c != '"') hash = bcj_hash_combine(hash, folds_case ? (uint64_t)tolower(c) : c);
    }
    return hash | 1;
}

bcj_csv_header_key bcj_csv_header_key_of(const bcj_csv_layout *layout, bcj_string line, uint32_t field,
                                         bcj_string name) {
    bcj_csv_header_key key = {bcj_csv_hash_header(layout, line), .field = field};
    for (size_t i = 0; i < name.size; i++) {
        key.tail = key.tail >> 8 | (uint32_t)((uint8_t)name.data[i] | 0x20) << 24;
        key.mask = key.mask >> 8 | UINT32_C(0xff000000);
    }
    return key;
}

bcj_status bcj_csv_drop_headers(bcj_csv_rows *rows, bcj_error *err) {
    const bcj_csv_layout *layout = &rows->file.layout;
    bcj_csv_header_key key = layout->header_key;
    cell_finder cells = cells_of(rows, key.field);
    uint8_t is_header[BCJ_BATCH_ROWS] = {0};
    uint32_t n_headers = 0;
    for (uint32_t row = 0, n = key.hash ? rows->n_rows : 0; row < n; row++) {
        if (BCJ_LIKELY((edges_of(cells, row).tail & key.mask) != key.tail)) continue;
        if (bcj_csv_hash_header(layout, bcj_csv_row_text(rows, row)) != key.hash) continue;
        if (row && layout->header_line > 1 && !rows->file.options->skipped_pattern) { /* its titles may come too */
            suspect above = examine(rows, row - 1);
            if (above.n_filled == 1 && n_columns_of(rows) > 1) return refuse_in_body(&above, "a title", err);
        }
        is_header[row] = 1;
        n_headers++;
        if (layout->has_evident_header || rows->file.options->repeated_header == BCJ_HEADERS_SKIPPED) continue;
        (void)bcj_fail(err, "the row is the same as the header");
        bcj_error_hint(
            err, "Set the option repeatedHeader=skip to drop such rows, or repeatedHeader=keep if they are data.");
        return bcj_text_window_blame(&rows->window, rows->starts[row], err);
    }
    rows->n_odd[BCJ_ROW_HEADER] += n_headers;
    if (n_headers) bcj_csv_rows_remove(rows, is_header);
    return BCJ_OK;
}
