/* CAST: whole vectors for the common pairs of types, and convert.c for the rest and for anything doubtful. */
#include <math.h>
#include <strings.h>

#include "column/text.h"
#include "expr/days.h"
#include "expr/function.h"
#include "expr/functions/arithmetic.h"
#include "expr/functions/convert.h"
#include "expr/functions/datetime.h"
#include "expr/functions/decimal.h"

/* Of an exact type. BIGINT has 19, though Spark's rules for decimals count 20. */
static int whole_digits(bcj_type type) {
    return type.kind == BCJ_BIGINT ? 19 : bcj_type_as_decimal(type).precision - type.scale;
}

static bool always_converts(bcj_type from, bcj_type to) {
    if (from.kind == BCJ_VOID || to.kind == BCJ_STRING || to.kind == BCJ_BINARY) return true;
    if (bcj_type_is_nested(to)) {
        for (uint32_t i = 0; i < to.n_fields; i++)
            if (!always_converts(from.fields[i].type, to.fields[i].type)) return false;
        return true;
    }
    if (from.kind == BCJ_STRING || (from.kind == BCJ_DATE && to.kind < BCJ_DATE)) return false;
    if (to.kind == BCJ_BOOLEAN || bcj_type_is_real(to) || bcj_type_equal(from, to)) return true;
    if (bcj_type_is_interval(from) || bcj_type_is_interval(to)) return from.kind == to.kind;
    if (bcj_type_is_timestamp(from) && from.kind == to.kind) return true;
    if (from.kind == BCJ_BOOLEAN) return bcj_type_is_timestamp(to) || whole_digits(to) > 0;
    if (bcj_type_is_timestamp(from))
        return to.kind == BCJ_DECIMAL ? whole_digits(to) >= 13 : to.kind >= BCJ_BIGINT && to.kind != BCJ_TIMESTAMP_NS;
    if (!bcj_type_is_exact(from) || !bcj_type_is_exact(to)) return from.kind <= BCJ_INT && to.kind == BCJ_TIMESTAMP;
    if (to.kind == BCJ_DECIMAL) return whole_digits(from) + (to.scale < from.scale) <= whole_digits(to);
    return from.kind == BCJ_DECIMAL ? whole_digits(from) < whole_digits(to) : from.kind <= to.kind;
}

static bool can_fail(const bcj_expr *call) { return !always_converts(call->args[0]->type, call->type); }

static bool gives_date(const bcj_expr *call) { return call->type.kind == BCJ_DATE; }

static bcj_status refuse_value(bcj_call *call, size_t row, bcj_conversion outcome) {
    if (outcome == BCJ_OUT_OF_RANGE) return bcj_call_overflow(call, row);
    if (call->expr->nulls_on_failure) return bcj_call_fail(call, row, "");
    const char *type = bcj_arena_printf(call->scratch, "not a valid %s", bcj_type_name(call->expr->type).text);
    return bcj_call_fail_as(
        call, row, bcj_type_is_interval(call->expr->type) ? "INVALID_INTERVAL_FORMAT" : "CAST_INVALID_INPUT", type);
}

static bcj_status cast_row(bcj_call *call, size_t row) {
    bcj_type from = bcj_arg_type(call, 0), to = call->expr->type;
    bcj_value value = bcj_arg_value(call, 0, row);
    bool is_bytes = call->layout == BCJ_LAYOUT_BYTES;
    bcj_cast_rules rules = {call->expr->settings.is_lenient, call->expr->nulls_on_failure, .today = call->expr->today};
    bcj_conversion outcome =
        is_bytes ? bcj_convert_bytes(rules, from, to, value, call->buffer) : bcj_convert_fixed(rules, from, to, &value);
    if (outcome != BCJ_CONVERTED) return refuse_value(call, row, outcome);
    return is_bytes ? bcj_put_buffer(call, row) : bcj_put_value(call, row, value);
}

BCJ_INLINE int64_t integer_at(bcj_layout layout, const void *values, size_t i) {
    if (layout == BCJ_LAYOUT_BOOL) return ((const uint8_t *)values)[i];
    return layout == BCJ_LAYOUT_I32 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i];
}

