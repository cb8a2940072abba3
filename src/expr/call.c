#include "expr/call.h"

#include "expr/function.h"

#define BLOCK_ROWS 512

BCJ_CLONES static bool keep_low_halves(const int64_t *halves, size_t n, int64_t *restrict out) {
    int64_t lost = 0;
    for (size_t i = 0; i < n; i++) {
        out[i] = halves[2 * i];
        lost |= halves[2 * i + 1] ^ (halves[2 * i] >> 63);
    }
    return !lost;
}

bool bcj_operand_narrow(bcj_operand *operand, size_t n, bcj_arena *scratch) {
    if (operand->layout != BCJ_LAYOUT_I128) return operand->layout == BCJ_LAYOUT_I64;
    if (bcj_operand_is_constant(*operand)) n = 1;
    int64_t *values = bcj_arena_vector(scratch, n, sizeof *values);
    if (!keep_low_halves(operand->values, n, values)) return false;
    if (n == 1) values[1] = values[0];
    *operand = (bcj_operand){BCJ_LAYOUT_I64, values, operand->nulls, operand->row_mask};
    return true;
}

BCJ_CLONES static void extend_signs(const int64_t *values, size_t n, int64_t *restrict halves) {
    for (size_t i = 0; i < n; i++) {
        halves[2 * i] = values[i];
        halves[2 * i + 1] = values[i] >> 63;
    }
}

bcj_operand bcj_operand_widened(bcj_operand operand, size_t n, bcj_arena *scratch) {
    if (bcj_operand_is_constant(operand)) n = 1;
    int64_t *halves = bcj_arena_vector(scratch, n, sizeof(bcj_int128));
    extend_signs(operand.values, n, halves);
    return (bcj_operand){BCJ_LAYOUT_I128, halves, operand.nulls, operand.row_mask};
}

const uint8_t *bcj_flags_filled(bool value) {
    __extension__ static const uint8_t ones[BCJ_BATCH_ROWS + BCJ_PADDING] = {[0 ... BCJ_BATCH_ROWS - 1] = 1};
    return value ? ones : (const uint8_t *)bcj_rows_zero();
}

BCJ_CLONES static void or_flags(const uint8_t *a, const uint8_t *b, size_t n, uint8_t *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = a[i] | b[i];
}

const uint8_t *bcj_flags_union(const uint8_t *a, const uint8_t *b, size_t n, bcj_arena *scratch) {
    if (!a || !b || a == b) return a ? a : b;
    uint8_t *either = bcj_arena_vector(scratch, n, 1);
    or_flags(a, b, n, either);
    return either;
}

BCJ_CLONES void bcj_flags_invert(const uint8_t *flags, size_t n, uint8_t *out) {
    for (size_t i = 0; i < n; i++) out[i] = flags[i] ^ 1;
}

BCJ_INLINE void blend_body(const void *restrict from, size_t width, size_t step, const uint8_t *restrict flags,
                           size_t n, void *restrict out) {
    for (size_t i = 0; i < n; i++) {
        if (width == 1) {
            uint8_t fresh = ((const uint8_t *)from)[i * step], old = ((uint8_t *)out)[i];
            ((uint8_t *)out)[i] = old ^ ((old ^ fresh) & -flags[i]);
        } else if (width == 4) {
            uint32_t fresh = bcj_load32((const char *)from + i * step * 4), old = bcj_load32((char *)out + i * 4);
            old ^= (old ^ fresh) & -(uint32_t)flags[i];
            memcpy((char *)out + i * 4, &old, 4);
        } else {
            for (size_t at = 0; at < width; at += 8) {
                uint64_t fresh = bcj_load64((const char *)from + i * step * width + at);
                uint64_t old = bcj_load64((char *)out + i * width + at);
                old ^= (old ^ fresh) & -(uint64_t)flags[i];
                memcpy((char *)out + i * width + at, &old, 8);
            }
        }
    }
}

BCJ_INLINE void blend_width(bcj_operand from, size_t width, const uint8_t *flags, size_t n, void *out) {
    if (bcj_operand_is_constant(from)) blend_body(from.values, width, 0, flags, n, out);
    else blend_body(from.values, width, 1, flags, n, out);
}

BCJ_CLONES void bcj_blend(bcj_operand from, const uint8_t *flags, size_t n, void *out) {
    switch (bcj_layout_width(from.layout)) {
    case 1: blend_width(from, 1, flags, n, out); break;
    case 4: blend_width(from, 4, flags, n, out); break;
    case 8: blend_width(from, 8, flags, n, out); break;
    default: blend_width(from, 16, flags, n, out);
    }
}

bcj_value bcj_arg_value(const bcj_call *call, size_t arg, size_t row) {
    const bcj_operand *from = &call->args[arg];
    if (bcj_arg_is_null(call, arg, row)) return (bcj_value){.is_null = true};
    return bcj_vector_value(&(bcj_vector){.layout = from->layout, .values = from->values}, row & from->row_mask);
}

bcj_status bcj_put_null(bcj_call *call, size_t row) {
    if (!call->own_nulls) {
        call->own_nulls = bcj_arena_vector(call->scratch, call->n_rows, 1);
        call->nulls = memcpy(call->own_nulls, bcj_flags_or_zeros(call->nulls), call->n_rows);
    }
    call->own_nulls[row] = 1;
    bcj_value_store(call->layout, (bcj_value){.is_null = true}, call->values, row);
    return BCJ_OK;
}

