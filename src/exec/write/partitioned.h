/* The sink that writes an output with partitions. */
#ifndef BCJ_EXEC_WRITE_PARTITIONED_H
#define BCJ_EXEC_WRITE_PARTITIONED_H

#include "exec/stage.h"

/* Collective. As bcj_result_feed. */
BCJ_NODISCARD bcj_status bcj_write_partitioned(bcj_query_state *query, bcj_output *output, uint64_t *n_rows,
                                               bcj_error *err);

#endif
