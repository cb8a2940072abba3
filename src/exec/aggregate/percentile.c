/* Exact percentiles without sorting the group. A pass over its values counts them in buckets; only those in the buckets
 * that hold a wanted rank are then sorted, or counted again in finer buckets if they are still many. */
#include <math.h>

#include "base/radix.h"
#include "column/nested.h"
#include "exec/aggregate/holistic.h"

#define SIGN (UINT64_C(1) << 63)
#define BUCKET_BITS 12
#define N_BUCKETS (1U << BUCKET_BITS)
#define FEW_VALUES 4096 /* these are sorted without being counted first */
#define MAX_SORTED 65536
#define ITEM_BYTES (sizeof(uint32_t) + sizeof(double))

/* Values are compared as words that order as they do. */
static uint64_t word_of(const char *item) {
    double value;
    memcpy(&value, item + sizeof(uint32_t), sizeof value);
    return (uint64_t)bcj_real_order(value) ^ SIGN;
}

static double value_of(uint64_t word) {
    uint64_t bits = word & SIGN ? word ^ SIGN : ~word;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

typedef struct {
    uint64_t rank; /* from 0 */
    double value;
} target;

/* The values from `least` to `greatest`, which have the ranks from `first_rank` on. */
typedef struct {
    uint64_t least, greatest, first_rank, weight, n_values;
} bucket;

typedef struct {
    bcj_group_values *values;
    size_t row_bytes;
    target *targets;
    uint32_t n_targets;
    bcj_error *err;
} selection;

BCJ_INLINE uint64_t weight_of(const selection *s, const char *item) {
    return s->row_bytes == ITEM_BYTES ? 1 : bcj_load64(item + ITEM_BYTES + sizeof(uint32_t));
}

/* Adds each value in the range to its bucket. A `shift` of 64 makes that one bucket. */
static bcj_status count_values(const selection *s, bucket range, unsigned shift, bucket *buckets) {
    bcj_group_values_rewind(s->values);
    for (bcj_string piece;;) {
        BCJ_TRY(bcj_group_values_next(s->values, &piece, s->err));
        if (!piece.size) return BCJ_OK;
        for (const char *item = piece.data; item < piece.data + piece.size; item += s->row_bytes) {
            uint64_t word = word_of(item), weight = weight_of(s, item);
            if (word - range.least > range.greatest - range.least) continue;
            bucket *to = &buckets[shift < 64 ? (word - range.least) >> shift : 0];
            if ((int64_t)weight < 0 || __builtin_add_overflow(to->weight, weight, &to->weight))
                return bcj_fail_at(s->err, s->values->state->aggregate->by->span,
                                   "a percentile's frequencies must not be negative, and their sum must fit BIGINT");
            to->least = BCJ_MIN(to->least, word);
            to->greatest = BCJ_MAX(to->greatest, word);
            to->n_values++;
        }
    }
}

static bool is_wanted(const selection *s, const bucket *range) {
    for (uint32_t t = 0; t < s->n_targets; t++)
        if (s->targets[t].rank - range->first_rank < range->weight) return true;
    return false;
}

static void settle(const selection *s, uint64_t first_rank, uint64_t weight, uint64_t word) {
    for (uint32_t t = 0; t < s->n_targets; t++)
        if (s->targets[t].rank - first_rank < weight) s->targets[t].value = value_of(word);
}

/* Sorts the values of the flagged buckets, of which there are `n`. */
static bcj_status sort_buckets(const selection *s, bucket range, unsigned shift, const bucket *buckets,
                               const bool *flags, uint32_t n) {
    bcj_sort_pair *pairs = bcj_arena_alloc(&s->values->scratch, 2 * sizeof *pairs * n);
    uint64_t *weights = bcj_arena_alloc(&s->values->scratch, n * sizeof *weights);
    if (!pairs || !weights) return bcj_fail_memory(s->err);
    bcj_group_values_rewind(s->values);
    for (uint32_t n_found = 0; n_found < n;) {
        bcj_string piece;
        BCJ_TRY(bcj_group_values_next(s->values, &piece, s->err));
        assert(piece.size);
        for (const char *item = piece.data; item < piece.data + piece.size; item += s->row_bytes) {
            uint64_t word = word_of(item), offset = word - range.least;
            if (offset > range.greatest - range.least || !flags[shift < 64 ? offset >> shift : 0]) continue;
            weights[n_found] = weight_of(s, item);
            pairs[n_found] = (bcj_sort_pair){word, n_found};
            n_found++;
        }
    }
    bcj_radix_sort(pairs, n, pairs + n);
    const bucket *current = NULL;
    for (uint64_t i = 0, rank = 0; i < n; rank += weights[pairs[i++].row]) {
        const bucket *its = &buckets[shift < 64 ? (pairs[i].key - range.least) >> shift : 0];
        if (its != current) rank = its->first_rank;
        current = its;
        settle(s, rank, weights[pairs[i].row], pairs[i].key);
    }
    return BCJ_OK;
}

/* Finds the targets whose ranks lie in the range. */
static bcj_status search(const selection *s, bucket range) {
    if (range.least == range.greatest) {
        settle(s, range.first_rank, range.weight, range.least);
        return BCJ_OK;
    }
    if (range.n_values <= FEW_VALUES)
        return sort_buckets(s, range, 64, &range, &(bool){true}, (uint32_t)range.n_values);
    unsigned shift = BCJ_MAX(bcj_bit_width(range.greatest - range.least), BUCKET_BITS) - BUCKET_BITS;
    bucket *buckets = bcj_alloc(s->values->scratch.budget, N_BUCKETS * sizeof *buckets);
    if (!buckets) return bcj_fail_memory(s->err);
    for (uint32_t b = 0; b < N_BUCKETS; b++) buckets[b] = (bucket){.least = UINT64_MAX};
    bcj_status st = count_values(s, range, shift, buckets);
    bool flags[N_BUCKETS] = {0};
    uint64_t n_flagged = 0, rank = range.first_rank;
    for (uint32_t b = 0; st == BCJ_OK && b < N_BUCKETS; rank += buckets[b++].weight) {
        buckets[b].first_rank = rank;
        if (!is_wanted(s, &buckets[b])) continue;
        flags[b] = n_flagged + buckets[b].n_values <= MAX_SORTED;
        if (flags[b]) n_flagged += buckets[b].n_values;
        else st = search(s, buckets[b]);
    }
    if (st == BCJ_OK && n_flagged) st = sort_buckets(s, range, shift, buckets, flags, (uint32_t)n_flagged);
    bcj_free(buckets);
    return st;
}

/* The place of a fraction among the ranks. */
static double place_of(const bcj_aggregate *aggregate, double fraction, uint64_t n) {
    if (aggregate->kind == BCJ_AGGREGATE_PERCENTILE) return (double)(n - 1) * fraction;
    return fmax(ceil(fraction * (double)n) - 1, 0);
}

static double interpolate(double place, const target *around) {
    if (around[0].rank == around[1].rank || around[0].value == around[1].value) return around[0].value;
    return (ceil(place) - place) * around[0].value + (place - floor(place)) * around[1].value;
}

bcj_status bcj_finish_percentile(bcj_group_values *values, bcj_arena *scratch, bcj_value *out, bcj_error *err) {
    const bcj_aggregate *aggregate = values->state->aggregate;
    selection s = {values, aggregate->by ? 2 * ITEM_BYTES : ITEM_BYTES, .err = err};
    bucket all = {.least = UINT64_MAX};
    BCJ_TRY(count_values(&s, (bucket){0, .greatest = UINT64_MAX}, 64, &all));
    bool is_list = aggregate->parameter->type.kind == BCJ_LIST;
    bcj_value fraction = aggregate->parameter->value;
    bcj_string fractions = is_list ? fraction.string : bcj_string_empty();
    size_t n = is_list ? fractions.size / ITEM_BYTES : 1;
    *out = (bcj_value){.is_null = true};
    if (!all.weight || !n) return BCJ_OK;
    double *places = bcj_arena_alloc(&values->scratch, n * sizeof *places);
    s.targets = bcj_arena_alloc(&values->scratch, 2 * n * sizeof *s.targets);
    if (!places || !s.targets) return bcj_fail_memory(err);
    for (size_t i = 0; i < n; i++) {
        bcj_nested_next(&fractions, BCJ_LAYOUT_F64, &fraction);
        places[i] = place_of(aggregate, fraction.real, all.weight);
        s.targets[s.n_targets++] = (target){.rank = BCJ_MIN((uint64_t)floor(places[i]), all.weight - 1)};
        s.targets[s.n_targets++] = (target){.rank = BCJ_MIN((uint64_t)ceil(places[i]), all.weight - 1)};
    }
    BCJ_TRY(search(&s, all));
    bcj_type type = aggregate->argument->type;
    *out = bcj_value_of_real(type, interpolate(places[0], s.targets));
    if (!is_list) return BCJ_OK;
    bcj_buffer items = {.budget = scratch->budget};
    for (size_t i = 0; i < n; i++)
        bcj_nested_add(&items, bcj_type_layout(type),
                       bcj_value_of_real(type, interpolate(places[i], &s.targets[2 * i])));
    return bcj_finish_items(&items, scratch, out, err);
}
