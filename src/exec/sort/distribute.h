/* The middle of a sort: from rows in any order on any rank to ranges on the ranks that will sort them. */
#ifndef BCJ_EXEC_SORT_DISTRIBUTE_H
#define BCJ_EXEC_SORT_DISTRIBUTE_H

#include "exec/sort/ranges.h"

/* Collective, with an agreed status. ranges->store starts as one partition and is replaced; the caller frees it
 * whatever happens. Ranges without a wanted row go to no rank. Few rows go to the driver, whatever `placement` was. */
BCJ_NODISCARD bcj_status bcj_sort_distribute(bcj_query_state *query, const bcj_sort_spec *spec, bcj_arena *arena,
                                             bcj_ranges *ranges, bcj_error *err);

#endif
