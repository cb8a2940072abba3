#include "format/csv/head.h"

#include "base/file.h"
#include "column/text.h"
#include "format/csv/opening.h"
#include "format/csv/rows.h"
#include "format/names.h"

#define FIRST_BYTES (16 * BCJ_KIB)
#define ENOUGH_BYTES BCJ_MIB

static bcj_status fail_at(const bcj_csv_opening *h, uint32_t at, bcj_error *err) {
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

static const char *read_name(const bcj_csv_opening *h, uint32_t start, const uint32_t *ends, uint32_t i) {
    bcj_csv_field field = bcj_csv_opening_field(h, start, ends, i);
    bcj_string name = bcj_csv_unescape(h->file.options, &field, h->arena) ? trim_name(field.text) : field.text;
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
static bcj_status decide_on_header(const bcj_csv_opening *h, const bcj_csv_line *first, bool *has_header,
                                   bcj_error *err) {
    const bcj_read_options *options = h->file.options;
    *has_header = options->has_header;
    if (options->is_header_stated) return BCJ_OK;
    if (!options->schema.n_fields && (first->worded || !first->typed)) return BCJ_OK;
    bcj_schema found = name_fields(h, first, true);
    for (uint32_t i = 0; i < BCJ_MIN(options->schema.n_fields, BCJ_MIN(found.n_fields, BCJ_CSV_JUDGED_FIELDS)); i++)
        if (bcj_name_equal(found.fields[i].name, options->schema.fields[i].name)) return BCJ_OK;
    *has_header = !first->typed;
    if (options->schema.n_fields &&
        (first->typed || bcj_csv_is_evident_header(&h->best, (uint32_t)(first - h->best.lines))))
        return BCJ_OK;
    (void)bcj_fail(err, "the first row looks like data, not like a header");
    bcj_error_hint(err, "Set the option header=false if it is data, or header=true if it names the columns.");
    return fail_at(h, first->start, err);
}

static bcj_status check_text(const bcj_csv_opening *h, uint32_t end, bcj_error *err) {
    uint32_t valid = (uint32_t)bcj_utf8_valid_prefix(h->text, end);
    bool is_wide = h->size > 4 && ((!h->text[0] && !h->text[2]) || (!h->text[1] && !h->text[3])); /* as UTF-16 is */
    if (valid == end && !is_wide) return BCJ_OK;
    bcj_csv_fail_encoding(h->file.options, err);
    return fail_at(h, is_wide ? 0 : valid, err);
}

static bcj_status describe(void *context, bcj_error *err) {
    bcj_csv_opening *h = context;
    const bcj_read_options *options = h->file.options;
    const bcj_csv_line *first =
        &h->best.lines[options->finds_titles && options->has_header ? bcj_csv_find_header(h) : 0];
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

static uint32_t after_line(const bcj_csv_opening *h, uint32_t at) {
    while (at < h->size && !bcj_csv_is_line_end(h->text[at])) at++;
    return BCJ_MIN(at + 1 + (at + 1 < h->size && h->text[at] == '\r' && h->text[at + 1] == '\n'), h->size);
}

/* Moves past a BOM, skipped lines and Excel's "sep=;". Returns the separator if one is stated. */
static bcj_string skip_preamble(bcj_csv_opening *h) {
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

static bcj_status read_up_to(bcj_csv_opening *h, bcj_csv_source *source, bcj_buffer *text, size_t size,
                             bcj_error *err) {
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
static bcj_status describe_blank(const bcj_csv_opening *h, bcj_error *err) {
    BCJ_TRY(check_text(h, 0, err));
    uint32_t at = h->start;
    for (bcj_csv_row row; (row = bcj_csv_split_row(&h->file, h->text, at, h->size, NULL, 0)).is_whole;) at = row.next;
    *h->out = (bcj_csv_head){.schema = h->file.options->schema};
    if (h->has_ended && at == h->size) return BCJ_OK;
    bcj_csv_fail_endless_row(h->has_ended, err);
    return fail_at(h, at, err);
}

static bcj_status read_head(bcj_csv_opening *h, const bcj_csv_head *like, bcj_csv_source *source, bcj_buffer *text,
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
        bcj_csv_choose_separator(h, skip_preamble(h));
        uint32_t n_wanted = size < ENOUGH_BYTES ? BCJ_CSV_OPENING_LINES / 4 : 1;
        if (h->has_ended || h->best.n_lines >= n_wanted || size >= BCJ_CSV_MAX_ROW_BYTES) break;
    }
    return h->best.n_lines ? bcj_arena_guard(h->arena, describe, h, err) : describe_blank(h, err);
}

bcj_status bcj_csv_head_read(bcj_csv_file file, const bcj_csv_head *like, bcj_arena *arena, bcj_csv_head *out,
                             bcj_error *err) {
    uint8_t magic[4] = {0};
    BCJ_TRY(bcj_read_at(file.fd, file.input->path, magic, BCJ_MIN(sizeof magic, file.input->size_bytes), 0, err));
    file.layout = (bcj_csv_layout){.packing = bcj_csv_packing_of(magic)};
    bcj_csv_opening h = {.file = file, .arena = arena, .text = "", .out = out};
    bcj_csv_source source = {.budget = arena->budget};
    bcj_buffer text = {.budget = arena->budget};
    bcj_status st = read_head(&h, like, &source, &text, err);
    bcj_csv_source_close(&source);
    bcj_buffer_free(&text);
    return st;
}
