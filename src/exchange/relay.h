/* Moves a broadcast's frames along a schedule. Each lane has a ring of slots: a frame enters one from the parent, or at
 * the root from the caller, goes on to each child as it is, and leaves when the caller has used it too.
 *
 * The relay never waits. The caller tests or waits for `requests`, reports what completed, and calls advance. */
#ifndef BCJ_EXCHANGE_RELAY_H
#define BCJ_EXCHANGE_RELAY_H

#include <mpi.h>

#include "exchange/schedule.h"

#define BCJ_MAX_RELAY_REQUESTS ((BCJ_MAX_CHILDREN + BCJ_MAX_LANES) * BCJ_MAX_WINDOW)
#define BCJ_MAX_RELAY_SLOTS 64

/* To a child, or from the parent. */
typedef struct {
    int peer;
    uint64_t n_begun, n_done;
    size_t bytes_under_way; /* to a child */
    MPI_Request *requests;  /* a window of them */
} bcj_relay_edge;

/* Counts are of the lane's own blocks, from its first. */
typedef struct {
    uint64_t n_blocks;
    uint64_t n_filled; /* the root's caller raises this */
    uint64_t n_used;   /* the others' callers raise this */
    unsigned n_children;
    bcj_relay_edge parent, children[BCJ_MAX_CHILDREN];
    size_t frame_sizes[BCJ_MAX_RELAY_SLOTS];
} bcj_lane;

typedef struct {
    bcj_schedule schedule;
    bool is_root;
    MPI_Comm comm;
    int tag;
    unsigned n_slots; /* in each lane */
    size_t slot_bytes, memory_bytes;
    uint8_t *memory; /* the caller provides `memory_bytes` */
    bcj_lane lanes[BCJ_MAX_LANES];
    int n_requests;
    MPI_Request requests[BCJ_MAX_RELAY_REQUESTS];
} bcj_relay;

/* `ranks` gives each node's rank in `comm`. There is room for `n_users` threads to work on a frame each. */
void bcj_relay_init(bcj_relay *relay, const bcj_schedule *schedule, unsigned node, const unsigned *ranks,
                    unsigned n_users, MPI_Comm comm, int tag);

void bcj_relay_complete(bcj_relay *relay, int request, const MPI_Status *status);
/* Begins every receive and send that can begin. */
void bcj_relay_advance(bcj_relay *relay);
bool bcj_relay_is_done(const bcj_relay *relay);

/* How many of the lane's blocks the caller may have filled, at the root, or else used, by now. */
uint64_t bcj_relay_limit(const bcj_relay *relay, unsigned lane);
uint8_t *bcj_relay_frame(const bcj_relay *relay, unsigned lane, uint64_t index);
size_t *bcj_relay_frame_size(bcj_relay *relay, unsigned lane, uint64_t index);

#endif
