#include "expr/functions/convert.h"

#include <math.h>

#include "column/calendar.h"
#include "column/nested.h"
#include "column/text.h"
#include "expr/function.h"
#include "expr/functions/decimal.h"

bool bcj_can_convert(bcj_type from, bcj_type to) {
    if (from.kind == BCJ_VOID || to.kind == BCJ_STRING) return true;
    if (bcj_type_is_nested(from) || bcj_type_is_nested(to)) {
        bool can = from.kind == to.kind && from.n_fields == to.n_fields;
        for (uint32_t i = 0; can && i < to.n_fields; i++) can = bcj_can_convert(from.fields[i].type, to.fields[i].type);
        return can;
    }
    if (to.kind == BCJ_VOID) return false;
    if (from.kind == to.kind || from.kind == BCJ_STRING) return true;
    if (bcj_type_is_number(from)) return to.kind <= BCJ_DECIMAL || bcj_type_is_timestamp(to);
    if (bcj_type_is_number(to)) return from.kind == BCJ_BOOLEAN || bcj_type_is_timestamp(from);
    return bcj_type_is_datetime(from) && bcj_type_is_datetime(to);
}

static bool parse_boolean(bcj_string text, bcj_int128 *out) {
    static const char words[][6] = {"f", "t", "false", "true", "n", "y", "no", "yes", "0", "1"};
    char lower[sizeof *words] = "";
    if (text.size >= sizeof lower) return false;
    for (size_t i = 0; i < text.size; i++) lower[i] = bcj_ascii_lower(text.data[i]);
    for (size_t i = 0; i < BCJ_COUNT(words); i++) {
        *out = i % 2;
        if (memcmp(lower, words[i], sizeof lower) == 0 && strlen(lower) == text.size) return true;
    }
    return false;
}

/* Java lets a number end in the letter of its type. */
static bool parse_real(bcj_string text, bool is_float, double *out) {
    if (bcj_parse_real(text, is_float, out)) return true;
    if (text.size < 2 || text.data[text.size - 2] > '9') return false;
    char suffix = bcj_ascii_lower(text.data[--text.size]);
    return (suffix == 'd' || suffix == 'f') && bcj_parse_real(text, is_float, out);
}

static bcj_conversion parse(bcj_string text, bcj_type to, bcj_value *out) {
    int64_t integer = 0;
    int32_t days = 0;
    bool is_valid;
    switch (to.kind) {
    case BCJ_BOOLEAN: return parse_boolean(text, &out->integer) ? BCJ_CONVERTED : BCJ_MALFORMED;
    case BCJ_FLOAT:
    case BCJ_DOUBLE: return parse_real(text, to.kind == BCJ_FLOAT, &out->real) ? BCJ_CONVERTED : BCJ_MALFORMED;
    case BCJ_DECIMAL:
        if (bcj_parse_decimal(text, to.precision, to.scale, &out->integer)) return BCJ_CONVERTED;
        return bcj_parse_real(text, false, &out->real) && isfinite(out->real) ? BCJ_OUT_OF_RANGE : BCJ_MALFORMED;
    case BCJ_DATE:
        is_valid = bcj_parse_date(text, &days);
        integer = days;
        break;
    case BCJ_TIME: is_valid = bcj_parse_time(text, &integer); break;
    case BCJ_TIMESTAMP:
    case BCJ_TIMESTAMP_NS: is_valid = bcj_parse_timestamp(text, bcj_ticks_per_second(to), &integer); break;
    default: is_valid = bcj_parse_integer(text, &integer);
    }
    out->integer = integer;
    return !is_valid ? BCJ_MALFORMED : bcj_type_holds(to, integer) ? BCJ_CONVERTED : BCJ_OUT_OF_RANGE;
}

static bcj_conversion store(bcj_type to, bcj_int128 integer, bcj_value *out) {
    out->integer = integer;
    return bcj_type_holds(to, integer) ? BCJ_CONVERTED : BCJ_OUT_OF_RANGE;
}

/* A time or timestamp is a decimal number of seconds. */
static int scale_of(bcj_type type) {
    return type.kind == BCJ_TIMESTAMP ? 6 : type.kind == BCJ_TIMESTAMP_NS || type.kind == BCJ_TIME ? 9 : type.scale;
}

