/* Tells the titles above a table from its header, and the header from the data.
 *
 * A line that is skipped is lost. So titles must be unfit to be the table's header or rows, and something more must
 * speak for the line below them: numbers under its names, a blank line above it, or titles that read like prose. Where
 * that is lacking, the file is refused with the options for either reading. */
#include <inttypes.h>
#include <stdio.h>

#include "format/csv/asides.h"
#include "format/csv/opening.h"

static unsigned count_bits(uint64_t bits) { return (unsigned)__builtin_popcountll(bits); }
static unsigned n_cells(const bcj_csv_line *l) { return count_bits(l->filled); }
static uint64_t values_of(const bcj_csv_line *l) { return l->numbers | l->moments; }
static uint64_t bare_names_of(const bcj_csv_line *l) { return l->names & ~l->spaced; }
static bool has_only_names(const bcj_csv_line *l) { return l->words && !(l->moments | (l->numbers & ~l->periods)); }

/* What the columns hold below a line, in the rows of the table's width. */
typedef struct {
    uint64_t numbers, moments;            /* these and no words */
    uint64_t twice;                       /* in at least two rows */
    uint64_t periods, coded, capitalised; /* throughout */
    uint64_t spaced, names;               /* anywhere */
    uint32_t n_rows;
} columns;

static columns columns_below(const bcj_csv_opening *h, uint32_t at) {
    const bcj_csv_reading *r = &h->best;
    columns below = {.periods = UINT64_MAX, .coded = UINT64_MAX, .capitalised = UINT64_MAX};
    uint64_t words = 0;
    for (const bcj_csv_line *l = r->lines + at + 1; l < r->lines + r->n_lines; l++) {
        if (l->row.n_fields != r->layout.n_fields || (l->hash && l->hash == r->lines[at].hash)) continue;
        below.twice |= (below.numbers | below.moments) & values_of(l);
        below.numbers |= l->numbers;
        below.moments |= l->moments;
        below.periods &= l->periods;
        below.coded &= l->coded;
        below.capitalised &= l->capitalised;
        below.spaced |= l->spaced;
        below.names |= l->names;
        words |= l->words & ~l->placeholders;
        below.n_rows++;
    }
    below.numbers &= ~words;
    below.moments &= ~words;
    if (!below.n_rows) below.periods = below.coded = below.capitalised = 0;
    return below;
}

/* The columns in which a word stands above nothing but numbers or dates. */
static uint64_t evidence_of(const bcj_csv_line *l, columns below) { return l->words & (below.numbers | below.moments); }

bool bcj_csv_is_evident_header(const bcj_csv_opening *h, uint32_t at) {
    return evidence_of(&h->best.lines[at], columns_below(h, at));
}

bool bcj_csv_looks_like_data(const bcj_csv_opening *h, uint32_t at) {
    const bcj_csv_line *l = &h->best.lines[at];
    columns below = columns_below(h, at);
    uint64_t numbers = l->numbers & ~(l->periods & ~below.periods);
    if (!l->words) return numbers | l->moments;
    if (evidence_of(l, below) & ~l->placeholders & 1) return false; /* "id,1,2,3" */
    if ((numbers & below.numbers) || (l->moments & below.moments)) return true;
    if (evidence_of(l, below) || bare_names_of(l) || below.n_rows < 2) return false;
    bool starts_a_series = (l->coded & below.coded & 1) && l->series == l[1].series && l->series == l[2].series;
    return starts_a_series || (l->missing & (below.numbers | below.moments));
}

/* A header may lack the separator that closes the rows, or have one that they lack. */
static bool has_table_width(const bcj_csv_reading *r, const bcj_csv_line *l) {
    uint32_t width = r->layout.n_fields, wider = BCJ_MAX(width, l->row.n_fields);
    if (l->row.n_fields == width) return true;
    if (n_cells(l) < 2 || 2 * wider != width + l->row.n_fields + 1 || wider > BCJ_CSV_JUDGED_FIELDS) return false;
    for (const bcj_csv_line *below = l; below < r->lines + r->n_lines; below++)
        if (below->row.n_fields == wider && below->filled >> (wider - 1)) return false;
    return true;
}

