/* Tells the titles above a table from its header. */
#include "format/csv/opening.h"

static unsigned count_bits(uint64_t bits) { return (unsigned)__builtin_popcountll(bits); }

static bool has_only_names(const bcj_csv_line *l) { return l->filled && l->filled == l->worded; }

/* The columns in which a line of names stands above nothing but numbers or dates. */
static uint64_t evidence_of_header(const bcj_csv_reading *r, uint32_t at) {
    uint64_t typed = 0, untyped = 0;
    for (uint32_t i = at + 1; i < r->n_lines; i++) {
        if (r->lines[i].row.n_fields != r->layout.n_fields) continue;
        typed |= r->lines[i].typed;
        untyped |= r->lines[i].worded & ~r->lines[i].typed;
    }
    const bcj_csv_line *l = &r->lines[at];
    return l->row.n_fields == r->layout.n_fields && has_only_names(l) ? typed & ~untyped & l->filled & ~l->typed : 0;
}

bool bcj_csv_is_evident_header(const bcj_csv_reading *r, uint32_t at) { return evidence_of_header(r, at); }

/* R and pandas leave the first name empty, above their labels of the rows. */
static bool lacks_only_first_name(const bcj_csv_line *l) {
    return has_only_names(l) && !(l->filled & 1) &&
           count_bits(l->filled) + 1 == BCJ_MIN(l->row.n_fields, BCJ_CSV_JUDGED_FIELDS);
}

/* Unlike a list with a note beside one item. */
static bool heads_wide_rows(const bcj_csv_reading *r, uint32_t at) {
    uint32_t n_wide = 0;
    for (uint32_t i = at + 1; i < r->n_lines; i++) n_wide += count_bits(r->lines[i].filled) > 1;
    return r->lines[at].follows_blank || r->lines->is_prose || 4 * n_wide >= r->n_lines - at - 1;
}

/* A title that a spreadsheet has filled up with separators. */
static bool is_padded_title(const bcj_csv_reading *r, uint32_t at) {
    uint64_t filled = r->lines[at].filled;
    if (count_bits(filled) > 1 || at + 1 == r->n_lines || (filled > 1 && !r->lines[at + 1].follows_blank)) return false;
    while (++at < r->n_lines)
        if (count_bits(r->lines[at].filled) > 1) return has_only_names(&r->lines[at]) && heads_wide_rows(r, at);
    return false;
}

/* "# Exported on Monday, at noon", unless it is itself the header of what follows. */
static bool is_remark(const bcj_csv_opening *h, uint32_t at) {
    const bcj_csv_reading *r = &h->best;
    uint32_t next = at;
    while (next < r->n_lines && memcmp(h->text + r->lines[next].start, "# ", 2) == 0) next++;
    return next > at && next < r->n_lines && (next > at + 1 || bcj_csv_is_evident_header(r, next));
}

/* Whether the line `next` is the header, and those from `at` up to it are titles although they have its width. */
static bool ends_titles(const bcj_csv_reading *r, uint32_t at, uint32_t next) {
    const bcj_csv_line *first = &r->lines[at], *l = &r->lines[next];
    unsigned n_most_above = 0;
    for (const bcj_csv_line *above = first; above < l; above++)
        n_most_above = BCJ_MAX(n_most_above, count_bits(above->filled));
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
static uint32_t propose_header(const bcj_csv_opening *h) {
    const bcj_csv_reading *r = &h->best;
    uint32_t at = 0, width = r->layout.n_fields;
    if (width < 2)
        return r->n_lines > 2 && r->lines->is_prose && r->lines[1].follows_blank && bcj_csv_is_evident_header(r, 1);
    while (at + 1 < r->n_lines && (r->lines[at].row.n_fields != width || is_padded_title(r, at) || is_remark(h, at)))
        at++;
    for (uint32_t next = at + 1; next < r->n_lines; next++)
        if (ends_titles(r, at, next)) return next;
    if (at == 0 || bcj_csv_is_evident_header(r, at)) return at;
    const bcj_csv_line *above = &r->lines[at - 1];
    bool is_set_apart = r->lines[at].follows_blank && has_only_names(&r->lines[at]);
    bool may_be_prose = at == 1 && r->layout.is_padded && r->layout.separator[0] == ','; /* "name" over "Doe, Jo" */
    return (count_bits(above->filled) < 2 && !may_be_prose) || h->text[above->start] == '#' || is_set_apart ? at
                                                                                                            : at - 1;
}

/* Whether the lines above `header` look like a table themselves, with notes or wider rows below it. */
static bool is_below_a_table(const bcj_csv_opening *h, uint32_t header) {
    const bcj_csv_reading *r = &h->best;
    uint32_t n_lines = 0, n_terse = 0, n_numbered = 0, n_adjoining = 0, n_most_filled = 0,
             n_below = r->n_lines - header;
    for (const bcj_csv_line *l = r->lines; l < r->lines + header; l++) {
        if (h->text[l->start] == '#') continue;
        bool is_like_next = l + 1 == r->lines + header || l->row.n_fields == l[1].row.n_fields;
        n_lines++;
        n_most_filled = BCJ_MAX(n_most_filled, count_bits(l->filled));
        n_terse += !l->is_prose;
        n_numbered += l > r->lines && (l->typed & l[-1].typed & 1) && !l->follows_blank;
        n_adjoining =
            !l->is_prose && count_bits(l->filled) > 1 && is_like_next && !l[1].follows_blank ? n_adjoining + 1 : 0;
    }
    bool ends_soon = n_below < BCJ_CSV_OPENING_LINES / 16;
    if (n_numbered >= (r->lines->is_prose ? 4 : 2) || (ends_soon && n_terse >= BCJ_CSV_OPENING_LINES / 4)) return true;
    if (bcj_csv_is_evident_header(r, header) && count_bits(r->lines[header].filled) > n_most_filled) return false;
    return n_adjoining >= 3 || (n_terse >= 3 && n_terse > n_below) ||
           (ends_soon && n_lines >= BCJ_CSV_OPENING_LINES / 4);
}

uint32_t bcj_csv_find_header(bcj_csv_opening *h) {
    for (;;) {
        uint32_t header = propose_header(h);
        if (!is_below_a_table(h, header)) return header;
        bcj_csv_opening_cut(h, header);
    }
}
