/* Dates and timestamps to and from text, by a pattern such as 'dd/MM/yyyy HH:mm'. It is the second argument. */
#include "expr/functions/datetime.h"

#define DEFAULT_PATTERN "yyyy-MM-dd HH:mm:ss"

static bcj_status compile(bcj_string text, bcj_span span, bcj_arena *arena, const bcj_pattern **out, bcj_error *err) {
    bcj_status st = bcj_pattern_compile(text, arena, out, err);
    if (st == BCJ_FAILED) err->span = span;
    return st;
}

static bcj_status pattern_at(bcj_call *call, size_t row, const bcj_pattern **out) {
    bool is_constant = bcj_operand_is_constant(call->args[1]);
    if ((*out = *call->state)) return BCJ_OK;
    BCJ_TRY(compile(bcj_arg_string(call, 1, row), call->expr->span, is_constant ? call->lasting : call->scratch, out,
                    call->err));
    if (is_constant) *call->state = (void *)*out;
    return BCJ_OK;
}

static bcj_status check_pattern(bcj_binding *binding) {
    const bcj_pattern *pattern;
    if (!bcj_expr_is_value(binding->args[1])) return BCJ_OK;
    return compile(binding->args[1]->value.string, binding->span, binding->arena, &pattern, binding->err);
}

static bool pattern_varies(const bcj_expr *call) { return call->args[1]->kind != BCJ_EXPR_LITERAL; }

static bool pattern_can_fail(const bcj_expr *call) { return pattern_varies(call) && !call->function->nulls_on_failure; }

/* Quoted text may have other letters, and is then taken for a time. */
static bool shows_only_date(const bcj_expr *call) {
    if (!bcj_expr_is_value(call->args[1])) return false;
    bcj_string pattern = call->args[1]->value.string;
    for (const char *at = pattern.data; at < pattern.data + pattern.size; at++)
        if (bcj_ascii_lower(*at) != bcj_ascii_upper(*at) && !strchr("GyQqMLdDEF", *at)) return false;
    return true;
}

static bcj_status format(bcj_call *call, size_t row) {
    const bcj_pattern *pattern;
    BCJ_TRY(pattern_at(call, row, &pattern));
    char *text = (char *)bcj_buffer_reserve(call->buffer, bcj_pattern_max_size(pattern));
    if (!text) return bcj_fail_memory(call->err);
    char *end = bcj_pattern_print(pattern, text, bcj_arg_type(call, 0), bcj_arg_integer(call, 0, row));
    return bcj_put_copy(call, row, text, (size_t)(end - text));
}

static bcj_status bind_format(bcj_binding *binding) {
    bcj_type type = binding->args[0]->type;
    if (type.kind == BCJ_TIMESTAMP_NS) BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], bcj_type_of(type.kind)));
    else if (type.kind != BCJ_TIME) BCJ_TRY(bcj_bind_letter(binding, 0, 't'));
    return check_pattern(binding);
}

static bcj_status parse(bcj_call *call, size_t row) {
    const bcj_pattern *pattern;
    bcj_status st = pattern_at(call, row, &pattern);
    if (st != BCJ_OK) return st == BCJ_FAILED && call->expr->function->nulls_on_failure ? bcj_put_null(call, row) : st;
    bcj_reading reading;
    if (!bcj_pattern_parse(pattern, bcj_arg_string(call, 0, row), &reading))
        return bcj_call_fail(call, row, "the text could not be parsed with the pattern");
    bcj_type type = call->expr->type;
    if (type.kind == BCJ_TIME)
        return bcj_put_integer(
            call, row, bcj_floor_modulo(reading.seconds, BCJ_SECONDS_PER_DAY) * BCJ_NANOS_PER_SECOND + reading.nanos);
    if (type.kind == BCJ_DATE && !reading.has_zone)
        return bcj_put_checked(call, row, bcj_floor_divide(reading.seconds, BCJ_SECONDS_PER_DAY));
    bcj_type moment = {.kind = BCJ_TIMESTAMP, .zoneless = type.zoneless, .zone = call->expr->settings.zone};
    int64_t micros;
    if (!bcj_reading_as_timestamp(reading, moment, &micros)) return bcj_call_overflow(call, row);
    if (type.kind == BCJ_BIGINT) return bcj_put_integer(call, row, bcj_floor_divide(micros, BCJ_MICROS_PER_SECOND));
    if (type.kind != BCJ_DATE) return bcj_put_integer(call, row, micros);
    micros = bcj_zone_to_local(moment.zone, micros, BCJ_MICROS_PER_SECOND);
    return bcj_put_integer(call, row, bcj_floor_divide(micros, BCJ_MICROS_PER_DAY));
}

/* Without text and a pattern, these are casts. */
static bcj_status bind_parse(bcj_binding *binding) {
    bcj_type from = binding->args[0]->type;
    binding->type.zoneless = binding->function->variant;
    if (binding->n_args == 2 && !bcj_type_is_datetime(from)) {
        BCJ_TRY(bcj_bind_letter(binding, 0, 's'));
        return check_pattern(binding);
    }
    if (from.kind == BCJ_BOOLEAN || (binding->type.kind == BCJ_DATE && bcj_type_is_number(from)))
        BCJ_TRY(bcj_bind_letter(binding, 0, 's'));
    return bcj_expr_cast(binding->context, binding->args[0], binding->type, binding->function->nulls_on_failure,
                         binding->span, &binding->replacement, binding->err);
}

