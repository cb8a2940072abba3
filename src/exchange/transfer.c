#include "exchange/transfer.h"

#include "base/frame.h"
#include "base/units.h"
#include "exchange/relay.h"

#define MAX_WORKERS 32
#define BYTES_PER_WORKER (256 * BCJ_KIB) /* for less, the calling thread does the work */

/* The workers' view of a lane, whose blocks they finish out of order. */
typedef struct {
    uint64_t limit, n_claimed, n_finished;
    bool is_finished[BCJ_MAX_RELAY_SLOTS];
} lane_work;

struct bcj_transfer {
    bcj_cluster *cluster;
    const bcj_image *image;
    bcj_alarm *alarm;
    bool compress;
    double timeout_seconds;
    unsigned n_workers;
    bcj_relay relay;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_work;
    lane_work lanes[BCJ_MAX_LANES];
    bool is_over;
    uint64_t wire_bytes;
    bcj_status status;
    bcj_error error;
};

bcj_status bcj_transfer_new(bcj_cluster *cluster, const bcj_broadcast_options *options, const bcj_schedule *schedule,
                            const bcj_image *image, bcj_transfer **out, bcj_error *err) {
    bcj_transfer *transfer = *out = BCJ_NEW(&cluster->budget, bcj_transfer, 1);
    if (!transfer) return bcj_fail_memory(err);
    unsigned n_threads = BCJ_MIN(bcj_pool_n_threads(bcj_cluster_wide_pool(cluster)), MAX_WORKERS);
    transfer->cluster = cluster;
    transfer->image = image;
    transfer->compress = options->compression == BCJ_COMPRESS_AUTO
                             ? bcj_link_is_slower_than_lz4(cluster->link, n_threads)
                             : options->compression == BCJ_COMPRESS_ALWAYS;
    transfer->timeout_seconds = options->timeout_seconds;
    transfer->n_workers = (unsigned)BCJ_MIN(n_threads, schedule->size_bytes / BYTES_PER_WORKER);
    pthread_mutex_init(&transfer->lock, NULL);
    pthread_cond_init(&transfer->has_work, NULL);
    bcj_relay *relay = &transfer->relay;
    bcj_relay_init(relay, schedule, cluster->island.index, cluster->leaders, transfer->n_workers, cluster->wire.comm,
                   BCJ_TAG_BLOCK);
    relay->memory =
        bcj_alloc(&cluster->budget, schedule->shape == BCJ_SHAPE_MPI ? relay->slot_bytes : relay->memory_bytes);
    return relay->memory ? BCJ_OK : bcj_fail_memory(err);
}

void bcj_transfer_free(bcj_transfer *transfer) {
    if (!transfer) return;
    pthread_mutex_destroy(&transfer->lock);
    pthread_cond_destroy(&transfer->has_work);
    bcj_free(transfer->relay.memory);
    bcj_free(transfer);
}

/* Packs or unpacks one block. After an alarm the root sends the rest as empty frames, which ends things quickly. */
static bcj_status convert(const bcj_transfer *transfer, uint64_t block, uint8_t *frame, size_t *frame_size,
                          bcj_error *err) {
    const bcj_schedule *schedule = &transfer->relay.schedule;
    size_t offset = block * schedule->block_bytes, size = BCJ_MIN(schedule->block_bytes, schedule->size_bytes - offset);
    uint8_t *place = transfer->image->segment.data + offset;
    if (transfer->relay.is_root) {
        *frame_size = 0;
        if (atomic_load(&transfer->alarm->is_raised)) return bcj_fail_as(err, BCJ_CANCELLED, "cancelled");
        *frame_size = bcj_frame_pack((bcj_bytes){place, size}, transfer->compress, frame);
    } else {
        if (!*frame_size) return bcj_fail_as(err, BCJ_CANCELLED, "cancelled");
        BCJ_TRY(bcj_frame_unpack((bcj_bytes){frame, *frame_size}, place, size, "broadcast", err));
    }
    bcj_image_spread(transfer->image, offset, size);
    return BCJ_OK;
}

