/* Finds, in one thread's stream of hashes, those that are frequent enough to overload the rank that owns them. */
#ifndef BCJ_EXEC_SHUFFLE_HEAVY_KEYS_H
#define BCJ_EXEC_SHUFFLE_HEAVY_KEYS_H

#include "base/buffer.h"

typedef struct bcj_heavy_keys bcj_heavy_keys;

/* NULL for want of memory. Free it with bcj_free. */
bcj_heavy_keys *bcj_heavy_keys_new(unsigned n_ranks, bcj_budget *budget);
/* Samples the hashes, and sets the partition of each row with a heavy one to `heavy_partition`. */
void bcj_heavy_keys_divert(bcj_heavy_keys *keys, const uint64_t *hashes, uint32_t n, uint32_t heavy_partition,
                           uint32_t *partitions);
/* Appends every hash that has been heavy. */
void bcj_heavy_keys_list(const bcj_heavy_keys *keys, bcj_buffer *out);

#endif
