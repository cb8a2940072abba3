/* A rank's worker threads, pinned to its cores. They start when first needed, so a tiny job never pays for them. */
#ifndef BCJ_TOPO_POOL_H
#define BCJ_TOPO_POOL_H

#include "base/error.h"

typedef struct bcj_pool bcj_pool;

/* `thread` is below bcj_pool_n_threads, and no two running tasks share one. */
typedef bcj_status (*bcj_task_fn)(void *context, size_t index, unsigned thread, bcj_error *err);

unsigned bcj_pool_n_threads(const bcj_pool *pool);

/* Runs tasks 0 to n - 1, handing them out in order, and waits. After a failure no more start, and the error of the
 * lowest failed index is returned. With a NULL pool or one task, runs on the caller as thread 0. Not re-entrant. */
BCJ_NODISCARD bcj_status bcj_pool_for_each(bcj_pool *pool, size_t n, bcj_task_fn task, void *context, bcj_error *err);

#endif
