#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#define FIRST_PAGE_BYTES (4 * BCJ_KIB)
#define LARGEST_STEP_BYTES (4 * BCJ_MIB)
#define MAX_KEPT_BYTES (64 * BCJ_MIB)
#define KEPT_PART_OF_BUDGET 32

struct bcj_arena_page {
    _Alignas(64) struct bcj_arena_page *older;
    size_t size_bytes;
};

static void open_page(bcj_arena *arena, struct bcj_arena_page *page) {
    arena->next = (uint8_t *)(page + 1);
    arena->end = arena->next + page->size_bytes;
}

static void *refuse(const bcj_arena *arena) {
    if (arena->guard) longjmp(*arena->guard, 1);
    return NULL;
}

static void adopt_page(bcj_arena *arena, struct bcj_arena_page *page, size_t size_bytes) {
    *page = (struct bcj_arena_page){arena->pages, size_bytes};
    arena->pages = page;
    arena->size_bytes += size_bytes;
    open_page(arena, page);
}

static bool add_page(bcj_arena *arena, size_t size_bytes) {
    struct bcj_arena_page *page = bcj_alloc(arena->budget, sizeof *page + size_bytes);
    if (page) adopt_page(arena, page, size_bytes);
    return page;
}

void *bcj_arena_grow(bcj_arena *arena, size_t size_bytes, size_t alignment) {
    assert(alignment <= _Alignof(struct bcj_arena_page));
    (void)alignment;
    if (arena->max_bytes && size_bytes >= arena->max_bytes - BCJ_MIN(arena->size_bytes, arena->max_bytes)) {
        arena->has_hit_max = true;
        return refuse(arena);
    }
    size_t step = BCJ_MIN(BCJ_MAX(arena->size_bytes, FIRST_PAGE_BYTES), LARGEST_STEP_BYTES);
    if (arena->max_bytes) step = BCJ_MIN(step, arena->max_bytes - arena->size_bytes);
    if (size_bytes > SIZE_MAX / 4 || !add_page(arena, BCJ_MAX(step, size_bytes))) return refuse(arena);
    void *start = arena->next;
    arena->next += size_bytes;
    return start;
}

void *bcj_arena_zeroed(bcj_arena *arena, size_t n, size_t size_bytes) {
    size_t total;
    if (__builtin_mul_overflow(n, size_bytes, &total)) return refuse(arena);
    void *memory = bcj_arena_aligned(arena, total, size_bytes % 64 == 0 ? 64 : 16);
    return memory ? memset(memory, 0, total) : NULL;
}

char *bcj_arena_copy(bcj_arena *arena, const void *data, size_t size_bytes) {
    char *copy = bcj_arena_aligned(arena, size_bytes + 1, 1);
    if (!copy) return NULL;
    if (size_bytes) memcpy(copy, data, size_bytes);
    copy[size_bytes] = '\0';
    return copy;
}

char *bcj_arena_printf(bcj_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = bcj_arena_aligned(arena, size, 1);
    if (!text) return NULL;
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

/* Several pages become one as large as all, so that the next round maps nothing and stays in cache. */
void bcj_arena_reset(bcj_arena *arena) {
    if (!arena->pages) return;
    if (!arena->pages->older) {
        open_page(arena, arena->pages);
        return;
    }
    size_t limit = arena->budget->limit_bytes;
    size_t most =
        limit ? BCJ_MIN(BCJ_MAX(limit / KEPT_PART_OF_BUDGET, FIRST_PAGE_BYTES), MAX_KEPT_BYTES) : MAX_KEPT_BYTES;
    size_t size_bytes = BCJ_MIN(arena->size_bytes, most);
    struct bcj_arena_page **link = &arena->pages;
    while (*link && (*link)->size_bytes != size_bytes) link = &(*link)->older;
    struct bcj_arena_page *kept = *link;
    if (kept) *link = kept->older;
    bcj_arena_free(arena);
    if (kept) adopt_page(arena, kept, size_bytes);
    else add_page(arena, size_bytes); /* a failure shows at the next allocation */
}

void bcj_arena_free(bcj_arena *arena) {
    for (struct bcj_arena_page *page = arena->pages, *older; page; page = older) {
        older = page->older;
        bcj_free(page);
    }
    *arena = (bcj_arena){.budget = arena->budget, .guard = arena->guard};
}

bcj_status bcj_arena_guard(bcj_arena *arena, bcj_status (*body)(void *context, bcj_error *err), void *context,
                           bcj_error *err) {
    jmp_buf guard, *outer = arena->guard;
    arena->guard = &guard;
    bcj_status st;
    if (setjmp(guard)) st = bcj_fail_memory(err);
    else st = body(context, err);
    arena->guard = outer;
    return st;
}
