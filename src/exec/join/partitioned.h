/* A join whose two sides have been dealt into partitions and sent to their ranks. */
#ifndef BCJ_EXEC_JOIN_PARTITIONED_H
#define BCJ_EXEC_JOIN_PARTITIONED_H

#include "exec/join/join.h"

/* Probe rows to be joined with all of their partition's build rows. A heavy partition has several slices. */
typedef struct {
    bcj_chunks probe;
    bool counts_duplicates; /* one slice of each partition does */
} bcj_join_slice;

typedef struct {
    bcj_join_run *join;
    bcj_store *build, *probe;
    uint32_t n_probe_columns;
    uint32_t *key_columns; /* of the probe rows */
    uint64_t n_slices;
    bcj_join_slice *slices;
} bcj_partitioned;

/* The memory that building a relation from these rows may take. */
BCJ_INLINE uint64_t bcj_join_build_memory(uint64_t n_rows, uint64_t size_bytes) {
    return n_rows * 48 + size_bytes * 3 / 2;
}

/* Collective. Joins the slices, and feeds the rows on. */
BCJ_NODISCARD bcj_status bcj_partitioned_feed(const bcj_partitioned *sides, bcj_status mine, const bcj_link *link,
                                              bcj_sink *sink, bcj_error *err);

#endif
