/* + - * / and their kin: arithmetic.c types them, and arithmetic_kernels.c computes them. */
#ifndef BCJ_EXPR_FUNCTIONS_ARITHMETIC_H
#define BCJ_EXPR_FUNCTIONS_ARITHMETIC_H

#include "expr/call.h"
#include "expr/functions/decimal.h"

/* The last four fail on a zero divisor. */
typedef enum {
    BCJ_NEGATE,
    BCJ_ABSOLUTE,
    BCJ_ADD,
    BCJ_SUBTRACT,
    BCJ_MULTIPLY,
    BCJ_DIVIDE,
    BCJ_WHOLE_DIVIDE,
    BCJ_REMAINDER,
    BCJ_MODULO,
} bcj_operation;

/* Takes whole vectors where it can. What it is not sure of, it leaves to the exact bcj_arithmetic_row. */
bcj_status bcj_arithmetic_kernel(bcj_call *call);
bcj_status bcj_arithmetic_row(bcj_call *call, size_t row);
/* + - or * in the call's layout, which is not I128, for bcj_call_pairs. Whether an integer may have wrapped around. */
bool bcj_arithmetic_pairs(const bcj_call *call, bcj_pairs pairs);
/* + - * or / with a DECIMAL result. False if the rows are still to be done. */
bool bcj_decimal_vectors(bcj_call *call);
/* Makes the result a vector of decimals, less their last digits. False likewise. */
bool bcj_decimal_drop_digits(bcj_call *call, bcj_operand from, int n_digits, bcj_rounding rounding);

#endif