BCJ_INLINE void widen_body(bcj_layout from, const void *values, int64_t unit, size_t n, bcj_layout to,
                           void *restrict out) {
    if (to == BCJ_LAYOUT_I32)
        for (size_t i = 0; i < n; i++) ((int32_t *)out)[i] = (int32_t)integer_at(from, values, i);
    else if (to == BCJ_LAYOUT_I64 && unit == 1)
        for (size_t i = 0; i < n; i++) ((int64_t *)out)[i] = integer_at(from, values, i);
    else if (to == BCJ_LAYOUT_I64)
        for (size_t i = 0; i < n; i++) ((uint64_t *)out)[i] = (uint64_t)integer_at(from, values, i) * (uint64_t)unit;
    else if (to == BCJ_LAYOUT_I128)
        for (size_t i = 0; i < n; i++) ((bcj_int128 *)out)[i] = (bcj_int128)integer_at(from, values, i) * unit;
    else if (unit == 1)
        for (size_t i = 0; i < n; i++) ((double *)out)[i] = (double)integer_at(from, values, i);
    else
        for (size_t i = 0; i < n; i++) ((double *)out)[i] = (double)integer_at(from, values, i) / (double)unit;
}

/* Multiplies integers by `unit`, or divides them by it into doubles. */
BCJ_CLONES static void widen(const bcj_call *call, int64_t unit) {
    const void *values = call->args[0].values;
    switch (call->args[0].layout) {
    case BCJ_LAYOUT_BOOL: widen_body(BCJ_LAYOUT_BOOL, values, unit, call->n_rows, call->layout, call->values); break;
    case BCJ_LAYOUT_I32: widen_body(BCJ_LAYOUT_I32, values, unit, call->n_rows, call->layout, call->values); break;
    default: widen_body(BCJ_LAYOUT_I64, values, unit, call->n_rows, call->layout, call->values);
    }
}

/* Whether every value, under a NULL too, has a magnitude of at most `limit`. */
BCJ_CLONES static bool all_within(bcj_operand from, uint64_t limit, size_t n) {
    uint64_t most = 0;
    if (from.layout == BCJ_LAYOUT_I32)
        for (size_t i = 0; i < n; i++) most = BCJ_MAX(most, (uint64_t)((const int32_t *)from.values)[i] + limit);
    else
        for (size_t i = 0; i < n; i++) most = BCJ_MAX(most, ((const uint64_t *)from.values)[i] + limit);
    return most <= 2 * limit;
}

static bcj_int128 largest_value(bcj_type type) {
    static const int64_t limits[] = {[BCJ_TINYINT] = INT8_MAX, [BCJ_SMALLINT] = INT16_MAX, [BCJ_INT] = INT32_MAX};
    if (type.kind == BCJ_DECIMAL) return bcj_power_of_ten(type.precision) - 1;
    return type.kind <= BCJ_INT ? limits[type.kind] : INT64_MAX;
}

static bool scale_integers(bcj_call *call, int64_t unit) {
    bcj_operand from = call->args[0];
    bool is_wide = call->layout == BCJ_LAYOUT_I128, is_flag = from.layout == BCJ_LAYOUT_BOOL;
    if (is_wide && !is_flag && (unit == 1 || all_within(from, (uint64_t)(INT64_MAX / unit), call->n_rows))) {
        call->layout = BCJ_LAYOUT_I64;
    } else if (can_fail(call->expr)) {
        bcj_int128 limit = BCJ_MIN(largest_value(call->expr->type) / unit, INT64_MAX);
        if (is_flag || !all_within(from, (uint64_t)limit, call->n_rows)) return false;
    }
    if (unit == 1 && from.layout == call->layout) bcj_call_same(call);
    else widen(call, unit);
    return true;
}

static bool rescale(bcj_call *call, int from_scale) {
    bcj_type to = call->expr->type;
    bcj_rounding rounding = to.kind == BCJ_DECIMAL ? BCJ_HALF_UP : BCJ_TOWARD_ZERO;
    bcj_int128 limit = largest_value(to), result;
    const uint8_t *nulls = bcj_flags_or_zeros(call->nulls);
    for (size_t i = 0; i < call->n_rows; i++) {
        bcj_decimal value = {nulls[i] ? 0 : bcj_arg_unscaled(call, 0, i), from_scale};
        if (!bcj_decimal_rescale(value, to.scale, rounding, &result) || result > limit || result < -limit) return false;
        bcj_put_integer(call, i, result);
    }
    return true;
}

