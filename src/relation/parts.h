/* Divides a build's rows into parts on all threads, so that each part can then be worked on alone. */
#ifndef BCJ_RELATION_PARTS_H
#define BCJ_RELATION_PARTS_H

#include "relation/builder.h"

#define BCJ_MAX_PARTS 1024

typedef struct {
    uint32_t n_items, n_parts;
    const uint32_t *items; /* or NULL for 0, 1, 2 ... */
    /* Gives the parts of a batch of items. The part `n_parts` leaves an item out. */
    void (*assign)(const void *context, const uint32_t *items, uint32_t n, uint32_t *parts);
    const void *context;
} bcj_parts_spec;

/* Part p's items are those from starts[p] up to starts[p + 1], in their old order. The caller frees `items`. */
typedef struct {
    uint32_t *items;
    uint32_t starts[BCJ_MAX_PARTS + 1];
} bcj_parts;

BCJ_NODISCARD bcj_status bcj_builder_divide(const bcj_builder *builder, const bcj_parts_spec *spec, bcj_parts *out,
                                            bcj_error *err);

#endif
