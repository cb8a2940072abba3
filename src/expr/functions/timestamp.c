/* Timestamps are in UTC, so every day has the same length. */
#include <math.h>

#include "expr/function.h"
#include "expr/functions/datetime.h"

#define MICROS_PER_MINUTE (60 * BCJ_MICROS_PER_SECOND)
#define MICROS_PER_HOUR (60 * MICROS_PER_MINUTE)

enum { HOUR, MINUTE, SECOND, EXACT_SECOND };

BCJ_INLINE int64_t floor_modulo(int64_t n, int64_t by) { return n % by + (n % by < 0 ? by : 0); }
static int32_t day_of(int64_t micros) { return (int32_t)bcj_floor_divide(micros, BCJ_MICROS_PER_DAY); }

static bcj_status bind_clock(bcj_binding *binding) {
    binding->type = binding->function->variant == EXACT_SECOND ? bcj_type_decimal(8, 6) : bcj_type_of(BCJ_INT);
    if (binding->args[0]->type.kind != BCJ_TIME) return bcj_bind_letter(binding, 0, 't');
    return bcj_bind_cast(binding, &binding->args[0], bcj_type_of(BCJ_TIMESTAMP));
}

BCJ_INLINE void clock_body(bcj_call *call, int64_t unit, int64_t cycle) {
    const int64_t *micros = call->args[0].values;
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        uint64_t field = (uint64_t)floor_modulo(micros[i], cycle) / (uint64_t)unit;
        if (unit == 1) ((uint64_t *)call->values)[i] = field;
        else ((uint32_t *)call->values)[i] = (uint32_t)field;
    }
}

static bcj_status clock_field(bcj_call *call) {
    switch (call->variant) {
    case HOUR: clock_body(call, MICROS_PER_HOUR, BCJ_MICROS_PER_DAY); break;
    case MINUTE: clock_body(call, MICROS_PER_MINUTE, MICROS_PER_HOUR); break;
    case SECOND: clock_body(call, BCJ_MICROS_PER_SECOND, MICROS_PER_MINUTE); break;
    default: clock_body(call, 1, MICROS_PER_MINUTE);
    }
    return BCJ_OK;
}

/* Neighbouring rows often share a period, so the last one is tried first. */
static bcj_status truncate(bcj_call *call) {
    bcj_time_unit unit = {0, 0};
    uint64_t start = 0, known_from = 0, known_span = 0;
    for (size_t i = 0; i < call->n_rows; i++) {
        if (!i || !bcj_operand_is_constant(call->args[0])) {
            unit = bcj_time_unit_named(bcj_arg_string(call, 0, i));
            known_span = 0;
        }
        if (!unit.months && !unit.micros) {
            bcj_put_null(call, i);
            continue;
        }
        int64_t micros = bcj_arg_integer(call, 1, i);
        if ((uint64_t)micros - known_from >= known_span) {
            bool is_calendar = unit.months || unit.micros > BCJ_MICROS_PER_DAY;
            known_span = is_calendar ? BCJ_MICROS_PER_DAY : (uint64_t)unit.micros;
            start = known_from = (uint64_t)micros - (uint64_t)floor_modulo(micros, (int64_t)known_span);
            if (is_calendar) start = (uint64_t)bcj_truncate_date(day_of(micros), unit) * BCJ_MICROS_PER_DAY;
        }
        ((uint64_t *)call->values)[i] = start;
    }
    return BCJ_OK;
}

/* The microseconds that adding months to a day comes to. */
static bcj_int128 months_later(int32_t days, int32_t months) {
    return months ? (bcj_int128)(bcj_add_months(days, months) - days) * BCJ_MICROS_PER_DAY : 0;
}

static bcj_status bind_add_interval(bcj_binding *binding) {
    const bcj_expr *micros = binding->args[3];
    if (binding->type.kind == BCJ_DATE && bcj_expr_is_value(micros) && !micros->value.integer) return BCJ_OK;
    BCJ_TRY(bcj_bind_letter(binding, 0, 'T'));
    binding->type = binding->args[0]->type;
    return BCJ_OK;
}

