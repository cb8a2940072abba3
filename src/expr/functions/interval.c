/* Arithmetic on intervals, and the functions that make them and take them apart. */
#include <math.h>

#include "expr/functions/arithmetic.h"
#include "expr/functions/datetime.h"
#include "expr/functions/decimal.h"

#define DIVIDED_BY_ZERO "INTERVAL_DIVIDED_BY_ZERO"

static bcj_calendar_interval parts_at(const bcj_call *call, size_t arg, size_t row) {
    return bcj_interval_parts(bcj_arg_type(call, arg).kind, bcj_arg_unscaled(call, arg, row));
}

static bcj_status put_parts(bcj_call *call, size_t row, bcj_int128 months, bcj_int128 days, bcj_int128 micros) {
    if (months != (int32_t)months || days != (int32_t)days || micros != (int64_t)micros)
        return bcj_call_overflow(call, row);
    bcj_calendar_interval parts = {(int32_t)months, (int32_t)days, (int64_t)micros};
    return bcj_put_integer(call, row, bcj_interval_pack(parts));
}

/* With one argument, the first term is zero. */
static bcj_status add(bcj_call *call, size_t row) {
    size_t last = call->expr->n_args - 1;
    bcj_int128 a = last ? bcj_arg_unscaled(call, 0, row) : 0, b = bcj_arg_unscaled(call, last, row);
    bcj_int128 sign = call->variant == BCJ_ADD || (call->variant == BCJ_ABSOLUTE && b > 0) ? 1 : -1;
    if (call->expr->type.kind != BCJ_INTERVAL) return bcj_put_checked(call, row, a + sign * b);
    bcj_calendar_interval x = bcj_interval_parts(BCJ_INTERVAL, a), y = bcj_interval_parts(BCJ_INTERVAL, b);
    return put_parts(call, row, x.months + sign * y.months, x.days + sign * y.days, x.micros + sign * y.micros);
}

static double scaled(const bcj_call *call, double amount, size_t row) {
    return call->variant == BCJ_DIVIDE ? amount / bcj_arg_real(call, 1, row) : amount * bcj_arg_real(call, 1, row);
}

/* Out of every type's range, if it is no number. */
static bcj_int128 whole_part(double real) { return (bcj_int128)(fabs(real) < 0x1p64 ? real : 0x1p64); }

/* A fraction of a month is dropped, and one of a day goes to the microseconds. */
static bcj_status scale_parts(bcj_call *call, size_t row) {
    bcj_calendar_interval parts = parts_at(call, 0, row);
    double days = scaled(call, parts.days, row);
    double micros = scaled(call, (double)parts.micros, row) + (days - trunc(days)) * BCJ_MICROS_PER_DAY;
    return put_parts(call, row, whole_part(scaled(call, parts.months, row)), whole_part(days),
                     whole_part(floor(micros + 0.5)));
}

static bcj_status scale(bcj_call *call, size_t row) {
    bool is_real = bcj_type_is_real(bcj_arg_type(call, 1)), divides = call->variant != BCJ_MULTIPLY;
    if (divides && (is_real ? bcj_arg_real(call, 1, row) == 0 : !bcj_arg_unscaled(call, 1, row)))
        return bcj_call_fail_as(call, row, DIVIDED_BY_ZERO, "division by zero");
    if (call->expr->type.kind == BCJ_INTERVAL) return scale_parts(call, row);
    bcj_decimal amount = {bcj_arg_integer(call, 0, row), 0};
    if (is_real) return bcj_put_checked(call, row, whole_part(round(scaled(call, (double)amount.unscaled, row))));
    bcj_decimal factor = {bcj_arg_unscaled(call, 1, row), bcj_arg_type(call, 1).scale};
    bcj_rounding rounding = call->variant == BCJ_WHOLE_DIVIDE ? BCJ_TOWARD_ZERO : BCJ_HALF_UP;
    bcj_int128 result;
    bool fits = divides ? bcj_decimal_divide(amount, factor, 0, rounding, &result)
                        : bcj_decimal_multiply(amount, factor, 0, &result);
    return fits ? bcj_put_checked(call, row, result) : bcj_call_overflow(call, row);
}

