#include "exchange/image.h"

#include "base/page_pool.h"

/* A smaller image stays in each core's own cache, wherever its pages are. */
#define MIN_PLACED_BYTES BCJ_MIB
/* Extra copies are a luxury: together they take no more than this part of the memory that is left. */
#define ROOM_PER_COPIED_BYTE 2

static bcj_status new_image(bcj_cluster *cluster, size_t size_bytes, bcj_image **out, bcj_error *err) {
    size_t n_threads = bcj_pool_n_threads(cluster->team.pool);
    if (size_bytes > cluster->island.memory_bytes) return bcj_fail_memory(err);
    bcj_image *image = *out = bcj_alloc_zeroed(&cluster->budget, 1, sizeof *image + n_threads * sizeof(unsigned));
    if (!image) return bcj_fail_memory(err);
    *image = (bcj_image){cluster, size_bytes, bcj_segment_round(size_bytes + BCJ_PADDING), .n_copies = 1};
    return BCJ_OK;
}

/* Brings the rank's charge up to its part of the copies. */
static bcj_status charge(bcj_cluster *cluster, bcj_image *image, bcj_error *err) {
    assert(cluster->island.n_ranks > 0);
    size_t part_bytes = bcj_divide_up(image->stride_bytes * image->n_copies, cluster->island.n_ranks);
    if (!bcj_budget_charge(&cluster->budget, part_bytes - image->charged_bytes)) return bcj_fail_memory(err);
    image->charged_bytes = part_bytes;
    bcj_page_pool_trim(cluster->budget.pages, bcj_budget_left(&cluster->budget));
    return BCJ_OK;
}

static bool can_afford(const bcj_cluster *cluster, const bcj_image *image, unsigned n_copies, size_t room_bytes) {
    return (n_copies - 1) * image->stride_bytes <= room_bytes / ROOM_PER_COPIED_BYTE &&
           n_copies * image->stride_bytes <= cluster->max_image_bytes;
}

static bcj_status place_copy(bcj_cluster *cluster, const bcj_image *image, unsigned copy, const bcj_id_set *numa_nodes,
                             bcj_pool *pool, bcj_error *err) {
    size_t offset = copy * image->stride_bytes;
    unsigned n_nodes = bcj_id_set_count(numa_nodes);
    if (n_nodes)
        bcj_machine_bind_memory(&cluster->machine, image->segment.data + offset, image->stride_bytes, numa_nodes);
    return bcj_segment_prepare(&image->segment, offset, image->stride_bytes, n_nodes, pool, err);
}

static bcj_id_set only(unsigned id) {
    bcj_id_set set = {0};
    bcj_id_set_add(&set, id);
    return set;
}

/* The first copy must be bound before it is written, so whether it will have siblings is decided here. Their
 * addresses cost nothing until they are prepared. */
static bcj_status make_first_copy(bcj_cluster *cluster, bcj_image *image, size_t room_bytes, bcj_pool *pool,
                                  bcj_error *err) {
    const bcj_island *island = &cluster->island;
    bcj_id_set nodes = {0};
    bool is_placed = image->size_bytes >= MIN_PLACED_BYTES, threads_stay = is_placed;
    if (is_placed) BCJ_TRY(bcj_machine_discover(&cluster->machine, err));
    for (unsigned i = 0; is_placed && i < island->n_ranks; i++)
        threads_stay &= bcj_place_numa_nodes(&cluster->machine, &island->allotments[i], &nodes);
    unsigned n_copies = bcj_id_set_count(&nodes);
    if (!island->board && n_copies <= 1) { /* nothing to share or to place */
        image->is_plain = true;
        image->segment.data = bcj_alloc_zeroed(&cluster->budget, image->size_bytes, 1);
        return image->segment.data ? BCJ_OK : bcj_fail_memory(err);
    }
    if (threads_stay && can_afford(cluster, image, n_copies, room_bytes)) {
        image->numa_nodes = nodes;
        nodes = only(bcj_id_set_next(&nodes, 0));
    } else {
        n_copies = 1;
    }
    BCJ_TRY(charge(cluster, image, err));
    BCJ_TRY(bcj_segment_new(n_copies * image->stride_bytes, island->board != NULL, &image->segment, err));
    return place_copy(cluster, image, 0, &nodes, pool, err);
}

/* What the other ranks will be charged can no longer be borrowed from them. */
static bcj_status repay_lenders(bcj_cluster *cluster, bcj_image *image, bcj_error *err) {
    size_t owed_bytes = BCJ_MIN(image->stride_bytes - image->charged_bytes, cluster->borrowed_bytes);
    if (owed_bytes > bcj_budget_left(&cluster->budget)) return bcj_fail_memory(err);
    image->repaid_bytes = owed_bytes;
    cluster->borrowed_bytes -= owed_bytes;
    cluster->budget.limit_bytes -= owed_bytes;
    return BCJ_OK;
}

static size_t left_after(size_t room_bytes, size_t size_bytes) { return room_bytes - BCJ_MIN(room_bytes, size_bytes); }

