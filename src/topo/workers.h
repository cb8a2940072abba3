/* The side of a pool that its owner sees: making it, and running tasks while the caller does something else. */
#ifndef BCJ_TOPO_WORKERS_H
#define BCJ_TOPO_WORKERS_H

#include "topo/bell.h"
#include "topo/placement.h"
#include "topo/pool.h"

/* Borrows `machine`, and discovers it when the first thread starts. NULL if there is no memory. */
bcj_pool *bcj_pool_new(bcj_machine *machine, const bcj_allotment *allotment);
void bcj_pool_free(bcj_pool *pool);

typedef void (*bcj_worker_fn)(void *context, unsigned thread);

/* Begins `work` on threads 0 to n - 1, or on none if one cannot be started. The last to end rings `done`, if given,
 * which must outlive the pool. */
BCJ_NODISCARD bcj_status bcj_pool_begin(bcj_pool *pool, unsigned n, bcj_worker_fn work, void *context, bcj_bell *done,
                                        bcj_error *err);
bool bcj_pool_is_idle(const bcj_pool *pool);
void bcj_pool_wait(bcj_pool *pool);

/* Records the CPU that the calling thread is on, for bcj_pool_observed_cpus. Cheap. */
void bcj_pool_observe_cpu(bcj_pool *pool);
bcj_id_set bcj_pool_observed_cpus(const bcj_pool *pool);

/* Starts a thread that takes no signals, which are the program's business and not a library's. */
BCJ_NODISCARD bcj_status bcj_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, bcj_error *err);

#endif
