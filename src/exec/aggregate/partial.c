/* A table that outgrows its memory, or the cache with no end of new groups in sight, is drained, and rows bypass a
 * table that does not reduce them. Each grouping set has a table of its own, which is fed not with the input but with
 * what leaves the table of a finer set. Until they are handed on, strings among the keys are the numbers of a coder. */
#include "exec/aggregate/partial.h"

#include <math.h>

#include "base/hash.h"
#include "exec/aggregate/code_map.h"
#include "exec/aggregate/coder.h"
#include "exec/aggregate/table.h"

#define FIRST_REVIEW_GROUPS 16384
#define MAX_GROUPS (2 << 20)
#define MAX_CODER_BYTES (256 * BCJ_MIB)
#define CACHED_VALUE_BYTES (2 * BCJ_MIB) /* long lists gain nothing by staying, and leave while they are in cache */
#define LONG_LIST_BYTES 384
#define SATURATING 1.015 /* the rise in rows per group, as the groups double, that shows them running out */
#define POOR_REDUCTION 1.5
#define ROWS_PER_GROUP_THAT_PAY 4
#define BYPASS_FACTOR 64              /* the rows that bypass a table, for each that it failed to reduce */
#define MIN_KEPT_BYTES (64 * BCJ_KIB) /* with less for each set, a table lasts for one batch */
#define MAX_ROLLUP_DEPTH 16
#define FEW_SETS 16
#define STRETCH_BITS 18
#define NO_SET UINT32_MAX

typedef struct {
    bcj_exprs keys;
    const uint32_t *key_columns;
    uint32_t first_child, next_sibling, depth;
} key_set;

typedef struct {
    _Alignas(64) bcj_group_table *table;
    uint64_t n_rows; /* in the table */
    uint64_t n_to_bypass, n_handed_on;
    uint32_t reviewed_groups;
    double reviewed_reduction;
    bcj_code_map groups_by_codes;
} grouper;

struct bcj_partial_grouping {
    const bcj_query_state *query;
    const bcj_aggregation *spec;
    bcj_partial_outlet outlet;
    void *context;
    bcj_glossary *glossary;
    double rows_per_thread;
    size_t table_bytes, array_bytes;
    bool has_hashes, keeps_values;
    uint32_t n_sets, first_root;
    uint32_t first_partial; /* among a partial row's columns */
    key_set *sets;
    grouper *groupers;      /* thread by thread, one for each set */
    bcj_key_coder **coders; /* by thread */
};

bool bcj_partial_rows_have_hashes(const bcj_aggregation *spec) {
    for (uint32_t k = 0; k < spec->keys.n; k++)
        if (bcj_type_layout(spec->keys.items[k]->type) == BCJ_LAYOUT_BYTES) return true;
    return false;
}

static bool list_keys(const bcj_aggregation *spec, uint32_t number, bcj_arena *arena, key_set *set) {
    const bcj_expr **keys = BCJ_ARENA_NEW(arena, const bcj_expr *, spec->keys.n);
    uint32_t *columns = BCJ_ARENA_NEW(arena, uint32_t, spec->keys.n), n = 0;
    if (!keys || !columns) return false;
    for (uint32_t k = 0; k < spec->keys.n; k++) {
        if (!bcj_set_has_key(&spec->sets, number, k)) continue;
        keys[n] = spec->keys.items[k];
        columns[n++] = k;
    }
    *set = (key_set){{n, keys}, columns, NO_SET, .next_sibling = NO_SET};
    return true;
}

/* Of those that have been placed, the set with the fewest keys that has all of this one's. */
static uint32_t find_parent(const bcj_partial_grouping *all, uint32_t child) {
    const key_set *set = &all->sets[child];
    uint32_t parent = NO_SET;
    for (uint32_t s = 0; s < all->n_sets; s++) {
        const key_set *other = &all->sets[s];
        bool is_better = other->depth && other->depth < MAX_ROLLUP_DEPTH &&
                         (parent == NO_SET || other->keys.n < all->sets[parent].keys.n);
        for (uint32_t k = 0; is_better && k < set->keys.n; k++)
            is_better = bcj_set_has_key(&all->spec->sets, s, set->key_columns[k]);
        if (is_better) parent = s;
    }
    return parent;
}

