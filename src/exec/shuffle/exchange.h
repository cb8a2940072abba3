/* The exchange: how rows get from the threads that make them to partitions on the ranks that will work on them.
 *
 * It streams. Workers add rows during any stage whose sink names the exchange, or during bcj_exchange_run; blocks are
 * sent as they fill, and the receiver's workers unpack them between their own batches. When such a job ends, all its
 * rows are in their owners' stores, which spill if they must. Several jobs may add rows in turn.
 *
 * With few partitions in all, the sender fills each of them. With many, it splits by rank, and the receiver by
 * partition. Rows arrive in no particular order. */
#ifndef BCJ_EXEC_SHUFFLE_EXCHANGE_H
#define BCJ_EXEC_SHUFFLE_EXCHANGE_H

#include "exec/shuffle/layout.h"
#include "exec/stage.h"
#include "exec/store.h"

typedef enum {
    BCJ_EXCHANGE_SPREAD,    /* every rank owns `n_partitions`: by hash or by range */
    BCJ_EXCHANGE_GATHER,    /* the driver owns them all */
    BCJ_EXCHANGE_LOCAL,     /* rows stay on their rank */
    BCJ_EXCHANGE_REPLICATE, /* every rank gets every row */
} bcj_exchange_kind;

typedef struct {
    bcj_exchange_kind kind;
    uint32_t n_partitions; /* on each owner, at most BCJ_MAX_PARTITIONS: see bcj_layout_count_partitions */
    /* Optional: what the hashes are made of, over the slots that the sink sees. If the plan has already brought equal
     * keys together, no row leaves its rank. */
    bcj_exprs keys;
    /* For consumers that can take a key's rows in several places. Once a thread finds a hash frequent enough to
     * overload its owner, its further rows with that hash stay on this rank, in partition `n_partitions`. */
    bool keeps_heavy_keys;
} bcj_exchange_spec;

bcj_job_size bcj_query_job_size(const bcj_query_state *query);

/* Local, but every rank must pass the same spec. Set it as a sink's `exchange` to add rows from that sink. */
BCJ_NODISCARD bcj_status bcj_exchange_new(bcj_query_state *query, const bcj_exchange_spec *spec, bcj_exchange **out,
                                          bcj_error *err);
void bcj_exchange_free(bcj_exchange *exchange);

/* Rows with equal hashes meet in one partition.  */
BCJ_NODISCARD bcj_status bcj_exchange_add_hashed(bcj_exchange *exchange, bcj_worker worker, const bcj_batch *batch,
                                                 const uint64_t *hashes, bcj_arena *scratch, bcj_error *err);
/* Row i goes to partitions[i], or to partition 0 if that is NULL; BCJ_NO_PARTITION drops it. In a SPREAD exchange,
 * partition p of rank r has the number r * n_partitions + p. */
BCJ_NODISCARD bcj_status bcj_exchange_add(bcj_exchange *exchange, bcj_worker worker, const bcj_batch *batch,
                                          const uint32_t *partitions, bcj_arena *scratch, bcj_error *err);
/* Whole blocks, as they are. Not for a SPREAD exchange. */
BCJ_NODISCARD bcj_status bcj_exchange_add_blocks(bcj_exchange *exchange, bcj_worker worker, uint32_t partition,
                                                 bcj_bytes blocks, bcj_error *err);

/* Collective. Runs this rank's `n_tasks` on its threads, as a job in which they may add rows. A task's number is
 * `worker.morsel`, and `scratch` is reset after it. `exchange` may be NULL if they add none. */
typedef bcj_status (*bcj_exchange_task)(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_exchange_run(bcj_query_state *query, bcj_status mine, bcj_exchange *exchange,
                                          const char *phase, uint64_t n_tasks, bcj_exchange_task task, void *context,
                                          bcj_error *err);

/* Collective. Moves the rows of a store that has one partition to the driver's. */
BCJ_NODISCARD bcj_status bcj_exchange_gather(bcj_query_state *query, const char *phase, bcj_store *store,
                                             bcj_error *err);

/* After the last job: this rank's rows, in `n_partitions` partitions, and one more if heavy keys are kept. The caller
 * frees the store. */
bcj_store *bcj_exchange_take_store(bcj_exchange *exchange);
bcj_store *bcj_exchange_store(const bcj_exchange *exchange); /* the same, borrowed, after any job */
/* What it is now: rows that needed no moving make it LOCAL. */
bcj_exchange_kind bcj_exchange_kind_of(const bcj_exchange *exchange);
uint64_t bcj_exchange_sent_bytes(const bcj_exchange *exchange);
/* Appends the hashes that this rank's threads have found heavy, some maybe more than once. */
void bcj_exchange_list_heavy_hashes(const bcj_exchange *exchange, bcj_buffer *out);

/* For whoever runs a job that adds rows. Each worker ends its part with the flush. */
BCJ_NODISCARD bcj_status bcj_exchange_flush(bcj_exchange *exchange, bcj_worker worker, bcj_error *err);
bcj_unpacker bcj_exchange_unpacker(bcj_exchange *exchange);

bcj_exprs bcj_exchange_keys(const bcj_exchange *exchange);
/* On all ranks, before the first row: a SPREAD exchange becomes a LOCAL one. */
void bcj_exchange_keep_rows_local(bcj_exchange *exchange);

#endif
