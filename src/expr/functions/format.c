/* Text laid out as by Java's Formatter and DecimalFormat, in the locale of the United States. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "expr/function.h"
#include "expr/functions/utf8.h"

#define MAX_WIDTH 1000000
#define MAX_FRACTION_DIGITS 340

/* The magnitude 0.digits * 10^point, with no zero at the start of the digits. */
typedef struct {
    char digits[BCJ_TEXT_MAX];
    int n_digits, point;
    bool is_negative;
    int beyond; /* whether the exact value is above or below those digits, as a double's may be */
} numeral;

static numeral numeral_of(bcj_type type, bcj_value value) {
    numeral n = {.is_negative = bcj_type_is_real(type) ? signbit(value.real) : value.integer < 0};
    int exponent = -type.scale;
    if (bcj_type_is_real(type)) {
        uint64_t digits;
        bcj_real_digits(value.real, false, &digits, &exponent);
        value.integer = digits;
    }
    if (!value.integer) return n;
    n.n_digits = (int)(bcj_print_decimal(n.digits, value.integer < 0 ? -value.integer : value.integer, 0) - n.digits);
    n.point = n.n_digits + exponent;
    while (n.digits[n.n_digits - 1] == '0') n.n_digits--;
    return n;
}

static char digit_at(const numeral *n, int index) {
    return (char)(index >= 0 && index < n->n_digits ? n->digits[index] : '0');
}

static void round_to(numeral *n, int n_kept, bool is_half_even) {
    if (n_kept >= n->n_digits) return;
    bool goes_up = digit_at(n, n_kept) >= '5';
    if (is_half_even && digit_at(n, n_kept) == '5' && n_kept + 1 == n->n_digits)
        goes_up = n->beyond ? n->beyond > 0 : digit_at(n, n_kept - 1) % 2;
    n->n_digits = BCJ_MAX(n_kept, 0);
    while (n->n_digits && n->digits[n->n_digits - 1] == (goes_up ? '9' : '0')) n->n_digits--;
    if (!goes_up) {
        if (!n->n_digits) n->point = 0;
    } else if (n->n_digits) {
        n->digits[n->n_digits - 1]++;
    } else {
        n->digits[n->n_digits++] = '1';
        n->point++;
    }
}

typedef struct {
    int least_whole, n_fraction, group_size;
    bool shows_point;
} layout;

static void add_numeral(const numeral *n, layout how, bcj_buffer *out) {
    for (int left = BCJ_MAX(n->point, how.least_whole); left > 0; left--) {
        bcj_buffer_add_byte(out, (uint8_t)digit_at(n, n->point - left));
        if (how.group_size && left > 1 && (left - 1) % how.group_size == 0) bcj_buffer_add_byte(out, ',');
    }
    if (how.n_fraction || how.shows_point) bcj_buffer_add_byte(out, '.');
    for (int i = 0; i < how.n_fraction; i++) bcj_buffer_add_byte(out, (uint8_t)digit_at(n, n->point + i));
}

/* %[index$][flags][width][.precision]conversion */
typedef struct {
    bcj_string flags;
    int width, precision; /* negative if there is none */
    char conversion;      /* in lower case */
    size_t zeros_at;      /* where in the result any zeros go that fill it, or 0 */
} specifier;

static bool has_flag(const specifier *s, char flag) { return memchr(s->flags.data, flag, s->flags.size); }

static int take_count(bcj_string *rest) {
    int count = -1;
    for (; rest->size && bcj_digit_value(*rest->data) < 10; *rest = bcj_string_from(*rest, 1))
        count = BCJ_MIN(BCJ_MAX(count, 0) * 10 + *rest->data - '0', MAX_WIDTH + 1);
    return count;
}

static void add_sign(const specifier *s, bool is_negative, bcj_buffer *out) {
    if (is_negative) bcj_buffer_add_byte(out, has_flag(s, '(') ? '(' : '-');
    else if (has_flag(s, '+') || has_flag(s, ' ')) bcj_buffer_add_byte(out, has_flag(s, '+') ? '+' : ' ');
}

