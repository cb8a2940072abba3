/* Dealing rows into partitions, and moving partitions to the ranks that will work on them. */
#ifndef BCJ_EXEC_SHUFFLE_H
#define BCJ_EXEC_SHUFFLE_H

#include "exec/shuffle/scatter.h"
#include "exec/stage.h"

#define BCJ_OWNER_EACH UINT32_MAX        /* each rank keeps its own rows */
#define BCJ_OWNER_EVERY (UINT32_MAX - 1) /* every rank gets all the rows */

/* Collective. Moves each partition's rows to owners[partition]; afterwards a rank's store holds only what it owns.
 * Adds the bytes that this rank sent to *sent_bytes, if given. On one rank it only agrees. The order of a
 * partition's chunks is lost. */
BCJ_NODISCARD bcj_status bcj_shuffle(bcj_query_state *query, bcj_status mine, const char *phase, bcj_store *store,
                                     const uint32_t *owners, uint64_t *sent_bytes, bcj_error *err);

#endif
