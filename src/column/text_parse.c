/* Numbers, dates and times from text. No parser reads past the text's end. */
#include <math.h>
#include <stdlib.h>

#include "column/text_digits.h"
#include "column/text_real.h"
#include "column/text_scan.h"
#include "column/zone.h"

#define MAX_EXACT_DIGITS 19     /* that fit 64 bits */
#define MAX_TELLING_DIGITS 768  /* no midpoint between two doubles has more */
#define MAX_EXPONENT 4000000000 /* saturates far beyond any text's length */

bool bcj_text_take_word(bcj_text_scan *scan, const char *word, size_t size) {
    if ((size_t)(scan->end - scan->at) < size) return false;
    for (size_t i = 0; i < size; i++)
        if ((scan->at[i] | 0x20) != (word[i] | 0x20)) return false;
    scan->at += size;
    return true;
}

/* Appends a run of digits to *value, which wraps, and returns their number. */
BCJ_INLINE size_t take_digits(bcj_text_scan *scan, uint64_t *value) {
    const char *start = scan->at;
    uint64_t n = *value;
    for (; scan->end - scan->at >= 8; scan->at += 8) {
        uint64_t word = bcj_load64(scan->at) ^ BCJ_ASCII_ZEROS;
        if ((word | (word + UINT64_C(0x7676767676767676))) & UINT64_C(0x8080808080808080)) break;
        word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
        word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
        n = n * BCJ_EIGHT_DIGITS + (uint32_t)(word * 10000 + (word >> 32));
    }
    while (bcj_text_at_digit(scan)) n = n * 10 + (uint64_t)(*scan->at++ - '0');
    *value = n;
    return (size_t)(scan->at - start);
}

bool bcj_parse_integer(bcj_string text, int64_t *out) {
    bcj_text_scan scan = bcj_text_scan_of(text);
    bool is_negative = bcj_text_take_sign(&scan);
    while (scan.end - scan.at > MAX_EXACT_DIGITS)
        if (!bcj_text_take(&scan, '0')) return false;
    uint64_t n = 0;
    if (!take_digits(&scan, &n) || !bcj_text_is_done(&scan) || n > (uint64_t)INT64_MAX + is_negative) return false;
    *out = (int64_t)(is_negative ? -n : n);
    return true;
}

/* Its digits, read as one integer, times 10^exponent. */
typedef struct {
    bool is_negative;
    const char *first; /* the digits, perhaps with a point among them */
    int64_t n_digits, exponent;
    uint64_t value; /* of the digits, if they are at most MAX_EXACT_DIGITS */
} numeral;

BCJ_INLINE char next_digit(const char **at) {
    *at += **at == '.';
    return *(*at)++;
}

BCJ_INLINE bool read_numeral(bcj_string text, numeral *out) {
    bcj_text_scan scan = bcj_text_scan_of(text);
    *out = (numeral){.is_negative = bcj_text_take_sign(&scan)};
    out->first = scan.at;
    out->n_digits = (int64_t)take_digits(&scan, &out->value);
    if (bcj_text_take(&scan, '.')) out->exponent = -(int64_t)take_digits(&scan, &out->value);
    out->n_digits -= out->exponent;
    if (!out->n_digits) return false;
    for (const char *at = out->first; out->n_digits > MAX_EXACT_DIGITS && next_digit(&at) == '0'; out->n_digits--)
        out->first = at;
    if (BCJ_LIKELY(bcj_text_is_done(&scan))) return true;
    if (!bcj_text_take(&scan, 'e') && !bcj_text_take(&scan, 'E')) return false;
    bool is_small = bcj_text_take_sign(&scan);
    if (!bcj_text_at_digit(&scan)) return false;
    int64_t exponent = 0;
    for (; bcj_text_at_digit(&scan); scan.at++) exponent = BCJ_MIN(exponent * 10 + (*scan.at - '0'), MAX_EXPONENT);
    out->exponent += is_small ? -exponent : exponent;
    return bcj_text_is_done(&scan);
}

/* The text that strtod gets has no decimal point, so the locale cannot matter. */
static double convert_exactly(numeral number, bool is_float) {
    char text[MAX_TELLING_DIGITS + 2 + BCJ_TEXT_MAX], *end = text;
    int64_t n_kept = BCJ_MIN(number.n_digits, MAX_TELLING_DIGITS);
    bool has_more = false;
    for (int64_t i = 0; i < n_kept; i++) *end++ = next_digit(&number.first);
    for (int64_t i = n_kept; i < number.n_digits; i++) has_more |= next_digit(&number.first) != '0';
    end = mempcpy(end, has_more ? "1e" : "0e", 2);
    *bcj_print_integer(end, number.exponent + number.n_digits - n_kept - 1) = '\0';
    return is_float ? strtof(text, NULL) : strtod(text, NULL);
}

