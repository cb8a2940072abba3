/* Runs a physical plan on all ranks. */
#ifndef BCJ_EXEC_EXEC_H
#define BCJ_EXEC_EXEC_H

#include "base/fast_path.h"
#include "exec/dataset.h"
#include "exec/metrics.h"
#include "format/output.h"

#define BCJ_THRESHOLD_AUTO (-2)
#define BCJ_THRESHOLD_OFF (-1)

/* The settings that steer joins, for the planner and the run. The same on every rank. */
typedef struct {
    int64_t threshold_bytes;          /* or one of the two above */
    int64_t adaptive_threshold_bytes; /* likewise */
    bool adaptive;
    double file_compression_factor;
    bool kept_side;
    double memory_fraction;
    uint64_t max_rows, max_bytes; /* 0: none */
    bool fail_when_too_large;
    bool fail_on_duplicate_keys;
    uint64_t max_recursion_levels;
    bcj_broadcast_options broadcast;
    bcj_fast_paths_off fast_paths_off;
} bcj_join_settings;

typedef struct {
    const char *phase;
    uint64_t n_rows; /* scanned in this phase by this rank */
    double fraction_done, elapsed_seconds;
} bcj_progress;

/* Broadcast relations that are kept for reuse. Start one zeroed. */
typedef struct {
    struct bcj_resident *first; /* the most recently used */
    size_t size_bytes;
} bcj_relation_cache;

typedef struct {
    uint64_t n_rows;
    bool read_inputs_whole; /* false if a LIMIT or an empty side ended a scan early, so guesses are unchecked */
} bcj_outcome;

typedef struct {
    bcj_cluster *cluster;
    bcj_join_settings settings;
    bcj_rank_stats *stats;
    bcj_profile profile;                /* for the plan that is run */
    bcj_relation_cache *relation_cache; /* the session's, for relations that come from cached tables */
                                        /* Optional; called on the calling thread a few times a second. */
    void (*progress)(void *context, const bcj_progress *progress);
    void *progress_context;
    /* Collective. May reject a finished run, before any rows that were held back are written. */
    bcj_status (*check_result)(void *context, const bcj_outcome *outcome, bcj_error *err);
    void *check_context;
} bcj_engine;

/* Exactly one of `output` and `dataset` is set, or neither to discard the rows. */
typedef struct {
    bcj_output *output;   /* opened and closed by the caller */
    bcj_dataset *dataset; /* empty, with the plan's schema; an ordered result ends up in order on the driver */
    bool on_driver;       /* gather the dataset's rows there */
    bool hands_over;      /* the dataset is filled for exec/handover.h */
    bool hold_back;       /* write nothing until every input has been read, because it could not be taken back */
} bcj_destination;

/* Collective; every rank returns the same status. */
BCJ_NODISCARD bcj_status bcj_execute(const bcj_engine *engine, const bcj_plan *plan, const bcj_destination *destination,
                                     bcj_outcome *out, bcj_error *err);

/* Whether each part of a folder depends on its own morsels alone, so that a run can be resumed. */
bool bcj_plan_is_resumable(const bcj_plan *plan);

#endif
