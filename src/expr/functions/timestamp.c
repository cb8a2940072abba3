/* Fields of timestamps, and arithmetic on them. Months and days go by the clocks of the zone in the argument's type. */
#include <math.h>

#include "expr/functions/datetime.h"

enum { HOUR, MINUTE, SECOND, EXACT_SECOND };

static int32_t day_of(int64_t micros) { return (int32_t)bcj_floor_divide(micros, BCJ_MICROS_PER_DAY); }

bcj_status bcj_bind_micros(bcj_binding *binding, uint32_t arg) {
    if (!binding->args[arg]->type.zoneless) return bcj_bind_letter(binding, arg, 't');
    return bcj_bind_cast(binding, &binding->args[arg], bcj_type_timestamp_ntz());
}

bcj_status bcj_bind_local_time(bcj_binding *binding, uint32_t arg) {
    BCJ_TRY(bcj_bind_micros(binding, arg));
    return binding->context->settings.zone ? bcj_bind_cast(binding, &binding->args[arg], bcj_type_timestamp_ntz())
                                           : BCJ_OK;
}

/* The seconds by which a zone is ahead when its clocks show `local`. If they show it twice, `preferred` decides. */
static int64_t offset_near(const bcj_zone *zone, int64_t local_seconds, int32_t preferred) {
    if (bcj_zone_offset_at(zone, local_seconds - preferred) == preferred) return preferred;
    return bcj_zone_offset_of(zone, local_seconds);
}

static bcj_status bind_clock(bcj_binding *binding) {
    binding->type = binding->function->variant == EXACT_SECOND ? bcj_type_decimal(8, 6) : bcj_type_of(BCJ_INT);
    if (binding->args[0]->type.kind != BCJ_TIME) return bcj_bind_local_time(binding, 0);
    return bcj_bind_cast(binding, &binding->args[0], bcj_type_timestamp_ntz());
}

BCJ_INLINE void clock_body(bcj_call *call, int64_t unit, int64_t cycle) {
    const int64_t *micros = call->args[0].values;
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        uint64_t field = (uint64_t)bcj_floor_modulo(micros[i], cycle) / (uint64_t)unit;
        if (unit == 1) ((uint64_t *)call->values)[i] = field;
        else ((uint32_t *)call->values)[i] = (uint32_t)field;
    }
}

static bcj_status clock_field(bcj_call *call) {
    switch (call->variant) {
    case HOUR: clock_body(call, BCJ_MICROS_PER_HOUR, BCJ_MICROS_PER_DAY); break;
    case MINUTE: clock_body(call, BCJ_MICROS_PER_MINUTE, BCJ_MICROS_PER_HOUR); break;
    case SECOND: clock_body(call, BCJ_MICROS_PER_SECOND, BCJ_MICROS_PER_MINUTE); break;
    default: clock_body(call, 1, BCJ_MICROS_PER_MINUTE);
    }
    return BCJ_OK;
}

/* Wraps around at the beginning of time. */
static int64_t start_of_period(int64_t micros, bcj_time_unit unit) {
    if (!unit.months && unit.micros <= BCJ_MICROS_PER_DAY)
        return (int64_t)((uint64_t)micros - (uint64_t)bcj_floor_modulo(micros, unit.micros));
    return (int64_t)((uint64_t)bcj_truncate_date(day_of(micros), unit) * BCJ_MICROS_PER_DAY);
}

/* Where a zone shows midnight twice, which one starts the day depends on the time. */
static bool truncates_to_days(const bcj_expr *call) {
    if (!bcj_expr_is_value(call->args[0])) return false;
    bcj_time_unit unit = bcj_time_unit_named(call->args[0]->value.string);
    return unit.months || unit.micros > BCJ_MICROS_PER_DAY || (unit.micros == BCJ_MICROS_PER_DAY && !call->type.zone);
}

