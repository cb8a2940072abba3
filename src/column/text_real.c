/* Conversions between binary reals and decimal digits, both by one multiplication with a 128-bit power of ten:
 * Giulietti's Schubfach method for the shortest digits, and a plain form of Eisel and Lemire's for the nearest real. */
#include "column/text_real.h"

#include <pthread.h>

#include "column/text.h"

#define MIN_POWER (-342)
#define MAX_POWER 324
#define N_LIMBS 16 /* 5^342 has 795 bits, and 128 more must remain after dividing by it */

/* The leading 128 bits of each power of ten, rounded up. */
static bcj_uint128 powers[MAX_POWER - MIN_POWER + 1];

static bcj_uint128 leading_bits(const uint64_t *limbs, bool has_remainder) {
    int top = N_LIMBS - 1;
    while (!limbs[top]) top--;
    int shift = __builtin_clzll(limbs[top]);
    bcj_uint128 below = (bcj_uint128)limbs[top - 2] << shift;
    for (int i = 0; i < top - 2; i++) has_remainder |= limbs[i] != 0;
    bcj_uint128 bits = ((bcj_uint128)limbs[top] << 64 | limbs[top - 1]) << shift | below >> 64;
    return bits + (has_remainder || (uint64_t)below != 0);
}

/* Powers of five have the same leading bits. */
static void compute_powers(void) {
    uint64_t product[N_LIMBS] = {[2] = 1}, quotient[N_LIMBS] = {[N_LIMBS - 1] = UINT64_C(1) << 63};
    for (int power = 0; power <= MAX_POWER; power++) {
        powers[power - MIN_POWER] = leading_bits(product, false);
        bcj_uint128 carry = 0;
        for (int i = 0; i < N_LIMBS; i++, carry >>= 64) product[i] = (uint64_t)(carry += (bcj_uint128)product[i] * 5);
    }
    for (int power = -1; power >= MIN_POWER; power--) {
        bcj_uint128 rest = 0;
        for (int i = N_LIMBS - 1; i >= 0; i--) {
            rest = rest << 64 | quotient[i];
            quotient[i] = (uint64_t)(rest / 5);
            rest -= (bcj_uint128)quotient[i] * 5;
        }
        powers[power - MIN_POWER] = leading_bits(quotient, true);
    }
}

static bcj_uint128 power_of_ten(int power) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_powers);
    return powers[power - MIN_POWER];
}

static int floor_log2_of_power(int power) { return power * 1741647 >> 19; }

/* The upper 128 of the product's 192 bits. */
static bcj_uint128 multiply_high(bcj_uint128 power, uint64_t n) {
    return (power >> 64) * n + ((bcj_uint128)(uint64_t)power * n >> 64);
}

/* The upper 64, made odd if inexact, so that comparisons with even numbers stay exact. */
static uint64_t scale_to_odd(bcj_uint128 power, uint64_t n) {
    bcj_uint128 product = multiply_high(power, n);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* significand * 2^binary is scaled by a power of ten under which its rounding interval is from 1 to 10 wide. The
 * interval then holds at most one multiple of ten, which is the answer, or else the nearest integer is. */
static uint64_t shortest(uint64_t significand, int binary, bool gap_below_is_half, int *exponent) {
    int decimal = (binary * 1262611 - (gap_below_is_half ? 524031 : 0)) >> 22;
    int shift = binary + floor_log2_of_power(-decimal) + 1;
    bcj_uint128 power = power_of_ten(-decimal);
    uint64_t quarters = significand * 4, is_odd = significand & 1;
    uint64_t low = scale_to_odd(power, (quarters - 2 + gap_below_is_half) << shift) + is_odd;
    uint64_t high = scale_to_odd(power, (quarters + 2) << shift) - is_odd;
    uint64_t middle = scale_to_odd(power, quarters << shift), whole = middle / 4, tens = whole / 10;
    bool below_fits = low <= tens * 40, above_fits = tens * 40 + 40 <= high;
    *exponent = decimal + 1;
    if (tens && below_fits != above_fits) return tens + above_fits;
    *exponent = decimal;
    below_fits = low <= whole * 4;
    above_fits = whole * 4 + 4 <= high;
    return whole + (below_fits != above_fits ? above_fits : middle + (whole & 1) > whole * 4 + 2);
}

void bcj_real_digits(double value, bool is_float, uint64_t *digits, int *exponent) {
    float narrow = (float)value;
    int n_bits = is_float ? 23 : 52;
    uint64_t bits = is_float ? bcj_load32(&narrow) & INT32_MAX : bcj_load64(&value) & INT64_MAX;
    *digits = 0;
    *exponent = 0;
    if (!bits) return;
    uint64_t leading_one = UINT64_C(1) << n_bits, fraction = bits & (leading_one - 1);
    int biased = (int)(bits >> n_bits), binary = BCJ_MAX(biased, 1) - (is_float ? 127 : 1023) - n_bits;
    uint64_t n = shortest(biased ? leading_one | fraction : fraction, binary, !fraction && biased > 1, exponent);
    for (; n % 10000 == 0; n /= 10000) *exponent += 4;
    for (; n % 10 == 0; n /= 10) ++*exponent;
    *digits = n;
}

bool bcj_real_nearest(uint64_t digits, int64_t exponent, bool is_float, double *out) {
    if (exponent < MIN_POWER || exponent > MAX_POWER) return false;
    int shift = __builtin_clzll(digits), n_bits = is_float ? 23 : 52, bias = is_float ? 127 : 1023;
    bcj_uint128 product = multiply_high(power_of_ten((int)exponent), digits << shift); /* off by less than 1 */
    int top = 126 + (int)(product >> 127), n_dropped = top - n_bits;
    int biased = top - 63 - shift + floor_log2_of_power((int)exponent) + bias;
    bcj_uint128 half = (bcj_uint128)1 << (n_dropped - 1), dropped = product & (half * 2 - 1);
    if (biased < 1 || biased >= 2 * bias || (dropped >= half - 1 && dropped <= half + 1)) return false;
    /* The leading one, and a carry from rounding, add to the exponent. */
    uint64_t bits = ((uint64_t)(biased - 1) << n_bits) + (uint64_t)(product >> n_dropped) + (dropped > half);
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    if (is_float) *out = narrow;
    else memcpy(out, &bits, sizeof *out);
    return true;
}
