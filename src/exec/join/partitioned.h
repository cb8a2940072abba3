/* A join whose two sides are dealt into partitions and sent to their ranks. */
#ifndef BCJ_EXEC_JOIN_PARTITIONED_H
#define BCJ_EXEC_JOIN_PARTITIONED_H

#include "exec/join/join.h"
#include "exec/shuffle/exchange.h"
#include "relation/bloom.h"

#define BCJ_OWN_MARKS UINT64_MAX

/* Some probe rows, to be joined with some build rows. A heavy partition has several slices, which divide one side. */
typedef struct {
    bcj_chunks build, probe;
    /* Where its build rows begin among the pooled marks; or BCJ_OWN_MARKS, if no other slice marks them. */
    uint64_t first_mark;
    /* If the build rows are divided: a flag for each probe row, which those slices set. A later slice without build
     * rows gives the answers. */
    uint8_t *pooled_matches;
    bool meets_replicated;       /* its probe rows are joined with those build rows too */
    bool answers_for_build_rows; /* it counts their duplicates, and lists those that come out on their own */
    bool only_counts;            /* their duplicates, for slices that each see too few of them */
    bool leaves_count;           /* to such a slice */
} bcj_join_slice;

typedef struct bcj_partitioned {
    bcj_join_run *join;
    uint32_t n_partitions;   /* on each rank */
    bcj_sink *dealer;        /* of the probe rows into their exchange */
    bcj_buffer heavy_hashes; /* that it has found */
    bcj_store *build, *probe;
    /* The build rows that every rank has: those of heavy keys, or all if there are no keys. */
    bcj_store *replicated;
    /* If build rows are marked, each must be in one place. So a partition with heavy keys moves here without them. */
    bcj_store *remainders;
    bool *is_remainder;     /* by partition */
    uint64_t *pooled_marks; /* a bit for each row that several slices mark, the replicated ones first */
    bcj_bloom filter;       /* of the build keys' hashes, if it has cells */
    uint32_t n_probe_columns;
    uint32_t *probe_columns; /* where each of the probe side's outputs lies among those; keys come first, if stored */
} bcj_partitioned;

/* Takes from `rest` the first chunks, as many as a thread can build at once. The same on every rank. */
bcj_chunks bcj_join_take_round(const bcj_join_run *join, bcj_chunks *rest, uint64_t *n_rows);

/* The memory that building a relation from these rows may take. */
BCJ_INLINE uint64_t bcj_join_build_memory(uint64_t n_rows, uint64_t size_bytes) {
    return n_rows * 48 + size_bytes * 3 / 2;
}

/* Whether probe rows that cannot match may be dropped before they are sent. */
bool bcj_join_screens_probe_rows(const bcj_join_run *join);

/* Makes join->sides. */
BCJ_NODISCARD bcj_status bcj_partitioned_new(bcj_join_run *join, bcj_error *err);
void bcj_partitioned_free(bcj_partitioned *sides);
/* Makes a dealer that spreads the probe rows evenly, for each may meet any build row. */
BCJ_NODISCARD bcj_status bcj_join_begin_spreading(bcj_partitioned *sides, bcj_error *err);
/* Makes the dealer for `n_partitions`. At the end, its rows are in sides->probe. */
BCJ_NODISCARD bcj_status bcj_join_begin_dealing(bcj_partitioned *sides, bool by_hash, bcj_error *err);
void bcj_join_end_dealing(bcj_partitioned *sides);

/* The rest are collective, with an agreed status. */

/* Takes the staged rows to sides->build by hash, and fills the filter; or, without keys, to sides->replicated. */
BCJ_NODISCARD bcj_status bcj_join_exchange_build_rows(bcj_partitioned *sides, bcj_status mine,
                                                      const bcj_exchange_spec *spec, bcj_error *err);
/* Adds the other ranks' heavy hashes to this one's, and fills sides->replicated with the build rows that have any. */
BCJ_NODISCARD bcj_status bcj_join_replicate_heavy_keys(bcj_partitioned *sides, bcj_error *err);
/* The halves of a shuffle join: up to where the dealer awaits the probe rows, and from the end of its dealing. */
BCJ_NODISCARD bcj_status bcj_join_partition_build_rows(bcj_join_run *join, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_join_feed_partitions(bcj_partitioned *sides, const bcj_link *link, bcj_sink *sink,
                                                  bcj_error *err);
/* Joins a buffer of slices, and feeds the rows on. */
BCJ_NODISCARD bcj_status bcj_partitioned_feed(const bcj_partitioned *sides, bcj_status mine, const bcj_buffer *slices,
                                              const bcj_link *link, bcj_sink *sink, bcj_error *err);

#endif