static void record(bcj_transfer *transfer, size_t frame_size, bcj_status status, const bcj_error *err) {
    transfer->wire_bytes += frame_size;
    if (status == BCJ_OK || (transfer->status != BCJ_OK && transfer->status != BCJ_CANCELLED)) return;
    transfer->status = status;
    transfer->error = *err;
}

/* Called with the lock, which it releases meanwhile. False if no block is ready. */
static bool convert_next(bcj_transfer *transfer) {
    bcj_relay *relay = &transfer->relay;
    lane_work *lane = NULL;
    for (lane_work *other = transfer->lanes; other < transfer->lanes + BCJ_MAX_LANES; other++)
        if (other->n_claimed < other->limit && (!lane || other->n_claimed < lane->n_claimed)) lane = other;
    if (!lane) return false;
    unsigned i = (unsigned)(lane - transfer->lanes);
    uint64_t index = lane->n_claimed++;
    pthread_mutex_unlock(&transfer->lock);
    bcj_error err;
    size_t *frame_size = bcj_relay_frame_size(relay, i, index);
    bcj_status st =
        convert(transfer, index * relay->schedule.n_lanes + i, bcj_relay_frame(relay, i, index), frame_size, &err);
    pthread_mutex_lock(&transfer->lock);
    record(transfer, *frame_size, st, &err);
    lane->is_finished[index % relay->n_slots] = true;
    while (lane->is_finished[lane->n_finished % relay->n_slots])
        lane->is_finished[lane->n_finished++ % relay->n_slots] = false;
    return true;
}

static void work(void *context, unsigned thread) {
    (void)thread;
    bcj_transfer *transfer = context;
    pthread_mutex_lock(&transfer->lock);
    while (!transfer->is_over) {
        if (!convert_next(transfer)) {
            pthread_cond_wait(&transfer->has_work, &transfer->lock);
            continue;
        }
        pthread_mutex_unlock(&transfer->lock);
        bcj_bell_ring(transfer->cluster->wire.bell);
        pthread_mutex_lock(&transfer->lock);
    }
    pthread_mutex_unlock(&transfer->lock);
}

/* Tells the workers how far they may go, and the relay how far they have come. */
static bool trade_progress(bcj_transfer *transfer, bool *has_failed) {
    bcj_relay *relay = &transfer->relay;
    bool progressed = false, has_more = false;
    pthread_mutex_lock(&transfer->lock);
    for (unsigned i = 0; i < relay->schedule.n_lanes; i++) {
        lane_work *lane = &transfer->lanes[i];
        lane->limit = bcj_relay_limit(relay, i);
        if (!transfer->n_workers) progressed |= convert_next(transfer);
        uint64_t *known = relay->is_root ? &relay->lanes[i].n_filled : &relay->lanes[i].n_used;
        progressed |= *known != lane->n_finished;
        *known = lane->n_finished;
        has_more |= lane->n_claimed < lane->limit;
    }
    *has_failed = transfer->status != BCJ_OK && transfer->status != BCJ_CANCELLED;
    pthread_mutex_unlock(&transfer->lock);
    if (has_more) pthread_cond_broadcast(&transfer->has_work);
    return progressed;
}

static bool move_frames(bcj_transfer *transfer) {
    bcj_relay *relay = &transfer->relay;
    bcj_wire *wire = &transfer->cluster->wire;
    int n_done, done[BCJ_MAX_RELAY_REQUESTS];
    MPI_Status statuses[BCJ_MAX_RELAY_REQUESTS];
    pthread_mutex_lock(&wire->lock);
    /* Like a probe, the call looks first and reads the network afterwards. */
    for (int attempt = 0; attempt < 2; attempt++) {
        MPI_Testsome(relay->n_requests, relay->requests, &n_done, done, statuses);
        if (n_done) break;
    }
    if (n_done == MPI_UNDEFINED) n_done = 0;
    for (int i = 0; i < n_done; i++) bcj_relay_complete(relay, done[i], &statuses[i]);
    bcj_relay_advance(relay);
    pthread_mutex_unlock(&wire->lock);
    return n_done > 0;
}

