/* Many small requests to a file system, such as a listing's. On a cluster each waits for a server, so they are worth
 * far more threads than there are cores; from a warm cache they are not. */
#ifndef BCJ_FORMAT_IO_THREADS_H
#define BCJ_FORMAT_IO_THREADS_H

#include "topo/team.h"

/* The most threads that one piece of work adds to the rank's own. */
#define BCJ_MAX_IO_THREADS 64

/* Tells whether the calling thread had to wait for a device or a server between two calls. */
typedef struct {
    double start_seconds;
    long n_sleeps;
} bcj_io_watch;

bcj_io_watch bcj_io_watch_start(void);
bool bcj_io_watch_saw_wait(bcj_io_watch watch);

/* As bcj_pool_for_each, but adds threads while tasks wait. A task's `thread` is below bcj_io_n_threads. */
BCJ_NODISCARD bcj_status bcj_io_for_each(const bcj_team *team, size_t n, bcj_task_fn task, void *context,
                                         bcj_error *err);
BCJ_INLINE unsigned bcj_io_n_threads(const bcj_team *team) {
    return bcj_pool_n_threads(team->pool) + BCJ_MAX_IO_THREADS;
}

#endif
