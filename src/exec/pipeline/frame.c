#include "exec/pipeline/frame.h"

#include "exec/join/join.h"

static void renew(bcj_frame *frame, const uint32_t *rows, uint32_t n_rows, uint32_t source_depth, bcj_arena *scratch) {
    frame->rows = rows;
    frame->n_rows = n_rows;
    frame->rows_below = NULL;
    frame->source_depth = source_depth;
    frame->scratch = scratch;
    frame->stamp++;
}

void bcj_frame_start(bcj_frame *frame, uint32_t n_rows) {
    bcj_arena_reset(&frame->own_scratch);
    renew(frame, NULL, n_rows, 0, &frame->own_scratch);
}

bcj_frame *bcj_frame_narrow(bcj_frame *frame, const uint32_t *rows, uint32_t n_rows) {
    if (n_rows == frame->n_rows) return frame;
    renew(frame + 1, rows, n_rows, frame->source_depth + (frame->source_depth == frame->depth), frame->scratch);
    return frame + 1;
}

bcj_frame *bcj_frame_branch(bcj_frame *frame) {
    bcj_arena_reset(&frame[1].own_scratch);
    renew(frame + 1, NULL, 0, frame->source_depth, &frame[1].own_scratch);
    return frame + 1;
}

const uint32_t *bcj_frame_rows_in(bcj_frame *frame, const bcj_frame *below) {
    if (below == frame) return bcj_rows_ascending();
    if (below == frame - 1) return frame->rows;
    if (!frame->rows_below && !(frame->rows_below = BCJ_ARENA_NEW(frame->scratch, const uint32_t *, frame->depth)))
        return NULL;
    const uint32_t *rows = frame->rows;
    for (const bcj_frame *step = frame - 1; step > below; step--) {
        const uint32_t **known = &frame->rows_below[step->depth - 1];
        if (!*known) {
            uint32_t *composed = bcj_arena_vector(frame->scratch, frame->n_rows, sizeof *composed);
            if (!composed) return NULL;
            bcj_gather(step->rows, sizeof *rows, rows, frame->n_rows, composed);
            *known = composed;
        }
        rows = *known;
    }
    return rows;
}

void bcj_frame_set(bcj_frame *frame, uint32_t variable, bcj_vector vector) {
    frame->fetched[variable] = (bcj_fetched){frame->stamp, vector};
}

static bool has(const bcj_frame *frame, uint32_t variable) { return frame->fetched[variable].stamp == frame->stamp; }

static bcj_status read_source(bcj_frame *frame, uint32_t column, bcj_vector *out, bcj_error *err) {
    bcj_source *source = frame->context->program->source;
    const uint32_t *rows = frame->depth ? bcj_frame_rows_in(frame, frame - frame->depth) : NULL;
    if (frame->depth && !rows) return bcj_fail_memory(err);
    /* A source cannot be asked twice, so what it takes does not count against the scratch memory's limit. */
    bcj_arena *scratch = frame->scratch;
    size_t max_bytes = scratch->max_bytes, size_before = scratch->size_bytes;
    scratch->max_bytes = 0;
    bcj_status st = source->column(source, frame->context->worker, column, rows, frame->n_rows, scratch, out, err);
    if (max_bytes) scratch->max_bytes = max_bytes + (scratch->size_bytes - size_before);
    return st;
}

