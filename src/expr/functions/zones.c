/* Functions that take a time zone by name, and those that put a timestamp together. */
#include "expr/functions/datetime.h"

static bcj_status find_zone(bcj_string name, bcj_span span, const bcj_zone **out, bcj_error *err) {
    bcj_status st = bcj_zone_find(name, out, err);
    if (st == BCJ_FAILED) err->span = span;
    return st;
}

bcj_status bcj_bind_zone(const bcj_binding *binding, uint32_t arg) {
    const bcj_zone *zone;
    if (!bcj_expr_is_value(binding->args[arg])) return BCJ_OK;
    return find_zone(binding->args[arg]->value.string, binding->span, &zone, binding->err);
}

/* The call's state is the zone of each constant argument. */
bcj_status bcj_arg_zone(bcj_call *call, size_t arg, size_t row, const bcj_zone **out) {
    typedef struct {
        bool is_found;
        const bcj_zone *zone;
    } constant;
    if (!*call->state) *call->state = BCJ_ARENA_NEW(call->lasting, constant, call->expr->n_args);
    constant *known = (constant *)*call->state + arg;
    if (!known->is_found) BCJ_TRY(find_zone(bcj_arg_string(call, arg, row), call->expr->span, &known->zone, call->err));
    known->is_found = bcj_operand_is_constant(call->args[arg]);
    *out = known->zone;
    return BCJ_OK;
}

/* A timestamp may wrap around within a day of the ends of time, so only an unknown zone fails. */
static bool zone_varies(const bcj_expr *call) {
    for (uint32_t i = 0; i < call->n_args; i++)
        if (call->args[i]->type.kind == BCJ_STRING && call->args[i]->kind != BCJ_EXPR_LITERAL) return true;
    return false;
}

static bcj_status bind_utc(bcj_binding *binding) { return bcj_bind_zone(binding, 1); }

static bcj_status shift_from_utc(bcj_call *call, size_t row) {
    const bcj_zone *zone;
    BCJ_TRY(bcj_arg_zone(call, 1, row, &zone));
    return bcj_put_integer(call, row, bcj_zone_to_local(zone, bcj_arg_integer(call, 0, row), BCJ_MICROS_PER_SECOND));
}

static bcj_status shift_to_utc(bcj_call *call, size_t row) {
    const bcj_zone *zone;
    BCJ_TRY(bcj_arg_zone(call, 1, row, &zone));
    return bcj_put_integer(call, row, bcj_zone_to_instant(zone, bcj_arg_integer(call, 0, row), BCJ_MICROS_PER_SECOND));
}

static bcj_status bind_convert(bcj_binding *binding) {
    if (binding->n_args == 2) {
        const bcj_expr *session = bcj_expr_text(binding->arena, bcj_zone_name(binding->context->settings.zone));
        return bcj_bind_replace(binding, "convert_timezone",
                                (const bcj_expr *[]){session, binding->args[0], binding->args[1]}, 3);
    }
    BCJ_TRY(bcj_bind_letter(binding, 1, 's'));
    BCJ_TRY(bcj_bind_zone(binding, 0));
    BCJ_TRY(bcj_bind_zone(binding, 1));
    binding->type = bcj_type_timestamp_ntz();
    if (!bcj_type_is_datetime(binding->args[2]->type)) BCJ_TRY(bcj_bind_letter(binding, 2, 's'));
    return bcj_bind_cast(binding, &binding->args[2], binding->type);
}

static bcj_status convert(bcj_call *call, size_t row) {
    const bcj_zone *from, *to;
    BCJ_TRY(bcj_arg_zone(call, 0, row, &from));
    BCJ_TRY(bcj_arg_zone(call, 1, row, &to));
    int64_t instant = bcj_zone_to_instant(from, bcj_arg_integer(call, 2, row), BCJ_MICROS_PER_SECOND);
    return bcj_put_integer(call, row, bcj_zone_to_local(to, instant, BCJ_MICROS_PER_SECOND));
}

enum { N_FIELDS = 6, ZONELESS = 1 };

/* From six fields, or from a date and a TIME; then a zone may follow. */
static bcj_status bind_make(bcj_binding *binding) {
    bool has_fields = binding->n_args >= N_FIELDS, is_zoneless = binding->function->variant == ZONELESS;
    uint32_t zone_at = has_fields ? N_FIELDS : 2;
    binding->type.zoneless = is_zoneless;
    if (binding->n_args > zone_at + !is_zoneless) return bcj_bind_refuse(binding);
    if (binding->n_args > zone_at) {
        BCJ_TRY(bcj_bind_letter(binding, zone_at, 's'));
        BCJ_TRY(bcj_bind_zone(binding, zone_at));
    }
    if (!has_fields) {
        BCJ_TRY(bcj_bind_letter(binding, 0, 'd'));
        if (binding->n_args == 1) return BCJ_OK;
        bcj_kind time = binding->args[1]->type.kind;
        return time == BCJ_TIME || time == BCJ_VOID ? BCJ_OK : bcj_bind_refuse(binding);
    }
    for (uint32_t i = 0; i < N_FIELDS; i++) BCJ_TRY(bcj_bind_letter(binding, i, i + 1 < N_FIELDS ? 'i' : 'n'));
    return bcj_bind_cast(binding, &binding->args[N_FIELDS - 1], bcj_type_decimal(16, 6));
}

