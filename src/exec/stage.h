/* How operators meet: a source's morsels are pushed through filters, projections and probes into a sink. An operator
 * that must see all its input, such as an aggregate, is the sink of one stage and the source of the next. */
#ifndef BCJ_EXEC_STAGE_H
#define BCJ_EXEC_STAGE_H

#include "exchange/job.h"
#include "exec/exec.h"

/* Written by one worker, and read by the calling thread. */
typedef struct {
    _Alignas(64) _Atomic uint64_t n_steps; /* grows while it advances */
    _Atomic uint64_t n_rows;               /* from the current job's source */
    _Atomic float unfinished;              /* the share of its morsel or task that is left */
} bcj_thread_progress;

typedef struct bcj_node_run bcj_node_run;

typedef struct {
    const bcj_engine *engine;
    bcj_cluster *cluster;
    const bcj_team *team;
    const bcj_plan *plan;
    unsigned n_threads;
    struct bcj_spill *spill; /* shared by the query's stores */
    bool read_inputs_whole;

    const bcj_node *node;         /* whose work is running, or NULL for the result's */
    const bcj_stage *stage;       /* likewise */
    bcj_node_run *runs;           /* by node */
    bcj_relation_cache relations; /* the query's own */
    struct bcj_shared_result *shared_results;
    bcj_buffer key_samples; /* for the warning about an outer join that matches nothing */
    bcj_fast_paths_off fast_paths_off;
    bcj_thread_progress *progress; /* by thread */
} bcj_query_state;

/* Turns the status of local work into an agreed one, at no cost if it is a success. A rank that has failed casts that
 * in the agreement that the others reach next, so they must make no collective call after it. */
BCJ_NODISCARD BCJ_INLINE bcj_status bcj_agree_if_failed(const bcj_query_state *query, bcj_status mine, bcj_error *err) {
    return mine == BCJ_OK ? BCJ_OK : bcj_agree(query->team, mine, err);
}

BCJ_INLINE bool bcj_query_uses(const bcj_query_state *query, bcj_fast_path path) {
    return bcj_fast_path_is_on(query->fast_paths_off, path);
}

/* NULL stands for the result. */
BCJ_INLINE bcj_node_stats *bcj_query_stats_of(const bcj_query_state *query, const bcj_node *node) {
    return &query->engine->profile.nodes[node ? node->id : query->plan->n_nodes];
}

/* The memory that one thread's part of a stage may work in (a hash table, a sort run, a partition's relation) before
 * it must hand rows to a store. The same on every rank. */
size_t bcj_query_thread_memory(const bcj_query_state *query);

/* The calls of sources and sinks that name a thread are made by that worker alone. */
typedef struct {
    bcj_job *job;
    unsigned thread;
    uint64_t morsel; /* the source's current one */
} bcj_worker;

/* Morsels that one thread takes in a row, because they make one part of an output. */
typedef struct {
    uint64_t part, first_morsel, end_morsel;
} bcj_task;

/* Where ordered rows lie. Each rank's morsels are its own, and in order. */
typedef enum {
    BCJ_ORDER_BY_RANK,   /* all of rank 0's, then all of rank 1's, and so on */
    BCJ_ORDER_ON_DRIVER, /* likewise, but only rank 0 has any */
    BCJ_ORDER_IN_TURNS,  /* each rank's first morsel, then each one's second; all have as many, some maybe empty */
} bcj_order_placement;

typedef struct bcj_source bcj_source;

struct bcj_source {
    bcj_slots slots; /* its columns */
    bcj_sharing sharing;
    uint64_t n_morsels;
    bool is_ordered; /* the rows' order counts */
    bcj_order_placement placement;
    bcj_status (*start)(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err);
    /* As bcj_reader_next and bcj_reader_column. */
    bcj_status (*next)(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err);
    bcj_status (*column)(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                         bcj_arena *scratch, bcj_vector *out, bcj_error *err);
    void (*free)(bcj_source *source);

