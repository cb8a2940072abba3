/* What a function's kernel sees: flat or constant arguments, and room for its result. The arenas are guarded, so
 * allocations from them never return NULL. */
#ifndef BCJ_EXPR_CALL_H
#define BCJ_EXPR_CALL_H

#include "column/text.h"
#include "expr/expr.h"

#define BCJ_MAX_STRING_BYTES ((size_t)INT32_MAX)
#define BCJ_STRING_TOO_LONG "the result is longer than 2 GB"

/* A constant's value is repeated to fill this much. */
#define BCJ_CONSTANT_BYTES 16

typedef struct {
    bcj_layout layout;
    const void *values;
    const uint8_t *nulls; /* one for each row, even of a constant; or NULL */
    size_t row_mask;      /* 0 for a constant, else all ones */
} bcj_operand;

/* At least one argument is not constant. */
typedef struct {
    const bcj_expr *expr;
    int variant;
    size_t n_rows;
    const bcj_operand *args;
    bcj_layout layout; /* a kernel may change it to I64 for a wide DECIMAL whose values fit that */
    void *values;
    const uint8_t *nulls; /* starts as the rows where an argument is NULL, unless the function sees NULLs */
    uint8_t *own_nulls;
    bcj_arena *scratch, *lasting;
    void **state;       /* NULL at first; kept between batches, in `lasting` */
    bcj_buffer *buffer; /* to build one value in */
    bcj_error *err;
} bcj_call;

BCJ_INLINE bool bcj_operand_is_constant(bcj_operand operand) { return !operand.row_mask; }
BCJ_INLINE bcj_operand bcj_operand_of(bcj_vector flat) {
    return (bcj_operand){flat.layout, flat.values, flat.nulls, SIZE_MAX};
}
/* Gives decimals the I64 layout. False if one does not fit, under a NULL too. */
BCJ_NODISCARD bool bcj_operand_narrow(bcj_operand *operand, size_t n, bcj_arena *scratch);
/* From the I64 layout to I128. */
bcj_operand bcj_operand_widened(bcj_operand operand, size_t n, bcj_arena *scratch);

/* Flags for a whole batch: all 0, or all 1. */
const uint8_t *bcj_flags_filled(bool value);
BCJ_INLINE const uint8_t *bcj_flags_or_zeros(const uint8_t *flags) { return flags ? flags : bcj_flags_filled(false); }
/* Either may be NULL, for none set. */
const uint8_t *bcj_flags_union(const uint8_t *a, const uint8_t *b, size_t n, bcj_arena *scratch);
void bcj_flags_invert(const uint8_t *flags, size_t n, uint8_t *out);
/* Copies the rows whose flag is set. */
void bcj_blend(bcj_operand from, const uint8_t *flags, size_t n, void *out);

BCJ_INLINE bool bcj_arg_is_null(const bcj_call *call, size_t arg, size_t row) {
    return call->args[arg].nulls && call->args[arg].nulls[row];
}

BCJ_INLINE int64_t bcj_arg_integer(const bcj_call *call, size_t arg, size_t row) {
    const bcj_operand *from = &call->args[arg];
    row &= from->row_mask;
    return from->layout == BCJ_LAYOUT_I32 ? ((const int32_t *)from->values)[row] : ((const int64_t *)from->values)[row];
}

BCJ_INLINE bcj_int128 bcj_arg_unscaled(const bcj_call *call, size_t arg, size_t row) {
    const bcj_operand *from = &call->args[arg];
    if (from->layout != BCJ_LAYOUT_I128) return bcj_arg_integer(call, arg, row);
    return ((const bcj_int128 *)from->values)[row & from->row_mask];
}

BCJ_INLINE double bcj_arg_real(const bcj_call *call, size_t arg, size_t row) {
    const bcj_operand *from = &call->args[arg];
    row &= from->row_mask;
    return from->layout == BCJ_LAYOUT_F32 ? ((const float *)from->values)[row] : ((const double *)from->values)[row];
}

BCJ_INLINE bcj_string bcj_arg_string(const bcj_call *call, size_t arg, size_t row) {
    return ((const bcj_string *)call->args[arg].values)[row & call->args[arg].row_mask];
}

BCJ_INLINE bcj_type bcj_arg_type(const bcj_call *call, size_t arg) { return call->expr->args[arg]->type; }
bcj_value bcj_arg_value(const bcj_call *call, size_t arg, size_t row);

/* Each sets a row of the result and returns BCJ_OK. */
BCJ_INLINE bcj_status bcj_put_integer(bcj_call *call, size_t row, bcj_int128 value) {
    if (call->layout == BCJ_LAYOUT_I32) ((int32_t *)call->values)[row] = (int32_t)value;
    else if (call->layout == BCJ_LAYOUT_I64) ((int64_t *)call->values)[row] = (int64_t)value;
    else if (call->layout == BCJ_LAYOUT_I128) ((bcj_int128 *)call->values)[row] = value;
    else ((uint8_t *)call->values)[row] = (uint8_t)value;
    return BCJ_OK;
}

