/* Counts and sums. An exact sum is LOW + HIGH * 2^64, both signed, so only its final value can overflow, whatever the
 * order of the rows. HIGH is made when first needed, and partial sums are as narrow as they can be. A sum that has
 * passed 128 bits is BCJ_SUM_OVERFLOWED from then on. */
#include "exec/aggregate/state.h"

enum { LOW, HIGH, PRESENT };

#define FEW_GROUPS 4                     /* up to here vector sums beat adding to the same few places */
#define SMALL_ADDEND (UINT64_C(1) << 50) /* a batch of smaller ones cannot overflow */
#define BANKED_GROUPS 512
#define BANKS 4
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
    if (state->aggregate->by) return bcj_vector_flatten(inputs, n, scratch, partials);
    return bcj_flags_present(state->aggregate->argument ? inputs->nulls : NULL, n, scratch, partials);
}

static bool lift_sum(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch,
                     bcj_vector *partials) {
    (void)state;
    return bcj_vector_flatten(inputs, n, scratch, partials);
}

typedef struct {
    const void *values;
    const uint32_t *ids;
    uint32_t n;
} addends;

/* False if no group will be without a value once these rows are added, so that there is nothing more to note. */
static bool may_leave_empty_groups(bcj_state *state, bool has_nulls, const bcj_update *update) {
    uint8_t *present = state->arrays[PRESENT];
    if (!present) return false;
    if (!has_nulls && !state->has_empty_groups) {
        memset(present + update->first_new, 1, update->n_groups - update->first_new);
        return false;
    }
    state->has_empty_groups = update->n_groups > 4 * update->n_rows || memchr(present, 0, update->n_groups);
    return state->has_empty_groups;
}

BCJ_CLONES static void zero_nulls(const void *values, size_t width, const uint8_t *nulls, size_t n,
                                  void *restrict out) {
    if (width == 4)
        for (size_t i = 0; i < n; i++) {
            uint32_t bits = bcj_load32((const char *)values + 4 * i) & (nulls[i] - 1U);
            memcpy((char *)out + 4 * i, &bits, 4);
        }
    else
        for (size_t i = 0; i < n; i++) {
            uint64_t bits = bcj_load64((const char *)values + 8 * i) & (nulls[i] - UINT64_C(1));
            memcpy((char *)out + 8 * i, &bits, 8);
        }
}

/* Notes which groups have a value. NULLs become zeros, or are left out if they are many, as in a sum of a CASE. */
static bool find_addends(bcj_state *state, const bcj_vector *vector, const bcj_update *update, addends *out) {
    const uint8_t *nulls = vector->nulls;
    size_t width = bcj_layout_width(vector->layout);
    uint32_t n = update->n_rows;
    *out = (addends){vector->values, update->ids, n};
    bool must_mark = may_leave_empty_groups(state, nulls, update);
    if (nulls) {
        void *values = bcj_arena_vector(update->scratch, n, width);
        uint32_t *ids = bcj_arena_vector(update->scratch, n, sizeof *ids), rows[BCJ_BATCH_ROWS + BCJ_PADDING];
        if (!values || !ids) return false;
        out->values = values;
        if ((width == 4 || width == 8) && bcj_count_flags(nulls, n) < n / 2)
            zero_nulls(vector->values, width, nulls, n, values);
        else {
            *out = (addends){values, ids, bcj_select(nulls, n, false, rows)};
            bcj_gather(vector->values, width, rows, out->n, values);
            bcj_gather(update->ids, sizeof *ids, rows, out->n, ids);
            nulls = NULL;
        }
    }
    uint8_t *restrict present = state->arrays[PRESENT];
    const uint32_t *ids = out->ids;
    n = must_mark ? out->n : 0;
    if (nulls)
        for (size_t i = 0; i < n; i++) present[ids[i]] |= nulls[i] ^ 1;
    else
        for (size_t i = 0; i < n; i++) present[ids[i]] = 1;
    return true;
}

