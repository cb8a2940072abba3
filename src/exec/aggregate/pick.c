/* min, max, min_by and max_by: each keeps the row with the best key. The key is the result too, unless the row
 * carries a value: the argument of min_by, or a nested value, whose key is a string that orders as it does. */
#include "exec/aggregate/state.h"

#include "column/nested_key.h"
#include "column/string_word.h"

enum { KEY, HAS_KEY, VALUE, HAS_VALUE };

static bcj_type key_type(const bcj_state *state) {
    return (state->aggregate->by ? state->aggregate->by : state->aggregate->argument)->type;
}

static bool carries_value(const bcj_state *state) { return state->n_partials == 2; }

static void start(bcj_state *state) {
    state->n_partials = state->aggregate->by || bcj_type_is_nested(state->type) ? 2 : 1;
    state->widths[KEY] = (uint8_t)bcj_layout_width(bcj_type_layout(key_type(state)));
    state->widths[HAS_KEY] = 1;
    state->widths[VALUE] = carries_value(state) ? (uint8_t)bcj_layout_width(bcj_type_layout(state->type)) : 0;
    state->widths[HAS_VALUE] = carries_value(state);
}

static bool lift(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    if (!bcj_vector_flatten(&inputs[state->aggregate->by != NULL], n, scratch, &out[0])) return false;
    return !carries_value(state) || (bcj_nested_order_keys(key_type(state), &out[0], n, scratch, &out[0]) &&
                                     bcj_vector_flatten(&inputs[0], n, scratch, &out[1]));
}

/* `flip` is all ones to prefer the greater. */
BCJ_INLINE bool is_better(bcj_layout layout, const void *values, size_t row, const void *kept, size_t id,
                          int64_t flip) {
    switch (layout) {
    case BCJ_LAYOUT_BOOL: return (((const uint8_t *)values)[row] ^ flip) < (((const uint8_t *)kept)[id] ^ flip);
    case BCJ_LAYOUT_I32: return (((const int32_t *)values)[row] ^ flip) < (((const int32_t *)kept)[id] ^ flip);
    case BCJ_LAYOUT_I64: return (((const int64_t *)values)[row] ^ flip) < (((const int64_t *)kept)[id] ^ flip);
    case BCJ_LAYOUT_I128: return (((const bcj_int128 *)values)[row] ^ flip) < (((const bcj_int128 *)kept)[id] ^ flip);
    case BCJ_LAYOUT_BYTES: {
        bcj_string a = ((const bcj_string *)values)[row], b = ((const bcj_string *)kept)[id];
        uint64_t a_word = bcj_string_order_word(a, 0), b_word = bcj_string_order_word(b, 0);
        if (a_word != b_word || a.size <= BCJ_WORD_LETTERS) return (a_word ^ flip) < (b_word ^ flip);
        return (bcj_string_compare(a, b) ^ flip) < flip;
    }
    default: {
        double a = layout == BCJ_LAYOUT_F32 ? ((const float *)values)[row] : ((const double *)values)[row];
        double b = layout == BCJ_LAYOUT_F32 ? ((const float *)kept)[id] : ((const double *)kept)[id];
        if (BCJ_LIKELY(flip ? a <= b : a >= b)) return false;
        return (bcj_real_order(a) ^ flip) < (bcj_real_order(b) ^ flip);
    }
    }
}

static int64_t flip_of(const bcj_state *state) {
    bcj_aggregate_kind kind = state->aggregate->kind;
    return kind == BCJ_AGGREGATE_MAX || kind == BCJ_AGGREGATE_MAX_BY ? -1 : 0;
}

#define FLAG_CONTENDERS(type)                                                                                          \
    if (flip)                                                                                                          \
        for (size_t i = 0; i < n; i++) flags[i] = !(((const type *)keys->values)[i] <= ((const type *)bests)[i]);      \
    else                                                                                                               \
        for (size_t i = 0; i < n; i++) flags[i] = !(((const type *)keys->values)[i] >= ((const type *)bests)[i])

/* Lists the rows that may beat what their group had before the batch. They are found many at a time and without a
 * branch, and then nearly all of them win. */
BCJ_CLONES static uint32_t list_contenders(const bcj_state *state, const bcj_vector *keys, const bcj_update *update,
                                           uint32_t *rows) {
    size_t n = update->n_rows;
    int64_t flip = flip_of(state), bests[BCJ_BATCH_ROWS];
    uint8_t flags[BCJ_BATCH_ROWS], has_key[BCJ_BATCH_ROWS];
    bcj_gather_among(state->arrays[KEY], update->n_groups, state->widths[KEY], update->ids, n, bests);
    bcj_gather_among(state->arrays[HAS_KEY], update->n_groups, 1, update->ids, n, has_key);
    if (keys->layout == BCJ_LAYOUT_I32) {
        FLAG_CONTENDERS(int32_t);
    } else if (keys->layout == BCJ_LAYOUT_I64) {
        FLAG_CONTENDERS(int64_t);
    } else {
        FLAG_CONTENDERS(double);
    }
    const uint8_t *nulls = keys->nulls ? keys->nulls : (const uint8_t *)bcj_rows_zero();
    for (size_t i = 0; i < n; i++) flags[i] = (flags[i] | (has_key[i] ^ 1)) & (nulls[i] ^ 1);
    return bcj_select(flags, (uint32_t)n, true, rows);
}

