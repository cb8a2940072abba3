#include "exchange/launch.h"

#include <limits.h>
#include <malloc.h>
#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "topo/claim.h"

#define WANTED_FILES 65536
#define N_EARLY_DESCRIPTORS 128

static MPI_Comm world;

/* Batch scripts have no step, or one of these pseudo-steps, and start every command as a single process. */
static uint64_t n_slurm_tasks(void) {
    bool is_real_step = getenv("SLURM_STEP_ID") && bcj_environment_number("SLURM_STEP_ID") < UINT32_C(0xfffffff0);
    return is_real_step ? bcj_environment_number("SLURM_STEP_NUM_TASKS") : 0;
}

/* What the environment says of the job. */
typedef struct {
    bool has_mpi_launcher;
    uint64_t rank, n_ranks; /* 0 ranks if only MPI can tell */
} job;

/* A shell of `srun --pty` is one task of its step, and what is typed there runs in no other. */
static bool is_typed_into_one_task(void) {
    return getenv("SLURM_PTY_PORT") && bcj_environment_number("SLURM_TASK_PID") != (uint64_t)getpid();
}

/* MPI's own launchers come first, because within an allocation their daemons are Slurm's tasks. */
static job find_job(void) {
    static const struct {
        const char *rank, *n_ranks;
        bool may_be_slurms;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", false},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", false}, /* MVAPICH's mpirun_rsh */
        {"PMI_ID", "PMI_SIZE", false},                         /* Hydra with -pmi-port */
        {"ALPS_APP_PE", "PMI_SIZE", false},                    /* Cray's aprun */
        {"PMI_RANK", "PMI_SIZE", true},
        {"PMIX_RANK", "PMI_SIZE", true},
    };
    if (bcj_environment_number("BCJOIN_ALONE")) return (job){0};
    for (size_t i = 0; i < BCJ_COUNT(launchers); i++) {
        if (!getenv(launchers[i].rank)) continue;
        bool is_slurms = launchers[i].may_be_slurms && !getenv("MPI_LOCALNRANKS"); /* which Hydra sets */
        if (is_slurms && is_typed_into_one_task()) break;
        uint64_t n_ranks = bcj_environment_number(launchers[i].n_ranks);
        return (job){true, bcj_environment_number(launchers[i].rank),
                     !n_ranks && is_slurms ? n_slurm_tasks() : n_ranks};
    }
    uint64_t n_tasks = is_typed_into_one_task() ? 0 : n_slurm_tasks();
    return (job){false, n_tasks ? bcj_environment_number("SLURM_PROCID") : 0, n_tasks};
}

bool bcj_launch_is_first(void) { return find_job().rank == 0; }

/* Soft limits suit shells. Each thread of a query may hold a few files, and each arena of malloc takes 64 MiB of
 * addresses, however little it holds. */
static void make_the_most_of_limits(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED_FILES) {
        limit.rlim_cur = BCJ_MIN(limit.rlim_max, WANTED_FILES);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, (int)BCJ_MIN(limit.rlim_cur / (2 * BCJ_GIB) + 1, INT_MAX));
}

static void tune_open_mpi(uint64_t n_ranks) {
    /* Ranks sleep by themselves. Yielding too would cost a time slice for each look at the network. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", true);
    /* Searching for a network takes 200 ms, and one node needs none. */
    if (n_ranks && n_ranks == bcj_environment_number("OMPI_COMM_WORLD_LOCAL_SIZE"))
        setenv("OMPI_MCA_pml", "ob1", false);
}

/* PMIx talks to the node's launcher over TCP with Nagle's algorithm on. In MPI_Finalize it sends notes that get no
 * answer, and the request behind them waits 40 ms for a delayed acknowledgement. */
static void hurry_notes_to_launcher(void) {
    const char *uri = getenv("PMIX_SERVER_URI2"), *colon = uri ? strrchr(uri, ':') : NULL;
    unsigned long port = colon ? strtoul(colon + 1, NULL, 10) : 0;
    for (int fd = 0; port && fd < N_EARLY_DESCRIPTORS; fd++) {
        struct sockaddr_in peer = {0};
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0) continue;
        if (peer.sin_family != AF_INET || ntohs(peer.sin_port) != port) continue;
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        return;
    }
}

/* With --kill-on-bad-exit, the first task to end has the others killed, before they have spoken or with another status.
 */
static void let_driver_speak(const bcj_launch *launch) {
    signal(SIGTERM, SIG_IGN);
    if (!launch->is_driver) sleep(1);
}

static bcj_status refuse_slurm_tasks(const bcj_launch *launch, uint64_t n_tasks, bcj_error *err) {
    let_driver_speak(launch);
    bcj_status st =
        bcj_fail_as(err, BCJ_USAGE, "Slurm started %u tasks without an MPI plugin, so each would run the whole job",
                    (unsigned)n_tasks);
    bcj_error_hint(err, "Use `srun --mpi=pmix --kill-on-bad-exit` (--mpi=pmi2 for MPICH), or mpirun. If the tasks are "
                        "unrelated, set BCJOIN_ALONE=1.");
    return st;
}

/* An MPI that finds no server of its own starts each process as a job by itself. */
static bcj_status refuse_foreign_launcher(const bcj_launch *launch, bcj_error *err) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int size;
    MPI_Get_library_version(library, &size);
    let_driver_speak(launch);
    bcj_status st = bcj_fail_as(err, BCJ_USAGE,
                                "the launcher started several ranks, but each is alone to MPI (%.*s), so each "
                                "would run the whole job",
                                (int)BCJ_MIN(strcspn(library, ",\n"), 60), library);
    bcj_error_hint(err, "Use that MPI's own mpirun, or the plugin of srun that it supports: --mpi=pmix or --mpi=pmi2.");
    return st;
}

bcj_status bcj_launch_begin(bcj_launch *out, bcj_error *err) {
    job found = find_job();
    *out = (bcj_launch){.has_launcher = found.has_mpi_launcher || found.n_ranks, .is_driver = found.rank == 0};
    make_the_most_of_limits();
    if (found.n_ranks > 1 && !found.has_mpi_launcher) return refuse_slurm_tasks(out, found.n_ranks, err);
    if (found.has_mpi_launcher && found.n_ranks != 1) {
        int provided, rank, n_ranks;
        tune_open_mpi(found.n_ranks);
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
        hurry_notes_to_launcher();
        world = MPI_COMM_WORLD;
        MPI_Comm_rank(world, &rank);
        MPI_Comm_size(world, &n_ranks);
        out->communicator = &world;
        bool has_company = found.n_ranks > 1 || bcj_environment_number("MPI_LOCALNRANKS") > 1;
        if (n_ranks == 1 && (has_company || found.rank)) {
            out->is_driver = found.rank == !has_company; /* rank 0 may be unable to tell */
            return refuse_foreign_launcher(out, err);
        }
        out->is_driver = rank == 0;
    }
    /* hwloc's plugins find devices, which matter to MPI alone, and take longer to load than a small query runs. */
    setenv("HWLOC_PLUGINS_PATH", "", false);
    return BCJ_OK;
}

void bcj_launch_end(const bcj_launch *launch) {
    if (launch->communicator) MPI_Finalize();
}

void bcj_launch_abort(const bcj_launch *launch, int exit_status) {
    if (launch->communicator) MPI_Abort(world, exit_status);
    _exit(exit_status);
}
