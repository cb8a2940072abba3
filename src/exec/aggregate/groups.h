/* Numbers distinct keys from 0 up. The keys lie in columns, and a directory leads from a hash to a number. */
#ifndef BCJ_EXEC_AGGREGATE_GROUPS_H
#define BCJ_EXEC_AGGREGATE_GROUPS_H

#include "exec/node.h"
#include "exec/rows.h"

/* Start one as `(bcj_groups){.exprs = keys, .keys.budget = budget}`. */
typedef struct {
    bcj_exprs exprs; /* for their types; there need be no items if none is nested */
    bcj_rows keys;   /* a row per group */
    uint64_t *hashes;
    uint32_t *directory;
    uint32_t n_slots;
} bcj_groups;

/* These return false for want of memory. */

BCJ_NODISCARD bool bcj_groups_hash(const bcj_groups *groups, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                                   uint64_t *hashes);
/* Each row's group, which is added if it is new. Keys with strings may bring `hashes` of any kind, if they always do.
 */
BCJ_NODISCARD bool bcj_groups_find(bcj_groups *groups, const bcj_vector *keys, const uint64_t *hashes, uint32_t n,
                                   bcj_arena *scratch, uint32_t *ids);
/* Adds canonical keys that are known to be new, in their order. */
BCJ_NODISCARD bool bcj_groups_add(bcj_groups *groups, const bcj_vector *keys, uint32_t n, bcj_arena *scratch);

/* The keys made flat, with one NaN and one zero so that equal keys have equal bytes. NULL for want of memory. */
const bcj_vector *bcj_canonical_keys(bcj_exprs exprs, const bcj_vector *keys, uint32_t n, bcj_arena *scratch);
/* As bcj_select, for the numbers that are UINT32_MAX. */
uint32_t bcj_select_misses(const uint32_t *numbers, uint32_t n, uint32_t *rows);

/* What the groups take, without the room to spare. */
size_t bcj_groups_size_bytes(const bcj_groups *groups);
void bcj_groups_clear(bcj_groups *groups);
void bcj_groups_free(bcj_groups *groups);

#endif
