#include "expr/functions/convert.h"

#include <math.h>

#include "column/interval.h"
#include "column/nested.h"
#include "column/text.h"
#include "column/zone.h"
#include "expr/function.h"
#include "expr/functions/decimal.h"

/* What only ANSI mode refuses. */
static bool converts_leniently(bcj_type from, bcj_type to) {
    if (from.kind == BCJ_BOOLEAN) return bcj_type_is_timestamp(to) && !to.zoneless;
    if (from.kind == BCJ_DATE) return to.kind == BCJ_BOOLEAN || bcj_type_is_number(to);
    if (bcj_type_is_timestamp(from)) return to.kind == BCJ_BOOLEAN && !from.zoneless;
    return bcj_type_is_integer(from) && to.kind == BCJ_BINARY;
}

static bool counts_units(bcj_type type) { return type.kind == BCJ_YEAR_MONTH || type.kind == BCJ_DAY_TIME; }

bool bcj_can_convert(bcj_type from, bcj_type to, bool is_lenient) {
    if (from.kind == BCJ_VOID || to.kind == BCJ_STRING) return true;
    if (bcj_type_is_nested(from) || bcj_type_is_nested(to)) {
        bool can = from.kind == to.kind && from.n_fields == to.n_fields;
        for (uint32_t i = 0; can && i < to.n_fields; i++)
            can = bcj_can_convert(from.fields[i].type, to.fields[i].type, is_lenient);
        return can;
    }
    if (to.kind == BCJ_VOID) return false;
    if (from.kind == to.kind || from.kind == BCJ_STRING || (is_lenient && converts_leniently(from, to))) return true;
    if (counts_units(from) || counts_units(to)) return bcj_type_is_exact(from) || bcj_type_is_exact(to);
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

/* "12.7" is 12, and "." is 0. */
static bool parse_truncated(bcj_string text, int64_t *out) {
    const char *point = memchr(text.data, '.', text.size);
    if (!point) return false;
    for (const char *at = point + 1; at < text.data + text.size; at++)
        if ((unsigned)(*at - '0') > 9) return false;
    text.size = (size_t)(point - text.data);
    *out = 0;
    return text.size == (size_t)(*text.data == '-' || *text.data == '+') || bcj_parse_integer(text, out);
}

static bool parse_time_of_today(bcj_string text, int32_t today, bcj_type to, int64_t *ticks) {
    char whole[3 * BCJ_TEXT_MAX], *end = bcj_print_date(whole, today);
    if (to.zoneless || !text.size || text.size > BCJ_TEXT_MAX) return false;
    if (*text.data != 'T' && !memchr(text.data, ':', BCJ_MIN(text.size, 3))) return false;
    if (*text.data != 'T') *end++ = 'T';
    end = mempcpy(end, text.data, text.size);
    return bcj_parse_timestamp((bcj_string){whole, (size_t)(end - whole)}, to, ticks);
}

static bcj_conversion parse(bcj_cast_rules rules, bcj_string text, bcj_type to, bcj_value *out) {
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
    case BCJ_TIMESTAMP_NS:
        is_valid = bcj_parse_timestamp(text, to, &integer) || parse_time_of_today(text, rules.today, to, &integer);
        break;
    case BCJ_YEAR_MONTH:
    case BCJ_DAY_TIME: return bcj_parse_interval(text, to, &out->integer) ? BCJ_CONVERTED : BCJ_MALFORMED;
    case BCJ_INTERVAL: out->is_null = !bcj_parse_interval(text, to, &out->integer); return BCJ_CONVERTED;
    default: is_valid = bcj_parse_integer(text, &integer) || (rules.is_lenient && parse_truncated(text, &integer));
    }
    out->integer = integer;
    return !is_valid ? BCJ_MALFORMED : bcj_type_holds(to, integer) ? BCJ_CONVERTED : BCJ_OUT_OF_RANGE;
}

static bcj_conversion store(bcj_type to, bcj_int128 integer, bcj_value *out) {
    out->integer = integer;
    return bcj_type_holds(to, integer) ? BCJ_CONVERTED : BCJ_OUT_OF_RANGE;
}

/* A time, a timestamp or an interval that ends in seconds is a decimal number of them. */
static int scale_of(bcj_type type) {
    if (type.kind == BCJ_TIMESTAMP || (type.kind == BCJ_DAY_TIME && type.last_unit == BCJ_SECOND)) return 6;
    return type.kind == BCJ_TIMESTAMP_NS || type.kind == BCJ_TIME ? 9 : type.scale;
}

