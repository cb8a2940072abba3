#include "format/csv/spelling.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "column/interval.h"
#include "column/text.h"
#include "column/text_real.h"
#include "format/csv/split.h"

#define MAX_NUMBER_BYTES 100
#define MAX_EXACT_INTEGER (INT64_C(1) << DBL_MANT_DIG)
#define READS_DOUBLE (BCJ_READS_POINT | BCJ_READS_COMMA)

typedef struct {
    int64_t integer;
    double real;
} number;

BCJ_INLINE bool is_word(bcj_string text, const char *word) {
    return word && text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

BCJ_INLINE bool is_word_in_any_case(bcj_string text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static bool is_missing(const bcj_read_options *options, bcj_string text) {
    return !text.size || is_word(text, "NA") || is_word_in_any_case(text, "N/A") || is_word(text, "#N/A") ||
           is_word_in_any_case(text, "NULL") || is_word(text, "\\N") || is_word(text, options->null_text);
}

static bool read_boolean(bcj_string text, bcj_value *out) {
    out->integer = is_word_in_any_case(text, "true");
    return out->integer || is_word_in_any_case(text, "false");
}

static bool read_special_real(const bcj_read_options *options, bcj_string text, double *out) {
    bool has_sign = *text.data == '-' || *text.data == '+';
    bcj_string bare = {text.data + has_sign, text.size - has_sign};
    if (is_word(text, "NaN") || is_word(text, "nan") || is_word(text, options->nan_text)) *out = NAN;
    else if (is_word(text, options->infinity_text)) *out = INFINITY;
    else if (is_word(text, options->minus_infinity_text)) *out = -INFINITY;
    else if (is_word(bare, "Infinity") || is_word(bare, "Inf") || is_word(bare, "inf"))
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

static bcj_traits integer_traits(bcj_string text, number *out) {
    bool is_telephone = *text.data == '+' && text.size > 7;
    if (is_telephone || !bcj_parse_integer(text, &out->integer)) return 0;
    out->real = copysign((double)out->integer, *text.data == '-' ? -1 : 1);
    bcj_traits traits = BCJ_READS_BIGINT | BCJ_MAY_BE_GROUPED;
    if (out->integer >= INT32_MIN && out->integer <= INT32_MAX) traits |= BCJ_READS_INT;
    if (out->integer >= -MAX_EXACT_INTEGER && out->integer <= MAX_EXACT_INTEGER) traits |= READS_DOUBLE;
    return traits;
}

/* The text with a point for the comma at `mark`, in `copy`. */
static bcj_string with_point(bcj_string text, const char *mark, char copy[MAX_NUMBER_BYTES + BCJ_PADDING]) {
    if (*mark != ',') return text;
    memcpy(copy, text.data, text.size);
    copy[mark - text.data] = '.';
    return (bcj_string){copy, text.size};
}

static bcj_traits plain_number_traits(const bcj_read_options *options, bcj_string text, number *out) {
    const char *end = text.data + text.size, *whole = text.data + (*text.data == '-' || *text.data == '+');
    uint64_t digits = 0;
    size_t n_whole = count_digits(whole, end, &digits);
    if (read_special_real(options, text, &out->real)) return READS_DOUBLE | BCJ_MAY_BE_GROUPED;
    if (text.size > MAX_NUMBER_BYTES || (n_whole > 1 && *whole == '0')) return 0;
    const char *mark = whole + n_whole;
    if (mark == end) return integer_traits(text, out);
    bool has_mark = *mark == '.' || *mark == ',';
    size_t n_fraction = has_mark ? count_digits(mark + 1, end, &digits) : 0;
    const char *rest = mark + has_mark + n_fraction;
    if (n_whole + n_fraction == 0 || (*mark == ',' && !(n_whole && n_fraction))) return 0;
    if (rest < end && ((*rest | 0x20) != 'e' || end[-1] < '0' || end[-1] > '9')) return 0;

    if (rest == end && n_whole + n_fraction <= 19 && read_lossless_fraction(digits, (unsigned)n_fraction, &out->real)) {
        out->real = copysign(out->real, *text.data == '-' ? -1 : 1);
    } else {
        char copy[MAX_NUMBER_BYTES + BCJ_PADDING];
        text = with_point(text, mark, copy);
        if (!bcj_parse_real(text, false, &out->real) || !keeps_digits(text, out->real)) return 0;
    }
    if (!has_mark) return READS_DOUBLE;
    bool may_be_grouped = n_fraction == 3 && rest == end && n_whole >= 1 && n_whole <= 3 && *whole != '0';
    return (*mark == '.' ? BCJ_READS_POINT : BCJ_READS_COMMA) | (may_be_grouped ? BCJ_MAY_BE_GROUPED : 0);
}

static size_t size_if_at(const char *at, const char *end, const char *word) {
    size_t size = strlen(word);
    return (size_t)(end - at) >= size && memcmp(at, word, size) == 0 ? size : 0;
}

/* Rewrites a typeset number without its typographic minus and its marks between thousands. Those count only before a
 * different decimal mark, as in 1,234.5: "1,234" may be a fraction, and "123 456" a code. Empty if it is not one. */
static bcj_string without_typesetting(bcj_string text, char copy[MAX_NUMBER_BYTES + BCJ_PADDING]) {
    static const char *const marks[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
    const char *end = text.data + text.size;
    size_t minus_size = size_if_at(text.data, end, "\u2212") + size_if_at(text.data, end, "-");
    const char *whole = text.data + minus_size;
    uint64_t ignored = 0;
    size_t n_leading = count_digits(whole, end, &ignored);
    if (!n_leading || text.size > MAX_NUMBER_BYTES) return (bcj_string){0};
    copy[0] = '-';
    char *out = mempcpy(copy + (minus_size > 0), whole, n_leading);
    const char *rest = whole + n_leading;
    for (size_t i = 0; n_leading <= 3 && i < BCJ_COUNT(marks); i++) {
        const char *at = rest;
        char *next = out;
        for (size_t size; (size = size_if_at(at, end, marks[i])) && count_digits(at + size, end, &ignored) == 3;
             at += size + 3)
            next = mempcpy(next, at + size, 3);
        if (at == rest || end - at < 2 || (*at != '.' && *at != ',') || *at == *marks[i]) continue;
        rest = at;
        out = next;
        break;
    }
    out = mempcpy(out, rest, (size_t)(end - rest));
    return (bcj_string){copy, (size_t)(out - copy) < text.size ? (size_t)(out - copy) : 0};
}

static bcj_traits number_traits(const bcj_read_options *options, bcj_string text, number *out) {
    bcj_traits traits = plain_number_traits(options, text, out);
    if (traits) return traits;
    char copy[MAX_NUMBER_BYTES + BCJ_PADDING];
    text = without_typesetting(text, copy);
    return text.size ? plain_number_traits(options, text, out) : 0;
}

bcj_traits bcj_spelling_traits(const bcj_read_options *options, bcj_string text) {
    bcj_value flag;
    number value;
    bcj_moment moment;
    text = bcj_csv_trim(text);
    if (is_missing(options, text)) return BCJ_ALL_TRAITS;
    if (read_boolean(text, &flag)) return BCJ_READS_BOOLEAN;
    return number_traits(options, text, &value) | bcj_spelling_moment(options, text, &moment);
}

bool bcj_spelling_shows_mark(bcj_traits column, bcj_traits mark) {
    return (column & (READS_DOUBLE | BCJ_MAY_BE_GROUPED)) == mark;
}

bcj_traits bcj_spelling_form(bcj_traits column, bool beside_commas) {
    bool is_doubtful = column & BCJ_MAY_BE_GROUPED;
    if (column & BCJ_IS_MISSING) return 0;
    if (column & BCJ_READS_BOOLEAN) return BCJ_READS_BOOLEAN;
    if (column & BCJ_READS_INT) return BCJ_READS_INT;
    if (column & BCJ_READS_BIGINT) return BCJ_READS_BIGINT;
    if (column & BCJ_READS_POINT)
        return is_doubtful && beside_commas && !(column & BCJ_READS_COMMA) ? 0 : BCJ_READS_POINT;
    if (column & BCJ_READS_COMMA) return is_doubtful ? 0 : BCJ_READS_COMMA;
    return column & BCJ_READS_DATE ? column & (BCJ_READS_DATE | BCJ_HAS_NO_TIME) : 0;
}

bcj_type bcj_spelling_type(bcj_traits form) {
    if (form & BCJ_READS_DATE) return bcj_type_of(form & BCJ_HAS_NO_TIME ? BCJ_DATE : BCJ_TIMESTAMP);
    if (form & READS_DOUBLE) return bcj_type_of(BCJ_DOUBLE);
    if (form & BCJ_READS_BIGINT) return bcj_type_of(BCJ_BIGINT);
    if (form & BCJ_READS_INT) return bcj_type_of(BCJ_INT);
    return bcj_type_of(form ? BCJ_BOOLEAN : BCJ_STRING);
}

static bcj_spelling_result result_of(bool is_read) { return is_read ? BCJ_SPELLING_READ : BCJ_SPELLING_WRONG; }

static bcj_spelling_result read_moment(const bcj_read_options *options, bcj_traits form, bcj_string text,
                                       bcj_value *out) {
    bcj_moment moment;
    if ((bcj_spelling_moment(options, text, &moment) & form) != form) return BCJ_SPELLING_WRONG;
    if ((form & BCJ_READS_DATE) == BCJ_READS_DATE && moment.day_first != moment.month_first)
        return BCJ_SPELLING_AMBIGUOUS;
    int64_t micros = form & BCJ_READS_DAY_FIRST ? moment.day_first : moment.month_first;
    out->integer = form & BCJ_HAS_NO_TIME ? micros / (BCJ_SECONDS_PER_DAY * BCJ_MICROS_PER_SECOND) : micros;
    return BCJ_SPELLING_READ;
}

bcj_spelling_result bcj_spelling_read(const bcj_read_options *options, bcj_traits form, bcj_string text,
                                      bcj_value *out) {
    text = bcj_csv_trim(text);
    *out = (bcj_value){.is_null = is_missing(options, text)};
    if (out->is_null) return BCJ_SPELLING_READ;
    if (form & BCJ_READS_BOOLEAN) return result_of(read_boolean(text, out));
    if (form & BCJ_READS_DATE) return read_moment(options, form, text, out);
    number value = {0};
    bcj_traits traits = number_traits(options, text, &value);
    if (form & READS_DOUBLE) out->real = value.real;
    else out->integer = value.integer;
    return result_of(traits & form);
}

static bool cast_integer(bcj_kind kind, bcj_string text, bcj_value *out) {
    int64_t value, most = INT64_MAX >> (64 - (8 << (kind - BCJ_TINYINT)));
    if (!bcj_parse_integer(text, &value)) return false;
    out->integer = value;
    return value <= most && value >= -most - 1;
}

static bool cast_fraction(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out) {
    char copy[MAX_NUMBER_BYTES + BCJ_PADDING];
    number ignored;
    const char *comma = memchr(text.data, ',', text.size);
    if (comma && plain_number_traits(options, text, &ignored) == BCJ_READS_COMMA) text = with_point(text, comma, copy);
    if (type.kind == BCJ_DECIMAL) return bcj_parse_decimal(text, type.precision, type.scale, &out->integer);
    return read_special_real(options, text, &out->real) || bcj_parse_real(text, type.kind == BCJ_FLOAT, &out->real);
}

static bcj_spelling_result cast_moment(const bcj_read_options *options, bcj_type type, bcj_string text,
                                       bcj_value *out) {
    bcj_kind kind = type.kind;
    bcj_traits form = kind == BCJ_DATE ? BCJ_READS_DATE | BCJ_HAS_NO_TIME : BCJ_READS_DATE;
    bcj_spelling_result result = kind == BCJ_TIMESTAMP_NS ? BCJ_SPELLING_WRONG : read_moment(options, form, text, out);
    if (result != BCJ_SPELLING_WRONG) return result;
    int32_t days = 0;
    int64_t ticks = 0;
    bool is_read = kind == BCJ_DATE ? bcj_parse_date(text, &days) : bcj_parse_timestamp(text, type, &ticks);
    out->integer = days + ticks;
    return result_of(is_read);
}

bcj_spelling_result bcj_spelling_cast(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out) {
    text = bcj_csv_trim(text);
    *out = (bcj_value){.is_null = is_missing(options, text)};
    if (out->is_null) return BCJ_SPELLING_READ;
    if (type.kind == BCJ_BOOLEAN) return result_of(read_boolean(text, out));
    char copy[MAX_NUMBER_BYTES + BCJ_PADDING];
    bcj_string plain = bcj_type_is_number(type) ? without_typesetting(text, copy) : (bcj_string){0};
    if (plain.size) text = plain;
    if (bcj_type_is_integer(type)) return result_of(cast_integer(type.kind, text, out));
    if (bcj_type_is_number(type)) return result_of(cast_fraction(options, type, text, out));
    if (type.kind == BCJ_VOID) return BCJ_SPELLING_WRONG;
    if (bcj_type_is_interval(type)) return result_of(bcj_parse_interval(text, type, &out->integer));
    if (type.kind != BCJ_TIME) return cast_moment(options, type, text, out);
    int64_t nanoseconds = 0;
    bool is_read = bcj_parse_time(text, &nanoseconds);
    out->integer = nanoseconds;
    return result_of(is_read);
}
