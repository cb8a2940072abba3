/* A sequence's life, and the functions that only count or pick rows. */
#include "exec/window/sequence.h"

#define TAPE_ROW_BYTES 32 /* about what a function writes for each row */

enum { VALUES_BEFORE, VALUE_POSITIONS }; /* the tapes of a function that ignores NULLs */

size_t bcj_window_batch_bytes(const bcj_query_state *query) {
    return BCJ_MIN(BCJ_MAX(bcj_query_thread_memory(query) / 8, BCJ_MIB), 32 * BCJ_MIB);
}

uint32_t bcj_sequence_batch_rows(const bcj_sequence *sequence, uint64_t first) {
    uint32_t n_rows = bcj_tape_rows_from(&sequence->rows, first, bcj_window_batch_bytes(sequence->layout->query));
    return BCJ_MIN(n_rows, sequence->most_arguments);
}

static bool is_string(const bcj_expr *argument) {
    return argument && bcj_type_layout(argument->type) == BCJ_LAYOUT_BYTES;
}

static bool takes_strings(const bcj_window *window) {
    for (const bcj_window_function *f = window->functions; f < window->functions + window->n_functions; f++)
        if (is_string(f->call.argument) || is_string(f->call.by)) return true;
    return false;
}

bcj_sequence *bcj_sequence_new(const bcj_window_layout *layout) {
    size_t size_bytes = sizeof(bcj_sequence) + layout->window->n_functions * sizeof(bcj_function_tapes);
    bcj_sequence *sequence = bcj_alloc_zeroed(layout->query->team->budget, 1, size_bytes);
    if (sequence) sequence->layout = layout;
    return sequence;
}

void bcj_sequence_free(bcj_sequence *sequence) {
    if (!sequence) return;
    bcj_tape *shared[] = {&sequence->rows, &sequence->partitions.numbers, &sequence->partitions.starts,
                          &sequence->peers.numbers, &sequence->peers.starts};
    for (size_t i = 0; i < BCJ_COUNT(shared); i++) bcj_tape_free(shared[i]);
    for (uint32_t f = 0; f < sequence->layout->window->n_functions; f++) {
        for (int side = BCJ_START; side <= BCJ_END; side++) bcj_tape_free(&sequence->functions[f].edges[side]);
        for (size_t i = 0; i < BCJ_MAX_TREE_LEVELS; i++) bcj_tape_free(&sequence->functions[f].levels[i]);
    }
    bcj_free(sequence);
}

bcj_status bcj_window_start_tape(const bcj_window_call *call, bcj_tape *tape) {
    const bcj_sequence *sequence = call->sequence;
    const bcj_query_state *query = sequence->layout->query;
    uint64_t size_bytes = sequence->rows.n_rows * TAPE_ROW_BYTES * (sequence->layout->window->n_functions + 1);
    bool is_paged = sequence->rows.store || size_bytes > bcj_query_thread_memory(query) / 2;
    return bcj_tape_start(tape, query->team->budget, is_paged ? query->spill : NULL, 1, call->err);
}

bcj_status bcj_window_write_numbers(const bcj_window_call *call, bcj_tape *tape, const uint64_t *numbers, uint32_t n) {
    return bcj_tape_append(tape, 0, &(bcj_batch){n, 1, &(bcj_vector){BCJ_LAYOUT_I64, .values = numbers}}, call->err);
}

bcj_status bcj_window_read_numbers(const bcj_window_call *call, const bcj_tape *tape, const uint64_t *positions,
                                   uint32_t n, const uint64_t **out) {
    bcj_vector numbers;
    BCJ_TRY(bcj_tape_gather(tape, &call->thread->reader, 0, positions, n, call->scratch, &numbers, call->err));
    *out = numbers.values;
    return BCJ_OK;
}

uint32_t bcj_window_next_batch(const bcj_window_call *call, uint64_t first, uint64_t end) {
    bcj_arena_reset(call->scratch);
    uint32_t most = bcj_sequence_batch_rows(call->sequence, first);
    return (uint32_t)BCJ_MIN(end - first, most);
}

