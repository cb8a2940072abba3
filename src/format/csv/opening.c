#include "format/csv/opening.h"

#include <ctype.h>

#include "base/hash.h"
#include "column/text.h"
#include "column/words.h"
#include "format/csv/asides.h"
#include "format/csv/spelling.h"

bcj_csv_field bcj_csv_opening_field(const bcj_csv_opening *h, uint32_t start, const uint32_t *ends, uint32_t i) {
    if (i) start = ends[i - 1] + h->file.layout.separator_size;
    return bcj_csv_field_between(&h->file, h->text + start, h->text + ends[i]);
}

bcj_string bcj_csv_opening_text(const bcj_csv_opening *h, const bcj_csv_line *line) {
    return (bcj_string){h->text + line->start, line->row.next - 1 - line->start};
}

uint64_t bcj_csv_opening_line_number(const bcj_csv_opening *h, uint32_t at) {
    uint64_t line = 1;
    for (uint32_t i = 0; i < at; i++)
        line += h->text[i] == '\r' || (h->text[i] == '\n' && (!i || h->text[i - 1] != '\r'));
    return line;
}

bcj_status bcj_csv_opening_blame(const bcj_csv_opening *h, uint32_t at, bcj_error *err) {
    return bcj_text_locate(&h->file.text, at, h->arena->budget, err);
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
        bool is_end_of_list = r->n_lines < BCJ_CSV_OPENING_LINES && i > 8 * n;
        bool is_supported = i == 0 || (r->n_lines == 2 && r->lines[i].follows_blank) ||
                            (n >= 2 && 2 * n > r->n_lines - i && !is_end_of_list);
        bool is_below_facts = r->lines[i].follows_blank && n_fields > r->layout.n_fields && 2 * n >= r->n_agreeing;
        if (!is_supported || (n <= r->n_agreeing && !is_below_facts)) continue;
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
    uint32_t n_blanks[BCJ_CSV_OPENING_LINES + 1] = {0}, n_usual = UINT32_MAX; /* above each line */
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

/* Years and months name columns. */
static bool is_period(bcj_string text) {
    int64_t number;
    if (!bcj_is_digit(*text.data) || !bcj_parse_integer(text, &number)) return false;
    return text.size == 4 ? number >= 1900 && number < 2100 : text.size == 2 && *text.data == '0';
}

static bcj_string last_word(bcj_string text) {
    size_t size = 0;
    while (size < text.size && isalpha((uint8_t)text.data[text.size - 1 - size])) size++;
    return (bcj_string){text.data + text.size - size, size};
}

/* Where all is text, little but its wording tells a header from a title or a row. */
static bool reads_as_name(bcj_string text) {
    return bcj_word_is_among(last_word(text),
                             "id|key|code|name|type|kind|label|description|category|status|date|day|time|year|city|"
                             "town|region|country|state|address|zip|email|phone|item|product|sku|customer|shop|store|"
                             "qty|quantity|amount|price|value|note|comment|number|department|manager|owner");
}

/* "Staff list", "Source: IATA", "compiled by Jo" or "Shops 2024". */
static bool reads_as_title(bcj_string text) {
    const char *space = memrchr(text.data, ' ', text.size), *end = text.data + text.size;
    if (!space) return false;
    if (memmem(text.data, text.size, ": ", 2) || memmem(text.data, text.size, " by ", 4)) return true;
    return (end - space == 5 && is_period((bcj_string){space + 1, 4})) ||
           bcj_word_is_among(last_word(text), "list|report|directory|register|overview|export|ltd|inc|gmbh");
}

/* What the codes of one series share: "S1" with "S2", and "AB-12" with "CD-345". */
static uint64_t hash_series(bcj_string text) {
    uint64_t letters = text.size, marks = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (strchr("-/@", text.data[i])) marks = bcj_hash_combine(marks, (uint8_t)text.data[i]);
        else if (!bcj_is_digit(text.data[i])) letters = bcj_hash_combine(letters, (uint8_t)text.data[i]);
    }
    return marks ? marks : letters;
}