static bcj_conversion from_exact(bcj_decimal value, bcj_rounding rounding, bool wraps, bcj_type to, bcj_value *out) {
    bcj_int128 result;
    if (to.kind == BCJ_BOOLEAN) return store(to, value.unscaled != 0, out);
    if (bcj_type_is_real(to)) {
        out->real = bcj_decimal_to_real(value, to.kind == BCJ_FLOAT);
        return BCJ_CONVERTED;
    }
    if (!bcj_decimal_rescale(value, scale_of(to), to.kind == BCJ_DECIMAL ? BCJ_HALF_UP : rounding, &result))
        return BCJ_OUT_OF_RANGE;
    return store(to, wraps && bcj_type_is_integer(to) ? bcj_type_wrap(to, result) : result, out);
}

/* As Java converts: NaN is 0, and the rest saturate. */
static int64_t saturated(double real, int64_t most) {
    if (fabs(real) < (double)most) return (int64_t)real;
    return isnan(real) ? 0 : real > 0 ? most : BCJ_MAX(-most - 1, fabs(real) < 0x1p63 ? (int64_t)real : INT64_MIN);
}

static bcj_conversion from_real(double real, bool is_lenient, bcj_type to, bcj_value *out) {
    if (to.kind == BCJ_BOOLEAN) return store(to, real != 0, out);
    if (bcj_type_is_real(to)) {
        out->real = to.kind == BCJ_FLOAT ? (float)real : real;
        return BCJ_CONVERTED;
    }
    if (to.kind == BCJ_DECIMAL) {
        out->is_null = !isfinite(real);
        return out->is_null ? BCJ_CONVERTED : from_exact(bcj_decimal_of_real(real), BCJ_HALF_UP, false, to, out);
    }
    if (bcj_type_is_timestamp(to) && !isfinite(real)) return BCJ_MALFORMED;
    if (bcj_type_is_timestamp(to)) real *= (double)bcj_ticks_per_second(to);
    if (is_lenient)
        return store(to, bcj_type_wrap(to, saturated(real, to.kind <= BCJ_INT ? INT32_MAX : INT64_MAX)), out);
    return fabs(real) <= 0x1p63 ? store(to, saturated(real, INT64_MAX), out) : BCJ_OUT_OF_RANGE;
}

/* An instant meets a date or a TIMESTAMP_NTZ by the clocks of its zone. */
static bcj_conversion between_datetimes(bcj_type from, bcj_type to, bcj_value *value) {
    bool stays_instant = bcj_type_is_timestamp(from) && bcj_type_is_timestamp(to) && !from.zoneless && !to.zoneless;
    int64_t ticks = (int64_t)value->integer, per_second = bcj_ticks_per_second(from);
    bcj_reading reading = {.seconds = ticks * (from.kind == BCJ_DATE ? BCJ_SECONDS_PER_DAY : 0),
                           .has_zone = stays_instant};
    if (from.kind != BCJ_DATE) {
        reading.seconds = bcj_floor_divide(ticks, per_second);
        reading.nanos = (int32_t)(bcj_floor_modulo(ticks, per_second) * (BCJ_NANOS_PER_SECOND / per_second));
        if (!stays_instant) reading.seconds += bcj_zone_offset_at(from.zone, reading.seconds);
    }
    if (to.kind == BCJ_DATE) return store(to, bcj_floor_divide(reading.seconds, BCJ_SECONDS_PER_DAY), value);
    return bcj_reading_as_timestamp(reading, to, &ticks) ? store(to, ticks, value) : BCJ_OUT_OF_RANGE;
}

/* As a number, an interval counts its last unit. */
static bcj_conversion to_interval(bcj_type from, bcj_type to, bcj_value *value) {
    bcj_int128 amount = value->integer;
    if (to.kind == BCJ_INTERVAL) return BCJ_CONVERTED;
    if (from.kind != to.kind &&
        !bcj_decimal_multiply((bcj_decimal){amount, from.scale}, (bcj_decimal){bcj_interval_unit_size(to.last_unit), 0},
                              0, &amount))
        return BCJ_OUT_OF_RANGE;
    return store(to, amount - amount % bcj_interval_step(to), value);
}

