#include <stdio.h>

#include "base/units.h"
#include "exchange/transfer.h"

#define SPREAD_BYTES BCJ_HUGE_PAGE
/* Packing, checking and unpacking a shuffled byte on one thread; and moving it through MPI, on one rank. */
#define PACKED_BYTES_PER_SECOND 2e9
#define MOVED_BYTES_PER_SECOND 6e9

static bcj_status spread_piece(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const bcj_image *image = context;
    bcj_image_spread(image, index * SPREAD_BYTES, BCJ_MIN(SPREAD_BYTES, image->size_bytes - index * SPREAD_BYTES));
    return BCJ_OK;
}

static bcj_status spread(bcj_cluster *cluster, bcj_image *image, bcj_error *err) {
    assert(image);
    size_t n_pieces = image->n_copies > 1 ? bcj_divide_up(image->size_bytes, SPREAD_BYTES) : 0;
    return bcj_pool_for_each(bcj_cluster_wide_pool(cluster), n_pieces, spread_piece, image, err);
}

/* Each leader gets its image, still empty on the other islands, and its transfer if there is to be one. */
static bcj_status prepare(bcj_cluster *cluster, bcj_status mine, const bcj_broadcast_options *options,
                          bcj_image **image, bcj_transfer **transfer, size_t *size_bytes, bcj_broadcast_stats *stats,
                          bcj_error *err) {
    const bcj_team *team = &cluster->team;
    if (mine == BCJ_OK) mine = bcj_cluster_check_interrupt(cluster, err);
    uint64_t greatest[] = {*image ? (*image)->size_bytes : 0, INT64_MAX - bcj_budget_left(team->budget)};
    BCJ_TRY(bcj_cluster_reduce(cluster, mine, BCJ_REDUCE_MAX, greatest, 2, err));
    *size_bytes = greatest[0];
    size_t spare_bytes = INT64_MAX - greatest[1];
    bool leads = team->rank == cluster->island.leader;
    bcj_status st = leads ? bcj_image_host(cluster, *size_bytes, spare_bytes, image, err) : BCJ_OK;
    if (cluster->n_islands > 1) {
        bcj_schedule schedule = bcj_schedule_choose(options->algorithm, options->block_bytes, *size_bytes,
                                                    cluster->n_islands, cluster->link);
        snprintf(stats->algorithm, sizeof stats->algorithm, "%s", bcj_shape_name(schedule.shape));
        stats->block_bytes = schedule.block_bytes;
        if (leads && st == BCJ_OK) st = bcj_transfer_new(cluster, options, &schedule, *image, transfer, err);
    }
    return bcj_agree(team, st, err);
}

/* Meanwhile an island's other ranks map the image. */
static bcj_status fill(bcj_cluster *cluster, size_t size_bytes, bcj_image **image, bcj_transfer *transfer,
                       bcj_broadcast_stats *stats, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    enum { WIRE_BYTES, COPIES, NANOSECONDS };
    bcj_vote vote = {0};
    uint64_t *totals = vote.ballot.values;
    bcj_alarm alarm = {.cluster = cluster, .request = MPI_REQUEST_NULL};
    double start = bcj_now_seconds();
    bcj_status st;
    if (team->rank == cluster->island.leader) {
        st = transfer ? bcj_transfer_run(transfer, &alarm, &totals[WIRE_BYTES], err) : spread(cluster, *image, err);
        totals[COPIES] = (*image)->n_copies;
    } else st = bcj_image_visit(cluster, size_bytes, image, err);
    if (cluster->n_islands > 1) BCJ_TRY(bcj_alarm_await_all(&alarm, err));
    if (team->rank == 0) totals[NANOSECONDS] = (uint64_t)((bcj_now_seconds() - start) * 1e9);
    BCJ_TRY(bcj_alarm_conclude(&alarm, st, &vote, err));
    stats->wire_bytes = totals[WIRE_BYTES];
    stats->copies = (unsigned)totals[COPIES];
    stats->seconds = (double)totals[NANOSECONDS] / 1e9;
    return BCJ_OK;
}

bcj_status bcj_image_broadcast(bcj_cluster *cluster, bcj_status mine, const bcj_broadcast_options *options,
                               bcj_image **image, bcj_broadcast_stats *stats, bcj_error *err) {
    *stats = (bcj_broadcast_stats){.algorithm = "none"};
    bcj_transfer *transfer = NULL;
    size_t size_bytes = 0;
    bcj_status st = prepare(cluster, mine, options, image, &transfer, &size_bytes, stats, err);
    if (st == BCJ_OK) st = fill(cluster, size_bytes, image, transfer, stats, err);
    bcj_transfer_free(transfer);
    return st;
}

double bcj_broadcast_cost(const bcj_cluster *cluster, uint64_t size_bytes) {
    if (cluster->n_islands == 1) return 0;
    return bcj_schedule_choose(BCJ_BROADCAST_AUTO, 0, size_bytes, cluster->n_islands, cluster->link).seconds;
}

double bcj_shuffle_cost(const bcj_cluster *cluster, uint64_t size_bytes) {
    double size = (double)size_bytes, n_nodes = cluster->team.n_nodes, n_ranks = cluster->team.n_ranks;
    double on_links = size / n_nodes * (1 - 1 / n_nodes) / cluster->link.bytes_per_second;
    double rate = BCJ_MIN(PACKED_BYTES_PER_SECOND * cluster->total_threads / n_ranks, MOVED_BYTES_PER_SECOND);
    double on_cores = size / n_ranks * (1 - 1 / n_ranks) / rate;
    return (n_ranks - 1) * cluster->link.latency_seconds + BCJ_MAX(on_links, on_cores);
}
