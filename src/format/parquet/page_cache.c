#include "format/parquet/page_cache.h"

#include <pthread.h>

#define HUGE_PAGE_BYTES (4 * BCJ_MIB)
#define LARGE_PAGE_BYTES (128 * BCJ_KIB)
/* A page that may not be needed yet takes at most this share of the free memory. */
#define BUDGET_SHARE 4

struct bcj_cached_page {
    bcj_page_cache *cache;
    bcj_cached_page *next;
    uint64_t footer_id, offset;
    unsigned n_holders;
    enum { LOADING, LOADED, FAILED } state;
    bcj_buffer memory;
    bcj_cursor body;
};

struct bcj_page_cache {
    pthread_mutex_t lock; /* over the list, and each page's holders and state */
    pthread_cond_t has_loaded;
    bcj_cached_page *pages;
};

bcj_page_cache *bcj_page_cache_new(bcj_arena *arena) {
    bcj_page_cache *cache = BCJ_ARENA_NEW(arena, bcj_page_cache, 1);
    *cache = (bcj_page_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .has_loaded = PTHREAD_COND_INITIALIZER};
    return cache;
}

void bcj_page_cache_release(bcj_cached_page *page) {
    if (!page) return;
    bcj_page_cache *cache = page->cache;
    pthread_mutex_lock(&cache->lock);
    bool is_last = --page->n_holders == 0;
    bcj_cached_page **link = &cache->pages;
    while (*link != page) link = &(*link)->next;
    if (is_last) *link = page->next;
    pthread_mutex_unlock(&cache->lock);
    if (!is_last) return;
    bcj_buffer_free(&page->memory);
    bcj_free(page);
}

static bcj_cached_page *held_at(const bcj_buffer *held, size_t i) {
    return i < held->size / sizeof(void *) ? ((bcj_cached_page **)held->data)[i] : NULL;
}

void bcj_page_cache_release_all(bcj_buffer *held) {
    for (size_t i = 0; held_at(held, i); i++) bcj_page_cache_release(held_at(held, i));
    bcj_buffer_free(held);
}

