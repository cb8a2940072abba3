/* Functions of doubles. */
#include <math.h>

#include "expr/function.h"
#include "expr/functions/strict_math.h"

static bcj_status apply(bcj_call *call) {
    double (*math)(double) = call->expr->function->math, *out = call->values;
    const double *values = call->args[0].values;
    for (size_t i = 0, n = call->n_rows; i < n; i++) out[i] = math(values[i]);
    return BCJ_OK;
}

/* Named here, it is one instruction. */
static bcj_status square_root(bcj_call *call) {
    const double *values = call->args[0].values;
    double *restrict out = call->values;
    for (size_t i = 0, n = call->n_rows; i < n; i++) out[i] = sqrt(values[i]);
    return BCJ_OK;
}

/* NULL up to the variant, where the logarithm has its pole. */
static bcj_status logarithm(bcj_call *call, size_t row) {
    double x = bcj_arg_real(call, call->expr->n_args - 1, row);
    if (x <= call->variant) return bcj_put_null(call, row);
    if (call->expr->n_args == 1) return bcj_put_real(call, row, call->expr->function->math(x));
    double base = bcj_arg_real(call, 0, row);
    return base <= 0 ? bcj_put_null(call, row) : bcj_put_real(call, row, bcj_strict_log(x) / bcj_strict_log(base));
}

static bcj_status power(bcj_call *call, size_t row) {
    double x = bcj_arg_real(call, 0, row), exponent = bcj_arg_real(call, 1, row);
    if (exponent == 2) return bcj_put_real(call, row, x * x);
    /* Java, unlike C, leaves these undefined. */
    return bcj_put_real(call, row, fabs(x) == 1 && !isfinite(exponent) ? NAN : pow(x, exponent));
}

static bcj_status angle(bcj_call *call, size_t row) {
    return bcj_put_real(call, row, atan2(bcj_arg_real(call, 0, row) + 0.0, bcj_arg_real(call, 1, row) + 0.0));
}

static bcj_status hypotenuse(bcj_call *call, size_t row) {
    return bcj_put_real(call, row, hypot(bcj_arg_real(call, 0, row), bcj_arg_real(call, 1, row)));
}

static bcj_status factorial(bcj_call *call, size_t row) {
    int64_t n = bcj_arg_integer(call, 0, row), product = 1;
    if (n < 0 || n > 20) return bcj_put_null(call, row);
    while (n > 1) product *= n--;
    return bcj_put_integer(call, row, product);
}

static bcj_status width_bucket(bcj_call *call, size_t row) {
    double x = bcj_arg_real(call, 0, row), from = bcj_arg_real(call, 1, row), to = bcj_arg_real(call, 2, row);
    int64_t n = bcj_arg_integer(call, 3, row);
    if (n <= 0 || n == INT64_MAX || isnan(x) || from == to || !isfinite(to - from)) return bcj_put_null(call, row);
    if (from < to ? x < from : x > from) return bcj_put_integer(call, row, 0);
    if (from < to ? x >= to : x <= to) return bcj_put_integer(call, row, n + 1);
    return bcj_put_integer(call, row, (int64_t)fmin((double)n * (x - from) / (to - from), 0x1.fp62) + 1);
}

static bool is_countable(bcj_type type) { return type.kind == BCJ_YEAR_MONTH || type.kind == BCJ_DAY_TIME; }

static bcj_status to_count(bcj_call *call, size_t row) {
    return bcj_put_real(call, row, (double)bcj_arg_integer(call, 0, row));
}

/* The arguments but the count of buckets are doubles, or else intervals of one kind. */
static bcj_status bind_measures(bcj_binding *binding) {
    static const bcj_function interval_count = {.name = "interval_count", .row = to_count};
    bcj_type first = binding->args[0]->type;
    for (uint32_t i = 0; i < BCJ_MIN(binding->n_args, 3); i++)
        BCJ_TRY(is_countable(first) && binding->args[i]->type.kind == first.kind
                    ? bcj_bind_apply(binding, &interval_count, bcj_type_of(BCJ_DOUBLE), &binding->args[i])
                    : bcj_bind_letter(binding, i, 'f'));
    return BCJ_OK;
}

static double to_radians(double x) { return x * (M_PI / 180); }
static double to_degrees(double x) { return x * (180 / M_PI); }
static double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
static double cotangent(double x) { return 1 / tan(x); }
static double secant(double x) { return 1 / cos(x); }
static double cosecant(double x) { return 1 / sin(x); }
static double log2_as_spark(double x) { return bcj_strict_log(x) / M_LN2; }

static bcj_status bind_constant(bcj_binding *binding) {
    bcj_value value = {.real = binding->function->variant ? M_E : M_PI};
    binding->replacement = bcj_expr_literal(binding->arena, bcj_type_of(BCJ_DOUBLE), value);
    return BCJ_OK;
}

