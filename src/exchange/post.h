/* A job's messages. Workers pack and queue them; the loop sends and receives them. They are checked and delivered by
 * the loop, or by the workers if the job has an unpacker. */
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

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_room, has_mail;
    bcj_parcel_queue waiting, inbox;
    _Atomic bool has_arrivals; /* in the inbox */
    unsigned n_awaiting_mail;
    size_t outgoing_bytes; /* being packed, waiting or being sent */
    bool is_cancelled, is_inbox_closed;
} bcj_post;

void bcj_post_init(bcj_post *post, bcj_cluster *cluster, const bcj_job_spec *spec);
void bcj_post_free(bcj_post *post);

/* For workers, as bcj_job_send. */
BCJ_NODISCARD bcj_status bcj_post_send(bcj_post *post, unsigned thread, unsigned to, uint64_t label, bcj_bytes message,
                                       bcj_error *err);
/* For workers. Empties the inbox: once, or until it is closed. */
BCJ_NODISCARD bcj_status bcj_post_unpack(bcj_post *post, unsigned thread, bool until_closed, bcj_error *err);
/* From any thread. Nothing more is sent or delivered, but what is under way is still received, to release its sender.
 */
void bcj_post_cancel(bcj_post *post);

/* For the loop. Sets *progressed if anything moved. */
BCJ_NODISCARD bcj_status bcj_post_advance(bcj_post *post, bool *progressed, bcj_error *err);
/* Whether every message from here has been taken up by its receiver, and every one taken up here is delivered. */
bool bcj_post_is_quiet(bcj_post *post);

/* Once nothing more can come. */
void bcj_post_close_inbox(bcj_post *post);

#endif