/* Loads the page unless another thread has begun to. NULL if it is too large for the memory that is left. */
static bcj_cached_page *hold_page(bcj_parquet_pages *pages, const bcj_parquet_page *page,
                                  const bcj_parquet_leaf *leaf) {
    const bcj_parquet_request *request = pages->source->divided;
    bcj_page_cache *cache = request->page_cache;
    bcj_budget *budget = pages->window.budget;
    pthread_mutex_lock(&cache->lock);
    bcj_cached_page *found = cache->pages;
    while (found && (found->footer_id != request->footer->id || found->offset != page->body.offset))
        found = found->next;
    bool is_mine = !found && page->raw_bytes <= bcj_budget_left(budget) / BUDGET_SHARE &&
                   (found = BCJ_NEW(budget, bcj_cached_page, 1));
    if (is_mine) {
        *found =
            (bcj_cached_page){cache, cache->pages, request->footer->id, page->body.offset, .memory.budget = budget};
        cache->pages = found;
    }
    if (found) found->n_holders++;
    pthread_mutex_unlock(&cache->lock);
    if (!is_mine) return found;
    bcj_error err;
    bcj_status st = bcj_parquet_page_load(pages, page, leaf, &found->memory, &found->body, &err);
    if (st != BCJ_OK) bcj_buffer_free(&found->memory);
    bcj_buffer_free(&pages->source->staging); /* the thread's own pages need less */
    pthread_mutex_lock(&cache->lock);
    found->state = st == BCJ_OK ? LOADED : FAILED;
    pthread_cond_broadcast(&cache->has_loaded);
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static void reserve_page(bcj_parquet_pages *pages, const bcj_parquet_page *page, const bcj_parquet_leaf *leaf) {
    bcj_buffer *held = &pages->source->held;
    bcj_cached_page *found = bcj_buffer_reserve(held, sizeof(void *)) ? hold_page(pages, page, leaf) : NULL;
    if (found) bcj_buffer_add(held, (const void *)&found, sizeof(void *));
}

/* A chunk's data pages are alike, so a small one ends the search. */
static void reserve_chunk(const bcj_parquet_request *request, bcj_parquet_pages *pages, uint32_t leaf) {
    const bcj_parquet_chunk *chunk = &request->footer->groups[request->slice.row_group].chunks[leaf];
    if (chunk->refusal || chunk->raw_bytes < HUGE_PAGE_BYTES) return;
    bcj_parquet_pages_start(pages, chunk);
    uint64_t offset = chunk->pages.offset, row = 0, slice_end = request->slice.first_row + request->slice.n_rows;
    bcj_parquet_page page;
    bcj_error err;
    for (bool is_last = false; !is_last && bcj_parquet_page_header(pages, offset, &page, &err) == BCJ_OK;) {
        bool is_huge = page.raw_bytes >= HUGE_PAGE_BYTES, has_data = bcj_page_has_data(&page);
        is_last = row >= slice_end || (has_data && !is_huge);
        row += has_data ? page.n_values : 0;
        if (is_huge && (!has_data || row > request->slice.first_row))
            reserve_page(pages, &page, &request->footer->tree.leaves[leaf]);
        offset = page.body.offset + page.body.size;
    }
}

void bcj_page_cache_reserve(bcj_parquet_source *source, const bcj_parquet_request *request) {
    bcj_buffer earlier = source->held;
    source->held = (bcj_buffer){.budget = earlier.budget};
    bcj_parquet_pages pages = {.source = source, .window.budget = earlier.budget};
    bool is_divided = request->slice.n_rows < request->footer->groups[request->slice.row_group].n_rows;
    source->divided = request->page_cache && is_divided ? request : NULL;
    for (uint32_t i = 0; source->divided && i < request->scan.n_columns; i++) {
        if (request->scan.columns[i] == BCJ_PARQUET_ABSENT) continue;
        const bcj_parquet_node *node = &request->footer->tree.columns[request->scan.columns[i]];
        if (!node->refusal && !bcj_type_is_nested(node->type) && bcj_parquet_uses_leaf(request, i, node->first_leaf))
            reserve_chunk(request, &pages, node->first_leaf);
    }
    bcj_buffer_free(&pages.window);
    bcj_page_cache_release_all(&earlier);
}

/* Lets go of a page that could not be loaded. */
static bcj_cached_page *await_page(bcj_cached_page *page) {
    if (!page) return NULL;
    pthread_mutex_lock(&page->cache->lock);
    while (page->state == LOADING) pthread_cond_wait(&page->cache->has_loaded, &page->cache->lock);
    pthread_mutex_unlock(&page->cache->lock);
    if (page->state == LOADED) return page;
    bcj_page_cache_release(page);
    return NULL;
}

static bool is_worth_sharing(const bcj_parquet_request *divided, const bcj_parquet_page *page,
                             const bcj_parquet_leaf *leaf) {
    if (!divided || page->raw_bytes < LARGE_PAGE_BYTES) return false;
    return page->kind == BCJ_PAGE_DICTIONARY || page->raw_bytes >= HUGE_PAGE_BYTES ||
           (!leaf->max_repetition && page->n_values > divided->slice.n_rows);
}

bcj_status bcj_page_cache_load(bcj_parquet_pages *pages, const bcj_parquet_page *page, const bcj_parquet_leaf *leaf,
                               bcj_buffer *into, bcj_cached_page **share, bcj_cursor *out, bcj_error *err) {
    bcj_page_cache_release(*share);
    *share = is_worth_sharing(pages->source->divided, page, leaf) ? await_page(hold_page(pages, page, leaf)) : NULL;
    if (!*share) return bcj_parquet_page_load(pages, page, leaf, into, out, err);
    *out = (*share)->body;
    return BCJ_OK;
}