BCJ_INLINE bcj_status bcj_put_real(bcj_call *call, size_t row, double value) {
    if (call->layout == BCJ_LAYOUT_F32) ((float *)call->values)[row] = (float)value;
    else ((double *)call->values)[row] = value;
    return BCJ_OK;
}

BCJ_INLINE bcj_status bcj_put_string(bcj_call *call, size_t row, bcj_string value) {
    ((bcj_string *)call->values)[row] = value;
    return BCJ_OK;
}

/* Makes the row a new string, for the caller to fill. */
BCJ_INLINE char *bcj_put_new_string(bcj_call *call, size_t row, size_t size) {
    char *data = bcj_arena_aligned(call->scratch, size, 1);
    bcj_put_string(call, row, (bcj_string){data, size});
    return data;
}

BCJ_INLINE bcj_status bcj_put_copy(bcj_call *call, size_t row, const void *data, size_t size) {
    memcpy(bcj_put_new_string(call, row, size), data, size);
    return BCJ_OK;
}

bcj_status bcj_put_null(bcj_call *call, size_t row);
bcj_status bcj_put_value(bcj_call *call, size_t row, bcj_value value);
/* Takes what `call->buffer` holds, and empties it. */
BCJ_NODISCARD bcj_status bcj_put_buffer(bcj_call *call, size_t row);

/* Fails with the problem and the call as it stands at that row: "division by zero: 5 / 0". If the call gives
 * NULL on failure, the row becomes NULL instead. */
BCJ_NODISCARD bcj_status bcj_call_fail(bcj_call *call, size_t row, const char *problem);
/* The same with another condition than the function's. */
BCJ_NODISCARD bcj_status bcj_call_fail_as(bcj_call *call, size_t row, const char *condition, const char *problem);
BCJ_NODISCARD bcj_status bcj_call_overflow(bcj_call *call, size_t row);

/* Whether an integer, unscaled decimal, date or timestamp is within the type's range. */
BCJ_INLINE bool bcj_type_holds(bcj_type type, bcj_int128 value) {
    switch (type.kind) {
    case BCJ_TINYINT: return value == (int8_t)value;
    case BCJ_SMALLINT: return value == (int16_t)value;
    case BCJ_INT:
    case BCJ_YEAR_MONTH:
    case BCJ_DATE: return value == (int32_t)value;
    case BCJ_DECIMAL: {
        bcj_int128 limit = bcj_power_of_ten(type.precision);
        return value < limit && value > -limit;
    }
    default: return value == (int64_t)value;
    }
}

/* Fails as an overflow unless the value is in the range of the call's type. */
BCJ_NODISCARD BCJ_INLINE bcj_status bcj_put_checked(bcj_call *call, size_t row, bcj_int128 value) {
    if (BCJ_LIKELY(bcj_type_holds(call->expr->type, value))) return bcj_put_integer(call, row, value);
    return bcj_call_overflow(call, row);
}

/* The low bits of a value, as an integer type holds them. */
BCJ_INLINE int64_t bcj_type_wrap(bcj_type type, bcj_int128 value) {
    unsigned n_spare = bcj_type_is_integer(type) ? 64 - (8U << (type.kind - BCJ_TINYINT)) : 0;
    return (int64_t)((uint64_t)value << n_spare) >> n_spare;
}

/* The same as bcj_put_checked, but outside ANSI mode an integer wraps around. */
BCJ_NODISCARD BCJ_INLINE bcj_status bcj_put_wrapping(bcj_call *call, size_t row, bcj_int128 value) {
    bool wraps = call->expr->settings.is_lenient && bcj_type_is_integer(call->expr->type);
    return bcj_put_checked(call, row, wraps ? bcj_type_wrap(call->expr->type, value) : value);
}

/* The result is the first argument, under another type. */
bcj_status bcj_call_same(bcj_call *call);
/* Runs the function's `row` on each row that is not NULL. */
BCJ_NODISCARD bcj_status bcj_call_rows(bcj_call *call);

/* A stretch of rows of two arguments. */
typedef struct {
    const void *left, *right;
    const uint8_t *nulls; /* never NULL */
    void *out;
    size_t n;
} bcj_pairs;

/* A loop is written once, for two arrays: a constant is met as one short block that stays in the cache. Returns
 * whether any run of `loop` returned true, by which it says that some row needs a closer look. */
bool bcj_call_pairs(const bcj_call *call, bool (*loop)(const bcj_call *call, bcj_pairs pairs));

#endif