bcj_conversion bcj_convert_fixed(bcj_cast_rules rules, bcj_type from, bcj_type to, bcj_value *value) {
    if (from.kind == BCJ_STRING) return parse(rules, bcj_string_trimmed(value->string), to, value);
    if (bcj_type_is_real(from)) return from_real(value->real, rules.is_lenient, to, value);
    if (bcj_type_is_interval(to)) return to_interval(from, to, value);
    if (bcj_type_is_datetime(from) && bcj_type_is_datetime(to)) return between_datetimes(from, to, value);
    if (from.kind == BCJ_DATE) return BCJ_MALFORMED;
    if (from.kind == BCJ_BOOLEAN && bcj_type_is_timestamp(to)) return BCJ_CONVERTED;
    bcj_decimal exact = {value->integer, scale_of(from)};
    if (counts_units(from)) exact.unscaled /= bcj_interval_step(from);
    if (bcj_type_is_integer(from) && to.kind == BCJ_TIMESTAMP) /* saturates in either mode */
        return store(to, BCJ_MAX(BCJ_MIN(exact.unscaled * BCJ_MICROS_PER_SECOND, INT64_MAX), INT64_MIN), value);
    bcj_rounding rounding = bcj_type_is_timestamp(from) ? BCJ_FLOOR : BCJ_TOWARD_ZERO;
    return from_exact(exact, rounding, rules.is_lenient && bcj_type_is_number(from), to, value);
}

static bcj_type item_type(bcj_type nested, size_t index) { return nested.fields[index % nested.n_fields].type; }

static bool next_item(bcj_string *items, bcj_type nested, size_t index, bcj_value *out) {
    return nested.n_fields && bcj_nested_next(items, bcj_type_layout(item_type(nested, index)), out);
}

static void print(bcj_cast_rules rules, bcj_type type, bcj_value value, bcj_buffer *out) {
    bcj_string null = rules.pretty_null.data ? rules.pretty_null : (bcj_string){"null", 4};
    if (value.is_null) {
        bcj_buffer_add(out, null.data, null.size);
    } else if (type.kind == BCJ_BINARY && rules.pretty_null.data) {
        bcj_buffer_add_byte(out, '[');
        for (size_t i = 0; i < value.string.size; i++)
            bcj_buffer_printf(out, i ? " %02X" : "%02X", (uint8_t)value.string.data[i]);
        bcj_buffer_add_byte(out, ']');
    } else if (type.kind == BCJ_STRING || type.kind == BCJ_BINARY) {
        bcj_buffer_add(out, value.string.data, value.string.size);
    } else if (type.kind == BCJ_DECIMAL && rules.is_lenient) {
        bcj_decimal_print_java(type, value, out);
    } else if (!bcj_type_is_nested(type)) {
        bcj_value_print(type, value, out);
    } else {
        bcj_buffer_add_byte(out, type.kind == BCJ_LIST ? '[' : '{');
        bcj_value item;
        for (size_t i = 0; next_item(&value.string, type, i, &item); i++) {
            if (i) bcj_buffer_add_text(out, type.kind == BCJ_MAP && i % 2 ? " ->" : ",");
            if (i && (!item.is_null || null.size)) bcj_buffer_add_byte(out, ' ');
            print(rules, item_type(type, i), item, out);
        }
        bcj_buffer_add_byte(out, type.kind == BCJ_LIST ? ']' : '}');
    }
}

static bcj_conversion add_item(bcj_cast_rules rules, bcj_type from, bcj_type to, bcj_value item, bcj_buffer *out) {
    bcj_layout layout = bcj_type_layout(to);
    bcj_conversion outcome = BCJ_CONVERTED;
    if (!item.is_null && layout == BCJ_LAYOUT_BYTES) {
        size_t mark = bcj_nested_begin(out);
        outcome = bcj_convert_bytes(rules, from, to, item, out);
        bcj_nested_end(out, mark);
        return outcome;
    }
    if (!item.is_null) outcome = bcj_convert_fixed(rules, from, to, &item);
    item.is_null |= outcome != BCJ_CONVERTED;
    bcj_nested_add(out, layout, item);
    return rules.nulls_items ? BCJ_CONVERTED : outcome;
}

bcj_conversion bcj_convert_bytes(bcj_cast_rules rules, bcj_type from, bcj_type to, bcj_value value, bcj_buffer *out) {
    bcj_conversion outcome = BCJ_CONVERTED;
    bcj_value item;
    if (to.kind == BCJ_BINARY && bcj_type_is_integer(from))
        for (int byte = 1 << (from.kind - BCJ_TINYINT); byte--;)
            bcj_buffer_add_byte(out, (uint8_t)(value.integer >> 8 * byte));
    else if (!bcj_type_is_nested(to)) print(rules, from, value, out);
    for (size_t i = 0; bcj_type_is_nested(to) && outcome == BCJ_CONVERTED && next_item(&value.string, from, i, &item);
         i++) {
        bcj_cast_rules inner = rules;
        inner.nulls_items &= to.kind != BCJ_MAP || i % 2; /* a key cannot be NULL */
        outcome = add_item(inner, item_type(from, i), item_type(to, i), item, out);
    }
    return outcome;
}
