#include "format/text/cells.h"

#include <ctype.h>

#include "column/text.h"
#include "format/text/numbers.h"

/* SSE2 and NEON have this size, and gcc splits wider comparisons into single bytes for them. */
typedef int8_t lanes __attribute__((vector_size(16)));

/* Sized so that they obey bcj_string's rule on reading past the end. */
static const char words[2][40] = {"false", "true"};

static bcj_string padded(const char *text, bcj_arena *arena) {
    return (bcj_string){bcj_arena_copy(arena, text, strlen(text)), strlen(text)};
}

static bool may_be_in_number(char byte) { return isalnum((unsigned char)byte) || (byte && strchr(" +-.:", byte)); }

bool bcj_spelling_init(bcj_spelling *spelling, const bcj_write_options *options, uint32_t n_columns, bcj_arena *arena) {
    const bcj_text_style *style = &options->text;
    bool is_json = options->format == BCJ_FORMAT_JSONL;
    bool is_unusual = style->quotes_all || *style->null_text || !strchr("\r\n", *style->line_end);
    *spelling = (bcj_spelling){
        .style = *style,
        .is_json = is_json,
        .is_plain_text = options->format == BCJ_FORMAT_TEXT,
        .is_sparks = options->spark_defaults,
        .is_only_column = n_columns == 1 && !options->spark_defaults && style->quote,
        .checks_numbers = is_unusual || may_be_in_number(*style->separator) || may_be_in_number(style->quote),
        .null = padded(is_json ? (style->omits_nulls ? "" : "null") : style->null_text, arena),
        .empty = padded(style->empty_text ? style->empty_text : (char[]){style->quote, style->quote, '\0'}, arena)};
    spelling->checks_each = is_unusual || spelling->is_only_column;
    return spelling->null.data && spelling->empty.data;
}

/* Which bytes cannot stand as they are. JSON's include those above ASCII, which need checking. */
typedef struct {
    bool is_json;
    int8_t separator, quote;
} specials;

BCJ_INLINE specials csv_specials(const bcj_text_style *style) {
    return (specials){false, (int8_t)*style->separator, (int8_t)style->quote};
}

BCJ_INLINE lanes special_lanes(const char *at, specials sought) {
    lanes bytes;
    memcpy(&bytes, at, sizeof bytes);
    if (sought.is_json) return (bytes < ' ') | (bytes == '"') | (bytes == '\\');
    return (bytes == sought.separator) | (bytes == sought.quote) | (bytes == '\n') | (bytes == '\r');
}

BCJ_INLINE lanes specials_in(bcj_string text, specials sought) {
    const lanes index = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    lanes found = {0};
    for (; BCJ_UNLIKELY(text.size > 32); text.data += 16, text.size -= 16) found |= special_lanes(text.data, sought);
    lanes size = (lanes){0} + (int8_t)text.size;
    return found | (special_lanes(text.data, sought) & (index < size)) |
           (special_lanes(text.data + 16, sought) & (index + 16 < size));
}

BCJ_INLINE bool any_lane(lanes marks) { return bcj_load64(&marks) | bcj_load64((const char *)&marks + 8); }

/* Unquoted, the empty string would be NULL, and many readers trim blanks. */
BCJ_INLINE bool has_frail_ends(bcj_string text) {
    bool is_empty = text.size == 0;
    return is_empty | ((uint8_t)text.data[0] <= ' ') | ((uint8_t)text.data[text.size - !is_empty] <= ' ');
}

static bool has_other_separator(bcj_string text) {
    return memchr(text.data, ';', text.size) || memchr(text.data, '|', text.size) ||
           memchr(text.data, '\t', text.size) || memchr(text.data, ',', text.size);
}

BCJ_INLINE bool would_end_field(const bcj_text_style *style, bcj_string text) {
    specials sought = csv_specials(style);
    if (style->keeps_quotes_bare || !style->quote) sought.quote = '\n';
    return any_lane(specials_in(text, sought)) || (style->quote && *text.data == style->quote);
}

