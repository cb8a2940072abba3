#include "exchange/alarm.h"

void bcj_alarm_poll(bcj_alarm *alarm, bool has_failed) {
    bcj_wire *wire = &alarm->cluster->wire;
    has_failed |= atomic_load(&alarm->cluster->is_interrupted);
    if (wire->rank == 0) {
        for (unsigned from; bcj_wire_take_note(wire, BCJ_TAG_CONTROL, NULL, 0, &from);) has_failed = true;
        if (has_failed) atomic_store(&alarm->is_raised, true);
    } else if (has_failed && !atomic_exchange(&alarm->is_raised, true)) {
        BCJ_MPI(wire, MPI_Issend(NULL, 0, MPI_BYTE, 0, BCJ_TAG_CONTROL, wire->comm, &alarm->request));
    }
}

static bcj_status await(bcj_alarm *alarm, MPI_Request *request, bool polls, bcj_error *err) {
    bcj_wire *wire = &alarm->cluster->wire;
    for (bcj_pace pace = bcj_pace_begin(wire);; bcj_pace_rest(&pace, false, false)) {
        BCJ_TRY(bcj_wire_check(wire, err));
        if (polls) bcj_alarm_poll(alarm, false);
        if (bcj_wire_test(wire, request)) return BCJ_OK;
    }
}

/* An alarm may be raised until the first vote is complete, and has been received before its sender casts the second. */
bcj_status bcj_alarm_await_all(bcj_alarm *alarm, bcj_error *err) {
    bcj_vote vote = {0};
    bcj_vote_begin(alarm->cluster, BCJ_OK, &vote);
    BCJ_TRY(await(alarm, &vote.request, true, err));
    return await(alarm, &alarm->request, false, err);
}

bcj_status bcj_alarm_conclude(bcj_alarm *alarm, bcj_status mine, bcj_vote *vote, bcj_error *err) {
    bcj_cluster *cluster = alarm->cluster;
    if ((mine == BCJ_OK || mine == BCJ_CANCELLED) && bcj_cluster_check_interrupt(cluster, err) != BCJ_OK)
        mine = BCJ_FAILED;
    if (cluster->team.n_ranks == 1) return mine;
    bcj_vote_begin(cluster, mine, vote);
    BCJ_TRY(await(alarm, &vote->request, cluster->team.rank == 0, err));
    return bcj_vote_end(cluster, mine, vote, err);
}
