/* Memory for read-only copies: private, or shared with the node's other ranks. A shared segment is a memfd that they
 * open through /proc, so it has no name to leave behind and does not depend on the size of /dev/shm. */
#ifndef BCJ_TOPO_SEGMENT_H
#define BCJ_TOPO_SEGMENT_H

#include "topo/pool.h"

/* How another process finds a shared segment, for as long as its maker keeps it. */
typedef struct {
    int32_t process, fd;
    uint64_t inode, size_bytes;
} bcj_segment_address;

/* Zeroed, it is empty. */
typedef struct {
    uint8_t *data;
    size_t size_bytes;
    bool is_shared;
    bcj_segment_address address; /* only where a shared segment was made */
} bcj_segment;

/* Rounds up to whole pages: huge ones, unless that would waste most of one. */
size_t bcj_segment_round(size_t size_bytes);
/* The largest shared segment that `ulimit -f` allows. */
uint64_t bcj_segment_max_shared_size(void);

/* Takes addresses only: a range holds zeros, and takes memory, once it is prepared. */
BCJ_NODISCARD bcj_status bcj_segment_new(size_t size_bytes, bool is_shared, bcj_segment *out, bcj_error *err);
/* Gives a range its pages, huge if it is made of whole huge pages and they can be had. Bind it first; `n_interleaved`
 * is the number of NUMA nodes that it was bound to. */
BCJ_NODISCARD bcj_status bcj_segment_prepare(const bcj_segment *segment, size_t offset, size_t size_bytes,
                                             unsigned n_interleaved, bcj_pool *pool, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_segment_attach(const bcj_segment_address *address, bool writable, bcj_segment *out,
                                            bcj_error *err);
void bcj_segment_free(bcj_segment *segment);

#endif