#define OPERATOR(sign, operation, compute)                                                                             \
    [operation] = {.name = (sign), .row = (compute), .variant = (operation), .can_fail = bcj_always, .is_infix = true}

static const bcj_function operators[] = {
    OPERATOR("negative", BCJ_NEGATE, add),    OPERATOR("abs", BCJ_ABSOLUTE, add), OPERATOR("+", BCJ_ADD, add),
    OPERATOR("-", BCJ_SUBTRACT, add),         OPERATOR("*", BCJ_MULTIPLY, scale), OPERATOR("/", BCJ_DIVIDE, scale),
    OPERATOR("div", BCJ_WHOLE_DIVIDE, scale),
};

/* Of two timestamps that count as clocks read: a day on which they are put forward still counts as a day. */
static const bcj_function difference = {.name = "-",
                                        .kernel = bcj_arithmetic_kernel,
                                        .row = add,
                                        .variant = BCJ_SUBTRACT,
                                        .can_fail = bcj_always,
                                        .is_cheap = true,
                                        .is_infix = true};

/* Only an INTERVAL heeds ANSI mode. */
static bcj_status become(bcj_binding *binding, const bcj_function *function, bcj_type type) {
    binding->nulls_on_failure =
        binding->function->nulls_on_failure || (type.kind == BCJ_INTERVAL && binding->context->settings.is_lenient);
    binding->function = function;
    binding->type = type;
    return BCJ_OK;
}

bcj_status bcj_bind_interval_sign(bcj_binding *binding) {
    int operation = binding->function->variant;
    if (operation == BCJ_ABSOLUTE && binding->type.kind == BCJ_INTERVAL) return bcj_bind_refuse(binding);
    return become(binding, &operators[operation], binding->type);
}

static bcj_type widest(bcj_type interval) {
    if (interval.kind == BCJ_INTERVAL) return interval;
    return interval.kind == BCJ_YEAR_MONTH ? bcj_type_interval(BCJ_YEAR, BCJ_MONTH)
                                           : bcj_type_interval(BCJ_DAY, BCJ_SECOND);
}

static void swap_args(bcj_binding *binding) {
    const bcj_expr *first = binding->args[0];
    binding->args[0] = binding->args[1];
    binding->args[1] = first;
}

static bcj_status bind_scaling(bcj_binding *binding) {
    int operation = binding->function->variant;
    if (operation == BCJ_MULTIPLY && !bcj_type_is_interval(binding->args[0]->type)) swap_args(binding);
    bcj_type type = binding->args[0]->type;
    if (!bcj_type_is_interval(type) || operation > BCJ_WHOLE_DIVIDE) return bcj_bind_refuse(binding);
    if (operation != BCJ_WHOLE_DIVIDE) {
        BCJ_TRY(bcj_bind_letter(binding, 1, type.kind == BCJ_INTERVAL ? 'f' : 'n'));
        return become(binding, &operators[operation], widest(type));
    }
    if (type.kind == BCJ_INTERVAL || binding->args[1]->type.kind != type.kind) return bcj_bind_refuse(binding);
    return become(binding, &operators[operation], bcj_type_of(BCJ_BIGINT));
}

static bcj_status bind_difference(bcj_binding *binding) {
    bool is_days = !bcj_type_is_timestamp(binding->args[0]->type) && !bcj_type_is_timestamp(binding->args[1]->type);
    for (uint32_t i = 0; i < 2; i++)
        BCJ_TRY(binding->args[i]->type.kind == BCJ_DATE
                    ? bcj_bind_cast(binding, &binding->args[i], bcj_type_timestamp_ntz())
                    : bcj_bind_local_time(binding, i));
    return become(binding, &difference, bcj_type_interval(BCJ_DAY, is_days ? BCJ_DAY : BCJ_SECOND));
}

/* As in Spark, text stays text. */
static bcj_status bind_shift(bcj_binding *binding) {
    const bcj_expr *args[] = {binding->args[0], binding->args[1]};
    if (args[1]->type.kind == BCJ_VOID) args[1] = bcj_expr_null(binding->arena, bcj_type_interval(BCJ_DAY, BCJ_SECOND));
    if (binding->function->variant == BCJ_SUBTRACT) BCJ_TRY(bcj_bind_call(binding, "negative", &args[1], 1, &args[1]));
    BCJ_TRY(
        bcj_bind_replace(binding, binding->function->nulls_on_failure ? "try_add_interval" : "add_interval", args, 2));
    return args[0]->type.kind == BCJ_STRING ? bcj_bind_cast(binding, &binding->replacement, args[0]->type) : BCJ_OK;
}