/* Neighbouring rows often share a period, so the last one is tried first. */
static bcj_status truncate(bcj_call *call) {
    const bcj_zone *zone = call->expr->type.zone;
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
        int32_t offset = zone ? bcj_zone_offset_at(zone, bcj_floor_divide(micros, BCJ_MICROS_PER_SECOND)) : 0;
        uint64_t local = (uint64_t)micros + (uint64_t)(offset * BCJ_MICROS_PER_SECOND);
        bool is_calendar = unit.months || unit.micros > BCJ_MICROS_PER_DAY;
        if (local - known_from >= known_span) {
            known_span = is_calendar ? BCJ_MICROS_PER_DAY : (uint64_t)unit.micros;
            known_from = local - (uint64_t)bcj_floor_modulo((int64_t)local, (int64_t)known_span);
            start = (uint64_t)start_of_period((int64_t)local, unit);
        }
        int64_t seconds = zone ? bcj_floor_divide((int64_t)start, BCJ_MICROS_PER_SECOND) : 0;
        int64_t ahead = !zone         ? 0
                        : is_calendar ? bcj_zone_offset_of(zone, seconds)
                                      : offset_near(zone, seconds, offset);
        ((uint64_t *)call->values)[i] = start - (uint64_t)(ahead * BCJ_MICROS_PER_SECOND);
    }
    return BCJ_OK;
}

/* The seconds by which an instant moves when its zone's calendar moves by months, or else by days. */
static int64_t calendar_step(const bcj_zone *zone, int64_t utc_seconds, int32_t months, int64_t days) {
    if (!months && !days) return 0;
    int32_t offset = bcj_zone_offset_at(zone, utc_seconds);
    int32_t today = (int32_t)bcj_floor_divide(utc_seconds + offset, BCJ_SECONDS_PER_DAY);
    int64_t step = (months ? bcj_add_months(today, months) - today : days) * BCJ_SECONDS_PER_DAY;
    return step + offset - offset_near(zone, utc_seconds + offset + step, offset);
}

bcj_int128 bcj_timestamp_add(bcj_type type, int64_t ticks, bcj_calendar_interval interval) {
    int64_t per_second = bcj_ticks_per_second(type), seconds = bcj_floor_divide(ticks, per_second);
    int64_t step = calendar_step(type.zone, seconds, interval.months, 0);
    step += calendar_step(type.zone, seconds + step, 0, interval.days);
    return ticks + (bcj_int128)step * per_second + (bcj_int128)interval.micros * (per_second / BCJ_MICROS_PER_SECOND);
}

static bcj_status bind_add_interval(bcj_binding *binding) {
    bcj_type interval = binding->args[1]->type;
    if (!bcj_type_is_interval(interval)) return bcj_bind_refuse(binding);
    if (binding->type.kind == BCJ_DATE && interval.last_unit <= BCJ_DAY) return BCJ_OK;
    BCJ_TRY(bcj_bind_letter(binding, 0, 'T'));
    binding->type = binding->args[0]->type;
    return BCJ_OK;
}

static bcj_status add_interval(bcj_call *call, size_t row) {
    int64_t start = bcj_arg_integer(call, 0, row);
    bcj_calendar_interval parts = bcj_interval_parts(bcj_arg_type(call, 1).kind, bcj_arg_unscaled(call, 1, row));
    if (call->layout != BCJ_LAYOUT_I32)
        return bcj_put_checked(call, row, bcj_timestamp_add(call->expr->type, start, parts));
    if (parts.micros && !call->expr->settings.is_lenient)
        return bcj_call_fail_as(call, row, "INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION",
                                "cannot add hours or less to a date");
    int64_t days = parts.days + bcj_floor_divide(parts.micros, BCJ_MICROS_PER_DAY);
    return bcj_put_checked(call, row, (parts.months ? bcj_add_months((int32_t)start, parts.months) : start) + days);
}

/* Whether it may have wrapped around. */
BCJ_CLONES static bool add_ticks(bcj_operand starts, int64_t ticks, size_t n, void *restrict out) {
    int64_t signs = 0;
    int32_t narrow_signs = 0;
    for (size_t i = 0; i < n && starts.layout == BCJ_LAYOUT_I32; i++) {
        int32_t start = ((const int32_t *)starts.values)[i], end = (int32_t)((uint32_t)start + (uint32_t)ticks);
        narrow_signs |= (start ^ end) & ((int32_t)ticks ^ end);
        ((int32_t *)out)[i] = end;
    }
    for (size_t i = 0; i < n && starts.layout == BCJ_LAYOUT_I64; i++) {
        int64_t start = ((const int64_t *)starts.values)[i], end = (int64_t)((uint64_t)start + (uint64_t)ticks);
        signs |= (start ^ end) & (ticks ^ end);
        ((int64_t *)out)[i] = end;
    }
    return (signs | narrow_signs) < 0;
}

