#include "exchange/launch.h"

#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "topo/claim.h"

static MPI_Comm world;

/* Batch scripts have no step, or one of these pseudo-steps, and start every command as a single process. */
static uint64_t n_slurm_tasks(void) {
    bool is_real_step = getenv("SLURM_STEP_ID") && bcj_environment_number("SLURM_STEP_ID") < UINT32_C(0xfffffff0);
    return is_real_step ? bcj_environment_number("SLURM_STEP_NUM_TASKS") : 0;
}

static bool has_mpi_launcher(void) {
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

/* 0 if only MPI can tell. mpirun comes first, because within an allocation its daemons are Slurm's tasks. */
static uint64_t n_ranks_launched(void) {
    if (getenv("OMPI_COMM_WORLD_SIZE")) return bcj_environment_number("OMPI_COMM_WORLD_SIZE");
    if (getenv("PMI_SIZE")) return bcj_environment_number("PMI_SIZE");
    return n_slurm_tasks();
}

static void tune_open_mpi(uint64_t n_ranks) {
    /* Ranks sleep by themselves. Yielding too would cost a time slice for each look at the network. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", true);
    /* Searching for a network takes 200 ms, and one node needs none. */
    if (n_ranks && n_ranks == bcj_environment_number("OMPI_COMM_WORLD_LOCAL_SIZE"))
        setenv("OMPI_MCA_pml", "ob1", false);
}

bcj_status bcj_launch_begin(bcj_launch *out, bcj_error *err) {
    uint64_t n_ranks = n_ranks_launched();
    *out = (bcj_launch){.has_launcher = has_mpi_launcher() || n_ranks, .is_driver = true};
    if (n_ranks > 1 && !has_mpi_launcher()) {
        out->is_driver = bcj_environment_number("SLURM_PROCID") == 0;
        /* With --kill-on-bad-exit, the first task to end has the others killed, before they have spoken or with another
         * status. */
        signal(SIGTERM, SIG_IGN);
        if (!out->is_driver) sleep(1);
        bcj_status st =
            bcj_fail_as(err, BCJ_USAGE, "Slurm started %u tasks without an MPI plugin, so each would run the whole job",
                        (unsigned)n_ranks);
        bcj_error_hint(err, "Use `srun --mpi=pmix --kill-on-bad-exit`, or mpirun.");
        return st;
    }
    if (has_mpi_launcher() && n_ranks != 1) {
        int provided, rank;
        tune_open_mpi(n_ranks);
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
        world = MPI_COMM_WORLD;
        MPI_Comm_rank(world, &rank);
        out->communicator = &world;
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
