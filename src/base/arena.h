/* Memory that is freed by lifetime: a statement's plan, a file's metadata, a batch's vectors. One thread at a time. */
#ifndef BCJ_BASE_ARENA_H
#define BCJ_BASE_ARENA_H

#include <setjmp.h>

#include "base/error.h"
#include "base/memory.h"

/* Start one as `(bcj_arena){.budget = budget}`. */
typedef struct {
    bcj_budget *budget;
    struct bcj_arena_page *pages;
    uint8_t *next, *end;
    size_t size_bytes; /* held from the budget */
    jmp_buf *guard;
    size_t max_bytes; /* unless 0, it refuses to grow past this, and notes that it did */
    bool has_hit_max;
} bcj_arena;

void *bcj_arena_grow(bcj_arena *arena, size_t size_bytes, size_t alignment);

/* Uninitialised. May be read, but not written, BCJ_PADDING past its end. NULL on failure, unless guarded. */
BCJ_INLINE void *bcj_arena_aligned(bcj_arena *arena, size_t size_bytes, size_t alignment) {
    size_t gap = -(uintptr_t)arena->next & (alignment - 1), room = (uintptr_t)arena->end - (uintptr_t)arena->next;
    if (BCJ_UNLIKELY(size_bytes >= room || gap > room - size_bytes))
        return bcj_arena_grow(arena, size_bytes, alignment);
    uint8_t *start = arena->next + gap;
    arena->next = start + size_bytes;
    return start;
}

BCJ_INLINE void *bcj_arena_alloc(bcj_arena *arena, size_t size_bytes) {
    return bcj_arena_aligned(arena, size_bytes, 16);
}

/* For vector loops: aligned to a cache line, and writable BCJ_PADDING past its end. */
BCJ_INLINE void *bcj_arena_vector(bcj_arena *arena, size_t n, size_t width) {
    return bcj_arena_aligned(arena, n * width + BCJ_PADDING, 64);
}

void *bcj_arena_zeroed(bcj_arena *arena, size_t n, size_t size_bytes);
#define BCJ_ARENA_NEW(arena, type, n) ((type *)bcj_arena_zeroed(arena, n, sizeof(type)))

/* A copy with a NUL after it. */
char *bcj_arena_copy(bcj_arena *arena, const void *data, size_t size_bytes);
char *bcj_arena_printf(bcj_arena *arena, const char *format, ...) BCJ_PRINTF(2, 3);

/* Forgets every allocation and keeps the memory for the next ones. */
void bcj_arena_reset(bcj_arena *arena);
/* Leaves the arena empty and usable. */
void bcj_arena_free(bcj_arena *arena);

/* Runs `body`, during which allocations from `arena` never return NULL: a failure abandons the body and returns
 * BCJ_NO_MEMORY. For code that builds trees and owns nothing outside the arena. Guards nest. */
BCJ_NODISCARD bcj_status bcj_arena_guard(bcj_arena *arena, bcj_status (*body)(void *context, bcj_error *err),
                                         void *context, bcj_error *err);

#endif
