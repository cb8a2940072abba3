#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

/* From here up memory is mapped, so that freeing it returns it to the system and the budget stays true. */
#define MAPPED_BYTES BCJ_MIB
#define PAGE_BYTES (4 * BCJ_KIB)
#define MAX_BYTES (SIZE_MAX / 4)

/* Lies just before the memory that the caller sees. */
typedef struct {
    _Alignas(64) bcj_budget *budget;
    size_t size_bytes, charged_bytes;
    void *base;
    bool is_mapped;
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

static void *map(size_t size_bytes) {
    size_t slack = size_bytes >= BCJ_HUGE_PAGE ? BCJ_HUGE_PAGE : 0;
    uint8_t *base = mmap(NULL, size_bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) return NULL;
    if (!slack) return base;
    size_t lead = -(uintptr_t)base & (BCJ_HUGE_PAGE - 1);
    if (lead) munmap(base, lead);
    munmap(base + lead + size_bytes, slack - lead);
    madvise(base + lead, size_bytes, MADV_HUGEPAGE);
    return base + lead;
}

static bool should_map(size_t size_bytes) {
#ifdef __SANITIZE_ADDRESS__
    return size_bytes >= 64 * BCJ_MIB; /* the sanitizer watches only malloc's memory */
#else
    return size_bytes >= MAPPED_BYTES;
#endif
}

void *bcj_alloc(bcj_budget *budget, size_t size_bytes) {
    if (size_bytes > MAX_BYTES) return NULL;
    bool is_mapped = should_map(size_bytes);
    size_t total = sizeof(header) + size_bytes + BCJ_PADDING;
    total = is_mapped ? bcj_align_up(total, PAGE_BYTES) : total + _Alignof(header);
    if (!bcj_budget_charge(budget, total)) return NULL;
    uint8_t *base = is_mapped ? map(total) : malloc(total);
    if (!base) {
        bcj_budget_refund(budget, total);
        return NULL;
    }
    header *head = (header *)(base + (-(uintptr_t)base & (_Alignof(header) - 1)));
    *head = (header){budget, size_bytes, total, base, is_mapped};
    return head + 1;
}

void *bcj_alloc_zeroed(bcj_budget *budget, size_t n, size_t size_bytes) {
    size_t total;
    if (__builtin_mul_overflow(n, size_bytes, &total)) return NULL;
    void *memory = bcj_alloc(budget, total);
    if (memory && !should_map(total)) memset(memory, 0, total + BCJ_PADDING);
    return memory;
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
    if (head.is_mapped) munmap(head.base, head.charged_bytes);
    else free(head.base);
    bcj_budget_refund(head.budget, head.charged_bytes);
}
