/* The bodies of text.h's printers, for loops that print whole columns. Digits are made eight at a time in one word,
 * first digit in the low byte, and stored whole: `out` needs BCJ_TEXT_MAX of room. */
#ifndef BCJ_COLUMN_TEXT_DIGITS_H
#define BCJ_COLUMN_TEXT_DIGITS_H

#include <math.h>

#include "column/calendar.h"
#include "column/text.h"

#define BCJ_ASCII_ZEROS UINT64_C(0x3030303030303030)
#define BCJ_EIGHT_DIGITS UINT64_C(100000000)

/* Lanes of 16 bits, each below 100, become their two digits. */
BCJ_INLINE uint64_t bcj_split_pairs(uint64_t pairs) {
    uint64_t tens = (pairs * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return (pairs << 8) - tens * (10 * 256 - 1);
}

/* `n` is below 10^8. */
BCJ_INLINE uint64_t bcj_split_eight(uint32_t n) {
    uint64_t fours = ((uint64_t)n << 32) - (n / 10000) * ((UINT64_C(10000) << 32) - 1);
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    return bcj_split_pairs((fours << 16) - hundreds * (100 * 65536 - 1));
}

BCJ_INLINE char *bcj_put_word(char *out, uint64_t word, size_t size) {
    memcpy(out, &word, sizeof word);
    return out + size;
}

BCJ_INLINE char *bcj_put_eight(char *out, uint64_t n) {
    return bcj_put_word(out, bcj_split_eight((uint32_t)n) | BCJ_ASCII_ZEROS, 8);
}

/* Among the first seven of split digits. */
BCJ_INLINE unsigned bcj_count_leading_zeros(uint64_t digits) {
    return (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
}

BCJ_INLINE char *bcj_put_trimmed(char *out, uint64_t digits) {
    unsigned n_zeros = bcj_count_leading_zeros(digits);
    return bcj_put_word(out, (digits | BCJ_ASCII_ZEROS) >> n_zeros * 8, 8 - n_zeros);
}

BCJ_INLINE char *bcj_put_up_to_eight(char *out, uint64_t n) {
    return bcj_put_trimmed(out, bcj_split_eight((uint32_t)n));
}

/* Split digits of a fraction, without the zeros that end them but for the first. */
BCJ_INLINE char *bcj_put_fraction(char *out, uint64_t digits) {
    return bcj_put_word(out, digits | BCJ_ASCII_ZEROS, 8 - (unsigned)__builtin_clzll(digits | 1) / 8);
}

BCJ_INLINE char *bcj_put_unsigned(char *out, uint64_t n) {
    if (BCJ_LIKELY(n < BCJ_EIGHT_DIGITS)) return bcj_put_up_to_eight(out, n);
    uint64_t high = n / BCJ_EIGHT_DIGITS;
    if (high < BCJ_EIGHT_DIGITS) out = bcj_put_up_to_eight(out, high);
    else out = bcj_put_eight(bcj_put_up_to_eight(out, high / BCJ_EIGHT_DIGITS), high % BCJ_EIGHT_DIGITS);
    return bcj_put_eight(out, n % BCJ_EIGHT_DIGITS);
}

BCJ_INLINE char *bcj_put_sign(char *out, bool is_negative) {
    *out = '-';
    return out + is_negative;
}

BCJ_INLINE uint64_t bcj_magnitude(int64_t value) { return value < 0 ? -(uint64_t)value : (uint64_t)value; }

BCJ_INLINE char *bcj_put_integer(char *out, int64_t value) {
    return bcj_put_unsigned(bcj_put_sign(out, value < 0), bcj_magnitude(value));
}

/* The last `width` (1 to 20) digits of `n`, with zeros before them. */
char *bcj_print_padded(char *out, uint64_t n, unsigned width);

/* At least four digits, and a sign if it is not one of 0000 to 9999. */
char *bcj_print_year(char *out, int32_t year);

BCJ_INLINE char *bcj_put_date(char *out, int32_t days) {
    bcj_civil civil = bcj_civil_from_days(days);
    uint64_t year = BCJ_LIKELY((uint32_t)civil.year <= 9999) ? (uint32_t)civil.year : 0;
    uint64_t pairs = year / 100 | year % 100 << 16 | (uint64_t)civil.month << 32 | (uint64_t)civil.day << 48;
    uint64_t text = bcj_split_pairs(pairs) | BCJ_ASCII_ZEROS;
    out = BCJ_LIKELY(year) ? bcj_put_word(out, text, 4) : bcj_print_year(out, civil.year);
    return bcj_put_word(out, '-' | (text >> 32 & 0xffff) << 8 | '-' << 24 | text >> 48 << 32, 6);
}

BCJ_INLINE char *bcj_put_clock(char *out, uint32_t seconds, uint32_t nanos) {
    uint64_t minutes = seconds / 60, hours = seconds / 3600;
    uint64_t lanes = hours | (minutes - hours * 60) << 24 | (seconds - minutes * 60) << 48;
    uint64_t tens = (lanes * 103 >> 10) & UINT64_C(0x000f00000f00000f);
    out = bcj_put_word(out, ((lanes << 8) - tens * (10 * 256 - 1)) | bcj_load64("00:00:00"), 8);
    if (!nanos) return out;
    *out++ = '.';
    char *end = bcj_put_fraction(out, bcj_split_eight(nanos / 10));
    out[8] = (char)('0' + nanos % 10);
    return nanos % 10 ? out + 9 : end;
}

typedef struct {
    int32_t days;
    uint32_t seconds, nanos;
} bcj_instant;

BCJ_INLINE bcj_instant bcj_instant_in_day(int32_t days, uint64_t ticks, uint64_t per_second) {
    return (bcj_instant){days, (uint32_t)(ticks / per_second),
                         (uint32_t)(ticks % per_second * (BCJ_NANOS_PER_SECOND / per_second))};
}

BCJ_INLINE bcj_instant bcj_instant_of(int64_t ticks, int64_t per_second) {
    int64_t per_day = per_second * BCJ_SECONDS_PER_DAY, days = bcj_floor_divide(ticks, per_day);
    uint64_t in_day = (uint64_t)ticks - (uint64_t)days * (uint64_t)per_day;
    return bcj_instant_in_day((int32_t)days, in_day, (uint64_t)per_second);
}

/* Whether the value is printed without an exponent and with at most eight decimals, as most doubles in tables are; if
 * so, gives its split digits. No two decimals of up to 15 digits read as one double, so one that reads back is the
 * shortest. Has no branch, so that loops over it are vectorised. */
BCJ_INLINE bool bcj_split_short_decimal(double value, uint64_t *whole_digits, uint64_t *fraction_digits) {
    const double low = 1e-3, high = 1e7;
    double size = fabs(value), safe;
    uint64_t bits = bcj_load64(&size);
    bits &= -(uint64_t)(bits - bcj_load64(&low) < bcj_load64(&high) - bcj_load64(&low));
    memcpy(&safe, &bits, sizeof safe);
    int32_t whole = (int32_t)safe;
    int32_t fraction = (int32_t)((safe - whole) * 1e8 + 0.5); // NOLINT(bugprone-incorrect-roundings): checked below
    *whole_digits = bcj_split_eight((uint32_t)whole);
    *fraction_digits = bcj_split_eight((uint32_t)fraction);
    return (whole * 1e8 + fraction) / 1e8 == size;
}

#endif
