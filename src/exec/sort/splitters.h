/* Cutting an order into ranges of about equal size. n splitters, which are rows of keys in order, make n + 1 ranges. */
#ifndef BCJ_EXEC_SORT_SPLITTERS_H
#define BCJ_EXEC_SORT_SPLITTERS_H

#include "exec/shuffle.h"
#include "exec/sort/order.h"

/* How many of a partition's rows to sample, without taking much more than `max_bytes`. */
uint64_t bcj_splitters_sample_size(bcj_store_size size, uint32_t n_ranges, size_t max_bytes);
/* Appends the keys of about that share of a partition's rows, and of at least one if it has any. */
BCJ_NODISCARD bcj_status bcj_splitters_sample(bcj_order order, bcj_store *store, uint32_t partition, double share,
                                              bcj_rows *sample, bcj_error *err);
/* The same sample always gives the same splitters. */
BCJ_NODISCARD bcj_status bcj_splitters_choose(bcj_order order, const bcj_rows *sample, uint32_t n_ranges,
                                              bcj_rows *splitters, bcj_error *err);

/* For each row, how many splitters come before it (`lows`) and how many do not come after it (`highs`). False if
 * `scratch` fails. */
BCJ_NODISCARD bool bcj_splitters_locate(bcj_order order, const bcj_vector *splitters, uint32_t n_splitters,
                                        const bcj_batch *batch, bcj_arena *scratch, uint32_t *lows, uint32_t *highs);
/* Deals the cursor's rows into their ranges. Rows equal to splitters are spread over all the ranges that they may be
 * in, so no range grows with a frequent key. */
BCJ_NODISCARD bcj_status bcj_splitters_deal(bcj_order order, const bcj_rows *splitters, bcj_store_cursor *cursor,
                                            uint32_t n_columns, bcj_scatter *scatter, bcj_arena *scratch,
                                            bcj_error *err);

#endif
