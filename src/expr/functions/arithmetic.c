#include "expr/functions/arithmetic.h"

#include <math.h>

#include "expr/functions/datetime.h"

#define LEAST_KEPT_SCALE 6
/* How far down an expression the bound on its size is followed. */
#define BOUND_DEPTH 4

/* A little under the largest magnitude of an exact type, so that rounding in these bounds is harmless. */
static double safe_magnitude(bcj_type type) {
    static const double limits[] = {
        [BCJ_TINYINT] = 0x1p7, [BCJ_SMALLINT] = 0x1p15, [BCJ_INT] = 0x1p31, [BCJ_BIGINT] = 0x1p63};
    return (type.kind == BCJ_DECIMAL ? pow(10, type.precision - type.scale) : limits[type.kind]) * (1 - 0x1p-40);
}

static double magnitude_bound(const bcj_expr *expr, unsigned depth);

/* Of an operation's result before it is checked. */
static double result_bound(const bcj_expr *call, unsigned depth) {
    double a = magnitude_bound(call->args[0], depth), b = magnitude_bound(call->args[call->n_args - 1], depth);
    double rounding = call->type.kind == BCJ_DECIMAL ? pow(10, -call->type.scale) : 0;
    switch (call->function->variant) {
    case BCJ_ADD:
    case BCJ_SUBTRACT: return a + b + rounding;
    case BCJ_MULTIPLY: return a * b + rounding;
    case BCJ_DIVIDE:
    case BCJ_WHOLE_DIVIDE: return bcj_expr_is_value(call->args[1]) ? a / b + rounding : INFINITY;
    default: return b;
    }
}

static double magnitude_bound(const bcj_expr *expr, unsigned depth) {
    if (bcj_expr_is_value(expr)) return fabs((double)expr->value.integer) / pow(10, expr->type.scale);
    double bound = safe_magnitude(expr->type) * (1 + 0x1p-39);
    if (expr->kind != BCJ_EXPR_CALL || !depth || !expr->n_args || !bcj_type_is_exact(expr->args[0]->type)) return bound;
    if (expr->function->row == bcj_arithmetic_row) return fmin(bound, result_bound(expr, depth - 1));
    if (expr->function != &bcj_function_cast || expr->type.scale < expr->args[0]->type.scale) return bound;
    return fmin(bound, magnitude_bound(expr->args[0], depth - 1));
}

static bool precision_suffices(const bcj_expr *call) {
    bcj_type a = call->args[0]->type, b = call->args[call->n_args - 1]->type;
    if (call->type.kind != BCJ_DECIMAL) return false;
    if (call->function->variant < BCJ_ADD || call->type.precision < BCJ_MAX_PRECISION) return true;
    return call->function->variant == BCJ_MULTIPLY && a.precision + b.precision <= BCJ_MAX_PRECISION;
}

static bool can_fail(const bcj_expr *call) {
    int operation = call->function->variant;
    if (operation >= BCJ_DIVIDE) {
        const bcj_expr *divisor = call->args[1];
        if (!bcj_expr_is_value(divisor)) return true;
        if (bcj_type_is_real(divisor->type) ? divisor->value.real == 0 : divisor->value.integer == 0) return true;
        if (operation == BCJ_REMAINDER) return false;
        if (bcj_type_is_integer(divisor->type)) return operation == BCJ_WHOLE_DIVIDE && divisor->value.integer == -1;
    }
    if (bcj_type_is_real(call->type) || (operation != BCJ_MODULO && precision_suffices(call))) return false;
    return !(result_bound(call, BOUND_DEPTH) < safe_magnitude(call->type));
}

static bcj_type decimal_result(bcj_operation operation, bcj_type a, bcj_type b) {
    int a_whole = a.precision - a.scale, b_whole = b.precision - b.scale, scale = BCJ_MAX(a.scale, b.scale), whole;
    switch (operation) {
    case BCJ_WHOLE_DIVIDE: return bcj_type_of(BCJ_BIGINT);
    case BCJ_ADD:
    case BCJ_SUBTRACT: whole = BCJ_MAX(a_whole, b_whole) + 1; break;
    case BCJ_MULTIPLY:
        whole = a_whole + b_whole + 1;
        scale = a.scale + b.scale;
        break;
    case BCJ_DIVIDE:
        whole = a_whole + b.scale;
        scale = BCJ_MAX(LEAST_KEPT_SCALE, a.scale + b.precision + 1);
        break;
    default: whole = BCJ_MIN(a_whole, b_whole);
    }
    if (whole + scale <= BCJ_MAX_PRECISION) return bcj_type_decimal((unsigned)(whole + scale), (unsigned)scale);
    scale = BCJ_MAX(BCJ_MAX_PRECISION - whole, BCJ_MIN(scale, LEAST_KEPT_SCALE));
    return bcj_type_decimal(BCJ_MAX_PRECISION, (unsigned)scale);
}