/* Values that are all kept get no fewer by being grouped, and rolling up would mix their order. */
static void link_sets(bcj_partial_grouping *all) {
    for (uint32_t a = 0; a < all->spec->n_aggregates; a++)
        all->keeps_values |= bcj_aggregate_is_holistic(all->spec->aggregates[a].kind);
    for (uint32_t n_keys = all->spec->keys.n + 1; n_keys-- > 0;)
        for (uint32_t s = 0; s < all->n_sets; s++) {
            if (all->sets[s].keys.n != n_keys) continue;
            uint32_t parent = all->keeps_values ? NO_SET : find_parent(all, s);
            uint32_t *first = parent == NO_SET ? &all->first_root : &all->sets[parent].first_child;
            all->sets[s].depth = parent == NO_SET ? 1 : all->sets[parent].depth + 1;
            all->sets[s].next_sibling = *first;
            *first = s;
        }
}

bcj_partial_grouping *bcj_partial_grouping_new(const bcj_query_state *query, const bcj_node *node,
                                               bcj_partial_outlet outlet, void *context, bcj_arena *arena) {
    const bcj_aggregation *spec = &node->aggregate;
    uint32_t n_sets = BCJ_MAX(spec->sets.n, 1);
    size_t memory_bytes = bcj_query_thread_memory(query) / n_sets;
    bcj_partial_grouping *all = BCJ_ARENA_NEW(arena, bcj_partial_grouping, 1);
    if (!all) return NULL;
    *all = (bcj_partial_grouping){query,
                                  spec,
                                  outlet,
                                  context,
                                  .rows_per_thread =
                                      node->children[0]->estimated_rows / bcj_cluster_total_threads(query->cluster),
                                  .table_bytes = memory_bytes / 4,
                                  .array_bytes = bcj_query_uses(query, BCJ_FAST_DIRECT_GROUPS) ? memory_bytes / 8 : 0,
                                  .has_hashes = bcj_partial_rows_have_hashes(spec),
                                  .n_sets = n_sets,
                                  .first_root = NO_SET,
                                  .first_partial = spec->keys.n + (spec->sets.n > 0),
                                  .sets = BCJ_ARENA_NEW(arena, key_set, n_sets),
                                  .groupers = BCJ_ARENA_NEW(arena, grouper, (size_t)n_sets * query->n_threads),
                                  .coders = BCJ_ARENA_NEW(arena, bcj_key_coder *, query->n_threads)};
    if (!all->sets || !all->groupers || !all->coders) return NULL;
    for (uint32_t s = 0; s < n_sets; s++)
        if (!list_keys(spec, s, arena, &all->sets[s])) return NULL;
    link_sets(all);
    return all;
}

static void free_grouper(grouper *self) {
    bcj_group_table_free(self->table);
    bcj_buffer_free(&self->groups_by_codes.numbers);
    self->table = NULL;
}

void bcj_partial_grouping_close(bcj_partial_grouping *all) {
    for (size_t g = 0; all && g < (size_t)all->n_sets * all->query->n_threads; g++) free_grouper(&all->groupers[g]);
    for (unsigned t = 0; all && t < all->query->n_threads; t++) bcj_key_coder_free(all->coders[t]);
}

void bcj_partial_grouping_use_glossary(bcj_partial_grouping *all, bcj_glossary *glossary) { all->glossary = glossary; }

void bcj_partial_grouping_measure(const bcj_partial_grouping *all, uint64_t *n_groups, uint64_t *size_bytes) {
    for (size_t g = 0; g < (size_t)all->n_sets * all->query->n_threads; g++) {
        const bcj_group_table *table = all->groupers[g].table;
        *n_groups += table ? table->n_groups : 0;
        *size_bytes += table ? bcj_group_table_size_bytes(table) : 0;
    }
    for (unsigned t = 0; t < all->query->n_threads; t++)
        *size_bytes += all->coders[t] ? bcj_key_coder_size_bytes(all->coders[t]) : 0;
}

/* A worker, and one set of one thread's groupers. */
typedef struct {
    const bcj_partial_grouping *all;
    bcj_worker worker;
    bcj_key_coder *coder;
    grouper *groupers;
    uint32_t set;
} place;

static place first_root(const bcj_partial_grouping *all, unsigned thread, bcj_worker worker) {
    return (place){all, worker, all->coders[thread], &all->groupers[(size_t)thread * all->n_sets], all->first_root};
}

static place first_child(place at) {
    at.set = at.all->sets[at.set].first_child;
    return at;
}

static grouper *grouper_at(place at) { return &at.groupers[at.set]; }

static bcj_group_table *table_at(place at) {
    grouper *self = grouper_at(at);
    if (self->table) return self->table;
    self->groups_by_codes.numbers.budget = at.all->query->team->budget;
    self->table =
        bcj_group_table_new(at.all->query, at.all->spec, at.all->sets[at.set].keys, true, at.all->array_bytes);
    return self->table;
}

