/* Any one of a group's values. Only the rows that settle a group are looked at, so a coded column is never decoded
 * whole: a key that the other keys decide costs next to nothing. */
#include "exec/aggregate/state.h"

enum { VALUE, HAS_VALUE, IS_SETTLED };

static void start(bcj_state *state) {
    state->n_partials = 1;
    state->widths[VALUE] = (uint8_t)bcj_layout_width(bcj_type_layout(state->type));
    state->widths[HAS_VALUE] = state->widths[IS_SETTLED] = 1;
}

static bool lift(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    (void)state, (void)n, (void)scratch;
    *out = *inputs;
    return true;
}

static uint32_t settle(uint8_t *restrict is_settled, const uint8_t *skipped, const bcj_update *update,
                       uint32_t *restrict rows) {
    const uint32_t *ids = update->ids;
    uint32_t n_settling = 0;
    for (uint32_t row = 0, n = update->n_rows; row < n; row++) {
        uint8_t was_settled = is_settled[ids[row]], settles = ~(was_settled | skipped[row]) & 1;
        is_settled[ids[row]] = was_settled | settles;
        rows[n_settling] = row;
        n_settling += settles;
    }
    return n_settling;
}

static bcj_status merge(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    if (update->first_new == update->n_groups && !state->has_empty_groups) return BCJ_OK;
    const uint8_t *skipped = state->aggregate->kind == BCJ_AGGREGATE_ANY ? partials->nulls : NULL;
    state->has_empty_groups |= skipped != NULL;
    uint32_t *rows = bcj_arena_vector(update->scratch, update->n_rows + 1, sizeof *rows);
    if (!rows) return bcj_fail_memory(err);
    uint32_t n = settle(state->arrays[IS_SETTLED], skipped ? skipped : (const uint8_t *)bcj_rows_zero(), update, rows);
    bcj_vector chosen;
    if (!bcj_vector_take(partials, rows, n, update->scratch, &chosen) ||
        !bcj_vector_flatten(&chosen, n, update->scratch, &chosen))
        return bcj_fail_memory(err);
    for (uint32_t i = 0; i < n; i++) {
        bcj_value value = bcj_vector_value(&chosen, i);
        if (value.is_null) continue;
        if (chosen.layout == BCJ_LAYOUT_BYTES) {
            value.string.data = bcj_arena_copy(&state->strings, value.string.data, value.string.size);
            if (!value.string.data) return bcj_fail_memory(err);
        }
        bcj_value_store(chosen.layout, value, state->arrays[VALUE], update->ids[rows[i]]);
        ((uint8_t *)state->arrays[HAS_VALUE])[update->ids[rows[i]]] = 1;
    }
    return BCJ_OK;
}

static bcj_status view(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    return bcj_state_view(state->arrays[VALUE], bcj_type_layout(state->type), state->arrays[HAS_VALUE], range, out,
                          err);
}

const bcj_state_methods bcj_any_methods = {start, lift, merge, view, .finish = view};
