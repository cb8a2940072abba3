/* One thread's way of reading a store's partition in order. A partition too large for the thread's memory is split by
 * range, as often as needed, and comes in several pieces. */
#ifndef BCJ_EXEC_SORT_SORTER_H
#define BCJ_EXEC_SORT_SORTER_H

#include "exec/sort/order.h"
#include "exec/stage.h"
#include "exec/store_splits.h"

/* What is sorted. */
typedef struct {
    bcj_order order;
    uint32_t n_columns;     /* the keys, then the others */
    size_t extra_row_bytes; /* what a row takes beyond its share of a block: BCJ_SORT_BYTES_PER_ROW, and a bcj_string
                               for each string */
} bcj_sort_layout;

typedef struct {
    const bcj_query_state *query;
    bcj_sort_layout layout;
    bcj_store *store; /* NULL once the partition has been taken up */
    uint32_t partition;
    uint64_t next_row, first_wanted, end_wanted;
    bcj_rows rows;
    bcj_splits splits;
    bcj_store_cursor cursor;
    bcj_buffer space;
    bcj_arena scratch;
} bcj_sorter;

/* Lasts until the sorter's next call. Rows that tie may lie in consecutive pieces. */
typedef struct {
    const bcj_rows *rows;
    const uint32_t *sorted; /* the numbers of `n_rows` of them, in order */
    uint32_t n_rows;        /* 0 at the end */
    bool is_last;
} bcj_sorted_piece;

bcj_sorter bcj_sorter_for(const bcj_query_state *query, bcj_sort_layout layout);
void bcj_sorter_free(bcj_sorter *sorter);

/* Starts on a partition, of whose order rows `first` to `end - 1` are wanted. `end` may lie beyond it. */
void bcj_sorter_open(bcj_sorter *sorter, bcj_store *store, uint32_t partition, uint64_t first, uint64_t end);
BCJ_NODISCARD bcj_status bcj_sorter_next(bcj_sorter *sorter, bcj_sorted_piece *out, bcj_error *err);

/* The number of ranges in which each is quick to sort. */
uint64_t bcj_sort_ranges_needed(const bcj_query_state *query, const bcj_sort_layout *layout, bcj_store_size size);

#endif
