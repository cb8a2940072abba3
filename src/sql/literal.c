/* Literals and quoted names, read as Spark reads them. */
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "column/calendar.h"
#include "column/text.h"
#include "sql/actions.h"

/* The value of `n` digits in `base`, or -1. The text ends with a quote or a NUL, which stops the reading. */
static int32_t digits_at(const char *at, int n, int base) {
    int64_t value = 0;
    for (int i = 0; i < n; i++) {
        int c = (unsigned char)at[i], letter = (c | ('a' - 'A')) - 'a';
        int digit = c >= '0' && c <= '9' ? c - '0' : letter >= 0 ? letter + 10 : base;
        if (digit >= base) return -1;
        value = value * base + digit;
    }
    return value > INT32_MAX ? -1 : (int32_t)value;
}

/* A character given by its number, just after the backslash; -1 if there is none. Advances *at past it. */
static int32_t numbered_character(const char **at) {
    const char *text = *at;
    int n_digits = *text == 'u' ? 4 : 8;
    if (*text != 'u' && *text != 'U') {
        int32_t code = *text <= '1' ? digits_at(text, 3, 8) : -1;
        if (code >= 0) *at += 3;
        return code;
    }
    int32_t code = digits_at(text + 1, n_digits, 16);
    if (code < 0) return -1;
    *at = text += 1 + n_digits;
    int32_t low = text[0] == '\\' && text[1] == 'u' ? digits_at(text + 2, 4, 16) : -1;
    if (code >> 10 == 0x36 && low >> 10 == 0x37) {
        *at += 6;
        return 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
    }
    return utf8proc_codepoint_valid(code) ? code : '?';
}

static char *unescape(const char **at, char *out) {
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\x1a";
    int32_t code = numbered_character(at);
    if (code >= 0) return out + utf8proc_encode_char(code, (utf8proc_uint8_t *)out);
    char c = *(*at)++;
    const char *known = strchr(letters, c);
    if (c == '%' || c == '_') *out++ = '\\'; /* kept for LIKE */
    if (known) c = meanings[known - letters];
    *out++ = c;
    return out;
}

static bcj_string unquote(bcj_parser *parser, bcj_string quoted, bool has_escapes) {
    char *text = bcj_arena_alloc(parser->arena, quoted.size), *out = text, quote = quoted.data[0];
    for (const char *at = quoted.data + 1, *end = quoted.data + quoted.size - 1; at < end;) {
        char c = *at++;
        if (c == '\\' && has_escapes) out = unescape(&at, out);
        else *out++ = c;
        at += c == quote;
    }
    *out = '\0';
    return (bcj_string){text, (size_t)(out - text)};
}

bcj_string bcj_unquote_string(bcj_parser *parser, bcj_string quoted) {
    bool is_raw = quoted.data[0] == 'r' || quoted.data[0] == 'R';
    return unquote(parser, (bcj_string){quoted.data + is_raw, quoted.size - is_raw}, !is_raw);
}

bcj_string bcj_unquote_name(bcj_parser *parser, bcj_string quoted) { return unquote(parser, quoted, false); }

static bool parse_decimal(bcj_string text, bcj_type *type, bcj_value *value) {
    long precision = 0, scale = 0;
    bool in_fraction = false;
    size_t i = 0;
    for (; i < text.size && text.data[i] != 'e' && text.data[i] != 'E'; i++) {
        char c = text.data[i];
        scale += in_fraction;
        in_fraction |= c == '.';
        precision += c >= '0' && (precision || c != '0');
    }
    long exponent = i < text.size ? strtol(text.data + i + 1, NULL, 10) : 0;
    if (exponent > INT16_MAX || exponent < INT16_MIN) return false;
    scale -= exponent;
    precision = BCJ_MAX(BCJ_MAX(precision - BCJ_MIN(scale, 0), scale), 1);
    if (precision > BCJ_MAX_PRECISION) return false;
    *type = bcj_type_decimal((unsigned)precision, (unsigned)BCJ_MAX(scale, 0));
    return bcj_parse_decimal(text, type->precision, type->scale, &value->integer);
}

static bool parse_integer(bcj_string text, bcj_kind kind, bcj_type *type, bcj_value *value) {
    int64_t integer, greatest = kind == BCJ_BIGINT ? INT64_MAX : (INT64_C(1) << ((8 << (kind - BCJ_TINYINT)) - 1)) - 1;
    if (!bcj_parse_integer(text, &integer) || integer > greatest || integer < -greatest - 1) return false;
    *type = bcj_type_of(kind);
    value->integer = integer;
    return true;
}

static bool parse_real(bcj_string text, bcj_kind kind, bcj_type *type, bcj_value *value) {
    *type = bcj_type_of(kind);
    return bcj_parse_real(text, kind == BCJ_FLOAT, &value->real) && isfinite(value->real);
}

