/* Sorting the partitions that are too much for one thread: each is cut into ranges, which are sorted side by side into
 * the segments of a tape. */
#ifndef BCJ_EXEC_WINDOW_LARGE_H
#define BCJ_EXEC_WINDOW_LARGE_H

#include "exec/window/sequence.h"

/* Collective, with an agreed status. Writes the rows of each partition that has a sequence, and releases them from the
 * store. */
BCJ_NODISCARD bcj_status bcj_sort_large_partitions(bcj_query_state *query, const bcj_window_layout *layout,
                                                   bcj_store *store, bcj_sequence *const *sequences, bcj_error *err);

#endif
