#ifndef BCJ_EXEC_WINDOW_WINDOW_H
#define BCJ_EXEC_WINDOW_WINDOW_H

#include "exec/stage.h"

/* As bcj_aggregate_open, for a WINDOW node. */
BCJ_NODISCARD bcj_status bcj_window_open(bcj_query_state *query, const bcj_node *node, bcj_source **out,
                                         bcj_error *err);

#endif
