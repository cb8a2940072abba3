/* Bytes and integers as digits, and back. */
#include <inttypes.h>

#include "column/json_value.h"
#include "expr/function.h"
#include "expr/functions/utf8.h"

#define MAX_BASE 36

static bcj_status bind_hex(bcj_binding *binding) {
    return bcj_bind_letter(binding, 0, bcj_type_is_number(binding->args[0]->type) ? 'l' : 'y');
}

static bcj_status hex(bcj_call *call, size_t row) {
    if (call->args[0].layout != BCJ_LAYOUT_BYTES) {
        bcj_buffer_printf(call->buffer, "%" PRIX64, (uint64_t)bcj_arg_integer(call, 0, row));
        return bcj_put_buffer(call, row);
    }
    bcj_string bytes = bcj_arg_string(call, 0, row);
    char *out = bcj_put_new_string(call, row, 2 * bytes.size);
    for (size_t i = 0; i < 2 * bytes.size; i++) out[i] = BCJ_DIGITS[(uint8_t)bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return BCJ_OK;
}

/* The variant is set for to_binary, where malformed text is a failure. */
static bcj_status unhex(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    size_t size = (text.size + 1) / 2;
    char *out = memset(bcj_put_new_string(call, row, size), 0, size);
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = bcj_digit_value(text.data[i]);
        if (digit >= 16)
            return call->variant ? bcj_call_fail(call, row, "this is not hexadecimal") : bcj_put_null(call, row);
        char *byte = &out[(i + text.size % 2) / 2];
        *byte = (char)((unsigned)*byte << 4 | digit);
    }
    return BCJ_OK;
}

static bcj_status binary_digits(bcj_call *call, size_t row) {
    uint64_t bits = (uint64_t)bcj_arg_integer(call, 0, row);
    size_t n = bcj_bit_width(bits | 1);
    char *out = bcj_put_new_string(call, row, n);
    for (size_t i = 0; i < n; i++) out[i] = (char)('0' + (bits >> (n - 1 - i) & 1));
    return BCJ_OK;
}

