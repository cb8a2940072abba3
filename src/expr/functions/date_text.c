/* Dates and timestamps to and from text, by a pattern such as 'dd/MM/yyyy HH:mm'. It is the second argument. */
#include "expr/function.h"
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

static bcj_status format(bcj_call *call, size_t row) {
    const bcj_pattern *pattern;
    BCJ_TRY(pattern_at(call, row, &pattern));
    int64_t ticks = bcj_arg_integer(call, 0, row), per_second = bcj_ticks_per_second(bcj_arg_type(call, 0));
    int64_t fraction = ticks % per_second + (ticks % per_second < 0 ? per_second : 0);
    char *text = (char *)bcj_buffer_reserve(call->buffer, bcj_pattern_max_size(pattern));
    if (!text) return bcj_fail_memory(call->err);
    char *end = bcj_pattern_print(pattern, text, bcj_floor_divide(ticks, per_second),
                                  (int32_t)(fraction * (BCJ_NANOS_PER_SECOND / per_second)));
    return bcj_put_copy(call, row, text, (size_t)(end - text));
}

static bcj_status parse(bcj_call *call, size_t row) {
    const bcj_pattern *pattern;
    bcj_status st = pattern_at(call, row, &pattern);
    if (st != BCJ_OK) return st == BCJ_FAILED && call->expr->nulls_on_failure ? bcj_put_null(call, row) : st;
    int64_t seconds;
    int32_t nanos;
    if (!bcj_pattern_parse(pattern, bcj_arg_string(call, 0, row), &seconds, &nanos))
        return bcj_call_fail(call, row, "the text could not be parsed with the pattern");
    switch (call->expr->type.kind) {
    case BCJ_DATE: return bcj_put_checked(call, row, bcj_floor_divide(seconds, BCJ_SECONDS_PER_DAY));
    case BCJ_BIGINT: return bcj_put_integer(call, row, seconds);
    default: return bcj_put_checked(call, row, (bcj_int128)seconds * BCJ_MICROS_PER_SECOND + nanos / 1000);
    }
}

/* Without text and a pattern, these are casts. */
static bcj_status bind_parse(bcj_binding *binding) {
    bcj_type from = binding->args[0]->type;
    if (binding->n_args == 2 && !bcj_type_is_datetime(from)) {
        BCJ_TRY(bcj_bind_letter(binding, 0, 's'));
        return check_pattern(binding);
    }
    if (binding->type.kind == BCJ_DATE && bcj_type_is_number(from)) BCJ_TRY(bcj_bind_letter(binding, 0, 's'));
    return bcj_expr_cast(binding->context, binding->args[0], binding->type, binding->function->nulls_on_failure,
                         binding->span, &binding->replacement, binding->err);
}

static const bcj_expr *pattern_or_default(const bcj_binding *binding, const char *pattern) {
    return binding->n_args == 2 ? binding->args[1] : bcj_expr_text(binding->arena, pattern);
}

static bcj_status bind_unix_timestamp(bcj_binding *binding) {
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

#define PARSE(kind) .takes = "x?s", .gives = (kind), .row = parse, .can_fail = bcj_always

// clang-format off
static const bcj_function rows[] = {
    {"date_format", "date_format(timestamp, pattern)", "As text, by a pattern such as `'dd/MM/yyyy HH:mm'`.",
     .takes = "Ts", .gives = BCJ_STRING, .bind = check_pattern, .row = format, .can_fail = pattern_varies},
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
    {"unix_timestamp", "unix_timestamp(x[, pattern])",
     "The seconds since 1970 of a timestamp, a date, or text in the pattern.",
     .aliases = {"to_unix_timestamp"}, PARSE(BCJ_BIGINT), .bind = bind_unix_timestamp},
};
// clang-format on

const bcj_function_rows bcj_date_text_functions = {"Dates and timestamps as text", rows, BCJ_COUNT(rows)};
