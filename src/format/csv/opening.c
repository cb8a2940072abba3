#include "format/csv/opening.h"

#include "column/text.h"
#include "format/csv/spelling.h"

bcj_csv_field bcj_csv_opening_field(const bcj_csv_opening *h, uint32_t start, const uint32_t *ends, uint32_t i) {
    if (i) start = ends[i - 1] + h->file.layout.separator_size;
    return bcj_csv_field_between(&h->file, h->text + start, h->text + ends[i]);
}

static uint32_t count_with_width(const bcj_csv_reading *r, uint32_t from, uint32_t n_fields) {
    uint32_t n = 0;
    for (uint32_t i = from; i < r->n_lines; i++)
        n += r->lines[i].row.n_fields == n_fields && !r->lines[i].row.is_broken;
    return n;
}

/* The table's width is the commonest above 1 that most lines keep to once it has appeared. The first line's needs
 * no such support, as a table may have few rows, or malformed ones; nor does a lone header's, set apart from a title.
 */
static void find_width(bcj_csv_reading *r) {
    r->layout.n_fields = r->n_lines ? 1 : 0;
    r->n_agreeing = 0;
    for (uint32_t i = 0; i < r->n_lines; i++) {
        uint32_t n_fields = r->lines[i].row.n_fields;
        if (n_fields < 2 || r->lines[i].row.is_broken || n_fields == r->layout.n_fields) continue;
        uint32_t n = count_with_width(r, i, n_fields);
        bool is_supported =
            i == 0 || (r->n_lines == 2 && r->lines[i].follows_blank) || (n >= 2 && 2 * n > r->n_lines - i);
        if (!is_supported || n <= r->n_agreeing) continue;
        r->layout.n_fields = n_fields;
        r->n_agreeing = n;
    }
}

static void split_lines(const bcj_csv_opening *h, bcj_string separator, bool is_padded, bcj_csv_reading *r) {
    bcj_csv_file file = h->file;
    memcpy(file.layout.separator, separator.data, separator.size);
    file.layout.separator_size = (uint8_t)separator.size;
    file.layout.is_padded = is_padded;
    r->layout = file.layout;
    r->n_lines = 0;
    uint32_t n_blanks[BCJ_CSV_OPENING_LINES + 1] = {0}, n_usual = UINT32_MAX; /* above each bcj_csv_line */
    for (uint32_t at = h->start; r->n_lines < BCJ_CSV_OPENING_LINES;) {
        bcj_csv_row row = bcj_csv_split_row(&file, h->text, at, h->size, NULL, 0);
        if (!row.is_whole) break;
        if (row.is_blank) n_blanks[r->n_lines]++;
        else r->lines[r->n_lines++] = (bcj_csv_line){.start = at, .row = row};
        at = row.next + (row.next < h->size && h->text[row.next - 1] == '\r' && h->text[row.next] == '\n');
    }
    /* CR CR LF puts a blank line after every line, and those set nothing apart. */
    for (uint32_t i = 1; i < r->n_lines; i++) n_usual = BCJ_MIN(n_usual, n_blanks[i]);
    for (uint32_t i = 0; i < r->n_lines; i++) r->lines[i].follows_blank = n_blanks[i] > (r->n_lines > 2 ? n_usual : 0);
    find_width(r);
}

/* Such as 01067: text, but no name. */
static bool is_all_digits(bcj_string text) {
    size_t n = 0;
    while (n < text.size && text.data[n] >= '0' && text.data[n] <= '9') n++;
    return n == text.size;
}

/* Years and months name columns. */
static bool is_period(bcj_string text) {
    int64_t number;
    if (!is_all_digits(text) || !bcj_parse_integer(text, &number)) return false;
    return text.size == 4 ? number >= 1900 && number < 2100 : text.size == 2 && *text.data == '0';
}

static bool is_prose(bcj_string text) {
    return *text.data == '#' || (uint8_t)*text.data > 127 || text.data[text.size - 1] == ':' ||
           memchr(text.data, ' ', text.size) || memchr(text.data, '=', text.size);
}

