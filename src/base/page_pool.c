#include "base/page_pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/idle_runs.h"
#include "base/memory.h"

#define N_HOMES 16
/* Before mapping this much, the pool lets go of as much that is idle, so that it adds little to the peak. */
#define LARGE_BYTES (4 * BCJ_HUGE_PAGE)

/* Addresses are mapped ahead, by this part of what has been: every change to the mappings makes the process's other
 * threads wait in their page faults. */
#define PART_MAPPED_AHEAD 8
#define MAX_BYTES_AHEAD (256 * BCJ_MIB)

typedef struct {
    pthread_mutex_t lock;
    bcj_idle_runs runs;
    _Atomic size_t mapped_bytes;
    pthread_mutex_t fresh_lock;
    bcj_idle_run fresh; /* never touched, so it takes no memory */
} node_pages;

struct bcj_page_pool {
    _Atomic size_t idle_bytes;
    node_pages homes[N_HOMES];
};

size_t bcj_pages_round(size_t size_bytes) { return bcj_align_up(size_bytes, (size_t)sysconf(_SC_PAGESIZE)); }

bcj_page_pool *bcj_page_pool_new(void) {
    bcj_page_pool *pool = calloc(1, sizeof *pool); /* most of it is never touched */
    for (size_t i = 0; pool && i < N_HOMES; i++) {
        pthread_mutex_init(&pool->homes[i].lock, NULL);
        pthread_mutex_init(&pool->homes[i].fresh_lock, NULL);
    }
    return pool;
}

static void unmap(node_pages *node, bcj_idle_run run) {
    if (run.size_bytes) munmap(run.data, run.size_bytes);
    node->mapped_bytes -= run.size_bytes;
}

void bcj_page_pool_free(bcj_page_pool *pool) {
    bcj_page_pool_trim(pool, 0);
    for (size_t i = 0; pool && i < N_HOMES; i++) unmap(&pool->homes[i], pool->homes[i].fresh);
    free(pool);
}

static uint8_t *map(size_t size_bytes) {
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

/* Whole huge pages. */
static uint8_t *take_fresh(node_pages *node, size_t size_bytes) {
    pthread_mutex_lock(&node->fresh_lock);
    if (node->fresh.size_bytes < size_bytes) {
        unmap(node, node->fresh);
        size_t ahead_bytes = BCJ_MIN(node->mapped_bytes / PART_MAPPED_AHEAD, MAX_BYTES_AHEAD) & -BCJ_HUGE_PAGE;
        uint8_t *mapped = map(size_bytes + ahead_bytes);
        node->fresh = (bcj_idle_run){mapped, mapped ? size_bytes + ahead_bytes : 0};
        node->mapped_bytes += node->fresh.size_bytes;
    }
    uint8_t *data = node->fresh.data;
    if (data) node->fresh = (bcj_idle_run){data + size_bytes, node->fresh.size_bytes - size_bytes};
    pthread_mutex_unlock(&node->fresh_lock);
    return data;
}

static bcj_idle_run take_idle(bcj_page_pool *pool, node_pages *node, size_t least_bytes, size_t most_bytes) {
    pthread_mutex_lock(&node->lock);
    bcj_idle_run taken = bcj_idle_runs_take(&node->runs, least_bytes, most_bytes);
    pool->idle_bytes -= taken.size_bytes;
    pthread_mutex_unlock(&node->lock);
    return taken;
}

static void add_idle(bcj_page_pool *pool, node_pages *node, bcj_idle_run added) {
    pthread_mutex_lock(&node->lock);
    bool has_room = bcj_idle_runs_add(&node->runs, added);
    if (has_room) pool->idle_bytes += added.size_bytes;
    pthread_mutex_unlock(&node->lock);
    if (!has_room) unmap(node, added);
}

/* Large runs go first: unmapping a small one would break up the huge page that it lies in. */
void bcj_page_pool_trim(bcj_page_pool *pool, size_t most_idle_bytes) {
    for (size_t i = 0; pool && i < 2 * (size_t)N_HOMES;) {
        size_t idle_bytes = pool->idle_bytes;
        if (idle_bytes <= most_idle_bytes) return;
        bcj_idle_run taken = take_idle(pool, &pool->homes[i % N_HOMES], i < N_HOMES ? BCJ_HUGE_PAGE : 1,
                                       bcj_align_up(idle_bytes - most_idle_bytes, BCJ_HUGE_PAGE));
        if (taken.data) unmap(&pool->homes[i % N_HOMES], taken);
        else i++;
    }
}

bcj_pages bcj_pages_take(bcj_page_pool *pool, size_t size_bytes, bool wants_fresh) {
    bcj_pages pages = {.size_bytes = size_bytes = bcj_pages_round(size_bytes), .is_zero = true};
    if (!pool) {
        pages.data = map(size_bytes);
        return pages;
    }
    syscall(SYS_getcpu, NULL, &pages.home, NULL);
    node_pages *node = &pool->homes[pages.home % N_HOMES];
    if (!wants_fresh && (pages.data = take_idle(pool, node, size_bytes, size_bytes).data)) {
        pages.is_zero = false;
        return pages;
    }
    size_t idle_bytes = pool->idle_bytes, mapped_bytes = bcj_align_up(size_bytes, BCJ_HUGE_PAGE);
    if (size_bytes >= LARGE_BYTES) bcj_page_pool_trim(pool, idle_bytes - BCJ_MIN(idle_bytes, size_bytes));
    if (!(pages.data = take_fresh(node, mapped_bytes))) bcj_page_pool_trim(pool, 0);
    else if (mapped_bytes > size_bytes) {
        /* Threads that touch a new huge page together would each have the kernel clear one. */
        *(volatile uint8_t *)(pages.data + size_bytes) = 0;
        add_idle(pool, node, (bcj_idle_run){pages.data + size_bytes, mapped_bytes - size_bytes});
    }
    return pages;
}

void bcj_pages_give_back(bcj_page_pool *pool, bcj_pages pages, size_t most_idle_bytes) {
    if (!pool) {
        munmap(pages.data, pages.size_bytes);
        return;
    }
    node_pages *node = &pool->homes[pages.home % N_HOMES];
    bcj_idle_run run = {pages.data, pages.size_bytes};
    if (run.size_bytes > most_idle_bytes) unmap(node, run);
    else add_idle(pool, node, run);
    bcj_page_pool_trim(pool, most_idle_bytes);
}
