#ifndef BCJ_PLAN_FIELDS_H
#define BCJ_PLAN_FIELDS_H

#include "exec/node.h"
#include "plan/logical.h"

/* Sets the `uses` of each scan in the lowered plan. */
void bcj_find_used_fields(bcj_planner *p, const bcj_plan *plan);

#endif
