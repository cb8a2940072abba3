/* A plan with several readers runs once, into a store, when the first of them is opened. */
#ifndef BCJ_EXEC_SHARED_H
#define BCJ_EXEC_SHARED_H

#include "exec/stage.h"

/* Collective, with an agreed status. */
BCJ_NODISCARD bcj_status bcj_shared_open(bcj_query_state *query, const bcj_node *reader, bcj_source **out,
                                         bcj_error *err);
/* Forgets the results that were made of a recursion's last level. */
void bcj_shared_results_end_level(bcj_query_state *query);
/* At the query's end. */
void bcj_shared_results_free(bcj_query_state *query);

#endif
