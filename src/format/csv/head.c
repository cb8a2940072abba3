#include "format/csv/head.h"

#include "base/file.h"
#include "column/text.h"
#include "format/csv/rows.h"
#include "format/csv/spelling.h"
#include "format/names.h"

#define FIRST_BYTES (16 * BCJ_KIB)
#define ENOUGH_BYTES BCJ_MIB
#define MAX_LINES 64
#define JUDGED_FIELDS 64

/* A row that is not blank. The masks have a bit for each of its first fields. */
typedef struct {
    uint32_t start;
    bcj_csv_row row;
    bool follows_blank;
    bool is_prose;                   /* its first cell is more like a title or a label than a key */
    bool has_padding, lacks_padding; /* a field after the first starts with a space; with neither that nor a quote */
    uint64_t filled, worded, typed;  /* not empty; could be a name; a number, date or boolean */
} line;

/* The first lines as one separator splits them. */
typedef struct {
    bcj_csv_layout layout; /* n_fields is that of the table's rows */
    line lines[MAX_LINES];
    uint32_t n_lines, n_agreeing;
} reading;

typedef struct {
    bcj_csv_file file;
    bcj_arena *arena;
    const char *text;
    uint32_t start, size;
    bool has_ended, is_separator_stated;
    reading best;
    bcj_csv_head *out;
} head_reader;

static unsigned count_bits(uint64_t bits) { return (unsigned)__builtin_popcountll(bits); }

static bcj_csv_field field_of(const head_reader *h, uint32_t start, const uint32_t *ends, uint32_t i) {
    if (i) start = ends[i - 1] + h->file.layout.separator_size;
    return bcj_csv_field_between(&h->file, h->text + start, h->text + ends[i]);
}

static uint32_t count_with_width(const reading *r, uint32_t from, uint32_t n_fields) {
    uint32_t n = 0;
    for (uint32_t i = from; i < r->n_lines; i++)
        n += r->lines[i].row.n_fields == n_fields && !r->lines[i].row.is_broken;
    return n;
}

/* The table's width is the commonest above 1 that most lines keep to once it has appeared. The first line's needs
 * no such support, as a table may have few rows, or malformed ones; nor does a lone header's, set apart from a title.
 */
