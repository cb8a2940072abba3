/* Numbers, dates and times as text. */
#include "column/text_digits.h"

#define TEN_TO_19 UINT64_C(10000000000000000000)

bcj_int128 bcj_power_of_ten(unsigned n) {
    static const uint64_t powers[] = {1,
                                      10,
                                      100,
                                      1000,
                                      10000,
                                      100000,
                                      1000000,
                                      10000000,
                                      100000000,
                                      1000000000,
                                      10000000000,
                                      100000000000,
                                      1000000000000,
                                      10000000000000,
                                      100000000000000,
                                      1000000000000000,
                                      10000000000000000,
                                      100000000000000000,
                                      1000000000000000000,
                                      TEN_TO_19};
    assert(n <= BCJ_MAX_PRECISION);
    return n < BCJ_COUNT(powers) ? powers[n] : (bcj_int128)powers[n - 19] * TEN_TO_19;
}

char *bcj_print_padded(char *out, uint64_t n, unsigned width) {
    char digits[24];
    uint64_t high = n / BCJ_EIGHT_DIGITS;
    bcj_put_eight(digits, high / BCJ_EIGHT_DIGITS);
    bcj_put_eight(digits + 8, high % BCJ_EIGHT_DIGITS);
    bcj_put_eight(digits + 16, n % BCJ_EIGHT_DIGITS);
    return mempcpy(out, digits + sizeof digits - width, width);
}

char *bcj_print_integer(char *out, int64_t value) { return bcj_put_integer(out, value); }

char *bcj_print_decimal(char *out, bcj_int128 unscaled, unsigned scale) {
    if (unscaled == (int64_t)unscaled && scale <= 18) {
        uint64_t narrow = bcj_magnitude((int64_t)unscaled), unit = (uint64_t)bcj_power_of_ten(scale);
        out = bcj_put_unsigned(bcj_put_sign(out, unscaled < 0), narrow / unit);
        *out = '.';
        return scale ? bcj_print_padded(out + 1, narrow % unit, scale) : out;
    }
    bcj_uint128 n = unscaled < 0 ? -(bcj_uint128)unscaled : (bcj_uint128)unscaled;
    char digits[BCJ_MAX_PRECISION + 1], *first = digits, *point = digits + sizeof digits - scale;
    bcj_print_padded(bcj_print_padded(digits, (uint64_t)(n / TEN_TO_19), 20), (uint64_t)(n % TEN_TO_19), 19);
    while (first < point - 1 && *first == '0') first++;
    out = mempcpy(bcj_put_sign(out, unscaled < 0), first, (size_t)(point - first));
    if (scale) *out++ = '.';
    return mempcpy(out, point, scale);
}

char *bcj_print_year(char *out, int32_t year) {
    if (year < 0 || year > 9999) *out++ = year < 0 ? '-' : '+';
    uint64_t n = bcj_magnitude(year);
    return n <= 9999 ? bcj_print_padded(out, n, 4) : bcj_put_unsigned(out, n);
}

char *bcj_print_date(char *out, int32_t days) { return bcj_put_date(out, days); }

char *bcj_print_time(char *out, int64_t nanoseconds) {
    bcj_instant instant = bcj_instant_of(nanoseconds, BCJ_NANOS_PER_SECOND);
    bool ends_day = nanoseconds == BCJ_SECONDS_PER_DAY * BCJ_NANOS_PER_SECOND; /* some databases have 24:00:00 */
    return bcj_put_clock(out, ends_day ? BCJ_SECONDS_PER_DAY : instant.seconds, instant.nanos);
}

char *bcj_print_timestamp(char *out, int64_t ticks, int64_t per_second) {
    bcj_instant instant = bcj_instant_of(ticks, per_second);
    out = bcj_put_date(out, instant.days);
    *out++ = ' ';
    return bcj_put_clock(out, instant.seconds, instant.nanos);
}

/* Copies have fixed sizes, and what they write past the end is ignored. */
static char *print_shortest(char *out, double value, bool is_float) {
    if (isnan(value)) return mempcpy(out, "NaN", 3);
    out = bcj_put_sign(out, signbit(value));
    if (isinf(value)) return mempcpy(out, "Infinity", 8);
    uint64_t n;
    int exponent;
    bcj_real_digits(value, is_float, &n, &exponent);
    char digits[32] = "";
    int size = (int)(bcj_put_unsigned(digits, n) - digits), n_whole = size + exponent;
    bcj_put_word(digits + size, BCJ_ASCII_ZEROS, 8);
    bool is_plain = n_whole > -3 && n_whole <= 7;
    if (is_plain && n_whole <= 0) {
        out = bcj_put_word(out, bcj_load64("0.000000"), (size_t)(2 - n_whole));
        memcpy(out, digits, 24);
        return out + size;
    }
    int point = is_plain ? n_whole : 1;
    out = bcj_put_word(out, bcj_load64(digits), (size_t)point);
    *out++ = '.';
    memcpy(out, digits + point, 16);
    out += BCJ_MAX(size - point, 1);
    if (is_plain) return out;
    *out++ = 'E';
    return bcj_put_integer(out, n_whole - 1);
}

char *bcj_print_real(char *out, double value, bool is_float) {
    uint64_t whole, fraction;
    if (is_float || !bcj_split_short_decimal(value, &whole, &fraction)) return print_shortest(out, value, is_float);
    out = bcj_put_trimmed(bcj_put_sign(out, signbit(value)), whole);
    *out++ = '.';
    return bcj_put_fraction(out, fraction);
}
