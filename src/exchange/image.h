/* An image's copies on one island: one per NUMA node, or a single one interleaved over them. They lie in one segment,
 * which the leader fills and the other ranks map. */
#ifndef BCJ_EXCHANGE_IMAGE_H
#define BCJ_EXCHANGE_IMAGE_H

#include "exchange/state.h"

struct bcj_image {
    bcj_cluster *cluster;
    size_t size_bytes, stride_bytes, charged_bytes;
    size_t repaid_bytes; /* of what the driver had borrowed; until it is broadcast */
    bcj_segment segment;
    bool is_plain;         /* the segment has only its data, from bcj_alloc */
    bcj_id_set numa_nodes; /* one per copy, in order; empty if the one copy is not any node's own */
    unsigned n_copies;
    unsigned copy_of_thread[];
};

/* For a leader, whose *image is NULL unless it is the driver. Gives it all its copies, as far as `spare_bytes` on each
 * rank allow, and shows it to the island. */
BCJ_NODISCARD bcj_status bcj_image_host(bcj_cluster *cluster, size_t size_bytes, size_t spare_bytes, bcj_image **image,
                                        bcj_error *err);
/* For the island's other ranks, once the leader has done so. */
BCJ_NODISCARD bcj_status bcj_image_visit(bcj_cluster *cluster, size_t size_bytes, bcj_image **image, bcj_error *err);

/* Copies a range of the first copy to the others. */
void bcj_image_spread(const bcj_image *image, size_t offset, size_t size_bytes);

#endif