static bcj_status add_interval(bcj_call *call, size_t row) {
    int64_t start = bcj_arg_integer(call, 0, row), days = bcj_arg_integer(call, 2, row);
    int32_t months = (int32_t)bcj_arg_integer(call, 1, row);
    if (call->layout == BCJ_LAYOUT_I32)
        return bcj_put_checked(call, row, (months ? bcj_add_months((int32_t)start, months) : start) + days);
    bool is_nanos = call->expr->type.kind == BCJ_TIMESTAMP_NS;
    bcj_int128 micros = months_later(day_of(is_nanos ? bcj_floor_divide(start, 1000) : start), months) +
                        (bcj_int128)days * BCJ_MICROS_PER_DAY + bcj_arg_integer(call, 3, row);
    return bcj_put_checked(call, row, start + micros * (is_nanos ? 1000 : 1));
}

/* A constant interval without months is one number of ticks. False if the rows are still to be done. */
static bool add_fixed_interval(bcj_call *call) {
    for (size_t i = 1; i < 4; i++)
        if (!bcj_operand_is_constant(call->args[i])) return false;
    bcj_kind kind = call->expr->type.kind;
    bcj_int128 ticks = bcj_arg_integer(call, 2, 0);
    if (kind != BCJ_DATE)
        ticks = (ticks * BCJ_MICROS_PER_DAY + bcj_arg_integer(call, 3, 0)) * (kind == BCJ_TIMESTAMP ? 1 : 1000);
    if (bcj_arg_integer(call, 1, 0) || !bcj_type_holds(call->expr->type, ticks)) return false;
    const void *starts = call->args[0].values;
    void *out = call->values;
    bool overflows = false;
    for (size_t i = 0, n = call->n_rows; i < n; i++)
        overflows |= kind == BCJ_DATE
                         ? __builtin_add_overflow(((const int32_t *)starts)[i], (int32_t)ticks, (int32_t *)out + i)
                         : __builtin_add_overflow(((const int64_t *)starts)[i], (int64_t)ticks, (int64_t *)out + i);
    return !overflows;
}

static bcj_status add_intervals(bcj_call *call) { return add_fixed_interval(call) ? BCJ_OK : bcj_call_rows(call); }

static bcj_status bind_unit(bcj_binding *binding) {
    bcj_string name;
    BCJ_TRY(bcj_bind_word(binding, 0, &name));
    bcj_time_unit unit = bcj_time_unit_named(name);
    if (unit.months || unit.micros) return BCJ_OK;
    bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "unknown unit of time \"%.*s\"",
                  (int)BCJ_MIN(name.size, 64), name.data);
    bcj_error_hint(binding->err,
                   "Use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND.");
    return BCJ_FAILED;
}

static bcj_time_unit constant_unit(bcj_call *call, size_t row) {
    if (!*call->state) {
        bcj_time_unit *unit = *call->state = BCJ_ARENA_NEW(call->lasting, bcj_time_unit, 1);
        *unit = bcj_time_unit_named(bcj_arg_string(call, 0, row));
    }
    return *(const bcj_time_unit *)*call->state;
}

static bcj_status add_units(bcj_call *call, size_t row) {
    bcj_time_unit unit = constant_unit(call, row);
    bcj_int128 n = bcj_arg_integer(call, 1, row), months = n * unit.months;
    int64_t start = bcj_arg_integer(call, 2, row);
    if (months != (int32_t)months) return bcj_call_overflow(call, row);
    return bcj_put_checked(call, row, start + months_later(day_of(start), (int32_t)months) + n * unit.micros);
}

static int64_t months_apart(bcj_civil from, bcj_civil to) {
    return (to.year - from.year) * INT64_C(12) + to.month - from.month;
}