static bool parse_named_real(bcj_string text, double *out) {
    bcj_text_scan scan = bcj_text_scan_of(text);
    bool is_negative = bcj_text_take_sign(&scan);
    if (bcj_text_take_word(&scan, "nan", 3)) *out = NAN;
    else if (bcj_text_take_word(&scan, "infinity", 8) || bcj_text_take_word(&scan, "inf", 3))
        *out = is_negative ? -INFINITY : INFINITY;
    else return false;
    return bcj_text_is_done(&scan);
}

bool bcj_parse_real(bcj_string text, bool is_float, double *out) {
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                   1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    numeral number;
    if (!read_numeral(text, &number)) return parse_named_real(text, out);
    bool fits = number.n_digits <= MAX_EXACT_DIGITS;
    uint64_t power = bcj_magnitude(number.exponent);
    double size = (double)(int64_t)number.value;
    if (fits && !is_float && number.value <= UINT64_C(1) << 53 && power < BCJ_COUNT(exact))
        size = number.exponent < 0 ? size / exact[power] : size * exact[power]; /* Clinger: one rounding */
    else if (!fits || (number.value && !bcj_real_nearest(number.value, number.exponent, is_float, &size)))
        size = convert_exactly(number, is_float);
    *out = number.is_negative ? -size : size;
    return true;
}

bool bcj_parse_decimal(bcj_string text, unsigned precision, unsigned scale, bcj_int128 *out) {
    numeral number;
    if (!read_numeral(text, &number)) return false;
    int64_t shift = number.exponent + scale, n_kept = number.n_digits + BCJ_MIN(shift, 0);
    bcj_int128 n = number.value, limit = bcj_power_of_ten(precision);
    if (shift < 0 || number.n_digits > MAX_EXACT_DIGITS) {
        if (n_kept > BCJ_MAX_PRECISION) return false;
        n = 0;
        for (int64_t i = 0; i < n_kept; i++) n = n * 10 + (next_digit(&number.first) - '0');
        if (shift < 0 && n_kept >= 0) n += next_digit(&number.first) >= '5';
    }
    if (n && shift > 0) {
        if (shift >= precision || n >= bcj_power_of_ten(precision - (unsigned)shift)) return false;
        n *= bcj_power_of_ten((unsigned)shift);
    }
    *out = number.is_negative ? -n : n;
    return n < limit;
}

/* Something may follow only a date that has its day. */
BCJ_INLINE bool take_date(bcj_text_scan *scan, int64_t *days) {
    bcj_civil civil = {0, 1, 1};
    bool is_negative = bcj_text_take_sign(scan);
    if (!bcj_text_take_number(scan, 4, 7, &civil.year)) return false;
    if (!bcj_text_is_done(scan) && !(bcj_text_take(scan, '-') && bcj_text_take_number(scan, 1, 2, &civil.month)))
        return false;
    if (!bcj_text_is_done(scan) && !(bcj_text_take(scan, '-') && bcj_text_take_number(scan, 1, 2, &civil.day)))
        return false;
    if (is_negative) civil.year = -civil.year;
    *days = bcj_days_from_civil(civil);
    return bcj_civil_is_valid(civil);
}

int32_t bcj_text_take_nanos(bcj_text_scan *scan, unsigned max) {
    const char *start = scan->at;
    int32_t digits;
    bcj_text_take_number(scan, 0, max, &digits);
    return digits * (int32_t)bcj_power_of_ten(9 - (unsigned)(scan->at - start));
}

BCJ_INLINE bool take_clock(bcj_text_scan *scan, int32_t *seconds, int32_t *nanos) {
    int32_t hour, minute = 0, second = 0;
    *nanos = 0;
    if (!bcj_text_take_number(scan, 1, 2, &hour)) return false;
    if (bcj_text_take(scan, ':') && !bcj_text_take_number(scan, 1, 2, &minute)) return false;
    if (bcj_text_take(scan, ':')) {
        if (!bcj_text_take_number(scan, 1, 2, &second)) return false;
        if (bcj_text_take(scan, '.')) {
            *nanos = bcj_text_take_nanos(scan, 9);
            while (bcj_text_at_digit(scan)) scan->at++;
        }
    }
    *seconds = (hour * 60 + minute) * 60 + second;
    return hour < 24 && minute < 60 && second < 60;
}

