#include "exec/write/turns.h"

#include <time.h>

#define POLL_NANOSECONDS 100000000
#define NANOSECONDS 1000000000

void bcj_turns_start(bcj_turns *turns, const bcj_team *team, const bcj_source *source) {
    *turns = (bcj_turns){team, source->is_ordered && source->placement == BCJ_ORDER_IN_TURNS,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < BCJ_TURN_SIGNALS; i++) turns->reached[i] = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

static bool is_called_on(const bcj_turns *turns) { return turns->spans_ranks && turns->team->rank; }

bool bcj_turns_is_due(const bcj_turns *turns, bcj_worker worker) {
    return is_called_on(turns) ? turns->n_received > worker.morsel : turns->n_ended == worker.morsel;
}

static bcj_status wait_for(bcj_turns *turns, const _Atomic uint64_t *count, uint64_t wanted, bcj_job *job,
                           bcj_error *err) {
    while (*count < wanted) {
        if (bcj_job_is_stopping(job)) return bcj_fail_as(err, BCJ_CANCELLED, "cancelled");
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) / NANOSECONDS;
        until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % NANOSECONDS;
        pthread_mutex_lock(&turns->lock);
        if (*count < wanted) pthread_cond_timedwait(&turns->reached[wanted % BCJ_TURN_SIGNALS], &turns->lock, &until);
        pthread_mutex_unlock(&turns->lock);
    }
    return BCJ_OK;
}

static void advance(bcj_turns *turns, _Atomic uint64_t *count) {
    pthread_mutex_lock(&turns->lock);
    pthread_cond_broadcast(&turns->reached[++*count % BCJ_TURN_SIGNALS]);
    pthread_mutex_unlock(&turns->lock);
}

bcj_status bcj_turns_wait(bcj_turns *turns, bcj_worker worker, bcj_error *err) {
    if (is_called_on(turns)) return wait_for(turns, &turns->n_received, worker.morsel + 1, worker.job, err);
    return wait_for(turns, &turns->n_ended, worker.morsel, worker.job, err);
}

static bcj_status signal_rank(bcj_worker worker, unsigned rank, bcj_error *err) {
    return bcj_job_send(worker.job, rank, BCJ_TURN_LABEL,
                        (bcj_bytes){(const uint8_t *)&worker.morsel, sizeof worker.morsel}, err);
}

bcj_status bcj_turns_pass(bcj_turns *turns, bcj_worker worker, bcj_error *err) {
    if (is_called_on(turns)) return signal_rank(worker, 0, err);
    unsigned n_others = turns->spans_ranks ? turns->team->n_ranks - 1 : 0;
    for (unsigned rank = 1; rank <= n_others; rank++) {
        BCJ_TRY(signal_rank(worker, rank, err));
        BCJ_TRY(wait_for(turns, &turns->n_received, worker.morsel * n_others + rank, worker.job, err));
    }
    advance(turns, &turns->n_ended);
    return BCJ_OK;
}

void bcj_turns_receive(bcj_turns *turns) { advance(turns, &turns->n_received); }
