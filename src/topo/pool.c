#include "topo/workers.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

/* Not the default, which is only 2 MiB under the `ulimit -s unlimited` of most clusters. */
#define STACK_BYTES (8 * BCJ_MIB)
#define LONG_SLEEP_SECONDS 3600

typedef struct {
    bcj_bell go; /* rung once for each piece of work, and once to quit */
    bcj_pool *pool;
    pthread_t thread;
    bcj_id_set cpus;
} worker;

struct bcj_pool {
    bcj_bell idle;
    bcj_machine *machine;
    bcj_allotment allotment;
    _Atomic uint64_t observed_cpus[BCJ_MAX_IDS / 64];
    bcj_worker_fn work; /* NULL: quit */
    void *context;
    bcj_bell *done;
    _Atomic unsigned n_busy;
    unsigned n_started;
    worker workers[];
};

bcj_status bcj_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, bcj_error *err) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL}; /* blocked, they would bypass crash handlers */
    sigset_t blocked, callers;
    sigfillset(&blocked);
    for (size_t i = 0; i < BCJ_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    int failure = pthread_create(thread, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
    if (!failure) return BCJ_OK;
    bcj_status st = bcj_fail_errno(err, failure, "cannot start a thread");
    bcj_error_hint(err, "Run fewer --threads.");
    return st;
}

static void *serve(void *argument) {
    worker *self = argument;
    bcj_pool *pool = self->pool;
    for (uint32_t n_served = 0;; n_served++) {
        while (bcj_bell_count(&self->go) == n_served) bcj_bell_sleep(&self->go, n_served, LONG_SLEEP_SECONDS);
        if (!pool->work) return NULL;
        bcj_bell *done = pool->done;
        bcj_pool_observe_cpu(pool);
        pool->work(pool->context, (unsigned)(self - pool->workers));
        if (atomic_fetch_sub(&pool->n_busy, 1) > 1) continue;
        if (done) bcj_bell_ring(done);
        bcj_bell_ring(&pool->idle);
    }
}

bcj_pool *bcj_pool_new(bcj_machine *machine, const bcj_allotment *allotment) {
    size_t size_bytes = sizeof(bcj_pool) + allotment->n_threads * sizeof(worker);
    bcj_pool *pool = aligned_alloc(_Alignof(bcj_pool), size_bytes);
    if (!pool) return NULL;
    memset(pool, 0, size_bytes);
    pool->machine = machine;
    pool->allotment = *allotment;
    return pool;
}

void bcj_pool_free(bcj_pool *pool) {
    if (!pool) return;
    pool->work = NULL;
    for (unsigned i = 0; i < pool->n_started; i++) bcj_bell_ring(&pool->workers[i].go);
    for (unsigned i = 0; i < pool->n_started; i++) pthread_join(pool->workers[i].thread, NULL);
    free(pool);
}

unsigned bcj_pool_n_threads(const bcj_pool *pool) { return pool ? pool->allotment.n_threads : 1; }

static bcj_status start_threads(bcj_pool *pool, unsigned n, bcj_error *err) {
    for (; pool->n_started < n; pool->n_started++) {
        worker *next = &pool->workers[pool->n_started];
        next->pool = pool;
        BCJ_TRY(bcj_machine_discover(pool->machine, err));
        BCJ_TRY(bcj_thread_start(&next->thread, serve, next, err));
        next->cpus = bcj_place_thread(pool->machine, &pool->allotment, pool->n_started);
        bcj_machine_bind_thread(pool->machine, next->thread, &next->cpus);
    }
    return BCJ_OK;
}

bcj_status bcj_pool_begin(bcj_pool *pool, unsigned n, bcj_worker_fn work, void *context, bcj_bell *done,
                          bcj_error *err) {
    assert(n <= pool->allotment.n_threads && bcj_pool_is_idle(pool));
    BCJ_TRY(start_threads(pool, n, err));
    pool->work = work;
    pool->context = context;
    pool->done = done;
    atomic_store(&pool->n_busy, n);
    /* A woken worker may take the caller's CPU at once, so the one that shares it is woken last. */
    unsigned here = (unsigned)sched_getcpu() % BCJ_MAX_IDS, neighbour = 0;
    for (unsigned i = 0; i < n; i++)
        if (bcj_id_set_has(&pool->workers[i].cpus, here)) neighbour = i;
    for (unsigned i = 1; i <= n; i++) bcj_bell_ring(&pool->workers[(neighbour + i) % n].go);
    return BCJ_OK;
}

bool bcj_pool_is_idle(const bcj_pool *pool) { return atomic_load(&pool->n_busy) == 0; }

void bcj_pool_wait(bcj_pool *pool) {
    for (uint32_t count; count = bcj_bell_count(&pool->idle), !bcj_pool_is_idle(pool);)
        bcj_bell_sleep(&pool->idle, count, LONG_SLEEP_SECONDS);
}

void bcj_pool_observe_cpu(bcj_pool *pool) {
    unsigned cpu = (unsigned)sched_getcpu();
    if (cpu >= BCJ_MAX_IDS) return;
    uint64_t bit = UINT64_C(1) << cpu % 64;
    if (!(atomic_load(&pool->observed_cpus[cpu / 64]) & bit)) atomic_fetch_or(&pool->observed_cpus[cpu / 64], bit);
}

bcj_id_set bcj_pool_observed_cpus(const bcj_pool *pool) {
    bcj_id_set cpus;
    for (size_t i = 0; i < BCJ_COUNT(cpus.words); i++) cpus.words[i] = atomic_load(&pool->observed_cpus[i]);
    return cpus;
}

typedef struct {
    bcj_task_fn task;
    void *context;
    size_t n;
    _Atomic size_t next;
    pthread_mutex_t lock; /* over what follows */
    size_t failed_index;
    bcj_status status;
    bcj_error *err;
} task_list;

static void run_tasks(void *context, unsigned thread) {
    task_list *list = context;
    for (size_t index; (index = atomic_fetch_add(&list->next, 1)) < list->n;) {
        bcj_error err;
        bcj_status st = list->task(list->context, index, thread, &err);
        if (st == BCJ_OK) continue;
        atomic_store(&list->next, list->n);
        pthread_mutex_lock(&list->lock);
        if (index < list->failed_index) {
            list->failed_index = index;
            list->status = st;
            *list->err = err;
        }
        pthread_mutex_unlock(&list->lock);
    }
}

bcj_status bcj_pool_for_each(bcj_pool *pool, size_t n, bcj_task_fn task, void *context, bcj_error *err) {
    unsigned n_threads = (unsigned)BCJ_MIN(n, bcj_pool_n_threads(pool));
    if (n_threads <= 1) {
        for (size_t index = 0; index < n; index++) BCJ_TRY(task(context, index, 0, err));
        return BCJ_OK;
    }
    task_list list = {task, context, n, 0, PTHREAD_MUTEX_INITIALIZER, SIZE_MAX, BCJ_OK, err};
    BCJ_TRY(bcj_pool_begin(pool, n_threads, run_tasks, &list, NULL, err));
    bcj_pool_wait(pool);
    return list.status;
}