static bool is_moment(bcj_type type) { return bcj_type_is_datetime(type) || type.kind == BCJ_STRING; }

bcj_status bcj_bind_time_arithmetic(bcj_binding *binding) {
    int operation = binding->function->variant;
    if (operation > BCJ_SUBTRACT) return bind_scaling(binding);
    if (operation == BCJ_ADD && is_moment(binding->args[1]->type)) swap_args(binding);
    bcj_type a = binding->args[0]->type, b = binding->args[1]->type, common;
    if (a.kind == BCJ_DATE && bcj_type_is_integer(b))
        return bcj_bind_replace(binding, operation == BCJ_ADD ? "date_add" : "date_sub", binding->args, 2);
    if (is_moment(a) && (bcj_type_is_interval(b) || (b.kind == BCJ_VOID && operation == BCJ_ADD)))
        return bind_shift(binding);
    if (operation == BCJ_SUBTRACT && (is_moment(a) || a.kind == BCJ_VOID) && (is_moment(b) || b.kind == BCJ_VOID)) {
        if (a.kind == BCJ_STRING) BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], b));
        if (b.kind == BCJ_STRING) BCJ_TRY(bcj_bind_cast(binding, &binding->args[1], a));
        return bind_difference(binding);
    }
    if (!bcj_type_common(binding->context, a, b, &common) || !bcj_type_is_interval(common) || b.kind == BCJ_STRING) {
        bcj_status st = bcj_bind_refuse(binding);
        bcj_error_hint(binding->err, "Add an INTERVAL, or take a difference with datediff or timestampdiff.");
        return st;
    }
    BCJ_TRY(bcj_bind_common(binding, 0));
    return become(binding, &operators[operation], common);
}

/* end <sign> start + length */
static bcj_status compare_ends(const bcj_binding *binding, const bcj_expr *end, const bcj_expr *start,
                               const bcj_expr **out) {
    BCJ_TRY(bcj_bind_call(binding, "+", (const bcj_expr *[]){start, binding->args[1]}, 2, &start));
    return bcj_bind_call(binding, binding->function->name, (const bcj_expr *[]){end, start}, 2, out);
}

bcj_status bcj_bind_compared_difference(bcj_binding *binding) {
    const bcj_expr *length = binding->args[0], *both[2];
    bcj_op sign = binding->function->op;
    bool is_absolute =
        length->function == &operators[BCJ_ABSOLUTE] && (sign == BCJ_OP_LESS || sign == BCJ_OP_LESS_EQUAL);
    if (is_absolute) length = length->args[0];
    if (length->function != &difference || length->is_volatile || length->nulls_on_failure ||
        !bcj_expr_is_value(binding->args[1]) || binding->args[1]->type.kind != BCJ_DAY_TIME)
        return BCJ_OK;
    const bcj_expr *end = length->args[0], *start = length->args[1];
    if (!is_absolute) return compare_ends(binding, end, start, &binding->replacement);
    /* Both bounds are on `end`, which makes one range. */
    const bcj_expr *earliest;
    BCJ_TRY(compare_ends(binding, end, start, &both[0]));
    BCJ_TRY(bcj_bind_call(binding, "-", (const bcj_expr *[]){start, binding->args[1]}, 2, &earliest));
    BCJ_TRY(bcj_bind_call(binding, binding->function->name, (const bcj_expr *[]){earliest, end}, 2, &both[1]));
    return bcj_bind_replace(binding, "and", both, 2);
}

static bcj_status field(bcj_call *call, size_t row) {
    bcj_calendar_interval parts = parts_at(call, 1, row);
    switch (call->variant) {
    case BCJ_YEAR: return bcj_put_integer(call, row, parts.months / 12);
    case BCJ_MONTH: return bcj_put_integer(call, row, parts.months % 12);
    case BCJ_DAY: return bcj_put_integer(call, row, parts.days + parts.micros / BCJ_MICROS_PER_DAY);
    case BCJ_HOUR: return bcj_put_integer(call, row, parts.micros / BCJ_MICROS_PER_HOUR % 24);
    case BCJ_MINUTE: return bcj_put_integer(call, row, parts.micros / BCJ_MICROS_PER_MINUTE % 60);
    default: return bcj_put_integer(call, row, parts.micros % BCJ_MICROS_PER_MINUTE);
    }
}