static void find_width(reading *r) {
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

static void split_lines(const head_reader *h, bcj_string separator, bool is_padded, reading *r) {
    bcj_csv_file file = h->file;
    memcpy(file.layout.separator, separator.data, separator.size);
    file.layout.separator_size = (uint8_t)separator.size;
    file.layout.is_padded = is_padded;
    r->layout = file.layout;
    r->n_lines = 0;
    uint32_t n_blanks[MAX_LINES + 1] = {0}, n_usual = UINT32_MAX; /* above each line */
    for (uint32_t at = h->start; r->n_lines < MAX_LINES;) {
        bcj_csv_row row = bcj_csv_split_row(&file, h->text, at, h->size, NULL, 0);
        if (!row.is_whole) break;
        if (row.is_blank) n_blanks[r->n_lines]++;
        else r->lines[r->n_lines++] = (line){.start = at, .row = row};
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

static void judge_line(const head_reader *h, line *l) {
    uint32_t ends[JUDGED_FIELDS];
    bcj_csv_split_row(&h->file, h->text, l->start, h->size, ends, JUDGED_FIELDS);
    for (uint32_t i = 0; i < BCJ_MIN(l->row.n_fields, JUDGED_FIELDS); i++) {
        bcj_string text = bcj_csv_trim(field_of(h, l->start, ends, i).text);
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

static void adopt(head_reader *h, const reading *r) {
    h->best = *r;
    h->file.layout = r->layout;
    for (uint32_t i = 0; i < r->n_lines; i++) judge_line(h, &h->best.lines[i]);
}

static bool is_all_padded(const reading *r) {
    uint32_t n_padded = 0;
    for (const line *l = r->lines; l < r->lines + r->n_lines; l++) {
        if (l->row.n_fields != r->layout.n_fields) continue;
        if (l->lacks_padding) return false;
        n_padded += l->has_padding;
    }
    return n_padded >= 2;
}

/* One name, above numbers that the commas would cut in two. */
static bool is_column_of_decimal_commas(const head_reader *h, const reading *r) {
    if (r->layout.separator[0] != ',' || r->n_lines < 2 || r->lines[0].row.n_fields != 1) return false;
    for (const line *l = r->lines + 1; l < r->lines + r->n_lines; l++) {
        bcj_string whole = {h->text + l->start, l->row.next - 1 - l->start};
        if (!(bcj_spelling_traits(h->file.options, whole) & BCJ_READS_COMMA)) return false;
    }
    return true;
}

static bool splits_better(const head_reader *h, const reading *other, const reading *best) {
    bool splits_all = other->n_lines > 1;
    for (const line *l = other->lines; l < other->lines + other->n_lines; l++) splits_all &= l->row.n_fields > 1;
    if (splits_all && best->n_lines && best->lines->row.n_fields == 1) return true;
    if (!other->n_agreeing || other->n_agreeing != best->n_agreeing) return other->n_agreeing > best->n_agreeing;
    /* On a tie the comma loses, being the likeliest to be part of the values. */
    bool is_between_names =
        other->layout.separator[0] != '|' && h->text[other->lines->row.next - 2] != other->layout.separator[0];
    return other->layout.n_fields >= best->layout.n_fields ||
           (splits_all && is_between_names && best->layout.separator[0] == ',');
}

static void choose_separator(head_reader *h, bcj_string stated) {
    static const char candidates[] = ",|;\t";
    reading best, other;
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

static bool has_only_names(const line *l) { return l->filled && l->filled == l->worded; }

/* The columns in which a line of names stands above nothing but numbers or dates. */
static uint64_t evidence_of_header(const reading *r, uint32_t at) {
    uint64_t typed = 0, untyped = 0;
    for (uint32_t i = at + 1; i < r->n_lines; i++) {
        if (r->lines[i].row.n_fields != r->layout.n_fields) continue;
        typed |= r->lines[i].typed;
        untyped |= r->lines[i].worded & ~r->lines[i].typed;
    }
    const line *l = &r->lines[at];
    return l->row.n_fields == r->layout.n_fields && has_only_names(l) ? typed & ~untyped & l->filled & ~l->typed : 0;
}

static bool is_evident_header(const reading *r, uint32_t at) { return evidence_of_header(r, at); }

/* R and pandas leave the first name empty, above their labels of the rows. */
static bool lacks_only_first_name(const line *l) {
    return has_only_names(l) && !(l->filled & 1) &&
           count_bits(l->filled) + 1 == BCJ_MIN(l->row.n_fields, JUDGED_FIELDS);
}

/* Unlike a list with a note beside one item. */
static bool heads_wide_rows(const reading *r, uint32_t at) {
    uint32_t n_wide = 0;
    for (uint32_t i = at + 1; i < r->n_lines; i++) n_wide += count_bits(r->lines[i].filled) > 1;
    return r->lines[at].follows_blank || r->lines->is_prose || 4 * n_wide >= r->n_lines - at - 1;
}

/* A title that a spreadsheet has filled up with separators. */
static bool is_padded_title(const reading *r, uint32_t at) {
    uint64_t filled = r->lines[at].filled;
    if (count_bits(filled) > 1 || at + 1 == r->n_lines || (filled > 1 && !r->lines[at + 1].follows_blank)) return false;
    while (++at < r->n_lines)
        if (count_bits(r->lines[at].filled) > 1) return has_only_names(&r->lines[at]) && heads_wide_rows(r, at);
    return false;
}

/* "# Exported on Monday, at noon", unless it is itself the header of what follows. */
static bool is_remark(const head_reader *h, uint32_t at) {
    const reading *r = &h->best;
    uint32_t next = at;
    while (next < r->n_lines && memcmp(h->text + r->lines[next].start, "# ", 2) == 0) next++;
    return next > at && next < r->n_lines && (next > at + 1 || is_evident_header(r, next));
}

/* Whether the line `next` is the header, and those from `at` up to it are titles although they have its width. */
static bool ends_titles(const reading *r, uint32_t at, uint32_t next) {
    const line *first = &r->lines[at], *l = &r->lines[next];
    unsigned n_most_above = 0;
    for (const line *above = first; above < l; above++) n_most_above = BCJ_MAX(n_most_above, count_bits(above->filled));
    bool is_fuller = count_bits(l->filled) > n_most_above;
    uint64_t evidence = evidence_of_header(r, next);
    if (l->follows_blank && is_fuller && count_bits(first->filled) == 1 &&
        count_bits(l->filled) == r->layout.n_fields && has_only_names(l))
        return true;
    if (!evidence) return false;
    if (l->follows_blank) return next == at + 1 || is_fuller;
    bool is_sentence = first->is_prose && first->has_padding && !l->has_padding && evidence == l->filled;
    return next == at + 1 &&
           (is_sentence || (is_fuller && (!lacks_only_first_name(first) || count_bits(evidence) > 1)));
}

/* Rows that are taken for titles are lost, so where the evidence is weak the header is the earlier line, and a
 * difference in width is then reported. */
static uint32_t propose_header(const head_reader *h) {
    const reading *r = &h->best;
    uint32_t at = 0, width = r->layout.n_fields;
    if (width < 2) return r->n_lines > 2 && r->lines->is_prose && r->lines[1].follows_blank && is_evident_header(r, 1);
    while (at + 1 < r->n_lines && (r->lines[at].row.n_fields != width || is_padded_title(r, at) || is_remark(h, at)))
        at++;
    for (uint32_t next = at + 1; next < r->n_lines; next++)
        if (ends_titles(r, at, next)) return next;
    if (at == 0 || is_evident_header(r, at)) return at;
    const line *above = &r->lines[at - 1];
    bool is_set_apart = r->lines[at].follows_blank && has_only_names(&r->lines[at]);
    bool may_be_prose = at == 1 && r->layout.is_padded && r->layout.separator[0] == ','; /* "name" over "Doe, Jo" */
    return (count_bits(above->filled) < 2 && !may_be_prose) || h->text[above->start] == '#' || is_set_apart ? at
                                                                                                            : at - 1;
}

/* Whether the lines above `header` look like a table themselves, with notes or wider rows below it. */
static bool is_below_a_table(const head_reader *h, uint32_t header) {
    const reading *r = &h->best;
    uint32_t n_lines = 0, n_terse = 0, n_numbered = 0, n_adjoining = 0, n_most_filled = 0,
             n_below = r->n_lines - header;
    for (const line *l = r->lines; l < r->lines + header; l++) {
        if (h->text[l->start] == '#') continue;
        bool is_like_next = l + 1 == r->lines + header || l->row.n_fields == l[1].row.n_fields;
        n_lines++;
        n_most_filled = BCJ_MAX(n_most_filled, count_bits(l->filled));
        n_terse += !l->is_prose;
        n_numbered += l > r->lines && (l->typed & l[-1].typed & 1) && !l->follows_blank;
        n_adjoining =
            !l->is_prose && count_bits(l->filled) > 1 && is_like_next && !l[1].follows_blank ? n_adjoining + 1 : 0;
    }
    bool ends_soon = n_below < MAX_LINES / 16;
    if (n_numbered >= (r->lines->is_prose ? 4 : 2) || (ends_soon && n_terse >= MAX_LINES / 4)) return true;
    if (is_evident_header(r, header) && count_bits(r->lines[header].filled) > n_most_filled) return false;
    return n_adjoining >= 3 || (n_terse >= 3 && n_terse > n_below) || (ends_soon && n_lines >= MAX_LINES / 4);
}

static uint32_t find_header(head_reader *h) {
    uint32_t header = propose_header(h);
    if (!is_below_a_table(h, header)) return header;
    h->best.n_lines = header;
    find_width(&h->best);
    if (h->best.layout.n_fields == 1 && !h->is_separator_stated) h->file.layout.separator[0] = ',';
    h->file.layout.is_padded &= is_all_padded(&h->best);
    return find_header(h);
}

static bcj_status fail_at(const head_reader *h, uint32_t at, bcj_error *err) {
    return bcj_csv_locate(&h->file, at, h->arena->budget, err);
}

/* Spreadsheets leave no-break spaces too. */
static bcj_string trim_name(bcj_string name) {
    static const char space[2] = "\u00A0";
    for (name = bcj_csv_trim(name); name.size >= sizeof space; name = bcj_csv_trim(name)) {
        if (memcmp(name.data, space, sizeof space) == 0) name.data += sizeof space;
        else if (memcmp(name.data + name.size - sizeof space, space, sizeof space) != 0) break;
        name.size -= sizeof space;
    }
    return name;
}

static const char *read_name(const head_reader *h, uint32_t start, const uint32_t *ends, uint32_t i) {
    bcj_csv_field field = field_of(h, start, ends, i);
    bcj_string name = bcj_csv_unescape(h->file.options, &field, h->arena) ? trim_name(field.text) : field.text;
    return name.size ? bcj_arena_copy(h->arena, name.data, name.size) : NULL;
}

/* As in Spark: a field without a name is _c3, and each of those that share a name gets its position after it. */
static bcj_schema name_fields(const head_reader *h, const line *first, bool is_header) {
    uint32_t n = first->row.n_fields, *ends = BCJ_ARENA_NEW(h->arena, uint32_t, n);
    bcj_csv_split_row(&h->file, h->text, first->start, h->size, ends, n);
    bcj_field *fields = BCJ_ARENA_NEW(h->arena, bcj_field, n);
    bool *is_shared = BCJ_ARENA_NEW(h->arena, bool, n);
    bcj_names names = bcj_names_make(n, h->arena);
    for (uint32_t i = 0; i < n; i++) {
        const char *name = is_header ? read_name(h, first->start, ends, i) : NULL;
        fields[i] = (bcj_field){name ? name : bcj_arena_printf(h->arena, "_c%u", i), bcj_type_of(BCJ_STRING)};
        uint32_t owner = bcj_names_claim(&names, fields[i].name, i);
        if (owner != i) is_shared[owner] = is_shared[i] = true;
    }
    for (uint32_t i = 0; i < n; i++)
        if (is_shared[i]) fields[i].name = bcj_arena_printf(h->arena, "%s%u", fields[i].name, i);
    return (bcj_schema){n, fields};
}

/* When no option says, a first row is taken for the header only if it could not be mistaken for data. */
static bcj_status decide_on_header(const head_reader *h, const line *first, bool *has_header, bcj_error *err) {
    const bcj_read_options *options = h->file.options;
    *has_header = options->has_header;
    if (options->is_header_stated) return BCJ_OK;
    if (!options->schema.n_fields && (first->worded || !first->typed)) return BCJ_OK;
    bcj_schema found = name_fields(h, first, true);
    for (uint32_t i = 0; i < BCJ_MIN(options->schema.n_fields, BCJ_MIN(found.n_fields, JUDGED_FIELDS)); i++)
        if (bcj_name_equal(found.fields[i].name, options->schema.fields[i].name)) return BCJ_OK;
    *has_header = !first->typed;
    if (options->schema.n_fields && (first->typed || is_evident_header(&h->best, (uint32_t)(first - h->best.lines))))
        return BCJ_OK;
    (void)bcj_fail(err, "the first row looks like data, not like a header");
    bcj_error_hint(err, "Set the option header=false if it is data, or header=true if it names the columns.");
    return fail_at(h, first->start, err);
}

static bcj_status check_text(const head_reader *h, uint32_t end, bcj_error *err) {
    uint32_t valid = (uint32_t)bcj_utf8_valid_prefix(h->text, end);
    bool is_wide = h->size > 4 && ((!h->text[0] && !h->text[2]) || (!h->text[1] && !h->text[3])); /* as UTF-16 is */
    if (valid == end && !is_wide) return BCJ_OK;
    bcj_csv_fail_encoding(h->file.options, err);
    return fail_at(h, is_wide ? 0 : valid, err);
}

static bcj_status describe(void *context, bcj_error *err) {
    head_reader *h = context;
    const bcj_read_options *options = h->file.options;
    const line *first = &h->best.lines[options->finds_titles && options->has_header ? find_header(h) : 0];
    BCJ_TRY(check_text(h, first->row.next, err));
    if (first->row.n_fields > BCJ_MAX_COLUMNS) {
        (void)bcj_fail(err, "the row has more fields than the limit of %d", BCJ_MAX_COLUMNS);
        return fail_at(h, first->start, err);
    }
    bool has_header;
    BCJ_TRY(decide_on_header(h, first, &has_header, err));
    *h->out = (bcj_csv_head){.layout = h->file.layout, .schema = options->schema};
    if (!options->schema.n_fields) h->out->schema = name_fields(h, first, has_header);
    h->out->layout.n_fields = h->out->schema.n_fields;
    h->out->layout.data_offset = has_header ? first->row.next : h->start;
    /* Another file may start with the same text; but whether spaces are padding depends on the rows. */
    if (has_header && !first->has_padding)
        h->out->text = (bcj_string){bcj_arena_copy(h->arena, h->text, first->row.next), first->row.next};
    return BCJ_OK;
}

static uint32_t after_line(const head_reader *h, uint32_t at) {
    while (at < h->size && !bcj_csv_is_line_end(h->text[at])) at++;
    return BCJ_MIN(at + 1 + (at + 1 < h->size && h->text[at] == '\r' && h->text[at + 1] == '\n'), h->size);
}

/* Moves past a BOM, skipped lines and Excel's "sep=;". Returns the separator if one is stated. */
static bcj_string skip_preamble(head_reader *h) {
    const bcj_read_options *options = h->file.options;
    h->start = h->size >= 3 && memcmp(h->text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (uint64_t i = 0; i < options->n_skipped_lines && h->start < h->size; i++) h->start = after_line(h, h->start);
    bcj_string stated = {h->text + h->start + 4, 0};
    if (h->size - h->start >= 6 && memcmp(h->text + h->start, "sep=", 4) == 0 && !bcj_csv_is_line_end(*stated.data) &&
        (uint8_t)*stated.data != options->quote && bcj_csv_is_line_end(stated.data[1])) {
        stated.size = 1;
        h->start = after_line(h, h->start);
    }
    return options->separator ? (bcj_string){options->separator, strlen(options->separator)} : stated;
}

static bcj_status read_up_to(head_reader *h, bcj_csv_source *source, bcj_buffer *text, size_t size, bcj_error *err) {
    if (h->has_ended || size <= text->size) return BCJ_OK;
    size_t wanted = size - text->size, n;
    char *room = (char *)bcj_buffer_reserve(text, wanted);
    if (!room) return bcj_fail_memory(err);
    BCJ_TRY(bcj_csv_source_read(source, room, wanted, &n, err));
    h->has_ended = n < wanted;
    if (h->has_ended) room[n++] = '\n';
    text->size += n;
    h->text = (const char *)text->data;
    h->size = (uint32_t)text->size;
    return BCJ_OK;
}

/* No line holds anything: the file is blank, or its first row never ends. */
static bcj_status describe_blank(const head_reader *h, bcj_error *err) {
    BCJ_TRY(check_text(h, 0, err));
    uint32_t at = h->start;
    for (bcj_csv_row row; (row = bcj_csv_split_row(&h->file, h->text, at, h->size, NULL, 0)).is_whole;) at = row.next;
    *h->out = (bcj_csv_head){.schema = h->file.options->schema};
    if (h->has_ended && at == h->size) return BCJ_OK;
    bcj_csv_fail_endless_row(h->has_ended, err);
    return fail_at(h, at, err);
}

static bcj_status read_head(head_reader *h, const bcj_csv_head *like, bcj_csv_source *source, bcj_buffer *text,
                            bcj_error *err) {
    BCJ_TRY(bcj_csv_source_start(source, &h->file, 0, BCJ_CSV_END, err));
    if (like && like->text.size) {
        BCJ_TRY(read_up_to(h, source, text, like->text.size, err));
        if (bcj_string_equal((bcj_string){h->text, h->size}, like->text)) {
            *h->out = *like;
            h->out->layout.packing = h->file.layout.packing;
            return BCJ_OK;
        }
    }
    for (size_t size = FIRST_BYTES;; size *= 4) {
        BCJ_TRY(read_up_to(h, source, text, size, err));
        choose_separator(h, skip_preamble(h));
        uint32_t n_wanted = size < ENOUGH_BYTES ? MAX_LINES / 4 : 1;
        if (h->has_ended || h->best.n_lines >= n_wanted || size >= BCJ_CSV_MAX_ROW_BYTES) break;
    }
    return h->best.n_lines ? bcj_arena_guard(h->arena, describe, h, err) : describe_blank(h, err);
}

bcj_status bcj_csv_head_read(bcj_csv_file file, const bcj_csv_head *like, bcj_arena *arena, bcj_csv_head *out,
                             bcj_error *err) {
    uint8_t magic[4] = {0};
    BCJ_TRY(bcj_read_at(file.fd, file.input->path, magic, BCJ_MIN(sizeof magic, file.input->size_bytes), 0, err));
    file.layout = (bcj_csv_layout){.packing = bcj_csv_packing_of(magic)};
    head_reader h = {.file = file, .arena = arena, .text = "", .out = out};
    bcj_csv_source source = {.budget = arena->budget};
    bcj_buffer text = {.budget = arena->budget};
    bcj_status st = read_head(&h, like, &source, &text, err);
    bcj_csv_source_close(&source);
    bcj_buffer_free(&text);
    return st;
}
