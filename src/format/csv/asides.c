/* Reports put rows among their data that are none: the header again, totals and notes. Only the header can be known
 * for sure, and skipped. The others are refused until an option says what they are.
 *
 * A scan can afford two loads a row. So a row is looked at closely only near the ends of a file, or if one of its
 * first cells starts or ends like "total". */
#include "format/csv/asides.h"

#include <ctype.h>

#include "base/hash.h"
#include "format/csv/suspect.h"

#define FOOTER_ROWS 4
#define OPENING_ROWS 32 /* that a sample looks at closely */
#define LABEL_FIELDS 3  /* in which a file's first batch is searched for labels; the others only in the first */
#define MOST_SUSPECTS 2 /* in a batch: where more rows have labels and none adds up, those are names */
#define LOWER_CASE UINT32_C(0x20202020)

/* Refusals. They are final even where the rows are tentative, as another division into batches might not see them. */

void bcj_csv_fail_aside(const char *likeness, bcj_error *err) {
    (void)bcj_fail(err, "the row looks like %s, not like data", likeness);
}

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
        bcj_csv_suspect s = bcj_csv_examine(rows, row - 1);
        if (bcj_csv_is_totals(&s, true)) found = (footer){s.row, false};
        else if (bcj_csv_is_note(&s, true)) found = (footer){s.row, true};
        else if (s.n_filled > 1 && !s.label.kind && !s.n_gaps) break;
    }
    return found;
}

/* The pattern is the row's label, or else the start of its line. */
static bcj_status refuse_in_body(const bcj_csv_suspect *s, const char *likeness, bcj_error *err) {
    const bcj_csv_rows *rows = s->rows;
    bcj_string line = bcj_csv_row_text(rows, s->row);
    uint32_t first_end = rows->ends[(size_t)s->row * rows->file.layout.n_fields] - rows->starts[s->row];
    bcj_string shown = s->label.kind ? s->label.word : (bcj_string){line.data, BCJ_MIN(first_end + 1, line.size)};
    bcj_csv_fail_aside(likeness, err);
    bcj_error_hint(err,
                   "Set the option skipMatching='%s%.*s*' to leave out such lines, or skipMatching= (empty) if "
                   "they are data.",
                   s->label.kind ? "*" : "", (int)shown.size, shown.data);
    return refuse(rows, s->row, err);
}

static bcj_status check_row(const bcj_csv_rows *rows, uint32_t row, bcj_error *err) {
    bcj_csv_suspect s = bcj_csv_examine(rows, row);
    if (row || !rows->is_first) {
        if (bcj_csv_is_totals(&s, false)) return refuse_in_body(&s, "totals", err);
        return bcj_csv_is_note(&s, false) ? refuse_in_body(&s, "a heading", err) : BCJ_OK;
    }
    if (!rows->file.layout.header_line || rows->file.options->n_header_rows || rows->n_rows < 3 ||
        !bcj_csv_is_totals(&s, true))
        return BCJ_OK;
    bcj_csv_fail_aside("totals", err);
    bcj_error_hint(err, "Set the option headerRows=2 to leave it out, or headerRows=1 if it is data.");
    return refuse(rows, row, err);
}

/* The pass over all rows */

/* The first and the last four bytes of a cell, in lower case if they are letters. A shorter one has others' too. */
typedef struct {
    uint32_t head, tail;
} edges;

BCJ_INLINE edges edges_between(const char *start, const char *end) {
    size_t is_quoted = end[-1] == '"';
    return (edges){bcj_load32(start + is_quoted) | LOWER_CASE, bcj_load32(end - is_quoted - 4) | LOWER_CASE};
}

BCJ_INLINE edges edges_of(const bcj_csv_rows *rows, bcj_field_extents cells, uint32_t row) {
    bcj_field_extent extent = bcj_field_extent_at(cells, row);
    return edges_between(rows->window.text + extent.start, rows->window.text + extent.end);
}

BCJ_INLINE bool may_be_label(edges cell) {
    return (cell.head == bcj_load32("tota")) | (cell.head == bcj_load32("subt")) | (cell.tail == bcj_load32("otal")) |
           (cell.tail == bcj_load32("umme"));
}

