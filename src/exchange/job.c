/* A job ends with two votes, during which every rank keeps serving the others. A rank casts the first when its workers
 * have ended and all it has sent has been taken up; once that vote is complete, nothing new can be sent. It casts the
 * second, the real one, when it has also delivered all it has taken up, and its workers have unpacked that. */
#include "exchange/job.h"

#include "base/units.h"
#include "exchange/morsels.h"
#include "exchange/post.h"

#define TICK_SECONDS 0.2
#define QUIET_SLEEP_SECONDS 3e-3 /* when only notes can come */

struct bcj_job {
    bcj_cluster *cluster;
    const bcj_job_spec *spec;
    bool runs_on_caller;
    double next_tick_seconds;
    bcj_morsels morsels;
    bcj_post post;
    bcj_notes notes;
    bool has_spread_stop, may_speak;

    _Atomic unsigned n_producing; /* workers that may still send */
    _Atomic bool is_stopping, is_cancelled;
    pthread_mutex_t lock; /* over what follows */
    bcj_status status;
    bcj_error error;
};

void bcj_job_stop(bcj_job *job) {
    if (atomic_exchange(&job->is_stopping, true)) return;
    bcj_morsels_close(&job->morsels);
    bcj_bell_ring(job->cluster->wire.bell);
}

static void cancel(bcj_job *job) {
    atomic_store(&job->is_cancelled, true);
    bcj_job_stop(job);
    bcj_post_cancel(&job->post);
}

/* Keeps the first failure that is a cause rather than a consequence. */
static void record(bcj_job *job, bcj_status status, const bcj_error *err) {
    if (status == BCJ_OK) return;
    pthread_mutex_lock(&job->lock);
    if (job->status == BCJ_OK || (job->status == BCJ_CANCELLED && status != BCJ_CANCELLED)) {
        job->status = status;
        job->error = *err;
    }
    pthread_mutex_unlock(&job->lock);
    cancel(job);
}

/* The calling thread's duties, MPI aside. */
static void attend(bcj_job *job) {
    bcj_error err;
    record(job, bcj_cluster_check_interrupt(job->cluster, &err), &err);
    if (!job->spec->tick || atomic_load(&job->is_cancelled) || bcj_now_seconds() < job->next_tick_seconds) return;
    job->next_tick_seconds = bcj_now_seconds() + TICK_SECONDS;
    record(job, job->spec->tick(job->spec->context, bcj_morsels_fraction_taken(&job->morsels), &err), &err);
}

bool bcj_job_is_stopping(bcj_job *job) {
    if (job->runs_on_caller) attend(job);
    return atomic_load_explicit(&job->is_stopping, memory_order_relaxed);
}

bool bcj_job_next(bcj_job *job, uint64_t *morsel) {
    bcj_pool_observe_cpu(job->cluster->team.pool);
    return !bcj_job_is_stopping(job) && bcj_morsels_next(&job->morsels, morsel);
}

void bcj_job_foresee(bcj_job *job, bcj_morsel_range out[2]) { bcj_morsels_foresee(&job->morsels, out); }

bcj_status bcj_job_send(bcj_job *job, unsigned to, uint64_t label, bcj_bytes message, bcj_error *err) {
    assert(job->spec->receive);
    return bcj_post_send(&job->post, 0, to, label, message, err);
}

bcj_status bcj_job_send_to_workers(bcj_job *job, unsigned thread, unsigned to, bcj_bytes message, bcj_error *err) {
    assert(job->spec->unpacker.unpack);
    return bcj_post_send(&job->post, thread, to, 0, message, err);
}

bcj_status bcj_job_unpack_arrivals(bcj_job *job, unsigned thread, bcj_error *err) {
    return job->post.has_arrivals ? bcj_post_unpack(&job->post, thread, false, err) : BCJ_OK;
}

static void work(void *context, unsigned thread) {
    bcj_job *job = context;
    const bcj_unpacker *unpacker = &job->spec->unpacker;
    bcj_error err;
    if (thread < job->morsels.n_workers) record(job, job->spec->work(job->spec->context, job, thread, &err), &err);
    if (!unpacker->unpack) return;
    if (--job->n_producing == 0) bcj_bell_ring(job->cluster->wire.bell);
    record(job, bcj_post_unpack(&job->post, thread, true, &err), &err);
    if (!job->is_cancelled) record(job, unpacker->end(unpacker->context, thread, &err), &err);
}

static void start_workers(bcj_job *job) {
    bcj_cluster *cluster = job->cluster;
    bcj_error err;
    job->n_producing = job->spec->unpacker.unpack ? bcj_pool_n_threads(cluster->team.pool) : job->morsels.n_workers;
    record(job, bcj_pool_begin(cluster->team.pool, job->n_producing, work, job, cluster->wire.bell, &err), &err);
}

static void run_alone(bcj_job *job) {
    bcj_bell *bell = job->cluster->wire.bell;
    job->runs_on_caller = job->morsels.n_workers <= 1;
    if (!job->runs_on_caller) start_workers(job);
    else if (job->morsels.n_workers) work(job, 0);
    for (uint32_t count; count = bcj_bell_count(bell), !bcj_pool_is_idle(job->cluster->team.pool); attend(job))
        bcj_bell_sleep(bell, count, TICK_SECONDS);
}