static bool parse_number(const char *text, bcj_type *type, bcj_value *value) {
    bcj_string digits = {text, strspn(text, "0123456789.eE+-")};
    const char *suffix = text + digits.size;
    if (bcj_word_in(suffix, "y")) return parse_integer(digits, BCJ_TINYINT, type, value);
    if (bcj_word_in(suffix, "s")) return parse_integer(digits, BCJ_SMALLINT, type, value);
    if (bcj_word_in(suffix, "l")) return parse_integer(digits, BCJ_BIGINT, type, value);
    if (bcj_word_in(suffix, "f")) return parse_real(digits, BCJ_FLOAT, type, value);
    if (bcj_word_in(suffix, "bd")) return parse_decimal(digits, type, value);
    if (*suffix || strpbrk(text, "eE")) return parse_real(digits, BCJ_DOUBLE, type, value);
    return parse_integer(digits, BCJ_INT, type, value) || parse_integer(digits, BCJ_BIGINT, type, value) ||
           parse_decimal(digits, type, value);
}

const bcj_term *bcj_make_number(bcj_parser *parser, bcj_span span, const char *text) {
    bcj_type type = bcj_type_of(BCJ_INT);
    bcj_value value = {0};
    if (!parse_number(text, &type, &value))
        bcj_parser_fail(parser, span, "the number %.60s is outside its type's range", text);
    return bcj_term_literal(parser->arena, span, type, value);
}

const bcj_term *bcj_make_string(bcj_parser *parser, bcj_span span, bcj_string text) {
    return bcj_term_literal(parser->arena, span, bcj_type_of(BCJ_STRING), (bcj_value){.string = text});
}

const bcj_term *bcj_make_strings(bcj_parser *parser, bcj_span span, bcj_terms pieces) {
    if (pieces.n == 1) return pieces.items[0];
    char *text = bcj_arena_alloc(parser->arena, span.length), *end = text;
    for (uint32_t i = 0; i < pieces.n; i++)
        end = mempcpy(end, pieces.items[i]->value.string.data, pieces.items[i]->value.string.size);
    *end = '\0';
    return bcj_make_string(parser, span, (bcj_string){text, (size_t)(end - text)});
}

const bcj_term *bcj_make_boolean(bcj_parser *parser, bcj_span span, bool value) {
    return bcj_term_literal(parser->arena, span, bcj_type_of(BCJ_BOOLEAN), (bcj_value){.integer = value});
}

static bool parse_hex(bcj_parser *parser, bcj_string text, bcj_value *value) {
    uint8_t *bytes = BCJ_ARENA_NEW(parser->arena, uint8_t, text.size / 2 + 1);
    value->string = (bcj_string){(const char *)bytes, (text.size + 1) / 2};
    for (size_t i = 0; i < text.size; i++) {
        int32_t digit = digits_at(text.data + i, 1, 16);
        if (digit < 0) return false;
        size_t at = (i + text.size % 2) / 2;
        bytes[at] = (uint8_t)(bytes[at] << 4 | digit);
    }
    return true;
}

static bool parse_moment(bcj_string text, bcj_type type, bcj_value *value) {
    bcj_kind kind = type.kind;
    text = bcj_string_trimmed(text);
    int32_t days = 0;
    int64_t ticks = 0;
    bool is_valid = kind == BCJ_DATE   ? bcj_parse_date(text, &days)
                    : kind == BCJ_TIME ? bcj_parse_time(text, &ticks)
                                       : bcj_parse_timestamp(text, type, &ticks);
    value->integer = kind == BCJ_DATE ? days : ticks;
    return is_valid;
}

const bcj_term *bcj_make_typed_literal(bcj_parser *parser, bcj_span span, const char *name, bcj_string text) {
    bcj_type type = bcj_type_of(BCJ_BINARY);
    bcj_value value = {0};
    if (!bcj_word_in(name, "x date time timestamp timestamp_ntz timestamp_ltz")) {
        bcj_error *err = bcj_parser_fail(parser, span, "syntax error: a string cannot follow \"%s\"", name);
        bcj_error_hint(err, "Literals with a type are DATE, TIME, TIMESTAMP, INTERVAL and X. Quote a name with `.");
    } else if (!bcj_word_in(name, "x")) {
        type.kind = bcj_word_in(name, "date") ? BCJ_DATE : bcj_word_in(name, "time") ? BCJ_TIME : BCJ_TIMESTAMP;
        type.zoneless = bcj_word_in(name, "timestamp_ntz");
    }
    bool is_word = bcj_type_is_datetime(type) && bcj_word_in(text.data, "epoch now today tomorrow yesterday");
    if (!is_word && (type.kind == BCJ_BINARY ? !parse_hex(parser, text, &value) : !parse_moment(text, type, &value)))
        bcj_parser_fail(parser, span, "'%.100s' is not a valid %s", text.data, bcj_type_name(type).text);
    const char *unread = is_word || type.kind == BCJ_TIMESTAMP ? text.data : NULL;
    bcj_term *literal = bcj_term_new(parser->arena, BCJ_TERM_LITERAL, span, unread, 0, NULL);
    literal->type = type;
    literal->value = value;
    return literal;
}
