#include "column/json_infer.h"

#include "column/text.h"

#define BIGINT_DIGITS 20

static bcj_type decimal_or_double(int64_t n_whole, int64_t scale) {
    if (n_whole + scale > BCJ_MAX_PRECISION) return bcj_type_of(BCJ_DOUBLE);
    return bcj_type_decimal((unsigned)BCJ_MAX(n_whole + scale, 1), (unsigned)scale);
}

static bcj_type decimal_of(bcj_string number) {
    int64_t n_digits = 0, scale = 0, exponent = 0;
    bool is_fraction = false;
    for (size_t i = *number.data == '-'; i < number.size; i++) {
        char c = number.data[i];
        if ((c | 32) == 'e') {
            bcj_string rest = {number.data + i + 1, number.size - i - 1};
            if (!bcj_parse_integer(rest, &exponent) || exponent != (int16_t)exponent) return bcj_type_of(BCJ_DOUBLE);
            break;
        }
        scale += is_fraction;
        is_fraction |= c == '.';
        n_digits += c != '.' && (n_digits || c != '0');
    }
    scale -= exponent;
    return decimal_or_double(BCJ_MAX(n_digits - scale, 0), BCJ_MAX(scale, 0));
}

static bcj_type flat_type(const bcj_json_inference *inference, const bcj_json_node *node) {
    int64_t integer;
    if (node->kind == BCJ_JSON_NULL || !node->text.size) return bcj_type_of(BCJ_VOID);
    if (node->kind == BCJ_JSON_STRING || inference->primitives_as_string) return bcj_type_of(BCJ_STRING);
    if (node->kind == BCJ_JSON_FALSE || node->kind == BCJ_JSON_TRUE) return bcj_type_of(BCJ_BOOLEAN);
    if (node->kind == BCJ_JSON_INTEGER)
        return node->text.size < 19 || bcj_parse_integer(node->text, &integer) ? bcj_type_of(BCJ_BIGINT)
                                                                               : decimal_of(node->text);
    return node->kind == BCJ_JSON_REAL && inference->prefers_decimal ? decimal_of(node->text) : bcj_type_of(BCJ_DOUBLE);
}

static void widen_flat(bcj_type *type, bcj_type other) {
    if (other.kind == BCJ_VOID || (type->kind == other.kind && other.kind != BCJ_DECIMAL)) return;
    if (type->kind == BCJ_VOID) *type = other;
    else if (!bcj_type_is_number(*type) || !bcj_type_is_number(other)) *type = bcj_type_of(BCJ_STRING);
    else if (type->kind == BCJ_DOUBLE || other.kind == BCJ_DOUBLE) *type = bcj_type_of(BCJ_DOUBLE);
    else {
        bcj_type a = type->kind == BCJ_BIGINT ? bcj_type_decimal(BIGINT_DIGITS, 0) : *type;
        bcj_type b = other.kind == BCJ_BIGINT ? bcj_type_decimal(BIGINT_DIGITS, 0) : other;
        *type = decimal_or_double(BCJ_MAX(a.precision - a.scale, b.precision - b.scale), BCJ_MAX(a.scale, b.scale));
    }
}

/* False if the type is of another kind already, and so becomes STRING. */
static bool widen_to_kind(bcj_json_inference *inference, bcj_type *type, bcj_kind kind) {
    if (type->kind == BCJ_VOID && kind == BCJ_LIST) {
        bcj_field *element = BCJ_ARENA_NEW(inference->arena, bcj_field, 1);
        element->name = "element";
        *type = (bcj_type){.kind = kind, .n_fields = 1, .fields = element};
    }
    if (type->kind != kind) *type = bcj_type_of(type->kind == BCJ_VOID ? kind : BCJ_STRING);
    return type->kind == kind;
}

