#include "format/table/summary.h"

#include <math.h>

#define MAX_OVERLAP 2 /* the chunks whose ranges hold a value, on average, in a clustered column */

static bcj_value value_of(const bcj_extreme *extreme, bcj_layout layout) {
    bcj_value value = extreme->value;
    if (layout == BCJ_LAYOUT_BYTES) value.string.data = extreme->text;
    return value;
}

static bcj_extreme extreme_of(bcj_value value, bcj_layout layout) {
    bcj_extreme extreme = {.value = value};
    if (layout != BCJ_LAYOUT_BYTES) return extreme;
    extreme.value.string = (bcj_string){NULL, BCJ_MIN(value.string.size, sizeof extreme.text)};
    memcpy(extreme.text, value.string.data, extreme.value.string.size);
    return extreme;
}

static bool is_whole_number(bcj_layout layout) { return layout <= BCJ_LAYOUT_I128; }

/* 0 for strings, whose distances mean little. */
static double span_of(bcj_layout layout, bcj_value low, bcj_value high) {
    if (is_whole_number(layout)) return (double)high.integer - (double)low.integer + 1;
    return layout == BCJ_LAYOUT_BYTES || !isfinite(high.real - low.real) ? 0 : high.real - low.real;
}

void bcj_summary_add_chunk(bcj_summary *summary, bcj_layout layout, uint64_t n_rows, int64_t n_nulls,
                           uint64_t n_distinct, bcj_value low, bcj_value high) {
    bcj_summary chunk = {.n_rows = (double)n_rows};
    if (n_nulls >= 0 && (uint64_t)n_nulls <= n_rows) {
        chunk.n_rows_null_counted = chunk.n_rows;
        chunk.n_nulls = (double)n_nulls;
    }
    if (!low.is_null && !high.is_null && bcj_value_compare(layout, low, high) <= 0) {
        chunk.n_chunks_ranged = 1;
        chunk.total_span = span_of(layout, low, high);
        chunk.low = extreme_of(low, layout);
        chunk.high = extreme_of(high, layout);
    }
    if (n_distinct && chunk.n_nulls < chunk.n_rows) {
        chunk.n_chunks_counted = 1;
        chunk.n_values_counted = chunk.n_rows - chunk.n_nulls;
        chunk.n_distinct = fmin((double)n_distinct, chunk.n_values_counted);
    }
    bcj_summary_merge(summary, layout, &chunk);
}

void bcj_summary_merge(bcj_summary *into, bcj_layout layout, const bcj_summary *other) {
    if (other->n_chunks_ranged > 0) {
        bool is_first = into->n_chunks_ranged == 0;
        if (is_first || bcj_value_compare(layout, value_of(&other->low, layout), value_of(&into->low, layout)) < 0)
            into->low = other->low;
        if (is_first || bcj_value_compare(layout, value_of(&other->high, layout), value_of(&into->high, layout)) > 0)
            into->high = other->high;
    }
    into->n_rows += other->n_rows;
    into->n_rows_null_counted += other->n_rows_null_counted;
    into->n_nulls += other->n_nulls;
    into->n_chunks_ranged += other->n_chunks_ranged;
    into->total_span += other->total_span;
    into->n_chunks_counted += other->n_chunks_counted;
    into->n_values_counted += other->n_values_counted;
    into->n_distinct += other->n_distinct;
}

/* The different values among `n_draws` from `n_choices` that are equally likely. */
static double expected_distinct(double n_choices, double n_draws) { return -n_choices * expm1(-n_draws / n_choices); }

/* Its inverse, by bisection. */
static double likely_choices(double n_distinct, double n_draws) {
    double low = n_distinct, high = n_distinct * 1e9;
    for (int step = 0; step < 40; step++) {
        double middle = sqrt(low * high);
        if (expected_distinct(middle, n_draws) < n_distinct) low = middle;
        else high = middle;
    }
    return low;
}

/* Chunks whose ranges overlap are taken to draw from the same values, and others from their own. So the distinct
 * values of a sorted column's chunks add up, and those of a shuffled one's level off. */
static double estimate_distinct(const bcj_summary *summary, double span, double n_values) {
    double chunk_values = summary->n_values_counted / summary->n_chunks_counted;
    double n_chunks = fmax(n_values / chunk_values, 1), n_overlapping = n_chunks;
    if (span > 0 && summary->total_span > 0)
        n_overlapping = fmax(n_chunks * summary->total_span / summary->n_chunks_ranged / span, 1);
    double n_choices = likely_choices(summary->n_distinct / summary->n_chunks_counted, chunk_values);
    return expected_distinct(n_choices, n_overlapping * chunk_values) * n_chunks / n_overlapping;
}

bcj_column_statistics bcj_summary_estimate(const bcj_summary *summary, bcj_layout layout, uint64_t n_rows) {
    bcj_column_statistics out = {.low.is_null = true, .high.is_null = true, .n_nulls = -1};
    double null_share = summary->n_rows_null_counted > 0 ? summary->n_nulls / summary->n_rows_null_counted : 0;
    if (summary->n_rows_null_counted > 0) out.n_nulls = llround(null_share * (double)n_rows);
    double span = 0, n_values = (1 - null_share) * (double)n_rows;
    if (summary->n_chunks_ranged > 0) {
        out.low = value_of(&summary->low, layout);
        out.high = value_of(&summary->high, layout);
        span = span_of(layout, out.low, out.high);
        out.is_clustered = summary->n_chunks_ranged > MAX_OVERLAP && summary->total_span < MAX_OVERLAP * span;
    }
    /* Writers give up on a dictionary where values are many, so a few counted chunks say nothing of the others. */
    if (2 * summary->n_values_counted <= (1 - null_share) * summary->n_rows) return out;
    double most = is_whole_number(layout) && span > 0 ? fmin(span, n_values) : n_values;
    out.n_distinct = (uint64_t)llround(fmin(estimate_distinct(summary, span, n_values), most));
    return out;
}