static bcj_status fail_overflow(const bcj_state *state, bcj_error *err) {
    bcj_span span = state->aggregate->argument ? state->aggregate->argument->span : (bcj_span){0, 0};
    bcj_status st =
        bcj_fail_at(err, span, "arithmetic overflow: a sum does not fit %s", bcj_type_name(state->type).text);
    bcj_error_condition(err, "ARITHMETIC_OVERFLOW");
    if (bcj_type_is_interval(state->type)) return st;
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
    if (*high == INT64_MIN || value == BCJ_SUM_OVERFLOWED || __builtin_add_overflow(*high, carry, high))
        *high = INT64_MIN;
    return BCJ_OK;
}

/* Sums each of up to FEW_GROUPS groups in one pass; without `ids` there is one. False if a sum may have overflowed. */
BCJ_INLINE bool reduce_body(const void *values, size_t width, const uint32_t *ids, size_t n, int64_t *sums) {
    uint64_t all = 0, first = 0, second = 0, third = 0, magnitudes = 0;
    for (size_t i = 0; i < n; i++) {
        uint64_t value = (uint64_t)(width == 4 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i]);
        uint64_t id = ids ? ids[i] : 0;
        if (width == 8) magnitudes |= value + SMALL_ADDEND;
        all += value;
        first += value & -(uint64_t)(id == 1);
        second += value & -(uint64_t)(id == 2);
        third += value & -(uint64_t)(id == 3);
    }
    memcpy(sums, (uint64_t[FEW_GROUPS]){all - first - second - third, first, second, third}, FEW_GROUPS * sizeof *sums);
    return magnitudes < 2 * SMALL_ADDEND;
}

BCJ_INLINE void count_body(const uint8_t *flags, const uint32_t *ids, size_t n, int64_t *counts) {
    uint32_t all = 0, first = 0, second = 0, third = 0;
    for (size_t i = 0; i < n; i++) {
        all += flags[i];
        first += flags[i] & (ids[i] == 1);
        second += flags[i] & (ids[i] == 2);
        third += flags[i] & (ids[i] == 3);
    }
    memcpy(counts, (int64_t[FEW_GROUPS]){all - first - second - third, first, second, third},
           FEW_GROUPS * sizeof *counts);
}

BCJ_CLONES static bool reduce(const void *values, size_t width, const uint32_t *ids, size_t n, int64_t *sums) {
    if (width == 4) return ids ? reduce_body(values, 4, ids, n, sums) : reduce_body(values, 4, NULL, n, sums);
    if (width == 8) return ids ? reduce_body(values, 8, ids, n, sums) : reduce_body(values, 8, NULL, n, sums);
    if (ids) count_body(values, ids, n, sums);
    else sums[0] = bcj_count_flags(values, (uint32_t)n);
    return true;
}

/* Neighbouring rows add to different banks, or those of one group would each wait for the last. */
#define SUM_IN_BANKS(type, value_at)                                                                                   \
    do {                                                                                                               \
        type banks[BANKS][BANKED_GROUPS + 8]; /* not a multiple of 4 KiB apart */                                      \
        for (size_t b = 0; b < BANKS; b++) memset(banks[b], 0, n_groups * sizeof(type));                               \
        size_t i = 0;                                                                                                  \
        while (i + BANKS <= n)                                                                                         \
            for (size_t b = 0; b < BANKS; b++, i++) banks[b][ids[i]] += (value_at);                                    \
        for (; i < n; i++) banks[0][ids[i]] += (value_at);                                                             \
        for (size_t id = 0; id < n_groups; id++) sums[id] = banks[0][id] + banks[1][id] + banks[2][id] + banks[3][id]; \
    } while (0)

static bool suits_banks(uint32_t n_groups, size_t n) {
    return n_groups <= BANKED_GROUPS && (size_t)n_groups * 2 * BANKS <= n;
}

BCJ_CLONES static bool are_small(const int64_t *values, size_t n) {
    uint64_t magnitudes = 0;
    for (size_t i = 0; i < n; i++) magnitudes |= (uint64_t)values[i] + SMALL_ADDEND;
    return magnitudes < 2 * SMALL_ADDEND;
}

