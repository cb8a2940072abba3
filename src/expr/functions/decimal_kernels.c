/* Decimal + - * and / on whole vectors. Types grow to 38 digits within two or three steps, but values seldom leave 64
 * bits: so each step is tried there, with one check for the batch, and its result stays narrow. */
#include "expr/function.h"
#include "expr/functions/arithmetic.h"
#include "expr/functions/decimal.h"

#define MAX_NARROW_DIGITS 18

static bcj_operand constant(const bcj_call *call, int64_t value) {
    int64_t *values = bcj_arena_alloc(call->scratch, BCJ_CONSTANT_BYTES);
    values[0] = values[1] = value;
    return (bcj_operand){BCJ_LAYOUT_I64, values, NULL, 0};
}

/* False if it may have overflowed. */
static bool step(const bcj_call *call, bcj_operation operation, bcj_operand a, bcj_operand b, bcj_operand *out) {
    bcj_call narrow = *call;
    narrow.variant = operation;
    narrow.args = (bcj_operand[]){a, b};
    narrow.layout = BCJ_LAYOUT_I64;
    narrow.values = bcj_arena_vector(call->scratch, call->n_rows, sizeof(int64_t));
    *out = (bcj_operand){BCJ_LAYOUT_I64, narrow.values, NULL, SIZE_MAX};
    return !bcj_call_pairs(&narrow, bcj_arithmetic_pairs);
}

static bool scale_up(const bcj_call *call, int digits, bcj_operand *operand) {
    if (!digits || digits > MAX_NARROW_DIGITS) return !digits;
    int64_t unit = (int64_t)bcj_power_of_ten((unsigned)digits), scaled;
    if (!bcj_operand_is_constant(*operand)) return step(call, BCJ_MULTIPLY, *operand, constant(call, unit), operand);
    if (__builtin_mul_overflow(*(const int64_t *)operand->values, unit, &scaled)) return false;
    *operand = constant(call, scaled);
    return true;
}

/* The same as `divide`, while all stays within 63 bits. */
static bool divide_narrow(bcj_call *call, bcj_operand a, int digits, bcj_operand b) {
    if (!scale_up(call, digits, &a)) return false;
    const uint8_t *nulls = bcj_flags_or_zeros(call->nulls);
    const int64_t *dividends = a.values, *divisors = b.values;
    uint64_t *restrict out = call->values, most = 0;
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        int64_t x = dividends[i & a.row_mask], y = divisors[i & b.row_mask] | nulls[i];
        uint64_t by = y < 0 ? -(uint64_t)y : (uint64_t)y, sign = (uint64_t)((x ^ y) >> 63);
        if (BCJ_UNLIKELY(!by)) return false;
        uint64_t size = ((x < 0 ? -(uint64_t)x : (uint64_t)x) + by / 2) / by;
        most = BCJ_MAX(most, size);
        out[i] = (size ^ sign) - sign;
    }
    if (most > INT64_MAX || !bcj_type_holds(call->expr->type, most)) return false;
    call->layout = BCJ_LAYOUT_I64;
    return true;
}

/* The result is a * 10^digits / b, with halves rounded away from zero. */
static bool divide(bcj_call *call, bcj_operand a, int digits, bcj_operand b) {
    if (digits > MAX_NARROW_DIGITS + 1) return false;
    uint64_t unit = (uint64_t)bcj_power_of_ten((unsigned)digits);
    bcj_uint128 limit = (bcj_uint128)bcj_power_of_ten(call->expr->type.precision);
    const uint8_t *nulls = bcj_flags_or_zeros(call->nulls);
    const int64_t *dividends = a.values, *divisors = b.values;
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        int64_t x = nulls[i] ? 0 : dividends[i & a.row_mask], y = nulls[i] ? 1 : divisors[i & b.row_mask];
        uint64_t by = y < 0 ? -(uint64_t)y : (uint64_t)y;
        bcj_uint128 size = (bcj_uint128)(x < 0 ? -(uint64_t)x : (uint64_t)x) * unit + by / 2;
        if (BCJ_UNLIKELY(!by)) return false;
        size = size >> 64 ? size / by : (uint64_t)size / by;
        if (BCJ_UNLIKELY(size >= limit)) return false;
        bcj_put_integer(call, i, (x ^ y) < 0 ? -(bcj_int128)size : (bcj_int128)size);
    }
    return true;
}

bool bcj_decimal_drop_digits(bcj_call *call, bcj_operand from, int n_digits, bcj_rounding rounding) {
    if (n_digits > MAX_NARROW_DIGITS || rounding == BCJ_HALF_EVEN ||
        !bcj_operand_narrow(&from, call->n_rows, call->scratch))
        return false;
    uint64_t unit = (uint64_t)bcj_power_of_ten((unsigned)n_digits), half = rounding == BCJ_HALF_UP ? unit / 2 : 0,
             most = 0;
    uint64_t if_negative = rounding == BCJ_FLOOR ? unit - 1 : half,
             if_positive = rounding == BCJ_CEILING ? unit - 1 : half;
    const int64_t *values = from.values;
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        uint64_t size = (values[i] < 0 ? if_negative - (uint64_t)values[i] : if_positive + (uint64_t)values[i]) / unit;
        most = BCJ_MAX(most, size);
        bcj_put_integer(call, i, values[i] < 0 ? -(bcj_int128)size : size);
    }
    return bcj_type_holds(call->expr->type, most);
}

