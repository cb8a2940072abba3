/* exp, log and cosh to the last bit as Java's StrictMath has them, and so Spark. The C library's are a little nearer
 * the truth, and print differently. */
#ifndef BCJ_EXPR_FUNCTIONS_STRICT_MATH_H
#define BCJ_EXPR_FUNCTIONS_STRICT_MATH_H

double bcj_strict_exp(double x);
double bcj_strict_log(double x);
double bcj_strict_cosh(double x);

#endif
