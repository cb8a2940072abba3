/* Text in other encodings than UTF-8, and text that is not well formed. */
#include "expr/function.h"
#include "expr/functions/utf8.h"

#define BYTE_ORDER_MARK 0xfeff
#define MALFORMED_CODING "MALFORMED_CHARACTER_CODING"

typedef struct {
    const char *name;
    uint8_t unit_size; /* 0 for UTF-8 */
    int32_t last_code;
    bool is_little_endian, reads_mark, writes_mark;
} charset;

static const charset charsets[] = {
    {"utf-8", 0, 0x10ffff, false, false, false},    {"us-ascii", 1, 0x7f, false, false, false},
    {"iso-8859-1", 1, 0xff, false, false, false},   {"utf-16", 2, 0x10ffff, false, true, true},
    {"utf-16be", 2, 0x10ffff, false, false, false}, {"utf-16le", 2, 0x10ffff, true, false, false},
    {"utf-32", 4, 0x10ffff, false, true, false},
};

static bcj_status find_charset(bcj_call *call, size_t row, charset *out) {
    bcj_string name = bcj_arg_string(call, 1, row);
    for (size_t i = 0; i < BCJ_COUNT(charsets); i++) {
        *out = charsets[i];
        if (bcj_is_keyword(name, out->name)) return BCJ_OK;
    }
    return bcj_call_fail_as(call, row, "INVALID_PARAMETER_VALUE.CHARSET",
                            "the charset must be US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE or UTF-32");
}

static bool is_well_formed(bcj_string text) { return bcj_utf8_valid_prefix(text.data, text.size) == text.size; }

static void add_unit(charset set, uint32_t unit, bcj_buffer *out) {
    for (unsigned i = 0; i < set.unit_size; i++)
        bcj_buffer_add_byte(out, (uint8_t)(unit >> 8 * (set.is_little_endian ? i : set.unit_size - 1 - i)));
}

static bcj_status encode(bcj_call *call, size_t row) {
    charset set;
    BCJ_TRY(find_charset(call, row, &set));
    bcj_string text = bcj_well_formed(bcj_arg_string(call, 0, row), call->scratch);
    if (!set.unit_size) return bcj_put_string(call, row, text);
    if (set.writes_mark && text.size) add_unit(set, BYTE_ORDER_MARK, call->buffer);
    for (size_t at = 0; at < text.size; at = bcj_char_end(text, at)) {
        int32_t code = bcj_char_code(bcj_char_at(text, at));
        if (code > set.last_code) return bcj_call_fail(call, row, "the charset lacks one of the characters");
        bool is_pair = set.unit_size == 2 && code > 0xffff;
        if (is_pair) add_unit(set, 0xd800 | (uint32_t)(code - 0x10000) >> 10, call->buffer);
        add_unit(set, (uint32_t)(is_pair ? 0xdc00 | (code & 0x3ff) : code), call->buffer);
    }
    return bcj_put_buffer(call, row);
}

/* Negative if the bytes end first. */
static int64_t take_unit(charset set, bcj_string *bytes) {
    if (bytes->size < set.unit_size) return -1;
    int64_t unit = 0;
    for (unsigned i = 0; i < set.unit_size; i++)
        unit = unit << 8 | (uint8_t)bytes->data[set.is_little_endian ? set.unit_size - 1 - i : i];
    *bytes = bcj_string_from(*bytes, set.unit_size);
    return unit;
}

static bcj_status decode(bcj_call *call, size_t row) {
    charset set;
    BCJ_TRY(find_charset(call, row, &set));
    bcj_string bytes = bcj_arg_string(call, 0, row);
    if (!set.unit_size && is_well_formed(bytes)) return bcj_put_string(call, row, bytes);
    for (size_t order = 0; set.reads_mark && order < 2; order++) {
        bcj_string rest = bytes;
        charset marked = {.unit_size = set.unit_size, .last_code = set.last_code, .is_little_endian = order};
        if (take_unit(marked, &rest) != BYTE_ORDER_MARK) continue;
        set = marked;
        bytes = rest;
    }
    while (bytes.size) {
        int64_t code = set.unit_size ? take_unit(set, &bytes) : -1;
        if (set.unit_size == 2 && code >> 10 == 0xd800 >> 10) {
            int64_t low = take_unit(set, &bytes);
            code = low >> 10 == 0xdc00 >> 10 ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : -1;
        }
        if (code < 0 || code > set.last_code || code >> 11 == 0xd800 >> 11)
            return bcj_call_fail(call, row, "the bytes are malformed in that charset");
        bcj_add_char(call->buffer, (int32_t)code);
    }
    return bcj_put_buffer(call, row);
}

/* With more than two arguments it is a CASE in which NULL matches NULL. */
static bcj_status bind_decode(bcj_binding *binding) {
    if (binding->n_args == 2) {
        BCJ_TRY(bcj_bind_letter(binding, 0, 'y'));
        return bcj_bind_letter(binding, 1, 's');
    }
    for (uint32_t i = 1; i + 1 < binding->n_args; i += 2)
        BCJ_TRY(bcj_bind_call(binding, "<=>", (const bcj_expr *[]){binding->args[0], binding->args[i]}, 2,
                              &binding->args[i]));
    return bcj_bind_replace(binding, "case", binding->args + 1, binding->n_args - 1);
}

static bcj_status check(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row, is_well_formed(bcj_arg_string(call, 0, row)));
}

static bcj_status mend(bcj_call *call, size_t row) {
    return bcj_put_string(call, row, bcj_well_formed(bcj_arg_string(call, 0, row), call->scratch));
}

static bcj_status validate(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    return is_well_formed(text) ? bcj_put_string(call, row, text) : bcj_call_fail(call, row, "this is not UTF-8");
}

// clang-format off
static const bcj_function rows[] = {
    {"encode", "encode(s, charset)",
     "The bytes in `US-ASCII`, `ISO-8859-1`, `UTF-8`, `UTF-16`, `UTF-16BE`, `UTF-16LE` or `UTF-32`.",
     .takes = "ss", .gives = BCJ_BINARY, .row = encode, .can_fail = bcj_always, .condition = MALFORMED_CODING},
    {"decode", "decode(bytes, charset), decode(x, a, result, ...[, other])",
     "The text of such bytes. In the longer form, the result after the first `a` that is `<=> x`.",
     .takes = "xx*", .gives = BCJ_STRING, .bind = bind_decode, .row = decode, .can_fail = bcj_always,
     .condition = MALFORMED_CODING},
    {"is_valid_utf8", "is_valid_utf8(s)", "Whether it is well-formed UTF-8.", .takes = "s", .gives = BCJ_BOOLEAN, .row = check},
    {"make_valid_utf8", "make_valid_utf8(s)", "With U+FFFD for what is not.", .takes = "s", .row = mend},
    {"validate_utf8", "validate_utf8(s)", "`s`, or an error if it is malformed.",
     .takes = "s", .row = validate, .can_fail = bcj_always, .condition = "INVALID_UTF8_STRING"},
    {"try_validate_utf8", "try_validate_utf8(s)", "`s`, or NULL if it is malformed.",
     .takes = "s", .row = validate, .nulls_on_failure = true},
};
// clang-format on

const bcj_function_rows bcj_charset_functions = {"Encodings", rows, BCJ_COUNT(rows)};
