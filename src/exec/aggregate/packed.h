/* Numbers distinct keys of fixed width from 0 up, without hashing or comparing them column by column. Each key is a
 * digit (its offset in the range of values met so far, or NULL), and the digits are packed into as few words as will
 * hold them. One small word indexes an array of group numbers; any others are looked up by hash. A value outside its
 * range widens that, and the groups are indexed anew. A lone key needs no index for as long as it ascends. */
#ifndef BCJ_EXEC_AGGREGATE_PACKED_H
#define BCJ_EXEC_AGGREGATE_PACKED_H

#include "exec/aggregate/groups.h"

typedef struct bcj_packed_groups bcj_packed_groups;

/* For at least one key. The array takes `array_bytes` at most. NULL for want of memory. */
bcj_packed_groups *bcj_packed_groups_new(bcj_budget *budget, uint32_t n_keys, size_t array_bytes);
void bcj_packed_groups_free(bcj_packed_groups *groups);

/* As bcj_groups_find. No key is a string. */
BCJ_NODISCARD bool bcj_packed_groups_find(bcj_packed_groups *groups, const bcj_vector *keys, uint32_t n,
                                          bcj_arena *scratch, uint32_t *ids);
/* A row for each group. */
const bcj_rows *bcj_packed_groups_keys(const bcj_packed_groups *groups);
size_t bcj_packed_groups_size_bytes(const bcj_packed_groups *groups);
/* The ranges are worth keeping if the next keys will be like the last, and not if they move on. */
void bcj_packed_groups_clear(bcj_packed_groups *groups, bool keeps_ranges);

#endif
