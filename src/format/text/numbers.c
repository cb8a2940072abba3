/* Each value is printed into a slot of its own, and a number's whole part ends at a fixed place in it. No address then
 * waits for a count of digits, and many values are under way at once. A printer's slack falls on later slots. */
#include "format/text/numbers.h"

#include "column/text_digits.h"
#include "column/zone.h"

#define SLOT_BYTES ((size_t)32)
#define POINT_AT 16
#define MAX_WHOLE UINT64_C(999999999999999) /* leaves room for a sign */
#define GROUP 128                           /* values whose digits one vector loop makes */

BCJ_INLINE bcj_string between(const char *start, const char *end) { return (bcj_string){start, (size_t)(end - start)}; }

/* Stores split digits, of which one is spare if there is a sign, and returns where the text starts. */
BCJ_INLINE const char *put_leading(char *word, uint64_t digits, unsigned n_zeros, bool is_negative) {
    n_zeros -= is_negative;
    bcj_put_word(word, (digits | BCJ_ASCII_ZEROS) - ((uint64_t)is_negative * ('0' - '-') << n_zeros % 8 * 8), 8);
    return word + n_zeros;
}

BCJ_INLINE const char *put_short_whole(char *slot, uint64_t digits, bool is_negative) {
    return put_leading(slot + POINT_AT - 8, digits, bcj_count_leading_zeros(digits), is_negative);
}

BCJ_INLINE const char *put_whole(char *slot, uint64_t n, bool is_negative) {
    if (n < BCJ_EIGHT_DIGITS / 10) return put_short_whole(slot, bcj_split_eight((uint32_t)n), is_negative);
    uint64_t high = bcj_split_eight((uint32_t)(n / BCJ_EIGHT_DIGITS));
    bcj_put_eight(slot + 8, n % BCJ_EIGHT_DIGITS);
    return put_leading(slot, high, bcj_count_leading_zeros(high) + !high, is_negative);
}

BCJ_INLINE void print_integers(const void *values, bool is_wide, size_t n, char *slot, bcj_string *cells,
                               size_t stride) {
    const int32_t *narrow = values;
    const int64_t *wide = values;
    uint64_t digits[GROUP];
    for (size_t i = 0; i < n; i++) digits[i] = bcj_split_eight((uint32_t)(is_wide ? wide[i] : narrow[i]));
    for (size_t i = 0; i < n; i++, slot += SLOT_BYTES, cells += stride) {
        int64_t value = is_wide ? wide[i] : narrow[i];
        if (BCJ_LIKELY((uint64_t)value < BCJ_EIGHT_DIGITS))
            *cells = between(put_short_whole(slot, digits[i], false), slot + POINT_AT);
        else if (bcj_magnitude(value) > MAX_WHOLE) *cells = between(slot, bcj_put_integer(slot, value));
        else *cells = between(put_whole(slot, bcj_magnitude(value), value < 0), slot + POINT_AT);
    }
}

BCJ_INLINE void print_doubles(const double *values, size_t n, char *slot, bcj_string *cells, size_t stride) {
    uint64_t wholes[GROUP], fractions[GROUP], is_short[GROUP];
    for (size_t i = 0; i < n; i++) is_short[i] = bcj_split_short_decimal(values[i], &wholes[i], &fractions[i]);
    for (size_t i = 0; i < n; i++, slot += SLOT_BYTES, cells += stride) {
        slot[POINT_AT] = '.';
        if (BCJ_UNLIKELY(!is_short[i])) *cells = between(slot, bcj_print_real(slot, values[i], false));
        else
            *cells = between(put_short_whole(slot, wholes[i], signbit(values[i])),
                             bcj_put_fraction(slot + POINT_AT + 1, fractions[i]));
    }
}

