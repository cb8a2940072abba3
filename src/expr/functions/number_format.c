/* Decimals to and from text by a format such as 'S$9,999.00', which is the second argument. */
#include "expr/function.h"
#include "expr/functions/decimal.h"

#define MAX_FORMAT_BYTES 128
#define MINUS 'M'    /* MI */
#define BRACKETS 'P' /* PR */

/* A format is a sign, a dollar, whole digits, a point, more digits and a sign, each of them optional. */
typedef struct {
    char first_sign, last_sign; /* 'S', MINUS, BRACKETS or 0 */
    bool starts_with_dollar, has_point;
    char whole[MAX_FORMAT_BYTES]; /* commas, and groups between them that are all '9' or all '0' */
    unsigned n_whole, scale;      /* digits */
} number_format;

static bool take(const char **at, const char *word) {
    size_t size = strlen(word);
    for (size_t i = 0; i < size; i++)
        if (bcj_ascii_upper((*at)[i]) != word[i]) return false;
    *at += size;
    return true;
}

static char take_sign(const char **at) { return take(at, "S") ? 'S' : take(at, "MI") ? MINUS : 0; }

static bool read_format(const char *at, number_format *out) {
    *out = (number_format){.first_sign = take_sign(&at)};
    out->starts_with_dollar = take(&at, "$");
    for (char *end = out->whole;; end++) {
        bool starts_group = end == out->whole || end[-1] == ',';
        if (*at == '0' || *at == '9') {
            *end = (char)(starts_group ? *at : end[-1]);
            out->n_whole++;
            at++;
        } else if (!starts_group && (take(&at, ",") || take(&at, "G"))) *end = ',';
        else if (starts_group && end != out->whole) return false;
        else break;
    }
    out->has_point = take(&at, ".") || take(&at, "D");
    for (; out->has_point && (*at == '0' || *at == '9'); at++) out->scale++;
    out->last_sign = (char)(take(&at, "PR") ? BRACKETS : take_sign(&at));
    unsigned precision = out->n_whole + out->scale;
    return !*at && precision && precision <= BCJ_MAX_PRECISION &&
           (!out->first_sign || out->first_sign != out->last_sign);
}

static bcj_status compile(bcj_string text, bcj_span span, number_format *out, bcj_error *err) {
    char copy[MAX_FORMAT_BYTES] = "";
    if (text.size < sizeof copy && !memchr(text.data, 0, text.size)) memcpy(copy, text.data, text.size);
    if (read_format(copy, out)) return BCJ_OK;
    bcj_error_set(err, BCJ_FAILED, span, 0, "invalid number format \"%.*s\"", (int)BCJ_MIN(text.size, sizeof copy),
                  text.data);
    bcj_error_hint(err, "Write [S|MI][$], up to 38 of 9 or 0 with commas and a point, and [S|MI|PR]: 'S$9,999.00'.");
    bcj_error_condition(err, "INVALID_FORMAT");
    return BCJ_FAILED;
}

static bcj_status bind_format(bcj_binding *binding, number_format *out) {
    bcj_string text;
    *out = (number_format){.n_whole = 10};
    if (binding->args[1]->kind == BCJ_EXPR_LITERAL && binding->args[1]->value.is_null) return BCJ_OK;
    BCJ_TRY(bcj_bind_word(binding, 1, &text));
    return compile(text, binding->span, out, binding->err);
}

static bcj_status constant_format(bcj_call *call, size_t row, const number_format **out) {
    if ((*out = *call->state)) return BCJ_OK;
    number_format *format = BCJ_ARENA_NEW(call->lasting, number_format, 1);
    BCJ_TRY(compile(bcj_arg_string(call, 1, row), call->expr->span, format, call->err));
    *out = *call->state = format;
    return BCJ_OK;
}

static void read_sign(const char **at, char sign, bool *is_negative) {
    if (sign != 'S' && sign != MINUS) return;
    if (take(at, "-")) *is_negative = !*is_negative;
    else if (sign == 'S') take(at, "+");
}

static bool is_digit(char c) { return (unsigned)(c - '0') < 10; }

