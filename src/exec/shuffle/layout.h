/* How an exchange divides its rows and its memory. These are pure functions of numbers that all ranks share. */
#ifndef BCJ_EXEC_SHUFFLE_LAYOUT_H
#define BCJ_EXEC_SHUFFLE_LAYOUT_H

#include "base/macros.h"

#define BCJ_MAX_PARTITIONS 16384 /* on one rank */
#define BCJ_GOOD_CHUNK_ROWS 128  /* however wide they are: each column costs a block about 32 bytes and a call */

typedef struct {
    unsigned n_ranks, n_threads; /* the threads of one rank */
    size_t thread_memory_bytes;
    size_t max_message_bytes; /* that suit the network */
} bcj_job_size;

/* The most partitions that a thread can fill at once, in chunks of useful size. */
uint32_t bcj_layout_fan_out(size_t thread_memory_bytes);

/* What the consumer of an exchange will have to hold, one partition at a time. Totals over the job. */
typedef struct {
    double n_held_rows, held_bytes;
    double n_rows;           /* all that it works through, held or not */
    double widest_row_bytes; /* where that may be more than a held row's */
} bcj_workload;

/* Partitions for each rank: enough to keep its threads busy and to fit a thread's memory and, if that is cheap, its
 * cache. */
uint32_t bcj_layout_count_partitions(bcj_job_size job, bcj_workload workload);

typedef struct {
    uint32_t n_sender_partitions; /* that each thread fills */
    /* If the sender splits by rank alone, each row carries its partition on that rank in this many bytes. Else 0. */
    unsigned n_tag_bytes;
    size_t scatter_bytes; /* for each thread as a sender, and again as a receiver */
    unsigned n_lanes;     /* a rank has this many outboxes for each peer, so that its threads seldom meet at one */
    size_t message_bytes; /* at which an outbox is sent */
} bcj_exchange_layout;

/* For `n_partitions` on each of `n_owners` ranks, and one more for the rows that stay where they are. */
bcj_exchange_layout bcj_layout_exchange(bcj_job_size job, unsigned n_owners, uint32_t n_partitions);

/* One of `n` partitions, which rank `partition / partitions_per_rank` owns. The hash is mixed again, so that a table
 * within a partition may use any of its bits. */
BCJ_INLINE uint32_t bcj_partition_of_hash(uint64_t hash, uint32_t n) {
    return (uint32_t)((hash * UINT64_C(0xda942042e4dd58b5) >> 32) * n >> 32);
}

#endif