/* Most batches have nothing to look at. One loop fetches the edges, and another compares them as vectors. */
BCJ_CLONES static bool may_have_asides(const bcj_csv_rows *rows) {
    const char *text = rows->window.text;
    const uint32_t *starts = rows->starts, *ends = rows->ends;
    size_t n = rows->n_rows, n_fields = rows->file.layout.n_fields;
    bcj_csv_header_key key = rows->file.layout.header_key;
    if (key.field) return true;
    edges firsts[BCJ_BATCH_ROWS];
    if (rows->has_quotes)
        for (size_t i = 0; i < n; i++) firsts[i] = edges_between(text + starts[i], text + ends[i * n_fields]);
    else
        for (size_t i = 0; i < n; i++)
            firsts[i] = (edges){bcj_load32(text + starts[i]), bcj_load32(text + ends[i * n_fields] - 4)};
    uint32_t mask = key.hash ? key.mask : 0, tail = key.hash ? key.tail : 1, n_found = 0;
    for (size_t i = 0; i < n; i++) {
        edges first = {firsts[i].head | LOWER_CASE, firsts[i].tail | LOWER_CASE};
        n_found += may_be_label(first) | ((first.tail & mask) == tail);
    }
    return n_found;
}

/* Checks the first few rows before `end` whose cell in that field may be a label. */
static bcj_status check_labelled(const bcj_csv_rows *rows, uint32_t field, uint32_t end, bcj_error *err) {
    bcj_field_extents cells = bcj_csv_extents_of(rows, field);
    for (uint32_t row = 0, n_checked = 0; row < end && n_checked < MOST_SUSPECTS; row++) {
        if (BCJ_LIKELY(!may_be_label(edges_of(rows, cells, row)))) continue;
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
    for (uint32_t field = 0; field < BCJ_MIN(bcj_csv_n_columns(&rows->file.layout), LABEL_FIELDS); field++)
        BCJ_TRY(check_labelled(rows, field, end, err));
    return BCJ_OK;
}

static bcj_status check_asides(const bcj_csv_rows *rows, bool is_last, bcj_error *err) {
    const bcj_read_options *options = rows->file.options;
    bcj_csv_asides asides = bcj_csv_asides_of(options);
    if (asides == BCJ_ASIDES_KEPT || rows->file.layout.is_job_output) return BCJ_OK;
    footer found = is_last && !options->n_footer_lines ? find_footer(rows) : (footer){rows->n_rows, false};
    if (asides == BCJ_ASIDES_REFUSED) BCJ_TRY(check_body(rows, found.first_row, err));
    if (found.first_row == rows->n_rows || options->is_footer_stated) return BCJ_OK;
    bcj_csv_fail_aside(found.starts_with_note ? "a note" : "totals", err);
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

static bcj_status drop_headers(bcj_csv_rows *rows, bcj_error *err) {
    const bcj_csv_layout *layout = &rows->file.layout;
    bcj_csv_header_key key = layout->header_key;
    bcj_field_extents cells = bcj_csv_extents_of(rows, key.field);
    uint8_t is_header[BCJ_BATCH_ROWS] = {0};
    uint32_t n_headers = 0;
    for (uint32_t row = 0, n = key.hash ? rows->n_rows : 0; row < n; row++) {
        if (BCJ_LIKELY((edges_of(rows, cells, row).tail & key.mask) != key.tail)) continue;
        if (bcj_csv_hash_header(layout, bcj_csv_row_text(rows, row)) != key.hash) continue;
        /* Its titles may come too. */
        if (row && layout->header_line > 1 && bcj_csv_asides_of(rows->file.options) == BCJ_ASIDES_REFUSED) {
            bcj_csv_suspect above = bcj_csv_examine(rows, row - 1);
            if (above.n_filled == 1 && bcj_csv_n_columns(&rows->file.layout) > 1)
                return refuse_in_body(&above, "a title", err);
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

bcj_status bcj_csv_sift(bcj_csv_rows *rows, bool is_last, bcj_error *err) {
    if (!rows->is_first && !is_last && !may_have_asides(rows)) return BCJ_OK;
    BCJ_TRY(drop_headers(rows, err));
    return check_asides(rows, is_last, err);
}