/* Groups are matched from the right. One of '9' may be short or missing. */
static bool groups_match(const char *format, const char *start, const char *end) {
    for (const char *wanted = format + strlen(format); wanted > format; wanted -= wanted > format) {
        size_t n_wanted = 0, n_found = 0;
        for (; wanted > format && wanted[-1] != ','; wanted--) n_wanted++;
        for (; end > start && end[-1] != ','; end--) n_found++;
        if (n_found > n_wanted || (n_found < n_wanted && *wanted == '0')) return false;
        if (wanted > format && end > start) end--;
    }
    return end == start;
}

/* `at` has no spaces. */
static bool read_number(const number_format *format, const char *at, bcj_int128 *out) {
    bool is_bracketed = format->last_sign == BRACKETS && take(&at, "<"), is_negative = is_bracketed;
    read_sign(&at, format->first_sign, &is_negative);
    if (format->starts_with_dollar && !take(&at, "$")) return false;
    const char *start = at;
    at += strspn(at, "0123456789,");
    if (!groups_match(format->whole, start, at)) return false;
    unsigned n_whole = 0, scale = 0;
    for (*out = 0; start < at; start++)
        if (is_digit(*start)) *out = *out * 10 + (*start - '0'), n_whole++;
    if (format->has_point && take(&at, "."))
        for (; is_digit(*at) && scale < format->scale; scale++) *out = *out * 10 + (*at++ - '0');
    read_sign(&at, format->last_sign, &is_negative);
    *out *= bcj_power_of_ten(format->scale - scale) * (is_negative ? -1 : 1);
    return (!is_bracketed || take(&at, ">")) && !*at && n_whole + scale > 0;
}

static bcj_status to_number(bcj_call *call, size_t row) {
    const number_format *format;
    BCJ_TRY(constant_format(call, row, &format));
    bcj_string text = bcj_arg_string(call, 0, row);
    char packed[2 * MAX_FORMAT_BYTES] = "";
    size_t size = 0, i = 0;
    for (; i < text.size && text.data[i] && size + 1 < sizeof packed; i++)
        if (text.data[i] != ' ' && (uint8_t)(text.data[i] - '\t') > '\r' - '\t') packed[size++] = text.data[i];
    bcj_int128 value;
    if (i == text.size && read_number(format, packed, &value)) return bcj_put_integer(call, row, value);
    return bcj_call_fail(call, row, "the text does not match the format");
}

static bcj_status bind_to_number(bcj_binding *binding) {
    number_format format;
    BCJ_TRY(bind_format(binding, &format));
    binding->type = bcj_type_decimal(format.n_whole + format.scale, format.scale);
    return BCJ_OK;
}

typedef struct {
    char text[2 * MAX_FORMAT_BYTES];
    size_t size;
} line;

static char last_of(const line *out) { return (char)(out->size ? out->text[out->size - 1] : 0); }
static void add(line *out, char c) { out->text[out->size++] = c; }

/* A sign stays next to the digits. */
static void add_space(line *out) {
    size_t at = out->size++;
    for (; at && strchr("+-<", out->text[at - 1]); at--) out->text[at] = out->text[at - 1];
    out->text[at] = ' ';
}

static void add_sign(line *out, char sign, bool is_negative) {
    if (sign == 'S' || (sign == MINUS && is_negative)) add(out, is_negative ? '-' : '+');
    else if (sign == MINUS) add(out, ' ');
}

/* Lays a magnitude out in the format's digits, with spaces before it. They are all '#' if it does not fit. */
static void spell_digits(const number_format *format, bcj_decimal value, char *digits) {
    size_t n = format->n_whole + format->scale;
    bcj_int128 scaled, back;
    bool fits = bcj_decimal_rescale(value, (int)format->scale, BCJ_TOWARD_ZERO, &scaled) &&
                scaled < bcj_power_of_ten((unsigned)n) &&
                bcj_decimal_rescale((bcj_decimal){scaled, (int)format->scale}, value.scale, BCJ_TOWARD_ZERO, &back) &&
                back == value.unscaled;
    memset(digits, fits ? ' ' : '#', n);
    for (; fits && n && (scaled || n > format->n_whole); scaled /= 10) digits[--n] = (char)('0' + scaled % 10);
}

