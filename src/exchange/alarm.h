/* How a rank that fails or is interrupted during a long transfer tells the driver, which then cuts it short. */
#ifndef BCJ_EXCHANGE_ALARM_H
#define BCJ_EXCHANGE_ALARM_H

#include "exchange/state.h"

/* Start one as `(bcj_alarm){.cluster = cluster, .request = MPI_REQUEST_NULL}`. */
typedef struct {
    bcj_cluster *cluster;
    MPI_Request request;
    _Atomic bool is_raised; /* here, or on the driver anywhere */
} bcj_alarm;

/* Call it often. An interrupt counts as a failure. */
void bcj_alarm_poll(bcj_alarm *alarm, bool has_failed);
/* Collective. Polls until every rank has arrived. */
BCJ_NODISCARD bcj_status bcj_alarm_await_all(bcj_alarm *alarm, bcj_error *err);
/* Collective, after that or if no rank has polled: an agreement that leaves no alarm unreceived. */
BCJ_NODISCARD bcj_status bcj_alarm_conclude(bcj_alarm *alarm, bcj_status mine, bcj_vote *vote, bcj_error *err);

#endif
