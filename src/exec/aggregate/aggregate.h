/* The methods of an AGGREGATE node, as in exec/methods.h. */
#ifndef BCJ_EXEC_AGGREGATE_AGGREGATE_H
#define BCJ_EXEC_AGGREGATE_AGGREGATE_H

#include "exec/scheduler.h"

BCJ_NODISCARD bcj_status bcj_aggregate_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_aggregate_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err);
void bcj_aggregate_close(void *state);

#endif
