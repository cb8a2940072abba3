/* Exact arithmetic on unscaled integers, through 256 bits where 128 will not do. */
#ifndef BCJ_EXPR_FUNCTIONS_DECIMAL_H
#define BCJ_EXPR_FUNCTIONS_DECIMAL_H

#include "column/text.h"

typedef struct {
    bcj_int128 unscaled;
    int scale;
} bcj_decimal;

typedef enum { BCJ_HALF_UP, BCJ_HALF_EVEN, BCJ_TOWARD_ZERO, BCJ_FLOOR, BCJ_CEILING } bcj_rounding;

BCJ_INLINE bcj_uint128 bcj_unscaled_magnitude(bcj_int128 n) { return n < 0 ? -(bcj_uint128)n : (bcj_uint128)n; }

/* For a remainder that is not 0. `against_half` is the sign of it less half the divisor. */
BCJ_INLINE bool bcj_rounds_away(bcj_rounding rounding, int against_half, bool is_odd, bool is_negative) {
    switch (rounding) {
    case BCJ_HALF_UP: return against_half >= 0;
    case BCJ_HALF_EVEN: return against_half + is_odd > 0;
    case BCJ_FLOOR: return is_negative;
    case BCJ_CEILING: return !is_negative;
    default: return false;
    }
}

/* Each of the following gives an unscaled result, and is false if that takes more than 127 bits. Unless told
 * otherwise they round halves away from zero. A divisor is not 0. */

BCJ_NODISCARD bool bcj_wide_quotient(bcj_uint128 n, bcj_uint128 factor, bcj_uint128 by, int digits, bool is_negative,
                                     bcj_rounding rounding, bcj_int128 *out);

BCJ_NODISCARD bool bcj_wide_sum(bcj_decimal a, bcj_decimal b, int scale, bcj_int128 *out);

/* a * b * 10^digits / c, in the machine's own integers where they are enough. */
BCJ_NODISCARD BCJ_INLINE bool bcj_scaled_quotient(bcj_int128 a, bcj_int128 b, bcj_int128 c, int digits,
                                                  bcj_rounding rounding, bcj_int128 *out) {
    bool is_negative = (a ^ b ^ c) < 0;
    bcj_uint128 x = bcj_unscaled_magnitude(a), y = bcj_unscaled_magnitude(b), z = bcj_unscaled_magnitude(c), n, by = z;
    bool is_wide = digits < -BCJ_MAX_PRECISION || digits > BCJ_MAX_PRECISION || __builtin_mul_overflow(x, y, &n);
    if (!is_wide && digits >= 0)
        is_wide = __builtin_mul_overflow(n, (bcj_uint128)bcj_power_of_ten((unsigned)digits), &n);
    else if (!is_wide) is_wide = __builtin_mul_overflow(z, (bcj_uint128)bcj_power_of_ten((unsigned)-digits), &by);
    if (BCJ_UNLIKELY(is_wide)) return bcj_wide_quotient(x, y, z, digits, is_negative, rounding, out);
    bcj_uint128 quotient = by == 1 ? n : (n | by) >> 64 ? n / by : (uint64_t)n / (uint64_t)by, rest = n - quotient * by;
    quotient +=
        (rest != 0) & bcj_rounds_away(rounding, (rest > by - rest) - (rest < by - rest), quotient & 1, is_negative);
    *out = (bcj_int128)(is_negative ? -quotient : quotient);
    return !(quotient >> 127);
}

BCJ_NODISCARD BCJ_INLINE bool bcj_decimal_rescale(bcj_decimal a, int scale, bcj_rounding rounding, bcj_int128 *out) {
    return bcj_scaled_quotient(a.unscaled, 1, 1, scale - a.scale, rounding, out);
}

BCJ_NODISCARD BCJ_INLINE bool bcj_decimal_multiply(bcj_decimal a, bcj_decimal b, int scale, bcj_int128 *out) {
    return bcj_scaled_quotient(a.unscaled, b.unscaled, 1, scale - a.scale - b.scale, BCJ_HALF_UP, out);
}

BCJ_NODISCARD BCJ_INLINE bool bcj_decimal_divide(bcj_decimal a, bcj_decimal b, int scale, bcj_rounding rounding,
                                                 bcj_int128 *out) {
    return bcj_scaled_quotient(a.unscaled, 1, b.unscaled, scale - a.scale + b.scale, rounding, out);
}

BCJ_NODISCARD BCJ_INLINE bool bcj_decimal_add(bcj_decimal a, bcj_decimal b, int scale, bcj_int128 *out) {
    bcj_int128 x = a.unscaled, y = b.unscaled;
    bool is_aligned = (a.scale == scale || (a.scale < scale && bcj_decimal_rescale(a, scale, BCJ_HALF_UP, &x))) &&
                      (b.scale == scale || (b.scale < scale && bcj_decimal_rescale(b, scale, BCJ_HALF_UP, &y)));
    return is_aligned ? !__builtin_add_overflow(x, y, out) : bcj_wide_sum(a, b, scale, out);
}

/* At the larger of the two scales, with the sign of `a`. */
bcj_decimal bcj_decimal_remainder(bcj_decimal a, bcj_decimal b);

/* The whole number nearest to real * unit, if that is small and clear of a half. It is then also what the real's
 * shortest digits round to. */
BCJ_NODISCARD BCJ_INLINE bool bcj_real_round_quickly(double real, double unit, double *out) {
    double scaled = real * unit;
    *out = scaled + 0x1.8p52 - 0x1.8p52;
    return (__builtin_fabs(scaled) < 0x1p40) & (__builtin_fabs(scaled - *out) < 0.499);
}

/* The shortest digits that read back as the finite `real`. Their scale may be far outside a type's. */
bcj_decimal bcj_decimal_of_real(double real);
/* Correctly rounded. */
double bcj_decimal_to_real(bcj_decimal a, bool is_float);

#endif
