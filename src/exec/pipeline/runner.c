#include "exec/pipeline/runner.h"

#define FIRST_REORDER_BATCHES 4
#define REORDER_BATCHES 128

static bcj_status allocate(void *context, bcj_error *err) {
    (void)err;
    bcj_runner *runner = context;
    const bcj_program *program = runner->context.program;
    bcj_arena *arena = &runner->arena;
    runner->order = BCJ_ARENA_NEW(arena, uint32_t, program->n_steps);
    for (uint32_t s = 0; s < program->n_steps; s++) runner->order[s] = s;
    runner->counts = BCJ_ARENA_NEW(arena, bcj_step_counts, program->n_steps + 1);
    runner->counts_before = BCJ_ARENA_NEW(arena, bcj_step_counts, program->n_steps + 1);
    runner->recent = BCJ_ARENA_NEW(arena, bcj_step_counts, program->n_steps);
    runner->n_numbered = BCJ_ARENA_NEW(arena, uint64_t, program->n_steps);
    runner->inputs = BCJ_ARENA_NEW(arena, bcj_vector, program->sink->inputs.n);
    runner->copy_sources = BCJ_ARENA_NEW(arena, uint32_t, program->sink->inputs.n);
    runner->context.evaluators = BCJ_ARENA_NEW(arena, bcj_evaluator *, program->n_formulas);
    runner->frames = BCJ_ARENA_NEW(arena, bcj_frame, program->max_depth + 1);
    for (uint32_t depth = 0; depth <= program->max_depth; depth++) {
        runner->frames[depth] = (bcj_frame){.context = &runner->context,
                                            .depth = depth,
                                            .own_scratch.budget = arena->budget,
                                            .fetched = BCJ_ARENA_NEW(arena, bcj_fetched, program->n_variables)};
    }
    return BCJ_OK;
}

bcj_status bcj_runner_open(bcj_runner *runner, const bcj_program *program, bcj_worker worker, bcj_error *err) {
    bcj_budget *budget = runner->arena.budget = program->query->team->budget;
    runner->context = (bcj_frame_context){.program = program, .worker = worker};
    runner->copy_credit = 2;
    BCJ_TRY(bcj_arena_guard(&runner->arena, allocate, runner, err));
    for (uint32_t f = 0; f < program->n_formulas; f++) {
        const bcj_expr *expr = program->formulas[f];
        bool is_plain_input = f >= program->first_input && expr->kind == BCJ_EXPR_SLOT;
        if (expr && !is_plain_input) BCJ_TRY(bcj_evaluator_new(expr, budget, &runner->context.evaluators[f], err));
    }
    return BCJ_OK;
}

void bcj_runner_close(bcj_runner *runner) {
    const bcj_program *program = runner->context.program;
    for (uint32_t f = 0; runner->context.evaluators && f < program->n_formulas; f++)
        bcj_evaluator_free(runner->context.evaluators[f]);
    for (uint32_t depth = 0; runner->frames && depth <= program->max_depth; depth++)
        bcj_arena_free(&runner->frames[depth].own_scratch);
    bcj_arena_free(&runner->arena);
}

static bcj_status screen(bcj_runner *runner, bcj_frame **frame, bcj_error *err) {
    bcj_sink *sink = runner->context.program->sink;
    uint8_t wanted[BCJ_BATCH_ROWS + BCJ_PADDING];
    bcj_vector first;
    BCJ_TRY(bcj_frame_evaluate(*frame, runner->context.program->first_input, &first, err));
    BCJ_TRY(sink->screen(sink, runner->context.worker, &first, (*frame)->n_rows, (*frame)->scratch, wanted, err));
    return bcj_frame_keep(frame, wanted, true, err);
}

static bcj_status deliver(bcj_runner *runner, bcj_frame *frame, bcj_error *err) {
    const bcj_program *program = runner->context.program;
    bcj_sink *sink = program->sink;
    if (runner->is_copying) {
        if (frame->depth) return BCJ_OK; /* a row was dropped, so the morsel will be run again */
        runner->n_copy_rows_left -= frame->n_rows;
    }
    for (uint32_t i = 0; i < sink->inputs.n; i++)
        if (!runner->is_copying || runner->copy_sources[i] == BCJ_NOT_COPIED)
            BCJ_TRY(bcj_frame_evaluate(frame, program->first_input + i, &runner->inputs[i], err));
    bcj_batch batch = {frame->n_rows, sink->inputs.n, runner->inputs};
    return sink->consume(sink, runner->context.worker, &batch, frame->scratch, err);
}

