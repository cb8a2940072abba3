/* The second half of a sort: each range of rows is a morsel, sorted in memory by the thread that reads it. */
#ifndef BCJ_EXEC_SORT_RANGES_H
#define BCJ_EXEC_SORT_RANGES_H

#include "exec/sort/order.h"
#include "exec/stage.h"
#include "exec/store.h"

/* What is sorted, and which part of the result is wanted. */
typedef struct {
    bcj_order order;
    uint32_t n_columns;     /* the keys, then whatever else the outputs need */
    size_t extra_row_bytes; /* what a row takes while it is sorted, beyond its share of a block */
    bcj_slots outputs;
    const uint32_t *output_columns;
    uint64_t first_row, end_row;
} bcj_sort_spec;

typedef struct {
    bcj_store *store;           /* a partition per range */
    uint32_t first, n;          /* this rank's */
    const uint64_t *first_rows; /* each range's place in the whole order */
} bcj_ranges;

/* The number of ranges, at most `most`, in which each is quick to sort. */
uint32_t bcj_ranges_needed(const bcj_query_state *query, const bcj_sort_spec *spec, bcj_store_size size, uint32_t most);

/* On success the source takes over the store, and the contents of `arena`, where the arrays of the other two lie. */
BCJ_NODISCARD bcj_status bcj_range_source_new(const bcj_query_state *query, const bcj_sort_spec *spec, bcj_ranges ranges,
                                              bcj_arena *arena, bcj_source **out, bcj_error *err);

#endif
