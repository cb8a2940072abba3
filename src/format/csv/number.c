/* Numbers as people and programs write them: with either decimal mark, with marks between thousands, or dressed up as
 * amounts of money. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "column/text.h"
#include "column/text_real.h"
#include "format/csv/spelling.h"
#include "format/csv/split.h"

#define MAX_NUMBER_BYTES 100
#define MAX_EXACT_INTEGER (INT64_C(1) << DBL_MANT_DIG)

typedef struct {
    int64_t integer;
    double real;
    bcj_string plain; /* with a point, and no other mark */
    char copy[MAX_NUMBER_BYTES + BCJ_PADDING];
} number;

bool bcj_number_is_special(const bcj_read_options *options, bcj_string text, double *out) {
    bool has_sign = *text.data == '-' || *text.data == '+';
    bcj_string bare = {text.data + has_sign, text.size - has_sign};
    if (bcj_is_word(text, "NaN") || bcj_is_word(text, "nan") || bcj_is_word(text, options->dialect.nan_text))
        *out = NAN;
    else if (bcj_is_word(text, options->dialect.infinity_text)) *out = INFINITY;
    else if (bcj_is_word(text, options->dialect.minus_infinity_text)) *out = -INFINITY;
    else if (bcj_is_word(bare, "Infinity") || bcj_is_word(bare, "Inf") || bcj_is_word(bare, "inf"))
        *out = *text.data == '-' ? -INFINITY : INFINITY;
    else return false;
    return true;
}

/* Appends them to *value, which wraps round if they are too many. */
static size_t count_digits(const char *at, const char *end, uint64_t *value) {
    size_t n = 0;
    for (; at + n < end && at[n] >= '0' && at[n] <= '9'; n++) *value = *value * 10 + (uint64_t)(at[n] - '0');
    return n;
}

/* A quick proof, for most of the doubles that programs write in full, that digits / 10^scale loses nothing: the
 * nearest double, mantissa * 2^exponent, is within half a unit of the last digit. */
static bool read_lossless_fraction(uint64_t digits, unsigned scale, double *out) {
    if (!digits || !bcj_real_nearest(digits, -(int64_t)scale, false, out)) return false;
    uint64_t bits = bcj_load64(out), mantissa = (bits & (MAX_EXACT_INTEGER / 2 - 1)) | MAX_EXACT_INTEGER / 2;
    int shift = 1075 - (int)(bits >> 52) - (int)scale;
    if (shift < 1) return false;
    bcj_int128 error = mantissa * (bcj_power_of_ten(scale) >> scale) - ((bcj_int128)digits << shift);
    return (error < 0 ? -error : error) < (bcj_int128)1 << (shift - 1);
}

/* Copies the digits before any exponent, without the zeros at either end, and returns their number. */
static size_t significant_digits(bcj_string text, char *out) {
    size_t n = 0;
    for (size_t i = 0; i < text.size && (text.data[i] | 0x20) != 'e'; i++)
        if (text.data[i] >= (n ? '0' : '1') && text.data[i] <= '9') out[n++] = text.data[i];
    while (n && out[n - 1] == '0') n--;
    return n;
}

/* Whether the double gives the text's digits back, in its shortest spelling or rounded to as many. */
static bool keeps_digits(bcj_string text, double real) {
    char written[MAX_NUMBER_BYTES], printed[MAX_NUMBER_BYTES + BCJ_TEXT_MAX], kept[sizeof printed];
    size_t n = significant_digits(text, written);
    if (!n || (n <= DBL_DIG && isnormal(real))) return true;
    if (real == 0 || isinf(real)) return false;
    bcj_string again = {printed, (size_t)(bcj_print_real(printed, real, false) - printed)};
    if (significant_digits(again, kept) == n && memcmp(kept, written, n) == 0) return true;
    again.size = (size_t)snprintf(printed, sizeof printed, "%.*e", (int)n - 1, real);
    return significant_digits(again, kept) == n && memcmp(kept, written, n) == 0;
}

