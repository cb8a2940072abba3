#include "expr/memo.h"

#include "base/hash.h"

#define N_BUCKETS 8192
#define MAX_BYTES (32 * BCJ_MIB)
#define BUDGET_SHARE 256 /* each thread has its own */

typedef struct bcj_memo_entry {
    struct bcj_memo_entry *next;
    uint64_t hash;
    void *item;
    size_t size;
    char text[];
} entry;

void **bcj_memo_find(bcj_memo *memo, bcj_string text, size_t item_bytes, bcj_arena *arena) {
    if (!memo->buckets) memo->buckets = BCJ_ARENA_NEW(arena, entry *, N_BUCKETS);
    uint64_t hash = bcj_hash_bytes(text.data, text.size);
    entry **link = &memo->buckets[hash % N_BUCKETS];
    for (; *link; link = &(*link)->next)
        if ((*link)->hash == hash && bcj_string_equal((bcj_string){(*link)->text, (*link)->size}, text))
            return &(*link)->item;
    size_t size_bytes = memo->size_bytes + sizeof(entry) + text.size + item_bytes;
    if (size_bytes > BCJ_MIN(bcj_budget_left(arena->budget) / BUDGET_SHARE, MAX_BYTES)) return NULL;
    memo->size_bytes = size_bytes;
    entry *added = *link = bcj_arena_alloc(arena, sizeof *added + text.size);
    *added = (entry){.hash = hash, .size = text.size};
    memcpy(added->text, text.data, text.size);
    return &added->item;
}

void bcj_memo_release(const bcj_memo *memo, void (*release)(void *item)) {
    for (size_t i = 0; memo->buckets && i < N_BUCKETS; i++)
        for (const entry *at = memo->buckets[i]; at; at = at->next)
            if (at->item) release(at->item);
}