static void add_number(specifier *s, bcj_type type, bcj_value value, bcj_buffer *out) {
    bool is_finite = !bcj_type_is_real(type) || isfinite(value.real);
    numeral n = is_finite ? numeral_of(type, value) : (numeral){.is_negative = value.real < 0};
    if (is_finite || !isnan(value.real)) add_sign(s, n.is_negative, out);
    int precision = s->conversion == 'd' ? 0 : s->precision < 0 ? 6 : s->precision;
    bool is_scientific = s->conversion == 'e';
    if (s->conversion == 'g') {
        round_to(&n, precision = BCJ_MAX(precision, 1), false);
        is_scientific = n.n_digits && (n.point < -3 || n.point > precision);
        precision -= is_scientific || !n.n_digits ? 1 : n.point;
    }
    round_to(&n, (is_scientific ? 1 : n.point) + precision, false);
    int exponent = n.n_digits ? n.point - 1 : 0;
    if (is_scientific) n.point = 1;
    if (is_finite) {
        s->zeros_at = out->size + 1;
        add_numeral(&n, (layout){1, precision, has_flag(s, ',') ? 3 : 0, has_flag(s, '#')}, out);
        if (is_scientific) bcj_buffer_printf(out, "e%+03d", exponent);
    } else {
        bcj_buffer_add_text(out, isnan(value.real) ? "NaN" : "Infinity");
    }
    if (n.is_negative && has_flag(s, '(')) bcj_buffer_add_byte(out, ')');
}

/* False if the conversion does not take the type. */
static bool add_converted(specifier *s, bcj_type type, bcj_value value, bcj_buffer *out) {
    size_t start = out->size;
    if (s->conversion == 'b' || s->conversion == 's' || value.is_null) {
        if (s->conversion == 'b')
            bcj_buffer_add_text(out, value.is_null || (type.kind == BCJ_BOOLEAN && !value.integer) ? "false" : "true");
        else if (value.is_null) bcj_buffer_add_text(out, "null");
        else
            bcj_value_print(type.kind >= BCJ_DATE && type.kind < BCJ_INTERVAL ? bcj_type_of(BCJ_BIGINT) : type, value,
                            out);
        if (s->precision >= 0 && !out->failed && out->size > start)
            out->size = start + bcj_skip_chars((bcj_string){(const char *)out->data + start, out->size - start},
                                               (size_t)s->precision);
        return true;
    }
    if (strchr("efg", s->conversion) ? !bcj_type_is_real(type) && type.kind != BCJ_DECIMAL
                                     : !bcj_type_is_integer(type) || s->precision >= 0)
        return false;
    if (s->conversion == 'c') {
        if (value.integer < 0 || value.integer > 0x10ffff) return false;
        bcj_add_char(out, (int32_t)value.integer);
    } else if (s->conversion == 'x' || s->conversion == 'o') {
        if (has_flag(s, '#')) bcj_buffer_add_text(out, s->conversion == 'x' ? "0x" : "0");
        s->zeros_at = out->size + 1;
        uint64_t bits = (uint64_t)value.integer & UINT64_MAX >> (64 - (8 << (type.kind - BCJ_TINYINT)));
        bcj_buffer_printf(out, s->conversion == 'x' ? "%" PRIx64 : "%" PRIo64, bits);
    } else {
        add_number(s, type, value, out);
    }
    return true;
}

static void fill_width(const specifier *s, size_t start, bcj_buffer *out) {
    if (s->width <= 0 || !bcj_buffer_reserve(out, (size_t)s->width)) return;
    size_t n_chars = bcj_count_chars((bcj_string){(const char *)out->data + start, out->size - start});
    if (n_chars >= (size_t)s->width) return;
    bool has_zeros = has_flag(s, '0') && s->zeros_at;
    size_t n = (size_t)s->width - n_chars, at = has_flag(s, '-') ? out->size : has_zeros ? s->zeros_at - 1 : start;
    memmove(out->data + at + n, out->data + at, out->size - at);
    memset(out->data + at, has_zeros ? '0' : ' ', n);
    out->size += n;
}

