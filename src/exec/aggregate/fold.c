/* The bitwise aggregates and the product: one operator, folded over a group's values. */
#include "exec/aggregate/state.h"

enum { VALUE, PRESENT };

static void start(bcj_state *state) {
    state->n_partials = 1;
    state->widths[VALUE] = sizeof(uint64_t);
    state->widths[PRESENT] = 1;
}

static bool lift(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    (void)state;
    return bcj_vector_flatten(inputs, n, scratch, out);
}

BCJ_INLINE void fold_body(bcj_aggregate_kind kind, bcj_state *state, const bcj_vector *rows, const bcj_update *update) {
    uint8_t *restrict present = state->arrays[PRESENT];
    for (size_t i = 0, n = update->n_rows; i < n; i++) {
        if (rows->nulls && rows->nulls[i]) continue;
        uint32_t id = update->ids[i];
        if (kind == BCJ_AGGREGATE_PRODUCT) {
            double *product = (double *)state->arrays[VALUE] + id;
            *product = (present[id] ? *product : 1) * ((const double *)rows->values)[i];
        } else {
            uint64_t *bits = (uint64_t *)state->arrays[VALUE] + id, value = ((const uint64_t *)rows->values)[i];
            if (kind == BCJ_AGGREGATE_BIT_AND) *bits = present[id] ? *bits & value : value;
            else *bits = kind == BCJ_AGGREGATE_BIT_OR ? *bits | value : *bits ^ value;
        }
        present[id] = 1;
    }
}

static bcj_status merge(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    (void)err;
    switch (state->aggregate->kind) {
    case BCJ_AGGREGATE_BIT_AND: fold_body(BCJ_AGGREGATE_BIT_AND, state, partials, update); break;
    case BCJ_AGGREGATE_BIT_OR: fold_body(BCJ_AGGREGATE_BIT_OR, state, partials, update); break;
    case BCJ_AGGREGATE_BIT_XOR: fold_body(BCJ_AGGREGATE_BIT_XOR, state, partials, update); break;
    default: fold_body(BCJ_AGGREGATE_PRODUCT, state, partials, update);
    }
    return BCJ_OK;
}

static bcj_status view(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    return bcj_state_view(state->arrays[VALUE], bcj_type_layout(state->type), state->arrays[PRESENT], range, out, err);
}

const bcj_state_methods bcj_fold_methods = {start, lift, merge, view, .finish = view};
