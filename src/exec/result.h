/* The sink at the top of a plan. */
#ifndef BCJ_EXEC_RESULT_H
#define BCJ_EXEC_RESULT_H

#include "exec/stage.h"

/* Collective. Runs the plan into the destination's output or dataset. *n_rows are those that this rank produced. */
BCJ_NODISCARD bcj_status bcj_result_feed(bcj_query_state *query, const bcj_destination *destination, uint64_t *n_rows,
                                         bcj_error *err);

#endif
