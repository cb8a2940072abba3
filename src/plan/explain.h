/* How one line of EXPLAIN is being printed. */
#ifndef BCJ_PLAN_EXPLAIN_H
#define BCJ_PLAN_EXPLAIN_H

#include "plan/planner.h"

struct bcj_printer {
    const bcj_field *slots;
    bcj_explain_mode mode;
    const bcj_node *physical; /* NULL in a logical plan */
    bcj_buffer *out;
    const bcj_profile *profile; /* for ANALYZE */
};

/* What the join measured, under ANALYZE and if it ran; or NULL. */
const bcj_join_stats *bcj_printed_join_stats(const bcj_printer *pr);
/* What ran, or else what is planned. */
bcj_strategy bcj_printed_join_strategy(const bcj_printer *pr);
bool bcj_printed_join_builds_left(const bcj_printer *pr);

BCJ_INLINE bool bcj_printed_join_is(const bcj_printer *pr, bcj_strategy strategy) {
    return bcj_printed_join_strategy(pr) == strategy;
}

#endif
