#include "exec/aggregate/merge.h"

#include "base/hash.h"
#include "exec/aggregate/partial.h"
#include "exec/aggregate/table.h"
#include "exec/shuffle/scatter.h"
#include "exec/store_splits.h"

#define MIN_TABLE_BYTES (256 * BCJ_KIB)
#define MAX_TABLE_BYTES (16 * BCJ_MIB) /* past the cache, one more split costs less than the misses */
#define MIN_FAN_OUT 8
#define FEW_GROUPS 64 /* these are large because of their values, and splitting is for memory alone */

typedef struct {
    _Alignas(64) bcj_group_table *table;
    uint32_t first, n; /* the groups of the current batch */
    bcj_splits splits;
    bcj_store_cursor cursor;
    bcj_arena scratch;
} merger;

typedef struct {
    bcj_source source;
    const bcj_query_state *query;
    const bcj_aggregation *spec;
    bcj_exprs keys;  /* with the set's number */
    bool has_hashes; /* the partial rows have that column */
    bool uses_hashes;
    bcj_glossary *glossary;
    size_t memory_bytes;
    bcj_store *store;
    bcj_arena arena;
    merger mergers[];
} merge_source;

static bool is_full(const merge_source *all, const merger *self) {
    uint32_t n_groups = self->table->n_groups;
    size_t max_bytes = BCJ_MIN(all->memory_bytes / 3, n_groups > FEW_GROUPS ? MAX_TABLE_BYTES : SIZE_MAX);
    return n_groups > 1 && self->splits.depth < BCJ_MAX_SPLITS &&
           bcj_group_table_size_bytes(self->table) > BCJ_MAX(max_bytes, MIN_TABLE_BYTES);
}

/* The rows' keys as they are merged. NULL for want of memory. */
static const bcj_vector *unify_keys(const merge_source *all, merger *self, const bcj_batch *rows) {
    if (!all->glossary) return rows->columns;
    bcj_vector *keys = bcj_arena_alloc(&self->scratch, all->keys.n * sizeof *keys);
    if (!keys) return NULL;
    memcpy(keys, rows->columns, all->keys.n * sizeof *keys);
    for (uint32_t k = 0; k < all->spec->keys.n; k++)
        if (!bcj_glossary_unify(all->glossary, k, &keys[k], rows->n_rows, &self->scratch)) return NULL;
    return keys;
}

/* Each depth deals by other bits of the hash. */
static bcj_status deal(const merge_source *all, merger *self, const bcj_batch *rows, uint32_t n_partitions,
                       bcj_scatter *scatter, bcj_error *err) {
    uint64_t hashes[BCJ_BATCH_ROWS];
    uint32_t partitions[BCJ_BATCH_ROWS];
    const bcj_vector *keys = unify_keys(all, self, rows);
    if (!keys || !bcj_groups_hash(&self->table->groups, keys, rows->n_rows, &self->scratch, hashes))
        return bcj_fail_memory(err);
    for (size_t i = 0, depth = self->splits.depth; i < rows->n_rows; i++)
        partitions[i] = bcj_hash_reduce(bcj_hash_combine(hashes[i], depth), n_partitions);
    return bcj_scatter_add(scatter, rows, partitions, &self->scratch, err);
}

static bcj_status deal_partition(const merge_source *all, merger *self, uint32_t n_partitions, bcj_scatter *scatter,
                                 bcj_error *err) {
    for (bcj_batch rows;;) {
        BCJ_TRY(bcj_store_cursor_next_batch(&self->cursor, all->keys.n + self->table->n_partials + all->has_hashes,
                                            &self->scratch, &rows, err));
        if (!rows.n_rows) return bcj_scatter_flush(scatter, err);
        BCJ_TRY(deal(all, self, &rows, n_partitions, scatter, err));
    }
}

