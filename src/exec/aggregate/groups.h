/* Numbers distinct keys from 0 up. The keys lie in columns, and a directory leads from a hash to a number. */
#ifndef BCJ_EXEC_AGGREGATE_GROUPS_H
#define BCJ_EXEC_AGGREGATE_GROUPS_H

#include "exec/node.h"
#include "exec/rows.h"

/* Start one as `(bcj_groups){.exprs = keys, .keys.budget = budget}`. */
typedef struct {
    bcj_exprs exprs; /* for their types */
    bcj_rows keys;   /* a row per group */
    uint64_t *hashes;
    uint32_t *directory;
    uint32_t n_slots;
} bcj_groups;

/* These return false for want of memory. */

BCJ_NODISCARD bool bcj_groups_hash(const bcj_groups *groups, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                                   uint64_t *hashes);
/* Each row's group, which is added if it is new. */
BCJ_NODISCARD bool bcj_groups_find(bcj_groups *groups, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                                   uint32_t *ids);

/* What the groups take, without the room to spare. */
size_t bcj_groups_size_bytes(const bcj_groups *groups);
void bcj_groups_clear(bcj_groups *groups);
void bcj_groups_free(bcj_groups *groups);

#endif
