#include "exchange/watch.h"

#include <stdlib.h>

#include "base/units.h"
#include "topo/workers.h"

#define BEATS_PER_TIMEOUT 8
#define LONGEST_BEAT_SECONDS 1.0

/* The last note is a farewell: one left unreceived could turn up in a later communicator. */
static const uint8_t alive = 0, leaving = 1;

typedef struct {
    MPI_Request sending;
    double silent_seconds;
    bool has_left;
} peer;

struct bcj_watch {
    bcj_bell bell;
    bcj_wire *wire;
    pthread_t thread;
    _Atomic double timeout_seconds;
    _Atomic bool is_begun, is_ending;
    unsigned first_peer, end_peer;
    peer peers[]; /* by rank */
};

static double beat_seconds(const bcj_watch *watch) {
    double timeout = atomic_load(&watch->timeout_seconds);
    return timeout > 0 ? BCJ_MIN(timeout / BEATS_PER_TIMEOUT, LONGEST_BEAT_SECONDS) : LONGEST_BEAT_SECONDS;
}

/* False if the last note to that peer is still on its way. */
static bool send_note(bcj_watch *watch, unsigned to, const uint8_t *note) {
    bcj_wire *wire = watch->wire;
    MPI_Request *request = &watch->peers[to].sending;
    if (!bcj_wire_test(wire, request)) return false;
    BCJ_MPI(wire, MPI_Isend(note, 1, MPI_BYTE, (int)to, BCJ_TAG_LIFE, wire->comm, request));
    return true;
}

static void give_up(bcj_watch *watch, unsigned rank, double timeout) {
    bcj_error reason;
    (void)bcj_fail(&reason, "rank %u has given no sign of life for %g seconds", rank, timeout);
    bcj_error_hint(&reason,
                   "Its process, its node or the network has stopped. To wait longer, set bcjoin.network.timeout.");
    bcj_wire_break(watch->wire, &reason);
}

/* Silence is counted in this thread's own beats, so suspending the whole job for an hour does no harm. */
static void hear_peers(bcj_watch *watch, double elapsed_seconds) {
    double timeout = atomic_load(&watch->timeout_seconds), counted = BCJ_MIN(elapsed_seconds, 2 * beat_seconds(watch));
    for (unsigned rank = watch->first_peer; rank < watch->end_peer; rank++)
        watch->peers[rank].silent_seconds += counted;
    uint8_t note;
    for (unsigned from; bcj_wire_take_note(watch->wire, BCJ_TAG_LIFE, &note, 1, &from);) {
        watch->peers[from].silent_seconds = 0;
        watch->peers[from].has_left = note == leaving;
    }
    for (unsigned rank = watch->first_peer; timeout > 0 && rank < watch->end_peer; rank++) {
        const peer *other = &watch->peers[rank];
        /* A peer beats once a second until it hears of a shorter timeout. */
        double patience = BCJ_MAX(timeout, 1.5 * LONGEST_BEAT_SECONDS) + bcj_wire_grace_seconds(watch->wire);
        if (!other->has_left && other->silent_seconds > patience) give_up(watch, rank, timeout);
    }
}

static void *keep_watch(void *argument) {
    bcj_watch *watch = argument;
    for (;;) {
        uint32_t count = bcj_bell_count(&watch->bell);
        if (atomic_load(&watch->is_ending) || atomic_load(&watch->wire->is_broken)) return NULL;
        double start = bcj_now_seconds();
        bcj_bell_sleep(&watch->bell, count, beat_seconds(watch));
        if (!atomic_load(&watch->is_begun) || atomic_load(&watch->wire->is_broken)) continue;
        for (unsigned rank = watch->first_peer; rank < watch->end_peer; rank++) send_note(watch, rank, &alive);
        hear_peers(watch, bcj_now_seconds() - start);
    }
}

bcj_status bcj_watch_new(bcj_wire *wire, bcj_watch **out, bcj_error *err) {
    unsigned end_peer = wire->rank == 0 ? wire->n_ranks : 1;
    size_t size_bytes = bcj_align_up(sizeof(bcj_watch) + end_peer * sizeof(peer), _Alignof(bcj_watch));
    bcj_watch *watch = aligned_alloc(_Alignof(bcj_watch), size_bytes);
    if (!watch) return bcj_fail_memory(err);
    *watch = (bcj_watch){.wire = wire, .first_peer = wire->rank == 0, .end_peer = end_peer};
    for (unsigned rank = 0; rank < end_peer; rank++) watch->peers[rank] = (peer){.sending = MPI_REQUEST_NULL};
    bcj_status st = bcj_thread_start(&watch->thread, keep_watch, watch, err);
    if (st == BCJ_OK) *out = watch;
    else free(watch);
    return st;
}

void bcj_watch_set_timeout(bcj_watch *watch, double seconds) {
    atomic_store(&watch->timeout_seconds, seconds);
    atomic_store(&watch->is_begun, true);
    if (beat_seconds(watch) < LONGEST_BEAT_SECONDS) bcj_bell_ring(&watch->bell);
}

static void take_leave(bcj_watch *watch) {
    bcj_wire *wire = watch->wire;
    unsigned next_to_tell = watch->first_peer, next_to_leave = watch->first_peer;
    double listened = bcj_now_seconds();
    for (bcj_pace pace = bcj_pace_begin(wire); !atomic_load(&wire->is_broken); bcj_pace_rest(&pace, false, false)) {
        while (next_to_tell < watch->end_peer && send_note(watch, next_to_tell, &leaving)) next_to_tell++;
        double now = bcj_now_seconds();
        hear_peers(watch, now - listened);
        listened = now;
        while (next_to_leave < next_to_tell && watch->peers[next_to_leave].has_left &&
               bcj_wire_test(wire, &watch->peers[next_to_leave].sending))
            next_to_leave++;
        if (next_to_leave == watch->end_peer) return;
    }
}

void bcj_watch_free(bcj_watch *watch) {
    if (!watch) return;
    atomic_store(&watch->is_ending, true);
    bcj_bell_ring(&watch->bell);
    pthread_join(watch->thread, NULL);
    if (atomic_load(&watch->is_begun)) take_leave(watch);
    free(watch);
}
