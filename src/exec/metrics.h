/* What a run measures. */
#ifndef BCJ_EXEC_METRICS_H
#define BCJ_EXEC_METRICS_H

#include "base/buffer.h"
#include "exchange/broadcast.h"
#include "exec/node.h"

/* Totals over the job, the same on every rank; times are the driver's. */
typedef struct {
    bool ran;
    bcj_strategy strategy; /* what ran, which an adaptive join or the guard may have changed */
    bool is_swapped;       /* it built the side that the plan has as the probe side */
    bool is_left_out;      /* a runtime filter that proved too large */
    bool is_spread;        /* its few probe rows were dealt out to all threads */
    bool has_heavy_keys;   /* whose probe rows were not shuffled */
    const char *reason;    /* one word */
    char decision[256];    /* the measured decision with its numbers, or empty if the plan's stood */
    const char *index;     /* how the relation finds keys: "bitmap", "hash table", ... */
    bool reused;
    uint64_t build_rows, duplicate_build_keys; /* the latter: rows whose key an earlier row has */
    uint64_t relation_bytes, limit_bytes;
    bcj_broadcast_stats broadcast;
    double collect_seconds, build_seconds;
    uint64_t shuffled_bytes;
    uint64_t split_partitions; /* that were divided among threads */
    uint64_t probe_rows, unmatched_probe_rows, output_rows;
} bcj_join_stats;

/* Totals over the job, and over the times that the node ran. */
typedef struct {
    uint64_t n_rows;
    uint64_t nanoseconds;              /* of all threads, in the operator itself */
    _Atomic uint64_t n_files, n_bytes; /* that a scan read */
    bcj_join_stats join;
} bcj_node_stats;

/* What one run of a plan measured. */
typedef struct {
    bcj_node_stats *nodes; /* by id, and then for writing or gathering the result */
    double *stage_seconds; /* by id, on this rank */
} bcj_profile;

/* Zeroed. `arena` is guarded. */
BCJ_INLINE bcj_profile bcj_profile_for(const bcj_plan *plan, bcj_arena *arena) {
    return (bcj_profile){BCJ_ARENA_NEW(arena, bcj_node_stats, plan->n_nodes + 1),
                         BCJ_ARENA_NEW(arena, double, plan->n_stages)};
}

/* One job on one rank, for the timeline. Times are bcj_now_seconds. */
typedef struct {
    char name[48];
    double start_seconds, end_seconds;
    double busy_seconds; /* the mean over the rank's threads */
} bcj_phase;

/* This rank's, accumulated over a session's queries. */
typedef struct {
    uint64_t rows_scanned;
    double busy_seconds;
    bcj_buffer phases; /* of bcj_phase */
} bcj_rank_stats;

#endif