static bcj_status read_payload(bcj_frame *frame, const bcj_variable *variable, bcj_vector *out, bcj_error *err) {
    const bcj_step *step = &frame->context->program->steps[variable->step];
    const bcj_relation *relation = step->join->threads[frame->context->worker.thread].relation;
    bcj_vector rows;
    BCJ_TRY(bcj_frame_fetch(frame, step->build_rows, &rows, err));
    bool ok = bcj_relation_read(relation, variable->index, rows.values, rows.nulls, frame->n_rows, frame->scratch, out);
    return ok ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status produce(bcj_frame *frame, uint32_t number, bcj_error *err) {
    const bcj_variable *variable = &frame->context->program->variables[number];
    bcj_vector vector;
    assert(variable->origin != BCJ_FROM_STEP);
    uint32_t asker = bcj_clock_charge(frame->context->clock, variable->account);
    bcj_status st = variable->origin == BCJ_FROM_SOURCE    ? read_source(frame, variable->index, &vector, err)
                    : variable->origin == BCJ_FROM_PAYLOAD ? read_payload(frame, variable, &vector, err)
                                                           : bcj_frame_evaluate(frame, variable->index, &vector, err);
    bcj_clock_charge(frame->context->clock, asker);
    BCJ_TRY(st);
    bcj_frame_set(frame, number, vector);
    return BCJ_OK;
}

bcj_status bcj_frame_fetch(bcj_frame *frame, uint32_t variable, bcj_vector *out, bcj_error *err) {
    bcj_frame *holder = frame;
    while (holder->depth && !has(holder, variable)) holder--;
    if (!has(holder, variable)) {
        bool is_source = frame->context->program->variables[variable].origin == BCJ_FROM_SOURCE;
        holder = is_source ? holder + frame->source_depth : frame;
        BCJ_TRY(produce(holder, variable, err));
    }
    *out = holder->fetched[variable].vector;
    if (holder == frame) return BCJ_OK;
    const uint32_t *rows = bcj_frame_rows_in(frame, holder);
    if (!rows || !bcj_vector_take(out, rows, frame->n_rows, frame->scratch, out)) return bcj_fail_memory(err);
    bcj_frame_set(frame, variable, *out);
    return BCJ_OK;
}

static bcj_status fetch_slot(void *context, bcj_slot slot, bcj_vector *out, bcj_error *err) {
    bcj_frame *frame = context;
    return bcj_frame_fetch(frame, frame->context->program->variable_of_slot[slot], out, err);
}

static bcj_input input_of(bcj_frame *frame) { return (bcj_input){frame->n_rows, fetch_slot, frame, frame->scratch}; }

bcj_status bcj_frame_evaluate(bcj_frame *frame, uint32_t formula, bcj_vector *out, bcj_error *err) {
    const bcj_expr *expr = frame->context->program->formulas[formula];
    if (expr->kind == BCJ_EXPR_SLOT) return fetch_slot(frame, expr->slot, out, err);
    bcj_input input = input_of(frame);
    return bcj_evaluator_run(frame->context->evaluators[formula], &input, out, err);
}

#define SLICES 8
_Static_assert(BCJ_BATCH_ROWS <= SLICES * SLICES * SLICES * SLICES && BCJ_MAX_SLICINGS >= 4, "slices reach one row");

static bcj_status run_slices(bcj_frame *frame, uint32_t first_row, bcj_slice_fn work, void *context, bcj_error *err);

static bcj_status run_bounded(bcj_frame *frame, uint32_t first_row, bcj_slice_fn work, void *context, bcj_error *err) {
    bcj_arena *scratch = frame->scratch;
    scratch->max_bytes = frame->n_rows > 1 ? scratch->size_bytes + frame->context->batch_bytes : 0;
    bcj_status st = work(context, frame, first_row, err);
    bool is_too_large = st == BCJ_NO_MEMORY && scratch->has_hit_max;
    bcj_frame_lift_limit(frame);
    return is_too_large ? run_slices(frame, first_row, work, context, err) : st;
}

static bcj_status run_slices(bcj_frame *frame, uint32_t first_row, bcj_slice_fn work, void *context, bcj_error *err) {
    uint32_t n = (uint32_t)bcj_divide_up(frame->n_rows, SLICES);
    for (uint32_t first = 0; first < frame->n_rows; first += n) {
        bcj_frame *slice = bcj_frame_branch(frame);
        slice->rows = bcj_rows_ascending() + first;
        slice->n_rows = BCJ_MIN(n, frame->n_rows - first);
        BCJ_TRY(run_bounded(slice, first_row + first, work, context, err));
    }
    return BCJ_OK;
}

bcj_status bcj_frame_run_bounded(bcj_frame *frame, bcj_slice_fn work, void *context, bcj_error *err) {
    return run_bounded(frame, 0, work, context, err);
}

bcj_status bcj_frame_run_slices(bcj_frame *frame, bcj_slice_fn work, void *context, bcj_error *err) {
    return run_slices(frame, 0, work, context, err);
}

typedef struct {
    uint32_t formula, n_rows;
    uint32_t *rows;
} selection;

static bcj_status select_rows(void *context, bcj_frame *slice, uint32_t first_row, bcj_error *err) {
    selection *kept = context;
    bcj_input input = input_of(slice);
    uint32_t n, *rows = kept->rows + kept->n_rows;
    BCJ_TRY(bcj_evaluator_select(slice->context->evaluators[kept->formula], &input, rows, &n, err));
    for (size_t i = 0; first_row && i < n; i++) rows[i] += first_row;
    kept->n_rows += n;
    return BCJ_OK;
}

bcj_status bcj_frame_filter(bcj_frame **frame, uint32_t formula, bcj_error *err) {
    selection kept = {formula, 0, bcj_arena_vector((*frame)->scratch, (*frame)->n_rows, sizeof(uint32_t))};
    if (!kept.rows) return bcj_fail_memory(err);
    BCJ_TRY(bcj_frame_run_bounded(*frame, select_rows, &kept, err));
    *frame = kept.n_rows ? bcj_frame_narrow(*frame, kept.rows, kept.n_rows) : NULL;
    return BCJ_OK;
}

bcj_status bcj_frame_keep(bcj_frame **frame, const uint8_t *flags, bool wanted, bcj_error *err) {
    uint32_t *rows = bcj_arena_vector((*frame)->scratch, (*frame)->n_rows, sizeof *rows);
    if (!rows) return bcj_fail_memory(err);
    uint32_t n = bcj_select(flags, (*frame)->n_rows, wanted, rows);
    *frame = n ? bcj_frame_narrow(*frame, rows, n) : NULL;
    return BCJ_OK;
}
