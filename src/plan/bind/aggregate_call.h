/* One call of an aggregate function, as its row of the table in aggregate.c binds it: to the groups of a GROUP BY, or
 * to the frames of a window. */
#ifndef BCJ_PLAN_BIND_AGGREGATE_CALL_H
#define BCJ_PLAN_BIND_AGGREGATE_CALL_H

#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    const bcj_term *term;
    bcj_span span;
    bcj_grouping *grouping;    /* either this */
    bcj_framing *framing;      /* or this */
    bcj_exprs args;            /* NULL in the rows that FILTER rejects, unless they are constant options */
    const bcj_expr *filter;    /* or NULL */
    uint32_t distinct_list;    /* 0, or 1 + the place of the arguments among those of DISTINCT calls */
    const bcj_sort_key *order; /* WITHIN GROUP's keys, as many as the term has */
} bcj_aggregate_call;

typedef const bcj_expr *bcj_aggregate_binder(const bcj_aggregate_call *call, int variant);

#define BCJ_APPLY(call, name, ...) BCJ_CALL((call)->p, (call)->span, name, __VA_ARGS__)

/* aggregate.c */
/* The slot with the function's result. */
const bcj_expr *bcj_request(const bcj_aggregate_call *call, bcj_aggregate function, bcj_type type);
/* Each row's position, NULL where FILTER rejects it. A window's rows come in order, and need none: then it is NULL. */
const bcj_expr *bcj_call_position(const bcj_aggregate_call *call);
const bcj_expr *bcj_count_of(const bcj_aggregate_call *call, const bcj_expr *value);
/* NULL unless the count is above `least`, by which it is lessened. */
const bcj_expr *bcj_per_count(const bcj_aggregate_call *call, const bcj_expr *total, const bcj_expr *count, int least);
const bcj_expr *bcj_average_of_reals(const bcj_aggregate_call *call, const bcj_expr *value);
bcj_aggregate_binder bcj_bind_average;
/* An interval with all the units of its kind, which a value between two others needs. Any other value as it is. */
const bcj_expr *bcj_with_all_units(const bcj_aggregate_call *call, const bcj_expr *value);
/* Argument `index`, which must be a number or text, as a DOUBLE. */
const bcj_expr *bcj_real_argument(const bcj_aggregate_call *call, uint32_t index);
/* Argument `index`, which must be a constant of that kind and not NULL, as a literal. `what` names it. */
const bcj_expr *bcj_constant_argument(const bcj_aggregate_call *call, uint32_t index, bcj_kind kind, const char *what);

/* aggregate_statistics.c */
enum { BCJ_OF_SAMPLE = 1, BCJ_ROOT = 2 };
enum {
    BCJ_REGR_COUNT,
    BCJ_REGR_AVGX,
    BCJ_REGR_AVGY,
    BCJ_REGR_SXX,
    BCJ_REGR_SYY,
    BCJ_REGR_SXY,
    BCJ_REGR_SLOPE,
    BCJ_REGR_INTERCEPT,
    BCJ_REGR_R2,
    BCJ_CORR,
    BCJ_COVAR_POP,
    BCJ_COVAR_SAMP
};
bcj_aggregate_binder bcj_bind_spread, bcj_bind_shape, bcj_bind_regression;

/* aggregate_holistic.c */
enum { BCJ_PERCENTILE, BCJ_MEDIAN, BCJ_PERCENTILE_CONT, BCJ_PERCENTILE_DISC, BCJ_PERCENTILE_APPROX };
bcj_aggregate_binder bcj_bind_collect, bcj_bind_listagg, bcj_bind_mode, bcj_bind_percentile, bcj_bind_histogram;

#endif