static void judge_cell(const bcj_read_options *options, bcj_string text, uint64_t bit, bcj_csv_line *l) {
    bool has_letter = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = (uint8_t)text.data[i];
        has_letter |= bcj_is_letter(text.data[i]);
        l->coded |= isdigit(c) || c == '@' ? bit : 0;
        l->spaced |= c == ' ' ? bit : 0;
        l->capitalised |= isupper(c) ? bit : 0;
    }
    bcj_traits traits = bcj_spelling_traits(options, text);
    bool is_unread = !(traits & (BCJ_READS_ANY | BCJ_IS_BARE));
    if (is_unread && (has_letter || (traits & BCJ_LIKE_NUMBER))) traits = 0; /* "7 days" and "<18" also name columns */
    if (!l->filled && !traits) {
        l->series = hash_series(text);
        l->is_labelled = text.data[text.size - 1] == ':';
        l->is_prose = l->is_labelled || *text.data == '#' || (uint8_t)*text.data > 127 || l->spaced ||
                      memchr(text.data, '=', text.size);
    }
    l->filled |= bit;
    if (traits & BCJ_IS_MISSING) l->missing |= bit;
    else if (traits) *(traits & BCJ_LIKE_NUMBER ? &l->numbers : &l->moments) |= bit;
    else if (has_letter || (l->coded & bit) || *text.data == '%') l->words |= bit;
    l->periods |= (l->numbers & bit) && is_period(text) ? bit : 0;
    l->placeholders |= has_letter && !traits && bcj_is_placeholder(text) ? bit : 0;
}

static void judge_line(const bcj_csv_opening *h, bcj_csv_line *l) {
    uint32_t ends[BCJ_CSV_JUDGED_FIELDS], n = BCJ_MIN(l->row.n_fields, BCJ_CSV_JUDGED_FIELDS);
    bcj_string texts[BCJ_CSV_JUDGED_FIELDS];
    bcj_csv_split_row(&h->file, h->text, l->start, h->size, ends, n);
    for (uint32_t i = 0; i < n; i++) {
        texts[i] = bcj_csv_trim(bcj_csv_opening_field(h, l->start, ends, i).text);
        if (!texts[i].size) continue;
        judge_cell(h->file.options, texts[i], UINT64_C(1) << i, l);
        if (i == 0) continue;
        char first = h->text[ends[i - 1] + h->file.layout.separator_size];
        l->has_padding |= first == ' ';
        l->lacks_padding |= first != ' ' && first != h->file.options->dialect.quote;
    }
    if (!(l->numbers | l->moments)) l->hash = bcj_csv_hash_header(&h->file.layout, bcj_csv_opening_text(h, l));
    bool may_be_header = l - h->best.lines < BCJ_CSV_TOP_LINES || (l[-1].numbers && !l->numbers);
    for (uint32_t i = 0; may_be_header && i < n; i++) {
        l->names |= (uint64_t)reads_as_name(texts[i]) << i;
        l->has_title_words |= reads_as_title(texts[i]);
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
    bool has_comma = false;
    for (const bcj_csv_line *l = r->lines + 1; l < r->lines + r->n_lines; l++) {
        bcj_string whole = bcj_csv_opening_text(h, l);
        if (!(bcj_spelling_traits(h->file.options, whole) & BCJ_READS_NUMBER)) return false;
        has_comma |= l->row.n_fields > 1;
    }
    return has_comma;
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
    split_lines(h, stated.size ? stated : (bcj_string){candidates, 1}, false, &best);
    bcj_string searched = {h->text, h->size};
    if (best.n_lines && h->text[best.lines->start] != '#' &&
        (h->file.options->is_header_stated || !h->file.options->finds_titles))
        searched = bcj_csv_opening_text(h, best.lines); /* which is no title */
    for (const char *c = candidates + 1; !stated.size && *c; c++) {
        if (!memchr(searched.data, *c, searched.size)) continue;
        split_lines(h, (bcj_string){c, 1}, false, &other);
        if (splits_better(h, &other, &best)) best = other;
    }
    if (!stated.size && is_column_of_decimal_commas(h, &best)) split_lines(h, (bcj_string){";", 1}, false, &best);
    adopt(h, &best);
    bcj_string separator = {best.layout.separator, best.layout.separator_size};
    if (h->file.options->dialect.separator || !memmem(h->text, h->size, (char[]){*separator.data, ' '}, 2)) return;
    split_lines(h, separator, true, &other);
    adopt(h, &other);
    if (!is_all_padded(&h->best)) adopt(h, &best);
}
