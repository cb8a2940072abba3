/* Counts and sums. An exact sum is LOW + HIGH * 2^64, both signed, so only its final value can overflow, whatever the
 * order of the rows. HIGH is made when first needed, and partial sums are as narrow as they can be. */
#include "exec/aggregate/state.h"

enum { LOW, HIGH, PRESENT };

#define FEW_GROUPS 4 /* up to here one pass of vector sums per group beats adding to the same few places */
#define REAL_LANES 16
#define UNORDERED_ROWS 256 /* fewer reals are added in order, and so round as they do in Spark */

static void start_count(bcj_state *state) {
    state->n_partials = 1;
    state->widths[LOW] = sizeof(int64_t);
}

static void start_sum(bcj_state *state) {
    start_count(state);
    state->widths[PRESENT] = 1;
}

static bool lift_count(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch,
                       bcj_vector *partials) {
    return bcj_flags_present(state->aggregate->argument ? inputs->nulls : NULL, n, scratch, partials);
}

static bool lift_sum(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch,
                     bcj_vector *partials) {
    (void)state;
    return bcj_vector_flatten(inputs, n, scratch, partials);
}

static void mark_present(bcj_state *state, const uint8_t *nulls, const bcj_update *update) {
    uint8_t *restrict present = state->arrays[PRESENT];
    if (!nulls && !state->has_empty_groups) {
        memset(present + update->first_new, 1, update->n_groups - update->first_new);
        return;
    }
    state->has_empty_groups = update->n_groups > 4 * update->n_rows || memchr(present, 0, update->n_groups);
    if (!state->has_empty_groups) return;
    if (!nulls) nulls = (const uint8_t *)bcj_rows_zero();
    for (size_t i = 0, n = update->n_rows; i < n; i++) present[update->ids[i]] |= nulls[i] ^ 1;
}

/* Notes which groups have a value, and gives the values with zeros under the NULLs; NULL if scratch fails. */
BCJ_CLONES static const void *addends(bcj_state *state, const bcj_vector *vector, const bcj_update *update) {
    if (state->widths[PRESENT]) mark_present(state, vector->nulls, update);
    const uint8_t *nulls = vector->nulls;
    if (!nulls) return vector->values;
    size_t width = bcj_layout_width(vector->layout), n = update->n_rows;
    void *restrict out = bcj_arena_vector(update->scratch, n, width);
    if (!out) return NULL;
    const void *values = vector->values;
    if (width == 4)
        for (size_t i = 0; i < n; i++) {
            uint32_t bits = bcj_load32((const char *)values + 4 * i) & (nulls[i] - 1U);
            memcpy((char *)out + 4 * i, &bits, 4);
        }
    else if (width == 8)
        for (size_t i = 0; i < n; i++) {
            uint64_t bits = bcj_load64((const char *)values + 8 * i) & (nulls[i] - UINT64_C(1));
            memcpy((char *)out + 8 * i, &bits, 8);
        }
    else
        for (size_t i = 0; i < n * width; i++) ((char *)out)[i] = nulls[i / width] ? 0 : ((const char *)values)[i];
    return out;
}

static bcj_status fail_overflow(const bcj_state *state, bcj_error *err) {
    bcj_span span = state->aggregate->argument ? state->aggregate->argument->span : (bcj_span){0, 0};
    bcj_status st =
        bcj_fail_at(err, span, "arithmetic overflow: a sum does not fit %s", bcj_type_name(state->type).text);
    bcj_error_hint(err, "Cast the argument to %s.",
                   state->type.kind == BCJ_DECIMAL ? "DOUBLE" : "DECIMAL(38,0) or DOUBLE");
    return st;
}