/* "# Exported on Monday, at noon", unless it is itself the header of what follows. */
static bool is_remark(const bcj_csv_opening *h, uint32_t at) {
    const bcj_csv_reading *r = &h->best;
    if (h->text[r->lines[at].start] == '#' && !has_table_width(r, &r->lines[at])) return true;
    uint32_t next = at;
    while (next < r->n_lines && memcmp(h->text + r->lines[next].start, "# ", 2) == 0) next++;
    if (next == at || next == r->n_lines) return false;
    return next > at + 1 || (has_only_names(&r->lines[next]) && bcj_csv_is_evident_header(h, next));
}

/* One cell, or a sentence whose commas only seem to part cells. */
static bool is_caption(const bcj_csv_reading *r, const bcj_csv_line *l) {
    return n_cells(l) < 2 || l->is_labelled || (l->has_padding && !l->lacks_padding && !r->layout.is_padded);
}

/* A title that a spreadsheet has filled up with separators, and not the start of a list with a note beside one item. */
static bool is_filled_up(const bcj_csv_reading *r, uint32_t at) {
    const bcj_csv_line *l = &r->lines[at], *end = r->lines + r->n_lines, *next = l + 1;
    if (l->is_labelled && next < end) return !next->row.is_broken && (next->is_labelled || has_only_names(next));
    if (n_cells(l) > 1 || (l->filled > 1 && !next->follows_blank)) return false;
    while (next < end && n_cells(next) < 2) next++;
    if (next == end || values_of(next) & 1) return false;
    uint32_t n_wide = 0;
    for (const bcj_csv_line *below = next + 1; below < end; below++) n_wide += n_cells(below) > 1;
    bool is_set_apart = r->lines->is_prose || next->follows_blank || l[1].follows_blank;
    return (has_only_names(next) || l->is_prose || l[1].follows_blank) &&
           (is_set_apart || 4 * n_wide >= end - next - 1);
}

/* Whether the line `next` is plainly the header, although the lines from `at` up to it have its width. */
static bool outranks(const bcj_csv_opening *h, uint32_t next, uint32_t at) {
    const bcj_csv_reading *r = &h->best;
    const bcj_csv_line *first = &r->lines[at], *l = &r->lines[next];
    if (!has_only_names(l) || (!l->follows_blank && next > at + 1)) return false;
    uint64_t evidence = evidence_of(l, columns_below(h, next)) & ~l->placeholders;
    if (next == at + 1 && is_caption(r, first) && !l->has_padding && (evidence || first->is_prose))
        return l->follows_blank || (first->is_prose && evidence == l->filled);
    for (const bcj_csv_line *above = first; above < l; above++)
        if (n_cells(above) >= n_cells(l)) return false;
    if (l->follows_blank) return evidence || (at && n_cells(l) == r->layout.n_fields);
    bool has_gaps = (first->filled | 1) & ((first->filled | 1) + 1); /* as names of groups of columns have */
    return evidence && (has_gaps || 2 * n_cells(first) <= n_cells(l));
}

/* Whether the lines above the header look like a list or a table themselves, with notes below it. */
static bool is_below_a_table(const bcj_csv_opening *h, uint32_t header, columns below) {
    const bcj_csv_line *lines = h->best.lines;
    uint32_t n_lines = 0, n_terse = 0, n_numbered = 0, n_rows = 0;
    bool has_names = false; /* at the top of the lines of several cells */
    for (const bcj_csv_line *l = lines; l < lines + header; l++) {
        if (h->text[l->start] == '#' || l->is_labelled) continue;
        n_lines++;
        n_terse += !l->is_prose && !l->moments && n_cells(l) < 2;
        if (!is_caption(&h->best, l) && !n_rows++) has_names = has_only_names(l);
        n_numbered += l > lines && !l->follows_blank && (l->numbers & l[-1].numbers & (has_names ? UINT64_MAX : 1));
    }
    bool is_solid = evidence_of(&lines[header], below) & below.twice;
    bool may_be_notes = !is_solid && lines[header].is_prose && h->best.layout.n_fields == 2; /* "Exported by,Jo" */
    return n_numbered || n_terse >= 3 || (may_be_notes && n_lines > 1 && n_lines > below.n_rows) ||
           n_lines + 3 * n_rows > 8 * (below.n_rows + 1);
}

