/* Small pieces carved out of large slabs, so that many of them lie in huge pages. A slab goes with its last piece. */
#ifndef BCJ_BASE_SLAB_H
#define BCJ_BASE_SLAB_H

#include "base/memory.h"

/* For one thread at a time. Start one as `(bcj_carver){.budget = budget}`. Slabs grow with what has been carved. */
typedef struct {
    bcj_budget *budget;
    struct bcj_slab *slab;
    size_t used_bytes, slab_bytes, carved_bytes;
} bcj_carver;

/* What carving a piece of this size would take from the budget. */
size_t bcj_carver_growth(const bcj_carver *carver, size_t size_bytes);
/* Aligned to 16 bytes. BCJ_PADDING may be read after it, but not written. NULL for want of memory. */
BCJ_NODISCARD void *bcj_carve(bcj_carver *carver, size_t size_bytes);
/* Leaves the carver usable, and its pieces valid. */
void bcj_carver_close(bcj_carver *carver);

/* On any thread. `piece` may be NULL. */
void bcj_carved_free(void *piece);

#endif
