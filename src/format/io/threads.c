#include "format/io/threads.h"

#include <sys/resource.h>

#include "base/units.h"
#include "format/input.h"
#include "topo/workers.h"

#define MIN_WAIT_SECONDS 100e-6 /* shorter sleeps are on locks */
#define FEW_TASKS 16            /* not worth waking the pool for */
#define HELPERS_PER_WAIT 4
#define BYTES_PER_HELPER (4 * BCJ_MIB) /* of the free memory */

static long count_sleeps(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

bcj_io_watch bcj_io_watch_start(void) { return (bcj_io_watch){bcj_now_seconds(), count_sleeps()}; }

bool bcj_io_watch_saw_wait(bcj_io_watch watch) {
    return bcj_now_seconds() - watch.start_seconds >= MIN_WAIT_SECONDS && count_sleeps() != watch.n_sleeps;
}

typedef struct {
    struct crew *crew;
    pthread_t thread;
} helper;

typedef struct crew {
    bcj_task_fn task;
    void *context;
    size_t n_tasks;
    unsigned n_pool_threads, max_helpers;
    _Atomic size_t next_task;

    pthread_mutex_t lock; /* over what follows */
    _Atomic unsigned n_helpers;
    helper helpers[BCJ_MAX_IO_THREADS];
    size_t failed_task;
    bcj_status status;
    bcj_error *err;
} crew;

static void *help(void *argument);

/* A thread that cannot be started only costs time. */
static void add_helpers(crew *c) {
    bcj_error ignored;
    pthread_mutex_lock(&c->lock);
    for (unsigned i = 0; i < HELPERS_PER_WAIT && c->n_helpers < c->max_helpers && c->next_task < c->n_tasks; i++) {
        helper *added = &c->helpers[c->n_helpers];
        added->crew = c;
        if (bcj_thread_start(&added->thread, help, added, &ignored) == BCJ_OK) c->n_helpers++;
        else c->max_helpers = c->n_helpers;
    }
    pthread_mutex_unlock(&c->lock);
}

static void keep_failure(crew *c, size_t task, bcj_status status, const bcj_error *err) {
    c->next_task = c->n_tasks;
    pthread_mutex_lock(&c->lock);
    if (c->status == BCJ_OK || task < c->failed_task) {
        c->failed_task = task;
        c->status = status;
        *c->err = *err;
    }
    pthread_mutex_unlock(&c->lock);
}

static void work(crew *c, unsigned thread) {
    bcj_error err;
    for (size_t task; (task = c->next_task++) < c->n_tasks;) {
        bcj_io_watch watch = bcj_io_watch_start();
        bcj_status st = c->task(c->context, task, thread, &err);
        if (st != BCJ_OK) keep_failure(c, task, st, &err);
        else if (bcj_io_watch_saw_wait(watch)) add_helpers(c);
    }
}

static void *help(void *argument) {
    helper *self = argument;
    work(self->crew, self->crew->n_pool_threads + (unsigned)(self - self->crew->helpers));
    return NULL;
}

static bcj_status work_in_pool(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)index, (void)err;
    work(context, thread);
    return BCJ_OK;
}

bcj_status bcj_io_for_each(const bcj_team *team, size_t n, bcj_task_fn task, void *context, bcj_error *err) {
    size_t max_helpers = BCJ_MIN(bcj_budget_left(team->budget) / BYTES_PER_HELPER, BCJ_MAX_IO_THREADS);
    max_helpers = BCJ_MIN(max_helpers, bcj_descriptor_allowance());
    crew c = {
        task,      context, n, bcj_pool_n_threads(team->pool), (unsigned)max_helpers, .lock = PTHREAD_MUTEX_INITIALIZER,
        .err = err};
    bcj_status st =
        bcj_pool_for_each(team->pool, BCJ_MIN(bcj_divide_up(n, FEW_TASKS), c.n_pool_threads), work_in_pool, &c, err);
    /* A helper is counted before the one that started it ends, so none is missed. */
    for (unsigned i = 0; i < c.n_helpers; i++) pthread_join(c.helpers[i].thread, NULL);
    return st == BCJ_OK ? c.status : st;
}
