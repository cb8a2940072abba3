#include "format/text/cells.h"

#include "column/text.h"
#include "format/text/numbers.h"

/* SSE2 and NEON have this size, and gcc splits wider comparisons into single bytes for them. */
typedef int8_t lanes __attribute__((vector_size(16)));

/* Sized so that they obey bcj_string's rule on reading past the end. */
static const char words[3][40] = {"false", "true", "null"};

/* Marks the bytes among 16 that cannot stand as they are; JSON's include those above ASCII, which need checking. */
BCJ_INLINE lanes special_lanes(const char *at, bool is_json) {
    lanes bytes;
    memcpy(&bytes, at, sizeof bytes);
    if (is_json) return (bytes < ' ') | (bytes == '"') | (bytes == '\\');
    return (bytes == ',') | (bytes == '"') | (bytes == '\n') | (bytes == '\r');
}

BCJ_INLINE lanes specials_in(bcj_string text, bool is_json) {
    const lanes index = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    lanes found = {0};
    for (; BCJ_UNLIKELY(text.size > 32); text.data += 16, text.size -= 16) found |= special_lanes(text.data, is_json);
    lanes size = (lanes){0} + (int8_t)text.size;
    return found | (special_lanes(text.data, is_json) & (index < size)) |
           (special_lanes(text.data + 16, is_json) & (index + 16 < size));
}

BCJ_INLINE bool any_lane(lanes marks) { return bcj_load64(&marks) | bcj_load64((const char *)&marks + 8); }

/* Unquoted, the empty string would be NULL, and many readers trim blanks. */
BCJ_INLINE bool has_frail_ends(bcj_string text) {
    bool is_empty = text.size == 0;
    return is_empty | ((uint8_t)text.data[0] <= ' ') | ((uint8_t)text.data[text.size - !is_empty] <= ' ');
}

BCJ_INLINE bool needs_csv_quotes(bcj_string text) { return has_frail_ends(text) | any_lane(specials_in(text, false)); }

static bool has_other_separator(bcj_string text) {
    return memchr(text.data, ';', text.size) || memchr(text.data, '|', text.size) || memchr(text.data, '\t', text.size);
}

/* `out` has room for twice the text and two quotes. */
static char *put_csv_quoted(char *out, bcj_string text) {
    *out++ = '"';
    for (const char *quote; (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote + 1 - text.data);
        out = mempcpy(out, text.data, size);
        *out++ = '"';
        text = (bcj_string){quote + 1, text.size - size};
    }
    out = mempcpy(out, text.data, text.size);
    *out++ = '"';
    return out;
}

void bcj_csv_add_field(bcj_string text, bcj_buffer *out) {
    char *at = (char *)bcj_buffer_reserve(out, 2 * text.size + 2);
    if (!at) return;
    memcpy(at, text.data, text.size);
    bool is_quoted = needs_csv_quotes((bcj_string){at, text.size});
    out->size += is_quoted ? (size_t)(put_csv_quoted(at, text) - at) : text.size;
}

static bool quote_for_csv(const bcj_speller *speller, bcj_string *cell) {
    char *out = bcj_arena_aligned(speller->arena, 2 * cell->size + 2, 1);
    if (out) *cell = (bcj_string){out, (size_t)(put_csv_quoted(out, *cell) - out)};
    return out;
}

/* The general way, for any value. */
static bool spell_one(const bcj_speller *speller, bcj_type type, bcj_value value, bcj_string *cell) {
    bcj_buffer *text = speller->spare;
    text->size = 0;
    (speller->is_json ? bcj_value_print_json : bcj_value_print)(type, value, text);
    *cell = (bcj_string){bcj_arena_copy(speller->arena, bcj_buffer_text(text), text->size), text->size};
    if (text->failed || !cell->data) return false;
    return speller->is_json || !needs_csv_quotes(*cell) || quote_for_csv(speller, cell);
}