static bool cast_exact(bcj_call *call, bcj_type from, bcj_type to) {
    bool is_narrow = call->args[0].layout != BCJ_LAYOUT_I128;
    if (to.kind == BCJ_DOUBLE) {
        if (!is_narrow || from.scale > 18 ||
            (from.scale && !all_within(call->args[0], UINT64_C(1) << 53, call->n_rows)))
            return false;
        widen(call, (int64_t)bcj_power_of_ten(from.scale));
        return true;
    }
    if (!bcj_type_is_exact(to)) return false;
    if (to.scale < from.scale) {
        bcj_rounding rounding = to.kind == BCJ_DECIMAL ? BCJ_HALF_UP : BCJ_TOWARD_ZERO;
        return bcj_decimal_drop_digits(call, call->args[0], from.scale - to.scale, rounding) ||
               rescale(call, from.scale);
    }
    bcj_int128 unit = bcj_power_of_ten((unsigned)(to.scale - from.scale));
    if (is_narrow && unit <= INT64_MAX) return scale_integers(call, (int64_t)unit);
    return from.kind != BCJ_BOOLEAN && rescale(call, from.scale);
}

BCJ_CLONES static void widen_floats(const float *values, size_t n, double *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = values[i];
}

BCJ_CLONES static void narrow_doubles(const double *values, size_t n, float *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = (float)values[i];
}

static const double *as_doubles(const bcj_call *call) {
    if (call->args[0].layout == BCJ_LAYOUT_F64) return call->args[0].values;
    double *doubles = bcj_arena_vector(call->scratch, call->n_rows, sizeof *doubles);
    widen_floats(call->args[0].values, call->n_rows, doubles);
    return doubles;
}

/* False unless all fit, under a NULL too. */
BCJ_CLONES static bool truncate_reals(const bcj_call *call) {
    const double *values = as_doubles(call);
    double limit = (double)largest_value(call->expr->type);
    size_t n = call->n_rows, n_fitting = 0;
    for (size_t i = 0; i < n; i++) n_fitting += fabs(values[i]) < limit;
    if (n_fitting < n) return false;
    void *restrict out = call->values;
    if (call->layout == BCJ_LAYOUT_I32)
        for (size_t i = 0; i < n; i++) ((int32_t *)out)[i] = (int32_t)values[i];
    else
        for (size_t i = 0; i < n; i++) ((int64_t *)out)[i] = (int64_t)values[i];
    return true;
}

BCJ_INLINE void coarsen(bcj_call *call, int64_t unit) {
    const int64_t *ticks = call->args[0].values;
    int64_t *restrict out = call->values;
    for (size_t i = 0, n = call->n_rows; i < n; i++) out[i] = bcj_floor_divide(ticks[i], unit);
}

static bool shift_by_zone(bcj_call *call, bcj_type from, bcj_type to) {
    if (from.kind != BCJ_TIMESTAMP || to.kind == BCJ_TIMESTAMP_NS) return false;
    const int64_t *ticks = call->args[0].values;
    for (size_t i = 0, n = call->n_rows; i < n; i++)
        ((int64_t *)call->values)[i] = from.zone ? bcj_zone_to_local(from.zone, ticks[i], BCJ_MICROS_PER_SECOND)
                                                 : bcj_zone_to_instant(to.zone, ticks[i], BCJ_MICROS_PER_SECOND);
    return true;
}

/* False for text that needs a closer look. */
BCJ_INLINE bool parse_plainly(bcj_call *call, size_t row, const bcj_type *to) {
    bcj_string text = bcj_arg_string(call, 0, row);
    int64_t integer;
    bcj_int128 unscaled;
    switch (to->kind) {
    case BCJ_INT:
    case BCJ_BIGINT:
        return bcj_parse_integer(text, &integer) && bcj_type_holds(*to, integer) &&
               bcj_put_integer(call, row, integer) == BCJ_OK;
    case BCJ_DECIMAL:
        return bcj_parse_decimal(text, to->precision, to->scale, &unscaled) &&
               bcj_put_integer(call, row, unscaled) == BCJ_OK;
    case BCJ_DOUBLE: return bcj_parse_real(text, false, (double *)call->values + row);
    case BCJ_DATE: return bcj_parse_date(text, (int32_t *)call->values + row);
    case BCJ_TIMESTAMP: return bcj_parse_timestamp(text, *to, (int64_t *)call->values + row);
    default: return false;
    }
}

