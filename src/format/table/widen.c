#include "format/table/widen.h"

#include <float.h>

#include "column/calendar.h"
#include "column/nested.h"
#include "column/text.h"

static unsigned whole_digits(bcj_type type) {
    static const uint8_t of_integers[] = {3, 5, 10, 19};
    return type.kind == BCJ_DECIMAL ? (unsigned)(type.precision - type.scale) : of_integers[type.kind - BCJ_TINYINT];
}

static int64_t ticks_per_day(bcj_kind kind) {
    if (kind == BCJ_TIMESTAMP_NS) return BCJ_SECONDS_PER_DAY * BCJ_NANOS_PER_SECOND;
    if (kind == BCJ_TIMESTAMP) return BCJ_SECONDS_PER_DAY * BCJ_MICROS_PER_SECOND;
    return kind == BCJ_DATE;
}

/* a.kind is at most b.kind, and they are not the same type. */
static bool widen_numbers(bcj_type a, bcj_type b, bcj_type *out) {
    if (bcj_type_is_real(a) || bcj_type_is_real(b)) {
        *out = bcj_type_of(BCJ_DOUBLE);
        return b.kind != BCJ_DECIMAL || b.precision <= DBL_DIG;
    }
    unsigned scale = BCJ_MAX(a.scale, b.scale), precision = BCJ_MAX(whole_digits(a), whole_digits(b)) + scale;
    *out = b.kind == BCJ_DECIMAL ? bcj_type_decimal(precision, scale) : b;
    return precision <= BCJ_MAX_PRECISION;
}

uint32_t bcj_widen_find_field(bcj_type type, const char *name, uint32_t position) {
    if (type.kind != BCJ_STRUCT || (position < type.n_fields && bcj_name_equal(type.fields[position].name, name)))
        return position;
    for (position = 0; position < type.n_fields; position++)
        if (bcj_name_equal(type.fields[position].name, name)) break;
    return position;
}

static bool widen_fields(bcj_type a, bcj_type b, bcj_arena *arena, bcj_type *out) {
    bcj_field *fields = BCJ_ARENA_NEW(arena, bcj_field, a.n_fields + b.n_fields);
    for (uint32_t i = 0; i < a.n_fields; i++) fields[i] = a.fields[i];
    bcj_type wide = {.kind = a.kind, .n_fields = a.n_fields, .fields = fields};
    for (uint32_t i = 0; i < b.n_fields; i++) {
        uint32_t at = bcj_widen_find_field(a, b.fields[i].name, i);
        if (at == a.n_fields) fields[wide.n_fields++] = b.fields[i];
        else if (!bcj_widen_types(fields[at].type, b.fields[i].type, arena, &fields[at].type)) return false;
    }
    *out = wide;
    return true;
}

bool bcj_widen_types(bcj_type a, bcj_type b, bcj_arena *arena, bcj_type *out) {
    if (a.kind > b.kind) return bcj_widen_types(b, a, arena, out);
    *out = a.kind == b.kind ? a : b;
    if (a.kind == b.kind) out->zoneless = a.zoneless && b.zoneless;
    if (a.kind == BCJ_VOID || bcj_type_equal(a, b)) return true;
    if (bcj_type_is_number(a) && bcj_type_is_number(b)) return widen_numbers(a, b, out);
    if (bcj_type_is_nested(a) && a.kind == b.kind) return widen_fields(a, b, arena, out);
    return (ticks_per_day(a.kind) && ticks_per_day(b.kind)) || (a.kind == BCJ_STRING && b.kind == BCJ_BINARY);
}

bool bcj_widen_is_needless(bcj_type from, bcj_type to) {
    if (bcj_type_is_nested(to) || from.kind == BCJ_VOID) return bcj_type_equal(from, to);
    return bcj_type_layout(from) == bcj_type_layout(to) && from.scale == to.scale &&
           ticks_per_day(from.kind) == ticks_per_day(to.kind);
}

