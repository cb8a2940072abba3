/* How the ranks learn where they are: who shares a node, who gets which cores, who can share memory, and how fast the
 * network is. It makes no communicator per node, because MPI can only do that by blocking, and so by spinning. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "exchange/state.h"
#include "topo/claim.h"

#define MAX_THREADS 4096
#define N_PINGS 4
#define FIRST_PROBE_BYTES (64 * BCJ_KIB)
#define LAST_PROBE_BYTES (4 * BCJ_MIB)
#define LONG_PROBE_SECONDS 4e-3

static const bcj_wire_model memory_link = {5e-6, 5e9};

/* Containers on different machines may have the same name, and ones on the same machine different files. */
static uint64_t host_id(const char *host) {
    char boot_id[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        if (!fgets(boot_id, sizeof boot_id, file)) *boot_id = '\0';
        fclose(file);
    }
    return bcj_hash_combine(bcj_hash_bytes(host, strlen(host)), bcj_hash_bytes(boot_id, strlen(boot_id)));
}

/* Nodes are numbered in the order of their first ranks. Until islands are known, those are the leaders. */
static void number_nodes(bcj_cluster *cluster) {
    bcj_team *team = &cluster->team;
    uint64_t *n_ranks_on = cluster->per_rank;
    team->n_nodes = 0;
    for (unsigned rank = 0; rank < team->n_ranks; rank++) {
        bcj_member *member = &cluster->members[rank];
        unsigned node = 0;
        while (node < team->n_nodes && cluster->members[cluster->leaders[node]].host_id != member->host_id) node++;
        if (node == team->n_nodes) {
            cluster->leaders[team->n_nodes++] = rank;
            n_ranks_on[node] = 0;
        }
        member->node = node;
        member->rank_on_node = (uint32_t)n_ranks_on[node]++;
        member->leader = cluster->leaders[node];
    }
    team->node = cluster->members[team->rank].node;
    team->rank_on_node = cluster->members[team->rank].rank_on_node;
    team->n_ranks_on_node = (unsigned)n_ranks_on[team->node];
}

static bcj_status find_nodes(bcj_cluster *cluster, bcj_status st, bcj_error *err) {
    unsigned n_ranks = cluster->team.n_ranks;
    if (st == BCJ_OK) {
        cluster->members = calloc(n_ranks, sizeof *cluster->members);
        cluster->per_rank = calloc(n_ranks, sizeof *cluster->per_rank);
        cluster->leaders = calloc(n_ranks, sizeof *cluster->leaders);
        if (!cluster->members || !cluster->per_rank || !cluster->leaders) st = bcj_fail_memory(err);
    }
    BCJ_TRY(bcj_agree(&cluster->team, st, err));
    if (n_ranks > 1) cluster->members[cluster->team.rank].host_id = host_id(cluster->host);
    BCJ_TRY(bcj_cluster_fill_table(cluster, cluster->members, sizeof *cluster->members, err));
    number_nodes(cluster);
    return BCJ_OK;
}

static bcj_status stake_claim(bcj_cluster *cluster, const bcj_cluster_options *options, bcj_error *err) {
    unsigned n = cluster->team.n_ranks_on_node;
    if (options->n_threads > MAX_THREADS)
        return bcj_fail_as(err, BCJ_USAGE, "%u threads are too many: the limit is %d", options->n_threads, MAX_THREADS);
    cluster->claims = calloc(n, sizeof *cluster->claims);
    cluster->allotments = calloc(n, sizeof *cluster->allotments);
    if (!cluster->claims || !cluster->allotments) return bcj_fail_memory(err);
    bcj_claim *claim = &cluster->claims[cluster->team.rank_on_node];
    BCJ_TRY(bcj_claim_find(&cluster->machine, options->may_widen_binding, claim, err));
    claim->asked_threads = options->n_threads;
    claim->asked_memory_bytes = options->memory_limit_bytes;
    return n > 1 ? bcj_machine_discover(&cluster->machine, err) : BCJ_OK;
}

