/* A partition too large for one thread's memory is split into a store of its own, and so are that store's partitions
 * if need be. This is the stack of those stores, which gives their partitions depth first. Start one zeroed. */
#ifndef BCJ_EXEC_STORE_SPLITS_H
#define BCJ_EXEC_STORE_SPLITS_H

#include "exec/shuffle/layout.h"
#include "exec/store.h"

#define BCJ_MAX_SPLITS 12

typedef struct {
    unsigned depth;
    bcj_store *stores[BCJ_MAX_SPLITS];
    uint32_t next_partitions[BCJ_MAX_SPLITS];
} bcj_splits;

/* The stack owns the new store. */
BCJ_NODISCARD bcj_status bcj_splits_push(bcj_splits *splits, bcj_spill *spill, uint32_t n_partitions, bcj_store **out,
                                         bcj_error *err);
/* The next partition that has rows; false if there is none. Frees the stores that it leaves behind. */
bool bcj_splits_next(bcj_splits *splits, bcj_store **store, uint32_t *partition);
void bcj_splits_clear(bcj_splits *splits);

#endif
