#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/page_pool.h"
#include "exchange/state.h"
#include "topo/claim.h"

#define DEFAULT_PEER_TIMEOUT_SECONDS 60
/* Within an island, ranks wake each other. */
#define LONGEST_SLEEP_SECONDS 1e-3
#define LONGEST_SLEEP_ON_ONE_ISLAND_SECONDS 10e-3

static bcj_status check_mpi(bcj_error *err) {
    int has_begun, has_ended;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (has_begun && !has_ended) return BCJ_OK;
    return bcj_fail_as(err, BCJ_USAGE, "a communicator was given, but MPI is not running");
}

static bcj_status gather(const bcj_team *team, bcj_status mine, bcj_bytes bytes, bcj_arena *arena,
                         const bcj_bytes **all, bcj_error *err) {
    return bcj_cluster_gather((bcj_cluster *)team, mine, bytes, arena, all, err);
}

static bcj_status connect_wire(bcj_cluster *cluster, const MPI_Comm *communicator, bcj_error *err) {
    bcj_wire *wire = &cluster->wire;
    int rank = 0, n_ranks = 1;
    if (communicator) {
        MPI_Comm_rank(*communicator, &rank);
        MPI_Comm_size(*communicator, &n_ranks);
    }
    cluster->team.rank = wire->rank = (unsigned)rank;
    cluster->team.n_ranks = wire->n_ranks = (unsigned)n_ranks;
    cluster->team.share = bcj_cluster_share;
    cluster->team.gather = gather;
    pthread_mutex_init(&wire->lock, NULL);
    wire->bell = &cluster->own_bell;
    wire->longest_sleep_seconds = LONGEST_SLEEP_SECONDS;
    if (n_ranks == 1) return BCJ_OK;
    MPI_Request request;
    MPI_Type_contiguous(BCJ_UNIT_BYTES, MPI_BYTE, &wire->unit);
    MPI_Type_commit(&wire->unit);
    MPI_Type_contiguous(sizeof(bcj_ballot) / sizeof(uint64_t), MPI_UINT64_T, &wire->ballot);
    MPI_Type_commit(&wire->ballot);
    MPI_Op_create(bcj_ballots_combine, true, &wire->combine_ballots);
    MPI_Comm_idup(*communicator, &wire->comm, &request);
    BCJ_TRY(bcj_wire_wait(wire, &request, err));
    MPI_Comm_set_errhandler(wire->comm, MPI_ERRORS_ARE_FATAL);
    return BCJ_OK;
}

static bcj_status describe_self(bcj_cluster *cluster, const bcj_cluster_options *options, bcj_error *err) {
    bcj_team *team = &cluster->team;
    team->host = cluster->host;
    team->temp_dir = cluster->temp_dir;
    team->budget = &cluster->budget;
    team->warnings = options->warnings;
    gethostname(cluster->host, sizeof cluster->host - 1);
    const char *temp_dir = options->temp_dir ? options->temp_dir : bcj_claim_temp_dir();
    if (snprintf(cluster->temp_dir, sizeof cluster->temp_dir, "%s", temp_dir) < (int)sizeof cluster->temp_dir)
        return BCJ_OK;
    return bcj_fail_as(err, BCJ_USAGE, "the path of the temporary folder is too long");
}