bcj_status bcj_runner_push(bcj_runner *runner, uint32_t position, bcj_frame *frame, bcj_error *err) {
    const bcj_program *program = runner->context.program;
    for (; frame && position < program->n_steps; position++) {
        uint32_t number = runner->order[position], n_in = frame->n_rows;
        switch (program->steps[number].node->kind) {
        case BCJ_NODE_JOIN: BCJ_TRY(bcj_probe(runner, position, &frame, err)); break;
        case BCJ_NODE_GENERATE: BCJ_TRY(bcj_generate(runner, position, &frame, err)); break;
        case BCJ_NODE_NUMBER: BCJ_TRY(bcj_number(runner, position, frame, err)); break;
        case BCJ_NODE_PROJECT:
            BCJ_TRY(bcj_frame_fetch(frame, program->steps[number].first_defined, &(bcj_vector){0}, err));
            break;
        default: BCJ_TRY(bcj_frame_filter(&frame, program->steps[number].first_formula, err));
        }
        uint32_t n_out = frame ? frame->n_rows : 0;
        runner->counts[number].n_out += n_out;
        runner->recent[number].n_in += n_in;
        runner->recent[number].n_out += n_out;
    }
    if (frame && program->sink->screen) BCJ_TRY(screen(runner, &frame, err));
    return frame ? deliver(runner, frame, err) : BCJ_OK;
}

static void adapt_order(bcj_runner *runner) {
    const bcj_program *program = runner->context.program;
    bool is_due = ++runner->n_batches == FIRST_REORDER_BATCHES || runner->n_batches % REORDER_BATCHES == 0;
    if (!is_due || program->query->keeps_plan_order) return;
    bcj_program_reorder(program, runner->recent, runner->order);
    for (uint32_t s = 0; s < program->n_steps; s++) {
        runner->recent[s].n_in /= 4;
        runner->recent[s].n_out /= 4;
    }
}

/* While copying, ends at the first batch that loses a row. */
static bcj_status run_batches(bcj_runner *runner, bcj_error *err) {
    const bcj_program *program = runner->context.program;
    bcj_worker worker = runner->context.worker;
    while (!bcj_job_is_stopping(worker.job)) {
        uint32_t n_rows;
        BCJ_TRY(program->source->next(program->source, worker, &n_rows, err));
        if (!n_rows) break;
        uint64_t n_left = runner->n_copy_rows_left;
        runner->counts[program->n_steps].n_out += n_rows;
        bcj_frame_start(runner->frames, n_rows);
        BCJ_TRY(bcj_runner_push(runner, 0, runner->frames, err));
        if (runner->is_copying && runner->n_copy_rows_left == n_left) break;
        adapt_order(runner);
        if (runner->n_batches % 8 == 0) atomic_fetch_add(&program->query->n_steps, 1);
    }
    return BCJ_OK;
}

/* Whether a join keeps every row is known only afterwards. So the row group is run as if it did, and a thread stops
 * trying once that has failed more often than not. */
static bcj_status try_copying(bcj_runner *runner, bool *is_done, bcj_error *err) {
    const bcj_program *program = runner->context.program;
    bcj_worker worker = runner->context.worker;
    struct bcj_parquet_reader *reader = program->source->parquet(program->source, worker);
    if (!reader) return BCJ_OK;
    memcpy(runner->copy_sources, program->copy_sources, program->sink->inputs.n * sizeof *runner->copy_sources);
    BCJ_TRY(
        program->sink->begin_copy(program->sink, worker, reader, runner->copy_sources, &runner->n_copy_rows_left, err));
    if (!runner->n_copy_rows_left) {
        runner->copy_credit--;
        return BCJ_OK;
    }
    size_t counts_size = (program->n_steps + 1) * sizeof *runner->counts;
    memcpy(runner->counts_before, runner->counts, counts_size);
    runner->is_copying = true;
    BCJ_TRY(run_batches(runner, err));
    runner->is_copying = false;
    *is_done = !runner->n_copy_rows_left;
    runner->copy_credit += *is_done ? 1 : -1;
    if (*is_done) return BCJ_OK;
    program->sink->cancel_copy(program->sink, worker);
    memcpy(runner->counts, runner->counts_before, counts_size);
    return program->source->start(program->source, worker, worker.morsel, err);
}

bcj_status bcj_runner_run_morsel(bcj_runner *runner, uint64_t morsel, bcj_error *err) {
    const bcj_program *program = runner->context.program;
    runner->context.worker.morsel = morsel;
    bcj_worker worker = runner->context.worker;
    BCJ_TRY(program->source->start(program->source, worker, morsel, err));
    for (uint32_t s = 0; s < program->n_steps; s++) runner->n_numbered[s] = 0;
    bool is_done = false;
    if (program->copy_sources && runner->copy_credit > 0) BCJ_TRY(try_copying(runner, &is_done, err));
    if (!is_done) BCJ_TRY(run_batches(runner, err));
    atomic_fetch_add(&program->query->n_steps, 1);
    if (!program->sink->end_morsel || bcj_job_is_stopping(worker.job)) return BCJ_OK;
    return program->sink->end_morsel(program->sink, worker, err);
}