static bcj_status format_string(bcj_call *call, size_t row) {
    if (bcj_arg_is_null(call, 0, row)) return bcj_put_null(call, row);
    bcj_buffer *out = call->buffer;
    bcj_string rest = bcj_arg_string(call, 0, row);
    for (int arg = 0, n_in_order = 0;;) {
        bcj_string plain = bcj_take_until(&rest, "%");
        bcj_buffer_add(out, plain.data, plain.size);
        if (!bcj_take_mark(&rest, '%')) return bcj_put_buffer(call, row);
        bcj_string after_index = rest;
        int index = take_count(&after_index);
        if (index >= 0 && bcj_take_mark(&after_index, '$')) rest = after_index;
        else index = -1;
        specifier s = {.flags = {rest.data, 0}};
        for (; rest.size && *rest.data && strchr("-#+ 0,(<", *rest.data); rest = bcj_string_from(rest, 1))
            s.flags.size++;
        s.width = take_count(&rest);
        s.precision = bcj_take_mark(&rest, '.') ? take_count(&rest) : -1;
        char letter = (char)(rest.size ? *rest.data : '?');
        if (!letter || !strchr("%nsSbBcCdoxXeEfgG", letter) || BCJ_MAX(s.width, s.precision) > MAX_WIDTH)
            return bcj_call_fail(call, row, "the format has a conversion that is not supported");
        rest = bcj_string_from(rest, 1);
        s.conversion = bcj_ascii_lower(letter);
        size_t start = out->size;
        if (letter == '%' || letter == 'n') {
            bcj_buffer_add_byte(out, letter == 'n' ? '\n' : '%');
        } else {
            if (!has_flag(&s, '<')) arg = index >= 0 ? index : ++n_in_order;
            if (!arg || (uint32_t)arg >= call->expr->n_args)
                return bcj_call_fail(call, row, "the format wants an argument that is missing");
            if (!add_converted(&s, bcj_arg_type(call, (size_t)arg), bcj_arg_value(call, (size_t)arg, row), out))
                return bcj_call_fail(
                    call, row, bcj_arena_printf(call->scratch, "%%%c does not suit argument %d", letter, arg + 1));
        }
        for (size_t i = start; letter != s.conversion && i < out->size; i++)
            out->data[i] = (uint8_t)bcj_ascii_upper((char)out->data[i]);
        fill_width(&s, start, out);
    }
}

/* Spark would print the addresses of these. */
static bcj_status bind_format_string(bcj_binding *binding) {
    for (uint32_t i = 1; i < binding->n_args; i++)
        if (binding->args[i]->type.kind >= BCJ_BINARY) return bcj_bind_refuse(binding);
    return BCJ_OK;
}

/* One side of a pattern such as $#,##0.00;(#). */
typedef struct {
    bcj_string prefix, suffix;
    layout shape;
    int most_fraction, shift;
} number_pattern;

static bcj_string take_affix(bcj_string *rest, number_pattern *pattern, bcj_arena *arena) {
    char *text = bcj_arena_aligned(arena, rest->size, 1);
    size_t size = 0;
    for (bool is_quoted = false; rest->size && (is_quoted || !strchr("#0,.;", *rest->data));) {
        char c = *rest->data;
        *rest = bcj_string_from(*rest, 1);
        if (c == '\'' && !bcj_take_mark(rest, '\'')) is_quoted = !is_quoted;
        else text[size++] = c;
        if (c == '%' && !is_quoted) pattern->shift = 2;
    }
    return (bcj_string){text, size};
}

static bool take_pattern(bcj_string *rest, bcj_arena *arena, number_pattern *out) {
    *out = (number_pattern){0};
    out->prefix = take_affix(rest, out, arena);
    int n_whole = 0, last_comma = -1;
    bool has_point = false;
    for (; rest->size && *rest->data && strchr("#0,.", *rest->data); *rest = bcj_string_from(*rest, 1)) {
        char c = *rest->data;
        if (has_point ? c == ',' || c == '.' : c == '#' && out->shape.least_whole) return false;
        if (c == '.') has_point = true;
        else if (c == ',') last_comma = n_whole;
        else if (has_point) out->most_fraction++, out->shape.n_fraction += c == '0';
        else n_whole++, out->shape.least_whole += c == '0';
    }
    /* With no 0 at all, the # nearest the point counts as one. */
    if (has_point && !out->shape.least_whole && !out->shape.n_fraction)
        *(n_whole ? &out->shape.least_whole : &out->shape.n_fraction) = 1;
    out->shape.group_size = last_comma < 0 ? 0 : n_whole - last_comma;
    out->shape.shows_point = has_point && !out->most_fraction;
    if (bcj_take_mark(rest, 'E')) return false;
    out->suffix = take_affix(rest, out, arena);
    return !rest->size || bcj_take_mark(rest, ';');
}

