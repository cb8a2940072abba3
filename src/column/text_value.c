/* Values of any type in the spellings of CSV and JSON Lines. */
#include <math.h>

#include "column/interval.h"
#include "column/nested.h"
#include "column/text.h"
#include "column/zone.h"

char *bcj_print_fixed(char *out, const bcj_type *type, bcj_value value) {
    switch (type->kind) {
    case BCJ_VOID:
    case BCJ_BOOLEAN: return stpcpy(out, value.integer ? "true" : "false");
    case BCJ_FLOAT:
    case BCJ_DOUBLE: return bcj_print_real(out, value.real, type->kind == BCJ_FLOAT);
    case BCJ_DECIMAL: return bcj_print_decimal(out, value.integer, type->scale);
    case BCJ_DATE: return bcj_print_date(out, (int32_t)value.integer);
    case BCJ_TIME: return bcj_print_time(out, (int64_t)value.integer);
    case BCJ_TIMESTAMP:
    case BCJ_TIMESTAMP_NS: {
        int64_t per_second = bcj_ticks_per_second(*type);
        return bcj_print_timestamp(out, bcj_zone_to_local(type->zone, (int64_t)value.integer, per_second), per_second);
    }
    default: return bcj_print_integer(out, (int64_t)value.integer);
    }
}

static void add_base64(bcj_string bytes, bcj_buffer *out) {
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *at = bcj_buffer_extend(out, bcj_divide_up(bytes.size, 3) * 4);
    for (size_t from = 0; at && from < bytes.size; from += 3) {
        size_t n = BCJ_MIN(bytes.size - from, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < n; i++) group |= (uint32_t)(uint8_t)bytes.data[from + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++) *at++ = i <= n ? alphabet[group >> (18 - 6 * i) & 63] : '=';
    }
}

void bcj_value_print(bcj_type type, bcj_value value, bcj_buffer *out) {
    char text[BCJ_TEXT_MAX];
    if (value.is_null) bcj_buffer_add_text(out, "NULL");
    else if (bcj_type_is_nested(type)) bcj_value_print_json(type, value, out);
    else if (type.kind == BCJ_STRING) bcj_buffer_add(out, value.string.data, value.string.size);
    else if (type.kind == BCJ_BINARY) add_base64(value.string, out);
    else if (bcj_type_is_interval(type)) bcj_interval_print(type, value.integer, out);
    else bcj_buffer_add(out, text, (size_t)(bcj_print_fixed(text, &type, value) - text));
}

static void add_escaped(const uint8_t *text, size_t size, bcj_buffer *out) {
    static const char named[] = "\"\\\n\r\t\b\f", letters[] = "\"\\nrtbf";
    size_t done = 0;
    for (size_t i = 0; i < size; i++) {
        if (BCJ_LIKELY(text[i] >= ' ' && text[i] != '"' && text[i] != '\\')) continue;
        bcj_buffer_add(out, text + done, i - done);
        done = i + 1;
        const char *name = memchr(named, text[i], sizeof named - 1);
        if (name) bcj_buffer_add(out, (char[]){'\\', letters[name - named]}, 2);
        else bcj_buffer_printf(out, "\\u%04X", text[i]);
    }
    bcj_buffer_add(out, text + done, size - done);
}

/* JSON is UTF-8, so any other byte becomes the replacement character. */
static void add_json_string(bcj_string text, bcj_buffer *out) {
    bcj_buffer_add_byte(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t n_valid = bcj_utf8_valid_prefix(text.data + at, text.size - at);
        if (n_valid) add_escaped((const uint8_t *)text.data + at, n_valid, out);
        else bcj_buffer_add_text(out, "\xef\xbf\xbd");
        at += BCJ_MAX(n_valid, 1);
    }
    bcj_buffer_add_byte(out, '"');
}

static void add_json_items(bcj_type type, bcj_string items, bcj_buffer *out) {
    bcj_buffer_add_byte(out, type.kind == BCJ_STRUCT ? '{' : '[');
    for (size_t i = 0; type.n_fields; i++) {
        const bcj_field *field = &type.fields[i % type.n_fields];
        bcj_value item;
        if (!bcj_nested_next(&items, bcj_type_layout(field->type), &item)) break;
        if (i) bcj_buffer_add_byte(out, ',');
        if (type.kind == BCJ_MAP && i % 2 == 0) bcj_buffer_add_byte(out, '[');
        if (type.kind == BCJ_STRUCT) {
            add_json_string((bcj_string){field->name, strlen(field->name)}, out);
            bcj_buffer_add_byte(out, ':');
        }
        bcj_value_print_json(field->type, item, out);
        if (type.kind == BCJ_MAP && i % 2 == 1) bcj_buffer_add_byte(out, ']');
    }
    bcj_buffer_add_byte(out, type.kind == BCJ_STRUCT ? '}' : ']');
}

void bcj_value_print_json(bcj_type type, bcj_value value, bcj_buffer *out) {
    if (value.is_null) bcj_buffer_add_text(out, "null");
    else if (bcj_type_is_nested(type)) add_json_items(type, value.string, out);
    else if (type.kind == BCJ_STRING) add_json_string(value.string, out);
    else {
        bool is_quoted = bcj_type_is_real(type) ? !isfinite(value.real) : type.kind >= BCJ_DECIMAL;
        if (is_quoted) bcj_buffer_add_byte(out, '"');
        bcj_value_print(type, value, out);
        if (is_quoted) bcj_buffer_add_byte(out, '"');
    }
}