static bcj_status take_allotment(bcj_cluster *cluster, const bcj_cluster_options *options, bcj_error *err) {
    bcj_team *team = &cluster->team;
    const bcj_allotment *allotment = &cluster->allotments[team->rank_on_node];
    cluster->budget.limit_bytes = allotment->memory_bytes;
    if (cluster->n_islands == 1) cluster->wire.longest_sleep_seconds = LONGEST_SLEEP_ON_ONE_ISLAND_SECONDS;
    /* An undiscovered machine means a single rank that keeps the mask it has. */
    if (options->may_widen_binding && cluster->machine.topology)
        bcj_machine_bind_thread(&cluster->machine, pthread_self(), &allotment->cpus);
    if (!(cluster->budget.pages = bcj_page_pool_new()) || !(team->pool = bcj_pool_new(&cluster->machine, allotment)))
        return bcj_fail_memory(err);
    if (team->rank != cluster->island.leader) return BCJ_OK;
    bcj_allotment wide = bcj_place_borrower(cluster->claims + team->rank_on_node, cluster->island.allotments,
                                            cluster->island.n_ranks, 0);
    if (wide.n_threads == allotment->n_threads) return BCJ_OK;
    return (cluster->wide_pool = bcj_pool_new(&cluster->machine, &wide)) ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status start_watch(bcj_cluster *cluster, bcj_error *err) {
    for (unsigned rank = 0; rank < cluster->team.n_ranks; rank++)
        if (!cluster->members[rank].can_be_watched) return BCJ_OK;
    return bcj_watch_new(&cluster->wire, &cluster->watch, err);
}

static void warn_of_waste(const bcj_cluster *cluster, const bcj_cluster_options *options) {
    const bcj_team *team = &cluster->team;
    if (cluster->n_islands > team->n_nodes)
        bcj_warn(&team->warnings, "ranks on one node cannot share memory, so each keeps its own copy of a broadcast "
                                  "table; run one rank per node, or all of a node's ranks in one container");
    if (team->rank != 0 || !options->may_widen_binding || options->n_threads) return;
    bcj_id_set used = {0};
    for (unsigned i = 0; i < team->n_ranks_on_node; i++) bcj_id_set_add_all(&used, &cluster->allotments[i].cpus);
    unsigned n_used = bcj_id_set_count(&used), n_allocated = bcj_claim_allocated_cpus();
    if (n_used <= 2 * team->n_ranks_on_node && 2 * n_used <= n_allocated) /* a core may be two CPUs */
        bcj_warn(&team->warnings,
                 "the ranks on %s are bound to %u of the job's %u CPUs there; to use them all, pass "
                 "--cpus-per-task to srun or --bind-to none to mpirun",
                 team->host, n_used, n_allocated);
}

static bcj_status assemble(bcj_cluster *cluster, bcj_status mine, const bcj_cluster_options *options, bcj_error *err) {
    BCJ_TRY(connect_wire(cluster, options->communicator, err));
    if (mine == BCJ_OK) mine = describe_self(cluster, options, err);
    BCJ_TRY(bcj_cluster_take_census(cluster, mine, options, err));
    bcj_status st = take_allotment(cluster, options, err);
    if (st == BCJ_OK) st = start_watch(cluster, err);
    BCJ_TRY(bcj_agree(&cluster->team, st, err));
    bcj_cluster_set_peer_timeout(cluster, DEFAULT_PEER_TIMEOUT_SECONDS);
    warn_of_waste(cluster, options);
    return BCJ_OK;
}

static void disband(bcj_cluster *cluster) {
    bcj_pool_free(cluster->wide_pool);
    bcj_pool_free(cluster->team.pool);
    cluster->wire.longest_sleep_seconds = LONGEST_SLEEP_SECONDS;
    bcj_watch_free(cluster->watch);
    if (cluster->team.n_ranks > 1 && !bcj_cluster_is_broken(cluster)) {
        MPI_Type_free(&cluster->wire.unit);
        MPI_Type_free(&cluster->wire.ballot);
        MPI_Op_free(&cluster->wire.combine_ballots);
        MPI_Comm_free(&cluster->wire.comm);
    }
    pthread_mutex_destroy(&cluster->wire.lock);
    bcj_segment_free(&cluster->island.board_memory);
    bcj_machine_free(&cluster->machine);
    free(cluster->claims);
    free(cluster->allotments);
    free(cluster->members);
    free(cluster->per_rank);
    free(cluster->leaders);
    bcj_page_pool_free(cluster->budget.pages);
}

bcj_status bcj_cluster_open(const bcj_cluster_options *options, bcj_cluster **out, bcj_error *err) {
    *out = NULL;
    if (options->communicator) BCJ_TRY(check_mpi(err));
    bcj_cluster stand_in; /* a rank without memory must still tell the others */
    bcj_cluster *allocated = aligned_alloc(_Alignof(bcj_cluster), sizeof *allocated);
    bcj_cluster *cluster = allocated ? allocated : &stand_in;
    memset(cluster, 0, sizeof *cluster);
    bcj_status st = assemble(cluster, allocated ? BCJ_OK : bcj_fail_memory(err), options, err);
    if (st == BCJ_OK) {
        *out = allocated;
        return BCJ_OK;
    }
    disband(cluster);
    free(allocated);
    return st;
}

void bcj_cluster_close(bcj_cluster *cluster) {
    if (cluster) disband(cluster);
    free(cluster);
}

const bcj_team *bcj_cluster_team(const bcj_cluster *cluster) { return &cluster->team; }
size_t bcj_cluster_node_memory(const bcj_cluster *cluster) { return cluster->least_island_memory; }
size_t bcj_cluster_rank_memory(const bcj_cluster *cluster) { return cluster->least_rank_memory; }
uint64_t bcj_cluster_n_collectives(const bcj_cluster *cluster) { return cluster->wire.n_collectives; }
unsigned bcj_cluster_total_threads(const bcj_cluster *cluster) { return cluster->total_threads; }

size_t bcj_cluster_message_bytes(const bcj_cluster *cluster) {
    return cluster->team.n_nodes > 1 ? bcj_link_message_bytes(cluster->link) : BCJ_FAST_MESSAGE_BYTES;
}

void bcj_cluster_observed_placement(bcj_cluster *cluster, bcj_id_set *cpus, bcj_id_set *numa_nodes) {
    *cpus = bcj_pool_observed_cpus(cluster->team.pool);
    if (!bcj_id_set_count(cpus)) {
        bcj_pool_observe_cpu(cluster->team.pool);
        *cpus = bcj_pool_observed_cpus(cluster->team.pool);
    }
    bcj_error ignored;
    bool is_known = bcj_machine_discover(&cluster->machine, &ignored) == BCJ_OK;
    *numa_nodes = is_known ? bcj_machine_numa_nodes_of(&cluster->machine, cpus) : (bcj_id_set){0};
}

void bcj_cluster_interrupt(bcj_cluster *cluster) {
    atomic_store(&cluster->is_interrupted, true);
    bcj_bell_ring(cluster->wire.bell);
}

void bcj_cluster_clear_interrupt(bcj_cluster *cluster) { atomic_store(&cluster->is_interrupted, false); }

bcj_status bcj_cluster_check_interrupt(bcj_cluster *cluster, bcj_error *err) {
    return atomic_load(&cluster->is_interrupted) ? bcj_fail(err, "interrupted") : BCJ_OK;
}

void bcj_cluster_set_peer_timeout(bcj_cluster *cluster, double seconds) {
    if (cluster->watch) bcj_watch_set_timeout(cluster->watch, seconds);
}

bool bcj_cluster_is_broken(const bcj_cluster *cluster) { return atomic_load(&cluster->wire.is_broken); }

bcj_status bcj_cluster_on_driver(bcj_cluster *cluster, bcj_driver_fn work, void *context, bcj_error *err) {
    if (cluster->team.rank != 0) return BCJ_OK;
    cluster->driver_pool = bcj_cluster_wide_pool(cluster);
    cluster->borrowed_bytes = cluster->lendable_bytes;
    cluster->budget.limit_bytes += cluster->borrowed_bytes;
    bcj_status st = work(context, cluster->driver_pool, err);
    cluster->budget.limit_bytes -= cluster->borrowed_bytes;
    cluster->borrowed_bytes = 0;
    cluster->driver_pool = NULL;
    return st;
}
