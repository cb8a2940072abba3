#include <math.h>

#include "expr/function.h"
#include "expr/functions/arithmetic.h"
#include "expr/functions/decimal.h"

BCJ_INLINE bcj_status integer_row(bcj_call *call, size_t row, bcj_int128 a, bcj_int128 b) {
    switch (call->variant) {
    case BCJ_ADD: return bcj_put_wrapping(call, row, a + b);
    case BCJ_SUBTRACT: return bcj_put_wrapping(call, row, a - b);
    case BCJ_MULTIPLY: return bcj_put_wrapping(call, row, a * b);
    case BCJ_WHOLE_DIVIDE: return bcj_put_wrapping(call, row, b == -1 ? -a : (int64_t)a / (int64_t)b);
    default: {
        int64_t rest = b == -1 ? 0 : (int64_t)a % (int64_t)b;
        return bcj_put_integer(call, row, call->variant == BCJ_MODULO && rest < 0 && b > 0 ? rest + b : rest);
    }
    }
}

BCJ_INLINE bcj_status decimal_row(bcj_call *call, size_t row, bcj_decimal a, bcj_decimal b) {
    int scale = call->expr->type.scale;
    bcj_int128 result;
    bool fits = true;
    switch (call->variant) {
    case BCJ_ADD: fits = bcj_decimal_add(a, b, scale, &result); break;
    case BCJ_SUBTRACT: fits = bcj_decimal_add(a, (bcj_decimal){-b.unscaled, b.scale}, scale, &result); break;
    case BCJ_MULTIPLY: fits = bcj_decimal_multiply(a, b, scale, &result); break;
    case BCJ_DIVIDE: fits = bcj_decimal_divide(a, b, scale, BCJ_HALF_UP, &result); break;
    case BCJ_WHOLE_DIVIDE: fits = bcj_decimal_divide(a, b, 0, BCJ_TOWARD_ZERO, &result); break;
    default:
        a = bcj_decimal_remainder(a, b);
        result = a.unscaled;
        if (call->variant == BCJ_MODULO && result < 0 && b.unscaled > 0) fits = bcj_decimal_add(a, b, scale, &result);
    }
    return fits ? bcj_put_checked(call, row, result) : bcj_call_overflow(call, row);
}

BCJ_INLINE double real_result(bcj_operation operation, double a, double b) {
    switch (operation) {
    case BCJ_ADD: return a + b;
    case BCJ_SUBTRACT: return a - b;
    case BCJ_MULTIPLY: return a * b;
    case BCJ_DIVIDE: return a / b;
    default: {
        double rest = fmod(a, b);
        return operation == BCJ_MODULO && rest < 0 ? fmod(rest + b, b) : rest;
    }
    }
}

static bcj_status sign_row(bcj_call *call, size_t row) {
    if (bcj_type_is_real(call->expr->type)) {
        double real = bcj_arg_real(call, 0, row);
        return bcj_put_real(call, row, call->variant == BCJ_NEGATE ? -real : fabs(real));
    }
    bcj_int128 value = bcj_arg_unscaled(call, 0, row);
    return bcj_put_wrapping(call, row, call->variant == BCJ_NEGATE || value < 0 ? -value : value);
}

bcj_status bcj_arithmetic_row(bcj_call *call, size_t row) {
    if (call->variant < BCJ_ADD) return sign_row(call, row);
    bcj_type type = bcj_arg_type(call, 0);
    bool is_real = bcj_type_is_real(type);
    if (call->variant >= BCJ_DIVIDE && (is_real ? bcj_arg_real(call, 1, row) == 0 : !bcj_arg_unscaled(call, 1, row)))
        return bcj_call_fail_as(call, row, call->variant >= BCJ_REMAINDER ? "REMAINDER_BY_ZERO" : "DIVIDE_BY_ZERO",
                                "division by zero");
    if (is_real)
        return bcj_put_real(call, row,
                            real_result(call->variant, bcj_arg_real(call, 0, row), bcj_arg_real(call, 1, row)));
    bcj_int128 a = bcj_arg_unscaled(call, 0, row), b = bcj_arg_unscaled(call, 1, row);
    if (type.kind != BCJ_DECIMAL) return integer_row(call, row, a, b);
    return decimal_row(call, row, (bcj_decimal){a, type.scale}, (bcj_decimal){b, bcj_arg_type(call, 1).scale});
}