static bcj_status add_wide(bcj_state *state, uint32_t id, bcj_int128 value, bcj_error *err) {
    int64_t *low = (int64_t *)state->arrays[LOW] + id, value_low = (int64_t)value;
    bcj_int128 carry = (value >> 64) + (value_low < 0);
    if (__builtin_add_overflow(*low, value_low, low)) carry += value_low < 0 ? -1 : 1;
    if (carry == 0) return BCJ_OK;
    if (!state->arrays[HIGH]) {
        state->widths[HIGH] = sizeof(int64_t);
        if (!bcj_state_reserve(state, state->capacity)) return bcj_fail_memory(err);
    }
    int64_t *high = (int64_t *)state->arrays[HIGH] + id;
    return __builtin_add_overflow(*high, carry, high) ? fail_overflow(state, err) : BCJ_OK;
}

/* The sum of the rows of one group, or of all rows if `ids` is NULL. A batch's halves cannot overflow. */
BCJ_INLINE bcj_int128 reduce_body(const void *values, size_t width, const uint32_t *ids, uint32_t id, size_t n) {
    uint32_t flags = 0;
    int64_t lows = 0, highs = 0;
    for (size_t i = 0; i < n; i++) {
        int32_t mask = ids ? -(int32_t)(ids[i] == id) : -1;
        if (width == 1) flags += ((const uint8_t *)values)[i] & mask;
        else if (width == 4) lows += ((const int32_t *)values)[i] & mask;
        else {
            int64_t value = ((const int64_t *)values)[i] & mask;
            lows += value & UINT32_MAX;
            highs += value >> 32;
        }
    }
    return highs * ((bcj_int128)1 << 32) + lows + flags;
}

BCJ_CLONES static bcj_int128 reduce(const void *values, size_t width, const uint32_t *ids, uint32_t id, size_t n) {
    if (width == 1) return ids ? reduce_body(values, 1, ids, id, n) : reduce_body(values, 1, NULL, id, n);
    if (width == 4) return ids ? reduce_body(values, 4, ids, id, n) : reduce_body(values, 4, NULL, id, n);
    return ids ? reduce_body(values, 8, ids, id, n) : reduce_body(values, 8, NULL, id, n);
}

/* Adds rows from `first` on, and returns the first whose sum needs more than 64 bits, or `n`. */
BCJ_INLINE size_t add_body(int64_t *restrict sums, const void *values, size_t width, const uint32_t *ids, size_t first,
                           size_t n) {
#pragma GCC unroll 8
    for (size_t i = first; i < n; i++) {
        int64_t sum, value = width == 4 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i];
        if (BCJ_UNLIKELY(__builtin_add_overflow(sums[ids[i]], value, &sum))) return i;
        sums[ids[i]] = sum;
    }
    return n;
}

static void add_flags(int64_t *restrict counts, const uint8_t *flags, const uint32_t *ids, size_t n) {
#pragma GCC unroll 8
    for (size_t i = 0; i < n; i++) counts[ids[i]] += flags[i];
}

static bcj_status merge_integers(bcj_state *state, const bcj_vector *partials, const bcj_update *update,
                                 bcj_error *err) {
    const void *values = addends(state, partials, update);
    if (!values) return bcj_fail_memory(err);
    size_t width = bcj_layout_width(partials->layout), n = update->n_rows;
    const uint32_t *ids = update->ids;
    if (width == 16)
        for (size_t i = 0; i < n; i++) BCJ_TRY(add_wide(state, ids[i], ((const bcj_int128 *)values)[i], err));
    else if (update->n_groups <= FEW_GROUPS)
        for (uint32_t id = 0; id < update->n_groups; id++)
            BCJ_TRY(add_wide(state, id, reduce(values, width, update->n_groups > 1 ? ids : NULL, id, n), err));
    else if (width == 1) add_flags(state->arrays[LOW], values, ids, n);
    else
        for (size_t i = 0; i < n; i++) {
            int64_t *sums = state->arrays[LOW];
            i = width == 4 ? add_body(sums, values, 4, ids, i, n) : add_body(sums, values, 8, ids, i, n);
            if (i < n)
                BCJ_TRY(add_wide(state, ids[i],
                                 width == 4 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i], err));
        }
    return BCJ_OK;
}

