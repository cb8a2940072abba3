/* The first half of an aggregate: one thread groups the rows that it meets, for as long as that makes them fewer, and
 * hands on partial rows. These have every key, then the number of their set if there are sets, then the partial
 * results.
 */
#ifndef BCJ_EXEC_AGGREGATE_PARTIAL_H
#define BCJ_EXEC_AGGREGATE_PARTIAL_H

#include "exec/aggregate/glossary.h"

/* If there are strings among the keys, a last column has the row's hash, so that they are hashed only once. It is
 * a BOOLEAN, and means nothing, where all of them are the numbers of a glossary. */
bool bcj_partial_rows_have_hashes(const bcj_aggregation *spec);

/* Equal keys have equal hashes on every thread and rank. */
typedef bcj_status (*bcj_partial_outlet)(void *context, bcj_worker worker, const bcj_batch *rows,
                                         const uint64_t *hashes, bcj_arena *scratch, bcj_error *err);

typedef struct bcj_partial_grouping bcj_partial_grouping;

/* Lives in `arena`, but for what bcj_partial_grouping_close frees. NULL for want of memory. */
bcj_partial_grouping *bcj_partial_grouping_new(const bcj_query_state *query, const bcj_node *node,
                                               bcj_partial_outlet outlet, void *context, bcj_arena *arena);
void bcj_partial_grouping_close(bcj_partial_grouping *grouping);
/* Between jobs. Borrows the glossary, which may be NULL, as it is at first. */
void bcj_partial_grouping_use_glossary(bcj_partial_grouping *grouping, bcj_glossary *glossary);

/* The batch has the keys, then each aggregate's argument and `by`. */
BCJ_NODISCARD bcj_status bcj_partial_grouping_add(bcj_partial_grouping *grouping, bcj_worker worker,
                                                  const bcj_batch *batch, bcj_arena *scratch, bcj_error *err);
/* Adds what all threads hold. */
void bcj_partial_grouping_measure(const bcj_partial_grouping *grouping, uint64_t *n_groups, uint64_t *size_bytes);
/* Hands on all that `thread` holds, as the work of `worker`. */
BCJ_NODISCARD bcj_status bcj_partial_grouping_flush(bcj_partial_grouping *grouping, unsigned thread, bcj_worker worker,
                                                    bcj_error *err);

#endif
