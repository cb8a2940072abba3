#include "exec/methods.h"
#include "exec/pipeline/runner.h"
#include "exec/shuffle/exchange.h"

typedef struct {
    _Atomic uint64_t n_in, n_out, n_unmatched;
} step_totals;

typedef struct {
    bcj_program program;
    uint64_t first_morsel;         /* in the job */
    step_totals *totals;           /* per step, and then for the source */
    _Atomic uint64_t *nanoseconds; /* per account */
} running_pipeline;

typedef struct {
    size_t n;
    running_pipeline pipelines[BCJ_MAX_PIPELINES];
} pipeline_job;

static bcj_status run_task(bcj_runner *runner, bcj_task task, bcj_error *err) {
    bcj_sink *sink = runner->context.program->sink;
    bcj_worker worker = runner->context.worker;
    if (sink->begin_task) BCJ_TRY(sink->begin_task(sink, worker, task.part, err));
    for (uint64_t morsel = task.first_morsel; morsel < task.end_morsel && !bcj_job_is_stopping(worker.job); morsel++)
        BCJ_TRY(bcj_runner_run_morsel(runner, morsel, err));
    return sink->end_task && !bcj_job_is_stopping(worker.job) ? sink->end_task(sink, worker, err) : BCJ_OK;
}

/* Ends a thread's part of a pipeline. */
static bcj_status finish(const running_pipeline *run, bcj_runner *runner, bcj_error *err) {
    const bcj_program *program = &run->program;
    bcj_sink *sink = program->sink;
    if (sink->end_thread) BCJ_TRY(sink->end_thread(sink, runner->context.worker, err));
    if (sink->exchange) BCJ_TRY(bcj_exchange_flush(sink->exchange, runner->context.worker, err));
    for (uint32_t s = 0; s <= program->n_steps; s++) {
        run->totals[s].n_in += runner->counts[s].n_in;
        run->totals[s].n_out += runner->counts[s].n_out;
        run->totals[s].n_unmatched += runner->counts[s].n_unmatched;
    }
    bcj_runner_add_times(runner, run->nanoseconds);
    return BCJ_OK;
}

static const running_pipeline *pipeline_of(const pipeline_job *all, uint64_t morsel) {
    size_t i = all->n - 1;
    while (all->pipelines[i].first_morsel > morsel) i--;
    return &all->pipelines[i];
}

static bcj_status work(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    const pipeline_job *all = context;
    uint64_t next;
    bool has_next = bcj_job_next(job, &next);
    bcj_status st;
    do {
        const running_pipeline *run = pipeline_of(all, has_next ? next : 0);
        const bcj_task *tasks = run->program.source->tasks;
        bcj_runner runner = {0};
        st = bcj_runner_open(&runner, &run->program, (bcj_worker){.job = job, .thread = thread}, err);
        while (st == BCJ_OK && has_next && pipeline_of(all, next) == run) {
            next -= run->first_morsel;
            bcj_runner_note_claim(&runner, true);
            st = tasks ? run_task(&runner, tasks[next], err) : bcj_runner_run_morsel(&runner, next, err);
            bcj_runner_note_claim(&runner, false);
            has_next = st == BCJ_OK && bcj_job_next(job, &next);
        }
        if (st == BCJ_OK) st = finish(run, &runner, err);
        bcj_runner_close(&runner);
    } while (st == BCJ_OK && has_next);
    return st;
}

static bcj_status receive(void *context, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err) {
    bcj_sink *sink = ((pipeline_job *)context)->pipelines->program.sink;
    return sink->receive(sink, from, label, message, err);
}

static bcj_status tally(void *context, bcj_error *err) {
    bcj_sink *sink = ((pipeline_job *)context)->pipelines->program.sink;
    return sink->tally(sink, err);
}

/* Adds this rank's rows and times to the profile. */
static void credit_nodes(const running_pipeline *run, const bcj_pipeline *pipeline) {
    const bcj_program *program = &run->program;
    const bcj_query_state *query = program->query;
    const bcj_node *node = pipeline->node;
    uint64_t n_rows = run->totals[program->n_steps].n_out;
    if (node) bcj_query_stats_of(query, node)->n_rows += n_rows;
    if (node && (node->kind == BCJ_NODE_SCAN || node->kind == BCJ_NODE_DATASET || node->kind == BCJ_NODE_RANGE))
        query->engine->stats->rows_scanned += n_rows;
    bcj_query_stats_of(query, node ? node : query->node)->nanoseconds += run->nanoseconds[BCJ_SOURCE_ACCOUNT];
    bcj_query_stats_of(query, pipeline->sink->consumer)->nanoseconds += run->nanoseconds[BCJ_SINK_ACCOUNT];
    uint32_t s = 0, account = BCJ_FIRST_LINK_ACCOUNT;
    for (const bcj_link *link = pipeline->links; link; link = link->above) {
        bcj_node_stats *stats = bcj_query_stats_of(query, link->node);
        for (; s < program->n_steps && program->steps[s].node == link->node; s++) {
            const step_totals *step = &run->totals[s];
            n_rows = link->node->kind != BCJ_NODE_FILTER ? step->n_out : BCJ_MIN(n_rows, step->n_out);
            if (!program->steps[s].join) continue;
            stats->join.probe_rows += step->n_in;
            stats->join.output_rows += n_rows;
            stats->join.unmatched_probe_rows += step->n_unmatched;
        }
        stats->n_rows += n_rows;
        stats->nanoseconds += run->nanoseconds[account++];
    }
}

