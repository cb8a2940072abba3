#include "exec/pipeline/runner.h"

#include "exec/rows.h"

#define FIRST_REORDER_BATCHES 4
#define REORDER_BATCHES 128
#define MIN_BATCH_BYTES (256 * BCJ_KIB)
#define MAX_BATCH_BYTES (32 * BCJ_MIB)

/* An optional step that drops little in so many batches rests for so many. */
#define FUTILE_BATCHES 4
#define RESTING_BATCHES 28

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
    runner->string_bounds = BCJ_ARENA_NEW(arena, bcj_string_bound, program->sink->inputs.n);
    runner->n_futile = BCJ_ARENA_NEW(arena, uint32_t, program->n_steps);
    runner->clock =
        (bcj_clock){BCJ_ARENA_NEW(arena, uint64_t, program->n_accounts), bcj_clock_ticks(), BCJ_SINK_ACCOUNT};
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
    runner->context = (bcj_frame_context){.program = program, .worker = worker, .clock = &runner->clock};
    runner->start_seconds = bcj_now_seconds();
    runner->progress = &program->query->progress[worker.thread];
    runner->context.batch_bytes =
        BCJ_MIN(BCJ_MAX(bcj_query_thread_memory(program->query) / 4, MIN_BATCH_BYTES), MAX_BATCH_BYTES);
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

void bcj_runner_add_times(bcj_runner *runner, _Atomic uint64_t *nanoseconds) {
    uint32_t n_accounts = runner->context.program->n_accounts;
    bcj_clock_charge(&runner->clock, BCJ_SOURCE_ACCOUNT);
    double n_ticks = 1, elapsed = (bcj_now_seconds() - runner->start_seconds) * 1e9;
    for (uint32_t a = 0; a < n_accounts; a++) n_ticks += (double)runner->clock.ticks[a];
    for (uint32_t a = 0; a < n_accounts; a++)
        nanoseconds[a] += (uint64_t)(elapsed * (double)runner->clock.ticks[a] / n_ticks);
}

void bcj_runner_note_claim(bcj_runner *runner, bool begins) {
    runner->n_claim_rows = 0;
    atomic_store_explicit(&runner->progress->unfinished, begins ? 1.0F : 0.0F, memory_order_relaxed);
}

static void note_batch(bcj_runner *runner, uint32_t n_rows) {
    double expected = runner->context.program->rows_per_morsel, done = (double)(runner->n_claim_rows += n_rows);
    bcj_thread_progress *progress = runner->progress;
    atomic_store_explicit(&progress->n_rows, progress->n_rows + n_rows, memory_order_relaxed);
    if (expected > 0)
        atomic_store_explicit(&progress->unfinished, (float)BCJ_MAX(1 - done / expected, 0.02), memory_order_relaxed);
    bcj_runner_note_step(runner);
}

bcj_status bcj_filter(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    return bcj_frame_filter(frame, runner->context.program->steps[runner->order[position]].first_formula, err);
}

bcj_status bcj_define(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    return bcj_frame_fetch(*frame, runner->context.program->steps[runner->order[position]].first_defined,
                           &(bcj_vector){0}, err);
}

/* At least what the rows' strings take. A dictionary's longest is found once that costs less than its rows have. */
static size_t bound_string_bytes(const bcj_vector *strings, uint32_t n, size_t enough, bcj_string_bound *known) {
    const bcj_dictionary *dictionary = strings->dictionary;
    if (dictionary && known->dictionary_id != dictionary->id) *known = (bcj_string_bound){dictionary->id, 0, SIZE_MAX};
    if (dictionary && known->longest == SIZE_MAX && (known->n_rows_seen += n) >= dictionary->n_entries / 4) {
        size_t longest = 0;
        for (size_t i = 0; i < dictionary->n_entries; i++)
            longest = BCJ_MAX(longest, ((const bcj_string *)dictionary->entries)[i].size);
        known->longest = longest;
    }
    if (dictionary && known->longest <= enough / n) return known->longest * n;
    return bcj_batch_string_bytes(&(bcj_batch){n, 1, strings}, 0, n);
}