/* `share` of the partition's rows have filled the table. It is dealt from its start, as its groups may have spilled. */
static bcj_status split(const merge_source *all, merger *self, double share, bcj_error *err) {
    uint32_t n_partitions = (uint32_t)BCJ_MIN(BCJ_MAX(4 / share, MIN_FAN_OUT), bcj_layout_fan_out(all->memory_bytes));
    bcj_store *store;
    bcj_scatter *scatter;
    bcj_group_table_clear(self->table, true);
    bcj_store_cursor_seek(&self->cursor, bcj_whole_partition(self->cursor.rest.store, self->cursor.rest.partition));
    BCJ_TRY(bcj_splits_push(&self->splits, all->query->spill, n_partitions, &store, err));
    BCJ_TRY(bcj_scatter_new(store, all->memory_bytes / 2, self->scratch.budget, &scatter, err));
    bcj_status st = deal_partition(all, self, n_partitions, scatter, err);
    bcj_scatter_free(scatter);
    return st;
}

static bcj_status merge_rows(const merge_source *all, merger *self, const bcj_batch *rows, bcj_error *err) {
    assert(rows->columns);
    const uint64_t *hashes = all->uses_hashes ? rows->columns[rows->n_columns - 1].values : NULL;
    const bcj_vector *keys = unify_keys(all, self, rows);
    if (!keys) return bcj_fail_memory(err);
    return bcj_group_table_merge(self->table, keys, hashes, rows->columns + all->keys.n, rows->n_rows, &self->scratch,
                                 err);
}

/* Leaves the partition's groups in the table, or the table empty and the partition split. */
static bcj_status merge_partition(const merge_source *all, merger *self, bcj_store *store, uint32_t partition,
                                  bcj_error *err) {
    bcj_group_table *table = self->table;
    bcj_group_table_clear(table, !all->spec->is_clustered);
    self->first = self->n = 0;
    bcj_store_cursor_seek(&self->cursor, bcj_whole_partition(store, partition));
    double n_rows = (double)bcj_store_measure(store, partition).n_rows;
    bcj_batch rows;
    for (uint64_t n_merged = 0;; n_merged += rows.n_rows) {
        BCJ_TRY(bcj_store_cursor_next_batch(&self->cursor, all->keys.n + table->n_partials + all->has_hashes,
                                            &self->scratch, &rows, err));
        if (!rows.n_rows) break;
        if (is_full(all, self)) return split(all, self, (double)n_merged / n_rows, err);
        BCJ_TRY(merge_rows(all, self, &rows, err));
    }
    return bcj_group_table_settle(table, err);
}

static bool merges_string_keys(const merge_source *all) {
    for (uint32_t k = 0; k < all->spec->keys.n; k++)
        if (bcj_type_layout(all->spec->keys.items[k]->type) == BCJ_LAYOUT_BYTES &&
            !bcj_glossary_is_open(all->glossary, k))
            return true;
    return false;
}

static bool make_table(const merge_source *all, merger *self) {
    bool is_clustered = all->spec->is_clustered, is_packed = !merges_string_keys(all) && all->keys.n > 1;
    self->table = bcj_group_table_new(all->query, all->spec, all->keys, is_packed || is_clustered,
                                      is_clustered ? all->memory_bytes / 8 : 0);
    for (uint32_t s = 0; self->table && s < self->table->n_states; s++) {
        self->table->states[s].spill = all->query->spill;
        self->table->states[s].max_bytes = all->memory_bytes / 4 / self->table->n_states;
    }
    return self->table;
}

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    merge_source *all = (merge_source *)source;
    merger *self = &all->mergers[worker.thread];
    if (!self->table && !make_table(all, self)) return bcj_fail_memory(err);
    bcj_splits_clear(&self->splits);
    BCJ_TRY(merge_partition(all, self, all->store, (uint32_t)morsel, err));
    if (all->keys.n) return BCJ_OK;
    self->table->n_groups = 1; /* even of no rows */
    for (uint32_t s = 0; s < self->table->n_states; s++)
        if (!bcj_state_reserve(&self->table->states[s], 1)) return bcj_fail_memory(err);
    return BCJ_OK;
}

