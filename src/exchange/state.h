/* The inside of a cluster, for this folder alone.
 *
 * An island is a set of ranks that share memory: a node's ranks, unless containers keep them apart, and then each rank
 * by itself. Its first rank leads it. Images are sent once per island. */
#ifndef BCJ_EXCHANGE_STATE_H
#define BCJ_EXCHANGE_STATE_H

#include <limits.h>

#include "exchange/schedule.h"
#include "exchange/watch.h"
#include "topo/segment.h"
#include "topo/workers.h"

/* What every rank knows of every other. */
typedef struct {
    uint64_t host_id, memory_bytes, max_shared_bytes;
    uint32_t node, rank_on_node, n_threads;
    uint32_t leader; /* of its island */
    bool can_be_watched, has_board;
} bcj_member;

/* What an island's ranks share, to spare them messages and polling. */
typedef struct {
    _Alignas(64) _Atomic uint64_t next_morsel;
    _Alignas(64) _Atomic uint64_t n_arrivals; /* at collectives, ever */
    bcj_segment_address image;                /* the one being broadcast */
    bcj_id_set image_numa_nodes;              /* those that have a copy of their own */
    bcj_bell bells[];                         /* by rank on the node */
} bcj_board;

typedef struct {
    bcj_board *board; /* NULL for a rank by itself */
    bcj_segment board_memory;
    unsigned leader, index, n_ranks;
    const bcj_allotment *allotments;
    uint64_t memory_bytes;
} bcj_island;

struct bcj_cluster {
    bcj_team team; /* first, so that a team leads back to its cluster */
    bcj_budget budget;
    bcj_wire wire;
    bcj_watch *watch;
    bcj_bell own_bell;
    _Atomic bool is_interrupted;

    bcj_machine machine;
    bcj_claim *claims; /* by rank on the node */
    bcj_allotment *allotments;
    bcj_pool *wide_pool; /* a leader's own cores and those it may borrow; NULL if there are none to borrow */
    bcj_island island;

    bcj_member *members; /* by rank */
    uint64_t *per_rank;  /* room for a number from each rank, so that collectives need not allocate */
    unsigned *leaders;   /* by island */
    unsigned n_islands, total_threads;
    uint64_t least_island_memory, least_rank_memory, max_image_bytes;
    bcj_wire_model link;

    uint64_t lendable_bytes; /* by the driver's neighbours, as of the last agreement */
    bcj_pool *driver_pool;   /* during bcj_cluster_on_driver */
    size_t borrowed_bytes;   /* likewise: added to the budget's limit */

    char host[HOST_NAME_MAX + 1];
    char temp_dir[PATH_MAX];
};

/* Collective. Fills in all that describes the ranks, their allotments and the link. */
BCJ_NODISCARD bcj_status bcj_cluster_take_census(bcj_cluster *cluster, bcj_status mine,
                                                 const bcj_cluster_options *options, bcj_error *err);

/* The team's `share`. */
bcj_status bcj_cluster_share(const bcj_team *team, bcj_status mine, bcj_bytes bytes, bcj_arena *arena,
                             const bcj_bytes **all, bcj_error *err);
/* Collective. Every rank gets the bytes of `root`, or the entry that each rank has filled in its `table`. */
BCJ_NODISCARD bcj_status bcj_cluster_tell(bcj_cluster *cluster, unsigned root, void *data, size_t size, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_cluster_fill_table(bcj_cluster *cluster, void *table, size_t entry_size, bcj_error *err);

/* What every agreement reduces, so that a few values can ride on one that is needed anyway. */
typedef struct {
    uint64_t weight; /* of the status */
    uint64_t lendable_bytes;
    uint64_t reduction; /* of the values */
    uint64_t values[BCJ_VOTE_VALUES];
} bcj_ballot;

/* An agreement in two halves, for a rank that has other things to do until `request` is complete. Start one zeroed, but
 * for the ballot's values and their reduction. */
typedef struct {
    MPI_Request request;
    bcj_ballot ballot;
} bcj_vote;

void bcj_ballots_combine(void *others, void *own, int *n, MPI_Datatype *type);
void bcj_vote_begin(bcj_cluster *cluster, bcj_status mine, bcj_vote *vote);
BCJ_NODISCARD bcj_status bcj_vote_end(bcj_cluster *cluster, bcj_status mine, bcj_vote *vote, bcj_error *err);

/* Wakes a rank that has just been sent something, if it is on this island. */
void bcj_cluster_ring(bcj_cluster *cluster, unsigned rank);
BCJ_NODISCARD bcj_status bcj_cluster_check_interrupt(bcj_cluster *cluster, bcj_error *err);

/* For a leader's work while the rest of its island sleeps. */
BCJ_INLINE bcj_pool *bcj_cluster_wide_pool(const bcj_cluster *cluster) {
    return cluster->wide_pool ? cluster->wide_pool : cluster->team.pool;
}

#endif