/* A quotient by 2, 100 or the like is exact at the result's scale, and so a product. */
static bool as_factor(const bcj_call *call, int digits, bcj_operand *divisor) {
    if (!bcj_operand_is_constant(*divisor) || digits < 0 || digits > MAX_NARROW_DIGITS) return false;
    int64_t unit = (int64_t)bcj_power_of_ten((unsigned)digits), by = *(const int64_t *)divisor->values;
    if (!by || unit % by) return false;
    *divisor = constant(call, unit / by);
    return true;
}

/* Any 64 bits fit a wide type, and a narrow type is chosen so that the result fits. */
static bool finish(bcj_call *call, bcj_operand result, int n_extra_digits) {
    if (n_extra_digits) return bcj_decimal_drop_digits(call, result, n_extra_digits, BCJ_HALF_UP);
    call->layout = BCJ_LAYOUT_I64;
    call->values = (void *)result.values;
    return true;
}

static bool run_narrow(bcj_call *call, bcj_operand a, bcj_operand b) {
    int left = bcj_arg_type(call, 0).scale, right = bcj_arg_type(call, 1).scale, scale = call->expr->type.scale;
    bcj_operand result, factor = b;
    if (call->variant == BCJ_MULTIPLY)
        return step(call, BCJ_MULTIPLY, a, b, &result) && finish(call, result, left + right - scale);
    if (call->variant == BCJ_DIVIDE) {
        int digits = scale - left + right;
        if (as_factor(call, digits, &factor) && step(call, BCJ_MULTIPLY, a, factor, &result))
            return finish(call, result, 0);
        return digits >= 0 && (divide_narrow(call, a, digits, b) || divide(call, a, digits, b));
    }
    int common = BCJ_MAX(left, right);
    return scale_up(call, common - left, &a) && scale_up(call, common - right, &b) &&
           step(call, call->variant, a, b, &result) && finish(call, result, common - scale);
}

BCJ_INLINE bcj_uint128 unscaled_at(const void *values, bool is_wide, size_t i) {
    return (bcj_uint128)(is_wide ? ((const bcj_int128 *)values)[i] : ((const int64_t *)values)[i]);
}

BCJ_INLINE void wide_body(bcj_operation operation, bool is_left_wide, bool is_right_wide, bcj_pairs pairs) {
    for (size_t i = 0; i < pairs.n; i++) {
        bcj_uint128 a = unscaled_at(pairs.left, is_left_wide, i), b = unscaled_at(pairs.right, is_right_wide, i);
        ((bcj_uint128 *)pairs.out)[i] = operation == BCJ_ADD ? a + b : operation == BCJ_SUBTRACT ? a - b : a * b;
    }
}

/* For results that are sure to fit. */
static bool wide_pairs(const bcj_call *call, bcj_pairs pairs) {
    bool is_left_wide = call->args[0].layout == BCJ_LAYOUT_I128,
         is_right_wide = call->args[1].layout == BCJ_LAYOUT_I128;
    if (call->variant == BCJ_ADD) wide_body(BCJ_ADD, is_left_wide, is_right_wide, pairs);
    else if (call->variant == BCJ_SUBTRACT) wide_body(BCJ_SUBTRACT, is_left_wide, is_right_wide, pairs);
    else if (is_left_wide || is_right_wide) wide_body(BCJ_MULTIPLY, is_left_wide, is_right_wide, pairs);
    else wide_body(BCJ_MULTIPLY, false, false, pairs);
    return false;
}

static bool needs_no_rescaling(const bcj_call *call) {
    unsigned scale = call->expr->type.scale, left = bcj_arg_type(call, 0).scale, right = bcj_arg_type(call, 1).scale;
    if (call->variant == BCJ_DIVIDE) return false;
    return call->variant == BCJ_MULTIPLY ? scale == left + right : scale == left && scale == right;
}

bool bcj_decimal_vectors(bcj_call *call) {
    bcj_operand args[] = {call->args[0], call->args[1]};
    bool is_narrow = bcj_operand_narrow(&args[0], call->n_rows, call->scratch) &&
                     bcj_operand_narrow(&args[1], call->n_rows, call->scratch);
    if (is_narrow && run_narrow(call, args[0], args[1])) return true;
    if (!needs_no_rescaling(call) || (!is_narrow && call->expr->function->can_fail(call->expr))) return false;
    bcj_call wide = *call; /* two narrow factors make at most 38 digits */
    wide.args = args;
    bcj_call_pairs(&wide, call->layout == BCJ_LAYOUT_I128 ? wide_pairs : bcj_arithmetic_pairs);
    return true;
}
