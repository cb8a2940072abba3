#include "exchange/wire.h"

#include "base/units.h"

#define TESTS_PER_TURN 4
#define SPIN_SECONDS 50e-6
#define SHORTEST_SLEEP_BESIDE_WORKERS_SECONDS 200e-6
#define SLEEP_PER_IDLE_SECOND 0.25

void bcj_wire_break(bcj_wire *wire, const bcj_error *reason) {
    pthread_mutex_lock(&wire->lock);
    if (!atomic_load(&wire->is_broken)) wire->breakage = *reason;
    atomic_store(&wire->is_broken, true);
    pthread_mutex_unlock(&wire->lock);
    bcj_bell_ring(wire->bell);
}

bcj_status bcj_wire_check(bcj_wire *wire, bcj_error *err) {
    if (!atomic_load(&wire->is_broken)) return BCJ_OK;
    *err = wire->breakage;
    err->status = BCJ_FAILED;
    return BCJ_FAILED;
}

bcj_pace bcj_pace_begin(bcj_wire *wire) {
    return (bcj_pace){wire, wire->longest_sleep_seconds, bcj_now_seconds(), bcj_bell_count(wire->bell)};
}

void bcj_pace_rest(bcj_pace *pace, bool progressed, bool has_busy_workers) {
    bcj_wire *wire = pace->wire;
    double idle = progressed ? 0 : bcj_now_seconds() - pace->idle_since_seconds;
    if (!progressed && (has_busy_workers || idle > SPIN_SECONDS)) {
        double seconds = BCJ_MIN(idle * SLEEP_PER_IDLE_SECOND, pace->longest_sleep_seconds);
        if (has_busy_workers) seconds = BCJ_MAX(seconds, SHORTEST_SLEEP_BESIDE_WORKERS_SECONDS);
        bcj_bell_sleep(wire->bell, pace->n_rings, seconds);
    }
    uint32_t n_rings = bcj_bell_count(wire->bell);
    if (progressed || n_rings != pace->n_rings) pace->idle_since_seconds = bcj_now_seconds();
    pace->n_rings = n_rings;
}

bool bcj_wire_test(bcj_wire *wire, MPI_Request *request) {
    int is_done = *request == MPI_REQUEST_NULL;
    if (!is_done) BCJ_MPI(wire, MPI_Test(request, &is_done, MPI_STATUS_IGNORE));
    return is_done;
}

bcj_status bcj_wire_wait(bcj_wire *wire, MPI_Request *request, bcj_error *err) {
    for (bcj_pace pace = bcj_pace_begin(wire);; bcj_pace_rest(&pace, false, false)) {
        BCJ_TRY(bcj_wire_check(wire, err));
        /* Each test advances a collective by one step at most. */
        for (int i = 0; i < TESTS_PER_TURN; i++)
            if (bcj_wire_test(wire, request)) return BCJ_OK;
    }
}

bcj_status bcj_wire_send(bcj_wire *wire, unsigned to, const void *data, size_t size, bcj_error *err) {
    MPI_Request request;
    BCJ_MPI(wire, MPI_Isend(data, (int)size, MPI_BYTE, (int)to, BCJ_TAG_SETUP, wire->comm, &request));
    return bcj_wire_wait(wire, &request, err);
}

bcj_status bcj_wire_receive(bcj_wire *wire, unsigned from, void *data, size_t size, bcj_error *err) {
    MPI_Request request;
    BCJ_MPI(wire, MPI_Irecv(data, (int)size, MPI_BYTE, (int)from, BCJ_TAG_SETUP, wire->comm, &request));
    return bcj_wire_wait(wire, &request, err);
}

bool bcj_wire_take_note(bcj_wire *wire, int tag, void *note, size_t size, unsigned *from) {
    int found = 0;
    MPI_Status status;
    pthread_mutex_lock(&wire->lock);
    /* A probe looks first and reads the network afterwards, so it takes two to see what has just come. */
    for (int i = 0; i < 2 && !found; i++) MPI_Iprobe(MPI_ANY_SOURCE, tag, wire->comm, &found, &status);
    if (found) {
        *from = (unsigned)status.MPI_SOURCE;
        MPI_Recv(note, (int)size, MPI_BYTE, status.MPI_SOURCE, tag, wire->comm, MPI_STATUS_IGNORE);
    }
    pthread_mutex_unlock(&wire->lock);
    return found;
}
