/* One thread's way of dealing rows into partitions. It gathers rows until a partition has enough for a block of useful
 * size. */
#ifndef BCJ_EXEC_SHUFFLE_SCATTER_H
#define BCJ_EXEC_SHUFFLE_SCATTER_H

#include "base/fast_path.h"
#include "exec/store.h"

typedef struct bcj_scatter bcj_scatter;

/* Into a store's partitions, where the rows appear at each flush. Holds about `max_bytes` at most. */
BCJ_NODISCARD bcj_status bcj_scatter_new(bcj_store *store, size_t max_bytes, bcj_budget *budget, bcj_scatter **out,
                                         bcj_error *err);

typedef struct {
    uint32_t n_partitions;
    bcj_status (*take)(void *context, uint32_t partition, bcj_bytes block, bcj_error *err);
    void *context;
} bcj_scatter_outlet;

/* The same, into any outlet. */
BCJ_NODISCARD bcj_status bcj_scatter_new_into(bcj_scatter_outlet outlet, size_t max_bytes, bcj_budget *budget,
                                              bcj_scatter **out, bcj_error *err);
/* Makes its blocks narrow ones: for rows that are many, and are read only a few times. */
void bcj_scatter_narrow(bcj_scatter *scatter, bcj_fast_paths_off off);
void bcj_scatter_free(bcj_scatter *scatter);

/* `partitions` has one entry per row, or is NULL for partition 0; BCJ_NO_PARTITION drops a row. The rows of a
 * partition keep their order. */
BCJ_NODISCARD bcj_status bcj_scatter_add(bcj_scatter *scatter, const bcj_batch *batch, const uint32_t *partitions,
                                         bcj_arena *scratch, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_scatter_flush(bcj_scatter *scatter, bcj_error *err);

#endif
