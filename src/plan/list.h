/* Lists in a guarded arena: any struct with a count `n` and an array `items`. */
#ifndef BCJ_PLAN_LIST_H
#define BCJ_PLAN_LIST_H

#include "base/arena.h"

/* The capacity is the count rounded up to a power of two, so an array must have been grown by this function alone, and
 * only one copy of a list may go on growing. */
static inline void *bcj_array_append(bcj_arena *arena, const void *items, size_t n, const void *item, size_t width) {
    uint8_t *array = (uint8_t *)items;
    if ((n & (n - 1)) == 0) {
        array = bcj_arena_alloc(arena, (n ? 2 * n : 1) * width);
        if (n) memcpy(array, items, n * width);
    }
    memcpy(array + n * width, item, width);
    return array;
}

/* A copy that may go on growing. */
static inline void *bcj_array_copy(bcj_arena *arena, const void *items, size_t n, size_t width) {
    return n ? memcpy(bcj_arena_alloc(arena, width << bcj_bit_width(n - 1)), items, n * width) : NULL;
}

#define BCJ_PUSH(arena, list, ...)                                                                                     \
    do {                                                                                                               \
        __typeof__(*(list).items) pushed_[1] = {__VA_ARGS__};                                                          \
        (list).items = bcj_array_append(arena, (list).items, (list).n, pushed_, sizeof pushed_);                       \
        (list).n++;                                                                                                    \
    } while (0)

#endif