/* Numbers the values that are not NULL, so that the nth in a frame is two look-ups away. */
static bcj_status number_values(const bcj_window_call *call) {
    const bcj_tape *rows = &call->sequence->rows;
    bcj_tape *tapes = bcj_tapes_of(call)->levels;
    BCJ_TRY(bcj_window_start_tape(call, &tapes[VALUES_BEFORE]));
    BCJ_TRY(bcj_window_start_tape(call, &tapes[VALUE_POSITIONS]));
    uint64_t before[BCJ_BATCH_ROWS + BCJ_PADDING], positions[BCJ_BATCH_ROWS + BCJ_PADDING], n_values = 0;
    uint32_t n;
    for (uint64_t first = 0; (n = bcj_window_next_batch(call, first, rows->n_rows)); first += n) {
        bcj_vector values;
        BCJ_TRY(bcj_tape_slice(rows, &call->thread->reader, bcj_columns_of(call)->arguments[0], first, n, call->scratch,
                               &values, call->err));
        uint32_t n_found = 0;
        for (uint32_t i = 0; i < n; i++) {
            before[i] = n_values + n_found;
            positions[n_found] = first + i;
            n_found += !values.nulls || !values.nulls[i];
        }
        n_values += n_found;
        BCJ_TRY(bcj_window_write_numbers(call, &tapes[VALUES_BEFORE], before, n));
        BCJ_TRY(bcj_window_write_numbers(call, &tapes[VALUE_POSITIONS], positions, n_found));
    }
    /* One entry more of each, for the frames at the end and those without the value. */
    before[0] = n_values;
    positions[0] = rows->n_rows - 1;
    BCJ_TRY(bcj_window_write_numbers(call, &tapes[VALUES_BEFORE], before, 1));
    BCJ_TRY(bcj_window_write_numbers(call, &tapes[VALUE_POSITIONS], positions, 1));
    BCJ_TRY(bcj_tape_seal(&tapes[VALUES_BEFORE], call->err));
    return bcj_tape_seal(&tapes[VALUE_POSITIONS], call->err);
}

static bool needs_peers(const bcj_window *window) {
    for (const bcj_window_function *f = window->functions; f < window->functions + window->n_functions; f++)
        if (f->kind == BCJ_WINDOW_RANK || f->kind == BCJ_WINDOW_DENSE_RANK || f->start.kind >= BCJ_EDGE_PEERS ||
            f->end.kind >= BCJ_EDGE_PEERS)
            return true;
    return false;
}

bcj_status bcj_sequence_prepare(bcj_sequence *sequence, bcj_window_thread *thread, bcj_error *err) {
    const bcj_window *window = sequence->layout->window;
    bcj_window_call call = {sequence, thread, 0, &thread->scratch, err};
    sequence->most_arguments =
        takes_strings(window) ? bcj_tape_rows_within(&sequence->rows, bcj_window_batch_bytes(sequence->layout->query))
                              : BCJ_BATCH_ROWS;
    BCJ_TRY(bcj_find_runs(&call, window->partition.n, &sequence->partitions));
    if (needs_peers(window)) BCJ_TRY(bcj_find_runs(&call, window->partition.n + window->n_keys, &sequence->peers));
    for (; call.function < window->n_functions; call.function++) {
        const bcj_window_function *function = bcj_function_of(&call);
        BCJ_TRY(bcj_frames_prepare(&call));
        if (function->kind == BCJ_WINDOW_AGGREGATE) BCJ_TRY(bcj_window_aggregate_prepare(&call));
        else if (function->ignores_nulls) BCJ_TRY(number_values(&call));
    }
    return BCJ_OK;
}