/* A constant interval is one number of ticks, unless it has months, or days that vary. */
static bcj_status add_intervals(bcj_call *call) {
    bcj_type type = call->expr->type;
    bcj_calendar_interval parts = bcj_interval_parts(bcj_arg_type(call, 1).kind, bcj_arg_unscaled(call, 1, 0));
    if (!bcj_operand_is_constant(call->args[1]) || parts.months || (parts.days && type.zone) ||
        (parts.micros && type.kind == BCJ_DATE))
        return bcj_call_rows(call);
    bcj_int128 ticks = type.kind == BCJ_DATE ? parts.days : bcj_timestamp_add(type, 0, parts);
    bool is_done = bcj_type_holds(type, ticks) && !add_ticks(call->args[0], (int64_t)ticks, call->n_rows, call->values);
    return is_done ? BCJ_OK : bcj_call_rows(call);
}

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

static bcj_status bind_add_units(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_micros(binding, 2));
    binding->type = binding->args[2]->type;
    return bind_unit(binding);
}

static bcj_status add_units(bcj_call *call, size_t row) {
    bcj_time_unit unit = constant_unit(call, row);
    bool is_days = unit.micros >= BCJ_MICROS_PER_DAY;
    bcj_int128 n = bcj_arg_integer(call, 1, row), months = n * unit.months;
    bcj_int128 days = n * (unit.micros / BCJ_MICROS_PER_DAY), micros = is_days ? 0 : n * unit.micros;
    if (months != (int32_t)months || days != (int32_t)days) return bcj_call_overflow(call, row);
    bcj_calendar_interval interval = {(int32_t)months, (int32_t)days, 0};
    return bcj_put_checked(call, row,
                           bcj_timestamp_add(call->expr->type, bcj_arg_integer(call, 2, row), interval) + micros);
}

static bcj_status bind_count_units(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_local_time(binding, 1));
    BCJ_TRY(bcj_bind_local_time(binding, 2));
    return bind_unit(binding);
}

static int64_t months_apart(bcj_civil from, bcj_civil to) {
    return (to.year - from.year) * INT64_C(12) + to.month - from.month;
}

static bcj_status count_units(bcj_call *call, size_t row) {
    bcj_time_unit unit = constant_unit(call, row);
    int64_t start = bcj_arg_integer(call, 1, row), end = bcj_arg_integer(call, 2, row);
    int64_t span;
    if (unit.micros && !__builtin_sub_overflow(end, start, &span))
        return bcj_put_integer(call, row, span / unit.micros);
    if (unit.micros) return bcj_put_checked(call, row, ((bcj_int128)end - start) / unit.micros);
    /* A day counts only once its time of day is reached, and a month once its day is. */
    int32_t first = day_of(start), last = day_of(end);
    int64_t time_gained = bcj_floor_modulo(end, BCJ_MICROS_PER_DAY) - bcj_floor_modulo(start, BCJ_MICROS_PER_DAY);
    last += (last < first && time_gained > 0) - (last > first && time_gained < 0);
    bcj_civil from = bcj_civil_from_days(first), to = bcj_civil_from_days(last);
    return bcj_put_integer(call, row, (months_apart(from, to) * 32 + to.day - from.day) / 32 / unit.months);
}

/* The date of an argument in its zone, and the seconds that have passed of that day. */
static bcj_civil split_day(const bcj_call *call, size_t arg, size_t row, int64_t *seconds) {
    const bcj_zone *zone = bcj_arg_type(call, arg).zone;
    int64_t utc = bcj_floor_divide(bcj_arg_integer(call, arg, row), BCJ_MICROS_PER_SECOND);
    int64_t day = bcj_floor_divide(utc + bcj_zone_offset_at(zone, utc), BCJ_SECONDS_PER_DAY);
    *seconds = utc - day * BCJ_SECONDS_PER_DAY + bcj_zone_offset_of(zone, day * BCJ_SECONDS_PER_DAY);
    return bcj_civil_from_days((int32_t)day);
}