static bcj_status count_units(bcj_call *call, size_t row) {
    bcj_time_unit unit = constant_unit(call, row);
    int64_t start = bcj_arg_integer(call, 1, row), end = bcj_arg_integer(call, 2, row);
    if (unit.micros) return bcj_put_checked(call, row, ((bcj_int128)end - start) / unit.micros);
    /* A day counts only once its time of day is reached, and a month once its day is. */
    int32_t first = day_of(start), last = day_of(end);
    int64_t time_gained = floor_modulo(end, BCJ_MICROS_PER_DAY) - floor_modulo(start, BCJ_MICROS_PER_DAY);
    last += (last < first && time_gained > 0) - (last > first && time_gained < 0);
    bcj_civil from = bcj_civil_from_days(first), to = bcj_civil_from_days(last);
    return bcj_put_integer(call, row, (months_apart(from, to) * 32 + to.day - from.day) / 32 / unit.months);
}

static bcj_status months_between(bcj_call *call, size_t row) {
    int64_t end = bcj_arg_integer(call, 0, row), start = bcj_arg_integer(call, 1, row);
    bcj_civil from = bcj_civil_from_days(day_of(start)), to = bcj_civil_from_days(day_of(end));
    double months = (double)months_apart(from, to);
    if (from.day == to.day ||
        (from.day == bcj_days_in_month(from.year, from.month) && to.day == bcj_days_in_month(to.year, to.month)))
        return bcj_put_real(call, row, months);
    int64_t seconds = (to.day - from.day) * BCJ_SECONDS_PER_DAY +
                      floor_modulo(end, BCJ_MICROS_PER_DAY) / BCJ_MICROS_PER_SECOND -
                      floor_modulo(start, BCJ_MICROS_PER_DAY) / BCJ_MICROS_PER_SECOND;
    months += (double)seconds / (31 * BCJ_SECONDS_PER_DAY);
    bool is_rounded = call->expr->n_args == 2 || bcj_arg_value(call, 2, row).integer;
    return bcj_put_real(call, row, is_rounded ? floor(months * 1e8 + 0.5) / 1e8 : months);
}

static bcj_status bind_make_timestamp(bcj_binding *binding) {
    return bcj_bind_cast(binding, &binding->args[5], bcj_type_decimal(16, 6));
}

static bcj_status make_timestamp(bcj_call *call, size_t row) {
    int64_t parts[6];
    for (size_t i = 0; i < BCJ_COUNT(parts); i++) parts[i] = bcj_arg_integer(call, i, row);
    bcj_civil civil = {(int32_t)parts[0], (int32_t)parts[1], (int32_t)parts[2]};
    if (!bcj_civil_is_valid(civil) || (uint64_t)parts[3] > 23 || (uint64_t)parts[4] > 59 ||
        (uint64_t)parts[5] > MICROS_PER_MINUTE)
        return bcj_call_fail(call, row, "invalid date or time");
    int64_t time = parts[3] * MICROS_PER_HOUR + parts[4] * MICROS_PER_MINUTE + parts[5];
    return bcj_put_checked(call, row, (bcj_int128)bcj_days_from_civil(civil) * BCJ_MICROS_PER_DAY + time);
}

/* In these two the variant is the microseconds in a unit. */
static bcj_status from_epoch(bcj_call *call, size_t row) {
    return bcj_put_checked(call, row, (bcj_int128)bcj_arg_integer(call, 0, row) * call->variant);
}

static bcj_status to_epoch(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row, bcj_floor_divide(bcj_arg_integer(call, 0, row), call->variant));
}

static bcj_status bind_seconds(bcj_binding *binding) {
    if (bcj_type_is_integer(binding->args[0]->type)) return BCJ_OK;
    const bcj_expr *seconds = binding->args[0];
    if (bcj_type_is_real(seconds->type)) { /* NaN and the infinities give NULL */
        const bcj_expr *args[] = {
            NULL, bcj_expr_literal(binding->arena, bcj_type_of(BCJ_DOUBLE), (bcj_value){.real = INFINITY})};
        BCJ_TRY(bcj_bind_call(binding, "abs", &seconds, 1, &args[0]));
        BCJ_TRY(bcj_bind_call(binding, "<", args, 2, &args[0]));
        BCJ_TRY(bcj_bind_call(binding, "case", (const bcj_expr *[]){args[0], seconds}, 2, &seconds));
    }
    return bcj_bind_replace(binding, "timestamp", &seconds, 1);
}