/* These wrap around, and return whether they may have. */
BCJ_INLINE bool int32_body(bcj_operation operation, const int32_t *a, const int32_t *b, size_t n,
                           int32_t *restrict out) {
    int32_t signs = 0;
    uint64_t spilt = 0;
    for (size_t i = 0; i < n; i++) {
        if (operation == BCJ_MULTIPLY) {
            int64_t product = (int64_t)a[i] * b[i];
            out[i] = (int32_t)product;
            spilt |= (uint64_t)(product - INT32_MIN);
        } else {
            int32_t result = (int32_t)(operation == BCJ_ADD ? (uint32_t)a[i] + b[i] : (uint32_t)a[i] - b[i]);
            out[i] = result;
            signs |= (a[i] ^ result) & (operation == BCJ_ADD ? b[i] ^ result : a[i] ^ b[i]);
        }
    }
    return signs < 0 || spilt >> 32;
}

BCJ_INLINE bool int64_body(bcj_operation operation, const int64_t *a, const int64_t *b, size_t n,
                           int64_t *restrict out) {
    int64_t signs = 0, a_bits = 0, b_bits = 0;
    for (size_t i = 0; i < n; i++) {
        if (operation == BCJ_MULTIPLY) {
            out[i] = (int64_t)((uint64_t)a[i] * b[i]);
            a_bits |= a[i] ^ (a[i] >> 63);
            b_bits |= b[i] ^ (b[i] >> 63);
        } else {
            int64_t result = (int64_t)(operation == BCJ_ADD ? (uint64_t)a[i] + b[i] : (uint64_t)a[i] - b[i]);
            out[i] = result;
            signs |= (a[i] ^ result) & (operation == BCJ_ADD ? b[i] ^ result : a[i] ^ b[i]);
        }
    }
    return signs < 0 || bcj_bit_width((uint64_t)a_bits) + bcj_bit_width((uint64_t)b_bits) > 62;
}

/* FLOAT results round as if computed in single precision, since a double has over twice the digits. */
BCJ_INLINE bool body(bcj_layout layout, bcj_operation operation, bcj_pairs pairs, void *restrict out) {
    if (layout == BCJ_LAYOUT_I32) return int32_body(operation, pairs.left, pairs.right, pairs.n, out);
    if (layout == BCJ_LAYOUT_I64) return int64_body(operation, pairs.left, pairs.right, pairs.n, out);
    const float *a = pairs.left, *b = pairs.right;
    const double *x = pairs.left, *y = pairs.right;
    if (layout == BCJ_LAYOUT_F32)
        for (size_t i = 0; i < pairs.n; i++) ((float *)out)[i] = (float)real_result(operation, a[i], b[i]);
    else
        for (size_t i = 0; i < pairs.n; i++) ((double *)out)[i] = real_result(operation, x[i], y[i]);
    return false;
}

BCJ_CLONES bool bcj_arithmetic_pairs(const bcj_call *call, bcj_pairs pairs) {
    switch (call->variant) {
    case BCJ_ADD: return body(call->layout, BCJ_ADD, pairs, pairs.out);
    case BCJ_SUBTRACT: return body(call->layout, BCJ_SUBTRACT, pairs, pairs.out);
    default: return body(call->layout, BCJ_MULTIPLY, pairs, pairs.out);
    }
}

BCJ_CLONES static bool divide_doubles(const bcj_call *call, bcj_pairs pairs) {
    (void)call;
    const double *a = pairs.left, *b = pairs.right;
    double *restrict out = pairs.out;
    uint8_t by_zero = 0;
    for (size_t i = 0; i < pairs.n; i++) {
        out[i] = a[i] / b[i];
        by_zero |= (b[i] == 0) & ~pairs.nulls[i];
    }
    return by_zero;
}

/* Division by a positive constant d, as a multiplication by 2^shift / d rounded up: exact for magnitudes up to
 * 2^bits, where shift = bits + ceil(log2 d) [Granlund and Montgomery 1994]. */
