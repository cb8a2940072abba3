/* A cache in front of the groups that needs no hashing. Each key is a digit (a dictionary code, an offset in a range of
 * integers, or NULL), and the digits, in mixed radix, index an array of group numbers.
 *
 * If that array would be too large, one key often decides the others, as an id does a name. Then that key alone leads
 * to an entry, which holds the others' digits after the group's number. */
#ifndef BCJ_EXEC_AGGREGATE_DIRECT_H
#define BCJ_EXEC_AGGREGATE_DIRECT_H

#include "exec/aggregate/groups.h"

typedef struct bcj_direct bcj_direct;

/* Borrows `groups`, which has at least one key. NULL for want of memory. */
bcj_direct *bcj_direct_new(bcj_groups *groups, size_t max_bytes);
void bcj_direct_free(bcj_direct *direct);

/* As bcj_groups_find, which it calls for whatever it cannot answer. */
BCJ_NODISCARD bool bcj_direct_find(bcj_direct *direct, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                                   uint32_t *ids);
/* For when the groups have been cleared. */
void bcj_direct_forget(bcj_direct *direct);

#endif
