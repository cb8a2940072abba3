#include "format/text/cells.h"

#include "column/text_digits.h"

/* SSE2 and NEON have this size, and gcc splits wider comparisons into single bytes for them. */
typedef int8_t lanes __attribute__((vector_size(16)));

/* Sized so that they obey bcj_string's rule on reading past the end. */
static const char words[3][40] = {"false", "true", "null"};

/* Each value is printed into a slot of its own, and a number's whole part ends at a fixed place in it. No address then
 * waits for a count of digits, and many values are under way at once. A printer's slack falls on later slots. */
#define SLOT_BYTES ((size_t)32)
#define POINT_AT 16
#define MAX_WHOLE UINT64_C(999999999999999) /* leaves room for a sign */

BCJ_INLINE bcj_string between(const char *start, const char *end) { return (bcj_string){start, (size_t)(end - start)}; }

/* Returns where the text starts. */
BCJ_INLINE const char *put_whole(char *slot, uint64_t n, bool is_negative) {
    char *word = slot + POINT_AT - 8;
    uint64_t digits = bcj_split_eight((uint32_t)n), last = UINT64_C(1) << 56;
    if (BCJ_UNLIKELY(n >= (is_negative ? BCJ_EIGHT_DIGITS / 10 : BCJ_EIGHT_DIGITS))) {
        bcj_put_eight(word, n % BCJ_EIGHT_DIGITS);
        word = slot;
        digits = bcj_split_eight((uint32_t)(n / BCJ_EIGHT_DIGITS));
        last = 0;
    }
    unsigned n_zeros = (digits | last ? (unsigned)__builtin_ctzll(digits | last) / 8 : 8) - is_negative;
    bcj_put_word(word, (digits | BCJ_ASCII_ZEROS) - ((uint64_t)is_negative * ('0' - '-') << n_zeros * 8), 8);
    return word + n_zeros;
}

BCJ_INLINE bcj_string print_integer(char *slot, int64_t value) {
    if (BCJ_LIKELY((uint64_t)value < BCJ_EIGHT_DIGITS))
        return between(put_whole(slot, (uint64_t)value, false), slot + POINT_AT);
    if (bcj_magnitude(value) > MAX_WHOLE) return between(slot, bcj_print_integer(slot, value));
    return between(put_whole(slot, bcj_magnitude(value), value < 0), slot + POINT_AT);
}

BCJ_INLINE bcj_string print_double(char *slot, double value) {
    uint64_t scaled;
    if (!bcj_is_short_decimal(value, &scaled)) return between(slot, bcj_print_real(slot, value, false));
    slot[POINT_AT] = '.';
    return between(put_whole(slot, scaled / BCJ_EIGHT_DIGITS, signbit(value)),
                   bcj_put_fraction(slot + POINT_AT + 1, scaled % BCJ_EIGHT_DIGITS));
}

/* `unit` is 10^scale. */
BCJ_INLINE bcj_string print_decimal(char *slot, int64_t unscaled, unsigned scale, uint64_t unit) {
    uint64_t n = bcj_magnitude(unscaled);
    if (n > MAX_WHOLE || scale == 0 || scale > 8) return between(slot, bcj_print_decimal(slot, unscaled, scale));
    uint64_t fraction = (bcj_split_eight((uint32_t)(n % unit)) | BCJ_ASCII_ZEROS) >> (8 - scale) * 8;
    slot[POINT_AT] = '.';
    return between(put_whole(slot, n / unit, unscaled < 0), bcj_put_word(slot + POINT_AT + 1, fraction, scale));
}

/* Timestamps that lie together often share their date. */
BCJ_INLINE void print_timestamps(const int64_t *ticks, int64_t per_second, size_t n, char *slot, bcj_string *cells,
                                 size_t stride) {
    char date[BCJ_TEXT_MAX] = "";
    bcj_instant first = bcj_instant_of(ticks[0], per_second);
    size_t date_size = (size_t)(bcj_print_date(date, first.days) - date);
    uint64_t unit = (uint64_t)per_second, midnight = (uint64_t)first.days * unit * BCJ_SECONDS_PER_DAY;
    bool is_far_from_wrapping = bcj_magnitude(ticks[0]) < INT64_MAX / 2;
    for (size_t i = 0; i < n; i++, slot += SLOT_BYTES) {
        uint64_t in_day = (uint64_t)ticks[i] - midnight;
        char *clock = slot + date_size;
        bcj_instant instant;
        if (in_day < unit * BCJ_SECONDS_PER_DAY && is_far_from_wrapping) {
            instant = bcj_instant_in_day(first.days, in_day, unit);
            memcpy(slot, date, 16);
        } else {
            instant = bcj_instant_of(ticks[i], per_second);
            clock = bcj_put_date(slot, instant.days);
        }
        *clock++ = ' ';
        cells[i * stride] = between(slot, bcj_put_clock(clock, instant.seconds, instant.nanos));
    }
}

