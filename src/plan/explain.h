/* How one line of EXPLAIN is being printed. */
#ifndef BCJ_PLAN_EXPLAIN_H
#define BCJ_PLAN_EXPLAIN_H

#include "plan/planner.h"

struct bcj_printer {
    const bcj_field *slots;
    bcj_explain_mode mode;
    const bcj_node *physical; /* NULL in a logical plan */
    bcj_buffer *out;
};

/* The operator that ran, or else the one that is planned. */
const char *bcj_printed_join_name(const bcj_printer *pr);
bool bcj_printed_join_is(const bcj_printer *pr, bcj_strategy strategy);

#endif
