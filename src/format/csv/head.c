#include "format/csv/head.h"

#include "column/text.h"
#include "format/csv/asides.h"
#include "format/csv/opening.h"
#include "format/names.h"

#define FIRST_BYTES (16 * BCJ_KIB)
#define ENOUGH_BYTES BCJ_MIB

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

static const char *read_name(const bcj_csv_opening *h, uint32_t start, const uint32_t *ends, uint32_t i) {
    bcj_csv_field field = bcj_csv_opening_field(h, start, ends, i);
    bool is_trimmed = bcj_csv_unescape(&h->file, &field, h->arena) && !h->file.options->is_sparks;
    bcj_string name = is_trimmed ? trim_name(field.text) : field.text;
    return name.size ? bcj_arena_copy(h->arena, name.data, name.size) : NULL;
}

/* As in Spark: a field without a name is _c3, and each of those that share a name gets its position after it. */
static bcj_schema name_fields(const bcj_csv_opening *h, const bcj_csv_line *first, bool is_header) {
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
static bcj_status decide_on_header(const bcj_csv_opening *h, uint32_t at, bool *has_header, bcj_error *err) {
    const bcj_read_options *options = h->file.options;
    const bcj_csv_line *first = &h->best.lines[at];
    *has_header = options->dialect.has_header;
    if (options->is_header_stated) return BCJ_OK;
    bool is_data = bcj_csv_looks_like_data(h, at);
    if (!options->schema.n_fields && !is_data) return BCJ_OK;
    bcj_schema found = name_fields(h, first, true);
    for (uint32_t i = 0; i < BCJ_MIN(options->schema.n_fields, found.n_fields); i++)
        if (bcj_name_equal(found.fields[i].name, options->schema.fields[i].name)) return BCJ_OK;
    *has_header = !is_data && !(first->numbers | first->moments);
    if (options->schema.n_fields && (!*has_header || bcj_csv_is_evident_header(h, at))) return BCJ_OK;
    (void)bcj_fail(err, "the first row looks like data, not like a header");
    bcj_error_hint(err, "Set the option header=false if it is data, or header=true if it names the columns.");
    return bcj_csv_opening_blame(h, first->start, err);
}

static bool ends_in_separator(const bcj_csv_opening *h, uint32_t start, bcj_csv_row row) {
    const bcj_csv_layout *layout = &h->file.layout;
    uint32_t end = row.next - 1;
    while (end > start && h->text[end - 1] == ' ') end--;
    return row.n_fields > 1 && end - start >= layout->separator_size &&
           memcmp(h->text + end - layout->separator_size, layout->separator, layout->separator_size) == 0;
}

/* Whether, of the rows from `at` on that have been read, the widest all do. */
static bool rows_close_with_separator(const bcj_csv_opening *h, uint32_t at) {
    bool has_any = false;
    for (bcj_csv_row row; (row = bcj_csv_split_row(&h->file, h->text, at, h->size, NULL, 0)).is_whole; at = row.next) {
        if (row.is_blank || row.n_fields < h->best.layout.n_fields) continue;
        if (!ends_in_separator(h, at, row)) return false;
        has_any = true;
    }
    return has_any && !h->file.options->is_sparks;
}

/* Whether all its fields are in quotes, which some do not need. */
static bool quotes_needlessly(const bcj_csv_opening *h, const bcj_csv_line *line) {
    uint32_t ends[BCJ_CSV_JUDGED_FIELDS], n = BCJ_MIN(line->row.n_fields, BCJ_CSV_JUDGED_FIELDS), n_needless = 0;
    bcj_csv_split_row(&h->file, h->text, line->start, h->size, ends, n);
    for (uint32_t i = 0; i < n; i++) {
        bcj_csv_field field = bcj_csv_opening_field(h, line->start, ends, i);
        if (!field.is_quoted && field.text.size) return false;
        size_t n_plain = 0;
        while (n_plain < field.text.size && !strchr(",;|\t\"\r\n", field.text.data[n_plain])) n_plain++;
        n_needless += n_plain && n_plain == field.text.size;
    }
    return n_needless && !h->file.options->is_sparks;
}

/* Where the data start: headerRows counts the rows that are not blank. */
static uint32_t after_header(const bcj_csv_opening *h, uint32_t header) {
    uint64_t last = header + BCJ_MAX(h->file.options->n_header_rows, 1) - 1;
    return h->best.lines[BCJ_MIN(last, h->best.n_lines - 1)].row.next;
}

static void note_header(const bcj_csv_opening *h, uint32_t header, bcj_csv_layout *layout) {
    const bcj_csv_line *line = &h->best.lines[header];
    bcj_string text = bcj_csv_opening_text(h, line);
    layout->header_line = bcj_csv_opening_line_number(h, line->start);
    layout->data_offset = after_header(h, header);
    layout->has_evident_header = bcj_csv_is_evident_header(h, header);
    uint32_t ends[BCJ_CSV_JUDGED_FIELDS], field = line->filled ? (uint32_t)__builtin_ctzll(line->filled) : 0;
    bcj_csv_split_row(&h->file, h->text, line->start, h->size, ends, field + 1);
    bcj_csv_header_key key =
        bcj_csv_header_key_of(layout, text, field, bcj_csv_opening_field(h, line->start, ends, field).text);
    bool is_data_too = !layout->has_evident_header && header + 1 < h->best.n_lines && line[1].hash == key.hash;
    bool is_judged = h->file.options->repeated_header == BCJ_HEADERS_JUDGED;
    if (is_judged ? !is_data_too : h->file.options->repeated_header == BCJ_HEADERS_SKIPPED) layout->header_key = key;
}

/* An empty last field is no column if it has no name, nor ever a value. */
static void count_columns(const bcj_csv_opening *h, const bcj_csv_line *first, bcj_csv_head *head) {
    const bcj_read_options *options = h->file.options;
    uint32_t width = h->best.layout.n_fields, n_named = head->schema.n_fields;
    bool is_last_unnamed = head->layout.header_line && !options->schema.n_fields && !options->is_header_stated &&
                           n_named > 2 && ends_in_separator(h, first->start, first->row);
    bool has_one_more = width == n_named - is_last_unnamed + 1;
    head->layout.has_closing_separator = has_one_more ? rows_close_with_separator(h, (uint32_t)head->layout.data_offset)
                                                      : is_last_unnamed && width == n_named - 1;
    if (head->layout.has_closing_separator) head->schema.n_fields -= is_last_unnamed;
    head->layout.n_fields = head->schema.n_fields + head->layout.has_closing_separator;
    if (head->layout.header_key.field >= head->layout.n_fields) head->layout.header_key = (bcj_csv_header_key){0};
}

static bcj_status check_text(const bcj_csv_opening *h, uint32_t end, bcj_error *err) {
    uint32_t valid = (uint32_t)bcj_utf8_valid_prefix(h->text, end);
    bool is_wide = h->size > 4 && ((!h->text[0] && !h->text[2]) || (!h->text[1] && !h->text[3])); /* as UTF-16 is */
    if (valid == end && !is_wide) return BCJ_OK;
    bcj_text_fail_encoding(&h->file.text, err);
    return bcj_csv_opening_blame(h, is_wide ? 0 : valid, err);
}

static bcj_status describe(void *context, bcj_error *err) {
    bcj_csv_opening *h = context;
    const bcj_read_options *options = h->file.options;
    uint32_t at = 0;
    BCJ_TRY(check_text(h, h->best.lines->row.next, err));
    if (options->finds_titles && options->dialect.has_header) BCJ_TRY(bcj_csv_find_header(h, &at, err));
    const bcj_csv_line *first = &h->best.lines[at];
    BCJ_TRY(check_text(h, first->row.next, err));
    if (first->row.n_fields > BCJ_MAX_COLUMNS) {
        (void)bcj_fail(err, "the row has more fields than the limit of %d", BCJ_MAX_COLUMNS);
        return bcj_csv_opening_blame(h, first->start, err);
    }
    bool has_header;
    BCJ_TRY(decide_on_header(h, at, &has_header, err));
    bool is_checked = has_header && !options->n_header_rows && !options->n_footer_lines && !options->schema.n_fields &&
                      bcj_csv_asides_of(options) == BCJ_ASIDES_REFUSED;
    if (is_checked) BCJ_TRY(bcj_csv_check_second_header(h, at, err));

    bcj_csv_head *head = h->out;
    *head = (bcj_csv_head){.layout = h->file.layout, .schema = options->schema};
    if (!options->schema.n_fields) head->schema = name_fields(h, first, has_header);
    head->layout.data_offset = at ? first->start : h->start;
    head->layout.quotes_needlessly = quotes_needlessly(h, first);
    if (has_header) note_header(h, at, &head->layout);
    count_columns(h, first, head);
    /* Another file may start with the same text; but only its rows tell what padding or a closing separator there
     * means. */
    size_t size = head->layout.data_offset;
    if (has_header && !first->has_padding && !ends_in_separator(h, first->start, first->row))
        head->text = (bcj_string){bcj_arena_copy(h->arena, h->text, size), size};
    return BCJ_OK;
}

static uint32_t after_line(const bcj_csv_opening *h, uint32_t at) {
    while (at < h->size && !bcj_is_line_end(h->text[at])) at++;
    return BCJ_MIN(at + 1 + (at + 1 < h->size && h->text[at] == '\r' && h->text[at + 1] == '\n'), h->size);
}

/* Moves past a BOM, skipped lines and Excel's "sep=;". Returns the separator if one is stated. */
static bcj_string skip_preamble(bcj_csv_opening *h) {
    const bcj_read_options *options = h->file.options;
    h->start = bcj_text_mark_size(h->text, h->size);
    for (uint64_t i = 0; i < options->n_skipped_lines && h->start < h->size; i++) h->start = after_line(h, h->start);
    bcj_string stated = {h->text + h->start + 4, 0};
    if (!options->is_sparks && h->size - h->start >= 6 && memcmp(h->text + h->start, "sep=", 4) == 0 &&
        !bcj_is_line_end(*stated.data) && (uint8_t)*stated.data != options->dialect.quote &&
        bcj_is_line_end(stated.data[1])) {
        stated.size = 1;
        h->start = after_line(h, h->start);
    }
    return options->dialect.separator ? (bcj_string){options->dialect.separator, strlen(options->dialect.separator)}
                                      : stated;
}

static bcj_status read_up_to(bcj_csv_opening *h, bcj_text_source *source, bcj_buffer *text, size_t size,
                             bcj_error *err) {
    if (h->has_ended || size <= text->size) return BCJ_OK;
    size_t wanted = size - text->size, n;
    char *room = (char *)bcj_buffer_reserve(text, wanted);
    if (!room) return bcj_fail_memory(err);
    BCJ_TRY(bcj_text_source_read(source, room, wanted, &n, err));
    h->has_ended = n < wanted;
    if (h->has_ended) room[n++] = '\n';
    text->size += n;
    h->text = (const char *)text->data;
    h->size = (uint32_t)text->size;
    return BCJ_OK;
}

/* No line holds anything: the file is blank, or its first row never ends. */
static bcj_status describe_blank(const bcj_csv_opening *h, bcj_error *err) {
    BCJ_TRY(check_text(h, 0, err));
    uint32_t at = h->start;
    for (bcj_csv_row row; (row = bcj_csv_split_row(&h->file, h->text, at, h->size, NULL, 0)).is_whole;) at = row.next;
    *h->out = (bcj_csv_head){.schema = h->file.options->schema};
    if (h->has_ended && at == h->size) return BCJ_OK;
    bcj_csv_fail_open_quote(err);
    return bcj_csv_opening_blame(h, at, err);
}

static bool is_well_quoted(const bcj_csv_opening *h, bool escapes_quotes) {
    bcj_csv_file file = h->file;
    file.layout.escapes_quotes = escapes_quotes;
    uint32_t at = h->start;
    for (bcj_csv_row row; (row = bcj_csv_split_row(&file, h->text, at, h->size, NULL, 0)).is_whole; at = row.next)
        if (row.is_broken) return false;
    return at == h->size || !h->has_ended;
}

static bool needs_escapes(const bcj_csv_opening *h) {
    return bcj_csv_may_escape(h->file.options) && memmem(h->text, h->size, "\\\"", 2) && !is_well_quoted(h, false) &&
           is_well_quoted(h, true);
}

static bcj_status read_head(bcj_csv_opening *h, const bcj_csv_head *like, bcj_text_source *source, bcj_buffer *text,
                            bcj_error *err) {
    BCJ_TRY(bcj_text_source_start(source, &h->file.text, 0, BCJ_TEXT_END, err));
    if (like && like->text.size) {
        BCJ_TRY(read_up_to(h, source, text, like->text.size, err));
        if (bcj_string_equal((bcj_string){h->text, h->size}, like->text)) {
            *h->out = *like;
            return BCJ_OK;
        }
    }
    for (size_t size = FIRST_BYTES;; size *= 4) {
        BCJ_TRY(read_up_to(h, source, text, size, err));
        h->file.layout.escapes_quotes = false;
        bcj_csv_choose_separator(h, skip_preamble(h));
        h->file.layout.escapes_quotes = needs_escapes(h);
        if (h->file.layout.escapes_quotes) bcj_csv_choose_separator(h, skip_preamble(h));
        uint32_t n_wanted = size < ENOUGH_BYTES ? BCJ_CSV_OPENING_LINES / 4 : 1;
        if (h->has_ended || h->best.n_lines >= n_wanted || size >= BCJ_MAX_ROW_BYTES) break;
    }
    if (h->best.n_lines && rows_close_with_separator(h, h->best.lines[h->best.n_lines - 1].start))
        BCJ_TRY(read_up_to(h, source, text, ENOUGH_BYTES, err)); /* to see whether they all do */
    return h->best.n_lines ? bcj_arena_guard(h->arena, describe, h, err) : describe_blank(h, err);
}

bcj_status bcj_csv_head_read(bcj_csv_file file, const bcj_csv_head *like, bcj_arena *arena, bcj_csv_head *out,
                             bcj_error *err) {
    file.layout = (bcj_csv_layout){0};
    bcj_csv_opening h = {.file = file, .arena = arena, .text = "", .out = out};
    bcj_text_source source = {.budget = arena->budget};
    bcj_buffer text = {.budget = arena->budget};
    bcj_status st = read_head(&h, like, &source, &text, err);
    bcj_text_source_close(&source);
    bcj_buffer_free(&text);
    return st;
}