static bcj_status to_char(bcj_call *call, size_t row) {
    const number_format *format;
    BCJ_TRY(constant_format(call, row, &format));
    bcj_int128 unscaled = bcj_arg_unscaled(call, 0, row);
    bool is_negative = unscaled < 0;
    char digits[BCJ_MAX_PRECISION];
    spell_digits(format, (bcj_decimal){is_negative ? -unscaled : unscaled, bcj_arg_type(call, 0).scale}, digits);
    const char *next = digits;
    line out = {.size = 0};
    if (format->last_sign == BRACKETS && is_negative) add(&out, '<');
    add_sign(&out, format->first_sign, is_negative);
    if (format->starts_with_dollar) add(&out, '$');
    for (const char *at = format->whole; *at; at++) {
        char c = (char)(*at != ',' ? *next++ : is_digit(last_of(&out)) ? ',' : ' ');
        if (c == ' ' && *at != '0') add_space(&out);
        else add(&out, (char)(c == ' ' ? '0' : c));
    }
    if (format->has_point && last_of(&out) == ' ') out.text[out.size - 1] = '0';
    if (format->has_point) add(&out, format->scale ? '.' : ' ');
    for (unsigned i = 0; i < format->scale; i++) add(&out, *next++);
    add_sign(&out, format->last_sign, is_negative);
    if (format->last_sign == BRACKETS) add(&out, is_negative ? '>' : ' ');
    if (format->last_sign == BRACKETS && !is_negative) add(&out, ' ');
    return bcj_put_copy(call, row, out.text, out.size);
}

static bcj_status bind_bytes_to_char(bcj_binding *binding) {
    bcj_string word;
    BCJ_TRY(bcj_bind_word(binding, 1, &word));
    const char *name = bcj_arena_copy(binding->arena, word.data, word.size);
    if (bcj_name_equal(name, "hex") || bcj_name_equal(name, "base64"))
        return bcj_bind_replace(binding, name, binding->args, 1);
    if (bcj_name_equal(name, "utf-8")) return bcj_bind_replace(binding, "decode", binding->args, 2);
    return bcj_fail_at(binding->err, binding->span, "the format of a BINARY must be 'base64', 'hex' or 'utf-8'");
}

static bcj_status bind_to_char(bcj_binding *binding) {
    bcj_type type = binding->args[0]->type;
    if (bcj_type_is_datetime(type) || type.kind == BCJ_TIME)
        return bcj_bind_replace(binding, "date_format", binding->args, 2);
    if (type.kind == BCJ_BINARY) return bind_bytes_to_char(binding);
    if (type.kind != BCJ_STRING) BCJ_TRY(bcj_bind_letter(binding, 0, 'n'));
    if (!bcj_type_is_exact(type)) {
        bcj_type exact = type.kind == BCJ_FLOAT    ? bcj_type_decimal(14, 7)
                         : type.kind == BCJ_DOUBLE ? bcj_type_decimal(30, 15)
                                                   : bcj_type_decimal(38, 18);
        BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], exact));
    }
    number_format format;
    return bind_format(binding, &format);
}

#define TO_NUMBER .takes = "ss", .bind = bind_to_number, .row = to_number, .can_fail = bcj_always

// clang-format off
static const bcj_function rows[] = {
    {"to_number", "to_number(s, format)",
     "Reads a DECIMAL by a format such as `'S$9,999.00'`: `9` is a digit that may be missing, `0` one that may not, and "
     "`S`, `MI` or `PR` a sign.",
     TO_NUMBER, .hint = "Correct the value or the format, or use try_to_number to get NULL.",
     .condition = "INVALID_FORMAT.MISMATCH_INPUT"},
    {"try_to_number", "try_to_number(s, format)", "The same, with NULL for text that does not match.",
     TO_NUMBER, .nulls_on_failure = true},
    {"to_char", "to_char(x, format)",
     "A number by such a format, with `#` if it does not fit. Also a date or timestamp by a pattern, or a BINARY as "
     "`'hex'`, `'base64'` or `'utf-8'`.",
     .aliases = {"to_varchar"}, .takes = "xs", .gives = BCJ_STRING, .bind = bind_to_char, .row = to_char},
};
// clang-format on

const bcj_function_rows bcj_number_format_functions = {"Casts", rows, BCJ_COUNT(rows)};