bcj_status bcj_image_new(bcj_cluster *cluster, size_t size_bytes, bcj_image **out, uint8_t **data, bcj_error *err) {
    bcj_image *image = NULL;
    size_t room_bytes = left_after(bcj_budget_left(&cluster->budget), size_bytes);
    bcj_status st = new_image(cluster, size_bytes, &image, err);
    if (st == BCJ_OK) st = make_first_copy(cluster, image, room_bytes, cluster->driver_pool, err);
    if (st == BCJ_OK) st = repay_lenders(cluster, image, err);
    if (st != BCJ_OK) bcj_image_free(image);
    *out = st == BCJ_OK ? image : NULL;
    *data = st == BCJ_OK ? image->segment.data : NULL;
    return st;
}

static void find_nearest_copies(const bcj_cluster *cluster, bcj_image *image) {
    const bcj_allotment *allotment = &cluster->allotments[cluster->team.rank_on_node];
    for (unsigned thread = 0; image->n_copies > 1 && thread < allotment->n_threads; thread++) {
        bcj_id_set cpus = bcj_place_thread(&cluster->machine, allotment, thread);
        bcj_id_set near = bcj_machine_numa_nodes_of(&cluster->machine, &cpus);
        unsigned copy = 0;
        BCJ_EACH_ID(node, &image->numa_nodes) {
            if (bcj_id_set_has(&near, node)) image->copy_of_thread[thread] = copy;
            copy++;
        }
    }
}

static bcj_status add_copies(bcj_cluster *cluster, bcj_image *image, size_t room_bytes, bcj_error *err) {
    unsigned n_copies = bcj_id_set_count(&image->numa_nodes), copy = 0;
    if (n_copies <= 1 || !can_afford(cluster, image, n_copies, room_bytes)) {
        image->numa_nodes = (bcj_id_set){0};
        return BCJ_OK;
    }
    image->n_copies = n_copies;
    BCJ_TRY(charge(cluster, image, err));
    BCJ_EACH_ID(node, &image->numa_nodes) {
        bcj_id_set home = only(node);
        if (copy) BCJ_TRY(place_copy(cluster, image, copy, &home, bcj_cluster_wide_pool(cluster), err));
        copy++;
    }
    return BCJ_OK;
}

bcj_status bcj_image_host(bcj_cluster *cluster, size_t size_bytes, size_t spare_bytes, bcj_image **image,
                          bcj_error *err) {
    bcj_board *board = cluster->island.board;
    size_t room_bytes = left_after(spare_bytes * cluster->island.n_ranks, size_bytes);
    if (!*image) {
        BCJ_TRY(new_image(cluster, size_bytes, image, err));
        BCJ_TRY(make_first_copy(cluster, *image, room_bytes, bcj_cluster_wide_pool(cluster), err));
    }
    (*image)->repaid_bytes = 0;
    BCJ_TRY(add_copies(cluster, *image, room_bytes, err));
    find_nearest_copies(cluster, *image);
    if (!board) return BCJ_OK;
    board->image = (*image)->segment.address;
    board->image_numa_nodes = (*image)->numa_nodes;
    return BCJ_OK;
}

bcj_status bcj_image_visit(bcj_cluster *cluster, size_t size_bytes, bcj_image **image, bcj_error *err) {
    const bcj_board *board = cluster->island.board;
    BCJ_TRY(new_image(cluster, size_bytes, image, err));
    (*image)->numa_nodes = board->image_numa_nodes;
    (*image)->n_copies = BCJ_MAX(bcj_id_set_count(&board->image_numa_nodes), 1);
    find_nearest_copies(cluster, *image);
    BCJ_TRY(charge(cluster, *image, err));
    return bcj_segment_attach(&board->image, false, &(*image)->segment, err);
}

void bcj_image_spread(const bcj_image *image, size_t offset, size_t size_bytes) {
    uint8_t *first = image->segment.data + offset;
    for (unsigned copy = 1; copy < image->n_copies; copy++)
        memcpy(first + copy * image->stride_bytes, first, size_bytes);
}

unsigned bcj_image_n_copies(const bcj_image *image) { return image->n_copies; }

bcj_bytes bcj_image_copy(const bcj_image *image, unsigned copy) {
    return (bcj_bytes){image->segment.data + copy * image->stride_bytes, image->size_bytes};
}

unsigned bcj_image_copy_of_thread(const bcj_image *image, unsigned thread) { return image->copy_of_thread[thread]; }

void bcj_image_free(bcj_image *image) {
    if (!image) return;
    if (image->is_plain) bcj_free(image->segment.data);
    else bcj_segment_free(&image->segment);
    bcj_cluster *cluster = image->cluster;
    bcj_budget_refund(&cluster->budget, image->charged_bytes);
    if (cluster->driver_pool) { /* a build that starts over may borrow again */
        cluster->borrowed_bytes += image->repaid_bytes;
        cluster->budget.limit_bytes += image->repaid_bytes;
    }
    bcj_free(image);
}

uint64_t bcj_image_max_size(const bcj_cluster *cluster) {
    return left_after(cluster->max_image_bytes, BCJ_HUGE_PAGE + BCJ_PADDING);
}
