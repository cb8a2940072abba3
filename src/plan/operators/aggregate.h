/* What the AGGREGATE and WINDOW operators share. */
#ifndef BCJ_PLAN_OPERATORS_AGGREGATE_H
#define BCJ_PLAN_OPERATORS_AGGREGATE_H

#include "plan/logical.h"

/* Both leave out the slot. */
void bcj_visit_aggregate_call(bcj_visitor *v, bcj_aggregate *function);
void bcj_print_aggregate_call(const bcj_printer *pr, const bcj_aggregate *function);

#endif