    /* Scans alone have these. */
    uint64_t first_in_job; /* the job's number for its first morsel; set by the pipeline */
    const bcj_task *tasks; /* if set, `n_morsels` counts tasks */
    struct bcj_parquet_reader *(*parquet)(bcj_source *source, bcj_worker worker);
};

typedef struct bcj_sink bcj_sink;
typedef struct bcj_exchange bcj_exchange;

/* Lets a morsel's columns reach a file undecoded, as in bcj_encoder_begin_copy. It ends with the morsel. */
typedef struct {
    bcj_status (*begin)(bcj_sink *sink, bcj_worker worker, struct bcj_parquet_reader *reader, uint32_t *sources,
                        uint64_t *n_rows, bcj_error *err);
    void (*cancel)(bcj_sink *sink, bcj_worker worker);
} bcj_chunk_copying;

typedef bcj_status (*bcj_screen_fn)(bcj_sink *sink, bcj_worker worker, const bcj_vector *first, uint32_t n,
                                    bcj_arena *scratch, uint8_t *wanted, bcj_error *err);

/* A sink may be fed by several stages in turn (a union; a join's unmatched rows), or by none. */
struct bcj_sink {
    const char *phase; /* for progress and the timeline, such as "aggregate" */
    bcj_exprs inputs;  /* the columns of the batches it gets */
    /* The batch has at least one row; `scratch` is reset after it. */
    bcj_status (*consume)(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err);
    /* The rest are optional. */
    /* Flags the rows that are wanted, judging by the first `n_screened` inputs alone, so that the others are fetched
     * for no more. */
    bcj_screen_fn screen;
    uint32_t n_screened; /* 0 means 1 */
    /* The same for rows that filters and joins may yet drop, so it judges each row by itself. */
    bcj_screen_fn prescreen;
    bcj_status (*begin_stage)(bcj_sink *sink, const bcj_source *source, bcj_error *err); /* on the calling thread */
    bcj_status (*end_morsel)(bcj_sink *sink, bcj_worker worker, bcj_error *err);         /* rows or none */
    bcj_status (*end_thread)(bcj_sink *sink, bcj_worker worker, bcj_error *err); /* after a stage's last morsel */
    bcj_status (*receive)(bcj_sink *sink, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err);

    bcj_status (*tally)(bcj_sink *sink, bcj_error *err); /* with `sums`, as in bcj_job_spec */
    uint64_t *sums;
    size_t n_sums;

    const bcj_node *consumer;   /* whose time the sink's is; the scheduler sets it */
    bcj_exchange *exchange;     /* if the sink adds rows to one, up to and including `end_thread` */
    bool wants_order_on_driver; /* ordered rows must all be there */
    bool takes_order_in_turns;  /* a sort's rows may come that way instead, so that all ranks work on one stream */

    /* Set if the source is the scan whose tasks are the parts of this folder, so that a run can be resumed. */
    const bcj_output *parted_output;

    /* The sink that writes files has these. */
    bcj_status (*begin_task)(bcj_sink *sink, bcj_worker worker, uint64_t part, bcj_error *err);
    bcj_status (*end_task)(bcj_sink *sink, bcj_worker worker, bcj_error *err);
    const bcj_chunk_copying *copying;
};

/* Collective. Runs a job that has no plan under it, such as a shuffle's transfer, as a phase of the query. */
BCJ_NODISCARD bcj_status bcj_query_run_job(bcj_query_state *query, bcj_status mine, const char *phase,
                                           const bcj_job_spec *spec, bcj_error *err);

/* The same. The threads' time is added to `account`, if given, and not to the query's `node`. */
BCJ_NODISCARD bcj_status bcj_query_run_timed_job(bcj_query_state *query, bcj_status mine, const char *phase,
                                                 const bcj_job_spec *spec, bcj_node_stats *account, bcj_error *err);

/* Puts work that began at `start_seconds` on the timeline, and returns how long it took. */
double bcj_query_note_phase(bcj_query_state *query, const char *phase, double start_seconds, bool was_busy);

/* An expression for each slot, in `arena`; `items` is NULL if that fails. */
bcj_exprs bcj_query_slot_exprs(const bcj_query_state *query, bcj_slots slots, bcj_arena *arena);

#endif
