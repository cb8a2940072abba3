#include "expr/functions/decimal.h"

#include <math.h>

#include "column/text.h"

#define N_LIMBS 4

/* A magnitude, least significant limb first. */
typedef struct {
    uint64_t limb[N_LIMBS];
} wide;

static wide wide_of(bcj_uint128 n) { return (wide){{(uint64_t)n, (uint64_t)(n >> 64)}}; }
static bcj_uint128 low_half(wide n) { return (bcj_uint128)n.limb[1] << 64 | n.limb[0]; }
static bcj_uint128 high_half(wide n) { return (bcj_uint128)n.limb[3] << 64 | n.limb[2]; }

static wide of_halves(bcj_uint128 high, bcj_uint128 low) {
    return (wide){{(uint64_t)low, (uint64_t)(low >> 64), (uint64_t)high, (uint64_t)(high >> 64)}};
}

static int compare(wide a, wide b) {
    if (high_half(a) != high_half(b)) return high_half(a) < high_half(b) ? -1 : 1;
    return (low_half(a) > low_half(b)) - (low_half(a) < low_half(b));
}

static wide add(wide a, wide b) {
    bcj_uint128 low = low_half(a) + low_half(b);
    return of_halves(high_half(a) + high_half(b) + (low < low_half(a)), low);
}

static wide subtract(wide a, wide b) {
    return of_halves(high_half(a) - high_half(b) - (low_half(a) < low_half(b)), low_half(a) - low_half(b));
}

/* False on overflow. */
static bool multiply(wide *n, bcj_uint128 by) {
    bcj_uint128 narrow;
    if (!high_half(*n) && !__builtin_mul_overflow(low_half(*n), by, &narrow)) {
        *n = wide_of(narrow);
        return true;
    }
    uint64_t product[N_LIMBS + 2] = {0};
    for (unsigned j = 0; j < 2; j++) {
        bcj_uint128 carry = 0;
        for (unsigned i = 0; i < N_LIMBS; i++, carry >>= 64) {
            carry += (bcj_uint128)n->limb[i] * (uint64_t)(by >> 64 * j) + product[i + j];
            product[i + j] = (uint64_t)carry;
        }
        product[N_LIMBS + j] = (uint64_t)carry;
    }
    memcpy(n->limb, product, sizeof n->limb);
    return !(product[N_LIMBS] | product[N_LIMBS + 1]);
}

static bool scale_up(wide *n, int digits) {
    for (; digits > 0; digits -= BCJ_MAX_PRECISION)
        if (!multiply(n, (bcj_uint128)bcj_power_of_ten((unsigned)BCJ_MIN(digits, BCJ_MAX_PRECISION)))) return false;
    return true;
}

static unsigned n_bits(wide n) {
    unsigned top = N_LIMBS - 1;
    while (top && !n.limb[top]) top--;
    return top * 64 + bcj_bit_width(n.limb[top]);
}

/* The 128 bits from `first` up. */
static bcj_uint128 bits_from(wide n, unsigned first) {
    if (first >= 128) return high_half(n) >> (first - 128);
    return first ? low_half(n) >> first | high_half(n) << (128 - first) : low_half(n);
}

static wide shifted_up(bcj_uint128 n, unsigned bits) {
    if (bits >= 128) return of_halves(n << (bits - 128), 0);
    return of_halves(bits ? n >> (128 - bits) : 0, n << bits);
}

/* Leaves the remainder in *n. Each step divides the leading bits of both, erring low, and gains some 60 bits. */
static wide divide(wide *n, wide by) {
    wide quotient = {{0}};
    while (compare(*n, by) >= 0) {
        if (!high_half(*n)) {
            bcj_uint128 rest = low_half(*n) / low_half(by);
            *n = wide_of(low_half(*n) - rest * low_half(by));
            return add(quotient, wide_of(rest));
        }
        unsigned by_shift = BCJ_MAX(n_bits(by), 63) - 63, n_shift = BCJ_MAX(n_bits(*n) - 128, by_shift);
        bcj_uint128 guess = bits_from(*n, n_shift) / (bits_from(by, by_shift) + (by_shift > 0));
        wide step = shifted_up(guess ? guess : 1, n_shift - by_shift), taken = high_half(by) ? by : step;
        multiply(&taken, low_half(high_half(by) ? step : by));
        *n = subtract(*n, taken);
        quotient = add(quotient, step);
    }
    return quotient;
}

