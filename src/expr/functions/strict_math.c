/* Java defines these by the polynomials of Sun's fdlibm 5.3 and its order of operations, which must stay as it is. */
#include "expr/functions/strict_math.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif

#define LN2_HIGH 6.93147180369123816490e-01
#define LN2_LOW 1.90821492927058770002e-10

/* The exponent and the first 20 bits of the fraction, by which fdlibm tells its cases apart. */
static uint32_t high_word(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (uint32_t)(bits >> 32) & INT32_MAX;
}

/* x = k ln 2 + r */
double bcj_strict_exp(double x) {
    uint32_t size = high_word(x);
    if (!(fabs(x) < 746)) return exp(x);
    if (size < 0x3e300000) return 1 + x;
    int k = size <= 0x3fd62e42 ? 0 : size < 0x3ff0a2b2 ? (x < 0 ? -1 : 1) : (int)(M_LOG2E * x + copysign(0.5, x));
    double high = x - k * LN2_HIGH, low = k * LN2_LOW, r = high - low, t = r * r;
    double c = r - t * (1.66666666666666019037e-01 +
                        t * (-2.77777777770155933842e-03 +
                             t * (6.61375632143793436117e-05 +
                                  t * (-1.65339022054652515390e-06 + t * 4.13813679705723846039e-08))));
    return k ? ldexp(1 - ((low - r * c / (2 - c)) - high), k) : 1 - (r * c / (c - 2) - r);
}

/* x = 2^k (1 + f), where 1 + f lies between the square roots of 1/2 and 2. */
double bcj_strict_log(double x) {
    if (!(x > 0 && x < INFINITY)) return log(x);
    int k;
    double m = frexp(x, &k);
    uint32_t fraction = high_word(m) & 0xfffff;
    bool is_doubled = fraction < 0x6a09c;
    double f = (is_doubled ? 2 * m : m) - 1;
    k -= is_doubled;
    if (((fraction + 2) & 0xfffff) < 3) return k * LN2_HIGH - ((f * f * (0.5 - f * (1.0 / 3)) - k * LN2_LOW) - f);
    double s = f / (2 + f), z = s * s, w = z * z, half_square = 0.5 * f * f;
    double even = w * (3.999999999940941908e-01 + w * (2.222219843214978396e-01 + w * 1.531383769920937332e-01));
    double odd = z * (6.666666666666735130e-01 +
                      w * (2.857142874366239149e-01 + w * (1.818357216161805012e-01 + w * 1.479819860511658591e-01)));
    if (fraction >= 0x6147a && fraction <= 0x6b851)
        return k * LN2_HIGH - ((half_square - (s * (half_square + (odd + even)) + k * LN2_LOW)) - f);
    return k * LN2_HIGH - ((s * (f - (odd + even)) - k * LN2_LOW) - f);
}

double bcj_strict_cosh(double x) {
    uint32_t size = high_word(x);
    if (size < 0x3fd62e43 || size >= 0x40862e42) return cosh(x);
    double t = bcj_strict_exp(fabs(x));
    return 0.5 * t + 0.5 / t;
}
