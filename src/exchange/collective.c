/* Agreement on errors, and the collectives built on it. Data goes through the driver rather than from all to all, which
 * would open a connection between every two ranks. */
#include <stdio.h>

#include "exchange/state.h"

#define MAX_COUNT ((size_t)1 << 27) /* in one call to MPI */

void bcj_cluster_ring(bcj_cluster *cluster, unsigned rank) {
    const bcj_island *island = &cluster->island;
    if (island->board && cluster->members[rank].leader == island->leader)
        bcj_bell_ring(&island->board->bells[cluster->members[rank].rank_on_node]);
}

/* The island's last rank to reach a collective wakes the others. */
static void arrive(bcj_cluster *cluster) {
    const bcj_island *island = &cluster->island;
    cluster->wire.n_collectives++;
    if (!island->board || (atomic_fetch_add(&island->board->n_arrivals, 1) + 1) % island->n_ranks) return;
    for (unsigned i = 0; i < island->n_ranks; i++) bcj_bell_ring(&island->board->bells[i]);
}

/* Starts a collective and waits for it. */
#define COLLECTIVE(cluster, err, function, ...)                                                                        \
    do {                                                                                                               \
        MPI_Request request_;                                                                                          \
        BCJ_TRY(bcj_wire_check(&(cluster)->wire, err));                                                                \
        BCJ_MPI(&(cluster)->wire, function(__VA_ARGS__, (cluster)->wire.comm, &request_));                             \
        arrive(cluster);                                                                                               \
        BCJ_TRY(bcj_wire_wait(&(cluster)->wire, &request_, err));                                                      \
    } while (0)

bcj_status bcj_cluster_tell(bcj_cluster *cluster, unsigned root, void *data, size_t size, bcj_error *err) {
    if (cluster->team.n_ranks == 1) return BCJ_OK;
    for (size_t at = 0; at < size; at += MAX_COUNT)
        COLLECTIVE(cluster, err, MPI_Ibcast, (uint8_t *)data + at, (int)BCJ_MIN(MAX_COUNT, size - at), MPI_BYTE,
                   (int)root);
    return BCJ_OK;
}

bcj_status bcj_cluster_fill_table(bcj_cluster *cluster, void *table, size_t entry_size, bcj_error *err) {
    unsigned rank = cluster->team.rank;
    if (cluster->team.n_ranks == 1) return BCJ_OK;
    const void *entry = rank == 0 ? MPI_IN_PLACE : (uint8_t *)table + rank * entry_size;
    COLLECTIVE(cluster, err, MPI_Igather, entry, (int)entry_size, MPI_BYTE, table, (int)entry_size, MPI_BYTE, 0);
    return bcj_cluster_tell(cluster, 0, table, cluster->team.n_ranks * entry_size, err);
}

/* The heaviest vote wins: any failure over none, a cause over a cancellation, and then the lowest rank. */
static uint64_t weight_of(bcj_status status, unsigned rank) {
    if (status == BCJ_OK) return 0;
    return (uint64_t)(status == BCJ_CANCELLED ? 1 : 2) << 32 | (UINT32_MAX - rank);
}

/* A rank that has failed may pass zeros in place of its values, and they are neutral in every reduction. */
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the type
void bcj_ballots_combine(void *others, void *own, int *n, MPI_Datatype *type) {
    (void)type;
    for (int b = 0; b < *n; b++) {
        const bcj_ballot *from = (const bcj_ballot *)others + b;
        bcj_ballot *to = (bcj_ballot *)own + b;
        to->weight = BCJ_MAX(to->weight, from->weight);
        to->lendable_bytes += from->lendable_bytes;
        to->reduction = BCJ_MAX(to->reduction, from->reduction);
        for (size_t i = 0; i < BCJ_VOTE_VALUES; i++) {
            uint64_t x = to->values[i], y = from->values[i];
            to->values[i] = to->reduction == BCJ_REDUCE_SUM   ? x + y
                            : to->reduction == BCJ_REDUCE_MAX ? BCJ_MAX(x, y)
                                                              : x | y;
        }
    }
}

void bcj_vote_begin(bcj_cluster *cluster, bcj_status mine, bcj_vote *vote) {
    bcj_wire *wire = &cluster->wire;
    bool lends = wire->rank != 0 && cluster->island.board && cluster->island.leader == 0 && cluster->budget.limit_bytes;
    vote->request = MPI_REQUEST_NULL;
    vote->ballot.weight = weight_of(mine, wire->rank);
    vote->ballot.lendable_bytes = lends ? bcj_budget_left(&cluster->budget) : 0;
    if (atomic_load(&wire->is_broken)) return;
    BCJ_MPI(wire, MPI_Iallreduce(MPI_IN_PLACE, &vote->ballot, 1, wire->ballot, wire->combine_ballots, wire->comm,
                                 &vote->request));
    arrive(cluster);
}

bcj_status bcj_vote_end(bcj_cluster *cluster, bcj_status mine, bcj_vote *vote, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    BCJ_TRY(bcj_wire_wait(&cluster->wire, &vote->request, err));
    cluster->lendable_bytes = vote->ballot.lendable_bytes;
    if (!vote->ballot.weight) return BCJ_OK;
    unsigned speaker = UINT32_MAX - (uint32_t)vote->ballot.weight;
    bcj_error agreed = {0};
    if (speaker == team->rank) {
        agreed = *err;
        agreed.status = mine;
        size_t length = strlen(agreed.message);
        if (team->node != 0 && mine != BCJ_CANCELLED)
            snprintf(agreed.message + length, sizeof agreed.message - length, " (on %s)", team->host);
    }
    BCJ_TRY(bcj_cluster_tell(cluster, speaker, &agreed, sizeof agreed, err));
    *err = agreed;
    return agreed.status;
}

