/* The ranks of a session. Without a communicator it is one rank, and MPI is never called.
 *
 * Only the thread that opened the cluster calls it, bcj_cluster_interrupt aside. It never blocks in MPI: it tests and
 * sleeps. Collective calls that take `mine` begin by agreeing on it, and all end with every rank holding one status. */
#ifndef BCJ_EXCHANGE_CLUSTER_H
#define BCJ_EXCHANGE_CLUSTER_H

#include "topo/id_set.h"
#include "topo/team.h"

typedef struct bcj_cluster bcj_cluster;

typedef struct {
    const void *communicator;  /* points to an MPI_Comm, which is duplicated; or NULL */
    unsigned n_threads;        /* 0: the rank's share of the cores */
    size_t memory_limit_bytes; /* 0: the rank's share of the node, cgroup or allocation */
    const char *temp_dir;      /* NULL: $TMPDIR, or a disk if that is memory */
    bool may_widen_binding;    /* the program may undo Open MPI's default binding; a library may not */
    bcj_warnings warnings;
} bcj_cluster_options;

/* Collective. */
BCJ_NODISCARD bcj_status bcj_cluster_open(const bcj_cluster_options *options, bcj_cluster **out, bcj_error *err);
/* Collective, unless the cluster is broken. */
void bcj_cluster_close(bcj_cluster *cluster);

const bcj_team *bcj_cluster_team(const bcj_cluster *cluster);
/* The same on every rank: the least that any node's ranks have together, and the least that any rank has. */
size_t bcj_cluster_node_memory(const bcj_cluster *cluster);
size_t bcj_cluster_rank_memory(const bcj_cluster *cluster);
unsigned bcj_cluster_total_threads(const bcj_cluster *cluster);
/* The size of the messages that keep the links busiest when all ranks send to each other. */
size_t bcj_cluster_message_bytes(const bcj_cluster *cluster);

uint64_t bcj_cluster_n_collectives(const bcj_cluster *cluster); /* so far */

/* For the metrics: the CPUs on which this rank's threads have been found working, and their NUMA nodes. */
void bcj_cluster_observed_placement(bcj_cluster *cluster, bcj_id_set *cpus, bcj_id_set *numa_nodes);

/* Safe in a signal handler and from any thread: the running and later jobs fail with "interrupted" until cleared. */
void bcj_cluster_interrupt(bcj_cluster *cluster);
void bcj_cluster_clear_interrupt(bcj_cluster *cluster);
/* How long a peer may stay silent before the job is given up: 60 at first, 0 for ever. Signs of life come from a
 * thread of their own, so a library's peers are watched only under MPI_THREAD_MULTIPLE. */
void bcj_cluster_set_peer_timeout(bcj_cluster *cluster, double seconds);
/* True once a peer has been given up: no collective works any more, and the process must end without MPI_Finalize. */
bool bcj_cluster_is_broken(const bcj_cluster *cluster);

typedef enum { BCJ_REDUCE_SUM, BCJ_REDUCE_MAX, BCJ_REDUCE_OR } bcj_reduction;

#define BCJ_VOTE_VALUES 37 /* up to so many are reduced in the agreement itself */

/* Collective, in place. */
BCJ_NODISCARD bcj_status bcj_cluster_reduce(bcj_cluster *cluster, bcj_status mine, bcj_reduction reduction,
                                            uint64_t *values, size_t n, bcj_error *err);

/* Collective. The driver gets every rank's bytes, as from the team's `share`; elsewhere *all is NULL. */
BCJ_NODISCARD bcj_status bcj_cluster_gather(bcj_cluster *cluster, bcj_status mine, bcj_bytes bytes, bcj_arena *arena,
                                            const bcj_bytes **all, bcj_error *err);

/* Runs `work` if this is the driver, with the cores of its node's other ranks, where the binding allows, and with their
 * unused budgets. Those ranks must go straight from one collective to the next, which the status is for. */
typedef bcj_status (*bcj_driver_fn)(void *context, bcj_pool *pool, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_cluster_on_driver(bcj_cluster *cluster, bcj_driver_fn work, void *context, bcj_error *err);

#endif
