/* The aggregates that the engine runs. The binder writes SQL's many in terms of these few. */
#ifndef BCJ_EXEC_AGGREGATE_FUNCTION_H
#define BCJ_EXEC_AGGREGATE_FUNCTION_H

#include "expr/expr.h"

/* Rows whose argument is NULL are skipped, unless a comment says otherwise, and so are those whose `by` is. */
typedef enum {
    BCJ_AGGREGATE_COUNT, /* BIGINT; of all rows if there is no argument, each then counting `by` times */
    BCJ_AGGREGATE_SUM,   /* integers to BIGINT, reals to DOUBLE, decimals and intervals to the slot's type */
    BCJ_AGGREGATE_MIN,
    BCJ_AGGREGATE_MAX,
    BCJ_AGGREGATE_ANY,     /* one of the values */
    BCJ_AGGREGATE_ANY_ROW, /* the argument, even if NULL, in the first row that is met */
    BCJ_AGGREGATE_MIN_BY,  /* the argument, even if NULL, where `by` is least */
    BCJ_AGGREGATE_MAX_BY,
    BCJ_AGGREGATE_BIT_AND, /* these three are of BIGINT */
    BCJ_AGGREGATE_BIT_OR,
    BCJ_AGGREGATE_BIT_XOR,
    BCJ_AGGREGATE_PRODUCT, /* of DOUBLE */
    BCJ_AGGREGATE_SQUARES, /* these three are of DOUBLE: the sum of a power of the deviations from the mean */
    BCJ_AGGREGATE_CUBES,
    BCJ_AGGREGATE_FOURTH_POWERS,
    BCJ_AGGREGATE_CO_MOMENT, /* the sum of the products of the argument's deviations and those of `by` */
    /* The rest are holistic: they keep every value. */
    BCJ_AGGREGATE_LIST,        /* in the order of `by`, a row's position, or else as they are met */
    BCJ_AGGREGATE_SORTED_LIST, /* in the order of `by`, a BINARY */
    BCJ_AGGREGATE_SET,         /* each value once, ascending */
    BCJ_AGGREGATE_MODE,        /* the least of the most frequent values; the greatest if `parameter` is true */
    /* These three work on their argument's numbers as reals, and give values of its type. A percentile counts each
     * value `by` times, and its `parameter` is a fraction or a list of them. */
    BCJ_AGGREGATE_PERCENTILE,
    BCJ_AGGREGATE_DISCRETE_PERCENTILE,
    BCJ_AGGREGATE_HISTOGRAM, /* ordered as LIST is, in `parameter` bins */
    BCJ_N_AGGREGATE_KINDS,
} bcj_aggregate_kind;

/* What becomes of a sum that does not fit its type. */
typedef enum { BCJ_SUM_FAILS, BCJ_SUM_IS_NULL, BCJ_SUM_WRAPS } bcj_sum_overflow;

typedef struct bcj_aggregate {
    bcj_aggregate_kind kind;
    const bcj_expr *argument, *by;
    bcj_slot slot;
    const bcj_expr *parameter; /* a literal, or NULL */
    bcj_sum_overflow overflow;
} bcj_aggregate;

const char *bcj_aggregate_name(bcj_aggregate_kind kind);
/* Whether they compute the same, whatever their slots. */
bool bcj_aggregate_equal(const bcj_aggregate *a, const bcj_aggregate *b);
/* Whether its results for parts of a group give that for the whole, as the argument of *total. */
bool bcj_aggregate_decomposes(const bcj_aggregate *aggregate, bcj_aggregate_kind *total);
/* Whether the answer can depend on the order in which rows arrive, other than by rounding. */
bool bcj_aggregate_is_arbitrary(const bcj_aggregate *aggregate);

BCJ_INLINE bool bcj_aggregate_is_holistic(bcj_aggregate_kind kind) { return kind >= BCJ_AGGREGATE_LIST; }

#endif
