/* An image is bytes that the driver writes once and every thread of the job then reads from its nearest copy. */
#ifndef BCJ_EXCHANGE_BROADCAST_H
#define BCJ_EXCHANGE_BROADCAST_H

#include "exchange/cluster.h"

typedef struct bcj_image bcj_image;

typedef enum { BCJ_BROADCAST_AUTO, BCJ_BROADCAST_TREE, BCJ_BROADCAST_PIPELINE, BCJ_BROADCAST_MPI } bcj_algorithm;
typedef enum { BCJ_COMPRESS_AUTO, BCJ_COMPRESS_ALWAYS, BCJ_COMPRESS_NEVER } bcj_compression;

typedef struct {
    bcj_algorithm algorithm;
    bcj_compression compression;
    size_t block_bytes;     /* 0: from the cost model */
    double timeout_seconds; /* without progress; 0: none */
} bcj_broadcast_options;

typedef struct {
    char algorithm[24]; /* what ran, or "none" on one node */
    uint64_t wire_bytes, block_bytes;
    unsigned copies; /* in the whole job */
    double seconds;  /* from the first block until every node can probe */
} bcj_broadcast_stats;

/* The driver alone, within bcj_cluster_on_driver. Zeroed, aligned to 64 bytes, padded, and charged to the budget. It is
 * the final place of the driver's copy: shared memory if the node has other ranks, else private. BCJ_NO_MEMORY if
 * there is no room. */
BCJ_NODISCARD bcj_status bcj_image_new(bcj_cluster *cluster, size_t size_bytes, bcj_image **out, uint8_t **data,
                                       bcj_error *err);

/* Collective. The driver passes its image and the others NULL; on success all hold one, on failure the caller still
 * frees what it holds. A node's ranks share the charge. BCJ_NO_MEMORY if some node has no room. */
BCJ_NODISCARD bcj_status bcj_image_broadcast(bcj_cluster *cluster, bcj_status mine,
                                             const bcj_broadcast_options *options, bcj_image **image,
                                             bcj_broadcast_stats *stats, bcj_error *err);

/* The copies that this rank's threads read, and which of them a thread of the pool is nearest to. */
unsigned bcj_image_n_copies(const bcj_image *image);
bcj_bytes bcj_image_copy(const bcj_image *image, unsigned copy);
unsigned bcj_image_copy_of_thread(const bcj_image *image, unsigned thread);

/* Not collective. */
void bcj_image_free(bcj_image *image);

/* For choosing a strategy, the same on every rank: the expected seconds to broadcast `size_bytes`, and to move that
 * much between all ranks as a shuffle does. */
double bcj_broadcast_cost(const bcj_cluster *cluster, uint64_t size_bytes);
double bcj_shuffle_cost(const bcj_cluster *cluster, uint64_t size_bytes);
/* The same on every rank: the largest image for which every node has room in shared memory, if it needs any. */
uint64_t bcj_image_max_size(const bcj_cluster *cluster);

#endif