/* Failing to make or to open the board is no error: the node's ranks then keep to themselves. */
static bcj_status send_allotments(bcj_cluster *cluster, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    bcj_wire *wire = &cluster->wire;
    bcj_segment *board = &cluster->island.board_memory;
    unsigned n = team->n_ranks_on_node;
    bcj_error ignored;
    bcj_member *members = cluster->members;
    members[team->rank].has_board =
        n > 1 && bcj_segment_new(sizeof(bcj_board) + n * sizeof(bcj_bell), true, board, &ignored) == BCJ_OK;
    for (unsigned rank = team->rank + 1; rank < team->n_ranks; rank++)
        if (members[rank].node == team->node)
            BCJ_TRY(bcj_wire_receive(wire, rank, &cluster->claims[members[rank].rank_on_node], sizeof(bcj_claim), err));
    bcj_place_ranks(&cluster->machine, cluster->claims, n, cluster->allotments);
    for (unsigned rank = team->rank + 1; rank < team->n_ranks; rank++) {
        if (members[rank].node != team->node) continue;
        BCJ_TRY(bcj_wire_send(wire, rank, &board->address, sizeof board->address, err));
        BCJ_TRY(bcj_wire_send(wire, rank, cluster->allotments, n * sizeof *cluster->allotments, err));
    }
    return BCJ_OK;
}

static bcj_status receive_allotments(bcj_cluster *cluster, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    bcj_wire *wire = &cluster->wire;
    bcj_member *self = &cluster->members[team->rank];
    bcj_segment_address board;
    bcj_error ignored;
    BCJ_TRY(bcj_wire_send(wire, self->leader, &cluster->claims[team->rank_on_node], sizeof(bcj_claim), err));
    BCJ_TRY(bcj_wire_receive(wire, self->leader, &board, sizeof board, err));
    BCJ_TRY(bcj_wire_receive(wire, self->leader, cluster->allotments,
                             team->n_ranks_on_node * sizeof *cluster->allotments, err));
    self->has_board =
        board.process && bcj_segment_attach(&board, true, &cluster->island.board_memory, &ignored) == BCJ_OK;
    return BCJ_OK;
}

static void form_islands(bcj_cluster *cluster) {
    unsigned n_ranks = cluster->team.n_ranks;
    bcj_member *members = cluster->members;
    for (unsigned rank = 0; rank < n_ranks; rank++) members[members[rank].leader].has_board &= members[rank].has_board;
    uint64_t *island_memory = cluster->per_rank; /* by leader */
    cluster->least_rank_memory = cluster->least_island_memory = cluster->max_image_bytes = UINT64_MAX;
    for (unsigned rank = 0; rank < n_ranks; rank++) {
        bcj_member *member = &members[rank];
        member->has_board = members[member->leader].has_board;
        if (!member->has_board) member->leader = rank;
        if (member->leader == rank) {
            cluster->leaders[cluster->n_islands++] = rank;
            island_memory[rank] = 0;
        }
        island_memory[member->leader] += member->memory_bytes;
        cluster->total_threads += member->n_threads;
        cluster->least_rank_memory = BCJ_MIN(cluster->least_rank_memory, member->memory_bytes);
        if (member->has_board) cluster->max_image_bytes = BCJ_MIN(cluster->max_image_bytes, member->max_shared_bytes);
    }
    for (unsigned i = 0; i < cluster->n_islands; i++)
        cluster->least_island_memory = BCJ_MIN(cluster->least_island_memory, island_memory[cluster->leaders[i]]);
}

static void join_island(bcj_cluster *cluster) {
    const bcj_team *team = &cluster->team;
    const bcj_member *self = &cluster->members[team->rank];
    bcj_island *island = &cluster->island;
    island->leader = self->leader;
    island->memory_bytes = cluster->per_rank[self->leader];
    while (cluster->leaders[island->index] != island->leader) island->index++;
    island->n_ranks = self->has_board ? team->n_ranks_on_node : 1;
    island->allotments = self->has_board ? cluster->allotments : &cluster->allotments[team->rank_on_node];
    if (!self->has_board) return;
    island->board = (bcj_board *)island->board_memory.data;
    cluster->wire.bell = &island->board->bells[team->rank_on_node];
}

