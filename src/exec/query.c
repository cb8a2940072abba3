/* What all stages of a query have in common: their memory, their timeline, progress and the broadcast timeout. */
#include <stdio.h>

#include "base/units.h"
#include "exec/graph.h"
#include "exec/stage.h"

#define WORKING_SHARE 4 /* threads work in this fraction of the rank's budget */
#define MAX_PHASES 4096

size_t bcj_query_thread_memory(const bcj_query_state *query) {
    size_t threads_per_rank = bcj_divide_up(bcj_cluster_total_threads(query->cluster), query->team->n_ranks);
    return BCJ_MAX(bcj_cluster_rank_memory(query->cluster) / WORKING_SHARE / threads_per_rank, 256 * BCJ_KIB);
}

bcj_exprs bcj_query_slot_exprs(const bcj_query_state *query, bcj_slots slots, bcj_arena *arena) {
    bcj_expr *exprs = BCJ_ARENA_NEW(arena, bcj_expr, slots.n);
    const bcj_expr **items = exprs ? BCJ_ARENA_NEW(arena, const bcj_expr *, slots.n) : NULL;
    for (uint32_t i = 0; items && i < slots.n; i++) {
        const bcj_field *field = &query->plan->slots[slots.items[i]];
        exprs[i] = (bcj_expr){.kind = BCJ_EXPR_SLOT, .type = field->type, .slot = slots.items[i], .name = field->name};
        items[i] = &exprs[i];
    }
    return (bcj_exprs){slots.n, items};
}

static double add_phase(const bcj_query_state *query, const char *name, double start_seconds, double busy_seconds) {
    bcj_rank_stats *stats = query->engine->stats;
    bcj_phase phase = {.start_seconds = start_seconds, .end_seconds = bcj_now_seconds(), .busy_seconds = busy_seconds};
    snprintf(phase.name, sizeof phase.name, "%s", name);
    if (stats->phases.size < MAX_PHASES * sizeof phase) bcj_buffer_add(&stats->phases, &phase, sizeof phase);
    stats->busy_seconds += busy_seconds;
    query->engine->profile.stage_seconds[query->stage->id] += phase.end_seconds - start_seconds;
    return phase.end_seconds - start_seconds;
}

double bcj_query_note_phase(bcj_query_state *query, const char *phase, double start_seconds, bool was_busy) {
    return add_phase(query, phase, start_seconds, was_busy ? bcj_now_seconds() - start_seconds : 0);
}

typedef struct {
    bcj_query_state *query;
    const char *phase;
    const bcj_job_spec *spec;
    double start_seconds, advanced_seconds;
    uint64_t n_steps_seen;
    double fraction_done;
    _Atomic uint64_t busy_nanoseconds;
    _Atomic unsigned n_working, n_started;
} watched_job;

static bcj_status work(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    watched_job *watched = context;
    double start = bcj_now_seconds();
    watched->n_started++;
    watched->n_working++;
    bcj_status st = watched->spec->work(watched->spec->context, job, thread, err);
    watched->n_working--;
    watched->busy_nanoseconds += (uint64_t)((bcj_now_seconds() - start) * 1e9);
    return st;
}

static bcj_status receive(void *context, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err) {
    const watched_job *watched = context;
    return watched->spec->receive(watched->spec->context, from, label, message, err);
}

static bcj_status tally(void *context, bcj_error *err) {
    const watched_job *watched = context;
    return watched->spec->tally(watched->spec->context, err);
}

static bcj_status tick(void *context, double fraction_taken, bcj_error *err) {
    watched_job *watched = context;
    bcj_query_state *query = watched->query;
    const bcj_engine *engine = query->engine;
    double now = bcj_now_seconds(), timeout = engine->settings.broadcast.timeout_seconds, unfinished = 0;
    uint64_t n_steps = (uint64_t)(fraction_taken * 1e9), n_rows = 0;
    for (bcj_thread_progress *thread = query->progress; thread < query->progress + query->n_threads; thread++) {
        n_steps += thread->n_steps;
        n_rows += thread->n_rows;
        unfinished += thread->unfinished;
    }
    /* The other ranks that share these morsels are taken to be as far behind. */
    if (watched->spec->sharing != BCJ_MORSELS_LOCAL &&
        watched->spec->n_morsels >= bcj_cluster_total_threads(query->cluster))
        unfinished *=
            watched->spec->sharing == BCJ_MORSELS_SHARED ? query->team->n_ranks : query->team->n_ranks_on_node;
    else if (watched->spec->sharing != BCJ_MORSELS_LOCAL && watched->n_working)
        unfinished *= (double)watched->spec->n_morsels / watched->n_started;
    double fraction_done = fraction_taken - unfinished / (double)BCJ_MAX(watched->spec->n_morsels, 1);
    watched->fraction_done = BCJ_MAX(watched->fraction_done, fraction_done);
    if (engine->progress) {
        bcj_progress progress = {watched->phase, n_rows, watched->fraction_done, now - watched->start_seconds};
        engine->progress(engine->progress_context, &progress);
    }
    if (n_steps != watched->n_steps_seen || !watched->n_working) watched->advanced_seconds = now;
    watched->n_steps_seen = n_steps;
    if (!query->stage->awaited_build || timeout <= 0 || now - watched->advanced_seconds <= timeout) return BCJ_OK;
    (void)bcj_fail(err, "the broadcast of \"%s\" timed out: the phase \"%s\" has not advanced for %g seconds",
                   query->stage->awaited_build, watched->phase, timeout);
    return bcj_error_hint(err, "Raise spark.sql.broadcastTimeout if the input is just slow.");
}

bcj_status bcj_query_run_timed_job(bcj_query_state *query, bcj_status mine, const char *phase, const bcj_job_spec *spec,
                                   bcj_node_stats *account, bcj_error *err) {
    double start = bcj_now_seconds();
    watched_job watched = {
        .query = query, .phase = phase, .spec = spec, .start_seconds = start, .advanced_seconds = start};
    bcj_job_spec outer = {spec->sharing,
                          spec->n_morsels,
                          &watched,
                          work,
                          spec->receive ? receive : NULL,
                          tick,
                          spec->unpacker,
                          spec->tally ? tally : NULL,
                          spec->sums,
                          spec->n_sums};
    for (unsigned t = 0; t < query->n_threads; t++) query->progress[t].n_rows = 0;
    bcj_status st = bcj_job_run(query->cluster, mine, &outer, err);
    add_phase(query, phase, start, (double)watched.busy_nanoseconds * 1e-9 / query->n_threads);
    if (account) account->nanoseconds += watched.busy_nanoseconds;
    return st;
}

bcj_status bcj_query_run_job(bcj_query_state *query, bcj_status mine, const char *phase, const bcj_job_spec *spec,
                             bcj_error *err) {
    return bcj_query_run_timed_job(query, mine, phase, spec, bcj_query_stats_of(query, query->node), err);
}