/* Collective. Morsels that are numbered on each rank or node follow those of the one before. */
static bcj_status place_morsels(bcj_query_state *query, const bcj_source *source, const bcj_link *links,
                                bcj_error *err) {
    while (links && !links->numbering) links = links->above;
    if (!links) return BCJ_OK;
    uint64_t most = source->n_morsels;
    BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_MAX, &most, 1, err));
    const bcj_team *team = query->team;
    uint64_t place = source->sharing == BCJ_MORSELS_LOCAL     ? team->rank
                     : source->sharing == BCJ_MORSELS_BY_NODE ? team->node
                                                              : 0;
    for (; links; links = links->above) {
        if (!links->numbering) continue;
        links->numbering->first_morsel = links->numbering->n_morsels + place * most;
        links->numbering->n_morsels += source->sharing == BCJ_MORSELS_SHARED ? most : most * team->n_ranks;
    }
    return BCJ_OK;
}

/* Rows that the plan has already brought together need not move again. */
static void reuse_partitioning(const bcj_query_state *query, const bcj_pipeline *pipeline, bcj_arena *arena) {
    bcj_exchange *exchange = pipeline->sink->exchange;
    const bcj_node *top = pipeline->node;
    for (const bcj_link *link = pipeline->links; link; link = link->above) top = link->node;
    if (exchange && bcj_exchange_keys(exchange).n && bcj_query_uses(query, BCJ_FAST_PARTITION_REUSE) &&
        bcj_node_is_partitioned_by(query, top, bcj_exchange_keys(exchange), arena))
        bcj_exchange_keep_rows_local(exchange);
}

typedef struct {
    bcj_query_state *query;
    const bcj_pipeline *pipelines;
    pipeline_job *job;
    bcj_arena *arena;
} preparation;

static bcj_status prepare(void *context, bcj_error *err) {
    const preparation *all = context;
    for (size_t i = 0; i < all->job->n; i++) {
        const bcj_pipeline *pipeline = &all->pipelines[i];
        running_pipeline *run = &all->job->pipelines[i];
        assert(pipeline->source->sharing == all->pipelines->source->sharing);
        if (i) run->first_morsel = run[-1].first_morsel + pipeline[-1].source->n_morsels;
        pipeline->source->first_in_job = run->first_morsel;
        bcj_program_compile(&run->program, all->query, pipeline, all->arena);
        run->totals = BCJ_ARENA_NEW(all->arena, step_totals, run->program.n_steps + 1);
        run->nanoseconds = BCJ_ARENA_NEW(all->arena, _Atomic uint64_t, run->program.n_accounts);
        reuse_partitioning(all->query, pipeline, all->arena);
        if (pipeline->sink->begin_stage) BCJ_TRY(pipeline->sink->begin_stage(pipeline->sink, pipeline->source, err));
    }
    return BCJ_OK;
}

bcj_status bcj_pipelines_run(bcj_query_state *query, bcj_status mine, const bcj_pipeline *pipelines, size_t n,
                             bcj_error *err) {
    if (mine != BCJ_OK) return bcj_agree(query->team, mine, err);
    assert(n >= 1 && n <= BCJ_MAX_PIPELINES);
    BCJ_TRY(place_morsels(query, pipelines->source, pipelines->links, err));
    bcj_arena arena = {.budget = query->team->budget};
    pipeline_job all = {.n = n};
    mine = bcj_arena_guard(&arena, prepare, &(preparation){query, pipelines, &all, &arena}, err);
    bcj_sink *sink = pipelines->sink;
    bcj_job_spec job = {.sharing = pipelines->source->sharing,
                        .n_morsels = all.pipelines[n - 1].first_morsel + pipelines[n - 1].source->n_morsels,
                        .context = &all,
                        .work = work,
                        .receive = sink->receive ? receive : NULL,
                        .unpacker = bcj_exchange_unpacker(sink->exchange),
                        .tally = sink->tally ? tally : NULL,
                        .sums = sink->sums,
                        .n_sums = sink->n_sums};
    bcj_status st = bcj_query_run_timed_job(query, mine, sink->phase, &job, NULL, err);
    for (size_t i = 0; mine == BCJ_OK && st == BCJ_OK && i < n; i++) credit_nodes(&all.pipelines[i], &pipelines[i]);
    bcj_arena_free(&arena);
    return st;
}
