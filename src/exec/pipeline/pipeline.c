#include "exec/pipeline/runner.h"
#include "exec/shuffle/exchange.h"

typedef struct {
    bcj_program program;
    _Atomic uint64_t (*totals)[3]; /* the threads' counts, per step and then for the source */
} stage;

static bcj_status run_task(bcj_runner *runner, bcj_task task, bcj_error *err) {
    bcj_sink *sink = runner->context.program->sink;
    bcj_worker worker = runner->context.worker;
    if (sink->begin_task) BCJ_TRY(sink->begin_task(sink, worker, task.part, err));
    for (uint64_t morsel = task.first_morsel; morsel < task.end_morsel && !bcj_job_is_stopping(worker.job); morsel++)
        BCJ_TRY(bcj_runner_run_morsel(runner, morsel, err));
    return sink->end_task && !bcj_job_is_stopping(worker.job) ? sink->end_task(sink, worker, err) : BCJ_OK;
}

static bcj_status work(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    stage *run = context;
    const bcj_program *program = &run->program;
    const bcj_task *tasks = program->source->tasks;
    bcj_runner runner = {0};
    bcj_status st = bcj_runner_open(&runner, program, (bcj_worker){.job = job, .thread = thread}, err);
    for (uint64_t next; st == BCJ_OK && bcj_job_next(job, &next);)
        st = tasks ? run_task(&runner, tasks[next], err) : bcj_runner_run_morsel(&runner, next, err);
    if (st == BCJ_OK && program->sink->end_thread)
        st = program->sink->end_thread(program->sink, runner.context.worker, err);
    if (st == BCJ_OK && program->sink->exchange)
        st = bcj_exchange_flush(program->sink->exchange, runner.context.worker, err);
    for (uint32_t s = 0; st == BCJ_OK && s <= program->n_steps; s++) {
        run->totals[s][0] += runner.counts[s].n_in;
        run->totals[s][1] += runner.counts[s].n_out;
        run->totals[s][2] += runner.counts[s].n_unmatched;
    }
    bcj_runner_close(&runner);
    return st;
}

static bcj_status receive(void *context, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err) {
    bcj_sink *sink = ((stage *)context)->program.sink;
    return sink->receive(sink, from, label, message, err);
}

/* Adds this rank's rows to the plan's nodes. */
static void credit_nodes(const stage *run, const bcj_node *node, const bcj_link *links) {
    const bcj_program *program = &run->program;
    uint64_t n_rows = run->totals[program->n_steps][1];
    if (node) *node->measured_rows += n_rows;
    if (node && (node->kind == BCJ_NODE_SCAN || node->kind == BCJ_NODE_DATASET || node->kind == BCJ_NODE_RANGE))
        program->query->engine->stats->rows_scanned += n_rows;
    uint32_t s = 0;
    for (const bcj_link *link = links; link; link = link->above) {
        for (; s < program->n_steps && program->steps[s].node == link->node; s++) {
            n_rows = link->node->kind != BCJ_NODE_FILTER ? run->totals[s][1] : BCJ_MIN(n_rows, run->totals[s][1]);
            if (!link->join) continue;
            link->node->join.stats->probe_rows += run->totals[s][0];
            link->node->join.stats->output_rows += n_rows;
            link->node->join.stats->unmatched_probe_rows += run->totals[s][2];
        }
        *link->node->measured_rows += n_rows;
    }
}

static bcj_status prepare(stage *run, const bcj_link *links, bcj_arena *arena, bcj_error *err) {
    bcj_program *program = &run->program;
    BCJ_TRY(bcj_program_compile(program, links, arena, err));
    if (!(run->totals = bcj_arena_zeroed(arena, program->n_steps + 1, sizeof *run->totals)))
        return bcj_fail_memory(err);
    return program->sink->begin_stage ? program->sink->begin_stage(program->sink, program->source, err) : BCJ_OK;
}

/* Collective. Morsels that are numbered on each rank or node follow those of the one before. */
static bcj_status place_morsels(bcj_query_state *query, bcj_status mine, const bcj_source *source,
                                const bcj_link *links, bcj_error *err) {
    while (links && !links->numbering) links = links->above;
    if (!links) return mine;
    uint64_t most = mine == BCJ_OK ? source->n_morsels : 0;
    BCJ_TRY(bcj_cluster_reduce(query->cluster, mine, BCJ_REDUCE_MAX, &most, 1, err));
    BCJ_TRY(mine);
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

bcj_status bcj_pipeline_run(bcj_query_state *query, bcj_status mine, const bcj_node *node, bcj_source *source,
                            const bcj_link *links, bcj_sink *sink, bcj_error *err) {
    bcj_arena arena = {.budget = query->team->budget};
    stage run = {.program = {.query = query, .source = source, .sink = sink}};
    bcj_job_spec job = {.context = &run, .work = work, .receive = sink->receive ? receive : NULL};
    mine = place_morsels(query, mine, source, links, err);
    if (mine == BCJ_OK) {
        job.unpacker = bcj_exchange_unpacker(sink->exchange);
        job.sharing = source->sharing;
        job.n_morsels = source->n_morsels;
        mine = prepare(&run, links, &arena, err);
    }
    bcj_status st = bcj_query_run_job(query, mine, sink->phase, &job, err);
    if (mine == BCJ_OK && st == BCJ_OK) credit_nodes(&run, node, links);
    bcj_arena_free(&arena);
    return st;
}