/* Whether the groups so far are no more than rows spread evenly over as many groups as a table pays for would make. */
static bool has_few_enough_groups(const bcj_partial_grouping *all, const grouper *self) {
    double most = BCJ_MIN(all->rows_per_thread / ROWS_PER_GROUP_THAT_PAY + 1, MAX_GROUPS);
    return self->table->n_groups <= -most * expm1(-(double)self->n_rows / most);
}

static bool should_drain(const bcj_partial_grouping *all, grouper *self) {
    const bcj_group_table *table = self->table;
    size_t size_bytes = bcj_group_table_size_bytes(table);
    if (table->n_groups > MAX_GROUPS || size_bytes > all->table_bytes) return true;
    if (all->keeps_values && size_bytes > CACHED_VALUE_BYTES && size_bytes / table->n_groups > LONG_LIST_BYTES)
        return true;
    if (table->n_groups < BCJ_MAX(2 * self->reviewed_groups, FIRST_REVIEW_GROUPS)) return false;
    double reduction = (double)self->n_rows / table->n_groups;
    bool is_saturating = reduction > SATURATING * self->reviewed_reduction;
    self->reviewed_groups = table->n_groups;
    self->reviewed_reduction = reduction;
    return !is_saturating && !has_few_enough_groups(all, self);
}

static bcj_status add_to_sets(place at, const bcj_batch *rows, bcj_arena *scratch, bcj_error *err);

/* Neighbouring keys get one hash, so that they stay together and in order on their way to be merged. */
BCJ_CLONES static void hash_stretches(const bcj_vector *flat, size_t n, uint64_t *restrict hashes) {
    const uint8_t *nulls = flat->nulls ? flat->nulls : (const uint8_t *)bcj_rows_zero();
    const void *values = flat->values;
    bool is_wide = flat->layout == BCJ_LAYOUT_I64;
    for (size_t i = 0; i < n; i++) {
        uint64_t key = (uint64_t)(is_wide ? ((const int64_t *)values)[i] : ((const int32_t *)values)[i]);
        hashes[i] = (key >> STRETCH_BITS & (nulls[i] - UINT64_C(1))) * BCJ_GOLDEN_RATIO;
    }
}

/* Gives the keys the form in which they travel, and hashes them. False for want of memory. */
static bool decode_keys(place at, bcj_vector *columns, uint32_t n, bcj_arena *scratch, uint64_t *hashes,
                        bool *has_strings) {
    const bcj_aggregation *spec = at.all->spec;
    if (spec->is_clustered) {
        if (!bcj_vector_flatten(columns, n, scratch, columns)) return false;
        hash_stretches(columns, n, hashes);
        return true;
    }
    bcj_vector absent[BCJ_LAYOUT_BYTES + 1] = {0};
    for (size_t i = 0; i < n; i++) hashes[i] = at.set * UINT64_C(0xbf58476d1ce4e5b9);
    for (uint32_t k = 0; k < spec->keys.n; k++) {
        bcj_layout layout =
            bcj_glossary_is_open(at.all->glossary, k) ? BCJ_LAYOUT_I32 : bcj_type_layout(spec->keys.items[k]->type);
        bool has_key = bcj_set_has_key(&spec->sets, at.set, k);
        bool is_ok = has_key ? bcj_key_coder_decode(at.coder, at.all->glossary, k, &columns[k], n, scratch, hashes)
                             : absent[layout].values ||
                                   bcj_vector_repeat(layout, (bcj_value){.is_null = true}, n, scratch, &absent[layout]);
        if (!is_ok) return false;
        if (!has_key) columns[k] = absent[layout];
        *has_strings |= columns[k].layout == BCJ_LAYOUT_BYTES;
    }
    return true;
}