/* The strings of a build side lie anywhere in memory. */
BCJ_INLINE void prefetch_ahead(const bcj_speller *speller, const bcj_string *strings, size_t i, size_t n) {
    const char *later = strings[i + BCJ_MIN(n, speller->n_following)].data;
    BCJ_PREFETCH(later);
    BCJ_PREFETCH(later + 31);
}

/* Takes the strings as they are, and looks at them one by one only if some need quotes. */
BCJ_CLONES static bool spell_csv_strings(const bcj_speller *speller, const bcj_string *strings, const uint8_t *nulls,
                                         size_t n, bcj_string *cells, size_t stride) {
    lanes found = {0};
    bool is_frail = false;
    for (size_t i = 0; i < n; i++) {
        prefetch_ahead(speller, strings, i, n);
        bool is_present = !nulls || !nulls[i];
        bcj_string text = {strings[i].data, strings[i].size * is_present};
        found |= specials_in(text, false);
        is_frail |= has_frail_ends(text) & is_present;
        cells[i * stride] = text;
    }
    if (!is_frail && !any_lane(found) && !speller->is_only_column) return true;
    for (size_t i = 0; i < n; i++) {
        if (nulls && nulls[i]) continue;
        bool is_quoted = needs_csv_quotes(strings[i]) || (speller->is_only_column && has_other_separator(strings[i]));
        if (is_quoted && !quote_for_csv(speller, &cells[i * stride])) return false;
    }
    return true;
}

static bool spell_json_string(const bcj_speller *speller, bcj_string text, bcj_string *cell) {
    if (any_lane(specials_in(text, true)))
        return spell_one(speller, bcj_type_of(BCJ_STRING), (bcj_value){.string = text}, cell);
    char *out = bcj_arena_aligned(speller->arena, BCJ_MAX(text.size, 32) + 2, 1);
    if (!out) return false;
    bcj_string_copy(out + 1, text);
    out[0] = out[text.size + 1] = '"';
    *cell = (bcj_string){out, text.size + 2};
    return true;
}

void bcj_cells_set_nulls(bool is_json, const uint8_t *nulls, size_t n, bcj_string *cells, size_t stride) {
    if (!nulls) return;
    bcj_string null = {words[2], is_json ? 4 : 0}, unused;
    for (size_t i = 0; i < n; i++) *(bcj_string *[]){&unused, &cells[i * stride]}[nulls[i]] = null; /* no branch */
}

bool bcj_cells_spell(const bcj_speller *speller, bcj_type type, const void *values, const uint8_t *nulls, size_t n,
                     bcj_string *cells, size_t stride) {
    const bcj_string *strings = values;
    const uint8_t *flags = values;
    bcj_layout layout = bcj_type_layout(type);
    if (type.kind == BCJ_STRING && !speller->is_json)
        return spell_csv_strings(speller, strings, nulls, n, cells, stride);
    if (layout == BCJ_LAYOUT_BYTES) {
        for (size_t i = 0; i < n; i++) {
            prefetch_ahead(speller, strings, i, n);
            if (nulls && nulls[i]) continue;
            if (!(type.kind == BCJ_STRING
                      ? spell_json_string(speller, strings[i], &cells[i * stride])
                      : spell_one(speller, type, (bcj_value){.string = strings[i]}, &cells[i * stride])))
                return false;
        }
    } else if (bcj_type_is_interval(type)) {
        bcj_vector intervals = {.layout = layout, .values = values};
        for (size_t i = 0; i < n; i++)
            if (!spell_one(speller, type, bcj_vector_value(&intervals, i), &cells[i * stride])) return false;
    } else if (layout == BCJ_LAYOUT_BOOL) {
        for (size_t i = 0; i < n; i++) cells[i * stride] = (bcj_string){words[flags[i] & 1], 5U - (flags[i] & 1)};
    } else if (!bcj_numbers_spell(speller, type, values, n, cells, stride)) return false;
    bcj_cells_set_nulls(speller->is_json, nulls, n, cells, stride);
    return true;
}