bcj_status bcj_put_value(bcj_call *call, size_t row, bcj_value value) {
    if (value.is_null) return bcj_put_null(call, row);
    bcj_value_store(call->layout, value, call->values, row);
    return BCJ_OK;
}

bcj_status bcj_put_buffer(bcj_call *call, size_t row) {
    size_t size = call->buffer->size;
    call->buffer->size = 0;
    BCJ_TRY(bcj_buffer_check(call->buffer, call->err));
    if (size > BCJ_MAX_STRING_BYTES) return bcj_call_fail(call, row, BCJ_STRING_TOO_LONG);
    return size ? bcj_put_copy(call, row, call->buffer->data, size) : bcj_put_string(call, row, bcj_string_empty());
}

bcj_status bcj_call_fail(bcj_call *call, size_t row, const char *problem) {
    return bcj_call_fail_as(call, row, call->expr->function->condition, problem);
}

bcj_status bcj_call_fail_as(bcj_call *call, size_t row, const char *condition, const char *problem) {
    const bcj_expr *expr = call->expr;
    call->buffer->size = 0;
    if (expr->nulls_on_failure) return bcj_put_null(call, row);
    bcj_value *values = BCJ_ARENA_NEW(call->scratch, bcj_value, expr->n_args);
    for (size_t i = 0; i < expr->n_args; i++) values[i] = bcj_arg_value(call, i, row);
    bcj_expr_print_with_values(expr, values, call->buffer);
    BCJ_TRY(bcj_buffer_check(call->buffer, call->err));
    bcj_status st = bcj_fail_at(call->err, expr->span, "%s: %s", problem, bcj_buffer_text(call->buffer));
    call->buffer->size = 0;
    if (condition) bcj_error_condition(call->err, condition);
    return expr->function->hint ? bcj_error_hint(call->err, "%s", expr->function->hint) : st;
}

static const char *overflow_condition(const bcj_expr *call) {
    if (call->type.kind == BCJ_DECIMAL) return "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION";
    if (call->op == BCJ_OP_CAST) return call->args[0]->type.kind == BCJ_STRING ? "CAST_INVALID_INPUT" : "CAST_OVERFLOW";
    if (call->type.kind == BCJ_YEAR_MONTH || call->type.kind == BCJ_DAY_TIME)
        return "INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION";
    return bcj_type_is_timestamp(call->type) ? "DATETIME_OVERFLOW" : "ARITHMETIC_OVERFLOW";
}

bcj_status bcj_call_overflow(bcj_call *call, size_t row) {
    if (call->expr->nulls_on_failure) return bcj_call_fail(call, row, "");
    const char *problem = bcj_arena_printf(call->scratch, "%s overflow", bcj_type_name(call->expr->type).text);
    return bcj_call_fail_as(call, row, overflow_condition(call->expr), problem);
}

bcj_status bcj_call_same(bcj_call *call) {
    call->values = (void *)call->args[0].values;
    call->layout = call->args[0].layout;
    return BCJ_OK;
}

bcj_status bcj_call_rows(bcj_call *call) {
    bcj_status (*compute)(bcj_call *, size_t) = call->expr->function->row;
    const uint8_t *nulls = bcj_flags_or_zeros(call->nulls);
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        if (nulls[i]) bcj_value_store(call->layout, (bcj_value){.is_null = true}, call->values, i);
        else BCJ_TRY(compute(call, i));
    }
    return BCJ_OK;
}

static const void *stretch(const bcj_operand *operand, size_t from, const void *block) {
    if (bcj_operand_is_constant(*operand)) return block;
    return (const char *)operand->values + from * bcj_layout_width(operand->layout);
}

bool bcj_call_pairs(const bcj_call *call, bool (*loop)(const bcj_call *call, bcj_pairs pairs)) {
    const bcj_operand *left = &call->args[0], *right = &call->args[1];
    const uint8_t *nulls = bcj_flags_or_zeros(call->nulls);
    const bcj_operand *constant = bcj_operand_is_constant(*left) ? left : right;
    if (!bcj_operand_is_constant(*constant))
        return loop(call, (bcj_pairs){left->values, right->values, nulls, call->values, call->n_rows});

    _Alignas(64) char block[BLOCK_ROWS * sizeof(bcj_int128)];
    size_t width = bcj_layout_width(constant->layout), size = BCJ_MIN(call->n_rows, BLOCK_ROWS) * width;
    for (size_t at = 0; at < size; at += BCJ_CONSTANT_BYTES) memcpy(block + at, constant->values, BCJ_CONSTANT_BYTES);
    bool doubtful = false;
    for (size_t from = 0; from < call->n_rows; from += BLOCK_ROWS) {
        void *out = (char *)call->values + from * bcj_layout_width(call->layout);
        size_t n = BCJ_MIN(call->n_rows - from, BLOCK_ROWS);
        doubtful |=
            loop(call, (bcj_pairs){stretch(left, from, block), stretch(right, from, block), nulls + from, out, n});
    }
    return doubtful;
}
