/* The sum of squared deviations, by Chan's rule for merging counts, means and such sums: it never subtracts two large
 * numbers. */
#include "exec/aggregate/state.h"

enum { COUNT, MEAN, SQUARES, N_PARTIALS };

static void start(bcj_state *state) {
    state->n_partials = N_PARTIALS;
    memset(state->widths, sizeof(double), N_PARTIALS);
}

static bool lift(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    (void)state;
    return bcj_vector_repeat(BCJ_LAYOUT_F64, (bcj_value){.real = 1}, n, scratch, &out[COUNT]) &&
           bcj_vector_flatten(inputs, n, scratch, &out[MEAN]) &&
           bcj_vector_repeat(BCJ_LAYOUT_F64, (bcj_value){.real = 0}, n, scratch, &out[SQUARES]);
}

static bcj_status merge(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    (void)err;
    double *restrict counts = state->arrays[COUNT], *restrict means = state->arrays[MEAN];
    double *restrict squares = state->arrays[SQUARES];
    const double *more_counts = partials[COUNT].values, *more_means = partials[MEAN].values;
    const double *more_squares = partials[SQUARES].values;
    const uint8_t *nulls = partials[MEAN].nulls;
    for (size_t i = 0, n = update->n_rows; i < n; i++) {
        if ((nulls && nulls[i]) || more_counts[i] == 0) continue;
        uint32_t id = update->ids[i];
        double before = counts[id], delta = more_means[i] - means[id];
        double step = delta * (more_counts[i] / (before + more_counts[i]));
        counts[id] = before + more_counts[i];
        means[id] += step;
        squares[id] += more_squares[i] + delta * before * step;
    }
    return BCJ_OK;
}

static bcj_status partials(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    for (size_t a = 0; a < N_PARTIALS; a++)
        BCJ_TRY(bcj_state_view(state->arrays[a], BCJ_LAYOUT_F64, NULL, range, &out[a], err));
    return BCJ_OK;
}

static bcj_status finish(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    uint8_t *nulls = bcj_arena_vector(range.scratch, range.n, 1);
    if (!nulls) return bcj_fail_memory(err);
    for (size_t i = 0; i < range.n; i++) nulls[i] = ((const double *)state->arrays[COUNT])[range.first + i] == 0;
    *out = (bcj_vector){BCJ_LAYOUT_F64, nulls, .values = (const double *)state->arrays[SQUARES] + range.first};
    return BCJ_OK;
}

const bcj_state_methods bcj_squares_methods = {start, lift, merge, partials, finish};