static const bcj_expr *pattern_or_default(const bcj_binding *binding, const char *pattern) {
    return binding->n_args == 2 ? binding->args[1] : bcj_expr_text(binding->arena, pattern);
}

static bcj_status bind_unix_timestamp(bcj_binding *binding) {
    if (!binding->n_args) {
        binding->replacement = bcj_expr_now(binding->context, binding->type);
        return BCJ_OK;
    }
    /* Spark takes a TIMESTAMP_NTZ to be in UTC here. */
    if (binding->args[0]->type.zoneless) {
        BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], bcj_type_decimal(22, 9)));
        return bcj_bind_replace(binding, "bigint", binding->args, 1);
    }
    if (binding->args[0]->type.kind != BCJ_STRING) {
        const bcj_expr *args[] = {NULL, bcj_expr_integer(binding->arena, BCJ_BIGINT, BCJ_MICROS_PER_SECOND)};
        BCJ_TRY(bcj_bind_letter(binding, 0, 't'));
        BCJ_TRY(bcj_bind_call(binding, "unix_micros", binding->args, 1, &args[0]));
        return bcj_bind_replace(binding, "div", args, 2); /* toward zero, unlike unix_seconds */
    }
    if (binding->n_args == 2) return check_pattern(binding);
    const bcj_expr *args[] = {binding->args[0], pattern_or_default(binding, DEFAULT_PATTERN)};
    return bcj_bind_replace(binding, "unix_timestamp", args, 2);
}

static bcj_status bind_from_unixtime(bcj_binding *binding) {
    const bcj_expr *args[] = {NULL, pattern_or_default(binding, DEFAULT_PATTERN)};
    BCJ_TRY(bcj_bind_call(binding, "timestamp_seconds", binding->args, 1, &args[0]));
    return bcj_bind_replace(binding, "date_format", args, 2);
}

static bcj_status bind_name(bcj_binding *binding) {
    const bcj_expr *args[] = {binding->args[0],
                              pattern_or_default(binding, binding->function->variant ? "MMM" : "EEE")};
    return bcj_bind_replace(binding, "date_format", args, 2);
}

#define READ(kind)                                                                                                     \
    .gives = (kind), .row = parse, .can_fail_anyway = pattern_can_fail, .can_fail = bcj_always,                        \
    .nulls_if_lenient = true, .condition = "CANNOT_PARSE_TIMESTAMP"
#define PARSE(kind) .takes = "x?s", READ(kind)

// clang-format off
static const bcj_function rows[] = {
    {"date_format", "date_format(timestamp, pattern)", "As text, by a pattern such as `'dd/MM/yyyy HH:mm'`.",
     .takes = "xs", .gives = BCJ_STRING, .bind = bind_format, .row = format, .can_fail = pattern_varies,
     .needs_only_date = shows_only_date},
    {"from_unixtime", "from_unixtime(seconds[, pattern])",
     "Seconds since 1970 as text, by default as `" DEFAULT_PATTERN "`.",
     .takes = "l?s", .bind = bind_from_unixtime},
    {"dayname", "dayname(date)", "`Mon` to `Sun`.", .takes = "d", .bind = bind_name},
    {"monthname", "monthname(date)", "`Jan` to `Dec`.", .takes = "d", .bind = bind_name, .variant = 1},
    {"to_date", "to_date(s[, pattern])",
     "Reads a date; with no pattern, as CAST does. Text that does not match is an error.",
     PARSE(BCJ_DATE), .bind = bind_parse, .hint = "Correct the value or the pattern, or use try_to_date to get NULL."},
    {"try_to_date", "try_to_date(s[, pattern])", "The same, with NULL for such text.",
     PARSE(BCJ_DATE), .bind = bind_parse, .nulls_on_failure = true},
    {"to_timestamp", "to_timestamp(s[, pattern])", "Reads a timestamp, likewise.",
     .aliases = {"to_timestamp_ltz"}, PARSE(BCJ_TIMESTAMP), .bind = bind_parse,
     .hint = "Correct the value or the pattern, or use try_to_timestamp to get NULL."},
    {"try_to_timestamp", "try_to_timestamp(s[, pattern])", "The same, with NULL for such text.",
     PARSE(BCJ_TIMESTAMP), .bind = bind_parse, .nulls_on_failure = true},
    {"to_timestamp_ntz", "to_timestamp_ntz(s[, pattern])", "Reads a TIMESTAMP_NTZ, ignoring any zone in the text.",
     PARSE(BCJ_TIMESTAMP), .bind = bind_parse, .variant = true},
    {"to_time", "to_time(s[, pattern])", "Reads a TIME.", PARSE(BCJ_TIME), .bind = bind_parse},
    {"try_to_time", "try_to_time(s[, pattern])", "The same, with NULL for text that does not match.",
     PARSE(BCJ_TIME), .bind = bind_parse, .nulls_on_failure = true},
    {"unix_timestamp", "unix_timestamp([x[, pattern]])",
     "The seconds since 1970 of a timestamp, a date, text in the pattern, or else of now.",
     .aliases = {"to_unix_timestamp"}, .takes = "?xs", READ(BCJ_BIGINT), .bind = bind_unix_timestamp},
};
// clang-format on

const bcj_function_rows bcj_date_text_functions = {"Dates and timestamps as text", rows, BCJ_COUNT(rows)};
