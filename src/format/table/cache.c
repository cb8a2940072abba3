#include "format/table/cache.h"

#include "format/io/threads.h"
#include "format/table/methods.h"
#include "format/table/source.h"

#define SHARE_OF_BUDGET 32
#define MAX_CACHE_BYTES (512 * BCJ_MIB)

static size_t memory_bytes(const bcj_table *table) {
    return table->arena.size_bytes + (table->methods->memory_bytes ? table->methods->memory_bytes(table) : 0);
}

static bcj_table *take(bcj_table_cache *cache, unsigned at) {
    bcj_table *table = cache->tables[at];
    for (cache->n_tables--; at < cache->n_tables; at++) cache->tables[at] = cache->tables[at + 1];
    return table;
}

static bool is_same_spec(const bcj_table_spec *a, const bcj_table_spec *b) {
    bool is_same = !strcmp(a->path, b->path) && !strcmp(a->name, b->name) && a->format == b->format &&
                   a->is_local == b->is_local && a->spark_defaults == b->spark_defaults &&
                   a->settings_hash == b->settings_hash && a->ignores_statistics == b->ignores_statistics &&
                   a->n_options == b->n_options;
    for (uint32_t i = 0; is_same && i < a->n_options; i++)
        is_same = !strcmp(a->options[i].key, b->options[i].key) && !strcmp(a->options[i].value, b->options[i].value);
    return is_same;
}

void bcj_table_cache_keep(bcj_table_cache *cache, bcj_table *table) {
    if (!table->is_shared && !table->info.is_local) { /* the nodes' copies must be compared anew */
        bcj_table_close(table);
        return;
    }
    for (unsigned at = cache->n_tables; at--;)
        if (is_same_spec(&cache->tables[at]->spec, &table->spec)) bcj_table_close(take(cache, at));
    for (uint64_t i = 0; i < table->all.n_files; i++) bcj_descriptor_close(&table->descriptors[i]);
    if (cache->n_tables == BCJ_MAX_CACHED_TABLES) bcj_table_close(take(cache, 0));
    cache->tables[cache->n_tables++] = table;
    size_t limit_bytes = table->arena.budget->limit_bytes, used_bytes = 0;
    size_t room = limit_bytes ? BCJ_MIN(limit_bytes / SHARE_OF_BUDGET, MAX_CACHE_BYTES) : MAX_CACHE_BYTES;
    for (unsigned at = cache->n_tables; at--;) {
        size_t size_bytes = memory_bytes(cache->tables[at]);
        if (used_bytes + size_bytes <= room) used_bytes += size_bytes;
        else bcj_table_close(take(cache, at));
    }
}

void bcj_table_cache_free(bcj_table_cache *cache) {
    while (cache->n_tables) bcj_table_close(take(cache, 0));
    bcj_spools_free(&cache->spools);
}

bool bcj_table_cache_has_whole(const bcj_table_cache *cache, const bcj_table_spec *spec) {
    for (unsigned at = 0; at < cache->n_tables; at++)
        if (is_same_spec(&cache->tables[at]->spec, spec)) return !cache->tables[at]->n_unlisted;
    return false;
}

static bool has_same_paths(const bcj_table *a, const bcj_table *b) {
    bool is_same = a->all.n_files == b->all.n_files && a->is_shared == b->is_shared;
    for (uint64_t i = 0; is_same && i < a->all.n_files; i++) {
        const bcj_table_file *left = &a->all.files[i], *right = &b->all.files[i];
        is_same = left->node == right->node && !right->input.location && !strcmp(left->input.path, right->input.path);
    }
    return is_same;
}

/* Every `step`th of this node's files. */
typedef struct {
    const bcj_table *table;
    uint64_t first, step;
} share;

static bcj_status check_version(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread;
    const share *mine = context;
    const bcj_table_file *file = &mine->table->all.files[mine->table->first_file + mine->first + task * mine->step];
    return !file->is_inspected || bcj_input_is_unchanged(&file->input) ? BCJ_OK : bcj_fail(err, "a file has changed");
}

static bool is_current(const bcj_table *cached, const bcj_table *listed, const bcj_team *team) {
    if (!cached || !has_same_paths(cached, listed)) return false;
    share mine = {cached, listed->is_shared ? team->rank : team->rank_on_node,
                  listed->is_shared ? team->n_ranks : team->n_ranks_on_node};
    size_t n_tasks = (cached->n_files + mine.step - 1 - mine.first) / mine.step;
    bcj_error ignored;
    return bcj_io_for_each(team, n_tasks, check_version, &mine, &ignored) == BCJ_OK;
}

bcj_status bcj_table_cache_reuse(bcj_table_cache *cache, const bcj_team *team, bcj_table **table, bcj_table **stale,
                                 bcj_error *err) {
    unsigned at = 0;
    while (at < cache->n_tables && !is_same_spec(&cache->tables[at]->spec, &(*table)->spec)) at++;
    *stale = at < cache->n_tables ? take(cache, at) : NULL;
    /* Ranks drop tables as their own memory requires, so they may have kept different states of one. */
    uint64_t mine = is_current(*stale, *table, team) ? (*stale)->info.fingerprint | 1 : 0;
    bcj_arena arena = {.budget = team->budget};
    const bcj_bytes *all;
    bcj_status st = team->share(team, BCJ_OK, (bcj_bytes){(const uint8_t *)&mine, sizeof mine}, &arena, &all, err);
    bool is_agreed = st == BCJ_OK && mine;
    for (unsigned rank = 0; is_agreed && rank < team->n_ranks; rank++) is_agreed = bcj_load64(all[rank].data) == mine;
    bcj_arena_free(&arena);
    if (is_agreed) {
        bcj_table_close(*table);
        *table = *stale;
        *stale = NULL;
    }
    return st;
}