/* As after an outer join, or where the input is in the order of its groups. */
BCJ_CLONES static bool are_one_group(const uint32_t *ids, size_t n) {
    if (n < 2 || ids[0] != ids[n / 2] || ids[0] != ids[n - 1]) return false;
    uint32_t differences = 0;
    for (size_t i = 0; i < n; i++) differences |= ids[i] ^ ids[0];
    return !differences;
}

/* Sums the rows of each group. False if the groups are too many for that to pay, or a sum might overflow. */
static bool sum_by_group(const void *values, size_t width, const uint32_t *ids, size_t n, uint32_t n_groups,
                         int64_t *restrict sums) {
    if (n_groups <= FEW_GROUPS) return reduce(values, width, n_groups > 1 ? ids : NULL, n, sums);
    if (!suits_banks(n_groups, n) || (width == 8 && !are_small(values, n))) return false;
    if (width == 1) SUM_IN_BANKS(int64_t, ((const uint8_t *)values)[i]);
    else if (width == 4) SUM_IN_BANKS(int64_t, ((const int32_t *)values)[i]);
    else SUM_IN_BANKS(int64_t, ((const int64_t *)values)[i]);
    return true;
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

/* False if a value needs more than 64 bits. */
BCJ_CLONES static bool narrow(const int64_t *halves, size_t n, int64_t *restrict out) {
    int64_t excess = 0;
    for (size_t i = 0; i < n; i++) {
        out[i] = halves[2 * i];
        excess |= halves[2 * i + 1] ^ -(int64_t)(halves[2 * i] < 0);
    }
    return !excess;
}

static bcj_status merge_integers(bcj_state *state, const bcj_vector *partials, const bcj_update *update,
                                 bcj_error *err) {
    addends rows;
    if (!find_addends(state, partials, update, &rows)) return bcj_fail_memory(err);
    const void *values = rows.values;
    size_t width = bcj_layout_width(partials->layout), n = rows.n;
    const uint32_t *ids = rows.ids;
    int64_t narrowed[BCJ_BATCH_ROWS], group_sums[BANKED_GROUPS];
    if (width == 16 && narrow(values, n, narrowed)) {
        values = narrowed;
        width = 8;
    }
    bool is_one_group = update->n_groups > 1 && are_one_group(ids, n);
    uint32_t n_sums = is_one_group ? 1 : update->n_groups;
    if (width < 16 && sum_by_group(values, width, ids, n, n_sums, group_sums)) {
        values = group_sums;
        width = sizeof *group_sums;
        ids = is_one_group ? ids : bcj_rows_ascending();
        n = n_sums;
    }
    if (width == 16)
        for (size_t i = 0; i < n; i++) BCJ_TRY(add_wide(state, ids[i], ((const bcj_int128 *)values)[i], err));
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
    for (size_t i = 0; i < range.n; i++) wide[i] = low[i];
    for (size_t i = 0; high && i < range.n; i++) {
        int64_t carried = high[range.first + i];
        wide[i] = carried == INT64_MIN ? BCJ_SUM_OVERFLOWED : wide[i] + carried * ((bcj_int128)1 << 64);
    }
    *sums = (bcj_vector){BCJ_LAYOUT_I128, sums->nulls, .values = wide};
    return BCJ_OK;
}

static bcj_status integer_partials(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    BCJ_TRY(bcj_state_view(state->arrays[LOW], BCJ_LAYOUT_I64, state->arrays[PRESENT], range, out, err));
    bool may_be_wide = state->has_fixed_layouts && state->aggregate->kind == BCJ_AGGREGATE_SUM;
    return state->arrays[HIGH] || may_be_wide ? widen(state, range, out, err) : BCJ_OK;
}

/* Makes the sums that lie outside [least, greatest] NULL, or fails. */
static bcj_status check_bounds(const bcj_state *state, bcj_state_range range, bcj_int128 least, bcj_int128 greatest,
                               bcj_vector *sums, bcj_error *err) {
    uint8_t *nulls = bcj_arena_vector(range.scratch, range.n, 1), any_outside = 0;
    if (!nulls) return bcj_fail_memory(err);
    for (size_t i = 0; i < range.n; i++) {
        bcj_int128 sum = sums->layout == BCJ_LAYOUT_I128 ? ((const bcj_int128 *)sums->values)[i]
                                                         : ((const int64_t *)sums->values)[i];
        any_outside |= nulls[i] = (sum < least) | (sum > greatest);
    }
    if (!any_outside) return BCJ_OK;
    if (state->aggregate->overflow == BCJ_SUM_FAILS) return fail_overflow(state, err);
    for (size_t i = 0; sums->nulls && i < range.n; i++) nulls[i] |= sums->nulls[i];
    sums->nulls = nulls;
    return BCJ_OK;
}

static bcj_status finish_integers(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    BCJ_TRY(bcj_state_view(state->arrays[LOW], BCJ_LAYOUT_I64, state->arrays[PRESENT], range, out, err));
    bcj_int128 least = INT64_MIN, greatest = INT64_MAX;
    if (state->type.kind == BCJ_DECIMAL) {
        greatest = 0;
        for (unsigned digit = 0; digit < state->type.precision; digit++) greatest = 10 * greatest + 9;
        least = -greatest;
    } else if (state->type.kind == BCJ_YEAR_MONTH) {
        least = INT32_MIN;
        greatest = INT32_MAX;
    } else if (state->aggregate->overflow == BCJ_SUM_WRAPS) return BCJ_OK;
    bool is_wide = bcj_type_layout(state->type) == BCJ_LAYOUT_I128;
    bcj_vector sums = *out;
    if (is_wide || state->arrays[HIGH]) BCJ_TRY(widen(state, range, &sums, err));
    if (state->arrays[HIGH] || greatest < INT64_MAX) BCJ_TRY(check_bounds(state, range, least, greatest, &sums, err));
    out->nulls = sums.nulls;
    if (is_wide) *out = sums;
    if (state->type.kind != BCJ_YEAR_MONTH) return BCJ_OK;
    int32_t *months = bcj_arena_vector(range.scratch, range.n, sizeof *months);
    if (!months) return bcj_fail_memory(err);
    for (size_t i = 0; i < range.n; i++) months[i] = (int32_t)((const int64_t *)out->values)[i];
    *out = (bcj_vector){BCJ_LAYOUT_I32, out->nulls, .values = months};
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

static void sum_reals_by_group(const double *values, const uint32_t *ids, size_t n, uint32_t n_groups,
                               double *restrict sums) {
    if (n_groups > FEW_GROUPS) SUM_IN_BANKS(double, values[i]);
    else
        for (uint32_t id = 0; id < n_groups; id++) sums[id] = reduce_reals(values, ids, id, n);
}

static bcj_status merge_reals(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    addends rows;
    if (!find_addends(state, partials, update, &rows)) return bcj_fail_memory(err);
    const void *values = rows.values;
    size_t n = rows.n;
    double widened[BCJ_BATCH_ROWS], *restrict sums = state->arrays[LOW];
    const double *doubles = partials->layout == BCJ_LAYOUT_F64 ? values : widened;
    if (partials->layout == BCJ_LAYOUT_F32)
        for (size_t i = 0; i < n; i++) widened[i] = ((const float *)values)[i];
    else if (partials->layout != BCJ_LAYOUT_F64) return BCJ_OK; /* a bare NULL */
    const uint32_t *ids = rows.ids;
    if (n >= UNORDERED_ROWS && are_one_group(ids, n)) {
        sums[*ids] += reduce_reals(doubles, ids, *ids, n);
        return BCJ_OK;
    }
    if (n >= UNORDERED_ROWS && suits_banks(update->n_groups, n)) {
        double group_sums[BANKED_GROUPS];
        sum_reals_by_group(doubles, ids, n, update->n_groups, group_sums);
        for (uint32_t id = 0; id < update->n_groups; id++) sums[id] += group_sums[id];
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
                                             .finish = finish_integers};
const bcj_state_methods bcj_integer_sum_methods = {start_sum, lift_sum, merge_integers, integer_partials,
                                                   .finish = finish_integers};
const bcj_state_methods bcj_real_sum_methods = {start_sum, lift_sum, merge_reals, view_reals, .finish = view_reals};
