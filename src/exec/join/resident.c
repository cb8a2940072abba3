#include "exec/join/resident.h"

#include "exec/dataset_internal.h"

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
    if (resident->counted_in) *resident->counted_in -= resident->stats.relation_bytes;
    bcj_image_free(resident->image);
    bcj_arena_free(&resident->arena);
    bcj_free(resident);
}

static void free_list(void *first) {
    for (bcj_resident *resident = first, *next; resident; resident = next) {
        next = resident->next;
        bcj_resident_free(resident);
    }
}

static bcj_attachment *cache_of(const bcj_join_run *join) {
    return join->node->join.cache && join->signature ? bcj_dataset_attachment(join->node->join.cache) : NULL;
}

void bcj_resident_register(const bcj_join_run *join, bcj_resident *resident) {
    bcj_query_state *query = join->query;
    bcj_attachment *cache = cache_of(join);
    resident->next = cache ? cache->data : query->resident;
    if (cache) *cache = (bcj_attachment){resident, free_list};
    else query->resident = resident;
    resident->counted_in = cache ? query->engine->cached_relation_bytes : &query->resident_bytes;
    *resident->counted_in += resident->stats.relation_bytes;
}

bcj_resident *bcj_resident_find(const bcj_join_run *join) {
    const bcj_attachment *cache = cache_of(join);
    for (bcj_resident *resident = cache ? cache->data : join->query->resident; resident; resident = resident->next)
        if (join->signature && resident->signature && strcmp(resident->signature, join->signature) == 0)
            return resident;
    return NULL;
}

/* A relation's signature begins with the plan's. */
static bool may_be_wanted(const bcj_node *node, const char *signature) {
    const char *planned = node->kind == BCJ_NODE_JOIN && !node->join.stats->ran ? node->join.signature : NULL;
    if (planned && strncmp(planned, signature, strlen(planned)) == 0) return true;
    for (uint32_t c = 0; c < node->n_children; c++)
        if (may_be_wanted(node->children[c], signature)) return true;
    return false;
}

void bcj_residents_sweep(bcj_query_state *query, bool all) {
    for (bcj_resident **link = &query->resident, *resident; (resident = *link);) {
        if (!all &&
            (resident->n_users || (resident->signature && may_be_wanted(query->plan->root, resident->signature))))
            link = &resident->next;
        else {
            *link = resident->next;
            bcj_resident_free(resident);
        }
    }
}