static bcj_status parse_values(bcj_call *call) {
    const uint8_t *nulls = bcj_flags_or_zeros(call->nulls);
    for (size_t i = 0; i < call->n_rows; i++) {
        if (nulls[i]) bcj_value_store(call->layout, (bcj_value){0}, call->values, i);
        else if (!parse_plainly(call, i, &call->expr->type)) BCJ_TRY(cast_row(call, i));
    }
    return BCJ_OK;
}

static void print_values(bcj_call *call, const bcj_type *from) {
    bcj_vector values = {.layout = call->args[0].layout, .values = call->args[0].values};
    char *at = bcj_arena_vector(call->scratch, call->n_rows, BCJ_TEXT_MAX);
    for (size_t i = 0; i < call->n_rows; i++) {
        char *end = bcj_arg_is_null(call, 0, i) ? at : bcj_print_fixed(at, from, bcj_vector_value(&values, i));
        bcj_put_string(call, i, (bcj_string){at, (size_t)(end - at)});
        at = end;
    }
}

static void integers_to_floats(bcj_call *call) {
    for (size_t i = 0; i < call->n_rows; i++) ((float *)call->values)[i] = (float)bcj_arg_integer(call, 0, i);
}

static bool is_text(bcj_type type) { return type.kind == BCJ_STRING || type.kind == BCJ_BINARY; }

/* False if the rows are still to be done. */
static bool cast_vector(bcj_call *call, bcj_type from, bcj_type to) {
    if (bcj_type_is_timestamp(from) && to.kind == BCJ_DATE)
        bcj_dates_of(from, call->args[0].values, call->n_rows, call->values);
    else if (bcj_type_is_datetime(from) && bcj_type_is_datetime(to) && from.zone != to.zone)
        return shift_by_zone(call, from, to);
    else if (bcj_type_equal(from, to) || (from.kind == to.kind && bcj_type_is_timestamp(to)) ||
             (is_text(from) && is_text(to)))
        bcj_call_same(call);
    else if (from.kind <= BCJ_TIMESTAMP_NS && to.kind == BCJ_STRING &&
             (from.scale <= 6 || !call->expr->settings.is_lenient))
        print_values(call, &from);
    else if (bcj_type_is_integer(from) && to.kind == BCJ_FLOAT) integers_to_floats(call);
    else if (bcj_type_is_exact(from) || from.kind == BCJ_BOOLEAN) return cast_exact(call, from, to);
    else if (bcj_type_is_real(from) && bcj_type_is_integer(to)) return truncate_reals(call);
    else if (from.kind == BCJ_DOUBLE && to.kind == BCJ_FLOAT)
        narrow_doubles(call->args[0].values, call->n_rows, call->values);
    else if (from.kind == BCJ_DATE && to.kind == BCJ_TIMESTAMP) return scale_integers(call, BCJ_MICROS_PER_DAY);
    else if (from.kind == BCJ_FLOAT && to.kind == BCJ_DOUBLE)
        widen_floats(call->args[0].values, call->n_rows, call->values);
    else if (from.kind == BCJ_TIMESTAMP && to.kind == BCJ_BIGINT) coarsen(call, BCJ_MICROS_PER_SECOND);
    else if (from.kind == BCJ_TIMESTAMP_NS && to.kind == BCJ_TIMESTAMP) coarsen(call, 1000);
    else if (bcj_type_is_timestamp(from) && to.kind == BCJ_DECIMAL && to.scale == 9 && !can_fail(call->expr))
        widen(call, BCJ_NANOS_PER_SECOND / bcj_ticks_per_second(from));
    else return false;
    return true;
}

/* The few that lie near a half, or do not fit, go the long way. */
static bcj_status round_doubles(bcj_call *call) {
    double unit = (double)bcj_power_of_ten(call->expr->type.scale), limit = (double)largest_value(call->expr->type);
    for (size_t i = 0; i < call->n_rows; i++) {
        double nearest, real = bcj_arg_is_null(call, 0, i) ? 0 : bcj_arg_real(call, 0, i);
        if (bcj_real_round_quickly(real, unit, &nearest) && fabs(nearest) <= limit)
            bcj_put_integer(call, i, (int64_t)nearest);
        else BCJ_TRY(cast_row(call, i));
    }
    return BCJ_OK;
}