/* The fields are kept in order of name, with room for a power of two of them. */
static bcj_status find_field(bcj_json_inference *inference, bcj_type *type, bcj_string name, bcj_type **out,
                             bcj_error *err) {
    bcj_field *fields = (bcj_field *)type->fields;
    uint32_t low = 0, n = type->n_fields;
    assert(fields || !n);
    name.size = strnlen(name.data, name.size);
    for (uint32_t high = n; low < high;) {
        uint32_t middle = (low + high) / 2;
        int order = strncmp(fields[middle].name, name.data, name.size);
        *out = &fields[middle].type;
        if (!order && !fields[middle].name[name.size]) return BCJ_OK;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    if (n == BCJ_MAX_COLUMNS) return bcj_fail(err, "JSON objects have more than %d different keys", BCJ_MAX_COLUMNS);
    if (!(n & (n - 1))) {
        fields = BCJ_ARENA_NEW(inference->arena, bcj_field, n ? 2 * (size_t)n : 1);
        if (n) memcpy(fields, type->fields, n * sizeof *fields);
    }
    memmove(fields + low + 1, fields + low, (n - low) * sizeof *fields);
    fields[low] = (bcj_field){bcj_arena_copy(inference->arena, name.data, name.size), bcj_type_of(BCJ_VOID)};
    type->fields = fields;
    type->n_fields++;
    *out = &fields[low].type;
    return BCJ_OK;
}

static bcj_status widen(bcj_json_inference *inference, bcj_type *type, const bcj_json_node *node, unsigned depth,
                        bcj_error *err) {
    if (depth > BCJ_MAX_TYPE_DEPTH) return bcj_fail(err, "JSON is nested more than %d deep", BCJ_MAX_TYPE_DEPTH);
    if (node->kind < BCJ_JSON_ARRAY) {
        widen_flat(type, flat_type(inference, node));
    } else if (node->kind == BCJ_JSON_ARRAY) {
        if (!widen_to_kind(inference, type, BCJ_LIST)) return BCJ_OK;
        BCJ_JSON_EACH_ELEMENT(element, node) {
            BCJ_TRY(widen(inference, (bcj_type *)&type->fields->type, element, depth + 1, err));
        }
    } else if (widen_to_kind(inference, type, BCJ_STRUCT)) {
        BCJ_JSON_EACH_KEY(key, node) {
            bcj_type *field;
            BCJ_TRY(find_field(inference, type, bcj_json_string(key, &inference->room), &field, err));
            BCJ_TRY(widen(inference, field, key + 1, depth + 1, err));
        }
    }
    return BCJ_OK;
}

bcj_status bcj_json_widen(bcj_json_inference *inference, bcj_type *type, const bcj_json_node *node, bcj_error *err) {
    BCJ_TRY(widen(inference, type, node, 1, err));
    return bcj_buffer_check(&inference->room, err);
}

bcj_status bcj_json_widen_by_type(bcj_json_inference *inference, bcj_type *type, bcj_type other, bcj_error *err) {
    if (!bcj_type_is_nested(other)) widen_flat(type, other);
    else if (widen_to_kind(inference, type, other.kind))
        for (const bcj_field *field = other.fields; field && field < other.fields + other.n_fields; field++) {
            bcj_type *own = other.kind == BCJ_LIST ? (bcj_type *)&type->fields->type : NULL;
            if (!own) BCJ_TRY(find_field(inference, type, (bcj_string){field->name, strlen(field->name)}, &own, err));
            BCJ_TRY(bcj_json_widen_by_type(inference, own, field->type, err));
        }
    return BCJ_OK;
}

bool bcj_json_finish_type(const bcj_json_inference *inference, bcj_type *type) {
    if (type->kind == BCJ_VOID) {
        *type = bcj_type_of(BCJ_STRING);
        return !inference->drops_field_if_all_null;
    }
    bcj_field *fields = (bcj_field *)type->fields;
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < type->n_fields; i++)
        if (bcj_json_finish_type(inference, &fields[i].type) && *fields[i].name) fields[n_kept++] = fields[i];
    if (type->kind == BCJ_STRUCT) type->n_fields = n_kept;
    return n_kept || !bcj_type_is_nested(*type);
}