BCJ_INLINE bool needs_quotes(bcj_spelling *spelling, bcj_string text) {
    const bcj_text_style *style = &spelling->style;
    bool is_needed =
        would_end_field(style, text) || (spelling->checks_each && memchr(text.data, *style->line_end, text.size));
    if (!style->quote) {
        spelling->lacks_quote |= is_needed && !spelling->is_plain_text;
        return false;
    }
    if (is_needed || style->quotes_all) return true;
    if (spelling->is_sparks) return false;
    return has_frail_ends(text) || (spelling->checks_each && (bcj_string_equal(text, spelling->null) ||
                                                              (spelling->is_only_column && has_other_separator(text))));
}

/* `out` has room for twice the text and two quotes. */
static char *put_quoted(const bcj_text_style *style, bcj_string text, char *out) {
    *out++ = style->quote;
    if (!memchr(text.data, style->quote, text.size) && !memchr(text.data, style->escape, text.size))
        out = mempcpy(out, text.data, text.size);
    else
        for (size_t i = 0; i < text.size; i++) {
            *out = style->escape;
            out += text.data[i] == style->quote || text.data[i] == style->escape;
            *out++ = text.data[i];
        }
    *out++ = style->quote;
    return out;
}

static bool quote(const bcj_speller *speller, bcj_string *cell) {
    char *out = bcj_arena_aligned(speller->arena, 2 * cell->size + 2, 1);
    if (out) *cell = (bcj_string){out, (size_t)(put_quoted(&speller->spelling->style, *cell, out) - out)};
    return out;
}

BCJ_INLINE bool finish_csv_cell(const bcj_speller *speller, bcj_string *cell) {
    if (cell->size) return !needs_quotes(speller->spelling, *cell) || quote(speller, cell);
    *cell = speller->spelling->empty;
    return true;
}

/* Readers tell the separator from the header, so a name may not show another one. */
bool bcj_cells_spell_heading(const bcj_speller *speller, const char *name, bcj_string *cell) {
    const bcj_spelling *spelling = speller->spelling;
    if (!(*cell = padded(name, speller->arena)).data) return false;
    bool misleads = !spelling->is_sparks && spelling->style.quote && has_other_separator(*cell);
    return misleads ? quote(speller, cell) : finish_csv_cell(speller, cell);
}

/* The general way, for any value. */
static bool spell_one(const bcj_speller *speller, bcj_type type, bcj_value value, bcj_string *cell) {
    bcj_buffer *text = speller->spare;
    bool is_json = speller->spelling->is_json;
    text->size = 0;
    (is_json ? bcj_value_print_json : bcj_value_print)(type, value, text);
    *cell = (bcj_string){bcj_arena_copy(speller->arena, bcj_buffer_text(text), text->size), text->size};
    return !text->failed && cell->data && (is_json || finish_csv_cell(speller, cell));
}

/* The strings of a build side lie anywhere in memory. */
BCJ_INLINE void prefetch_ahead(const bcj_speller *speller, const bcj_string *strings, size_t i, size_t n) {
    const char *later = strings[i + BCJ_MIN(n, speller->n_following)].data;
    BCJ_PREFETCH(later);
    BCJ_PREFETCH(later + 31);
}

BCJ_INLINE bcj_string trimmed(const bcj_text_style *style, bcj_string text) {
    while (style->trims_start && text.size && (uint8_t)*text.data <= ' ') text.data++, text.size--;
    while (style->trims_end && text.size && (uint8_t)text.data[text.size - 1] <= ' ') text.size--;
    return text;
}

