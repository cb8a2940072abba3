/* Runs the exchange's own layout and its own sending, receiving and flow control on SimGrid's simulated hosts, as ranks
 * of 128 threads. Packing and unpacking take no time here. simulate_exchange.sh builds and runs it.
 *
 * usage: simulate-exchange MESSAGES_PER_PEER...    prints hosts,bytes_per_host,message_bytes,seconds,wire_seconds */
#include <stdio.h>
#include <stdlib.h>

#include "base/frame.h"
#include "exchange/post.h"
#include "exec/shuffle/layout.h"

#define N_THREADS 128
#define RANK_MEMORY_BYTES (N_THREADS * 2 * BCJ_GIB)

/* As in cluster.xml. */
static const bcj_wire_model network = {2e-6, 12.5e9};

/* What the post needs of the layers that are not simulated. A frame's contents are never touched. */
unsigned bcj_pool_n_threads(const bcj_pool *pool) { return pool ? 0 : N_THREADS; }
void bcj_cluster_ring(bcj_cluster *cluster, unsigned rank) { (void)cluster, (void)rank; }

size_t bcj_frame_pack(bcj_bytes raw, bool compress, uint8_t *out) {
    (void)compress;
    memset(out, 0, BCJ_FRAME_HEADER_BYTES);
    return BCJ_FRAME_HEADER_BYTES + raw.size;
}

const uint8_t *bcj_frame_view(bcj_bytes frame, size_t raw_size) {
    return frame.size == BCJ_FRAME_HEADER_BYTES + raw_size ? frame.data + BCJ_FRAME_HEADER_BYTES : NULL;
}

bcj_status bcj_frame_unpack(bcj_bytes frame, uint8_t *out, size_t raw_size, const char *what, bcj_error *err) {
    (void)out;
    return bcj_fail(err, "a %s frame of %zu bytes should hold %zu", what, frame.size, raw_size);
}

static bcj_status count_bytes(void *total, unsigned thread, bcj_bytes message, bcj_error *err) {
    (void)thread, (void)err;
    *(uint64_t *)total += message.size;
    return BCJ_OK;
}

/* Outboxes fill at the same rate, and each rank's are sent from its next peer on. */
static bcj_status exchange(bcj_cluster *cluster, uint64_t n_messages, bcj_bytes message, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    uint64_t n_sent = 0, received_bytes = 0;
    bcj_job_spec spec = {.unpacker = {count_bytes, NULL, &received_bytes}};
    bcj_post post;
    bcj_post_init(&post, cluster, &spec);
    while (n_sent < n_messages || received_bytes < n_messages * message.size || !bcj_post_is_quiet(&post)) {
        /* The host's one thread must not wait for room. */
        for (; n_sent < n_messages && post.outgoing_bytes + 2 * message.size <= post.max_bytes; n_sent++)
            BCJ_TRY(bcj_post_send(&post, 0, (team->rank + 1 + n_sent % (team->n_ranks - 1)) % team->n_ranks, 0, message,
                                  err));
        bool progressed;
        BCJ_TRY(bcj_post_advance(&post, &progressed, err));
        BCJ_TRY(bcj_post_unpack(&post, 0, false, err));
    }
    bcj_post_free(&post);
    return BCJ_OK;
}

static void connect_hosts(bcj_cluster *cluster) {
    int rank, n_hosts;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_hosts);
    cluster->team = (bcj_team){(unsigned)rank, (unsigned)n_hosts, (unsigned)rank, .n_nodes = (unsigned)n_hosts};
    cluster->wire = (bcj_wire){MPI_COMM_WORLD, .lock = PTHREAD_MUTEX_INITIALIZER, .bell = &cluster->own_bell};
    MPI_Type_contiguous(BCJ_UNIT_BYTES, MPI_BYTE, &cluster->wire.unit);
    MPI_Type_commit(&cluster->wire.unit);
    cluster->members = BCJ_NEW(&cluster->budget, bcj_member, (size_t)n_hosts);
    for (int i = 0; i < n_hosts; i++) cluster->members[i].node = (uint32_t)i;
    cluster->total_threads = (unsigned)n_hosts * N_THREADS;
    cluster->least_rank_memory = RANK_MEMORY_BYTES;
    cluster->link = network;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bcj_cluster cluster = {0};
    connect_hosts(&cluster);
    unsigned n_hosts = cluster.team.n_ranks;
    bcj_job_size job = {n_hosts, N_THREADS, RANK_MEMORY_BYTES / 4 / N_THREADS, bcj_link_message_bytes(network)};
    bcj_bytes message = {(const uint8_t *)"", bcj_layout_exchange(job, n_hosts, 4 * N_THREADS).message_bytes};
    for (int i = 1; i < argc; i++) {
        uint64_t n_messages = strtoull(argv[i], NULL, 10) * (n_hosts - 1), size_bytes = n_messages * message.size;
        bcj_error err;
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        if (exchange(&cluster, n_messages, message, &err) != BCJ_OK) {
            fprintf(stderr, "%s\n", err.message);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (cluster.team.rank == 0)
            printf("%u,%zu,%zu,%.7f,%.7f\n", n_hosts, (size_t)size_bytes, message.size, MPI_Wtime() - start,
                   (double)size_bytes / network.bytes_per_second);
    }
    MPI_Finalize();
    return 0;
}
