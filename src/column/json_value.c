#include "column/json_value.h"

#include <math.h>

#include "base/hash.h"
#include "column/calendar.h"
#include "column/nested.h"
#include "column/text.h"

static bool is_time(bcj_type type) { return type.kind >= BCJ_DATE && type.kind <= BCJ_INTERVAL; }

static uint32_t *place_of(const bcj_json_target *target, bcj_string name) {
    for (uint64_t at = bcj_hash_bytes(name.data, name.size);; at++) {
        uint32_t *place = &target->by_hash[at & target->hash_mask];
        if (!*place || bcj_string_equal(target->fields[*place - 1].name, name)) return place;
    }
}

void bcj_json_target_init(bcj_json_target *target, bcj_type type, bcj_arena *arena) {
    *target = (bcj_json_target){.type = type, .fields = BCJ_ARENA_NEW(arena, bcj_json_target, type.n_fields)};
    for (uint32_t i = 0; i < type.n_fields; i++) bcj_json_target_init(&target->fields[i], type.fields[i].type, arena);
    if (type.kind != BCJ_STRUCT) return;
    target->members = BCJ_ARENA_NEW(arena, const bcj_json_node *, type.n_fields);
    target->order = BCJ_ARENA_NEW(arena, uint32_t, type.n_fields);
    target->hash_mask = (4U << bcj_bit_width(type.n_fields)) - 1;
    target->by_hash = BCJ_ARENA_NEW(arena, uint32_t, (size_t)target->hash_mask + 1);
    for (uint32_t i = 0; i < type.n_fields; i++) {
        target->fields[i].name = (bcj_string){type.fields[i].name, strlen(type.fields[i].name)};
        *place_of(target, target->fields[i].name) = i + 1;
    }
}

void bcj_json_match(bcj_json_converter *converter, bcj_json_target *target, const bcj_json_node *object) {
    for (uint32_t i = 0; i < target->type.n_fields; i++) target->members[i] = NULL;
    uint32_t *expected = target->order, *end = expected + target->type.n_fields;
    BCJ_JSON_EACH_KEY(key, object) {
        bcj_string name = bcj_json_string(key, &converter->room);
        bool is_expected = expected < end && bcj_string_equal(target->fields[*expected].name, name);
        uint32_t number = is_expected ? *expected + 1 : *place_of(target, name);
        converter->has_other_keys |= !number;
        if (number) target->members[number - 1] = key + 1;
        if (number && expected < end) *expected++ = number - 1;
    }
}

bool bcj_base64_decode(bcj_string text, bool skips_junk, bcj_buffer *out) {
    uint32_t bits = 0, n_bits = 0, n_pads = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned c = (uint8_t)text.data[i];
        int digit = (int)(c - 'A' < 26 ? c - 'A' : c - 'a' < 26 ? c - 'a' + 26 : c - '0' < 10 ? c - '0' + 52 : -1U);
        if (c == '+' || c == '/') digit = c == '+' ? 62 : 63;
        n_pads += c == '=';
        if (digit < 0 ? c > ' ' && c != '=' && !skips_junk : n_pads > 0) return false;
        if (digit < 0) continue;
        bits = bits << 6 | (uint32_t)digit;
        if ((n_bits += 6) >= 8) bcj_buffer_add_byte(out, (uint8_t)(bits >> (n_bits -= 8)));
    }
    return n_bits < 6 && (!n_pads || (n_bits && n_pads >= n_bits / 2));
}

static bool to_integer(bcj_type type, const bcj_json_node *node, bcj_value *out) {
    static const int64_t limits[] = {
        [BCJ_TINYINT] = INT8_MAX, [BCJ_SMALLINT] = INT16_MAX, [BCJ_INT] = INT32_MAX, [BCJ_BIGINT] = INT64_MAX};
    int64_t integer;
    if (node->kind != BCJ_JSON_INTEGER || !bcj_parse_integer(node->text, &integer)) return false;
    out->integer = integer;
    return integer <= limits[type.kind] && integer >= -limits[type.kind] - 1;
}

/* A decimal in a string may have commas between its thousands. */
static bool to_decimal(bcj_json_converter *converter, bcj_type type, const bcj_json_node *node, bcj_value *out) {
    if (node->kind != BCJ_JSON_STRING && node->kind != BCJ_JSON_INTEGER && node->kind != BCJ_JSON_REAL) return false;
    if (bcj_parse_decimal(node->text, type.precision, type.scale, &out->integer)) return true;
    bcj_buffer *digits = &converter->room;
    digits->size = 0;
    for (size_t i = 0; i < node->text.size; i++)
        if (node->text.data[i] != ',') bcj_buffer_add(digits, &node->text.data[i], 1);
    return digits->size && bcj_parse_decimal((bcj_string){(const char *)digits->data, digits->size}, type.precision,
                                             type.scale, &out->integer);
}