static bcj_status bind_decimals(bcj_binding *binding) {
    bcj_operation operation = binding->function->variant;
    bcj_type types[2];
    for (size_t i = 0; i < 2; i++)
        types[i] = bcj_expr_decimal_type(binding->args[binding->args[i]->type.kind == BCJ_VOID ? 1 - i : i]);
    binding->type = decimal_result(operation, types[0], types[1]);
    /* With one scale, a sum is one of plain integers. */
    bool is_aligned =
        (operation == BCJ_ADD || operation == BCJ_SUBTRACT) && binding->type.precision < BCJ_MAX_PRECISION;
    for (size_t i = 0; i < 2; i++) {
        if (is_aligned && types[i].scale != binding->type.scale) types[i] = binding->type;
        BCJ_TRY(bcj_bind_cast(binding, &binding->args[i], types[i]));
    }
    return BCJ_OK;
}

static bool is_of_time(bcj_type type) { return bcj_type_is_datetime(type) || bcj_type_is_interval(type); }

/* Beside an integer, ANSI mode wants text to be an integer, even in a division. */
static bcj_status bind_text(bcj_binding *binding, uint32_t arg) {
    bcj_type other = binding->args[1 - arg]->type;
    if (binding->args[arg]->type.kind != BCJ_STRING) return BCJ_OK;
    bool is_lenient = binding->context->settings.is_lenient;
    if (!is_lenient && !bcj_type_is_number(other) && other.kind != BCJ_VOID) return bcj_bind_refuse(binding);
    bool is_whole = bcj_type_is_integer(other) && (!is_lenient || binding->function->variant == BCJ_WHOLE_DIVIDE);
    return bcj_expr_cast(binding->context, binding->args[arg], bcj_type_of(is_whole ? BCJ_BIGINT : BCJ_DOUBLE),
                         binding->function->nulls_on_failure && !is_lenient, binding->span, &binding->args[arg],
                         binding->err);
}

static bcj_status bind_binary(bcj_binding *binding) {
    bcj_operation operation = binding->function->variant;
    if (is_of_time(binding->args[0]->type) || is_of_time(binding->args[1]->type))
        return bcj_bind_time_arithmetic(binding);
    BCJ_TRY(bind_text(binding, 0));
    BCJ_TRY(bind_text(binding, 1));
    bcj_type common;
    bcj_type a = binding->args[0]->type, b = binding->args[1]->type;
    if (!bcj_type_common(binding->context, a, b, &common) || (!bcj_type_is_number(common) && common.kind != BCJ_VOID)) {
        bcj_status st = bcj_bind_refuse(binding);
        bcj_error_condition(binding->err, a.kind == b.kind ? "DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE"
                                                           : "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES");
        return st;
    }
    if (common.kind == BCJ_DECIMAL) return bind_decimals(binding);
    if (operation == BCJ_WHOLE_DIVIDE && bcj_type_is_real(common)) return bcj_bind_refuse(binding);
    if (operation == BCJ_WHOLE_DIVIDE) common = bcj_type_of(BCJ_BIGINT);
    else if (operation == BCJ_DIVIDE || !bcj_type_is_number(common)) common = bcj_type_of(BCJ_DOUBLE);
    binding->type = common;
    BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], common));
    return bcj_bind_cast(binding, &binding->args[1], common);
}

static bcj_status bind_sign(bcj_binding *binding) {
    if (bcj_type_is_interval(binding->type)) return bcj_bind_interval_sign(binding);
    BCJ_TRY(bcj_bind_letter(binding, 0, 'n'));
    binding->type = binding->args[0]->type;
    return BCJ_OK;
}

static bcj_status bind_positive(bcj_binding *binding) {
    if (!bcj_type_is_interval(binding->type)) BCJ_TRY(bcj_bind_letter(binding, 0, 'n'));
    binding->replacement = binding->args[0];
    return BCJ_OK;
}

#define ARITHMETIC(operation)                                                                                          \
    .kernel = bcj_arithmetic_kernel, .row = bcj_arithmetic_row, .variant = (operation), .can_fail = can_fail,          \
    .nulls_if_lenient = true, .takes_narrow = true
