/* The second half of an aggregate: each partition of partial rows is a morsel, merged by the thread that reads it. */
#ifndef BCJ_EXEC_AGGREGATE_MERGE_H
#define BCJ_EXEC_AGGREGATE_MERGE_H

#include "exec/aggregate/glossary.h"
#include "exec/store.h"

/* Takes over the store, which has this rank's partitions, and the glossary, if there is one. If *out is set it must be
 * freed, even on failure. */
BCJ_NODISCARD bcj_status bcj_merge_source_new(const bcj_query_state *query, const bcj_node *node, bcj_store *store,
                                              bcj_glossary *glossary, bcj_source **out, bcj_error *err);

#endif