/* Evaluates the sink's first `n` inputs, and lifts the frame's limit. A few long strings, repeated by a join or a
 * dictionary, can stand for more bytes than the sink has room for. */
static bcj_status evaluate_inputs(bcj_runner *runner, bcj_frame *frame, uint32_t n, bcj_error *err) {
    size_t string_bytes = 0, most_bytes = runner->context.batch_bytes;
    for (uint32_t i = 0; i < n; i++) {
        if (runner->is_copying && runner->copy_sources[i] != BCJ_NOT_COPIED) continue;
        BCJ_TRY(bcj_frame_evaluate(frame, runner->context.program->first_input + i, &runner->inputs[i], err));
        if (runner->inputs[i].layout == BCJ_LAYOUT_BYTES)
            string_bytes +=
                bound_string_bytes(&runner->inputs[i], frame->n_rows, most_bytes / n, &runner->string_bounds[i]);
    }
    if (frame->n_rows > 1 && string_bytes > most_bytes) {
        frame->scratch->has_hit_max = true;
        return bcj_fail_memory(err);
    }
    bcj_frame_lift_limit(frame);
    return BCJ_OK;
}

static bcj_status screen(bcj_runner *runner, bcj_screen_fn judge, bcj_frame **frame, bcj_error *err) {
    bcj_sink *sink = runner->context.program->sink;
    uint8_t wanted[BCJ_BATCH_ROWS + BCJ_PADDING];
    BCJ_TRY(evaluate_inputs(runner, *frame, BCJ_MAX(sink->n_screened, 1), err));
    BCJ_TRY(judge(sink, runner->context.worker, runner->inputs, (*frame)->n_rows, (*frame)->scratch, wanted, err));
    return bcj_frame_keep(frame, wanted, true, err);
}

bcj_status bcj_prescreen(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    (void)position;
    return screen(runner, runner->context.program->sink->prescreen, frame, err);
}

bcj_status bcj_screen(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    (void)position;
    return screen(runner, runner->context.program->sink->screen, frame, err);
}

static bcj_status deliver(void *context, bcj_frame *frame, uint32_t first_row, bcj_error *err) {
    (void)first_row;
    bcj_runner *runner = context;
    bcj_sink *sink = runner->context.program->sink;
    if (runner->is_copying && frame->depth) return BCJ_OK; /* not the whole batch, so the morsel will be run again */
    bcj_batch batch = {frame->n_rows, sink->inputs.n, runner->inputs};
    BCJ_TRY(evaluate_inputs(runner, frame, batch.n_columns, err));
    if (runner->is_copying) runner->n_copy_rows_left -= batch.n_rows;
    return sink->consume(sink, runner->context.worker, &batch, frame->scratch, err);
}

typedef struct {
    bcj_runner *runner;
    uint32_t position;
    const bcj_frame *whole;
    bcj_frame *out; /* the rows that go on, unless slices have taken them */
} bounded_step;

static bcj_status run_slice(void *context, bcj_frame *slice, uint32_t first_row, bcj_error *err) {
    (void)first_row;
    bounded_step *run = context;
    bcj_runner *runner = run->runner;
    uint32_t number = runner->order[run->position];
    bcj_frame *out = slice;
    BCJ_TRY(runner->context.program->steps[number].run(runner, run->position, &out, err));
    bcj_frame_lift_limit(slice);
    if (slice == run->whole) run->out = out;
    if (slice == run->whole || !out) return BCJ_OK;
    runner->counts[number].n_out += out->n_rows;
    runner->recent[number].n_out += out->n_rows;
    return bcj_runner_push(runner, run->position + 1, out, err);
}

/* The processor forgets where a whole batch's rows of a far relation lie before they are read. But the source is
 * decoded for all the rows of slices, so most must match. */