#define BINARY(operation) ARITHMETIC(operation), .takes = "xx", .bind = bind_binary

bcj_status bcj_expr_average(bcj_expr_context *context, const bcj_expr *sum, const bcj_expr *count, bcj_type type,
                            bcj_span span, const bcj_expr **out, bcj_error *err) {
    static const bcj_function average = {.name = "average", ARITHMETIC(BCJ_DIVIDE)};
    const bcj_expr *args[] = {sum, count};
    bcj_binding binding = bcj_binding_start(context, span, err);
    binding.function = &average;
    binding.args = args;
    binding.n_args = 2;
    binding.type = type;
    BCJ_TRY(bcj_bind_call(&binding, "nullifzero", &count, 1, &args[1]));
    return bcj_binding_finish(&binding, out);
}

// clang-format off
static const bcj_function rows[] = {
    {"+", "a + b", "The sum. A date takes days or an interval, and a timestamp an interval. Overflow is an error.",
     .op = BCJ_OP_ADD,
     BINARY(BCJ_ADD), .hint = "CAST to a wider type, or use try_add to get NULL.", .is_cheap = true, .is_infix = true},
    {"-", "a - b", "The difference. That of two dates or timestamps is an interval.",
     .op = BCJ_OP_SUBTRACT,
     BINARY(BCJ_SUBTRACT), .hint = "CAST to a wider type, or use try_subtract to get NULL.", .is_cheap = true,
     .is_infix = true},
    {"*", "a * b", "The product.",
     .op = BCJ_OP_MULTIPLY,
     BINARY(BCJ_MULTIPLY), .hint = "CAST to a wider type, or use try_multiply to get NULL.", .is_cheap = true,
     .is_infix = true},
    {"/", "a / b", "The quotient: a DECIMAL of decimals, else a DOUBLE. Division by zero is an error.",
     .op = BCJ_OP_DIVIDE,
     BINARY(BCJ_DIVIDE), .hint = "Use try_divide to get NULL.", .is_cheap = true, .is_infix = true},
    {"div", "a DIV b", "The quotient's whole part, as a BIGINT.",
     BINARY(BCJ_WHOLE_DIVIDE), .hint = "Divide by nullif(b, 0) to get NULL for zero.", .is_infix = true},
    {"%", "a % b", "The remainder, with the sign of `a`.",
     .aliases = {"mod"}, BINARY(BCJ_REMAINDER), .hint = "Use try_mod to get NULL.", .is_infix = true},
    {"pmod", "pmod(a, b)", "The remainder, not negative if `b` is positive.",
     BINARY(BCJ_MODULO), .hint = "Divide by nullif(b, 0) to get NULL for zero."},
    {"negative", "-a", "The opposite. Also `negative(a)`.",
     .aliases = {"negate"},
     .op = BCJ_OP_NEGATE,
     ARITHMETIC(BCJ_NEGATE), .takes = "x", .bind = bind_sign, .hint = "CAST to a wider type.", .is_cheap = true},
    {"positive", "positive(a)", "`a` itself.",
     .takes = "x", .bind = bind_positive},
    {"abs", "abs(a)", "The magnitude.",
     .op = BCJ_OP_ABS,
     ARITHMETIC(BCJ_ABSOLUTE), .takes = "x", .bind = bind_sign, .hint = "CAST to a wider type.", .is_cheap = true},
    {"try_add", "try_add(a, b)", "`a + b`, or NULL on overflow.",
     BINARY(BCJ_ADD), .nulls_on_failure = true},
    {"try_subtract", "try_subtract(a, b)", "`a - b`, or NULL on overflow.",
     BINARY(BCJ_SUBTRACT), .nulls_on_failure = true},
    {"try_multiply", "try_multiply(a, b)", "`a * b`, or NULL on overflow.",
     BINARY(BCJ_MULTIPLY), .nulls_on_failure = true},
    {"try_divide", "try_divide(a, b)", "`a / b`, or NULL on overflow or division by zero.",
     BINARY(BCJ_DIVIDE), .nulls_on_failure = true},
    {"try_mod", "try_mod(a, b)", "`a % b`, or NULL on division by zero.",
     BINARY(BCJ_REMAINDER), .nulls_on_failure = true},
};
// clang-format on

const bcj_function_rows bcj_arithmetic_functions = {"Arithmetic", rows, BCJ_COUNT(rows)};