static bcj_status months_between(bcj_call *call, size_t row) {
    int64_t end, start;
    bcj_civil to = split_day(call, 0, row, &end), from = split_day(call, 1, row, &start);
    double months = (double)months_apart(from, to);
    if (from.day == to.day ||
        (from.day == bcj_days_in_month(from.year, from.month) && to.day == bcj_days_in_month(to.year, to.month)))
        return bcj_put_real(call, row, months);
    months += (double)((to.day - from.day) * BCJ_SECONDS_PER_DAY + end - start) / (31 * BCJ_SECONDS_PER_DAY);
    bool is_rounded = call->expr->n_args == 2 || bcj_arg_value(call, 2, row).integer;
    return bcj_put_real(call, row, is_rounded ? floor(months * 1e8 + 0.5) / 1e8 : months);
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

static bcj_status bind_make_time(bcj_binding *binding) {
    return bcj_bind_cast(binding, &binding->args[2], bcj_type_decimal(16, 6));
}

static bcj_status make_time(bcj_call *call, size_t row) {
    int64_t hour = bcj_arg_integer(call, 0, row), minute = bcj_arg_integer(call, 1, row),
            micros = bcj_arg_integer(call, 2, row);
    if ((uint64_t)hour > 23 || (uint64_t)minute > 59 || (uint64_t)micros >= BCJ_MICROS_PER_MINUTE)
        return bcj_call_fail(call, row, "invalid time");
    return bcj_put_integer(call, row, (bcj_int128)((hour * 60 + minute) * BCJ_MICROS_PER_MINUTE + micros) * 1000);
}

static bcj_status bind_times(bcj_binding *binding) {
    for (uint32_t i = 1; i < binding->n_args; i++)
        BCJ_TRY(bcj_expr_cast(binding->context, binding->args[i], bcj_type_of(BCJ_TIME), false, binding->span,
                              &binding->args[i], binding->err));
    return BCJ_OK;
}

/* Of one time, the start of its unit. Of two, the whole units between them. */
static bcj_status in_time_units(bcj_call *call, size_t row) {
    int64_t unit = bcj_time_unit_named(bcj_arg_string(call, 0, row)).micros * 1000,
            time = bcj_arg_integer(call, 1, row);
    if (!unit || unit > BCJ_MICROS_PER_HOUR * 1000)
        return bcj_call_fail(call, row, "not a unit from HOUR to MICROSECOND");
    if (call->expr->n_args == 2) return bcj_put_integer(call, row, time - time % unit);
    return bcj_put_integer(call, row, ((bcj_int128)bcj_arg_integer(call, 2, row) - time) / unit);
}

#define TIME_UNITS                                                                                                     \
    .bind = bind_times, .row = in_time_units, .can_fail = bcj_always, .condition = "INVALID_PARAMETER_VALUE.TIME_UNIT"
#define CLOCK(field) .takes = "x", .bind = bind_clock, .kernel = clock_field, .variant = (field)
#define ADD_INTERVAL                                                                                                   \
    .takes = "xx", .bind = bind_add_interval, .kernel = add_intervals, .row = add_interval, .can_fail = bcj_always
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
     .takes = "st", .gives = BCJ_TIMESTAMP, .kernel = truncate, .needs_only_date = truncates_to_days},
    {"add_interval", "x + INTERVAL n unit",
     "A date or timestamp that much later. A date stays one unless hours or less are added.",
     .op = BCJ_OP_ADD_INTERVAL, ADD_INTERVAL},
    {"try_add_interval", "try_add(x, INTERVAL n unit)", "The same, with NULL on overflow.",
     ADD_INTERVAL, .nulls_on_failure = true},
    {"timestampadd", "timestampadd(unit, n, timestamp)", "`n` units later, from `YEAR` down to `MICROSECOND`.",
     .aliases = {"timestamp_add"}, .takes = "slx", .bind = bind_add_units, .row = add_units, .can_fail = bcj_always},
    {"timestampdiff", "timestampdiff(unit, start, end)", "The whole units from `start` to `end`.",
     .aliases = {"timediff", "timestamp_diff"}, .takes = "stt", .gives = BCJ_BIGINT, .bind = bind_count_units,
     .row = count_units, .can_fail = bcj_always},
    {"months_between", "months_between(end, start[, round])",
     "Months, with a fraction that counts 31 days to each, rounded to 8 places.",
     .takes = "tt?b", .gives = BCJ_DOUBLE, .row = months_between},
    {"make_time", "make_time(hour, minute, second)", "That TIME; an error if there is none.",
     .takes = "iin", .gives = BCJ_TIME, .bind = bind_make_time, .row = make_time, .can_fail = bcj_always,
     .condition = BCJ_FIELD_OUT_OF_BOUNDS},
    {"time_trunc", "time_trunc(unit, time)", "The start of the unit, from `'HOUR'` down to `'MICROSECOND'`.",
     .takes = "sx", .gives = BCJ_TIME, TIME_UNITS},
    {"time_diff", "time_diff(unit, start, end)", "The whole such units from one TIME to another.",
     .takes = "sxx", .gives = BCJ_BIGINT, TIME_UNITS},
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
