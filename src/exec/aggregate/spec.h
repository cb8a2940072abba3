/* What an AGGREGATE node computes. */
#ifndef BCJ_EXEC_AGGREGATE_SPEC_H
#define BCJ_EXEC_AGGREGATE_SPEC_H

#include "exec/slots.h"

/* The planner writes avg, count_if, FILTER, DISTINCT and the like in terms of these. NULL arguments are skipped. */
typedef enum {
    BCJ_AGGREGATE_COUNT, /* BIGINT; of all rows if there is no argument */
    BCJ_AGGREGATE_SUM,   /* integers to BIGINT, reals to DOUBLE, decimals to the slot's type; overflow is an error */
    BCJ_AGGREGATE_MIN,
    BCJ_AGGREGATE_MAX,
    BCJ_AGGREGATE_ANY,    /* one of the values */
    BCJ_AGGREGATE_MIN_BY, /* the argument, even if NULL, where `by` is least */
    BCJ_AGGREGATE_MAX_BY,
    BCJ_AGGREGATE_SQUARES, /* of a DOUBLE: the sum of squared deviations from the mean */
} bcj_aggregate_kind;

typedef struct {
    bcj_aggregate_kind kind;
    const bcj_expr *argument, *by;
    bcj_slot slot;
} bcj_aggregate;

typedef struct {
    bcj_slots key_slots; /* defined by `keys`. With none there is exactly one row. */
    bcj_exprs keys;
    uint32_t n_aggregates;
    const bcj_aggregate *aggregates;
} bcj_aggregation;

#endif
