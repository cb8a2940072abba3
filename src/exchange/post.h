/* A job's messages. Workers pack and queue them; the loop sends, receives, checks and delivers them. */
#ifndef BCJ_EXCHANGE_POST_H
#define BCJ_EXCHANGE_POST_H

#include "exchange/job.h"
#include "exchange/state.h"

typedef struct bcj_parcel bcj_parcel;

typedef struct {
    bcj_parcel *first, *last;
    unsigned n;
    size_t size_bytes;
} bcj_parcel_queue;

typedef struct {
    bcj_cluster *cluster;
    const bcj_job_spec *spec;
    size_t max_bytes; /* under way in each direction, though one message may be larger */
    bcj_parcel_queue sending, receiving;
    bcj_buffer unpacked;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_room;
    bcj_parcel_queue waiting;
    size_t outgoing_bytes; /* being packed, waiting or being sent */
    bool is_cancelled;
} bcj_post;

void bcj_post_init(bcj_post *post, bcj_cluster *cluster, const bcj_job_spec *spec);
void bcj_post_free(bcj_post *post);

/* For workers, as bcj_job_send. */
BCJ_NODISCARD bcj_status bcj_post_send(bcj_post *post, unsigned to, uint64_t label, bcj_bytes message, bcj_error *err);
/* From any thread. Nothing more is sent or delivered, but what is under way is still received, to release its sender.
 */
void bcj_post_cancel(bcj_post *post);

/* For the loop. Sets *progressed if anything moved. */
BCJ_NODISCARD bcj_status bcj_post_advance(bcj_post *post, bool *progressed, bcj_error *err);
/* Whether every message from here has been taken up by its receiver, and every one taken up here is delivered. */
bool bcj_post_is_quiet(bcj_post *post);

#endif
