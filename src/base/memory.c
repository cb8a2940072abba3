#include "base/memory.h"

#include <stdlib.h>

#include "base/page_pool.h"

/* From here up memory is mapped, so that freeing it returns it to the system and the budget stays true. */
#define MAPPED_BYTES BCJ_MIB
#define POOLED_BYTES (12 * BCJ_KIB) /* likewise, with a pool */
/* From here up zeros come from the kernel, which clears only the pages that are used, on the threads that use them. */
#define FRESH_ZEROS_BYTES (64 * BCJ_MIB)
#define IDLE_PART_OF_LIMIT 8
#define MAX_BYTES (SIZE_MAX / 4)

/* Lies just before the memory that the caller sees. */
typedef struct {
    _Alignas(64) bcj_budget *budget;
    size_t size_bytes, charged_bytes;
    void *base; /* from malloc, or NULL */
    bcj_pages pages;
} header;

bool bcj_budget_charge(bcj_budget *budget, size_t size_bytes) {
    size_t used = atomic_fetch_add(&budget->used_bytes, size_bytes) + size_bytes;
    if (budget->limit_bytes && used > budget->limit_bytes) {
        bcj_budget_refund(budget, size_bytes);
        return false;
    }
    size_t peak = atomic_load(&budget->peak_bytes);
    while (used > peak && !atomic_compare_exchange_weak(&budget->peak_bytes, &peak, used)) continue;
    return true;
}

void bcj_budget_refund(bcj_budget *budget, size_t size_bytes) { atomic_fetch_sub(&budget->used_bytes, size_bytes); }

size_t bcj_budget_left(const bcj_budget *budget) {
    size_t limit = budget->limit_bytes ? budget->limit_bytes : MAX_BYTES, used = atomic_load(&budget->used_bytes);
    return limit > used ? limit - used : 0;
}

static size_t most_idle_bytes(const bcj_budget *budget) {
    size_t left_bytes = bcj_budget_left(budget);
    return budget->limit_bytes ? BCJ_MIN(left_bytes, budget->limit_bytes / IDLE_PART_OF_LIMIT) : left_bytes;
}

static bool should_map(const bcj_budget *budget, size_t size_bytes) {
#ifdef __SANITIZE_ADDRESS__
    (void)budget;
    return size_bytes >= 64 * BCJ_MIB; /* the sanitizer watches only malloc's memory */
#else
    return size_bytes >= (budget->pages ? POOLED_BYTES : MAPPED_BYTES);
#endif
}

static void *allocate(bcj_budget *budget, size_t size_bytes, bool zeroed) {
    if (size_bytes > MAX_BYTES) return NULL;
    bool is_mapped = should_map(budget, size_bytes);
    size_t total = sizeof(header) + size_bytes + BCJ_PADDING;
    total = is_mapped ? bcj_pages_round(total) : total + _Alignof(header);
    if (!bcj_budget_charge(budget, total)) return NULL;
    header head = {budget, size_bytes, total, .base = is_mapped ? NULL : malloc(total)};
    if (is_mapped) {
        head.pages = bcj_pages_take(budget->pages, total, zeroed && size_bytes >= FRESH_ZEROS_BYTES);
        bcj_page_pool_trim(budget->pages, bcj_budget_left(budget));
    }
    uint8_t *start = is_mapped ? head.pages.data : head.base;
    if (!start) {
        bcj_budget_refund(budget, total);
        return NULL;
    }
    header *place = (header *)(start + (-(uintptr_t)start & (_Alignof(header) - 1)));
    *place = head;
    if (zeroed && !head.pages.is_zero) memset(place + 1, 0, size_bytes + BCJ_PADDING);
    return place + 1;
}

void *bcj_alloc(bcj_budget *budget, size_t size_bytes) { return allocate(budget, size_bytes, false); }

void *bcj_alloc_zeroed(bcj_budget *budget, size_t n, size_t size_bytes) {
    size_t total;
    return __builtin_mul_overflow(n, size_bytes, &total) ? NULL : allocate(budget, total, true);
}

void *bcj_realloc(bcj_budget *budget, void *memory, size_t size_bytes) {
    void *moved = bcj_alloc(budget, size_bytes);
    if (!moved || !memory) return moved;
    memcpy(moved, memory, BCJ_MIN(size_bytes, ((header *)memory - 1)->size_bytes));
    bcj_free(memory);
    return moved;
}

void bcj_free(void *memory) {
    if (!memory) return;
    header head = ((header *)memory)[-1];
    bcj_budget_refund(head.budget, head.charged_bytes);
    if (head.base) free(head.base);
    else bcj_pages_give_back(head.budget->pages, head.pages, most_idle_bytes(head.budget));
}