static bool are_surely_titles(const bcj_csv_opening *h, uint32_t header) {
    const bcj_csv_reading *r = &h->best;
    const bcj_csv_line *l = &r->lines[header];
    columns below = columns_below(h, header);
    uint64_t evidence = evidence_of(l, below) & ~l->placeholders;
    if (is_below_a_table(h, header, below)) return false;
    if (l->follows_blank) return evidence || is_caption(r, r->lines) || is_remark(h, 0);
    for (uint32_t at = 0; at < header; at++) {
        const bcj_csv_line *title = &r->lines[at];
        bool is_wide = n_cells(l) >= 3, is_filled = title->row.n_fields == r->layout.n_fields;
        bool rarely_parts_items = r->layout.separator[0] == ',' || r->layout.separator[0] == '\t';
        bool is_sure;
        if (is_remark(h, at) || title->is_labelled) is_sure = true;
        else if (!is_caption(r, title))
            is_sure = count_bits(evidence) > 1 || (evidence && (is_filled || 2 * n_cells(title) <= n_cells(l)));
        else if (evidence || (below.coded & l->words & ~l->coded)) is_sure = true;
        else is_sure = !r->layout.is_padded && is_wide + title->is_prose + (is_filled || rarely_parts_items) >= 2;
        if (!is_sure) return false;
    }
    return true;
}

static uint32_t propose_header(const bcj_csv_opening *h) {
    const bcj_csv_reading *r = &h->best;
    uint32_t at = 0;
    if (r->layout.n_fields < 2) {
        while (at + 2 < r->n_lines && r->lines[at].is_prose && !r->lines[at + 1].follows_blank) at++;
        bool is_title = at + 2 < r->n_lines && r->lines[at].is_prose && bcj_csv_is_evident_header(h, at + 1);
        return is_title && at < 3 ? at + 1 : 0;
    }
    while (at + 1 < r->n_lines && (!has_table_width(r, &r->lines[at]) || is_filled_up(r, at) || is_remark(h, at))) at++;
    for (uint32_t next = at + 1; next < r->n_lines; next++)
        if (outranks(h, next, at)) return next;
    /* Rows that are wider than their header are malformed, and are reported as such. */
    return at && !is_remark(h, at - 1) && !is_caption(r, &r->lines[at - 1]) && bcj_csv_looks_like_data(h, at) ? at - 1
                                                                                                              : at;
}

bcj_status bcj_csv_find_header(const bcj_csv_opening *h, uint32_t *header, bcj_error *err) {
    const bcj_csv_reading *r = &h->best;
    if (h->file.options->is_header_stated) {
        for (*header = 0; *header + 1 < r->n_lines && is_remark(h, *header);) ++*header;
        return BCJ_OK;
    }
    *header = propose_header(h);
    if (!*header || are_surely_titles(h, *header)) return BCJ_OK;
    uint64_t line = bcj_csv_opening_line_number(h, r->lines[*header].start);
    (void)bcj_fail(err,
                   "this row could be the header of a table below titles, or a row that does not fit the lines above");
    bcj_error_hint(err,
                   "Set the option skipRows=%" PRIu64 " if it is the header. If the first line is, set header=true, "
                   "with skipFooter=N to leave out the last N lines or mode=PERMISSIVE to pad or cut rows.",
                   line - 1);
    return bcj_csv_opening_blame(h, r->lines[*header].start, err);
}

/* Without numbers to go by: whether `l` is more like names than the line that was taken for the header, or is unlike
 * the rows below while that line reads like a title. */
