/* A join while it runs. Its build side is staged and measured first; then it is either broadcast as one relation, or
 * partitioned with the probe side and built partition by partition. Both ways end in the same probe step. */
#ifndef BCJ_EXEC_JOIN_JOIN_H
#define BCJ_EXEC_JOIN_JOIN_H

#include "exec/join/marks.h"
#include "exec/scheduler.h"
#include "exec/store.h"
#include "relation/prober.h"

typedef struct {
    char text[200];
} bcj_key_sample;

typedef struct {
    _Alignas(64) const bcj_relation *relation;
    bcj_prober *prober;
    bcj_marks marks;
    /* If set, the batch is these build rows on their own, and the source gives NULL for the probe side. */
    const uint32_t *listed_rows;
    /* A partition too large for memory is built in rounds, each probed by all its rows. This is the batch's flags. */
    uint8_t *matched_earlier;
    bool has_more_rounds;
    bcj_key_sample key_sample;
} bcj_join_thread;

struct bcj_join_run {
    bcj_query_state *query;
    const bcj_node *node;
    bcj_join_stats *stats;
    bcj_arena arena;

    bool emits_pairs;
    bool keeps_probe_rows; /* those without a match, padded */
    bool marks_build_rows; /* some come out at the end, according to whether they matched */
    bool warns_of_no_match;
    bool probes_points;     /* both ends of the interval are compared with one value */
    bcj_exprs probe_keys;   /* of all key sets, as the first `build_inputs` are */
    bcj_exprs build_inputs; /* the relation's columns */
    bcj_slots payload;
    bcj_relation_spec spec;
    const char *signature; /* of the relation, or NULL */

    struct bcj_staging_group *staging; /* while its build side runs, maybe with others */
    bcj_store *staged;                 /* this rank's build rows */
    uint64_t n_build_rows, build_bytes;
    bool has_null_key; /* looked for only if the join is null-aware */
    bool is_staged_on_driver;
    bcj_key_sample key_sample;

    bool is_decided;
    struct bcj_partitioned *sides; /* if the probe rows go through an exchange */
    bcj_store *staged_probe_rows;  /* if the sides were swapped */
    struct bcj_resident *resident; /* if broadcast */
    bcj_join_thread *threads;
};

/* A JOIN node's methods, as in exec/methods.h. */
BCJ_NODISCARD bcj_status bcj_join_next_inputs(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_join_drain(bcj_node_run *run, bcj_error *err);
void bcj_join_close(void *state);
bool bcj_join_is_partitioned_by(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena);

/* The node's state, which is made at the first call. That may be early, for it to be staged with a join above. */
BCJ_NODISCARD bcj_status bcj_join_open(bcj_query_state *query, const bcj_node *node, bcj_join_run **out,
                                       bcj_error *err);

/* Works out the relation that the join needs. */
BCJ_NODISCARD bcj_status bcj_join_describe(bcj_join_run *join, bcj_error *err);
bool bcj_join_marks_build_rows(const bcj_join *plan);
/* Whether a probe row's entry is all that the join needs, so that no row is repeated. */
bool bcj_join_is_lookup(const bcj_join_run *join, const bcj_relation *relation);
/* Whether a probe row without a match has no effect. */
bool bcj_join_drops_unmatched(const bcj_join_run *join);

/* These are the same on every rank. */
uint64_t bcj_join_room_for_relation(const bcj_query_state *query); /* if every cached relation gave way */
bool bcj_join_expects_broadcast(const bcj_join_run *join);         /* by the estimates */
bool bcj_join_should_swap(const bcj_join_run *join);               /* once it is staged */
bool bcj_join_should_spread_probe_rows(const bcj_join_run *join);  /* once its relation is resident */
/* Leaves the other side to be staged. */
BCJ_NODISCARD bcj_status bcj_join_swap(bcj_join_run *join, bcj_error *err);

/* Starts the stats afresh, and takes a resident relation if there is one that serves. */
void bcj_join_look_for_relation(bcj_join_run *join);
/* Names the build side as an input into `staged`, with the small ones of the joins below. The end measures them. */
BCJ_NODISCARD bcj_status bcj_join_begin_staging(bcj_join_run *join, bcj_stage_inputs *inputs, bcj_error *err);
void bcj_join_end_staging(bcj_join_run *join, bool has_run);

/* The rest are collective, with an agreed status. */

/* Settles the strategy, in the stats. If it is a broadcast, the relation is resident on return. */
BCJ_NODISCARD bcj_status bcj_join_decide(bcj_join_run *join, bcj_error *err);
/* Collects, builds and broadcasts. BCJ_NO_MEMORY if the relation is over `max_bytes`, in which case *size_bytes is its
 * size, or if memory ran out. */
BCJ_NODISCARD bcj_status bcj_join_broadcast(bcj_join_run *join, uint64_t max_bytes, uint64_t *size_bytes,
                                            bcj_error *err);
/* After the probe side: the build rows that come out on their own, each on one rank. */
BCJ_NODISCARD bcj_status bcj_join_feed_build_rows(bcj_join_run *join, const bcj_link *link, bcj_sink *sink,
                                                  bcj_error *err);

typedef bcj_status (*bcj_allocate_fn)(void *context, size_t size_bytes, uint8_t **out, bcj_error *err);

BCJ_NODISCARD bcj_status bcj_join_build(const bcj_join_run *join, bcj_chunks chunks, bcj_pool *pool,
                                        bcj_allocate_fn allocate, void *context, bcj_error *err);

/* Writes the next of the thread's build rows that come out on their own, numbered from *next up to `end`, and returns
 * how many: 0 at the end. `rows` has room for a batch. */
uint32_t bcj_join_list_build_rows(const bcj_join_run *join, const bcj_join_thread *thread, uint64_t *next, uint64_t end,
                                  uint32_t *rows);
/* The probe side's column `index` beside such rows. */
BCJ_NODISCARD bcj_status bcj_join_null_column(const bcj_join_run *join, uint32_t index, uint32_t n, bcj_arena *scratch,
                                              bcj_vector *out, bcj_error *err);

/* Diagnostics. */

/* A few keys of the first `n` rows. `exprs` gives their types. */
void bcj_join_sample_keys(const bcj_join_run *join, bcj_exprs exprs, const bcj_vector *keys, uint32_t n,
                          bcj_key_sample *out);
/* Fails if the settings forbid duplicate keys and the relation, built from `chunks`, has some. */
BCJ_NODISCARD bcj_status bcj_join_check_duplicates(const bcj_join_run *join, bcj_chunks chunks, const uint8_t *image,
                                                   bcj_error *err);
bool bcj_join_forbids_duplicates(const bcj_join_run *join);
/* Keeps the join's samples until the query's totals are known. */
void bcj_join_keep_samples(const bcj_join_run *join);
/* Collective, after the totals are known. */
BCJ_NODISCARD bcj_status bcj_joins_warn_of_no_match(bcj_query_state *query, bcj_error *err);

#endif