static bcj_traits integer_traits(bcj_string text, bcj_traits traits, number *out) {
    if (*text.data == '+' && text.size > 7) return 0; /* a telephone number */
    if (!bcj_parse_integer(text, &out->integer)) return traits & ~BCJ_READS_NUMBER;
    out->real = copysign((double)out->integer, *text.data == '-' ? -1 : 1);
    if (out->integer < INT32_MIN || out->integer > INT32_MAX) traits &= ~BCJ_READS_INT;
    if (out->integer < -MAX_EXACT_INTEGER || out->integer > MAX_EXACT_INTEGER) traits &= ~BCJ_READS_DOUBLE;
    return traits & ~BCJ_READS_COMMA;
}

/* The traits of a number with a decimal point and no other mark. */
static bcj_traits read_plain(bcj_string text, number *out) {
    const char *end = text.data + text.size, *whole = text.data + (*text.data == '-' || *text.data == '+');
    uint64_t digits = 0;
    size_t n_whole = count_digits(whole, end, &digits);
    const char *mark = whole + n_whole;
    bcj_traits traits = BCJ_INTEGER_TRAITS & ~(*text.data == '+' ? BCJ_HAS_NO_PLUS : 0);
    bool is_padded = n_whole > 1 && *whole == '0';
    out->plain = text;
    if (mark == end && n_whole) return is_padded ? traits & ~BCJ_READS_NUMBER : integer_traits(text, traits, out);

    bool has_mark = mark < end && *mark == '.';
    size_t n_fraction = has_mark ? count_digits(mark + 1, end, &digits) : 0;
    const char *rest = mark + has_mark + n_fraction;
    if (n_whole + n_fraction == 0 || (rest < end && ((*rest | 0x20) != 'e' || !bcj_is_digit(end[-1])))) return 0;
    traits &= ~(BCJ_READS_NUMBER | BCJ_SORTS_AS_TEXT);
    if (has_mark) traits &= ~(BCJ_HAS_NO_MARK | BCJ_HAS_NO_FRACTION | BCJ_MAY_BE_LIST);
    else traits &= bcj_is_digit(rest[1]) ? ~BCJ_IS_NO_CODE : ~BCJ_HAS_NO_FRACTION;
    if (end[-1] != '0') traits &= ~BCJ_IS_ROUND;
    if (is_padded) return rest == end ? traits : 0;
    if (rest == end) traits |= BCJ_READS_DECIMAL;
    if (rest == end && n_whole + n_fraction <= 19 && read_lossless_fraction(digits, (unsigned)n_fraction, &out->real)) {
        out->real = copysign(out->real, *text.data == '-' ? -1 : 1);
        return traits | BCJ_READS_DOUBLE;
    }
    if (!bcj_parse_real(text, false, &out->real)) return 0;
    return traits | (keeps_digits(text, out->real) ? BCJ_READS_DOUBLE : 0);
}

static bool take_start(bcj_string *text, const char *word) {
    if (!text->size || *text->data != *word) return false;
    size_t size = strlen(word);
    bool found = size && text->size >= size && memcmp(text->data, word, size) == 0;
    if (found) *text = (bcj_string){text->data + size, text->size - size};
    return found;
}

static bool take_end(bcj_string *text, const char *word) {
    size_t size = strlen(word);
    bool found = text->size >= size && text->data[text->size - size] == *word &&
                 memcmp(text->data + text->size - size, word, size) == 0;
    if (found) text->size -= size;
    return found;
}

static size_t move_digits(bcj_string *text, char **out) {
    size_t n = 0;
    for (; n < text->size && bcj_is_digit(text->data[n]); n++) *(*out)++ = text->data[n];
    *text = (bcj_string){text->data + n, text->size - n};
    return n;
}

