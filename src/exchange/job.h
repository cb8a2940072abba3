/* A job is one stage of a query on every rank: worker threads take morsels and may send messages, while the calling
 * thread runs the one MPI loop that carries requests for morsels, messages, cancellation and signs of life. */
#ifndef BCJ_EXCHANGE_JOB_H
#define BCJ_EXCHANGE_JOB_H

#include "base/buffer.h"
#include "exchange/cluster.h"

typedef struct bcj_job bcj_job;

typedef enum {
    BCJ_MORSELS_SHARED,  /* every rank passes the same number, and each morsel goes to one thread of the whole job */
    BCJ_MORSELS_BY_NODE, /* likewise within each node */
    BCJ_MORSELS_LOCAL,   /* the rank's own, handed to its threads in order */
} bcj_sharing;

/* Takes messages on the workers, in no particular order. All of a rank's threads serve it until the job ends. */
typedef struct {
    /* The message is aligned to 16 bytes, padded, and lasts for the call. It must send nothing. */
    bcj_status (*unpack)(void *context, unsigned thread, bcj_bytes message, bcj_error *err);
    bcj_status (*end)(void *context, unsigned thread, bcj_error *err); /* on each thread, after its last message */
    void *context;
} bcj_unpacker;

typedef struct {
    bcj_sharing sharing;
    uint64_t n_morsels;
    void *context;
    /* Runs once on each of up to min(n_morsels, threads) threads, on none if the rank can have no morsel. */
    bcj_status (*work)(void *context, bcj_job *job, unsigned thread, bcj_error *err);
    /* Optional; for bcj_job_send. Called on the calling thread, in the order in which each sender sent.
     * The message is aligned to 16 bytes, padded, and lasts for the call. */
    bcj_status (*receive)(void *context, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err);
    /* Optional. Called on the calling thread a few times a second, with the share of morsels handed out. */
    bcj_status (*tick)(void *context, double fraction_done, bcj_error *err);
    bcj_unpacker unpacker; /* optional, in place of `receive`: for bcj_job_send_to_workers */
    /* Optional. Called on the calling thread once this rank's part is over, to fill in up to BCJ_VOTE_VALUES `sums`,
     * which the job's last agreement then adds up over the ranks. */
    bcj_status (*tally)(void *context, bcj_error *err);
    uint64_t *sums;
    size_t n_sums;
} bcj_job_spec;

/* Collective. Returns when every rank's workers have ended and every message has been received. The first failure
 * anywhere stops all ranks, which then return the same error. */
BCJ_NODISCARD bcj_status bcj_job_run(bcj_cluster *cluster, bcj_status mine, const bcj_job_spec *spec, bcj_error *err);

/* The rest is for workers. */

/* False when none is left, or the job is stopping. */
bool bcj_job_next(bcj_job *job, uint64_t *morsel);
typedef struct {
    uint64_t first, end;
} bcj_morsel_range;

/* The morsels that this node is likely to take next, which are worth reading ahead. */
void bcj_job_foresee(bcj_job *job, bcj_morsel_range out[2]);
/* Cheap: ask at each batch, and return BCJ_OK if so. */
bool bcj_job_is_stopping(bcj_job *job);
/* Ends the job early on all ranks without an error, as LIMIT does. Messages already sent still arrive. */
void bcj_job_stop(bcj_job *job);
/* Sends a copy to another rank, checksummed, and compressed where that saves time. Waits while too much is in
 * flight. Any size. BCJ_CANCELLED if the job has failed. */
BCJ_NODISCARD bcj_status bcj_job_send(bcj_job *job, unsigned to, uint64_t label, bcj_bytes message, bcj_error *err);

/* The same for the other rank's unpacker. While it waits, `thread` unpacks what has come for this one. */
BCJ_NODISCARD bcj_status bcj_job_send_to_workers(bcj_job *job, unsigned thread, unsigned to, bcj_bytes message,
                                                 bcj_error *err);
/* Unpacks what has come, if the job has an unpacker. Cheap: call it at each batch, so that senders need not wait. */
BCJ_NODISCARD bcj_status bcj_job_unpack_arrivals(bcj_job *job, unsigned thread, bcj_error *err);

#endif