/* Transfers under way cannot be called back, so a stall breaks the wire. */
static void check_stall(const bcj_transfer *transfer, double idle_seconds) {
    bcj_cluster *cluster = transfer->cluster;
    double timeout = transfer->timeout_seconds;
    if (timeout <= 0 || idle_seconds <= timeout + bcj_wire_grace_seconds(&cluster->wire)) return;
    bcj_error reason;
    (void)bcj_fail(&reason, "the broadcast timed out in its transfer phase: no block has moved on %s for %g seconds",
                   cluster->host, timeout);
    bcj_error_hint(&reason, "Check the network and the other nodes, or raise spark.sql.broadcastTimeout.");
    bcj_wire_break(&cluster->wire, &reason);
}

static void relay_all(bcj_transfer *transfer) {
    bcj_cluster *cluster = transfer->cluster;
    bcj_pool *pool = bcj_cluster_wide_pool(cluster);
    bcj_error ignored;
    if (bcj_pool_begin(pool, transfer->n_workers, work, transfer, NULL, &ignored) != BCJ_OK) transfer->n_workers = 0;
    double moved_seconds = bcj_now_seconds();
    bcj_pace pace = bcj_pace_begin(&cluster->wire);
    while (!bcj_relay_is_done(&transfer->relay) && !bcj_cluster_is_broken(cluster)) {
        bool has_failed, progressed = trade_progress(transfer, &has_failed);
        bcj_alarm_poll(transfer->alarm, has_failed);
        progressed |= move_frames(transfer);
        if (progressed) moved_seconds = bcj_now_seconds();
        else check_stall(transfer, bcj_now_seconds() - moved_seconds);
        bcj_pace_rest(&pace, progressed, transfer->n_workers > 0);
    }
    pthread_mutex_lock(&transfer->lock);
    transfer->is_over = true;
    pthread_cond_broadcast(&transfer->has_work);
    pthread_mutex_unlock(&transfer->lock);
    bcj_pool_wait(pool);
}

static MPI_Comm connect_leaders(const bcj_cluster *cluster) {
    MPI_Group everyone, leaders;
    MPI_Comm comm;
    MPI_Comm_group(cluster->wire.comm, &everyone);
    MPI_Group_incl(everyone, (int)cluster->n_islands, (const int *)cluster->leaders, &leaders);
    MPI_Comm_create_group(cluster->wire.comm, leaders, BCJ_TAG_SETUP, &comm);
    MPI_Group_free(&leaders);
    MPI_Group_free(&everyone);
    return comm;
}

/* The baseline, as a plain MPI program would do it: it blocks, overlaps nothing and has no timeout. */
static void bcast_all(bcj_transfer *transfer) {
    bcj_wire *wire = &transfer->cluster->wire;
    const bcj_relay *relay = &transfer->relay;
    MPI_Comm comm;
    BCJ_MPI(wire, comm = connect_leaders(transfer->cluster));
    for (uint64_t block = 0; block < relay->schedule.n_blocks; block++) {
        bcj_error err;
        size_t frame_size = 0;
        bcj_alarm_poll(transfer->alarm, transfer->status != BCJ_OK);
        bcj_status st = relay->is_root ? convert(transfer, block, relay->memory, &frame_size, &err) : BCJ_OK;
        BCJ_MPI(wire, MPI_Bcast(&frame_size, sizeof frame_size, MPI_BYTE, 0, comm));
        BCJ_MPI(wire, MPI_Bcast(relay->memory, (int)frame_size, MPI_BYTE, 0, comm));
        if (!relay->is_root) st = convert(transfer, block, relay->memory, &frame_size, &err);
        record(transfer, frame_size, st, &err);
    }
    BCJ_MPI(wire, MPI_Comm_free(&comm));
}

bcj_status bcj_transfer_run(bcj_transfer *transfer, bcj_alarm *alarm, uint64_t *wire_bytes, bcj_error *err) {
    transfer->alarm = alarm;
    if (transfer->relay.schedule.shape == BCJ_SHAPE_MPI) bcast_all(transfer);
    else relay_all(transfer);
    if (transfer->relay.is_root) *wire_bytes += transfer->wire_bytes;
    if (transfer->status != BCJ_OK) *err = transfer->error;
    return transfer->status;
}