static bool prefers_slices(const bcj_runner *runner, uint32_t number, uint32_t n_rows) {
    bcj_step_counts counts = runner->counts[number];
    return runner->context.program->steps[number].is_far && !runner->is_copying && n_rows > BCJ_BATCH_ROWS / 2 &&
           counts.n_unmatched < counts.n_in / 4;
}

static bcj_status run_bounded_step(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    bounded_step run = {runner, position, *frame, NULL};
    bool is_sliced = prefers_slices(runner, runner->order[position], (*frame)->n_rows);
    BCJ_TRY((is_sliced ? bcj_frame_run_slices : bcj_frame_run_bounded)(*frame, run_slice, &run, err));
    *frame = run.out;
    return BCJ_OK;
}

static bcj_status run_step(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    uint32_t number = runner->order[position], n_in = (*frame)->n_rows, *n_futile = &runner->n_futile[number];
    const bcj_step *step = &runner->context.program->steps[number];
    bcj_clock_charge(&runner->clock, step->account);
    if (*n_futile >= FUTILE_BATCHES) runner->counts[number].n_in += n_in;
    else BCJ_TRY((step->is_bounded ? run_bounded_step : step->run)(runner, position, frame, err));
    uint32_t n_out = *frame ? (*frame)->n_rows : 0;
    if (step->is_optional)
        *n_futile = n_in - n_out > n_in / 16 ? 0 : (*n_futile + 1) % (FUTILE_BATCHES + RESTING_BATCHES);
    runner->counts[number].n_out += n_out;
    runner->recent[number].n_in += n_in;
    runner->recent[number].n_out += n_out;
    return BCJ_OK;
}

bcj_status bcj_runner_push(bcj_runner *runner, uint32_t position, bcj_frame *frame, bcj_error *err) {
    const bcj_program *program = runner->context.program;
    uint32_t pusher = runner->clock.account;
    for (; frame && position < program->n_steps; position++) BCJ_TRY(run_step(runner, position, &frame, err));
    if (frame) bcj_clock_charge(&runner->clock, BCJ_SINK_ACCOUNT);
    if (frame) BCJ_TRY(bcj_frame_run_bounded(frame, deliver, runner, err));
    bcj_clock_charge(&runner->clock, pusher);
    return BCJ_OK;
}

static void adapt_order(bcj_runner *runner) {
    const bcj_program *program = runner->context.program;
    bool is_due = ++runner->n_batches == FIRST_REORDER_BATCHES || runner->n_batches % REORDER_BATCHES == 0;
    if (!is_due || !bcj_query_uses(program->query, BCJ_FAST_STEP_REORDER)) return;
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
        note_batch(runner, n_rows);
        BCJ_TRY(bcj_job_unpack_arrivals(worker.job, worker.thread, err));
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
    BCJ_TRY(program->sink->copying->begin(program->sink, worker, reader, runner->copy_sources,
                                          &runner->n_copy_rows_left, err));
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
    program->sink->copying->cancel(program->sink, worker);
    memcpy(runner->counts, runner->counts_before, counts_size);
    return program->source->start(program->source, worker, worker.morsel, err);
}

bcj_status bcj_runner_run_morsel(bcj_runner *runner, uint64_t morsel, bcj_error *err) {
    const bcj_program *program = runner->context.program;
    runner->context.worker.morsel = morsel;
    bcj_worker worker = runner->context.worker;
    bcj_clock_charge(&runner->clock, BCJ_SOURCE_ACCOUNT);
    BCJ_TRY(program->source->start(program->source, worker, morsel, err));
    for (uint32_t s = 0; s < program->n_steps; s++) runner->n_numbered[s] = 0;
    bool is_done = false;
    if (program->copy_sources && runner->copy_credit > 0) BCJ_TRY(try_copying(runner, &is_done, err));
    if (!is_done) BCJ_TRY(run_batches(runner, err));
    bcj_runner_note_step(runner);
    bcj_clock_charge(&runner->clock, BCJ_SINK_ACCOUNT);
    if (!program->sink->end_morsel || bcj_job_is_stopping(worker.job)) return BCJ_OK;
    return program->sink->end_morsel(program->sink, worker, err);
}
