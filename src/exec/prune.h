/* Which files a scan must read, judging by the names of their key=value folders. */
#ifndef BCJ_EXEC_PRUNE_H
#define BCJ_EXEC_PRUNE_H

#include "exec/pipeline/pipeline.h"

/* Clears the flags of the files whose rows the filters and joins among `links` would all drop. */
BCJ_NODISCARD bcj_status bcj_prune_files(const bcj_node *scan, const bcj_link *links, bcj_budget *budget,
                                         uint8_t *is_wanted, bcj_error *err);

/* The first link, or the next `after` one, with a join whose unmatched rows the scan may leave out; or NULL. */
const bcj_link *bcj_next_dropping_join(const bcj_link *links, const bcj_link *after);

/* The scan's output that a join's key is, through renamings and the widening of an integer; or the number of outputs.
 */
uint32_t bcj_find_scanned_key(const bcj_expr *key, const bcj_node *scan, const bcj_link *links);

/* Sets the flags of the table's files that the plan's scans may read. With `is_deferred`, a scan whose folders a join's
 * keys may rule out is left to choose when it starts, and sets that. */
BCJ_NODISCARD bcj_status bcj_plan_find_files(const bcj_plan *plan, const bcj_table *table, bcj_budget *budget,
                                             uint8_t *is_wanted, bool *is_deferred, bcj_error *err);

#endif