static bool read_fields(const bcj_call *call, size_t row, bcj_int128 *micros) {
    int64_t parts[N_FIELDS];
    for (size_t i = 0; i < N_FIELDS; i++) parts[i] = bcj_arg_integer(call, i, row);
    bcj_civil civil = {(int32_t)parts[0], (int32_t)parts[1], (int32_t)parts[2]};
    if (!bcj_civil_is_valid(civil) || (uint64_t)parts[3] > 23 || (uint64_t)parts[4] > 59 ||
        (uint64_t)parts[5] > BCJ_MICROS_PER_MINUTE)
        return false;
    int64_t time = parts[3] * BCJ_MICROS_PER_HOUR + parts[4] * BCJ_MICROS_PER_MINUTE + parts[5];
    *micros = (bcj_int128)bcj_days_from_civil(civil) * BCJ_MICROS_PER_DAY + time;
    return true;
}

static bcj_status make(bcj_call *call, size_t row) {
    uint32_t n_args = call->expr->n_args, zone_at = n_args >= N_FIELDS ? N_FIELDS : 2;
    const bcj_zone *zone = call->expr->type.zone;
    if (n_args > zone_at) BCJ_TRY(bcj_arg_zone(call, zone_at, row, &zone));
    bcj_int128 micros = (bcj_int128)bcj_arg_integer(call, 0, row) * BCJ_MICROS_PER_DAY;
    if (zone_at == N_FIELDS && !read_fields(call, row, &micros))
        return bcj_call_fail(call, row, "invalid date or time");
    if (zone_at != N_FIELDS && n_args > 1) micros += bcj_arg_integer(call, 1, row) / 1000;
    if (micros != (int64_t)micros) return bcj_call_overflow(call, row);
    return bcj_put_integer(call, row, bcj_zone_to_instant(zone, (int64_t)micros, BCJ_MICROS_PER_SECOND));
}

#define FIELDS "year, month, day, hour, minute, second"
#define MAKE                                                                                                           \
    .takes = "x*", .gives = BCJ_TIMESTAMP, .bind = bind_make, .row = make, .can_fail = bcj_always,                     \
    .can_fail_anyway = zone_varies
#define OR_FAIL .nulls_if_lenient = true, .condition = BCJ_FIELD_OUT_OF_BOUNDS

// clang-format off
static const bcj_function rows[] = {
    {"from_utc_timestamp", "from_utc_timestamp(timestamp, zone)", "What the zone's clocks show when UTC's show this.",
     .takes = "ts", .bind = bind_utc, .row = shift_from_utc, .can_fail = zone_varies},
    {"to_utc_timestamp", "to_utc_timestamp(timestamp, zone)", "What UTC's clocks show when the zone's show this.",
     .takes = "ts", .bind = bind_utc, .row = shift_to_utc, .can_fail = zone_varies},
    {"convert_timezone", "convert_timezone([from, ]to, timestamp_ntz)",
     "What the clocks of `to` show when those of `from`, or of the session's zone, show this.",
     .takes = "sx?x", .bind = bind_convert, .row = convert, .can_fail = zone_varies},
    {"make_timestamp", "make_timestamp(" FIELDS "[, zone])",
     "That moment; an error if there is none. Also from `(date[, time[, zone]])`.",
     .aliases = {"make_timestamp_ltz"}, MAKE, OR_FAIL},
    {"try_make_timestamp", "try_make_timestamp(" FIELDS "[, zone])", "The same, with NULL if there is none.",
     .aliases = {"try_make_timestamp_ltz"}, MAKE, .nulls_on_failure = true},
    {"make_timestamp_ntz", "make_timestamp_ntz(" FIELDS ")", "Likewise a TIMESTAMP_NTZ.",
     MAKE, OR_FAIL, .variant = ZONELESS},
    {"try_make_timestamp_ntz", "try_make_timestamp_ntz(" FIELDS ")", "The same, with NULL if there is none.",
     MAKE, .nulls_on_failure = true, .variant = ZONELESS},
};
// clang-format on

const bcj_function_rows bcj_zone_functions = {"Timestamps", rows, BCJ_COUNT(rows)};