static bool to_time(bcj_json_converter *converter, bcj_type type, const bcj_json_node *node, bcj_value *out) {
    if (node->kind == BCJ_JSON_STRING) {
        bcj_string text = bcj_json_string(node, &converter->room);
        return text.size && converter->times.parse(converter->times.context, type, text, out);
    }
    if (type.kind != BCJ_TIMESTAMP || type.zoneless || !to_integer(bcj_type_of(BCJ_BIGINT), node, out)) return false;
    out->integer *= BCJ_MICROS_PER_SECOND;
    return out->integer == (int64_t)out->integer;
}

static bool to_fixed(bcj_json_converter *converter, bcj_type type, const bcj_json_node *node, bcj_value *out) {
    *out = (bcj_value){0};
    if (bcj_type_is_integer(type)) return to_integer(type, node, out);
    if (type.kind == BCJ_DECIMAL) return to_decimal(converter, type, node, out);
    if (is_time(type)) return to_time(converter, type, node, out);
    if (bcj_type_is_real(type)) {
        bool is_number = node->kind == BCJ_JSON_STRING ? bcj_json_is_not_finite(node->text)
                                                       : node->kind >= BCJ_JSON_INTEGER && node->kind < BCJ_JSON_STRING;
        if (is_number) out->real = bcj_json_real(node, type.kind == BCJ_FLOAT);
        return is_number;
    }
    out->integer = node->kind == BCJ_JSON_TRUE;
    out->is_null = type.kind == BCJ_VOID;
    return node->kind == BCJ_JSON_TRUE || node->kind == BCJ_JSON_FALSE || out->is_null;
}

static bcj_json_outcome add_item(bcj_json_converter *converter, bcj_json_target *target, const bcj_json_node *node,
                                 bcj_buffer *out);

static bcj_json_outcome add_bytes(bcj_json_converter *converter, bcj_json_target *target, const bcj_json_node *node,
                                  bcj_buffer *out) {
    bcj_kind kind = target->type.kind;
    bcj_json_outcome worst = BCJ_JSON_CONVERTED;
    if (kind == BCJ_STRING) {
        if (node->kind == BCJ_JSON_STRING) bcj_json_add_string(node, out);
        else if (converter->keeps_spelling) bcj_buffer_add(out, node->text.data, node->text.size);
        else bcj_json_add_compact(node, out);
    } else if (node->kind != (kind == BCJ_BINARY ? BCJ_JSON_STRING
                              : kind == BCJ_LIST ? BCJ_JSON_ARRAY
                                                 : BCJ_JSON_OBJECT)) {
        worst = BCJ_JSON_MISMATCH;
    } else if (kind == BCJ_BINARY) {
        if (!bcj_base64_decode(bcj_json_string(node, &converter->room), false, out)) worst = BCJ_JSON_MISMATCH;
    } else if (kind == BCJ_STRUCT) {
        bcj_json_match(converter, target, node);
        for (uint32_t i = 0; i < target->type.n_fields; i++)
            if (add_item(converter, &target->fields[i], target->members[i], out)) worst = BCJ_JSON_PARTLY_CONVERTED;
    } else {
        size_t side = 0;
        BCJ_JSON_EACH_ELEMENT(item, node) {
            bcj_json_outcome outcome = add_item(converter, &target->fields[side], item, out);
            worst = BCJ_MAX(worst, outcome);
            side ^= kind == BCJ_MAP;
        }
    }
    return worst;
}

static bcj_json_outcome add_item(bcj_json_converter *converter, bcj_json_target *target, const bcj_json_node *node,
                                 bcj_buffer *out) {
    bcj_layout layout = bcj_type_layout(target->type);
    bcj_value value = {.is_null = true};
    bcj_json_outcome outcome = BCJ_JSON_CONVERTED;
    if (layout != BCJ_LAYOUT_BYTES) {
        outcome = bcj_json_convert(converter, target, node, NULL, &value);
    } else if (node && node->kind != BCJ_JSON_NULL) {
        size_t start = out->size, mark = bcj_nested_begin(out);
        outcome = add_bytes(converter, target, node, out);
        bcj_nested_end(out, mark);
        if (outcome != BCJ_JSON_MISMATCH) return outcome;
        out->size = start;
    }
    bcj_nested_add(out, layout, value);
    return outcome;
}

bcj_json_outcome bcj_json_convert(bcj_json_converter *converter, bcj_json_target *target, const bcj_json_node *node,
                                  bcj_buffer *bytes, bcj_value *out) {
    bcj_json_outcome outcome = BCJ_JSON_CONVERTED;
    if (!node || node->kind == BCJ_JSON_NULL) {
        *out = (bcj_value){.is_null = true};
    } else if (bcj_type_layout(target->type) != BCJ_LAYOUT_BYTES) {
        if (!to_fixed(converter, target->type, node, out)) outcome = BCJ_JSON_MISMATCH;
    } else if (target->type.kind == BCJ_STRING && node->kind == BCJ_JSON_STRING && !node->has_escapes) {
        *out = (bcj_value){.string = node->text};
    } else {
        assert(bytes);
        bytes->size = 0;
        outcome = add_bytes(converter, target, node, bytes);
        *out = (bcj_value){.string = {(const char *)bytes->data, bytes->size}};
        if (!bytes->size) out->string = bcj_string_empty();
    }
    if (outcome == BCJ_JSON_MISMATCH) *out = (bcj_value){.is_null = true};
    return outcome;
}