BCJ_INLINE void divide_body(bcj_operation operation, unsigned bits, const void *values, uint64_t divisor, size_t n,
                            void *restrict out) {
    unsigned shift = bits + bcj_bit_width(divisor - 1);
    uint64_t factor = (uint64_t)((((bcj_uint128)1 << shift) + divisor - 1) / divisor);
    for (size_t i = 0; i < n && bits == 31; i++) {
        uint32_t a = ((const uint32_t *)values)[i], sign = -(a >> 31), size = (a ^ sign) - sign;
        uint32_t quotient = (uint32_t)((uint64_t)size * (uint32_t)factor >> shift);
        uint32_t rest = ((size - quotient * (uint32_t)divisor) ^ sign) - sign;
        ((uint32_t *)out)[i] = rest + (operation == BCJ_MODULO ? (uint32_t)divisor & -(rest >> 31) : 0);
    }
    for (size_t i = 0; i < n && bits == 63; i++) {
        uint64_t a = ((const uint64_t *)values)[i], sign = -(a >> 63), size = (a ^ sign) - sign;
        uint64_t quotient = (uint64_t)((bcj_uint128)size * factor >> 64) >> (shift - 64);
        uint64_t result = ((operation == BCJ_WHOLE_DIVIDE ? quotient : size - quotient * divisor) ^ sign) - sign;
        ((uint64_t *)out)[i] = result + (operation == BCJ_MODULO ? divisor & -(result >> 63) : 0);
    }
}

BCJ_CLONES static void divide_by_constant(const bcj_call *call, uint64_t divisor) {
    if (call->layout == BCJ_LAYOUT_I32)
        divide_body(call->variant, 31, call->args[0].values, divisor, call->n_rows, call->values);
    else divide_body(call->variant, 63, call->args[0].values, divisor, call->n_rows, call->values);
}

/* Returns whether the least integer, which has no opposite, was among them. */
BCJ_CLONES static bool change_signs(bcj_operand from, bool only_negative, size_t n, void *restrict out) {
    uint32_t narrow_signs = 0;
    uint64_t signs = 0;
    for (size_t i = 0; i < n && from.layout == BCJ_LAYOUT_I32; i++) {
        uint32_t a = ((const uint32_t *)from.values)[i];
        ((uint32_t *)out)[i] = only_negative && (int32_t)a > 0 ? a : -a;
        narrow_signs |= a & -a;
    }
    for (size_t i = 0; i < n && from.layout == BCJ_LAYOUT_I64; i++) {
        uint64_t a = ((const uint64_t *)from.values)[i];
        ((uint64_t *)out)[i] = only_negative && (int64_t)a > 0 ? a : -a;
        signs |= a & -a;
    }
    for (size_t i = 0; i < n && from.layout == BCJ_LAYOUT_F64; i++) {
        double a = ((const double *)from.values)[i];
        ((double *)out)[i] = only_negative ? fabs(a) : -a;
    }
    return narrow_signs >> 31 || signs >> 63;
}

/* False if the rows are still to be done. */
static bool run_vectors(bcj_call *call) {
    bcj_type type = call->expr->type;
    if (call->variant < BCJ_ADD) {
        bcj_layout layout = call->args[0].layout;
        if (layout == BCJ_LAYOUT_I128 || layout == BCJ_LAYOUT_F32 ||
            change_signs(call->args[0], call->variant == BCJ_ABSOLUTE, call->n_rows, call->values))
            return false;
        call->layout = layout;
        return true;
    }
    if (type.kind == BCJ_DECIMAL) return call->variant <= BCJ_DIVIDE && bcj_decimal_vectors(call);
    if (call->variant == BCJ_DIVIDE) return type.kind == BCJ_DOUBLE && !bcj_call_pairs(call, divide_doubles);
    if (call->variant > BCJ_DIVIDE) {
        if (!bcj_type_is_integer(bcj_arg_type(call, 0)) || !bcj_operand_is_constant(call->args[1]) ||
            bcj_arg_integer(call, 1, 0) < 2)
            return false;
        divide_by_constant(call, (uint64_t)bcj_arg_integer(call, 1, 0));
        return true;
    }
    return !bcj_call_pairs(call, bcj_arithmetic_pairs) ||
           (call->expr->settings.is_lenient && bcj_type_is_integer(type));
}

/* TINYINT and SMALLINT are computed as INT. */
BCJ_CLONES static bool all_fit(const int32_t *values, size_t n, unsigned n_bits) {
    uint32_t beyond = 0;
    for (size_t i = 0; i < n; i++) beyond |= (uint32_t)values[i] + (1U << (n_bits - 1));
    return !(beyond >> n_bits);
}

bcj_status bcj_arithmetic_kernel(bcj_call *call) {
    bcj_kind kind = call->expr->type.kind;
    bool is_small = kind == BCJ_TINYINT || kind == BCJ_SMALLINT;
    bool is_done =
        run_vectors(call) && (!is_small || all_fit(call->values, call->n_rows, kind == BCJ_TINYINT ? 8 : 16));
    return is_done ? BCJ_OK : bcj_call_rows(call);
}