static bool to_signed(wide n, bool is_negative, bcj_int128 *out) {
    *out = (bcj_int128)(is_negative ? -low_half(n) : low_half(n));
    return n_bits(n) < 128;
}

/* n * 10^digits / by */
static bool scaled_quotient(wide n, bcj_uint128 by, int digits, bool is_negative, bcj_rounding rounding,
                            bcj_int128 *out) {
    wide divisor = wide_of(by);
    if (!scale_up(&n, digits)) return false;
    if (by == 1 && digits >= 0) return to_signed(n, is_negative, out);
    if (!scale_up(&divisor, -digits)) memset(&divisor, 0xff, sizeof divisor); /* still over twice any dividend */
    wide quotient = divide(&n, divisor);
    if (n_bits(n) && bcj_rounds_away(rounding, compare(n, subtract(divisor, n)), quotient.limb[0] & 1, is_negative))
        quotient = add(quotient, wide_of(1));
    return to_signed(quotient, is_negative, out);
}

bool bcj_wide_quotient(bcj_uint128 n, bcj_uint128 factor, bcj_uint128 by, int digits, bool is_negative,
                       bcj_rounding rounding, bcj_int128 *out) {
    wide product = wide_of(n);
    multiply(&product, factor);
    return scaled_quotient(product, by, digits, is_negative, rounding, out);
}

/* Two precisions of 38 digits fit in a wide number. */
static wide aligned(bcj_decimal a, int scale) {
    wide n = wide_of(bcj_unscaled_magnitude(a.unscaled));
    scale_up(&n, scale - a.scale);
    return n;
}

bool bcj_wide_sum(bcj_decimal a, bcj_decimal b, int scale, bcj_int128 *out) {
    int common = BCJ_MAX(a.scale, b.scale);
    wide x = aligned(a, common), y = aligned(b, common);
    bool a_leads = compare(x, y) >= 0;
    wide sum = (a.unscaled < 0) == (b.unscaled < 0) ? add(x, y) : a_leads ? subtract(x, y) : subtract(y, x);
    return scaled_quotient(sum, 1, scale - common, (a_leads ? a : b).unscaled < 0, BCJ_HALF_UP, out);
}

bcj_decimal bcj_decimal_remainder(bcj_decimal a, bcj_decimal b) {
    bcj_decimal remainder = {0, BCJ_MAX(a.scale, b.scale)};
    wide n = aligned(a, remainder.scale);
    divide(&n, aligned(b, remainder.scale));
    to_signed(n, a.unscaled < 0, &remainder.unscaled);
    return remainder;
}

bcj_decimal bcj_decimal_of_real(double real) {
    uint64_t digits;
    int exponent;
    bcj_real_digits(real, false, &digits, &exponent);
    return (bcj_decimal){real < 0 ? -(bcj_int128)digits : (bcj_int128)digits, -exponent};
}

double bcj_decimal_to_real(bcj_decimal a, bool is_float) {
    /* One division rounds correctly if both of its operands are exact. */
    if (!is_float && bcj_unscaled_magnitude(a.unscaled) <= UINT64_C(1) << 53 && a.scale >= 0 && a.scale <= 18)
        return (double)(int64_t)a.unscaled / (double)(int64_t)bcj_power_of_ten((unsigned)a.scale);
    char text[3 * BCJ_TEXT_MAX], *end = bcj_print_decimal(text, a.unscaled, 0);
    *end++ = 'e';
    end = bcj_print_integer(end, -a.scale);
    double real;
    return bcj_parse_real((bcj_string){text, (size_t)(end - text)}, is_float, &real) ? real : NAN;
}