static void judge_line(const bcj_csv_opening *h, bcj_csv_line *l) {
    uint32_t ends[BCJ_CSV_JUDGED_FIELDS];
    bcj_csv_split_row(&h->file, h->text, l->start, h->size, ends, BCJ_CSV_JUDGED_FIELDS);
    for (uint32_t i = 0; i < BCJ_MIN(l->row.n_fields, BCJ_CSV_JUDGED_FIELDS); i++) {
        bcj_string text = bcj_csv_trim(bcj_csv_opening_field(h, l->start, ends, i).text);
        if (!text.size) continue;
        bcj_traits traits = bcj_spelling_traits(h->file.options, text);
        if (is_all_digits(text)) traits |= BCJ_READS_BIGINT;
        if (!l->filled) l->is_prose = !traits && is_prose(text);
        l->filled |= UINT64_C(1) << i;
        if (!traits || is_period(text)) l->worded |= UINT64_C(1) << i;
        if (traits && traits != BCJ_ALL_TRAITS) l->typed |= UINT64_C(1) << i;
        if (i == 0) continue;
        char first = h->text[ends[i - 1] + h->file.layout.separator_size];
        l->has_padding |= first == ' ';
        l->lacks_padding |= first != ' ' && first != h->file.options->quote;
    }
}

static void adopt(bcj_csv_opening *h, const bcj_csv_reading *r) {
    h->best = *r;
    h->file.layout = r->layout;
    for (uint32_t i = 0; i < r->n_lines; i++) judge_line(h, &h->best.lines[i]);
}

static bool is_all_padded(const bcj_csv_reading *r) {
    uint32_t n_padded = 0;
    for (const bcj_csv_line *l = r->lines; l < r->lines + r->n_lines; l++) {
        if (l->row.n_fields != r->layout.n_fields) continue;
        if (l->lacks_padding) return false;
        n_padded += l->has_padding;
    }
    return n_padded >= 2;
}

/* One name, above numbers that the commas would cut in two. */
static bool is_column_of_decimal_commas(const bcj_csv_opening *h, const bcj_csv_reading *r) {
    if (r->layout.separator[0] != ',' || r->n_lines < 2 || r->lines[0].row.n_fields != 1) return false;
    for (const bcj_csv_line *l = r->lines + 1; l < r->lines + r->n_lines; l++) {
        bcj_string whole = {h->text + l->start, l->row.next - 1 - l->start};
        if (!(bcj_spelling_traits(h->file.options, whole) & BCJ_READS_COMMA)) return false;
    }
    return true;
}

static bool splits_better(const bcj_csv_opening *h, const bcj_csv_reading *other, const bcj_csv_reading *best) {
    bool splits_all = other->n_lines > 1;
    for (const bcj_csv_line *l = other->lines; l < other->lines + other->n_lines; l++)
        splits_all &= l->row.n_fields > 1;
    if (splits_all && best->n_lines && best->lines->row.n_fields == 1) return true;
    if (!other->n_agreeing || other->n_agreeing != best->n_agreeing) return other->n_agreeing > best->n_agreeing;
    /* On a tie the comma loses, being the likeliest to be part of the values. */
    bool is_between_names =
        other->layout.separator[0] != '|' && h->text[other->lines->row.next - 2] != other->layout.separator[0];
    return other->layout.n_fields >= best->layout.n_fields ||
           (splits_all && is_between_names && best->layout.separator[0] == ',');
}

void bcj_csv_choose_separator(bcj_csv_opening *h, bcj_string stated) {
    static const char candidates[] = ",|;\t";
    bcj_csv_reading best, other;
    h->is_separator_stated = stated.size;
    split_lines(h, stated.size ? stated : (bcj_string){candidates, 1}, false, &best);
    for (const char *c = candidates + 1; !stated.size && *c; c++) {
        if (!memchr(h->text, *c, h->size)) continue;
        split_lines(h, (bcj_string){c, 1}, false, &other);
        if (splits_better(h, &other, &best)) best = other;
    }
    if (!stated.size && is_column_of_decimal_commas(h, &best)) split_lines(h, (bcj_string){";", 1}, false, &best);
    adopt(h, &best);
    bcj_string separator = {best.layout.separator, best.layout.separator_size};
    if (h->file.options->separator || !memmem(h->text, h->size, (char[]){*separator.data, ' '}, 2)) return;
    split_lines(h, separator, true, &other);
    adopt(h, &other);
    if (!is_all_padded(&h->best)) adopt(h, &best);
}

static void keep_lines_before(bcj_csv_reading *r, uint32_t end) {
    while (r->n_lines && r->lines[r->n_lines - 1].start >= end) r->n_lines--;
    find_width(r);
}

void bcj_csv_opening_cut(bcj_csv_opening *h, uint32_t n_lines) {
    uint32_t end = h->best.lines[n_lines].start;
    keep_lines_before(&h->best, end);
    if (h->best.layout.n_fields > 1 || h->is_separator_stated) return;
    bcj_csv_reading list; /* the separator was found among its last items */
    split_lines(h, (bcj_string){",", 1}, false, &list);
    keep_lines_before(&list, end);
    if (list.n_lines) adopt(h, &list);
}