/* Takes the strings as they are, and looks at them one by one only if some need quotes. */
BCJ_CLONES static bool spell_csv_strings(const bcj_speller *speller, const bcj_string *strings, const uint8_t *nulls,
                                         size_t n, bcj_string *cells, size_t stride) {
    lanes found = {0};
    bool is_frail = false;
    specials sought = csv_specials(&speller->spelling->style);
    for (size_t i = 0; i < n; i++) {
        prefetch_ahead(speller, strings, i, n);
        bool is_present = !nulls || !nulls[i];
        bcj_string text = {strings[i].data, strings[i].size * is_present};
        found |= specials_in(text, sought);
        is_frail |= has_frail_ends(text) & is_present;
        cells[i * stride] = text;
    }
    if (!is_frail && !any_lane(found) && !speller->spelling->checks_each) return true;
    for (size_t i = 0; i < n; i++) {
        if (nulls && nulls[i]) continue;
        if (is_frail) cells[i * stride] = trimmed(&speller->spelling->style, strings[i]);
        if (!finish_csv_cell(speller, &cells[i * stride])) return false;
    }
    return true;
}

static bool spell_json_string(const bcj_speller *speller, bcj_string text, bcj_string *cell) {
    *cell = text;
    if (speller->holds_json) return true;
    if (any_lane(specials_in(text, (specials){.is_json = true})))
        return spell_one(speller, bcj_type_of(BCJ_STRING), (bcj_value){.string = text}, cell);
    char *out = bcj_arena_aligned(speller->arena, BCJ_MAX(text.size, 32) + 2, 1);
    if (!out) return false;
    bcj_string_copy(out + 1, text);
    out[0] = out[text.size + 1] = '"';
    *cell = (bcj_string){out, text.size + 2};
    return true;
}

void bcj_cells_set_nulls(const bcj_spelling *spelling, const uint8_t *nulls, size_t n, bcj_string *cells,
                         size_t stride) {
    if (!nulls) return;
    bcj_string null = spelling->null, unused;
    for (size_t i = 0; i < n; i++) *(bcj_string *[]){&unused, &cells[i * stride]}[nulls[i]] = null; /* no branch */
}

static bool spell_each(const bcj_speller *speller, bcj_type type, const bcj_vector *vector, size_t n, bcj_string *cells,
                       size_t stride) {
    const bcj_string *strings = vector->values;
    for (size_t i = 0; i < n; i++) {
        if (vector->layout == BCJ_LAYOUT_BYTES) prefetch_ahead(speller, strings, i, n);
        if (vector->nulls && vector->nulls[i]) continue;
        if (!(type.kind == BCJ_STRING ? spell_json_string(speller, strings[i], &cells[i * stride])
                                      : spell_one(speller, type, bcj_vector_value(vector, i), &cells[i * stride])))
            return false;
    }
    return true;
}

static bool spell_fixed(const bcj_speller *speller, bcj_type type, const bcj_vector *vector, size_t n,
                        bcj_string *cells, size_t stride) {
    const uint8_t *flags = vector->values;
    if (vector->layout == BCJ_LAYOUT_BOOL)
        for (size_t i = 0; i < n; i++) cells[i * stride] = (bcj_string){words[flags[i] & 1], 5U - (flags[i] & 1)};
    else if (!bcj_numbers_spell(speller, type, vector->values, n, cells, stride)) return false;
    for (size_t i = 0; speller->spelling->checks_numbers && !speller->spelling->is_json && i < n; i++)
        if ((!vector->nulls || !vector->nulls[i]) && !finish_csv_cell(speller, &cells[i * stride])) return false;
    return true;
}

bool bcj_cells_spell(const bcj_speller *speller, bcj_type type, const void *values, const uint8_t *nulls, size_t n,
                     bcj_string *cells, size_t stride) {
    const bcj_spelling *spelling = speller->spelling;
    bcj_vector vector = {bcj_type_layout(type), nulls, values, NULL, NULL};
    if (type.kind == BCJ_STRING && !spelling->is_json) {
        if (!spell_csv_strings(speller, values, nulls, n, cells, stride)) return false;
        if (!spelling->null.size) return true;
    } else {
        bool is_general = vector.layout == BCJ_LAYOUT_BYTES || bcj_type_is_interval(type);
        if (!(is_general ? spell_each : spell_fixed)(speller, type, &vector, n, cells, stride)) return false;
    }
    bcj_cells_set_nulls(spelling, nulls, n, cells, stride);
    return true;
}