BCJ_INLINE uint32_t contest_body(bcj_layout layout, bcj_state *state, const bcj_vector *keys, const bcj_update *update,
                                 uint32_t *restrict winners) {
    bool is_screened = layout == BCJ_LAYOUT_I32 || layout == BCJ_LAYOUT_I64 || layout == BCJ_LAYOUT_F64;
    int64_t flip = flip_of(state);
    const uint8_t *nulls = keys->nulls ? keys->nulls : (const uint8_t *)bcj_rows_zero(), *values = keys->values;
    uint8_t *kept = state->arrays[KEY], *has_key = state->arrays[HAS_KEY];
    const uint32_t *ids = update->ids;
    size_t width = bcj_layout_width(layout);
    uint32_t n_winners = 0;
    for (uint32_t i = 0, n = is_screened ? list_contenders(state, keys, update, winners) : update->n_rows; i < n; i++) {
        uint32_t row = is_screened ? winners[i] : i;
        size_t id = ids[row];
        if (layout == BCJ_LAYOUT_BYTES)
            BCJ_PREFETCH(((const bcj_string *)values)[BCJ_MIN(row + BCJ_PREFETCH_ROWS, n - 1)].data);
        if (BCJ_LIKELY(has_key[id] && !is_better(layout, values, row, kept, id, flip))) continue;
        if (nulls[row]) continue;
        memcpy(kept + id * width, values + row * width, width);
        has_key[id] = 1;
        winners[n_winners++] = row;
    }
    return n_winners;
}

/* Lists the rows that were their group's best when they came. Strings still point into the batch afterwards. */
static uint32_t contest(bcj_state *state, const bcj_vector *keys, const bcj_update *update, uint32_t *winners) {
    switch (keys->layout) {
    case BCJ_LAYOUT_BOOL: return contest_body(BCJ_LAYOUT_BOOL, state, keys, update, winners);
    case BCJ_LAYOUT_I32: return contest_body(BCJ_LAYOUT_I32, state, keys, update, winners);
    case BCJ_LAYOUT_I64: return contest_body(BCJ_LAYOUT_I64, state, keys, update, winners);
    case BCJ_LAYOUT_I128: return contest_body(BCJ_LAYOUT_I128, state, keys, update, winners);
    case BCJ_LAYOUT_F32: return contest_body(BCJ_LAYOUT_F32, state, keys, update, winners);
    case BCJ_LAYOUT_F64: return contest_body(BCJ_LAYOUT_F64, state, keys, update, winners);
    default: return contest_body(BCJ_LAYOUT_BYTES, state, keys, update, winners);
    }
}

static void keep_values(bcj_state *state, const bcj_vector *values, const uint32_t *ids, const uint32_t *winners,
                        uint32_t n_winners) {
    size_t width = state->widths[VALUE];
    for (uint32_t i = 0; i < n_winners; i++) {
        size_t row = winners[i];
        memcpy((char *)state->arrays[VALUE] + ids[row] * width, (const char *)values->values + row * width, width);
        ((uint8_t *)state->arrays[HAS_VALUE])[ids[row]] = !values->nulls || !values->nulls[row];
    }
}

/* Copies the strings that stayed best to the end of the batch. */
static bool own_strings(bcj_state *state, bcj_string *kept, const bcj_vector *vector, const uint32_t *ids,
                        const uint32_t *winners, uint32_t n_winners) {
    if (vector->layout != BCJ_LAYOUT_BYTES) return true;
    for (uint32_t i = 0; i < n_winners; i++) {
        bcj_string *string = &kept[ids[winners[i]]];
        if (string->data != ((const bcj_string *)vector->values)[winners[i]].data) continue;
        string->data = bcj_arena_copy(&state->strings, string->data, string->size);
        if (!string->data) return false;
    }
    return true;
}

static bcj_status merge(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    uint32_t winners[BCJ_BATCH_ROWS + BCJ_PADDING], n_winners = contest(state, &partials[0], update, winners);
    if (!own_strings(state, state->arrays[KEY], &partials[0], update->ids, winners, n_winners))
        return bcj_fail_memory(err);
    if (!carries_value(state)) return BCJ_OK;
    keep_values(state, &partials[1], update->ids, winners, n_winners);
    return own_strings(state, state->arrays[VALUE], &partials[1], update->ids, winners, n_winners)
               ? BCJ_OK
               : bcj_fail_memory(err);
}

static bcj_status finish(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    size_t result = carries_value(state) ? VALUE : KEY;
    return bcj_state_view(state->arrays[result], bcj_type_layout(state->type), state->arrays[result + 1], range, out,
                          err);
}

static bcj_status partials(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    BCJ_TRY(
        bcj_state_view(state->arrays[KEY], bcj_type_layout(key_type(state)), state->arrays[HAS_KEY], range, out, err));
    return carries_value(state) ? finish(state, range, &out[1], err) : BCJ_OK;
}

const bcj_state_methods bcj_pick_methods = {start, lift, merge, partials, .finish = finish};