/* In MIME's lines of 76 characters, as Spark has it. */
static bcj_status base64(bcj_call *call, size_t row) {
    enum { LINE_BYTES = 57 };
    bcj_string bytes = bcj_arg_string(call, 0, row);
    for (size_t at = 0; at < bytes.size; at += LINE_BYTES) {
        bcj_value line = {.string = {bytes.data + at, BCJ_MIN(bytes.size - at, LINE_BYTES)}};
        if (at) bcj_buffer_add_text(call->buffer, "\r\n");
        bcj_value_print(bcj_type_of(BCJ_BINARY), line, call->buffer);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status unbase64(bcj_call *call, size_t row) {
    if (!bcj_base64_decode(bcj_arg_string(call, 0, row), !call->variant, call->buffer))
        return bcj_call_fail(call, row, "this is not Base64");
    return bcj_put_buffer(call, row);
}

#define TO_BINARY(each)                                                                                                \
    {                                                                                                                  \
        .name = "to_binary", .row = (each), .variant = true, .can_fail = bcj_always,                                   \
        .condition = "CONVERSION_INVALID_INPUT",                                                                       \
        .hint = "Correct the value or the format, or use try_to_binary to get NULL."                                   \
    }

static bcj_status bind_to_binary(bcj_binding *binding) {
    static const bcj_function from_hex = TO_BINARY(unhex), from_base64 = TO_BINARY(unbase64);
    bcj_string format = {"hex", 3};
    if (binding->n_args == 2 && binding->args[1]->value.is_null) return BCJ_OK;
    if (binding->n_args == 2) BCJ_TRY(bcj_bind_word(binding, 1, &format));
    if (bcj_is_keyword(format, "utf-8") || bcj_is_keyword(format, "utf8"))
        return bcj_bind_replace(binding, "binary", binding->args, 1);
    binding->nulls_on_failure = binding->function->nulls_on_failure;
    if (bcj_is_keyword(format, "hex")) binding->function = &from_hex;
    else if (bcj_is_keyword(format, "base64")) binding->function = &from_base64;
    else if (binding->nulls_on_failure) binding->replacement = bcj_expr_null(binding->arena, binding->type);
    else return bcj_fail_at(binding->err, binding->span, "the format of \"to_binary\" must be hex, base64 or utf-8");
    return BCJ_OK;
}

/* The number is 64 bits without a sign, unless the new base is negative. It ends at the first byte that is no digit. */
static bcj_status convert_base(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    int64_t from = bcj_arg_integer(call, 1, row), signed_to = bcj_arg_integer(call, 2, row);
    uint64_t to = (uint64_t)(signed_to < 0 ? -signed_to : signed_to), n = 0;
    while (text.size && *text.data == ' ') text = bcj_string_from(text, 1);
    if (!text.size || from < 2 || from > MAX_BASE || to < 2 || to > MAX_BASE) return bcj_put_null(call, row);
    bool is_negative = *text.data == '-';
    for (size_t at = is_negative; at < text.size && bcj_digit_value(text.data[at]) < from; at++) {
        if (!__builtin_mul_overflow(n, (uint64_t)from, &n) &&
            !__builtin_add_overflow(n, bcj_digit_value(text.data[at]), &n))
            continue;
        if (!call->expr->settings.is_lenient) return bcj_call_fail(call, row, "the number overflows 64 bits");
        n = UINT64_MAX;
    }
    if (signed_to > 0 && is_negative) n = n > INT64_MAX ? UINT64_MAX : -n;
    if (signed_to < 0 && n > INT64_MAX) {
        n = -n;
        is_negative = true;
    }
    char digits[BCJ_TEXT_MAX + 1], *end = digits + sizeof digits, *at = end;
    do *--at = BCJ_DIGITS[n % to];
    while (n /= to);
    if (is_negative && signed_to < 0) *--at = '-';
    return bcj_put_copy(call, row, at, (size_t)(end - at));
}

static bcj_status luhn_check(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = bcj_digit_value(text.data[text.size - 1 - i]);
        if (digit > 9) return bcj_put_integer(call, row, false);
        sum += i % 2 ? digit * 2 % 10 + digit / 5 : digit;
    }
    return bcj_put_integer(call, row, text.size && sum % 10 == 0);
}

// clang-format off
static const bcj_function rows[] = {
    {"hex", "hex(x)", "An integer, or a string's bytes, in hexadecimal.",
     .takes = "x", .gives = BCJ_STRING, .bind = bind_hex, .row = hex},
    {"unhex", "unhex(s)", "The bytes that hexadecimal text stands for; NULL if it is not that.",
     .takes = "s", .gives = BCJ_BINARY, .row = unhex},
    {"bin", "bin(n)", "An integer in binary digits.", .takes = "l", .gives = BCJ_STRING, .row = binary_digits},
    {"base64", "base64(bytes)", "In Base64.", .takes = "y", .gives = BCJ_STRING, .row = base64},
    {"unbase64", "unbase64(s)", "The bytes that Base64 text stands for. Other characters are skipped.",
     .takes = "s", .gives = BCJ_BINARY, .row = unbase64, .can_fail = bcj_always},
    {"to_binary", "to_binary(s[, format])", "The bytes of text in `hex`, the default, `base64` or `utf-8`.",
     .takes = "s?s", .gives = BCJ_BINARY, .bind = bind_to_binary},
    {"try_to_binary", "try_to_binary(s[, format])", "The same, with NULL for malformed text.",
     .takes = "s?s", .gives = BCJ_BINARY, .bind = bind_to_binary, .nulls_on_failure = true},
    {"conv", "conv(digits, from, to)",
     "A number of 64 bits from one base to another, 2 to 36. It has a sign only if `to` is negative.",
     .takes = "sii", .row = convert_base, .can_fail = bcj_always, .condition = "ARITHMETIC_OVERFLOW"},
    {"luhn_check", "luhn_check(digits)", "Whether the last digit is the right Luhn check digit.",
     .takes = "s", .gives = BCJ_BOOLEAN, .row = luhn_check},
};
// clang-format on

const bcj_function_rows bcj_encoding_functions = {"Encodings", rows, BCJ_COUNT(rows)};