bool bcj_parse_date(bcj_string text, int32_t *days) {
    bcj_text_scan scan = bcj_text_scan_of(text);
    int64_t wide;
    if (!take_date(&scan, &wide) || wide != (int32_t)wide) return false;
    *days = (int32_t)wide;
    return bcj_text_is_done(&scan) || *scan.at == ' ' || *scan.at == 'T';
}

bool bcj_parse_time(bcj_string text, int64_t *nanoseconds) {
    bcj_text_scan scan = bcj_text_scan_of(text);
    int32_t seconds, nanos;
    bcj_text_take(&scan, 'T');
    if (!memchr(text.data, ':', text.size) || !take_clock(&scan, &seconds, &nanos)) return false;
    *nanoseconds = seconds * BCJ_NANOS_PER_SECOND + nanos;
    return bcj_text_is_done(&scan);
}

bool bcj_reading_as_timestamp(bcj_reading reading, bcj_type type, int64_t *ticks) {
    int32_t offset = reading.has_zone ? reading.offset_seconds : bcj_zone_offset_of(type.zone, reading.seconds);
    bcj_int128 whole = (bcj_int128)(reading.seconds - (type.zoneless ? 0 : offset)) * bcj_ticks_per_second(type);
    return !__builtin_add_overflow(whole, type.kind == BCJ_TIMESTAMP ? reading.nanos / 1000 : reading.nanos, ticks);
}

static bool read_zone(bcj_string name, bcj_reading *reading) {
    reading->has_zone = true;
    if (bcj_zone_parse_offset(name, &reading->offset_seconds)) return true;
    const bcj_zone *zone;
    bcj_error unknown;
    if (bcj_zone_find(name, &zone, &unknown) != BCJ_OK) return false;
    reading->offset_seconds = bcj_zone_offset_of(zone, reading->seconds);
    return true;
}

bool bcj_parse_timestamp(bcj_string text, bcj_type type, int64_t *ticks) {
    bcj_text_scan scan = bcj_text_scan_of(text);
    int64_t days;
    int32_t seconds = 0;
    bcj_reading reading = {0};
    if (!take_date(&scan, &days)) return false;
    if (!bcj_text_is_done(&scan) &&
        !((bcj_text_take(&scan, ' ') || bcj_text_take(&scan, 'T')) && take_clock(&scan, &seconds, &reading.nanos)))
        return false;
    reading.seconds = days * BCJ_SECONDS_PER_DAY + seconds;
    while (bcj_text_take(&scan, ' ')) continue;
    if (!bcj_text_is_done(&scan) && !read_zone((bcj_string){scan.at, (size_t)(scan.end - scan.at)}, &reading))
        return false;
    return bcj_reading_as_timestamp(reading, type, ticks);
}

/* Of the character that starts with a byte above ASCII; 0 if it is cut short, overlong, a surrogate or too large. */
BCJ_INLINE size_t character_size(const uint8_t *at, size_t left) {
    size_t size = 2U + (at[0] >= 0xe0) + (at[0] >= 0xf0);
    if (at[0] < 0xc2 || at[0] > 0xf4 || left < size) return 0;
    int low = at[0] == 0xe0 ? 0xa0 : (at[0] == 0xf0 ? 0x90 : 0x80);
    int high = at[0] == 0xed ? 0x9f : (at[0] == 0xf4 ? 0x8f : 0xbf);
    for (size_t i = 2; i < size; i++)
        if ((at[i] & 0xc0) != 0x80) return 0;
    return at[1] >= low && at[1] <= high ? size : 0;
}

size_t bcj_utf8_valid_prefix(const void *data, size_t size) {
    const uint8_t *bytes = data;
    size_t at = 0;
    while (at < size) {
        size_t stop = BCJ_MIN(size, at + 64);
        uint64_t all = 0;
        if (stop - at == 64) {
            for (size_t i = 0; i < 64; i += 8) all |= bcj_load64(bytes + at + i);
            if (!(all & UINT64_C(0x8080808080808080))) at = stop;
        }
        while (at < stop) {
            size_t step = bytes[at] < 0x80 ? 1 : character_size(bytes + at, size - at);
            if (!step) return at;
            at += step;
        }
    }
    return size;
}
