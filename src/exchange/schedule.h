/* Who passes which blocks of a broadcast to whom, and what that costs. Pure functions, with no transport. */
#ifndef BCJ_EXCHANGE_SCHEDULE_H
#define BCJ_EXCHANGE_SCHEDULE_H

#include "exchange/broadcast.h"

/* A message of m bytes between two nodes takes latency + m / rate. */
typedef struct {
    double latency_seconds, bytes_per_second;
} bcj_wire_model;

typedef enum {
    BCJ_SHAPE_BINOMIAL,    /* few steps, but the root sends log2(n) copies */
    BCJ_SHAPE_WIDE_TREE,   /* half the steps, and half as many copies again */
    BCJ_SHAPE_CHAIN,       /* every node sends one copy, but the last is n steps away */
    BCJ_SHAPE_DOUBLE_TREE, /* every node sends one copy, and none is more than log2(n) + 2 steps away */
    BCJ_SHAPE_MPI,         /* whatever MPI_Bcast does */
} bcj_broadcast_shape;

typedef struct {
    bcj_broadcast_shape shape;
    unsigned n_nodes;
    uint64_t size_bytes, block_bytes, n_blocks;
    unsigned n_lanes;      /* block b travels in lane b % n_lanes, and each lane is a tree */
    unsigned window;       /* the blocks that may be under way along one edge */
    uint64_t window_bytes; /* and their size as packed, before the last of them */
    double seconds;        /* expected, without compression */
} bcj_schedule;

#define BCJ_MAX_LANES 2
#define BCJ_MAX_CHILDREN 32
#define BCJ_MAX_WINDOW 16
#define BCJ_NO_NODE UINT32_MAX

/* A node's place in one lane. Node 0 is the root. */
typedef struct {
    unsigned parent, n_children, children[BCJ_MAX_CHILDREN];
} bcj_route;

/* The cheapest shape that `algorithm` allows, with the best block size unless `block_bytes` gives one. */
bcj_schedule bcj_schedule_choose(bcj_algorithm algorithm, uint64_t block_bytes, uint64_t size_bytes, unsigned n_nodes,
                                 bcj_wire_model link);
bcj_route bcj_schedule_route(bcj_broadcast_shape shape, unsigned n_nodes, unsigned node, unsigned lane);
const char *bcj_shape_name(bcj_broadcast_shape shape);

/* Whether that many threads pack lz4 faster than the link takes bytes. */
bool bcj_link_is_slower_than_lz4(bcj_wire_model link, unsigned n_threads);

#define BCJ_FAST_MESSAGE_BYTES (256 * BCJ_KIB)
/* For traffic in both directions, where a reply would wait behind the data. */
size_t bcj_link_message_bytes(bcj_wire_model link);

#endif
