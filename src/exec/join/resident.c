#include "exec/join/resident.h"

#include "exec/dataset_internal.h"

/* Each relation may hold a file descriptor. */
#define MAX_CACHED_RELATIONS 32
#define IDLE_PART_OF_MEMORY 16

static bcj_status open_copies(bcj_resident *resident, const bcj_join_run *join, bcj_error *err) {
    unsigned n_copies = bcj_image_n_copies(resident->image);
    resident->relations = BCJ_ARENA_NEW(&resident->arena, bcj_relation *, n_copies);
    if (join->signature)
        resident->signature = bcj_arena_copy(&resident->arena, join->signature, strlen(join->signature));
    if (!resident->relations || (join->signature && !resident->signature)) return bcj_fail_memory(err);
    for (unsigned c = 0; c < n_copies; c++)
        BCJ_TRY(bcj_relation_open(bcj_image_copy(resident->image, c).data, true, resident->arena.budget,
                                  &resident->relations[c], err));
    return BCJ_OK;
}

bcj_status bcj_resident_new(const bcj_join_run *join, bcj_image *image, bcj_resident **out, bcj_error *err) {
    bcj_budget *budget = join->query->team->budget;
    bcj_resident *resident = *out = BCJ_NEW(budget, bcj_resident, 1);
    if (!resident) {
        bcj_image_free(image);
        return bcj_fail_memory(err);
    }
    *resident = (bcj_resident){
        .arena.budget = budget, .image = image, .has_null_key = join->has_null_key, .key_sample = join->key_sample};
    return open_copies(resident, join, err);
}

void bcj_resident_free(bcj_resident *resident) {
    if (!resident) return;
    for (unsigned c = 0; resident->relations && c < bcj_image_n_copies(resident->image); c++)
        bcj_relation_close(resident->relations[c]);

    bcj_image_free(resident->image);
    bcj_arena_free(&resident->arena);
    bcj_free(resident);
}

static void enlist(bcj_resident *resident) {
    resident->next = resident->cache->first;
    resident->cache->first = resident;
    resident->cache->size_bytes += resident->stats.relation_bytes;
}

static bcj_resident *delist(bcj_resident *resident) {
    bcj_resident **link = &resident->cache->first;
    while (*link != resident) link = &(*link)->next;
    *link = resident->next;
    resident->cache->size_bytes -= resident->stats.relation_bytes;
    return resident;
}

void bcj_resident_touch(bcj_resident *resident) { enlist(delist(resident)); }

static void free_relations_of(void *cache, const bcj_dataset *dataset) {
    for (bcj_resident *resident = ((bcj_relation_cache *)cache)->first, *next; resident; resident = next) {
        next = resident->next;
        if (resident->dataset == dataset) bcj_resident_free(delist(resident));
    }
}

static bcj_dataset *dataset_of(const bcj_join_run *join) { return join->signature ? join->node->join.cache : NULL; }

static bcj_relation_cache *cache_of(const bcj_join_run *join) {
    return dataset_of(join) ? join->query->engine->relation_cache : &join->query->relations;
}

void bcj_resident_register(const bcj_join_run *join, bcj_resident *resident) {
    resident->cache = cache_of(join);
    resident->dataset = dataset_of(join);
    if (resident->dataset) {
        *bcj_dataset_attachment(dataset_of(join)) = (bcj_attachment){resident->cache, free_relations_of};
        size_t n = 0;
        for (const bcj_resident *other = resident->cache->first; other; other = other->next) n++;
        if (n >= MAX_CACHED_RELATIONS) bcj_residents_evict_one(join->query);
    }
    enlist(resident);
}

bcj_resident *bcj_resident_find(const bcj_join_run *join) {
    for (bcj_resident *resident = cache_of(join)->first; resident && join->signature; resident = resident->next)
        if (resident->dataset == dataset_of(join) && resident->signature &&
            strcmp(resident->signature, join->signature) == 0)
            return resident;
    return NULL;
}

/* By a join that has yet to run. A relation's signature begins with the plan's. */
static bool may_be_wanted(const bcj_query_state *query, const bcj_node *node, const char *signature) {
    const char *planned =
        node->kind == BCJ_NODE_JOIN && !bcj_query_stats_of(query, node)->join.ran ? node->join.signature : NULL;
    if (planned && signature && strncmp(planned, signature, strlen(planned)) == 0) return true;
    for (uint32_t c = 0; c < node->n_children; c++)
        if (may_be_wanted(query, node->children[c], signature)) return true;
    return false;
}

static bool evict(const bcj_query_state *query, bool spares_wanted) {
    bcj_resident *oldest = NULL;
    for (bcj_resident *resident = query->engine->relation_cache->first; resident; resident = resident->next)
        if (!resident->n_users && !(spares_wanted && may_be_wanted(query, query->plan->root, resident->signature)))
            oldest = resident;
    if (oldest) bcj_resident_free(delist(oldest));
    return oldest;
}

bool bcj_residents_evict_one(const bcj_query_state *query) { return evict(query, true) || evict(query, false); }

void bcj_residents_begin_query(const bcj_query_state *query) {
    size_t most_bytes = bcj_cluster_node_memory(query->cluster) / IDLE_PART_OF_MEMORY;
    while (query->engine->relation_cache->size_bytes > most_bytes && evict(query, true)) continue;
}

void bcj_residents_sweep(bcj_query_state *query, bool all) {
    for (bcj_resident *resident = query->relations.first, *next; resident; resident = next) {
        next = resident->next;
        if (all || (!resident->n_users && !may_be_wanted(query, query->plan->root, resident->signature)))
            bcj_resident_free(delist(resident));
    }
}
