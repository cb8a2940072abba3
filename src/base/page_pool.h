/* Mapped memory that is used again once it is freed, so that the kernel need not clear it anew, and in which
 * allocations of middling size share huge pages. Each NUMA node has its own. Thread-safe. */
#ifndef BCJ_BASE_PAGE_POOL_H
#define BCJ_BASE_PAGE_POOL_H

#include "base/macros.h"

typedef struct bcj_page_pool bcj_page_pool;

typedef struct {
    uint8_t *data; /* NULL if the system refused */
    size_t size_bytes;
    unsigned home; /* the NUMA node that it was taken on */
    bool is_zero;
} bcj_pages;

/* NULL for want of memory. */
bcj_page_pool *bcj_page_pool_new(void);
void bcj_page_pool_free(bcj_page_pool *pool);

/* At least that size. Without a pool, or with `wants_fresh`, they come from the kernel. */
bcj_pages bcj_pages_take(bcj_page_pool *pool, size_t size_bytes, bool wants_fresh);
/* The pool, if there is one, keeps at most `most_idle_bytes` in all. */
void bcj_pages_give_back(bcj_page_pool *pool, bcj_pages pages, size_t most_idle_bytes);
void bcj_page_pool_trim(bcj_page_pool *pool, size_t most_idle_bytes);

/* What bcj_pages_take gives for that size. */
size_t bcj_pages_round(size_t size_bytes);

#endif