#define OF_DOUBLE(function) .takes = "f", .kernel = apply, .math = (function)

// clang-format off
static const bcj_function rows[] = {
    {"sign", "sign(x)", "-1.0, 0.0 or 1.0.",
     .aliases = {"signum"}, .takes = "x", .gives = BCJ_DOUBLE, .bind = bind_measures, .kernel = apply, .math = sign},
    {"rint", "rint(x)", "The nearest whole DOUBLE, halves to even.", OF_DOUBLE(rint)},
    {"sqrt", "sqrt(x)", "The square root; NaN below zero.", .takes = "f", .kernel = square_root},
    {"cbrt", "cbrt(x)", "The cube root.", OF_DOUBLE(cbrt)},
    {"pow", "pow(x, exponent)", "`x` raised to a power.", .aliases = {"power"}, .takes = "ff", .row = power},
    {"exp", "exp(x)", "e raised to `x`.", OF_DOUBLE(bcj_strict_exp)},
    {"expm1", "expm1(x)", "`exp(x) - 1`, accurate near zero.", OF_DOUBLE(expm1)},
    {"ln", "ln(x)", "The natural logarithm. Every logarithm is NULL for zero or less.",
     .takes = "f", .row = logarithm, .math = bcj_strict_log},
    {"log", "log([base, ]x)", "The logarithm to `base`, by default e.", .takes = "f?f", .row = logarithm, .math = bcj_strict_log},
    {"log10", "log10(x)", "The logarithm to base 10.", .takes = "f", .row = logarithm, .math = log10},
    {"log2", "log2(x)", "The logarithm to base 2.", .takes = "f", .row = logarithm, .math = log2_as_spark},
    {"log1p", "log1p(x)", "`ln(1 + x)`, accurate near zero.",
     .takes = "f", .row = logarithm, .variant = -1, .math = log1p},
    {"sin", "sin(x)", "The sine of an angle in radians.", OF_DOUBLE(sin)},
    {"cos", "cos(x)", "The cosine.", OF_DOUBLE(cos)},
    {"tan", "tan(x)", "The tangent.", OF_DOUBLE(tan)},
    {"cot", "cot(x)", "The cotangent.", OF_DOUBLE(cotangent)},
    {"sec", "sec(x)", "The secant.", OF_DOUBLE(secant)},
    {"csc", "csc(x)", "The cosecant.", OF_DOUBLE(cosecant)},
    {"asin", "asin(x)", "The inverse sine, in radians.", OF_DOUBLE(asin)},
    {"acos", "acos(x)", "The inverse cosine.", OF_DOUBLE(acos)},
    {"atan", "atan(x)", "The inverse tangent.", OF_DOUBLE(atan)},
    {"atan2", "atan2(y, x)", "The angle of the point (`x`, `y`).", .takes = "ff", .row = angle},
    {"sinh", "sinh(x)", "The hyperbolic sine.", OF_DOUBLE(sinh)},
    {"cosh", "cosh(x)", "The hyperbolic cosine.", OF_DOUBLE(bcj_strict_cosh)},
    {"tanh", "tanh(x)", "The hyperbolic tangent.", OF_DOUBLE(tanh)},
    {"asinh", "asinh(x)", "The inverse hyperbolic sine.", OF_DOUBLE(asinh)},
    {"acosh", "acosh(x)", "The inverse hyperbolic cosine.", OF_DOUBLE(acosh)},
    {"atanh", "atanh(x)", "The inverse hyperbolic tangent.", OF_DOUBLE(atanh)},
    {"hypot", "hypot(x, y)", "`sqrt(x * x + y * y)`, without overflow on the way.", .takes = "ff", .row = hypotenuse},
    {"radians", "radians(x)", "Degrees to radians.", OF_DOUBLE(to_radians)},
    {"degrees", "degrees(x)", "Radians to degrees.", OF_DOUBLE(to_degrees)},
    {"pi", "pi()", "3.141592653589793.", .takes = "", .bind = bind_constant},
    {"e", "e()", "2.718281828459045.", .takes = "", .bind = bind_constant, .variant = 1},
    {"factorial", "factorial(n)", "`n`!, or NULL outside 0 to 20.",
     .takes = "i", .gives = BCJ_BIGINT, .row = factorial},
    {"width_bucket", "width_bucket(x, from, to, n)",
     "Which of `n` equal parts of the range holds `x`, from 1; 0 or `n + 1` outside it.",
     .takes = "xxxl", .gives = BCJ_BIGINT, .bind = bind_measures, .row = width_bucket},
};
// clang-format on

const bcj_function_rows bcj_math_functions = {"Mathematics", rows, BCJ_COUNT(rows)};
