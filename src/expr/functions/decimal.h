/* Exact arithmetic on unscaled integers, through 256 bits where 128 will not do. */
#ifndef BCJ_EXPR_FUNCTIONS_DECIMAL_H
#define BCJ_EXPR_FUNCTIONS_DECIMAL_H

#include "column/type.h"

typedef struct {
    bcj_int128 unscaled;
    int scale;
} bcj_decimal;

typedef enum { BCJ_HALF_UP, BCJ_HALF_EVEN, BCJ_TOWARD_ZERO, BCJ_FLOOR, BCJ_CEILING } bcj_rounding;

/* Each gives the unscaled result at `scale`, and is false if that takes more than 127 bits. Unless told otherwise
 * they round halves away from zero. A divisor is not 0. */
BCJ_NODISCARD bool bcj_decimal_rescale(bcj_decimal a, int scale, bcj_rounding rounding, bcj_int128 *out);
BCJ_NODISCARD bool bcj_decimal_add(bcj_decimal a, bcj_decimal b, int scale, bcj_int128 *out);
BCJ_NODISCARD bool bcj_decimal_multiply(bcj_decimal a, bcj_decimal b, int scale, bcj_int128 *out);
BCJ_NODISCARD bool bcj_decimal_divide(bcj_decimal a, bcj_decimal b, int scale, bcj_rounding rounding, bcj_int128 *out);
/* At the larger of the two scales, with the sign of `a`. */
bcj_decimal bcj_decimal_remainder(bcj_decimal a, bcj_decimal b);

/* The shortest digits that read back as the finite `real`. Their scale may be far outside a type's. */
bcj_decimal bcj_decimal_of_real(double real);
/* Correctly rounded. */
double bcj_decimal_to_real(bcj_decimal a, bool is_float);

#endif
