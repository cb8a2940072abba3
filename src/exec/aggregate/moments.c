/* Sums of powers of the deviations from the mean, and of the products of two columns' deviations. They merge by the
 * rules of Chan and Pebay, which never subtract two large numbers. The last array of a state is its result. */
#include "exec/aggregate/state.h"

enum { COUNT, MEAN, SQUARES, CUBES, FOURTH_POWERS };
enum { OTHER_MEAN = MEAN + 1, PRODUCTS };

static void start(bcj_state *state) {
    bcj_aggregate_kind kind = state->aggregate->kind;
    state->n_partials = 1 + (kind == BCJ_AGGREGATE_CO_MOMENT ? PRODUCTS : SQUARES + kind - BCJ_AGGREGATE_SQUARES);
    memset(state->widths, sizeof(double), state->n_partials);
}

static bool lift(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    bcj_vector zeros;
    if (!bcj_vector_repeat(BCJ_LAYOUT_F64, (bcj_value){.real = 0}, n, scratch, &zeros)) return false;
    for (uint32_t a = SQUARES; a < state->n_partials; a++) out[a] = zeros;
    return bcj_vector_repeat(BCJ_LAYOUT_F64, (bcj_value){.real = 1}, n, scratch, &out[COUNT]) &&
           bcj_vector_flatten(inputs, n, scratch, &out[MEAN]) &&
           (!state->aggregate->by || bcj_vector_flatten(&inputs[1], n, scratch, &out[OTHER_MEAN]));
}

BCJ_INLINE double real_at(const bcj_vector *vector, size_t row) { return ((const double *)vector->values)[row]; }
BCJ_INLINE bool is_null_at(const bcj_vector *vector, size_t row) { return vector->nulls && vector->nulls[row]; }

BCJ_INLINE void merge_body(uint32_t last, bcj_state *state, const bcj_vector *partials, const bcj_update *update) {
    double *restrict counts = state->arrays[COUNT], *restrict means = state->arrays[MEAN];
    double *restrict squares = state->arrays[SQUARES], *restrict cubes = state->arrays[CUBES];
    double *restrict fourths = state->arrays[FOURTH_POWERS];
    for (size_t i = 0, n = update->n_rows; i < n; i++) {
        uint32_t id = update->ids[i];
        double a = counts[id], b = real_at(&partials[COUNT], i), more_squares = real_at(&partials[SQUARES], i);
        if (is_null_at(&partials[MEAN], i) || b == 0) continue;
        if (a == 0) { /* as it is, so that the mean of equal values stays exact; an infinity makes NaN */
            counts[id] = b;
            double mean = means[id] = real_at(&partials[MEAN], i);
            for (uint32_t p = SQUARES; p <= last; p++)
                ((double *)state->arrays[p])[id] = real_at(&partials[p], i) + 0 * mean;
            continue;
        }
        double delta = real_at(&partials[MEAN], i) - means[id], step = delta / (a + b);
        if (last >= FOURTH_POWERS)
            fourths[id] += real_at(&partials[FOURTH_POWERS], i) +
                           step * step * step * delta * a * b * (a * a - a * b + b * b) +
                           6 * step * step * (a * a * more_squares + b * b * squares[id]) +
                           4 * step * (a * real_at(&partials[CUBES], i) - b * cubes[id]);
        if (last >= CUBES)
            cubes[id] += real_at(&partials[CUBES], i) + step * step * delta * a * b * (a - b) +
                         3 * step * (a * more_squares - b * squares[id]);
        squares[id] += more_squares + delta * (b == 1 ? delta - step : step * a * b);
        means[id] += step * b;
        counts[id] = a + b;
    }
}

static bcj_status merge_powers(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    (void)err;
    if (state->n_partials == SQUARES + 1) merge_body(SQUARES, state, partials, update);
    else merge_body(state->n_partials - 1, state, partials, update);
    return BCJ_OK;
}

static bcj_status merge_products(bcj_state *state, const bcj_vector *partials, const bcj_update *update,
                                 bcj_error *err) {
    (void)err;
    double *restrict counts = state->arrays[COUNT], *restrict products = state->arrays[PRODUCTS];
    double *restrict x_means = state->arrays[MEAN], *restrict y_means = state->arrays[OTHER_MEAN];
    for (size_t i = 0, n = update->n_rows; i < n; i++) {
        uint32_t id = update->ids[i];
        double a = counts[id], b = real_at(&partials[COUNT], i);
        if (is_null_at(&partials[MEAN], i) || is_null_at(&partials[OTHER_MEAN], i) || b == 0) continue;
        double y = real_at(&partials[OTHER_MEAN], i), share = (a + b) / b;
        double x_delta = real_at(&partials[MEAN], i) - x_means[id];
        x_means[id] += x_delta / share;
        y_means[id] += (y - y_means[id]) / share;
        products[id] += real_at(&partials[PRODUCTS], i) + x_delta * (y - y_means[id]) * b;
        counts[id] = a + b;
    }
    return BCJ_OK;
}

static bcj_status partials(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    for (size_t a = 0; a < state->n_partials; a++)
        BCJ_TRY(bcj_state_view(state->arrays[a], BCJ_LAYOUT_F64, NULL, range, &out[a], err));
    return BCJ_OK;
}

static bcj_status finish(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    uint8_t *nulls = bcj_arena_vector(range.scratch, range.n, 1);
    if (!nulls) return bcj_fail_memory(err);
    for (size_t i = 0; i < range.n; i++) nulls[i] = ((const double *)state->arrays[COUNT])[range.first + i] == 0;
    const double *results = state->arrays[state->n_partials - 1];
    *out = (bcj_vector){BCJ_LAYOUT_F64, nulls, .values = results + range.first};
    return BCJ_OK;
}

const bcj_state_methods bcj_moment_methods = {start, lift, merge_powers, partials, .finish = finish};
const bcj_state_methods bcj_co_moment_methods = {start, lift, merge_products, partials, .finish = finish};
