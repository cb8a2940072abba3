/* Dealing rows into partitions, and moving partitions to the ranks that will work on them. */
#ifndef BCJ_EXEC_SHUFFLE_H
#define BCJ_EXEC_SHUFFLE_H

#include "exec/stage.h"
#include "exec/store.h"

/* One thread's way into a store. It gathers rows until each partition has enough for a block of useful size. */
typedef struct bcj_scatter bcj_scatter;

/* Holds about `max_bytes` at most. */
BCJ_NODISCARD bcj_status bcj_scatter_new(bcj_store *store, size_t max_bytes, bcj_budget *budget, bcj_scatter **out,
                                         bcj_error *err);
void bcj_scatter_free(bcj_scatter *scatter);
/* `partitions` has one entry per row, or is NULL for partition 0; BCJ_NO_PARTITION drops a row. The rows of a
 * partition keep their order. */
BCJ_NODISCARD bcj_status bcj_scatter_add(bcj_scatter *scatter, const bcj_batch *batch, const uint32_t *partitions,
                                         bcj_arena *scratch, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_scatter_flush(bcj_scatter *scatter, bcj_error *err);

#define BCJ_OWNER_EACH UINT32_MAX        /* each rank keeps its own rows */
#define BCJ_OWNER_EVERY (UINT32_MAX - 1) /* every rank gets all the rows */

/* Collective. Moves each partition's rows to owners[partition]; afterwards a rank's store holds only what it owns.
 * Adds the bytes that this rank sent to *sent_bytes, if given. On one rank it only agrees. The order of a
 * partition's chunks is lost. */
BCJ_NODISCARD bcj_status bcj_shuffle(bcj_query_state *query, bcj_status mine, const char *phase, bcj_store *store,
                                     const uint32_t *owners, uint64_t *sent_bytes, bcj_error *err);

#endif
