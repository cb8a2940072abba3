/* Binding window functions. Each joins a WINDOW node on top of the scope's input that has its partition and order, or
 * adds one there. */
#ifndef BCJ_PLAN_BIND_WINDOW_H
#define BCJ_PLAN_BIND_WINDOW_H

#include "plan/bind/grouping.h"

/* Whether the function is meaningless without OVER, as rank() is. */
bool bcj_is_window_name(const char *name);
/* A call with OVER, or of such a function. */
const bcj_expr *bcj_bind_window(bcj_planner *p, const bcj_scope *scope, const bcj_term *call);

/* Numbers the rows of each partition of *input from 1, as an INT. With no keys their order is any. */
const bcj_expr *bcj_row_number_over(bcj_planner *p, bcj_logical **input, bcj_exprs partition, const bcj_sort_key *keys,
                                    uint32_t n_keys);

/* For aggregates with OVER. Each returns the slot with the result. */
const bcj_expr *bcj_request_over_frames(bcj_planner *p, bcj_framing *framing, bcj_aggregate function, bcj_type type);
const bcj_expr *bcj_request_nth(bcj_planner *p, bcj_framing *framing, const bcj_expr *value, int64_t nth,
                                bool ignores_nulls);

#endif
