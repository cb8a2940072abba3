/* histogram_numeric, by Ben-Haim and Tom-Tov's streaming method: each value is a bin, and the two nearest bins merge
 * whenever there is one too many. Ties are broken by the seeded generator that Spark uses, so the bins are Spark's. */
#include "column/nested.h"
#include "exec/aggregate/holistic.h"

#define SEED 31183
#define MULTIPLIER UINT64_C(0x5deece66d)

typedef struct {
    double x, y;
} bin;

typedef struct {
    bin *bins;
    size_t n_bins;
    uint64_t random;
} histogram;

/* These two are java.util.Random's. */
static uint64_t random_bits(histogram *h, unsigned n_bits) {
    h->random = (h->random * MULTIPLIER + 11) & ((UINT64_C(1) << 48) - 1);
    return h->random >> (48 - n_bits);
}

static double random_fraction(histogram *h) {
    uint64_t high = random_bits(h, 26);
    return (double)(high << 27 | random_bits(h, 27)) * 0x1p-53;
}

static void merge_nearest(histogram *h) {
    size_t nearest = 0, n_ties = 1;
    for (size_t i = 1; i + 1 < h->n_bins; i++) {
        double gap = h->bins[i + 1].x - h->bins[i].x, least = h->bins[nearest + 1].x - h->bins[nearest].x;
        if (gap < least) n_ties = 1;
        if (gap < least || (gap == least && random_fraction(h) <= 1.0 / (double)++n_ties)) nearest = i;
    }
    bin *left = &h->bins[nearest], right = left[1];
    double weight = left->y + right.y;
    *left = (bin){left->x * (left->y / weight) + right.x / weight * right.y, weight};
    memmove(left + 1, left + 2, (--h->n_bins - nearest - 1) * sizeof *left);
}

static void add_value(histogram *h, double value) {
    size_t at = 0;
    for (size_t end = h->n_bins; at < end;) {
        size_t middle = (at + end) / 2;
        if (h->bins[middle].x < value) at = middle + 1;
        else end = middle;
    }
    if (at == h->n_bins || h->bins[at].x != value) {
        memmove(h->bins + at + 1, h->bins + at, (h->n_bins++ - at) * sizeof *h->bins);
        h->bins[at] = (bin){value, 0};
    }
    h->bins[at].y++;
}

bcj_status bcj_finish_histogram(bcj_group_values *values, bcj_arena *scratch, bcj_value *out, bcj_error *err) {
    *out = (bcj_value){.is_null = true};
    if (!values->size_bytes) return BCJ_OK;
    size_t max_bins = (size_t)values->state->aggregate->parameter->value.integer;
    histogram h = {BCJ_ARENA_NEW(&values->scratch, bin, BCJ_MIN(max_bins, values->size_bytes / sizeof(double)) + 1), 0,
                   SEED ^ MULTIPLIER};
    if (!h.bins) return bcj_fail_memory(err);
    for (uint32_t p = 0; p < values->n_pieces; p++) {
        bcj_string piece;
        BCJ_TRY(bcj_group_values_next(values, &piece, err));
        for (bcj_value item; bcj_nested_next(&piece, BCJ_LAYOUT_F64, &item);) {
            add_value(&h, item.real);
            if (h.n_bins > max_bins) merge_nearest(&h);
        }
    }
    bcj_type type = values->state->aggregate->argument->type;
    bcj_buffer items = {.budget = scratch->budget};
    for (size_t i = 0; i < h.n_bins; i++) {
        size_t mark = bcj_nested_begin(&items);
        bcj_nested_add(&items, bcj_type_layout(type), bcj_value_of_real(type, h.bins[i].x));
        bcj_nested_add(&items, BCJ_LAYOUT_F64, (bcj_value){.real = h.bins[i].y});
        bcj_nested_end(&items, mark);
    }
    return bcj_finish_items(&items, scratch, out, err);
}
