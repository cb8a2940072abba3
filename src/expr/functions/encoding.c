/* Bytes as text, and checksums. */
#include <inttypes.h>
#include <libdeflate.h>

#include "column/text.h"
#include "expr/function.h"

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
    for (size_t i = 0; i < 2 * bytes.size; i++)
        out[i] = "0123456789ABCDEF"[(uint8_t)bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return BCJ_OK;
}

static bcj_status unhex(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    size_t size = (text.size + 1) / 2;
    char *out = memset(bcj_put_new_string(call, row, size), 0, size);
    for (size_t i = 0; i < text.size; i++) {
        char digit = bcj_ascii_lower(text.data[i]), *byte = &out[(i + text.size % 2) / 2];
        if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f')) return bcj_put_null(call, row);
        *byte = (char)(*byte << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10));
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

static bcj_status crc32(bcj_call *call, size_t row) {
    bcj_string bytes = bcj_arg_string(call, 0, row);
    return bcj_put_integer(call, row, libdeflate_crc32(0, bytes.data, bytes.size));
}

// clang-format off
static const bcj_function rows[] = {
    {"hex", "hex(x)", "An integer, or a string's bytes, in hexadecimal.",
     .takes = "x", .gives = BCJ_STRING, .bind = bind_hex, .row = hex},
    {"unhex", "unhex(s)", "The bytes that hexadecimal text stands for; NULL if it is not that.",
     .takes = "s", .gives = BCJ_BINARY, .row = unhex},
    {"bin", "bin(n)", "An integer in binary digits.", .takes = "l", .gives = BCJ_STRING, .row = binary_digits},
    {"base64", "base64(bytes)", "In Base64.", .takes = "y", .gives = BCJ_STRING, .row = base64},
    {"crc32", "crc32(bytes)", "The CRC-32, as a BIGINT.", .takes = "y", .gives = BCJ_BIGINT, .row = crc32},
};
// clang-format on

const bcj_function_rows bcj_encoding_functions = {"Strings", rows, BCJ_COUNT(rows)};
