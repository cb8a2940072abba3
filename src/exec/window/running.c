/* Counts, sums, least and greatest values from a partition's first row on, in one pass. Reals are added in order, and
 * so round as they do in Spark. */
#include "exec/window/sequence.h"

bool bcj_can_run(const bcj_aggregate *aggregate) {
    return aggregate->kind <= BCJ_AGGREGATE_MAX &&
           (aggregate->kind == BCJ_AGGREGATE_COUNT || bcj_type_layout(aggregate->argument->type) != BCJ_LAYOUT_BYTES);
}

typedef struct {
    bcj_aggregate_kind kind;
    uint64_t partition;
    bcj_value value;
} running;

BCJ_INLINE bcj_layout result_layout(bcj_aggregate_kind kind, bcj_layout layout) {
    if (kind != BCJ_AGGREGATE_SUM) return kind == BCJ_AGGREGATE_COUNT ? BCJ_LAYOUT_I64 : layout;
    return layout == BCJ_LAYOUT_F32 || layout == BCJ_LAYOUT_F64 ? BCJ_LAYOUT_F64 : BCJ_LAYOUT_I128;
}

BCJ_INLINE bcj_value step(bcj_aggregate_kind kind, bcj_layout layout, bcj_value so_far, bcj_value value) {
    bool is_real = layout == BCJ_LAYOUT_F32 || layout == BCJ_LAYOUT_F64;
    if (kind == BCJ_AGGREGATE_COUNT) return (bcj_value){.integer = so_far.integer + 1};
    if (so_far.is_null) return value;
    if (kind != BCJ_AGGREGATE_SUM) {
        bcj_int128 old = is_real ? bcj_real_order(so_far.real) : so_far.integer;
        bcj_int128 new = is_real ? bcj_real_order(value.real) : value.integer;
        return (kind == BCJ_AGGREGATE_MIN ? new < old : new > old) ? value : so_far;
    }
    if (is_real) return (bcj_value){.real = so_far.real + value.real};
    if (layout != BCJ_LAYOUT_I128) return (bcj_value){.integer = so_far.integer + value.integer};
    bcj_int128 sum;
    bool overflows =
        so_far.integer == BCJ_SUM_OVERFLOWED || __builtin_add_overflow(so_far.integer, value.integer, &sum);
    return (bcj_value){.integer = overflows ? BCJ_SUM_OVERFLOWED : sum};
}

BCJ_INLINE void run_body(bcj_aggregate_kind kind, bcj_layout layout, running *state, const bcj_vector *input,
                         const uint64_t *partitions, size_t n, void *restrict out, uint8_t *restrict nulls) {
    const bcj_vector values = {layout, input->nulls, .values = input->values};
    bcj_value so_far = state->value;
    uint64_t partition = state->partition;
    for (size_t i = 0; i < n; i++) {
        if (partitions[i] != partition) so_far = (bcj_value){.is_null = kind != BCJ_AGGREGATE_COUNT};
        partition = partitions[i];
        bcj_value value = bcj_vector_value(&values, i);
        if (!value.is_null) so_far = step(kind, layout, so_far, value);
        nulls[i] = so_far.is_null;
        bcj_value_store(result_layout(kind, layout), so_far, out, i);
    }
    *state = (running){kind, partition, so_far};
}

static void run(running *state, const bcj_vector *input, const uint64_t *partitions, size_t n, void *out,
                uint8_t *nulls) {
    bcj_layout layout = state->kind == BCJ_AGGREGATE_SUM ? input->layout : BCJ_LAYOUT_BYTES;
    switch (layout) {
    case BCJ_LAYOUT_I32: run_body(BCJ_AGGREGATE_SUM, BCJ_LAYOUT_I32, state, input, partitions, n, out, nulls); break;
    case BCJ_LAYOUT_I64: run_body(BCJ_AGGREGATE_SUM, BCJ_LAYOUT_I64, state, input, partitions, n, out, nulls); break;
    case BCJ_LAYOUT_F64: run_body(BCJ_AGGREGATE_SUM, BCJ_LAYOUT_F64, state, input, partitions, n, out, nulls); break;
    default: run_body(state->kind, input->layout, state, input, partitions, n, out, nulls);
    }
}

bcj_status bcj_write_running(const bcj_window_call *call, bcj_tape *tape) {
    const bcj_sequence *sequence = call->sequence;
    bcj_tape_reader *reader = &call->thread->reader;
    running state = {bcj_function_of(call)->call.kind, .partition = UINT64_MAX};
    BCJ_TRY(bcj_window_start_tape(call, tape));
    uint32_t n;
    for (uint64_t first = 0; (n = bcj_window_next_batch(call, first, sequence->rows.n_rows)); first += n) {
        bcj_vector input, partitions;
        BCJ_TRY(bcj_tape_slice(&sequence->rows, reader, bcj_columns_of(call)->arguments[0], first, n, call->scratch,
                               &input, call->err));
        BCJ_TRY(
            bcj_tape_slice(&sequence->partitions.numbers, reader, 0, first, n, call->scratch, &partitions, call->err));
        bcj_layout layout = result_layout(state.kind, input.layout);
        void *values = bcj_arena_vector(call->scratch, n, bcj_layout_width(layout));
        uint8_t *nulls = bcj_arena_vector(call->scratch, n, 1);
        if (!values || !nulls) return bcj_fail_memory(call->err);
        run(&state, &input, partitions.values, n, values, nulls);
        bcj_vector results = {layout, memchr(nulls, 1, n) ? nulls : NULL, .values = values};
        BCJ_TRY(bcj_tape_append(tape, 0, &(bcj_batch){n, 1, &results}, call->err));
    }
    return bcj_tape_seal(tape, call->err);
}
