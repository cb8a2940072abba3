/* Variance, correlation and their kin, from counts and sums of deviations. */
#include "plan/bind/aggregate_call.h"

static const bcj_expr *moment(const bcj_aggregate_call *call, bcj_aggregate_kind kind, const bcj_expr *value,
                              const bcj_expr *other) {
    return bcj_request(call, (bcj_aggregate){kind, value, .by = other}, bcj_type_of(BCJ_DOUBLE));
}

static const bcj_expr *real(const bcj_aggregate_call *call, double value) {
    return bcj_expr_literal(call->p->arena, bcj_type_of(BCJ_DOUBLE), (bcj_value){.real = value});
}

/* NULL for a divisor of 0. */
static const bcj_expr *quotient(const bcj_aggregate_call *call, const bcj_expr *a, const bcj_expr *b) {
    return BCJ_APPLY(call, "try_divide", a, b);
}

const bcj_expr *bcj_bind_spread(const bcj_aggregate_call *call, int variant) {
    const bcj_expr *value = bcj_real_argument(call, 0), *squares = moment(call, BCJ_AGGREGATE_SQUARES, value, NULL);
    const bcj_expr *variance = bcj_per_count(call, squares, bcj_count_of(call, value), variant & BCJ_OF_SAMPLE);
    return variant & BCJ_ROOT ? BCJ_APPLY(call, "sqrt", variance) : variance;
}

const bcj_expr *bcj_bind_shape(const bcj_aggregate_call *call, int kind) {
    const bcj_expr *value = bcj_real_argument(call, 0), *count = bcj_count_of(call, value);
    const bcj_expr *squares = moment(call, BCJ_AGGREGATE_SQUARES, value, NULL);
    const bcj_expr *powers = moment(call, (bcj_aggregate_kind)kind, value, NULL);
    const bcj_expr *squared = BCJ_APPLY(call, "*", squares, squares);
    if (kind == BCJ_AGGREGATE_FOURTH_POWERS)
        return BCJ_APPLY(call, "-", quotient(call, BCJ_APPLY(call, "*", count, powers), squared), real(call, 3));
    return quotient(call, BCJ_APPLY(call, "*", BCJ_APPLY(call, "sqrt", count), powers),
                    BCJ_APPLY(call, "sqrt", BCJ_APPLY(call, "*", squared, squares)));
}

/* Of the rows in which neither value is NULL. */
typedef struct {
    const bcj_aggregate_call *call;
    const bcj_expr *y, *x;
} pairs;

static const bcj_expr *squares_of(const pairs *of, const bcj_expr *value) {
    return moment(of->call, BCJ_AGGREGATE_SQUARES, value, NULL);
}

static const bcj_expr *products_of(const pairs *of) { return moment(of->call, BCJ_AGGREGATE_CO_MOMENT, of->y, of->x); }

static const bcj_expr *slope_of(const pairs *of) { return quotient(of->call, products_of(of), squares_of(of, of->x)); }

static const bcj_expr *correlation_of(const pairs *of) {
    const bcj_expr *both = BCJ_APPLY(of->call, "*", squares_of(of, of->y), squares_of(of, of->x));
    return quotient(of->call, products_of(of), BCJ_APPLY(of->call, "sqrt", both));
}

static const bcj_expr *fit_of(const pairs *of) {
    const bcj_aggregate_call *call = of->call;
    const bcj_expr *zero = real(call, 0), *correlation = correlation_of(of);
    return BCJ_APPLY(call, "case", BCJ_APPLY(call, "=", squares_of(of, of->x), zero), bcj_null(call->p, zero->type),
                     BCJ_APPLY(call, "=", squares_of(of, of->y), zero), real(call, 1),
                     BCJ_APPLY(call, "*", correlation, correlation));
}

/* As avg() gives it, so that of decimals is a decimal. */
static const bcj_expr *average_of(const bcj_aggregate_call *call, uint32_t index) {
    const bcj_expr *is_paired = BCJ_APPLY(call, "isnotnull", call->args.items[!index]);
    bcj_aggregate_call one = *call;
    one.args = BCJ_EXPRS(BCJ_APPLY(call, "case", is_paired, call->args.items[index]));
    return bcj_bind_average(&one, false);
}

const bcj_expr *bcj_bind_regression(const bcj_aggregate_call *call, int variant) {
    const bcj_expr *y = bcj_real_argument(call, 0), *x = bcj_real_argument(call, 1);
    pairs of = {call, BCJ_APPLY(call, "case", BCJ_APPLY(call, "isnotnull", x), y),
                BCJ_APPLY(call, "case", BCJ_APPLY(call, "isnotnull", y), x)};
    switch (variant) {
    case BCJ_REGR_COUNT: return bcj_count_of(call, of.x);
    case BCJ_REGR_AVGX: return average_of(call, 1);
    case BCJ_REGR_AVGY: return average_of(call, 0);
    case BCJ_REGR_SXX: return squares_of(&of, of.x);
    case BCJ_REGR_SYY: return squares_of(&of, of.y);
    case BCJ_REGR_SXY: return products_of(&of);
    case BCJ_REGR_SLOPE: return slope_of(&of);
    case BCJ_REGR_INTERCEPT:
        y = bcj_average_of_reals(call, of.y);
        x = bcj_average_of_reals(call, of.x);
        return BCJ_APPLY(call, "-", y, BCJ_APPLY(call, "*", slope_of(&of), x));
    case BCJ_REGR_R2: return fit_of(&of);
    case BCJ_CORR: return correlation_of(&of);
    default: x = products_of(&of); return bcj_per_count(call, x, bcj_count_of(call, of.x), variant == BCJ_COVAR_SAMP);
    }
}
