/* Cutting an order into ranges of about equal size. n splitters, which are rows of keys in order, make n + 1 ranges. */
#ifndef BCJ_EXEC_SORT_SPLITTERS_H
#define BCJ_EXEC_SORT_SPLITTERS_H

#include "exec/sort/order.h"
#include "exec/store.h"

#define BCJ_SAMPLES_PER_RANGE 48

/* Start one as `(bcj_splitters){.rows.budget = budget}`. */
typedef struct {
    bcj_rows rows;
    /* The first key's first word falls in one of the guide's buckets. Most hold no splitter, and so settle the range.
     */
    uint64_t least_word, n_buckets;
    unsigned shift;
    uint32_t *guide; /* the splitters before each bucket */
} bcj_splitters;

void bcj_splitters_free(bcj_splitters *splitters);

/* How many of a partition's rows to sample, without taking much more than `max_bytes`. */
uint64_t bcj_splitters_sample_size(bcj_store_size size, uint32_t n_ranges, size_t max_bytes);
/* Appends the keys of about that share of a partition's rows, and of at least one if it has any. */
BCJ_NODISCARD bcj_status bcj_splitters_sample(bcj_order order, bcj_store *store, uint32_t partition, double share,
                                              bcj_rows *sample, bcj_error *err);
/* Cuts the first `share` of the order evenly; the last range has the rest too. The same sample always gives the same
 * splitters. */
BCJ_NODISCARD bcj_status bcj_splitters_choose(bcj_order order, const bcj_rows *sample, uint32_t n_ranges, double share,
                                              bcj_splitters *out, bcj_error *err);

/* For each row, how many splitters come before it (`lows`) and how many do not come after it (`highs`). False if
 * `scratch` fails. */
BCJ_NODISCARD bool bcj_splitters_locate(bcj_order order, const bcj_vector *splitters, uint32_t n_splitters,
                                        const bcj_batch *batch, bcj_arena *scratch, uint32_t *lows, uint32_t *highs);
/* Each row's range. Rows equal to splitters are spread over all the ranges that they may be in, so no range grows with
 * a frequent key. They go by their numbers, which count from `first_row`. */
BCJ_NODISCARD bool bcj_splitters_assign(bcj_order order, const bcj_splitters *splitters, const bcj_batch *batch,
                                        uint64_t first_row, bcj_arena *scratch, uint32_t *ranges);

#endif