/* Sends the rows on as this set's, and adds them to the sets that are rolled up from it. */
static bcj_status hand_on(place at, const bcj_batch *rows, bcj_arena *scratch, bcj_error *err) {
    const bcj_aggregation *spec = at.all->spec;
    uint32_t n = rows->n_rows;
    bcj_vector *columns = bcj_arena_alloc(scratch, (rows->n_columns + 1) * sizeof *columns);
    uint64_t *hashes = bcj_arena_vector(scratch, n, sizeof *hashes);
    if (!columns || !hashes) return bcj_fail_memory(err);
    memcpy(columns, rows->columns, rows->n_columns * sizeof *columns);
    bool has_strings = false;
    if (!decode_keys(at, columns, n, scratch, hashes, &has_strings)) return bcj_fail_memory(err);
    if (spec->sets.n &&
        !bcj_vector_repeat(BCJ_LAYOUT_I32, (bcj_value){.integer = at.set}, n, scratch, &columns[spec->keys.n]))
        return bcj_fail_memory(err);
    columns[rows->n_columns] = has_strings ? (bcj_vector){BCJ_LAYOUT_I64, .values = hashes}
                                           : (bcj_vector){BCJ_LAYOUT_BOOL, .values = bcj_rows_zero()};
    bcj_batch partial_rows = {n, rows->n_columns + at.all->has_hashes, columns};
    BCJ_TRY(at.all->outlet(at.all->context, at.worker, &partial_rows, hashes, scratch, err));
    return add_to_sets(first_child(at), rows, scratch, err);
}

static bcj_status drain_range(place at, const bcj_group_table *table, bcj_state_range range, bcj_error *err) {
    const key_set *set = &at.all->sets[at.set];
    uint32_t n_columns = at.all->first_partial + table->n_partials;
    bcj_vector *columns = BCJ_ARENA_NEW(range.scratch, bcj_vector, n_columns + set->keys.n);
    if (!columns) return bcj_fail_memory(err);
    BCJ_TRY(bcj_group_table_read(table, range, columns + n_columns, columns + at.all->first_partial, err));
    for (uint32_t k = 0; k < set->keys.n; k++) columns[set->key_columns[k]] = columns[n_columns + k];
    return hand_on(at, &(bcj_batch){range.n, n_columns, columns}, range.scratch, err);
}

static bcj_status drain(place at, bool frees_table, bcj_error *err) {
    grouper *self = grouper_at(at);
    bcj_arena scratch = {.budget = at.all->query->team->budget};
    uint64_t n_handed_on = self->n_handed_on + self->table->n_groups;
    if (at.all->n_sets == 1) bcj_key_coder_close_unique(at.coder, at.all->glossary, n_handed_on);
    bcj_status st = bcj_group_table_settle(self->table, err);
    for (uint32_t first = 0, n_groups = self->table->n_groups; st == BCJ_OK && first < n_groups;
         first += BCJ_BATCH_ROWS) {
        bcj_arena_reset(&scratch);
        st = drain_range(at, self->table, (bcj_state_range){first, BCJ_MIN(n_groups - first, BCJ_BATCH_ROWS), &scratch},
                         err);
    }
    bcj_arena_free(&scratch);
    bool is_poor = !frees_table && (double)self->n_rows < POOR_REDUCTION * self->table->n_groups;
    if (frees_table || is_poor) free_grouper(self);
    else bcj_group_table_clear(self->table, false);
    bcj_code_map_forget(&self->groups_by_codes);
    *self = (grouper){self->table, .n_to_bypass = is_poor ? BYPASS_FACTOR * self->n_rows : 0,
                      .n_handed_on = n_handed_on, .groups_by_codes = self->groups_by_codes};
    return st;
}

/* After `n` rows have gone into the table. */
static bcj_status drain_if_due(place at, uint32_t n, bcj_error *err) {
    grouper_at(at)->n_rows += n;
    bool is_transient = at.all->table_bytes < MIN_KEPT_BYTES;
    return is_transient || should_drain(at.all, grouper_at(at)) ? drain(at, is_transient, err) : BCJ_OK;
}

static bcj_status add_to_set(place at, const bcj_batch *rows, bcj_arena *scratch, bcj_error *err) {
    grouper *self = grouper_at(at);
    if (self->n_to_bypass) {
        self->n_to_bypass -= BCJ_MIN(self->n_to_bypass, rows->n_rows);
        self->n_handed_on += rows->n_rows;
        return hand_on(at, rows, scratch, err);
    }
    const key_set *set = &at.all->sets[at.set];
    bcj_vector *keys = BCJ_ARENA_NEW(scratch, bcj_vector, set->keys.n);
    bcj_group_table *table = table_at(at);
    if (!keys || !table) return bcj_fail_memory(err);
    for (uint32_t k = 0; k < set->keys.n; k++) keys[k] = rows->columns[set->key_columns[k]];
    BCJ_TRY(
        bcj_group_table_merge(table, keys, NULL, rows->columns + at.all->first_partial, rows->n_rows, scratch, err));
    return drain_if_due(at, rows->n_rows, err);
}