static bcj_status widen(const bcj_state *state, bcj_state_range range, bcj_vector *sums, bcj_error *err) {
    const int64_t *low = sums->values, *high = state->arrays[HIGH];
    bcj_int128 *wide = bcj_arena_vector(range.scratch, range.n, sizeof *wide);
    if (!wide) return bcj_fail_memory(err);
    for (size_t i = 0; i < range.n; i++)
        if (__builtin_add_overflow(high ? high[range.first + i] * ((bcj_int128)1 << 64) : 0, low[i], &wide[i]))
            return fail_overflow(state, err);
    *sums = (bcj_vector){BCJ_LAYOUT_I128, sums->nulls, .values = wide};
    return BCJ_OK;
}

static bcj_status integer_partials(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    BCJ_TRY(bcj_state_view(state->arrays[LOW], BCJ_LAYOUT_I64, state->arrays[PRESENT], range, out, err));
    return state->arrays[HIGH] ? widen(state, range, out, err) : BCJ_OK;
}

static bcj_status finish_integers(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    BCJ_TRY(bcj_state_view(state->arrays[LOW], BCJ_LAYOUT_I64, state->arrays[PRESENT], range, out, err));
    bool is_decimal = state->type.kind == BCJ_DECIMAL;
    if (!is_decimal && !state->arrays[HIGH]) return BCJ_OK;
    bcj_vector wide = *out;
    BCJ_TRY(widen(state, range, &wide, err));
    bcj_int128 beyond = is_decimal ? 1 : (bcj_int128)INT64_MAX + 1;
    for (unsigned digit = 0; is_decimal && digit < state->type.precision; digit++) beyond *= 10;
    for (const bcj_int128 *sum = wide.values, *end = sum + range.n; sum < end; sum++)
        if (*sum >= beyond || *sum < is_decimal - beyond) return fail_overflow(state, err);
    if (bcj_type_layout(state->type) == BCJ_LAYOUT_I128) *out = wide;
    return BCJ_OK;
}

BCJ_CLONES static double reduce_reals(const double *values, const uint32_t *ids, uint32_t id, size_t n) {
    double lanes[REAL_LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + REAL_LANES <= n; i += REAL_LANES)
#pragma GCC unroll 1
        for (size_t lane = 0; lane < REAL_LANES; lane++) {
            uint64_t bits = bcj_load64(&values[i + lane]) & -(uint64_t)(ids[i + lane] == id);
            double value;
            memcpy(&value, &bits, sizeof value);
            lanes[lane] += value;
        }
    for (size_t lane = 0; lane < REAL_LANES; lane++) sum += lanes[lane];
    for (; i < n; i++) sum += ids[i] == id ? values[i] : 0;
    return sum;
}

static bcj_status merge_reals(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    const void *values = addends(state, partials, update);
    if (!values) return bcj_fail_memory(err);
    size_t n = update->n_rows;
    double widened[BCJ_BATCH_ROWS], *restrict sums = state->arrays[LOW];
    const double *doubles = partials->layout == BCJ_LAYOUT_F64 ? values : widened;
    if (partials->layout == BCJ_LAYOUT_F32)
        for (size_t i = 0; i < n; i++) widened[i] = ((const float *)values)[i];
    else if (partials->layout != BCJ_LAYOUT_F64) return BCJ_OK; /* a bare NULL */
    const uint32_t *ids = update->ids;
    if (update->n_groups <= FEW_GROUPS && n >= UNORDERED_ROWS) {
        for (uint32_t id = 0; id < update->n_groups; id++) sums[id] += reduce_reals(doubles, ids, id, n);
        return BCJ_OK;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < n; i++) sums[ids[i]] += doubles[i];
    return BCJ_OK;
}

static bcj_status view_reals(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    return bcj_state_view(state->arrays[LOW], BCJ_LAYOUT_F64, state->arrays[PRESENT], range, out, err);
}

const bcj_state_methods bcj_count_methods = {start_count, lift_count, merge_integers, integer_partials,
                                             finish_integers};
const bcj_state_methods bcj_integer_sum_methods = {start_sum, lift_sum, merge_integers, integer_partials,
                                                   finish_integers};
const bcj_state_methods bcj_real_sum_methods = {start_sum, lift_sum, merge_reals, view_reals, view_reals};