static bcj_status find_allotments(bcj_cluster *cluster, const bcj_cluster_options *options, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    BCJ_TRY(bcj_agree(team, stake_claim(cluster, options, err), err));
    BCJ_TRY(team->rank_on_node == 0 ? send_allotments(cluster, err) : receive_allotments(cluster, err));
    bcj_member *self = &cluster->members[team->rank];
    self->n_threads = cluster->allotments[team->rank_on_node].n_threads;
    self->memory_bytes = cluster->allotments[team->rank_on_node].memory_bytes;
    self->max_shared_bytes = bcj_segment_max_shared_size();
    if (team->n_ranks > 1) {
        /* A library cannot know when its caller is in MPI. */
        int level;
        MPI_Query_thread(&level);
        self->can_be_watched = level >= (options->may_widen_binding ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE);
    }
    BCJ_TRY(bcj_cluster_fill_table(cluster, cluster->members, sizeof *cluster->members, err));
    form_islands(cluster);
    join_island(cluster);
    return BCJ_OK;
}

/* Asks `partner` for that many bytes, or with 0 tells it to stop. */
static bcj_status time_fetch(bcj_wire *wire, unsigned partner, uint8_t *buffer, uint64_t size, double *seconds,
                             bcj_error *err) {
    double start = bcj_now_seconds();
    BCJ_TRY(bcj_wire_send(wire, partner, &size, sizeof size, err));
    if (size) BCJ_TRY(bcj_wire_receive(wire, partner, buffer, size, err));
    *seconds = bcj_now_seconds() - start;
    return BCJ_OK;
}

/* Doubles the message until it takes long enough to time, twice running. An interface's nominal speed would not show
 * a shaped or shared link. */
static bcj_status time_link(bcj_wire *wire, unsigned partner, uint8_t *buffer, bcj_wire_model *link, bcj_error *err) {
    double seconds, round_trip = 1, rates[2] = {0, 0};
    for (int i = 0; i < N_PINGS; i++) {
        BCJ_TRY(time_fetch(wire, partner, buffer, 1, &seconds, err));
        round_trip = BCJ_MIN(round_trip, seconds);
    }
    for (uint64_t size = FIRST_PROBE_BYTES, n_long = 0; size <= LAST_PROBE_BYTES && n_long < 2;) {
        BCJ_TRY(time_fetch(wire, partner, buffer, size, &seconds, err));
        rates[0] = rates[1];
        rates[1] = (double)size / BCJ_MAX(seconds - round_trip, seconds / 2);
        n_long = seconds > LONG_PROBE_SECONDS ? n_long + 1 : 0;
        if (!n_long) size *= 2;
    }
    *link = (bcj_wire_model){round_trip / 2, BCJ_MAX(rates[0], rates[1])};
    return time_fetch(wire, partner, buffer, 0, &seconds, err);
}

static bcj_status serve_fetches(bcj_wire *wire, const uint8_t *buffer, bcj_error *err) {
    for (uint64_t size;;) {
        BCJ_TRY(bcj_wire_receive(wire, 0, &size, sizeof size, err));
        if (!size) return BCJ_OK;
        BCJ_TRY(bcj_wire_send(wire, 0, buffer, size, err));
    }
}

/* Between the driver and the first rank of the next node. */
static bcj_status measure_link(bcj_cluster *cluster, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    cluster->link = memory_link;
    if (team->n_nodes == 1) return BCJ_OK;
    unsigned partner = 1;
    while (cluster->members[partner].node == 0) partner++;
    bcj_segment buffer = {0};
    bool takes_part = team->rank == 0 || team->rank == partner;
    bcj_status st = bcj_agree(team, takes_part ? bcj_segment_new(LAST_PROBE_BYTES, false, &buffer, err) : BCJ_OK, err);
    if (st == BCJ_OK && team->rank == 0) st = time_link(&cluster->wire, partner, buffer.data, &cluster->link, err);
    if (st == BCJ_OK && team->rank == partner) st = serve_fetches(&cluster->wire, buffer.data, err);
    bcj_segment_free(&buffer);
    return st == BCJ_OK ? bcj_cluster_tell(cluster, 0, &cluster->link, sizeof cluster->link, err) : st;
}

bcj_status bcj_cluster_take_census(bcj_cluster *cluster, bcj_status mine, const bcj_cluster_options *options,
                                   bcj_error *err) {
    BCJ_TRY(find_nodes(cluster, mine, err));
    BCJ_TRY(find_allotments(cluster, options, err));
    return measure_link(cluster, err);
}