BCJ_INLINE bcj_string print_value(char *slot, bcj_type type, bcj_kind kind, uint64_t unit, const void *values,
                                  size_t i) {
    const int32_t *narrow = values;
    const int64_t *wide = values;
    switch (kind) {
    case BCJ_INT: return print_integer(slot, narrow[i]);
    case BCJ_BIGINT: return print_integer(slot, wide[i]);
    case BCJ_FLOAT: return between(slot, bcj_print_real(slot, ((const float *)values)[i], true));
    case BCJ_DOUBLE: return print_double(slot, ((const double *)values)[i]);
    case BCJ_DATE: return between(slot, bcj_put_date(slot, narrow[i]));
    case BCJ_TIME: return between(slot, bcj_print_time(slot, wide[i]));
    default:
        if (unit) return print_decimal(slot, wide[i], type.scale, unit);
        return between(slot, bcj_print_decimal(slot, ((const bcj_int128 *)values)[i], type.scale));
    }
}

BCJ_INLINE void print_body(bcj_type type, bcj_kind kind, const void *values, size_t n, char *slot, bcj_string *cells,
                           size_t stride) {
    bool is_wide = kind == BCJ_DECIMAL && bcj_type_layout(type) == BCJ_LAYOUT_I128;
    uint64_t unit = kind == BCJ_DECIMAL && !is_wide ? (uint64_t)bcj_power_of_ten(type.scale) : 0;
    for (size_t i = 0; i < n; i++, slot += is_wide ? BCJ_TEXT_MAX : SLOT_BYTES)
        cells[i * stride] = print_value(slot, type, kind, unit, values, i);
}

BCJ_CLONES static void print_column(bcj_type type, const void *values, size_t n, char *slots, bcj_string *cells,
                                    size_t stride) {
    switch (type.kind) {
    case BCJ_BIGINT: print_body(type, BCJ_BIGINT, values, n, slots, cells, stride); break;
    case BCJ_FLOAT: print_body(type, BCJ_FLOAT, values, n, slots, cells, stride); break;
    case BCJ_DOUBLE: print_body(type, BCJ_DOUBLE, values, n, slots, cells, stride); break;
    case BCJ_DECIMAL: print_body(type, BCJ_DECIMAL, values, n, slots, cells, stride); break;
    case BCJ_DATE: print_body(type, BCJ_DATE, values, n, slots, cells, stride); break;
    case BCJ_TIME: print_body(type, BCJ_TIME, values, n, slots, cells, stride); break;
    case BCJ_TIMESTAMP: print_timestamps(values, BCJ_MICROS_PER_SECOND, n, slots, cells, stride); break;
    case BCJ_TIMESTAMP_NS: print_timestamps(values, BCJ_NANOS_PER_SECOND, n, slots, cells, stride); break;
    default: print_body(type, BCJ_INT, values, n, slots, cells, stride);
    }
}

/* In place: no text fills the last two bytes of its slot. Of the reals, NaN and the infinities end in a letter. */
static void quote_for_json(bcj_type type, size_t n, bcj_string *cells, size_t stride) {
    for (size_t i = 0; !bcj_type_is_integer(type) && i < n; i++) {
        bcj_string *cell = &cells[i * stride];
        char *text = (char *)cell->data;
        if (bcj_type_is_real(type) && text[cell->size - 1] <= '9') continue;
        text[-1] = text[cell->size] = '"';
        *cell = (bcj_string){text - 1, cell->size + 2};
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
BCJ_CLONES static bool spell_csv_strings(const bcj_speller *speller, const bcj_string *strings, const uint8_t *nulls,
                                         size_t n, bcj_string *cells, size_t stride) {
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
    if (layout == BCJ_LAYOUT_BYTES) /* those of a build side lie anywhere */
        for (size_t i = 0; i < n; i++) __builtin_prefetch(strings[i].data), __builtin_prefetch(strings[i].data + 31);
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
        char *slots = bcj_arena_vector(speller->arena, n + 1, layout == BCJ_LAYOUT_I128 ? BCJ_TEXT_MAX : SLOT_BYTES);
        if (!slots) return false;
        print_column(type, values, n, slots + SLOT_BYTES, cells, stride);
        if (speller->is_json) quote_for_json(type, n, cells, stride);
    }
    bcj_cells_set_nulls(speller->is_json, nulls, n, cells, stride);
    return true;
}