/* The set and its siblings. Each of many sets frees its scratch memory before the next. */
static bcj_status add_to_sets(place at, const bcj_batch *rows, bcj_arena *scratch, bcj_error *err) {
    bcj_arena own = {.budget = scratch->budget};
    bcj_status st = BCJ_OK;
    for (; st == BCJ_OK && at.set != NO_SET; at.set = at.all->sets[at.set].next_sibling) {
        bcj_arena_reset(&own);
        st = add_to_set(at, rows, at.all->n_sets > FEW_SETS ? &own : scratch, err);
    }
    bcj_arena_free(&own);
    return st;
}

static bcj_status drain_sets(place at, bool frees_tables, bcj_error *err) {
    for (; at.set != NO_SET; at.set = at.all->sets[at.set].next_sibling) {
        const bcj_group_table *table = grouper_at(at)->table;
        if (table && (table->n_groups || frees_tables)) BCJ_TRY(drain(at, frees_tables, err));
        BCJ_TRY(drain_sets(first_child(at), frees_tables, err));
    }
    return BCJ_OK;
}

static bool find_groups(void *context, bcj_vector *keys, uint32_t n, bcj_arena *scratch, uint32_t *ids) {
    const place *at = context;
    /* A lone key's codes come here once each, so the coder need not remember them too. */
    return (at->all->spec->keys.n > 1 || bcj_vector_flatten(keys, n, scratch, keys)) &&
           bcj_key_coder_encode(at->coder, keys, n, false, NULL, scratch) &&
           bcj_group_table_find(grouper_at(*at)->table, keys, NULL, n, scratch, ids);
}

/* Then most codes of a batch are new, and comparing neighbours is quicker than remembering them. */
static bool has_short_runs(const bcj_aggregation *spec, const bcj_vector *key) {
    return spec->is_clustered && key->dictionary && key->dictionary->n_entries > FIRST_REVIEW_GROUPS;
}

/* Keys that are all coded lead straight to their groups. */
static bcj_status add_input(place root, bcj_vector *columns, uint32_t n, bcj_arena *scratch, bcj_error *err) {
    const bcj_partial_grouping *all = root.all;
    grouper *self = grouper_at(root);
    uint32_t n_keys = all->spec->keys.n;
    if (all->spec->sets.n || self->n_to_bypass || has_short_runs(all->spec, columns) ||
        !bcj_code_map_meet(&self->groups_by_codes, columns, n_keys, n, all->array_bytes)) {
        if (!bcj_key_coder_encode(root.coder, columns, n, all->n_sets == 1 && self->n_to_bypass, all->glossary,
                                  scratch))
            return bcj_fail_memory(err);
        return add_to_sets(root, &(bcj_batch){n, all->first_partial + self->table->n_partials, columns}, scratch, err);
    }
    _Alignas(64) uint32_t ids[BCJ_BATCH_ROWS];
    if (!bcj_code_map_number(&self->groups_by_codes, columns, n_keys, n, find_groups, &root, scratch, ids))
        return bcj_fail_memory(err);
    BCJ_TRY(bcj_group_table_update(self->table, ids, columns + n_keys, n, scratch, err));
    return drain_if_due(root, n, err);
}

bcj_status bcj_partial_grouping_add(bcj_partial_grouping *all, bcj_worker worker, const bcj_batch *batch,
                                    bcj_arena *scratch, bcj_error *err) {
    bcj_key_coder **coder = &all->coders[worker.thread];
    if (!*coder) *coder = bcj_key_coder_new(all->query->team->budget, all->spec->keys, all->array_bytes);
    place root = first_root(all, worker.thread, worker);
    const bcj_group_table *table = *coder ? table_at(root) : NULL;
    uint32_t n_keys = all->spec->keys.n;
    bcj_vector *columns = table ? BCJ_ARENA_NEW(scratch, bcj_vector, all->first_partial + table->n_partials) : NULL;
    if (!columns ||
        !bcj_group_table_lift(table, batch->columns + n_keys, batch->n_rows, scratch, columns + all->first_partial))
        return bcj_fail_memory(err);
    for (uint32_t k = 0; k < n_keys; k++) columns[k] = batch->columns[k];
    BCJ_TRY(add_input(root, columns, batch->n_rows, scratch, err));
    if (bcj_key_coder_size_bytes(*coder) <= BCJ_MIN(all->table_bytes * all->n_sets, MAX_CODER_BYTES)) return BCJ_OK;
    BCJ_TRY(drain_sets(root, false, err));
    bcj_key_coder_clear(*coder);
    return BCJ_OK;
}

bcj_status bcj_partial_grouping_flush(bcj_partial_grouping *all, unsigned thread, bcj_worker worker, bcj_error *err) {
    return drain_sets(first_root(all, thread, worker), true, err);
}
