/* What a run measures. */
#ifndef BCJ_EXEC_METRICS_H
#define BCJ_EXEC_METRICS_H

#include "base/buffer.h"
#include "exchange/broadcast.h"

/* Totals over the job, the same on every rank; times are the driver's. */
typedef struct {
    bool ran;
    const char *operator_name; /* what ran, which an adaptive join or the guard may have changed */
    const char *reason;        /* one word */
    char decision[256];        /* the measured decision with its numbers, or empty if the plan's stood */
    const char *index;         /* how the relation finds keys: "bitmap", "hash table", ... */
    bool reused;
    uint64_t build_rows, duplicate_build_keys; /* the latter: rows whose key an earlier row has */
    uint64_t relation_bytes, limit_bytes;
    bcj_broadcast_stats broadcast;
    double collect_seconds, build_seconds;
    uint64_t shuffled_bytes;
    uint64_t probe_rows, unmatched_probe_rows, output_rows;
} bcj_join_stats;

/* One stage on one rank, for the timeline. Times are bcj_now_seconds. */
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
