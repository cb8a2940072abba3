/* Arrays of evenly spaced integers, dates and timestamps. */
#include "expr/functions/collection.h"
#include "expr/functions/datetime.h"

/* What Spark takes a month for when it asks which way a step goes. */
#define DAYS_PER_MONTH 28

static bcj_status bind_sequence(bcj_binding *binding) {
    uint32_t n_args = binding->n_args;
    bool has_interval = n_args == 3 && bcj_type_is_interval(binding->args[2]->type);
    bool has_times = bcj_type_is_datetime(binding->args[0]->type) || bcj_type_is_datetime(binding->args[1]->type);
    binding->n_args = has_times ? 2 : n_args;
    BCJ_TRY(bcj_bind_common(binding, 0));
    if (binding->type.kind == BCJ_TIMESTAMP_NS) {
        for (uint32_t i = 0; i < 2; i++) BCJ_TRY(bcj_bind_letter(binding, i, 't'));
        binding->type = binding->args[0]->type;
    }
    binding->n_args = n_args;
    if (has_times ? n_args == 3 && !has_interval && binding->args[2]->type.kind != BCJ_VOID
                  : !bcj_type_is_integer(binding->type))
        return bcj_bind_refuse(binding);
    binding->type = bcj_type_list(binding->arena, binding->type);
    return BCJ_OK;
}

static bcj_status refuse_step(bcj_call *call, size_t row) {
    return bcj_call_fail(call, row, "the step does not lead from the start to the end");
}

static bcj_status count_up(bcj_call *call, size_t row, int64_t step) {
    bcj_int128 start = bcj_arg_integer(call, 0, row), distance = bcj_arg_integer(call, 1, row) - start;
    if (distance && (!step || (distance < 0) != (step < 0))) return refuse_step(call, row);
    bcj_int128 n = (distance ? distance / step : 0) + 1;
    uint32_t width = (uint32_t)bcj_layout_width(call->args[0].layout);
    size_t item_size = sizeof width + width;
    if (n > (bcj_int128)(BCJ_MAX_STRING_BYTES / item_size)) return bcj_call_fail(call, row, BCJ_STRING_TOO_LONG);
    char *at = bcj_put_new_string(call, row, (size_t)n * item_size), *end = at + (size_t)n * item_size;
    for (uint64_t value = (uint64_t)start; at < end; at += item_size, value += (uint64_t)step) {
        memcpy(at, &width, sizeof width);
        if (width == sizeof value) memcpy(at + sizeof width, &value, sizeof value);
        else memcpy(at + sizeof width, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    }
    return BCJ_OK;
}

/* Each element is the start plus a multiple of the step, so that a short month does not move those after it. */
static bcj_status walk_calendar(bcj_call *call, size_t row, bcj_calendar_interval step) {
    bcj_type type = bcj_arg_type(call, 0);
    bool is_date = type.kind == BCJ_DATE;
    if (is_date && !step.months && !step.days) return bcj_call_fail(call, row, "dates need a step of a day or more");
    int64_t unit = is_date ? BCJ_MICROS_PER_DAY : 1, start, stop;
    if (__builtin_mul_overflow(bcj_arg_integer(call, 0, row), unit, &start) ||
        __builtin_mul_overflow(bcj_arg_integer(call, 1, row), unit, &stop))
        return bcj_call_overflow(call, row);
    bcj_int128 size = ((bcj_int128)step.months * DAYS_PER_MONTH + step.days) * BCJ_MICROS_PER_DAY + step.micros;
    if (start != stop && (!size || (stop < start) != (size < 0))) return refuse_step(call, row);
    if (size && ((bcj_int128)stop - start) / size > (bcj_int128)(BCJ_MAX_STRING_BYTES / 12))
        return bcj_call_fail(call, row, BCJ_STRING_TOO_LONG);
    /* If there is no room for it, better to know at once. */
    if (size && !step.months && !bcj_buffer_reserve(call->buffer, (size_t)(((bcj_int128)stop - start) / size) * 8))
        return bcj_fail_memory(call->err);
    bcj_int128 time = start;
    for (int64_t i = 1; (size < 0 ? time >= stop : time <= stop) && !call->buffer->failed; i++) {
        bcj_nested_add(call->buffer, call->args[0].layout,
                       (bcj_value){.integer = bcj_floor_divide((int64_t)time, unit)});
        bcj_calendar_interval far;
        if (!size || __builtin_mul_overflow(step.months, i, &far.months) ||
            __builtin_mul_overflow(step.days, i, &far.days) || __builtin_mul_overflow(step.micros, i, &far.micros))
            break;
        time = bcj_timestamp_add(is_date ? bcj_type_timestamp_ntz() : type, start, far);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status sequence(bcj_call *call, size_t row) {
    int32_t direction = bcj_arg_integer(call, 0, row) <= bcj_arg_integer(call, 1, row) ? 1 : -1;
    bool has_step = call->expr->n_args == 3;
    bcj_type type = bcj_arg_type(call, 0);
    if (bcj_type_is_integer(type)) return count_up(call, row, has_step ? bcj_arg_integer(call, 2, row) : direction);
    bcj_calendar_interval step = {.days = direction};
    if (has_step) step = bcj_interval_parts(bcj_arg_type(call, 2).kind, bcj_arg_unscaled(call, 2, row));
    if (type.kind == BCJ_DATE && step.days && !step.months && !step.micros) return count_up(call, row, step.days);
    return walk_calendar(call, row, step);
}

// clang-format off
static const bcj_function rows[] = {
    {"sequence", "sequence(start, end[, step])",
     "Integers, dates or timestamps from `start` through `end`, by default in steps of 1 or a day, up or down.",
     .takes = "xx?x", .bind = bind_sequence, .row = sequence, .can_fail = bcj_always},
};
// clang-format on

const bcj_function_rows bcj_sequence_functions = {"Arrays", rows, BCJ_COUNT(rows)};
