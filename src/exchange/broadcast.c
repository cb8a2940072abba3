#include <stdio.h>

#include "base/units.h"
#include "exchange/transfer.h"

#define SPREAD_BYTES BCJ_HUGE_PAGE
/* Packing, checking and unpacking a shuffled byte, on one rank. */
#define MESSAGE_BYTES_PER_SECOND 2e9

static bcj_status spread_piece(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const bcj_image *image = context;
    bcj_image_spread(image, index * SPREAD_BYTES, BCJ_MIN(SPREAD_BYTES, image->size_bytes - index * SPREAD_BYTES));
    return BCJ_OK;
}

static bcj_status spread(bcj_cluster *cluster, bcj_image *image, bcj_error *err) {
    size_t n_pieces = image->n_copies > 1 ? bcj_divide_up(image->size_bytes, SPREAD_BYTES) : 0;
    return bcj_pool_for_each(bcj_cluster_wide_pool(cluster), n_pieces, spread_piece, image, err);
}

/* Every rank gets its image, still empty on the other islands, and each leader its transfer if there is to be one. */
static bcj_status prepare(bcj_cluster *cluster, const bcj_broadcast_options *options, bcj_image **image,
                          bcj_transfer **transfer, bcj_broadcast_stats *stats, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    uint64_t greatest[] = {*image ? (*image)->size_bytes : 0, INT64_MAX - bcj_budget_left(team->budget)};
    BCJ_TRY(bcj_cluster_reduce(cluster, bcj_cluster_check_interrupt(cluster, err), BCJ_REDUCE_MAX, greatest, 2, err));
    size_t size_bytes = greatest[0], spare_bytes = INT64_MAX - greatest[1];
    bool leads = team->rank == cluster->island.leader;
    bcj_status st = leads ? bcj_image_host(cluster, size_bytes, spare_bytes, image, err) : BCJ_OK;
    if (cluster->n_islands > 1) {
        bcj_schedule schedule = bcj_schedule_choose(options->algorithm, options->block_bytes, size_bytes,
                                                    cluster->n_islands, cluster->link);
        snprintf(stats->algorithm, sizeof stats->algorithm, "%s", bcj_shape_name(schedule.shape));
        stats->block_bytes = schedule.block_bytes;
        if (leads && st == BCJ_OK) st = bcj_transfer_new(cluster, options, &schedule, *image, transfer, err);
    }
    BCJ_TRY(bcj_agree(team, st, err));
    return bcj_agree(team, leads ? BCJ_OK : bcj_image_visit(cluster, size_bytes, image, err), err);
}

static bcj_status fill(bcj_cluster *cluster, bcj_image *image, bcj_transfer *transfer, bcj_broadcast_stats *stats,
                       bcj_error *err) {
    const bcj_team *team = &cluster->team;
    enum { WIRE_BYTES, COPIES, NANOSECONDS, N_TOTALS };
    uint64_t totals[N_TOTALS] = {0};
    bcj_alarm alarm = {.cluster = cluster, .request = MPI_REQUEST_NULL};
    double start = bcj_now_seconds();
    bcj_status st = BCJ_OK;
    if (team->rank == cluster->island.leader) {
        st = transfer ? bcj_transfer_run(transfer, &alarm, &totals[WIRE_BYTES], err) : spread(cluster, image, err);
        totals[COPIES] = image->n_copies;
    }
    BCJ_TRY(cluster->n_islands > 1 ? bcj_alarm_conclude(&alarm, st, err) : bcj_agree(team, st, err));
    if (team->rank == 0) totals[NANOSECONDS] = (uint64_t)((bcj_now_seconds() - start) * 1e9);
    BCJ_TRY(bcj_cluster_reduce(cluster, BCJ_OK, BCJ_REDUCE_SUM, totals, N_TOTALS, err));
    stats->wire_bytes = totals[WIRE_BYTES];
    stats->copies = (unsigned)totals[COPIES];
    stats->seconds = (double)totals[NANOSECONDS] / 1e9;
    return BCJ_OK;
}

bcj_status bcj_image_broadcast(bcj_cluster *cluster, const bcj_broadcast_options *options, bcj_image **image,
                               bcj_broadcast_stats *stats, bcj_error *err) {
    *stats = (bcj_broadcast_stats){.algorithm = "none"};
    bcj_transfer *transfer = NULL;
    bcj_status st = prepare(cluster, options, image, &transfer, stats, err);
    if (st == BCJ_OK) st = fill(cluster, *image, transfer, stats, err);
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
    double on_cores = size / n_ranks * (1 - 1 / n_ranks) / MESSAGE_BYTES_PER_SECOND;
    return (n_ranks - 1) * cluster->link.latency_seconds + on_links + on_cores;
}
