/* Following a join's key down a pruned plan. */
#ifndef BCJ_PLAN_REWRITE_TRACE_H
#define BCJ_PLAN_REWRITE_TRACE_H

#include "plan/planner.h"

/* Whether it may be computed on rows that have yet to pass the nodes above. */
bool bcj_can_filter_by(const bcj_expr *key);
/* The key as the node's child has it, or NULL. The child has every value that the node has, and dropping its rows with
 * a value drops just the node's rows with that value. */
const bcj_expr *bcj_trace_key(bcj_planner *p, const bcj_logical *node, uint32_t child, const bcj_expr *key);
/* Whether the side's rows without a match have no effect. */
bool bcj_drops_unmatched(const bcj_logical *join, uint32_t side);
/* The leaf that the node is, or filters; or NULL. */
bcj_logical *bcj_filtered_leaf(bcj_logical *node);
/* The table's column that one of the scan's slots is. */
uint32_t bcj_column_scanned(const bcj_logical *scan, const bcj_expr *slot);

#endif
