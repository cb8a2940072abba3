/* The methods of a WINDOW node, as in exec/methods.h. */
#ifndef BCJ_EXEC_WINDOW_WINDOW_H
#define BCJ_EXEC_WINDOW_WINDOW_H

#include "exec/scheduler.h"

BCJ_NODISCARD bcj_status bcj_window_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_window_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err);
void bcj_window_close(void *state);

#endif
