/* The second half of a sort: each range of rows is a morsel, sorted in memory by the thread that reads it. */
#ifndef BCJ_EXEC_SORT_RANGES_H
#define BCJ_EXEC_SORT_RANGES_H

#include "exec/sort/sorter.h"

/* What is sorted, and which part of the result is wanted. */
typedef struct {
    bcj_sort_layout layout;
    bcj_slots outputs;
    const uint32_t *output_columns;
    uint64_t first_row, end_row;
} bcj_sort_spec;

typedef struct {
    bcj_store *store; /* a partition per range */
    bcj_order_placement placement;
    uint64_t *first_rows; /* each range's place in the whole order, if that decides which rows are wanted */
} bcj_ranges;

/* On success the source takes over the store, and the contents of `arena`, where the arrays of the other two lie. */
BCJ_NODISCARD bcj_status bcj_range_source_new(const bcj_query_state *query, const bcj_sort_spec *spec,
                                              bcj_ranges ranges, bcj_arena *arena, bcj_source **out, bcj_error *err);

#endif