/* The mark between thousands that the text starts with, or "". */
static const char *find_thousands_mark(const bcj_read_options *options, char decimal_mark, bcj_string text) {
    static const char *const marks[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
    if (options->thousands_mark) return options->thousands_mark;
    for (size_t i = 0; i < BCJ_COUNT(marks); i++)
        if (*marks[i] != decimal_mark && take_start(&text, marks[i])) return marks[i];
    return "";
}

/* Rewrites a number as out->plain. Returns the traits that its marks leave possible: none if they are out of place. */
static bcj_traits make_plain(const bcj_read_options *options, char decimal_mark, bcj_string text, number *out) {
    bcj_traits traits = BCJ_ALL_TRAITS;
    char *at = out->copy;
    if (take_start(&text, "-") || take_start(&text, "\u2212")) *at++ = '-';
    else if (take_start(&text, "+")) *at++ = '+';
    bool starts_with_zero = text.size && *text.data == '0';
    size_t n_leading = move_digits(&text, &at), n_last = 3;
    const char *mark = find_thousands_mark(options, decimal_mark, text);
    while (take_start(&text, mark)) {
        if (!n_leading || n_leading > 3 || starts_with_zero || !text.size) return 0;
        if (n_leading < 3 || *text.data == '0' || options->decimal_mark) traits &= ~BCJ_MAY_BE_LIST;
        if (*mark == ' ' && !options->thousands_mark) traits &= ~BCJ_IS_NO_CODE;
        traits &= ~(BCJ_SORTS_AS_TEXT | (*mark == '.' || *mark == ',' ? BCJ_HAS_NO_MARK : 0));
        if (n_last != 3 && (n_last != 2 || *mark != ',')) return 0;
        if (n_last == 2 && !options->thousands_mark) traits &= ~BCJ_READS_NUMBER; /* India's 12,34,567, or a list */
        n_last = move_digits(&text, &at);
    }
    if (n_last != 3 || (text.size && *text.data == '.' && decimal_mark != '.')) return 0;
    memcpy(at, text.data, text.size);
    if (n_leading && text.size > 1 && *at == decimal_mark) *at = '.';
    out->plain = (bcj_string){out->copy, (size_t)(at - out->copy) + text.size};
    return out->plain.size ? traits : 0;
}

/* The traits are those of a number with a decimal point, whichever the mark. */
static bcj_traits read_number(const bcj_read_options *options, char decimal_mark, bcj_string text, number *out) {
    if (!bcj_is_digit(text.data[text.size - 1]) && bcj_number_is_special(options, text, &out->real))
        return (BCJ_INTEGER_TRAITS & ~(BCJ_READS_NUMBER | BCJ_SORTS_AS_TEXT)) | BCJ_READS_DOUBLE;
    if (text.size > MAX_NUMBER_BYTES) return 0;
    bcj_traits traits = decimal_mark == '.' ? read_plain(text, out) : 0;
    if (traits) return traits;
    traits = make_plain(options, decimal_mark, text, out);
    return traits ? traits & read_plain(out->plain, out) : 0;
}

/* Takes off a currency or percent sign, and an accountant's brackets or closing minus. */
static bcj_string undress(bcj_string text, bool *is_negated) {
    static const char *const signs[] = {"R$",  "US$", "A$",  "C$",  "NZ$", "HK$",    "$",     "€",   "£",   "¥",
                                        "₹",   "₩",   "₽", "₺",   "₪",   "kr.",    "kr",    "zł",  "Kč",  "Rs.",
                                        "USD", "EUR", "GBP", "CHF", "JPY", "CNY",    "INR",   "CAD", "AUD", "SEK",
                                        "NOK", "DKK", "PLN", "BRL", "%",   "\u00A0", "\u202F"};
    *is_negated = false;
    for (size_t size = 0; size != text.size;) {
        size = (text = bcj_csv_trim(text)).size;
        if (!size || (bcj_is_digit(*text.data) && bcj_is_digit(text.data[size - 1]))) break;
        for (size_t i = 0; i < BCJ_COUNT(signs); i++)
            if (!take_start(&text, signs[i])) take_end(&text, signs[i]);
        if (*is_negated || text.size < 2) continue;
        if (*text.data == '(' && take_end(&text, ")")) *is_negated = take_start(&text, "(");
        else if (*text.data == '-' && !bcj_is_digit(text.data[1])) *is_negated = take_start(&text, "-");
        else *is_negated = take_end(&text, "-");
    }
    return text;
}

static bcj_traits bare_traits(const bcj_read_options *options, bcj_string text) {
    number ignored;
    bcj_traits point = read_number(options, '.', text, &ignored);
    bcj_traits comma = point & BCJ_HAS_NO_MARK ? point : read_number(options, ',', text, &ignored);
    return (options->decimal_mark == ',' ? 0 : point & BCJ_READS_POINT) |
           (options->decimal_mark == '.' ? 0 : (comma & BCJ_READS_POINT) << BCJ_COMMA_SHIFT) |
           ((point | comma) & ~(BCJ_READS_NUMBER | (point && comma ? ~(point & comma) & BCJ_IS_ROUND : 0)));
}

bcj_traits bcj_number_traits(const bcj_read_options *options, bcj_string text) {
    bcj_traits traits = bare_traits(options, text);
    if (traits || text.size > MAX_NUMBER_BYTES || !bcj_number_digits(text).n_whole) return traits;
    bcj_string bare = undress(text, &(bool){false});
    return bare.size && bare.size < text.size ? bare_traits(options, bare) & ~(BCJ_IS_BARE | BCJ_SORTS_AS_TEXT) : 0;
}

bool bcj_number_parse(bcj_type type, bcj_string text, bcj_value *out) {
    if (type.kind == BCJ_DECIMAL) return bcj_parse_decimal(text, type.precision, type.scale, &out->integer);
    if (bcj_type_is_real(type)) return bcj_parse_real(text, type.kind == BCJ_FLOAT, &out->real);
    int64_t value, most = INT64_MAX >> (64 - (8 << (type.kind - BCJ_TINYINT)));
    if (!bcj_parse_integer(text, &value)) return false;
    out->integer = value;
    return value <= most && value >= -most - 1;
}

bool bcj_number_read(const bcj_read_options *options, bcj_type type, bcj_traits needed, bcj_string text,
                     bcj_value *out) {
    number value;
    value.integer = 0;
    value.real = 0;
    value.plain = text;
    bcj_traits traits = read_number(options, needed & BCJ_READS_COMMA ? ',' : '.', text, &value);
    traits |= (traits & BCJ_READS_POINT) << BCJ_COMMA_SHIFT;
    if (needed & ~traits) return false;
    if (type.kind == BCJ_DECIMAL)
        return bcj_number_digits(value.plain).scale <= type.scale && bcj_number_parse(type, value.plain, out);
    if (type.kind == BCJ_DOUBLE) out->real = value.real;
    else out->integer = value.integer;
    return true;
}

bool bcj_number_cast(const bcj_read_options *options, bcj_type type, char decimal_mark, bcj_string text,
                     bcj_value *out) {
    if (bcj_type_is_real(type) && bcj_number_is_special(options, text, &out->real)) return true;
    if (text.size > MAX_NUMBER_BYTES) return bcj_number_parse(type, text, out);
    number value;
    if (make_plain(options, decimal_mark, text, &value) && bcj_number_parse(type, value.plain, out)) return true;
    bool is_negated;
    if (!make_plain(options, decimal_mark, undress(text, &is_negated), &value) ||
        (is_negated && *value.plain.data == '-') || !bcj_number_parse(type, value.plain, out))
        return false;
    if (is_negated && bcj_type_is_real(type)) out->real = -out->real;
    else if (is_negated) out->integer = -out->integer;
    return true;
}

bcj_digits bcj_number_digits(bcj_string text) {
    size_t n_digits = 0, n_last = 0;
    bool is_all_zeros = true, follows_mark = false;
    for (size_t i = 0; i < BCJ_MIN(text.size, UINT8_MAX); i++) {
        char c = text.data[i];
        if (!bcj_is_digit(c)) follows_mark = c == '.' || c == ',';
        n_last = bcj_is_digit(c) ? n_last + 1 : 0;
        n_digits += bcj_is_digit(c);
        is_all_zeros &= !bcj_is_digit(c) || c == '0';
    }
    size_t scale = follows_mark ? n_last : 0;
    return (bcj_digits){(uint8_t)(n_digits - scale), (uint8_t)scale, scale && text.data[text.size - 1] == '0',
                        is_all_zeros};
}