/* Whether it is ASCII that needs no escape. */
static bool is_plain(const uint8_t *text, size_t size) {
    uint8_t is_special = 0;
    for (size_t i = 0; i < size; i++) is_special |= ((int8_t)text[i] < ' ') | (text[i] == '"') | (text[i] == '\\');
    return !is_special;
}

static void add_quoted(bcj_string text, bcj_buffer *out) {
    if (!is_plain((const uint8_t *)text.data, text.size)) {
        bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = text}, out);
        return;
    }
    char *at = bcj_buffer_extend(out, text.size + 2);
    if (!at) return;
    memcpy(at + 1, text.data, text.size);
    at[0] = at[text.size + 1] = '"';
}

/* Quotes what was added from `start` on. */
static void quote_from(size_t start, bcj_buffer *out) {
    if (out->failed) return;
    if (start == out->size || is_plain(out->data + start, out->size - start)) {
        if (!bcj_buffer_extend(out, 2)) return;
        memmove(out->data + start + 1, out->data + start, out->size - start - 2);
        out->data[start] = out->data[out->size - 1] = '"';
        return;
    }
    bcj_buffer copy = {.budget = out->budget};
    bcj_buffer_add(&copy, out->data + start, out->size - start);
    out->size = start;
    out->failed |= copy.failed;
    if (!copy.failed) add_quoted((bcj_string){(const char *)copy.data, copy.size}, out);
    bcj_buffer_free(&copy);
}

/* As Spark has them: a date or time by its number, and the fields of a struct in brackets. */
static void add_key_text(bcj_type type, bcj_value key, bcj_buffer *out) {
    if (key.is_null) {
        bcj_buffer_add_text(out, "null");
    } else if (bcj_type_is_nested(type)) {
        bcj_buffer_add_byte(out, '[');
        bcj_value item;
        for (size_t i = 0; key.string.size; i++) {
            bcj_type inner = type.fields[i % type.n_fields].type;
            if (!bcj_nested_next(&key.string, bcj_type_layout(inner), &item)) break;
            if (i) bcj_buffer_add_byte(out, ',');
            add_key_text(inner, item, out);
        }
        bcj_buffer_add_byte(out, ']');
    } else {
        bcj_value_print(is_time(type) && type.kind != BCJ_INTERVAL ? bcj_type_of(BCJ_BIGINT) : type, key, out);
    }
}

static void add_members(const bcj_time_spelling *times, bool keeps_null_fields, bcj_type type, bcj_string items,
                        bcj_buffer *out) {
    bool is_first = true;
    bcj_value item;
    for (size_t i = 0; items.size; i++) {
        const bcj_field *field = &type.fields[i % type.n_fields];
        if (!bcj_nested_next(&items, bcj_type_layout(field->type), &item)) break;
        if (type.kind == BCJ_STRUCT && item.is_null && !keeps_null_fields) continue;
        if (!is_first) bcj_buffer_add_byte(out, type.kind == BCJ_MAP && i % 2 ? ':' : ',');
        is_first = false;
        if (type.kind == BCJ_MAP && i % 2 == 0) {
            size_t start = out->size;
            add_key_text(field->type, item, out);
            quote_from(start, out);
            continue;
        }
        if (type.kind == BCJ_STRUCT) {
            add_quoted((bcj_string){field->name, strlen(field->name)}, out);
            bcj_buffer_add_byte(out, ':');
        }
        bcj_json_add_value(times, keeps_null_fields, field->type, item, out);
    }
}

void bcj_decimal_print_java(bcj_type type, bcj_value value, bcj_buffer *out) {
    char digits[BCJ_TEXT_MAX];
    int n_digits = (int)(bcj_print_decimal(digits, value.integer < 0 ? -value.integer : value.integer, 0) - digits);
    int exponent = n_digits - 1 - type.scale;
    if (exponent >= -6) bcj_value_print(type, value, out);
    else
        bcj_buffer_printf(out, "%s%c%s%.*sE%d", value.integer < 0 ? "-" : "", digits[0], n_digits > 1 ? "." : "",
                          n_digits - 1, digits + 1, exponent);
}

void bcj_json_add_value(const bcj_time_spelling *times, bool keeps_null_fields, bcj_type type, bcj_value value,
                        bcj_buffer *out) {
    if (value.is_null) {
        bcj_buffer_add_text(out, "null");
    } else if (bcj_type_is_nested(type)) {
        bcj_buffer_add_byte(out, type.kind == BCJ_LIST ? '[' : '{');
        add_members(times, keeps_null_fields, type, value.string, out);
        bcj_buffer_add_byte(out, type.kind == BCJ_LIST ? ']' : '}');
    } else if (is_time(type)) {
        size_t start = out->size;
        times->print(times->context, type, value, out);
        quote_from(start, out);
    } else if (type.kind == BCJ_STRING) {
        add_quoted(value.string, out);
    } else if (type.kind == BCJ_DECIMAL) {
        bcj_decimal_print_java(type, value, out);
    } else {
        bcj_value_print_json(type, value, out);
    }
}
