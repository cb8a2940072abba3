#include "exec/aggregate/function.h"

const char *bcj_aggregate_name(bcj_aggregate_kind kind) {
    static const char *const names[BCJ_N_AGGREGATE_KINDS] = {
        [BCJ_AGGREGATE_COUNT] = "count",
        [BCJ_AGGREGATE_SUM] = "sum",
        [BCJ_AGGREGATE_MIN] = "min",
        [BCJ_AGGREGATE_MAX] = "max",
        [BCJ_AGGREGATE_ANY] = "any_value",
        [BCJ_AGGREGATE_ANY_ROW] = "any_row",
        [BCJ_AGGREGATE_MIN_BY] = "min_by",
        [BCJ_AGGREGATE_MAX_BY] = "max_by",
        [BCJ_AGGREGATE_BIT_AND] = "bit_and",
        [BCJ_AGGREGATE_BIT_OR] = "bit_or",
        [BCJ_AGGREGATE_BIT_XOR] = "bit_xor",
        [BCJ_AGGREGATE_PRODUCT] = "product",
        [BCJ_AGGREGATE_SQUARES] = "squares",
        [BCJ_AGGREGATE_CUBES] = "cubes",
        [BCJ_AGGREGATE_FOURTH_POWERS] = "fourth_powers",
        [BCJ_AGGREGATE_CO_MOMENT] = "co_moment",
        [BCJ_AGGREGATE_LIST] = "collect_list",
        [BCJ_AGGREGATE_SORTED_LIST] = "sorted_list",
        [BCJ_AGGREGATE_SET] = "collect_set",
        [BCJ_AGGREGATE_MODE] = "mode",
        [BCJ_AGGREGATE_PERCENTILE] = "percentile",
        [BCJ_AGGREGATE_DISCRETE_PERCENTILE] = "percentile_disc",
        [BCJ_AGGREGATE_HISTOGRAM] = "histogram_numeric",
    };
    return names[kind];
}

static bool same_or_absent(const bcj_expr *a, const bcj_expr *b) { return a && b ? bcj_expr_equal(a, b) : a == b; }

bool bcj_aggregate_equal(const bcj_aggregate *a, const bcj_aggregate *b) {
    return a->kind == b->kind && a->overflow == b->overflow && same_or_absent(a->argument, b->argument) &&
           same_or_absent(a->by, b->by) && same_or_absent(a->parameter, b->parameter);
}

bool bcj_aggregate_decomposes(const bcj_aggregate *aggregate, bcj_aggregate_kind *total) {
    *total = aggregate->kind == BCJ_AGGREGATE_COUNT ? BCJ_AGGREGATE_SUM : aggregate->kind;
    /* A part that is NULL because it overflowed would be skipped. */
    return aggregate->kind <= BCJ_AGGREGATE_PRODUCT && !aggregate->by && aggregate->overflow != BCJ_SUM_IS_NULL;
}

bool bcj_aggregate_is_arbitrary(const bcj_aggregate *aggregate) {
    switch (aggregate->kind) {
    case BCJ_AGGREGATE_ANY:
    case BCJ_AGGREGATE_ANY_ROW:
    case BCJ_AGGREGATE_MIN_BY:
    case BCJ_AGGREGATE_MAX_BY:
    case BCJ_AGGREGATE_LIST:
    case BCJ_AGGREGATE_SORTED_LIST:
    case BCJ_AGGREGATE_HISTOGRAM: return true;
    default: return false;
    }
}