static bcj_conversion from_exact(bcj_decimal value, bcj_rounding rounding, bcj_type to, bcj_value *out) {
    bcj_int128 result;
    if (to.kind == BCJ_BOOLEAN) return store(to, value.unscaled != 0, out);
    if (bcj_type_is_real(to)) {
        out->real = bcj_decimal_to_real(value, to.kind == BCJ_FLOAT);
        return BCJ_CONVERTED;
    }
    if (!bcj_decimal_rescale(value, scale_of(to), to.kind == BCJ_DECIMAL ? BCJ_HALF_UP : rounding, &result))
        return BCJ_OUT_OF_RANGE;
    return to.kind == BCJ_DATE ? store(to, bcj_floor_divide((int64_t)result, BCJ_SECONDS_PER_DAY), out)
                               : store(to, result, out);
}

static bcj_conversion from_real(double real, bcj_type to, bcj_value *out) {
    if (to.kind == BCJ_BOOLEAN) return store(to, real != 0, out);
    if (bcj_type_is_real(to)) {
        out->real = to.kind == BCJ_FLOAT ? (float)real : real;
        return BCJ_CONVERTED;
    }
    if (to.kind == BCJ_DECIMAL) {
        out->is_null = !isfinite(real);
        return out->is_null ? BCJ_CONVERTED : from_exact(bcj_decimal_of_real(real), BCJ_HALF_UP, to, out);
    }
    if (bcj_type_is_timestamp(to)) real *= (double)bcj_ticks_per_second(to);
    if (!(fabs(real) <= 0x1p63)) return BCJ_OUT_OF_RANGE;
    return store(to, real == 0x1p63 ? INT64_MAX : (int64_t)real, out);
}

bcj_conversion bcj_convert_fixed(bcj_type from, bcj_type to, bcj_value *value) {
    if (from.kind == BCJ_STRING) return parse(bcj_string_trimmed(value->string), to, value);
    if (bcj_type_is_real(from)) return from_real(value->real, to, value);
    bcj_decimal exact = {value->integer * (from.kind == BCJ_DATE ? BCJ_SECONDS_PER_DAY : 1), scale_of(from)};
    return from_exact(exact, bcj_type_is_number(from) ? BCJ_TOWARD_ZERO : BCJ_FLOOR, to, value);
}

static bcj_type item_type(bcj_type nested, size_t index) { return nested.fields[index % nested.n_fields].type; }

static bool next_item(bcj_string *items, bcj_type nested, size_t index, bcj_value *out) {
    return nested.n_fields && bcj_nested_next(items, bcj_type_layout(item_type(nested, index)), out);
}

static void print(bcj_type type, bcj_value value, bcj_buffer *out) {
    if (value.is_null) {
        bcj_buffer_add_text(out, "null");
    } else if (type.kind == BCJ_STRING || type.kind == BCJ_BINARY) {
        bcj_buffer_add(out, value.string.data, value.string.size);
    } else if (!bcj_type_is_nested(type)) {
        bcj_value_print(type, value, out);
    } else {
        bcj_buffer_add_byte(out, type.kind == BCJ_LIST ? '[' : '{');
        bcj_value item;
        for (size_t i = 0; next_item(&value.string, type, i, &item); i++) {
            if (i) bcj_buffer_add_text(out, type.kind == BCJ_MAP && i % 2 ? " -> " : ", ");
            print(item_type(type, i), item, out);
        }
        bcj_buffer_add_byte(out, type.kind == BCJ_LIST ? ']' : '}');
    }
}

static bcj_conversion add_item(bcj_type from, bcj_type to, bcj_value item, bcj_buffer *out) {
    bcj_layout layout = bcj_type_layout(to);
    bcj_conversion outcome = BCJ_CONVERTED;
    if (!item.is_null && layout == BCJ_LAYOUT_BYTES) {
        size_t mark = bcj_nested_begin(out);
        outcome = bcj_convert_bytes(from, to, item, out);
        bcj_nested_end(out, mark);
        return outcome;
    }
    if (!item.is_null) outcome = bcj_convert_fixed(from, to, &item);
    bcj_nested_add(out, layout, item);
    return outcome;
}

bcj_conversion bcj_convert_bytes(bcj_type from, bcj_type to, bcj_value value, bcj_buffer *out) {
    bcj_conversion outcome = BCJ_CONVERTED;
    bcj_value item;
    if (!bcj_type_is_nested(to)) print(from, value, out);
    else
        for (size_t i = 0; outcome == BCJ_CONVERTED && next_item(&value.string, from, i, &item); i++)
            outcome = add_item(item_type(from, i), item_type(to, i), item, out);
    return outcome;
}
