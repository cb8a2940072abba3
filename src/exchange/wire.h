/* MPI as the exchange uses it: never blocking, and under a lock, because signs of life are sent by a thread of their
 * own. That thread keeps going whatever the rank is waiting for, so only a dead process or a cut link falls silent. */
#ifndef BCJ_EXCHANGE_WIRE_H
#define BCJ_EXCHANGE_WIRE_H

#include <mpi.h>
#include <pthread.h>

#include "base/error.h"
#include "topo/bell.h"

enum { BCJ_TAG_LIFE, BCJ_TAG_SETUP, BCJ_TAG_CONTROL, BCJ_TAG_MESSAGE, BCJ_TAG_BLOCK /* and one more per lane */ };

/* Large transfers are counted in units of this size, so that MPI's `int` reaches 128 GiB. */
#define BCJ_UNIT_BYTES 64

typedef struct {
    MPI_Comm comm;
    MPI_Datatype unit, ballot;
    MPI_Op combine_ballots;
    uint64_t n_collectives;
    unsigned rank, n_ranks;
    pthread_mutex_t lock;
    bcj_bell *bell;               /* wakes the rank's calling thread */
    double longest_sleep_seconds; /* short if peers on other nodes, who cannot ring, may be waiting */
    _Atomic bool is_broken;
    bcj_error breakage;
} bcj_wire;

/* Makes one call to MPI, whose failures are fatal. */
#define BCJ_MPI(wire, call)                                                                                            \
    do {                                                                                                               \
        pthread_mutex_lock(&(wire)->lock);                                                                             \
        (void)(call);                                                                                                  \
        pthread_mutex_unlock(&(wire)->lock);                                                                           \
    } while (0)

/* Gives up on the peers for good. The first reason is kept. */
void bcj_wire_break(bcj_wire *wire, const bcj_error *reason);
/* The reason, if the wire is broken. */
BCJ_NODISCARD bcj_status bcj_wire_check(bcj_wire *wire, bcj_error *err);
/* Ranks that give up on the same timeout do so in turn, so that the first has ended the job before the next speaks. */
BCJ_INLINE double bcj_wire_grace_seconds(const bcj_wire *wire) { return BCJ_MIN(wire->rank, 2) * 4.0; }

/* Paces a polling loop: it spins for a moment, and then sleeps for a fraction of the time it has been idle. */
typedef struct {
    bcj_wire *wire;
    double longest_sleep_seconds; /* the wire's, unless the loop's owner changes it */
    double idle_since_seconds;
    uint32_t n_rings;
} bcj_pace;

bcj_pace bcj_pace_begin(bcj_wire *wire);
/* Ends one turn of the loop. It never spins while the rank's own workers need the core. */
void bcj_pace_rest(bcj_pace *pace, bool progressed, bool has_busy_workers);

bool bcj_wire_test(bcj_wire *wire, MPI_Request *request);
/* Fails only if the wire breaks. */
BCJ_NODISCARD bcj_status bcj_wire_wait(bcj_wire *wire, MPI_Request *request, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_wire_send(bcj_wire *wire, unsigned to, const void *data, size_t size, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_wire_receive(bcj_wire *wire, unsigned from, void *data, size_t size, bcj_error *err);
/* Takes a message that is small enough to have arrived whole, if there is one. */
bool bcj_wire_take_note(bcj_wire *wire, int tag, void *note, size_t size, unsigned *from);

#endif
