#include "format/text/cells.h"

#include "column/text_digits.h"

/* SSE2 and NEON have this size, and gcc splits wider comparisons into single bytes for them. */
typedef int8_t lanes __attribute__((vector_size(16)));

/* Sized so that they obey bcj_string's rule on reading past the end. */
static const char words[3][40] = {"false", "true", "null"};

BCJ_INLINE char *put_value(char *out, bcj_type type, bcj_kind kind, uint64_t unit, const void *values, size_t i) {
    const int32_t *narrow = values;
    const int64_t *wide = values;
    switch (kind) {
    case BCJ_INT: return bcj_put_integer(out, narrow[i]);
    case BCJ_BIGINT: return bcj_put_integer(out, wide[i]);
    case BCJ_FLOAT: return bcj_put_real(out, ((const float *)values)[i], true);
    case BCJ_DOUBLE: return bcj_put_real(out, ((const double *)values)[i], false);
    case BCJ_DATE: return bcj_put_date(out, narrow[i]);
    case BCJ_TIME: return bcj_print_time(out, wide[i]);
    default:
        if (unit) return bcj_put_decimal(out, wide[i], type.scale, unit);
        return bcj_print_decimal(out, ((const bcj_int128 *)values)[i], type.scale);
    }
}

/* Neighbouring timestamps often share their date. */
typedef struct {
    int64_t days;
    size_t size;
    char text[BCJ_TEXT_MAX];
} last_date;

BCJ_INLINE char *put_timestamp(char *out, int64_t ticks, int64_t per_second, last_date *last) {
    bcj_instant instant = bcj_instant_of(ticks, per_second);
    if (instant.days == last->days) memcpy(out, last->text, 16);
    else last->size = (size_t)(bcj_put_date(out, instant.days) - out);
    out[last->size] = ' ';
    return bcj_put_clock(out + last->size + 1, instant.seconds, instant.nanos);
}

BCJ_INLINE bool is_quoted_in_json(bcj_kind kind, const void *values, size_t i) {
    if (kind == BCJ_FLOAT) return !isfinite(((const float *)values)[i]);
    return kind == BCJ_DOUBLE ? !isfinite(((const double *)values)[i]) : kind >= BCJ_DECIMAL;
}

BCJ_INLINE void print_body(bcj_type type, bcj_kind kind, bool is_json, const void *values, size_t n, char *out,
                           bcj_string *cells, size_t stride) {
    bool is_timestamp = kind == BCJ_TIMESTAMP || kind == BCJ_TIMESTAMP_NS;
    int64_t per_second = kind == BCJ_TIMESTAMP ? BCJ_MICROS_PER_SECOND : BCJ_NANOS_PER_SECOND;
    uint64_t unit = kind == BCJ_DECIMAL && type.precision <= 18 ? (uint64_t)bcj_power_of_ten(type.scale) : 0;
    last_date last = {.days = INT64_MAX};
    if (is_timestamp) {
        last.days = bcj_instant_of(*(const int64_t *)values, per_second).days;
        last.size = (size_t)(bcj_print_date(last.text, (int32_t)last.days) - last.text);
    }
    for (size_t i = 0; i < n; i++) {
        char *start = out;
        bool is_quoted = is_json && is_quoted_in_json(kind, values, i);
        if (is_quoted) *out++ = '"';
        if (is_timestamp) out = put_timestamp(out, ((const int64_t *)values)[i], per_second, &last);
        else out = put_value(out, type, kind, unit, values, i);
        if (is_quoted) *out++ = '"';
        cells[i * stride] = (bcj_string){start, (size_t)(out - start)};
    }
}

BCJ_CLONES static void print_column(bcj_type type, bool is_json, const void *values, size_t n, char *out,
                                    bcj_string *cells, size_t stride) {
    switch (type.kind) {
    case BCJ_BIGINT: print_body(type, BCJ_BIGINT, is_json, values, n, out, cells, stride); break;
    case BCJ_FLOAT: print_body(type, BCJ_FLOAT, is_json, values, n, out, cells, stride); break;
    case BCJ_DOUBLE: print_body(type, BCJ_DOUBLE, is_json, values, n, out, cells, stride); break;
    case BCJ_DECIMAL: print_body(type, BCJ_DECIMAL, is_json, values, n, out, cells, stride); break;
    case BCJ_DATE: print_body(type, BCJ_DATE, is_json, values, n, out, cells, stride); break;
    case BCJ_TIME: print_body(type, BCJ_TIME, is_json, values, n, out, cells, stride); break;
    case BCJ_TIMESTAMP: print_body(type, BCJ_TIMESTAMP, is_json, values, n, out, cells, stride); break;
    case BCJ_TIMESTAMP_NS: print_body(type, BCJ_TIMESTAMP_NS, is_json, values, n, out, cells, stride); break;
    default: print_body(type, BCJ_INT, is_json, values, n, out, cells, stride);
    }
}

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
static bool spell_one(const bcj_speller *speller, bcj_type type, bcj_string value, bcj_string *cell) {
    bcj_buffer *text = speller->spare;
    text->size = 0;
    (speller->is_json ? bcj_value_print_json : bcj_value_print)(type, (bcj_value){.string = value}, text);
    *cell = (bcj_string){bcj_arena_copy(speller->arena, bcj_buffer_text(text), text->size), text->size};
    if (text->failed || !cell->data) return false;
    return speller->is_json || !needs_csv_quotes(*cell) || quote_for_csv(speller, cell);
}

/* Takes the strings as they are, and looks at them one by one only if some need quotes. */
static bool spell_csv_strings(const bcj_speller *speller, const bcj_string *strings, const uint8_t *nulls, size_t n,
                              bcj_string *cells, size_t stride) {
    lanes found = {0};
    bool is_frail = false;
    for (size_t i = 0; i < n; i++) {
        bool is_present = !nulls || !nulls[i];
        bcj_string text = {strings[i].data, strings[i].size * is_present};
        found |= specials_in(text, false);
        is_frail |= has_frail_ends(text) & is_present;
        cells[i * stride] = text;
    }
    if (!is_frail && !any_lane(found)) return true;
    for (size_t i = 0; i < n; i++)
        if (!(nulls && nulls[i]) && needs_csv_quotes(strings[i]) && !quote_for_csv(speller, &cells[i * stride]))
            return false;
    return true;
}

static bool spell_json_string(const bcj_speller *speller, bcj_string text, bcj_string *cell) {
    if (any_lane(specials_in(text, true))) return spell_one(speller, bcj_type_of(BCJ_STRING), text, cell);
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
            if (nulls && nulls[i]) continue;
            if (!(type.kind == BCJ_STRING ? spell_json_string(speller, strings[i], &cells[i * stride])
                                          : spell_one(speller, type, strings[i], &cells[i * stride])))
                return false;
        }
    } else if (layout == BCJ_LAYOUT_BOOL) {
        for (size_t i = 0; i < n; i++) cells[i * stride] = (bcj_string){words[flags[i] & 1], 5U - (flags[i] & 1)};
    } else {
        char *text = bcj_arena_vector(speller->arena, n, BCJ_TEXT_MAX);
        if (!text) return false;
        print_column(type, speller->is_json, values, n, text, cells, stride);
    }
    bcj_cells_set_nulls(speller->is_json, nulls, n, cells, stride);
    return true;
}