static bcj_status rank_rows(const bcj_window_call *call, const uint64_t *positions, uint32_t n, bcj_vector *out) {
    const bcj_sequence *sequence = call->sequence;
    bcj_window_kind kind = bcj_function_of(call)->kind;
    const uint64_t *own = positions, *least;
    BCJ_TRY(bcj_run_edges(call, &sequence->partitions, BCJ_START, positions, n, &least));
    if (kind == BCJ_WINDOW_RANK) BCJ_TRY(bcj_run_edges(call, &sequence->peers, BCJ_START, positions, n, &own));
    if (kind == BCJ_WINDOW_DENSE_RANK) {
        BCJ_TRY(bcj_window_read_numbers(call, &sequence->peers.numbers, positions, n, &own));
        BCJ_TRY(bcj_window_read_numbers(call, &sequence->peers.numbers, least, n, &least));
    }
    int32_t *ranks = bcj_arena_vector(call->scratch, n, sizeof *ranks);
    if (!ranks) return bcj_fail_memory(call->err);
    uint64_t all_bits = 0;
    for (size_t i = 0; i < n; i++) {
        all_bits |= own[i] - least[i] + 1;
        ranks[i] = (int32_t)(own[i] - least[i] + 1);
    }
    *out = (bcj_vector){BCJ_LAYOUT_I32, .values = ranks};
    if (all_bits <= INT32_MAX) return BCJ_OK;
    (void)bcj_fail(call->err, "arithmetic overflow: a row's rank in its window does not fit INT");
    return bcj_error_hint(call->err, "Number the rows with count(*) OVER (... ROWS UNBOUNDED PRECEDING), a BIGINT.");
}

static bcj_status pick_values(const bcj_window_call *call, const uint64_t *positions, uint32_t n, bcj_vector *out) {
    const bcj_window_function *function = bcj_function_of(call);
    const bcj_tape *tapes = bcj_tapes_of(call)->levels;
    bcj_frames frames;
    BCJ_TRY(bcj_frames_at(call, positions, n, &frames));
    const uint64_t *starts = frames.starts, *ends = frames.ends;
    if (function->ignores_nulls) {
        BCJ_TRY(bcj_window_read_numbers(call, &tapes[VALUES_BEFORE], starts, n, &starts));
        BCJ_TRY(bcj_window_read_numbers(call, &tapes[VALUES_BEFORE], ends, n, &ends));
    }
    uint8_t *missing = bcj_arena_vector(call->scratch, n, 1);
    if (!missing) return bcj_fail_memory(call->err);
    uint64_t chosen[BCJ_BATCH_ROWS], last = call->sequence->rows.n_rows - 1;
    uint64_t distance = function->nth > 0 ? (uint64_t)function->nth : -(uint64_t)function->nth;
    for (size_t i = 0; i < n; i++) {
        missing[i] = ends[i] - starts[i] < distance;
        uint64_t wanted = function->nth > 0 ? starts[i] + distance - 1 : ends[i] - distance;
        uint64_t nearby = function->nth > 0 ? ends[i] : starts[i];
        chosen[i] = missing[i] ? BCJ_MIN(nearby, last) : wanted;
    }
    const uint64_t *rows = chosen;
    if (function->ignores_nulls) BCJ_TRY(bcj_window_read_numbers(call, &tapes[VALUE_POSITIONS], chosen, n, &rows));
    BCJ_TRY(bcj_tape_gather(&call->sequence->rows, &call->thread->reader, bcj_columns_of(call)->arguments[0], rows, n,
                            call->scratch, out, call->err));
    for (size_t i = 0; out->nulls && i < n; i++) missing[i] |= out->nulls[i];
    out->nulls = missing;
    return BCJ_OK;
}

bcj_status bcj_window_evaluate(const bcj_window_call *call, const uint64_t *positions, uint32_t n, bcj_vector *out) {
    switch (bcj_function_of(call)->kind) {
    case BCJ_WINDOW_AGGREGATE: return bcj_window_aggregate_evaluate(call, positions, n, out);
    case BCJ_WINDOW_NTH_VALUE: return pick_values(call, positions, n, out);
    default: return rank_rows(call, positions, n, out);
    }
}
