/* Drops the rows that cannot be among the first few of their partition, before they are exchanged and sorted. A thread
 * keeps, for each partition that it meets, the best few words of the first sort key, and the rows that these do not
 * rule out. Ties on that word are all kept, so no wanted row is lost. */
#ifndef BCJ_EXEC_WINDOW_TOP_H
#define BCJ_EXEC_WINDOW_TOP_H

#include "exec/window/sequence.h"

typedef struct bcj_top_per_group bcj_top_per_group;

typedef bcj_status (*bcj_top_outlet)(void *context, bcj_worker worker, const bcj_batch *rows, bcj_arena *scratch,
                                     bcj_error *err);

/* For one thread. `keys` are the partition's columns, as the rows have them. NULL for want of memory. */
bcj_top_per_group *bcj_top_per_group_new(const bcj_window_layout *layout, bcj_exprs keys, bcj_top_outlet outlet,
                                         void *context);
void bcj_top_per_group_free(bcj_top_per_group *top);

BCJ_NODISCARD bcj_status bcj_top_per_group_add(bcj_top_per_group *top, bcj_worker worker, const bcj_batch *batch,
                                               bcj_arena *scratch, bcj_error *err);
/* Hands on the rows that are left. */
BCJ_NODISCARD bcj_status bcj_top_per_group_flush(bcj_top_per_group *top, bcj_worker worker, bcj_error *err);

#endif
