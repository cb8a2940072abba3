#include "exec/aggregate/state.h"

#include "exec/rows.h"

static const bcj_state_methods *methods_for(bcj_aggregate_kind kind, bcj_type type) {
    switch (kind) {
    case BCJ_AGGREGATE_COUNT: return &bcj_count_methods;
    case BCJ_AGGREGATE_SUM: return bcj_type_is_real(type) ? &bcj_real_sum_methods : &bcj_integer_sum_methods;
    case BCJ_AGGREGATE_ANY:
    case BCJ_AGGREGATE_ANY_ROW: return &bcj_any_methods;
    case BCJ_AGGREGATE_BIT_AND:
    case BCJ_AGGREGATE_BIT_OR:
    case BCJ_AGGREGATE_BIT_XOR:
    case BCJ_AGGREGATE_PRODUCT: return &bcj_fold_methods;
    case BCJ_AGGREGATE_SQUARES:
    case BCJ_AGGREGATE_CUBES:
    case BCJ_AGGREGATE_FOURTH_POWERS: return &bcj_moment_methods;
    case BCJ_AGGREGATE_CO_MOMENT: return &bcj_co_moment_methods;
    default: return bcj_aggregate_is_holistic(kind) ? &bcj_holistic_methods : &bcj_pick_methods;
    }
}

bcj_state bcj_state_of(const bcj_aggregate *aggregate, bcj_type type, bcj_budget *budget) {
    bcj_state state = {aggregate, methods_for(aggregate->kind, type), type, .strings.budget = budget,
                       .backlog = {.rows.budget = budget, .items.budget = budget}};
    state.methods->start(&state);
    return state;
}

bool bcj_state_reserve(bcj_state *state, uint32_t n_groups) {
    size_t capacity = n_groups <= state->capacity ? state->capacity : (size_t)1 << bcj_bit_width(n_groups - 1);
    for (size_t a = 0; a < BCJ_STATE_ARRAYS; a++) {
        if (!state->widths[a] || (state->arrays[a] && capacity == state->capacity)) continue;
        void *array = bcj_alloc_zeroed(state->strings.budget, capacity, state->widths[a]);
        if (!array) return false;
        if (state->arrays[a]) memcpy(array, state->arrays[a], (size_t)state->capacity * state->widths[a]);
        bcj_free(state->arrays[a]);
        state->arrays[a] = array;
    }
    state->capacity = (uint32_t)capacity;
    return true;
}

bcj_status bcj_state_merge(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    if (update->n_groups > state->capacity && !bcj_state_reserve(state, update->n_groups)) return bcj_fail_memory(err);
    return state->methods->merge(state, partials, update, err);
}

bcj_status bcj_state_settle(bcj_state *state, uint32_t n_groups, bcj_error *err) {
    return !state->methods->settle || state->methods->settle(state, n_groups) ? BCJ_OK : bcj_fail_memory(err);
}

size_t bcj_state_size_bytes(const bcj_state *state, uint32_t n_groups) {
    size_t size_bytes = state->strings.size_bytes + bcj_backlog_size_bytes(&state->backlog);
    for (size_t a = 0; a < BCJ_STATE_ARRAYS; a++) size_bytes += (size_t)n_groups * state->widths[a];
    return size_bytes;
}

void bcj_state_clear(bcj_state *state, uint32_t n_groups) {
    for (size_t a = 0; a < BCJ_STATE_ARRAYS; a++)
        if (state->arrays[a])
            memset(state->arrays[a], 0, (size_t)BCJ_MIN(n_groups, state->capacity) * state->widths[a]);
    state->has_empty_groups = false;
    bcj_backlog_clear(&state->backlog);
    bcj_arena_free(&state->strings);
    bcj_store_free(state->overflow);
    state->overflow = NULL;
}

void bcj_state_free(bcj_state *state) {
    for (size_t a = 0; a < BCJ_STATE_ARRAYS; a++) bcj_free(state->arrays[a]);
    bcj_backlog_free(&state->backlog);
    bcj_arena_free(&state->strings);
    bcj_store_free(state->overflow);
}

static const uint8_t *negated(const uint8_t *flags, uint32_t n, bcj_arena *scratch) {
    uint8_t *restrict out = bcj_arena_vector(scratch, n, 1);
    if (!out) return NULL;
    for (size_t i = 0; i < n; i++) out[i] = flags[i] ^ 1;
    return out;
}

bool bcj_flags_present(const uint8_t *nulls, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    if (!nulls) return bcj_vector_repeat(BCJ_LAYOUT_BOOL, (bcj_value){.integer = 1}, n, scratch, out);
    *out = (bcj_vector){BCJ_LAYOUT_BOOL, .values = negated(nulls, n, scratch)};
    return out->values;
}

bcj_status bcj_state_view(const void *array, bcj_layout layout, const uint8_t *present, bcj_state_range range,
                          bcj_vector *out, bcj_error *err) {
    *out = bcj_vector_from(&(bcj_vector){layout, .values = array}, range.first);
    if (!present || !memchr(present + range.first, 0, range.n)) return BCJ_OK;
    out->nulls = negated(present + range.first, range.n, range.scratch);
    if (!out->nulls) return bcj_fail_memory(err);
    /* The zeros under a NULL are not yet a string that can be read. */
    for (uint32_t i = 0; layout == BCJ_LAYOUT_BYTES && i < range.n; i++)
        if (out->nulls[i]) ((bcj_string *)out->values)[i] = bcj_string_empty();
    return BCJ_OK;
}
