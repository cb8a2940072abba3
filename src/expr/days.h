/* A flat column of dates, or of timestamps whose times of day do not matter, as codes into the range of days that it
 * has shown. What is computed from it can then be computed once a day. */
#ifndef BCJ_EXPR_DAYS_H
#define BCJ_EXPR_DAYS_H

#include "expr/expr.h"

/* Start one as zeros. */
typedef struct {
    bcj_dictionary dictionary; /* a value on each of some consecutive days. Its id changes as it grows. */
    int32_t first;
} bcj_days;

/* How often `expr` takes the date of its one slot, which is a timestamp; 0 if it uses that in any other way too. */
uint32_t bcj_count_date_uses(const bcj_expr *expr);

/* The dates of timestamps, in the zone of their type. */
void bcj_dates_of(bcj_type type, const int64_t *ticks, size_t n, int32_t *out);

/* Returns `column` itself if its days are too far apart, and must then not be called again. Both arenas are guarded. */
bcj_vector bcj_days_code(bcj_days *days, bcj_type type, bcj_vector column, size_t n, bcj_arena *scratch,
                         bcj_arena *lasting);

#endif
