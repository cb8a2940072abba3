/* Comparison of two operands of one layout, in Spark's order. */
#ifndef BCJ_EXPR_FUNCTIONS_COMPARE_H
#define BCJ_EXPR_FUNCTIONS_COMPARE_H

#include "expr/call.h"

/* Equality or less-than, and how to make the other four of them. */
enum { BCJ_EQUAL = 0, BCJ_LESS = 1, BCJ_SWAPPED = 2, BCJ_NEGATED = 4 };

/* Ignores NULLs. */
void bcj_compare(int relation, bcj_operand left, bcj_operand right, size_t n, uint8_t *out);

#endif