static bool rivals_header(const bcj_csv_line *first, const bcj_csv_line *l, columns below) {
    if (l->words != l->filled || n_cells(l) < BCJ_MAX(n_cells(first), 2) || !below.n_rows) return false;
    unsigned n_names = count_bits(bare_names_of(l) & ~below.names);
    if (2 * n_names >= n_cells(l) && n_names > count_bits(first->names)) return true;
    if (!first->names && (first->has_title_words ? !l->has_title_words : l->names == l->filled && !below.names))
        return true;
    bool is_above_codes = below.n_rows > 1 && (below.coded & ~l->coded & l->words & ~l->placeholders);
    bool is_only_in_lower_case = below.n_rows > 1 && !l->capitalised && (below.capitalised | below.coded) == l->filled;
    bool is_title =
        first->names != first->filled && (first->spaced || values_of(first) || (first->capitalised && !l->capitalised));
    if (is_title && !l->spaced && (is_only_in_lower_case || (is_above_codes && (!l->capitalised || n_names))))
        return true;
    return is_above_codes && l->spaced == l->filled && !below.spaced; /* labels */
}

/* "----,----" */
static bool is_rule(const bcj_csv_opening *h, const bcj_csv_line *l) {
    bcj_string text = bcj_csv_opening_text(h, l);
    return !l->words && !l->missing && memmem(text.data, text.size, "---", 3);
}

/* A word above numbers may also be a value that is missing. It is taken for one if the rest of its row is like data. */
static bool is_second_header(const bcj_csv_opening *h, uint32_t header, uint32_t at, uint64_t values_above) {
    const bcj_csv_line *first = &h->best.lines[header], *l = &h->best.lines[at];
    if (values_of(l) || l->row.n_fields != h->best.layout.n_fields || l->hash == first->hash) return false;
    bool is_guessing = !h->file.options->is_header_stated && h->file.options->finds_titles;
    columns below = columns_below(h, at);
    if (is_guessing && at <= header + 3 && !values_above && rivals_header(first, l, below)) return true;
    uint64_t evidence = evidence_of(l, below) & ~l->placeholders;
    bool has_only_marks = l->filled & ~l->missing & (below.numbers | below.moments); /* "$" */
    if (!l->words) return at == header + 1 && (has_only_marks || is_rule(h, l));
    if (!evidence) return false;
    if ((evidence & values_above) && !l->follows_blank) return 2 * count_bits(l->names) > n_cells(l);
    if (count_bits(evidence) > 1 || (l->words == evidence && n_cells(l) < l->row.n_fields)) return true;
    if (!is_guessing || (l->coded & ~evidence)) return false;
    return l->follows_blank || ((evidence & below.twice) && below.n_rows > at - header);
}

static bcj_status refuse_second_header(const bcj_csv_opening *h, uint32_t header, uint32_t at, bool is_below_data,
                                       bcj_error *err) {
    const bcj_csv_line *first = &h->best.lines[header], *l = &h->best.lines[at];
    char to_names[64], to_units[64];
    snprintf(to_names, sizeof to_names, "skipRows=%" PRIu64 " if the table starts there",
             bcj_csv_opening_line_number(h, l->start) - 1);
    snprintf(to_units, sizeof to_units, "headerRows=%u to skip down to it", at - header + 1);
    bool is_header =
        is_below_data || first->has_title_words || count_bits(bare_names_of(l)) > count_bits(bare_names_of(first));
    bcj_csv_fail_aside(is_header ? "a header" : "units or a second header", err);
    bcj_error_hint(err, "Set the option %s, %s, or headerRows=1 if it is data.", is_header ? to_names : to_units,
                   is_below_data ? "skipFooter=N to leave out the last N lines"
                   : is_header   ? to_units
                                 : to_names);
    return bcj_csv_opening_blame(h, l->start, err);
}

bcj_status bcj_csv_check_second_header(const bcj_csv_opening *h, uint32_t header, bcj_error *err) {
    uint64_t values_above = 0;
    for (uint32_t at = header + 1; at < h->best.n_lines; values_above |= values_of(&h->best.lines[at++]))
        if (is_second_header(h, header, at, values_above))
            return refuse_second_header(h, header, at, values_above, err);
    return BCJ_OK;
}
