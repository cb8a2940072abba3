/* A plan with several readers runs once, into a store, when the first of them is readied. */
#ifndef BCJ_EXEC_SHARED_H
#define BCJ_EXEC_SHARED_H

#include "exec/scheduler.h"

/* A reader's methods, as in exec/methods.h. */
BCJ_NODISCARD bcj_status bcj_shared_next_inputs(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_shared_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err);
void bcj_shared_close(void *state);

/* Forgets the results that were made of a recursion's last level. */
void bcj_shared_results_end_level(bcj_query_state *query);
/* At the query's end. */
void bcj_shared_results_free(bcj_query_state *query);

#endif