static bcj_status cast(bcj_call *call) {
    bcj_operand *from = BCJ_ARENA_NEW(call->scratch, bcj_operand, 1);
    *from = call->args[0];
    if (bcj_arg_type(call, 0).kind == BCJ_DECIMAL && bcj_operand_narrow(from, call->n_rows, call->scratch))
        call->args = from;
    if (bcj_type_is_real(bcj_arg_type(call, 0)) && call->expr->type.kind == BCJ_DECIMAL) return round_doubles(call);
    if (bcj_arg_type(call, 0).kind == BCJ_STRING && call->layout != BCJ_LAYOUT_BYTES) return parse_values(call);
    return cast_vector(call, bcj_arg_type(call, 0), call->expr->type) ? BCJ_OK : bcj_call_rows(call);
}

const bcj_function bcj_function_cast = {.name = "cast",
                                        .op = BCJ_OP_CAST,
                                        .kernel = cast,
                                        .row = cast_row,
                                        .can_fail = can_fail,
                                        .needs_only_date = gives_date,
                                        .hint = "Correct the value, or use TRY_CAST to get NULL.",
                                        .is_cheap = true,
                                        .takes_narrow = true};
const bcj_function bcj_function_try_cast = {
    .name = "try_cast", .kernel = cast, .row = cast_row, .nulls_on_failure = true, .takes_narrow = true};

const bcj_function bcj_function_lenient_cast = {.name = "lenient_cast",
                                                .kernel = cast,
                                                .row = cast_row,
                                                .nulls_if_lenient = true,
                                                .is_cheap = true,
                                                .takes_narrow = true};

/* The words that stand for a day or a moment, as a constant. NULL for any other. */
static const bcj_expr *special_moment(bcj_expr_context *context, const bcj_expr *text, bcj_type type) {
    static const char *const words[] = {"yesterday", "today", "tomorrow", "now", "epoch"};
    if (!bcj_expr_is_value(text) || text->type.kind != BCJ_STRING || !bcj_type_is_datetime(type)) return NULL;
    bcj_string word = bcj_string_trimmed(text->value.string);
    for (int i = 0; i < (int)BCJ_COUNT(words); i++) {
        if (word.size != strlen(words[i]) || strncasecmp(word.data, words[i], word.size) != 0) continue;
        if (*words[i] == 'e') return bcj_expr_literal(context->arena, type, (bcj_value){.integer = 0});
        if (*words[i] == 'n') return bcj_expr_now(context, bcj_type_of(BCJ_TIMESTAMP));
        int64_t today = (int64_t)bcj_expr_now(context, bcj_type_of(BCJ_DATE))->value.integer;
        return bcj_expr_integer(context->arena, BCJ_DATE, today + i - 1);
    }
    return NULL;
}

/* Intervals, and dates too far off for a timestamp, fail in either mode. */
static bcj_status apply_cast(const bcj_binding *binding, bool null_on_failure, bcj_type type, const bcj_expr **expr) {
    const bcj_expr *moment = special_moment(binding->context, *expr, type);
    if (moment) *expr = moment;
    bcj_type from = (*expr)->type;
    if (bcj_type_equal(from, type)) return BCJ_OK;
    bool is_lenient = binding->context->settings.is_lenient && !always_converts(from, type) &&
                      !bcj_type_is_interval(from) && !bcj_type_is_interval(type) &&
                      !(bcj_type_is_datetime(from) && bcj_type_is_datetime(type));
    const bcj_function *plain = is_lenient ? &bcj_function_lenient_cast : &bcj_function_cast;
    return bcj_bind_apply(binding, null_on_failure ? &bcj_function_try_cast : plain, type, expr);
}

bcj_status bcj_expr_cast(bcj_expr_context *context, const bcj_expr *expr, bcj_type type, bool null_on_failure,
                         bcj_span span, const bcj_expr **out, bcj_error *err) {
    if (!bcj_can_convert(expr->type, type, context->settings.is_lenient && !null_on_failure)) {
        bcj_error_set(err, BCJ_FAILED, span, 0, "cannot cast %s to %s", bcj_type_name(expr->type).text,
                      bcj_type_name(type).text);
        bcj_error_condition(err, "DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION");
        return BCJ_FAILED;
    }
    *out = bcj_expr_as_folded(context->arena, expr);
    bcj_binding binding = bcj_binding_start(context, span, err);
    return apply_cast(&binding, null_on_failure, type, out);
}

bcj_status bcj_bind_cast(const bcj_binding *binding, const bcj_expr **expr, bcj_type type) {
    return apply_cast(binding, false, type, expr);
}

static bcj_status bind_named(bcj_binding *binding) {
    bcj_type type = binding->type.kind == BCJ_DECIMAL ? bcj_type_decimal(10, 0) : binding->type;
    return bcj_expr_cast(binding->context, binding->args[0], type, false, binding->span, &binding->replacement,
                         binding->err);
}