static bcj_status next_batch(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    merge_source *all = (merge_source *)source;
    merger *self = &all->mergers[worker.thread];
    self->first += self->n;
    bcj_store *store;
    uint32_t partition;
    while (self->first == self->table->n_groups && bcj_splits_next(&self->splits, &store, &partition))
        BCJ_TRY(merge_partition(all, self, store, partition, err));
    *n_rows = self->n = BCJ_MIN(self->table->n_groups - self->first, BCJ_BATCH_ROWS);
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const merge_source *all = (merge_source *)source;
    const merger *self = &all->mergers[worker.thread];
    uint32_t n_keys = self->table->groups.exprs.n;
    if (index < n_keys) {
        *out = bcj_vector_from(&bcj_group_table_keys(self->table)->columns[index], self->first);
        if (index < all->spec->keys.n && bcj_glossary_is_open(all->glossary, index))
            *out = bcj_glossary_spell(all->glossary, index, out);
    } else {
        const bcj_state *state = &self->table->states[index - n_keys];
        BCJ_TRY(state->methods->finish(state, (bcj_state_range){self->first, self->n, scratch}, out, err));
    }
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

static void free_source(bcj_source *source) {
    merge_source *all = (merge_source *)source;
    for (merger *self = all->mergers; self < all->mergers + all->query->n_threads; self++) {
        bcj_group_table_free(self->table);
        bcj_splits_clear(&self->splits);
        bcj_buffer_free(&self->cursor.spare);
        bcj_arena_free(&self->scratch);
    }
    bcj_store_free(all->store);
    bcj_glossary_free(all->glossary);
    bcj_arena_free(&all->arena);
    bcj_free(all);
}

static bool list_slots(merge_source *all) {
    const bcj_aggregation *spec = all->spec;
    bcj_slot *slots = BCJ_ARENA_NEW(&all->arena, bcj_slot, spec->keys.n + 1 + spec->n_aggregates);
    if (!slots) return false;
    uint32_t n = 0;
    for (; n < spec->keys.n; n++) slots[n] = spec->key_slots.items[n];
    if (spec->sets.n) slots[n++] = spec->sets.slot;
    all->keys = bcj_query_slot_exprs(all->query, (bcj_slots){n, slots}, &all->arena);
    for (uint32_t a = 0; a < spec->n_aggregates; a++) slots[n++] = spec->aggregates[a].slot;
    all->source.slots = (bcj_slots){n, slots};
    return all->keys.items;
}

/* Every row has its hash if one key has been a string in all of them. */
static bool all_rows_have_hashes(const merge_source *all) {
    if (all->glossary && all->spec->sets.n) return false;
    for (uint32_t k = 0; k < all->spec->keys.n; k++)
        if (bcj_type_layout(all->spec->keys.items[k]->type) == BCJ_LAYOUT_BYTES &&
            bcj_glossary_was_unused(all->glossary, k))
            return true;
    return false;
}

bcj_status bcj_merge_source_new(const bcj_query_state *query, const bcj_node *node, bcj_store *store,
                                bcj_glossary *glossary, bcj_source **out, bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    merge_source *all = bcj_alloc_zeroed(budget, 1, sizeof *all + query->n_threads * sizeof(merger));
    *out = (bcj_source *)all;
    if (!all) {
        bcj_store_free(store);
        bcj_glossary_free(glossary);
        return bcj_fail_memory(err);
    }
    bcj_source source = {.sharing = BCJ_MORSELS_LOCAL,
                         .n_morsels = node->aggregate.keys.n ? bcj_store_n_partitions(store) : query->team->rank == 0,
                         .start = start_morsel,
                         .next = next_batch,
                         .column = read_column,
                         .free = free_source};
    *all = (merge_source){source,
                          query,
                          &node->aggregate,
                          .memory_bytes = bcj_query_thread_memory(query),
                          .has_hashes = bcj_partial_rows_have_hashes(&node->aggregate),
                          .glossary = glossary,
                          .store = store,
                          .arena.budget = budget};
    for (unsigned t = 0; t < query->n_threads; t++)
        all->mergers[t].cursor.spare.budget = all->mergers[t].scratch.budget = budget;
    all->uses_hashes = all_rows_have_hashes(all);
    return list_slots(all) ? BCJ_OK : bcj_fail_memory(err);
}