/* A tie in a double's shortest digits is settled by its exact value. */
static int side_of_exact(double real, const numeral *n) {
    char text[BCJ_TEXT_MAX];
    snprintf(text, sizeof text, "%.40e", fabs(real));
    if (text[n->n_digits == 1 ? 0 : n->n_digits] != '5') return -1;
    return text[n->n_digits + 1 + (int)strspn(text + n->n_digits + 1, "0")] != 'e';
}

static bcj_status format_number(bcj_call *call, size_t row) {
    number_pattern pattern = {.shape = {1, 0, 3, false}}, negative = {0};
    bool has_negative = false;
    if (call->args[1].layout != BCJ_LAYOUT_BYTES) {
        if (bcj_arg_integer(call, 1, row) < 0) return bcj_put_null(call, row);
        pattern.most_fraction = pattern.shape.n_fraction =
            (int)BCJ_MIN(bcj_arg_integer(call, 1, row), MAX_FRACTION_DIGITS);
    } else if (bcj_arg_string(call, 1, row).size) {
        bcj_string rest = bcj_arg_string(call, 1, row);
        if (!take_pattern(&rest, call->scratch, &pattern) ||
            ((has_negative = rest.size) && !take_pattern(&rest, call->scratch, &negative)))
            return bcj_call_fail(call, row, "the pattern is malformed, or has an exponent");
    }
    bcj_type type = bcj_arg_type(call, 0);
    bcj_value value = bcj_arg_value(call, 0, row);
    bool is_real = bcj_type_is_real(type);
    if (is_real && isnan(value.real)) return bcj_put_copy(call, row, "NaN", 3);
    if (is_real && pattern.shift) value.real *= 100;
    bool is_infinite = is_real && isinf(value.real);
    numeral n = is_infinite ? (numeral){.is_negative = value.real < 0} : numeral_of(type, value);
    if (!is_real && n.n_digits) n.point += pattern.shift;
    int n_kept = n.point + pattern.most_fraction;
    if (is_real && n_kept + 1 == n.n_digits && digit_at(&n, n_kept) == '5') n.beyond = side_of_exact(value.real, &n);
    round_to(&n, n_kept, true);
    pattern.shape.n_fraction = BCJ_MAX(pattern.shape.n_fraction, n.n_digits - n.point);
    if (!pattern.shape.n_fraction) pattern.shape.least_whole = BCJ_MAX(pattern.shape.least_whole, 1);
    const number_pattern *affixes = n.is_negative && has_negative ? &negative : &pattern;
    if (n.is_negative && !has_negative) bcj_buffer_add_byte(call->buffer, '-');
    bcj_buffer_add(call->buffer, affixes->prefix.data, affixes->prefix.size);
    if (is_infinite) bcj_buffer_add_text(call->buffer, "\xe2\x88\x9e");
    else add_numeral(&n, pattern.shape, call->buffer);
    bcj_buffer_add(call->buffer, affixes->suffix.data, affixes->suffix.size);
    return bcj_put_buffer(call, row);
}

static bcj_status bind_format_number(bcj_binding *binding) {
    return binding->args[1]->type.kind == BCJ_STRING ? BCJ_OK : bcj_bind_letter(binding, 1, 'i');
}

static bool has_pattern(const bcj_expr *call) { return call->args[1]->type.kind == BCJ_STRING; }

// clang-format off
static const bcj_function rows[] = {
    {"format_number", "format_number(x, digits or pattern)",
     "With commas, rounded half to even: `1,234.50`. A pattern is Java's, such as `'#,##0.0#'`, without an exponent.",
     .takes = "nx", .gives = BCJ_STRING, .bind = bind_format_number, .row = format_number, .can_fail = has_pattern},
    {"format_string", "format_string(format, x, ...)",
     "As Java's `String.format`, with `%s`, `%d`, `%f`, `%e`, `%g`, `%x`, `%o`, `%c` and `%b`.",
     .aliases = {"printf"}, .takes = "s?x*", .bind = bind_format_string, .row = format_string, .sees_nulls = true,
     .can_fail = bcj_always},
};
// clang-format on

const bcj_function_rows bcj_format_functions = {"Strings", rows, BCJ_COUNT(rows)};