/* In lower case, but for the names of fields. */
static const char *simple_name(bcj_arena *arena, bcj_type type) {
    if (!bcj_type_is_nested(type)) {
        char *name = bcj_arena_printf(arena, "%s", bcj_type_name(type).text);
        for (char *at = name; *at; at++) *at = bcj_ascii_lower(*at);
        return name;
    }
    size_t size = sizeof "struct<>";
    const char **parts = BCJ_ARENA_NEW(arena, const char *, type.n_fields);
    for (uint32_t i = 0; i < type.n_fields; i++) {
        parts[i] = simple_name(arena, type.fields[i].type);
        if (type.kind == BCJ_STRUCT) parts[i] = bcj_arena_printf(arena, "%s:%s", type.fields[i].name, parts[i]);
        size += strlen(parts[i]) + 1;
    }
    char *name = bcj_arena_alloc(arena, size);
    char *end = stpcpy(name, type.kind == BCJ_LIST ? "array<" : type.kind == BCJ_MAP ? "map<" : "struct<");
    for (uint32_t i = 0; i < type.n_fields; i++) end = stpcpy(stpcpy(end, i ? "," : ""), parts[i]);
    stpcpy(end, ">");
    return name;
}

static bcj_status bind_typeof(bcj_binding *binding) {
    binding->replacement = bcj_expr_text(binding->arena, simple_name(binding->arena, binding->args[0]->type));
    return BCJ_OK;
}

static bcj_status pretty_row(bcj_call *call, size_t row) {
    bcj_convert_bytes((bcj_cast_rules){.pretty_null = {"NULL", 4}}, bcj_arg_type(call, 0), call->expr->type,
                      bcj_arg_value(call, 0, row), call->buffer);
    return bcj_put_buffer(call, row);
}

static bcj_status bind_only_syntax(bcj_binding *binding) { return bcj_bind_refuse(binding); }

#define CAST_TO(kind) .takes = "x", .gives = (kind), .bind = bind_named

// clang-format off
static const bcj_function rows[] = {
    {"cast", "CAST(x AS type)", "Converts; also `x::type`. A value that is malformed or does not fit is an error. "
     "Fractions are cut off for integers and rounded for decimals.", .takes = "x*", .bind = bind_only_syntax},
    {"try_cast", "TRY_CAST(x AS type)", "The same, with NULL for such a value.",
     .takes = "x*", .bind = bind_only_syntax},
    {"boolean", "boolean(x)", "Casts to BOOLEAN.", CAST_TO(BCJ_BOOLEAN)},
    {"tinyint", "tinyint(x)", "Casts to TINYINT.", CAST_TO(BCJ_TINYINT)},
    {"smallint", "smallint(x)", "Casts to SMALLINT.", CAST_TO(BCJ_SMALLINT)},
    {"int", "int(x)", "Casts to INT.", CAST_TO(BCJ_INT)},
    {"bigint", "bigint(x)", "Casts to BIGINT.", CAST_TO(BCJ_BIGINT)},
    {"float", "float(x)", "Casts to FLOAT.", CAST_TO(BCJ_FLOAT)},
    {"double", "double(x)", "Casts to DOUBLE.", CAST_TO(BCJ_DOUBLE)},
    {"decimal", "decimal(x)", "Casts to DECIMAL(10,0).", CAST_TO(BCJ_DECIMAL)},
    {"date", "date(x)", "Casts to DATE.", CAST_TO(BCJ_DATE)},
    {"timestamp", "timestamp(x)", "Casts to TIMESTAMP.", CAST_TO(BCJ_TIMESTAMP)},
    {"string", "string(x)", "Casts to STRING.", CAST_TO(BCJ_STRING)},
    {"binary", "binary(x)", "Casts to BINARY.", CAST_TO(BCJ_BINARY)},
    {"to_prettystring", "to_prettystring(x)", "The text that PySpark's `show()` prints. Never NULL.",
     .takes = "x", .gives = BCJ_STRING, .row = pretty_row, .sees_nulls = true},
    {"typeof", "typeof(x)", "The name of the type, such as `decimal(12,2)`.", .takes = "x", .bind = bind_typeof},
};
// clang-format on

const bcj_function_rows bcj_cast_functions = {"Casts", rows, BCJ_COUNT(rows)};
