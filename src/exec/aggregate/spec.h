/* What an AGGREGATE node computes. */
#ifndef BCJ_EXEC_AGGREGATE_SPEC_H
#define BCJ_EXEC_AGGREGATE_SPEC_H

#include "exec/aggregate/function.h"
#include "exec/slots.h"

/* A row's position in its input is the number of its run above this many bits, and its place in the run below them. */
#define BCJ_RUN_SHIFT 33

/* The sets of a ROLLUP, CUBE or GROUPING SETS. A key is NULL in the groups of a set that lacks it. */
typedef struct {
    uint32_t n;           /* 0 for a plain GROUP BY */
    uint32_t n_keys;      /* the keys after these are in every set */
    const bool *has_keys; /* set by set, a flag for each of the `n_keys` */
    bcj_slot slot;        /* defined as the number of a group's set, an INT */
} bcj_key_sets;

typedef struct {
    bcj_slots key_slots; /* defined by `keys`. With none there is exactly one row. */
    bcj_exprs keys;
    uint32_t n_aggregates;
    const bcj_aggregate *aggregates;
    bcj_key_sets sets;
    bool is_clustered; /* there is one key, an integer, and rows are expected nearly in its order */
} bcj_aggregation;

BCJ_INLINE bool bcj_set_has_key(const bcj_key_sets *sets, uint32_t set, uint32_t key) {
    return key >= sets->n_keys || sets->has_keys[(size_t)set * sets->n_keys + key];
}

#endif