#define FIELD(unit)                                                                                                    \
    { .name = "extract", .row = field, .variant = (unit) }

bcj_status bcj_bind_interval_field(bcj_binding *binding, bcj_interval_unit unit) {
    static const bcj_function fields[] = {FIELD(BCJ_YEAR), FIELD(BCJ_MONTH),  FIELD(BCJ_DAY),
                                          FIELD(BCJ_HOUR), FIELD(BCJ_MINUTE), FIELD(BCJ_SECOND)};
    bcj_type type = binding->args[1]->type;
    if (type.kind != BCJ_INTERVAL && (unit < type.first_unit || unit > type.last_unit)) {
        bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "cannot extract that field from an %s",
                      bcj_type_name(type).text);
        return bcj_error_condition(binding->err, "INVALID_EXTRACT_FIELD");
    }
    bcj_kind kind = unit == BCJ_YEAR || unit == BCJ_DAY ? BCJ_INT : BCJ_TINYINT;
    return become(binding, &fields[unit], unit == BCJ_SECOND ? bcj_type_decimal(8, 6) : bcj_type_of(kind));
}

/* What make_interval takes, in order. The others take a stretch of this, from their variant on. */
enum { YEARS, MONTHS, WEEKS, DAYS, HOURS, MINUTES, MICROS, N_AMOUNTS };

static bcj_status bind_make(bcj_binding *binding) {
    uint32_t seconds = (uint32_t)(MICROS - binding->function->variant);
    binding->type = widest(binding->type);
    if (binding->n_args > seconds) return bcj_bind_cast(binding, &binding->args[seconds], bcj_type_decimal(18, 6));
    if (binding->n_args) return BCJ_OK;
    binding->replacement = bcj_expr_literal(binding->arena, binding->type, (bcj_value){.integer = 0});
    return BCJ_OK;
}

static bcj_status make(bcj_call *call, size_t row) {
    bcj_int128 n[N_AMOUNTS] = {0};
    for (size_t i = 0; i < call->expr->n_args; i++) n[(size_t)call->variant + i] = bcj_arg_integer(call, i, row);
    bcj_int128 months = n[YEARS] * 12 + n[MONTHS], days = n[WEEKS] * 7 + n[DAYS];
    bcj_int128 micros = (n[HOURS] * 60 + n[MINUTES]) * BCJ_MICROS_PER_MINUTE + n[MICROS];
    if (call->expr->type.kind == BCJ_INTERVAL) return put_parts(call, row, months, days, micros);
    return bcj_put_checked(call, row, months + days * BCJ_MICROS_PER_DAY + micros);
}

#define MAKE(kind, first) .gives = (kind), .bind = bind_make, .row = make, .variant = (first), .can_fail = bcj_always

// clang-format off
static const bcj_function rows[] = {
    {"make_interval", "make_interval([years, months, weeks, days, hours, minutes, seconds])",
     "An INTERVAL, whose months and days follow the calendar.",
     .takes = "?iiiiiin", MAKE(BCJ_INTERVAL, YEARS), .nulls_if_lenient = true},
    {"try_make_interval", "try_make_interval([years, months, weeks, days, hours, minutes, seconds])",
     "The same, with NULL on overflow.",
     .takes = "?iiiiiin", MAKE(BCJ_INTERVAL, YEARS), .nulls_on_failure = true},
    {"make_ym_interval", "make_ym_interval([years, months])", "An INTERVAL YEAR TO MONTH.",
     .takes = "?ii", MAKE(BCJ_YEAR_MONTH, YEARS)},
    {"make_dt_interval", "make_dt_interval([days, hours, minutes, seconds])", "An INTERVAL DAY TO SECOND.",
     .takes = "?iiin", MAKE(BCJ_DAY_TIME, DAYS)},
};
// clang-format on

const bcj_function_rows bcj_interval_functions = {"Intervals", rows, BCJ_COUNT(rows)};