bcj_status bcj_cluster_reduce(bcj_cluster *cluster, bcj_status mine, bcj_reduction reduction, uint64_t *values,
                              size_t n, bcj_error *err) {
    if (cluster->team.n_ranks == 1) return mine;
    size_t n_riding = mine == BCJ_OK && n <= BCJ_VOTE_VALUES ? n : 0;
    bcj_vote vote = {.ballot.reduction = reduction};
    for (size_t i = 0; i < n_riding; i++) vote.ballot.values[i] = values[i];
    bcj_vote_begin(cluster, mine, &vote);
    BCJ_TRY(bcj_vote_end(cluster, mine, &vote, err));
    for (size_t i = 0; i < n_riding; i++) values[i] = vote.ballot.values[i];
    if (mine != BCJ_OK || n_riding == n) return mine;
    MPI_Op operation = reduction == BCJ_REDUCE_SUM ? MPI_SUM : reduction == BCJ_REDUCE_MAX ? MPI_MAX : MPI_BOR;
    for (size_t at = 0; at < n; at += MAX_COUNT)
        COLLECTIVE(cluster, err, MPI_Iallreduce, MPI_IN_PLACE, values + at, (int)BCJ_MIN(MAX_COUNT, n - at),
                   MPI_UINT64_T, operation);
    return BCJ_OK;
}

static bcj_status agree(bcj_cluster *cluster, bcj_status mine, bcj_error *err) {
    return bcj_cluster_reduce(cluster, mine, BCJ_REDUCE_SUM, NULL, 0, err);
}

/* All the ranks' bytes, end to end in whole units. */
typedef struct {
    bcj_bytes *parts;
    int *n_units, *first_units;
    uint8_t *data;
    size_t size_bytes;
} gathering;

/* With room for the bytes of all ranks, or for this rank's alone. */
static bcj_status lay_out(const bcj_cluster *cluster, bcj_bytes own, bool keeps_all, bcj_arena *arena, gathering *out,
                          bcj_error *err) {
    unsigned n_ranks = cluster->team.n_ranks;
    const uint64_t *sizes = cluster->per_rank;
    for (unsigned rank = 0; rank < n_ranks; rank++) out->size_bytes += bcj_align_up(sizes[rank], BCJ_UNIT_BYTES);
    if (out->size_bytes / BCJ_UNIT_BYTES > INT_MAX) return bcj_fail_memory(err);
    out->parts = BCJ_ARENA_NEW(arena, bcj_bytes, n_ranks);
    out->n_units = BCJ_ARENA_NEW(arena, int, 2 * (size_t)n_ranks);
    out->data = bcj_arena_zeroed(arena, (keeps_all ? out->size_bytes : own.size + BCJ_UNIT_BYTES) + 1, 1);
    if (!out->parts || !out->n_units || !out->data) return bcj_fail_memory(err);
    out->first_units = out->n_units + n_ranks;
    size_t at = 0;
    for (unsigned rank = 0; rank < n_ranks; rank++) {
        uint8_t *place = out->data + (keeps_all ? at : 0);
        if (rank == cluster->team.rank && own.size) memcpy(place, own.data, own.size);
        out->parts[rank] = (bcj_bytes){place, sizes[rank]};
        out->first_units[rank] = (int)(at / BCJ_UNIT_BYTES);
        out->n_units[rank] = (int)bcj_divide_up(sizes[rank], BCJ_UNIT_BYTES);
        at += bcj_align_up(sizes[rank], BCJ_UNIT_BYTES);
    }
    return BCJ_OK;
}

static bcj_status gather_on_driver(bcj_cluster *cluster, bcj_status mine, bcj_bytes bytes, bool keeps_all,
                                   bcj_arena *arena, gathering *all, bcj_error *err) {
    unsigned rank = cluster->team.rank, n_ranks = cluster->team.n_ranks;
    MPI_Datatype unit = cluster->wire.unit;
    memset(cluster->per_rank, 0, n_ranks * sizeof *cluster->per_rank);
    cluster->per_rank[rank] = bytes.size;
    BCJ_TRY(bcj_cluster_reduce(cluster, mine, BCJ_REDUCE_OR, cluster->per_rank, n_ranks, err));
    bcj_status st = lay_out(cluster, bytes, keeps_all, arena, all, err);
    BCJ_TRY(agree(cluster, st, err));
    if (st == BCJ_OK && all->size_bytes > (size_t)all->n_units[0] * BCJ_UNIT_BYTES)
        COLLECTIVE(cluster, err, MPI_Igatherv, rank == 0 ? MPI_IN_PLACE : all->parts[rank].data, all->n_units[rank],
                   unit, all->data, all->n_units, all->first_units, unit, 0);
    return st;
}

bcj_status bcj_cluster_gather(bcj_cluster *cluster, bcj_status mine, bcj_bytes bytes, bcj_arena *arena,
                              const bcj_bytes **all, bcj_error *err) {
    gathering gathered = {0};
    bool is_driver = cluster->team.rank == 0;
    BCJ_TRY(gather_on_driver(cluster, mine, bytes, is_driver, arena, &gathered, err));
    *all = is_driver ? gathered.parts : NULL;
    return BCJ_OK;
}

bcj_status bcj_cluster_share(const bcj_team *team, bcj_status mine, bcj_bytes bytes, bcj_arena *arena,
                             const bcj_bytes **all, bcj_error *err) {
    bcj_cluster *cluster = (bcj_cluster *)team;
    if (!all) return agree(cluster, mine, err);
    gathering gathered = {0};
    BCJ_TRY(gather_on_driver(cluster, mine, bytes, true, arena, &gathered, err));
    *all = gathered.parts;
    return bcj_cluster_tell(cluster, 0, gathered.data, gathered.size_bytes, err);
}