static bool widen_flat(bcj_type from, bcj_type to, bcj_value *value) {
    if (value->is_null || bcj_type_is_real(from) || bcj_type_layout(to) == BCJ_LAYOUT_BYTES) return true;
    bcj_int128 integer = value->integer;
    if (to.kind == BCJ_DOUBLE) {
        value->real = (double)(int64_t)integer / (double)(int64_t)bcj_power_of_ten(from.scale);
        return from.kind != BCJ_BIGINT || (bcj_int128)value->real == integer;
    }
    if (to.kind == BCJ_DECIMAL)
        return !__builtin_mul_overflow(integer, bcj_power_of_ten(to.scale - from.scale), &value->integer);
    if (ticks_per_day(from.kind)) value->integer *= ticks_per_day(to.kind) / ticks_per_day(from.kind);
    return value->integer == (int64_t)value->integer;
}

static bool widen_items(bcj_type from, bcj_type to, bcj_string items, bcj_buffer *out);

static bool add_item(bcj_type from, bcj_type to, bcj_value item, bcj_buffer *out) {
    if (!item.is_null && bcj_type_is_nested(to)) {
        size_t mark = bcj_nested_begin(out);
        bool fits = widen_items(from, to, item.string, out);
        bcj_nested_end(out, mark);
        return fits;
    }
    bool fits = widen_flat(from, to, &item);
    bcj_nested_add(out, bcj_type_layout(to), item);
    return fits;
}

static bool widen_items(bcj_type from, bcj_type to, bcj_string items, bcj_buffer *out) {
    bcj_value item;
    if (to.kind != BCJ_STRUCT) {
        for (uint32_t i = 0; bcj_nested_next(&items, bcj_type_layout(from.fields[i].type), &item);
             i = (i + 1) % to.n_fields)
            if (!add_item(from.fields[i].type, to.fields[i].type, item, out)) return false;
        return true;
    }
    for (uint32_t i = 0; i < to.n_fields; i++) {
        uint32_t at = bcj_widen_find_field(from, to.fields[i].name, i);
        bcj_string rest = items;
        item.is_null = true;
        for (uint32_t k = 0; at < from.n_fields && k <= at; k++)
            bcj_nested_next(&rest, bcj_type_layout(from.fields[k].type), &item);
        if (!add_item(at < from.n_fields ? from.fields[at].type : to.fields[i].type, to.fields[i].type, item, out))
            return false;
    }
    return true;
}

static bcj_status widen_value(bcj_type from, bcj_type to, bcj_value *value, bcj_buffer *items, bcj_arena *scratch,
                              bcj_error *err) {
    bool is_nested = !value->is_null && bcj_type_is_nested(to);
    items->size = 0;
    if (is_nested ? !widen_items(from, to, value->string, items) : !widen_flat(from, to, value))
        return bcj_fail(err, "a value of type %s does not fit %s, which the column has in other files",
                        bcj_type_name(from).text, bcj_type_name(to).text);
    if (!is_nested) return BCJ_OK;
    value->string = (bcj_string){bcj_arena_copy(scratch, items->data, items->size), items->size};
    return value->string.data ? bcj_buffer_check(items, err) : bcj_fail_memory(err);
}

bcj_status bcj_widen_vector(bcj_type from, bcj_type to, uint32_t n, bcj_arena *scratch, bcj_vector *vector,
                            bcj_error *err) {
    bcj_layout layout = bcj_type_layout(to);
    void *values = bcj_arena_vector(scratch, n, bcj_layout_width(layout));
    if (!values || !bcj_vector_flatten(vector, n, scratch, vector)) return bcj_fail_memory(err);
    bcj_status st = BCJ_OK;
    if (bcj_type_is_integer(from) && to.kind == BCJ_BIGINT) {
        for (uint32_t i = 0; i < n; i++) ((int64_t *)values)[i] = ((const int32_t *)vector->values)[i];
    } else {
        bcj_buffer items = {.budget = scratch->budget};
        for (uint32_t i = 0; st == BCJ_OK && i < n; i++) {
            bcj_value value = bcj_vector_value(vector, i);
            st = widen_value(from, to, &value, &items, scratch, err);
            bcj_value_store(layout, value, values, i);
        }
        bcj_buffer_free(&items);
    }
    *vector = (bcj_vector){.layout = layout, .nulls = vector->nulls, .values = values};
    return st;
}
