/* Runs bcjoin's own schedule and relay on SimGrid's simulated hosts, beside MPI_Bcast. Packing and unpacking take no
 * time here, so a result shows the pattern of messages alone. simulate.sh builds and runs it.
 *
 * usage: simulate SIZE_BYTES...    prints hosts,bytes,algorithm,block_bytes,seconds,mpi_bcast_seconds,wire_seconds */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/frame.h"
#include "exchange/relay.h"

/* As in cluster.xml: two links of 1 us and 100 Gbit/s lie between any two hosts. */
static const bcj_wire_model network = {2e-6, 12.5e9};

/* All hosts read one clock, so they can start at the same instant, which a barrier would not give. */
static double start_together(void) {
    double start = MPI_Wtime() + 0.1;
    MPI_Bcast(&start, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    nanosleep(&(struct timespec){.tv_nsec = (long)((start - MPI_Wtime()) * 1e9)}, NULL);
    return start;
}

static double slowest_since(double start) {
    double own = MPI_Wtime() - start, slowest = 0;
    start_together(); /* the next messages must not share links with a slower host's last ones */
    MPI_Reduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    return slowest;
}

/* Stands in for the workers. */
static void convert_at_once(bcj_relay *relay) {
    const bcj_schedule *schedule = &relay->schedule;
    for (unsigned i = 0; i < schedule->n_lanes; i++) {
        bcj_lane *lane = &relay->lanes[i];
        uint64_t limit = bcj_relay_limit(relay, i);
        lane->n_used = limit;
        for (; relay->is_root && lane->n_filled < limit; lane->n_filled++) {
            uint64_t offset = (lane->n_filled * schedule->n_lanes + i) * schedule->block_bytes;
            *bcj_relay_frame_size(relay, i, lane->n_filled) =
                BCJ_FRAME_HEADER_BYTES + BCJ_MIN(schedule->block_bytes, schedule->size_bytes - offset);
        }
    }
}

static double time_relay(const bcj_schedule *schedule, unsigned rank, const unsigned *ranks) {
    bcj_relay relay;
    bcj_relay_init(&relay, schedule, rank, ranks, 1, MPI_COMM_WORLD, 0);
    relay.memory = SMPI_SHARED_MALLOC(relay.memory_bytes);
    double start = start_together();
    for (;;) {
        bcj_relay_advance(&relay);
        convert_at_once(&relay);
        bcj_relay_advance(&relay);
        if (bcj_relay_is_done(&relay)) break;
        int request;
        MPI_Status status;
        MPI_Waitany(relay.n_requests, relay.requests, &request, &status);
        if (request != MPI_UNDEFINED) bcj_relay_complete(&relay, request, &status);
    }
    double seconds = slowest_since(start);
    SMPI_SHARED_FREE(relay.memory);
    return seconds;
}

static double time_mpi_bcast(size_t size_bytes) {
    void *data = SMPI_SHARED_MALLOC(size_bytes);
    double start = start_together();
    MPI_Bcast(data, (int)size_bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
    double seconds = slowest_since(start);
    SMPI_SHARED_FREE(data);
    return seconds;
}

int main(int argc, char **argv) {
    int rank, n_hosts;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_hosts);
    unsigned ranks[n_hosts];
    for (int i = 0; i < n_hosts; i++) ranks[i] = (unsigned)i;
    for (int i = 1; i < argc; i++) {
        size_t size_bytes = strtoull(argv[i], NULL, 10);
        bcj_schedule schedule = bcj_schedule_choose(BCJ_BROADCAST_AUTO, 0, size_bytes, (unsigned)n_hosts, network);
        double seconds = time_relay(&schedule, (unsigned)rank, ranks), baseline = time_mpi_bcast(size_bytes);
        if (rank == 0)
            printf("%d,%zu,%s,%zu,%.7f,%.7f,%.7f\n", n_hosts, size_bytes, bcj_shape_name(schedule.shape),
                   (size_t)schedule.block_bytes, seconds, baseline, (double)size_bytes / network.bytes_per_second);
    }
    MPI_Finalize();
    return 0;
}