#define CLOCK(field) .takes = "x", .bind = bind_clock, .kernel = clock_field, .variant = (field)
#define FROM_EPOCH(micros) .gives = BCJ_TIMESTAMP, .row = from_epoch, .variant = (micros), .can_fail = bcj_always
#define TO_EPOCH(micros) .takes = "t", .gives = BCJ_BIGINT, .row = to_epoch, .variant = (micros)

// clang-format off
static const bcj_function rows[] = {
    {"hour", "hour(timestamp)", "0 to 23.", CLOCK(HOUR)},
    {"minute", "minute(timestamp)", "0 to 59.", CLOCK(MINUTE)},
    {"second", "second(timestamp)", "0 to 59.", CLOCK(SECOND)},
    {"exact_second", "extract(SECOND FROM timestamp)", "The seconds with their fraction, as a DECIMAL(8,6).",
     CLOCK(EXACT_SECOND)},
    {"date_trunc", "date_trunc(unit, timestamp)",
     "The start of the unit, from `'YEAR'` down to `'MICROSECOND'`; NULL for an unknown one.",
     .takes = "st", .gives = BCJ_TIMESTAMP, .kernel = truncate},
    {"add_interval", "x + INTERVAL n unit",
     "A date or timestamp that much later. A date stays one unless hours or less are added.",
     .op = BCJ_OP_ADD_INTERVAL,
     .takes = "xiil", .bind = bind_add_interval, .kernel = add_intervals, .row = add_interval, .can_fail = bcj_always},
    {"timestampadd", "timestampadd(unit, n, timestamp)", "`n` units later, from `YEAR` down to `MICROSECOND`.",
     .takes = "slt", .gives = BCJ_TIMESTAMP, .bind = bind_unit, .row = add_units, .can_fail = bcj_always},
    {"timestampdiff", "timestampdiff(unit, start, end)", "The whole units from `start` to `end`.",
     .aliases = {"timediff"}, .takes = "stt", .gives = BCJ_BIGINT, .bind = bind_unit, .row = count_units,
     .can_fail = bcj_always},
    {"months_between", "months_between(end, start[, round])",
     "Months, with a fraction that counts 31 days to each, rounded to 8 places.",
     .takes = "tt?b", .gives = BCJ_DOUBLE, .row = months_between},
    {"make_timestamp", "make_timestamp(year, month, day, hour, minute, second)",
     "That moment; an error if there is none.",
     .takes = "iiiiin", .gives = BCJ_TIMESTAMP, .bind = bind_make_timestamp, .row = make_timestamp,
     .can_fail = bcj_always},
    {"timestamp_seconds", "timestamp_seconds(n)", "`n` seconds after 1970 began.",
     .takes = "n", .bind = bind_seconds, FROM_EPOCH(1000000)},
    {"timestamp_millis", "timestamp_millis(n)", "The same for milliseconds.", .takes = "w", FROM_EPOCH(1000)},
    {"timestamp_micros", "timestamp_micros(n)", "The same for microseconds.", .takes = "w", FROM_EPOCH(1)},
    {"unix_seconds", "unix_seconds(timestamp)", "The whole seconds since 1970 began.", TO_EPOCH(1000000)},
    {"unix_millis", "unix_millis(timestamp)", "The same in milliseconds.", TO_EPOCH(1000)},
    {"unix_micros", "unix_micros(timestamp)", "The same in microseconds.",
     .takes = "t", .gives = BCJ_BIGINT, .kernel = bcj_call_same, .is_cheap = true},
};
// clang-format on

const bcj_function_rows bcj_timestamp_functions = {"Timestamps", rows, BCJ_COUNT(rows)};
