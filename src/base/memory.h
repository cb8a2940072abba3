/* The rank's memory budget. Everything that grows with the data is allocated here, so one limit covers it all. */
#ifndef BCJ_BASE_MEMORY_H
#define BCJ_BASE_MEMORY_H

#include <stdatomic.h>

#include "base/macros.h"

/* Every allocation may be read and overwritten this far past its end, so vector loops need no tail. */
#define BCJ_PADDING 64
#define BCJ_HUGE_PAGE (2 * BCJ_MIB)

/* Thread-safe. Zeroed, it has no limit. */
typedef struct {
    size_t limit_bytes; /* 0: none */
    _Atomic size_t used_bytes, peak_bytes;
    _Atomic uint64_t spilled_bytes;
    struct bcj_page_pool *pages; /* optional: keeps freed memory for reuse, in what the limit has left */
} bcj_budget;

/* Accounts for memory that comes from elsewhere, such as a shared segment. False, and no charge, past the limit. */
BCJ_NODISCARD bool bcj_budget_charge(bcj_budget *budget, size_t size_bytes);
void bcj_budget_refund(bcj_budget *budget, size_t size_bytes);
size_t bcj_budget_left(const bcj_budget *budget);

/* Aligned to 64 bytes and padded; large sizes get huge pages. NULL when the budget or the system refuses. */
BCJ_NODISCARD void *bcj_alloc(bcj_budget *budget, size_t size_bytes) __attribute__((malloc));
BCJ_NODISCARD void *bcj_alloc_zeroed(bcj_budget *budget, size_t n, size_t size_bytes) __attribute__((malloc));
/* Keeps the contents. On failure `memory` stays valid. `memory` may be NULL. */
BCJ_NODISCARD void *bcj_realloc(bcj_budget *budget, void *memory, size_t size_bytes);
void bcj_free(void *memory);

/* A zeroed array of `n` of `type`. */
#define BCJ_NEW(budget, type, n) ((type *)bcj_alloc_zeroed(budget, n, sizeof(type)))

#endif