/* Through the driver, so that a failure on every rank costs a note per rank and not one per pair. */
static void spread_stop(bcj_job *job) {
    const bcj_team *team = &job->cluster->team;
    if (job->has_spread_stop || !job->may_speak || !atomic_load(&job->is_stopping)) return;
    job->has_spread_stop = true;
    bcj_note note = {.kind = atomic_load(&job->is_cancelled) ? BCJ_NOTE_FAIL : BCJ_NOTE_STOP};
    if (team->rank != 0) bcj_notes_send(&job->notes, 0, note);
    for (unsigned rank = 1; team->rank == 0 && rank < team->n_ranks; rank++) bcj_notes_send(&job->notes, rank, note);
}

static bool read_notes(bcj_job *job) {
    bool progressed = false;
    bcj_note note;
    for (unsigned from; bcj_notes_take(&job->notes, &note, &from); progressed = true) {
        if (note.kind == BCJ_NOTE_ASK) bcj_morsels_answer(&job->morsels, &job->notes, from, note);
        else if (note.kind == BCJ_NOTE_GRANT) bcj_morsels_accept(&job->morsels, note);
        else if (note.kind == BCJ_NOTE_STOP) bcj_job_stop(job);
        else cancel(job);
        job->has_spread_stop |= note.kind >= BCJ_NOTE_STOP && job->cluster->team.rank != 0;
    }
    return progressed;
}

/* Serves until `vote` is complete or, without one, until this rank has nothing left to do or to wait for. */
static bcj_status serve(bcj_job *job, bcj_vote *vote, bcj_error *err) {
    bcj_cluster *cluster = job->cluster;
    for (bcj_pace pace = bcj_pace_begin(&cluster->wire);;) {
        BCJ_TRY(bcj_wire_check(&cluster->wire, err));
        bool is_idle = bcj_pool_is_idle(cluster->team.pool) || (job->may_speak && job->n_producing == 0);
        bool progressed = read_notes(job);
        if (is_idle) bcj_morsels_close(&job->morsels);
        bool is_asking = bcj_morsels_fetch(&job->morsels, &job->notes);
        record(job, bcj_post_advance(&job->post, &progressed, err), err);
        if (job->may_speak) attend(job);
        spread_stop(job);
        if (!job->may_speak && !vote && bcj_post_is_quiet(&job->post)) bcj_post_close_inbox(&job->post);
        if (vote ? bcj_wire_test(&cluster->wire, &vote->request)
                 : is_idle && !is_asking && bcj_post_is_quiet(&job->post) && bcj_notes_are_delivered(&job->notes))
            return BCJ_OK;
        bool expects_little = !is_idle && !is_asking && !job->spec->receive && !job->spec->unpacker.unpack;
        pace.longest_sleep_seconds =
            BCJ_MAX(cluster->wire.longest_sleep_seconds, expects_little ? QUIET_SLEEP_SECONDS : 0);
        bcj_pace_rest(&pace, progressed, !bcj_pool_is_idle(cluster->team.pool));
    }
}

static void tally(bcj_job *job) {
    bcj_error err;
    if (job->spec->tally && !job->is_cancelled) record(job, job->spec->tally(job->spec->context, &err), &err);
}

static bcj_status run_together(bcj_job *job, bcj_error *err) {
    bcj_cluster *cluster = job->cluster;
    bcj_vote vote = {0};
    job->may_speak = true;
    start_workers(job);
    BCJ_TRY(serve(job, NULL, err));
    bcj_vote_begin(cluster, BCJ_OK, &vote);
    BCJ_TRY(serve(job, &vote, err));
    job->may_speak = false;
    BCJ_TRY(serve(job, NULL, err));
    tally(job);
    for (size_t i = 0; i < job->spec->n_sums; i++) vote.ballot.values[i] = job->spec->sums[i];
    bcj_vote_begin(cluster, job->status, &vote);
    BCJ_TRY(serve(job, &vote, err));
    for (size_t i = 0; i < job->spec->n_sums; i++) job->spec->sums[i] = vote.ballot.values[i];
    if (job->status != BCJ_OK) *err = job->error;
    return bcj_vote_end(cluster, job->status, &vote, err);
}

bcj_status bcj_job_run(bcj_cluster *cluster, bcj_status mine, const bcj_job_spec *spec, bcj_error *err) {
    bool is_alone = cluster->team.n_ranks == 1;
    assert(!spec->unpacker.unpack || (!spec->receive && !is_alone));
    assert(spec->n_sums <= BCJ_VOTE_VALUES);
    if (mine != BCJ_OK) return bcj_agree(&cluster->team, mine, err);
    bcj_job job = {cluster, spec, .next_tick_seconds = bcj_now_seconds() + TICK_SECONDS,
                   .lock = PTHREAD_MUTEX_INITIALIZER};
    bcj_morsels_init(&job.morsels, cluster, spec->sharing, spec->n_morsels);
    bcj_post_init(&job.post, cluster, spec);
    bcj_status st = bcj_cluster_check_interrupt(cluster, err);
    if (st == BCJ_OK && !is_alone) st = bcj_notes_init(&job.notes, cluster, err);
    st = bcj_agree(&cluster->team, st, err);
    if (st == BCJ_OK && is_alone) {
        run_alone(&job);
        tally(&job);
        if ((st = job.status) != BCJ_OK) *err = job.error;
    } else if (st == BCJ_OK) {
        st = run_together(&job, err);
        cancel(&job); /* workers are still running if the wire broke */
        bcj_pool_wait(cluster->team.pool);
    }
    bcj_notes_free(&job.notes);
    bcj_post_free(&job.post);
    bcj_morsels_free(&job.morsels);
    pthread_mutex_destroy(&job.lock);
    return st;
}