BCJ_INLINE void print_decimals(const int64_t *values, unsigned scale, size_t n, char *slot, bcj_string *cells,
                               size_t stride) {
    uint64_t unit = (uint64_t)bcj_power_of_ten(scale);
    for (size_t i = 0; i < n; i++, slot += SLOT_BYTES, cells += stride) {
        uint64_t size = bcj_magnitude(values[i]);
        if (size > MAX_WHOLE || scale == 0 || scale > 8) {
            *cells = between(slot, bcj_print_decimal(slot, values[i], scale));
            continue;
        }
        uint64_t fraction = (bcj_split_eight((uint32_t)(size % unit)) | BCJ_ASCII_ZEROS) >> (8 - scale) * 8;
        slot[POINT_AT] = '.';
        *cells =
            between(put_whole(slot, size / unit, values[i] < 0), bcj_put_word(slot + POINT_AT + 1, fraction, scale));
    }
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

static size_t slot_bytes(bcj_type type) { return bcj_type_layout(type) == BCJ_LAYOUT_I128 ? BCJ_TEXT_MAX : SLOT_BYTES; }

BCJ_INLINE void print_others(bcj_type type, const void *values, size_t n, char *slot, bcj_string *cells,
                             size_t stride) {
    for (size_t i = 0, step = slot_bytes(type); i < n; i++, slot += step) {
        const char *end;
        if (type.kind == BCJ_DATE) end = bcj_put_date(slot, ((const int32_t *)values)[i]);
        else if (type.kind == BCJ_FLOAT) end = bcj_print_real(slot, ((const float *)values)[i], true);
        else if (type.kind == BCJ_TIME) end = bcj_print_time(slot, ((const int64_t *)values)[i]);
        else end = bcj_print_decimal(slot, ((const bcj_int128 *)values)[i], type.scale);
        cells[i * stride] = between(slot, end);
    }
}

BCJ_CLONES static void print_group(bcj_type type, const void *values, size_t n, char *slots, bcj_string *cells,
                                   size_t stride) {
    if (type.kind == BCJ_BIGINT) print_integers(values, true, n, slots, cells, stride);
    else if (bcj_type_is_integer(type)) print_integers(values, false, n, slots, cells, stride);
    else if (type.kind == BCJ_DOUBLE) print_doubles(values, n, slots, cells, stride);
    else if (type.kind == BCJ_TIMESTAMP) print_timestamps(values, BCJ_MICROS_PER_SECOND, n, slots, cells, stride);
    else if (type.kind == BCJ_TIMESTAMP_NS) print_timestamps(values, BCJ_NANOS_PER_SECOND, n, slots, cells, stride);
    else if (type.kind == BCJ_DECIMAL && bcj_type_layout(type) == BCJ_LAYOUT_I64)
        print_decimals(values, type.scale, n, slots, cells, stride);
    else print_others(type, values, n, slots, cells, stride);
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

bool bcj_numbers_spell(const bcj_speller *speller, bcj_type type, const void *values, size_t n, bcj_string *cells,
                       size_t stride) {
    size_t width = bcj_layout_width(bcj_type_layout(type)), step = slot_bytes(type);
    char *slots = bcj_arena_vector(speller->arena, n + 1, step); /* the first is for an opening quote */
    if (!slots) return false;
    if (type.zone) {
        int64_t *local = bcj_arena_vector(speller->arena, n, sizeof *local);
        if (!local) return false;
        for (size_t i = 0; i < n; i++)
            local[i] = bcj_zone_to_local(type.zone, ((const int64_t *)values)[i], bcj_ticks_per_second(type));
        values = local;
    }
    for (size_t first = 0; first < n; first += GROUP)
        print_group(type, (const uint8_t *)values + first * width, BCJ_MIN(n - first, GROUP),
                    slots + (first + 1) * step, cells + first * stride, stride);
    bool is_bare = type.kind == BCJ_DECIMAL && speller->spelling->is_sparks;
    if (speller->spelling->is_json && !is_bare) quote_for_json(type, n, cells, stride);
    return true;
}
