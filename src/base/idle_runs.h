/* The stretches of addresses that a page pool has idle. Adding and taking one take constant time, as all of a NUMA
 * node's threads wait for each other there. The memory itself is never touched. Not thread-safe. */
#ifndef BCJ_BASE_IDLE_RUNS_H
#define BCJ_BASE_IDLE_RUNS_H

#include "base/macros.h"

#define BCJ_MAX_IDLE_RUNS 16383
#define BCJ_IDLE_BUCKET_BITS 12
#define BCJ_N_IDLE_CLASSES 64

typedef struct {
    uint8_t *data;
    size_t size_bytes;
} bcj_idle_run;

/* Links are indexes among the entries, of which the first stands for none. */
typedef struct {
    bcj_idle_run run;
    uint16_t next_by_edge[2]; /* in the bucket of its start, and of its end */
    uint16_t previous, next;  /* in its class of size, or among the spare entries */
} bcj_idle_entry;

/* Zeroed, it is empty. No two of its runs touch. */
typedef struct {
    uint16_t n_entries, first_spare;
    uint64_t filled_classes;
    uint16_t classes[BCJ_N_IDLE_CLASSES];
    uint16_t buckets[2][1 << BCJ_IDLE_BUCKET_BITS];
    bcj_idle_entry entries[BCJ_MAX_IDLE_RUNS + 1];
} bcj_idle_runs;

/* Joins it to its neighbours. False if it has none and there are too many runs. */
BCJ_NODISCARD bool bcj_idle_runs_add(bcj_idle_runs *runs, bcj_idle_run added);
/* Up to `most_bytes` of a small run among those that have `least_bytes`; or nothing. */
bcj_idle_run bcj_idle_runs_take(bcj_idle_runs *runs, size_t least_bytes, size_t most_bytes);

#endif
