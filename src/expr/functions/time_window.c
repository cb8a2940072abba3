/* Tumbling and sliding windows of time. The binder makes window() of time_windows(), with a row for each. */
#include "column/nested.h"
#include "expr/functions/datetime.h"

#define MAX_OVERLAP 100000

enum { TIME, DURATION, SLIDE, START, N_ARGS };

static bcj_status bind_length(bcj_binding *binding, uint32_t arg, int64_t *micros) {
    bcj_string text;
    bcj_type type;
    bcj_int128 value;
    BCJ_TRY(bcj_bind_word(binding, arg, &text));
    if (!bcj_parse_interval_units(text, &type, &value) || type.kind != BCJ_DAY_TIME)
        return bcj_fail_at(binding->err, binding->span,
                           "a window's length is like '10 minutes', with no months: not '%.*s'",
                           (int)BCJ_MIN(text.size, 64), text.data);
    *micros = (int64_t)value;
    return BCJ_OK;
}

static bool is_window(bcj_type type) {
    return type.kind == BCJ_STRUCT && type.n_fields == 2 && type.fields[1].type.kind == BCJ_TIMESTAMP;
}

static bcj_status bind_windows(bcj_binding *binding) {
    int64_t micros[N_ARGS] = {0};
    for (uint32_t i = DURATION; i < binding->n_args; i++) BCJ_TRY(bind_length(binding, i, &micros[i]));
    if (binding->n_args <= SLIDE) micros[SLIDE] = micros[DURATION];
    if (micros[SLIDE] <= 0 || micros[SLIDE] > micros[DURATION] || micros[DURATION] / micros[SLIDE] > MAX_OVERLAP ||
        micros[START] >= micros[SLIDE] || micros[START] <= -micros[SLIDE])
        return bcj_fail_at(binding->err, binding->span,
                           "a window needs |start| < slide <= duration, and at most %d may overlap", MAX_OVERLAP);
    if (is_window(binding->type))
        BCJ_TRY(bcj_bind_call(binding, "window_time", binding->args, 1, &binding->args[TIME]));
    BCJ_TRY(bcj_bind_micros(binding, TIME));
    const bcj_expr **args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, N_ARGS);
    args[TIME] = binding->args[TIME];
    for (uint32_t i = DURATION; i < N_ARGS; i++) args[i] = bcj_expr_integer(binding->arena, BCJ_BIGINT, micros[i]);
    binding->args = args;
    binding->n_args = N_ARGS;
    bcj_field *ends = BCJ_ARENA_NEW(binding->arena, bcj_field, 2);
    ends[0] = (bcj_field){"start", args[TIME]->type};
    ends[1] = (bcj_field){"end", args[TIME]->type};
    binding->type = bcj_type_list(binding->arena, (bcj_type){.kind = BCJ_STRUCT, .n_fields = 2, .fields = ends});
    return BCJ_OK;
}

static bcj_status windows(bcj_call *call, size_t row) {
    bcj_int128 time = bcj_arg_integer(call, TIME, row);
    int64_t duration = bcj_arg_integer(call, DURATION, row), slide = bcj_arg_integer(call, SLIDE, row);
    bcj_int128 into = (time - bcj_arg_integer(call, START, row)) % slide;
    for (bcj_int128 start = time - into - (into < 0 ? slide : 0); start + duration > time; start -= slide) {
        if (start < INT64_MIN || start + duration > INT64_MAX) return bcj_call_overflow(call, row);
        size_t mark = bcj_nested_begin(call->buffer);
        bcj_nested_add(call->buffer, BCJ_LAYOUT_I64, (bcj_value){.integer = start});
        bcj_nested_add(call->buffer, BCJ_LAYOUT_I64, (bcj_value){.integer = start + duration});
        bcj_nested_end(call->buffer, mark);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status bind_window_time(bcj_binding *binding) {
    if (!is_window(binding->type)) return bcj_bind_refuse(binding);
    const bcj_expr *args[] = {binding->args[0], bcj_expr_text(binding->arena, "end")};
    BCJ_TRY(bcj_bind_call(binding, "field", args, 2, &args[0]));
    args[1] = bcj_expr_literal(binding->arena, bcj_type_interval(BCJ_SECOND, BCJ_SECOND), (bcj_value){.integer = 1});
    return bcj_bind_replace(binding, "-", args, 2);
}

// clang-format off
static const bcj_function rows[] = {
    {"time_windows", "window(timestamp, duration[, slide[, start]])",
     "A row for each window of time, such as `'10 minutes'`, that holds the timestamp: a STRUCT of `start` and `end`.",
     .takes = "xs?ss", .bind = bind_windows, .row = windows, .can_fail = bcj_always},
    {"window_time", "window_time(window)", "The last microsecond of such a window.",
     .takes = "x", .bind = bind_window_time},
};
// clang-format on

const bcj_function_rows bcj_time_window_functions = {"Timestamps", rows, BCJ_COUNT(rows)};
