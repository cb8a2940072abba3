#include "exec/aggregate/merge.h"

#include "exec/aggregate/table.h"
#include "exec/store_splits.h"

#define MIN_TABLE_BYTES (256 * BCJ_KIB)
#define MAX_TABLE_BYTES (16 * BCJ_MIB) /* past the cache, one more split costs less than the misses */
#define MIN_FAN_OUT 8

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
    const bcj_node *node;
    bcj_store *store;
    merger mergers[];
} merge_source;

static bool is_full(const merger *self) {
    size_t max_bytes = BCJ_MAX(BCJ_MIN(self->table->memory_bytes / 3, MAX_TABLE_BYTES), MIN_TABLE_BYTES);
    return self->table->n_groups > 1 && self->splits.depth < BCJ_MAX_SPLITS &&
           bcj_group_table_size_bytes(self->table) > max_bytes;
}

/* `share` of the partition's rows have filled the table. */
static bcj_status split(merger *self, bcj_spill *spill, double share, bcj_error *err) {
    double n_partitions = BCJ_MIN(BCJ_MAX(4 / share, MIN_FAN_OUT), bcj_split_fan_out(self->table->memory_bytes));
    bcj_store *store;
    BCJ_TRY(bcj_splits_push(&self->splits, spill, (uint32_t)n_partitions, &store, err));
    return bcj_group_table_drain(self->table, store, self->splits.depth, err);
}

/* Leaves the partition's groups in the table, or the table empty and the partition split. */
static bcj_status merge_partition(merger *self, bcj_spill *spill, bcj_store *store, uint32_t partition,
                                  bcj_error *err) {
    bcj_group_table *table = self->table;
    bcj_group_table_clear(table);
    self->first = self->n = 0;
    bcj_store_cursor_seek(&self->cursor, store, partition, 0, UINT64_MAX);
    double n_rows = (double)bcj_store_measure(store, partition).n_rows;
    bcj_batch rows;
    for (uint64_t n_merged = 0;; n_merged += rows.n_rows) {
        const uint8_t *block;
        BCJ_TRY(bcj_store_cursor_next(&self->cursor, &block, err));
        if (!block) return table->scatter ? bcj_group_table_close_outlet(table, err) : BCJ_OK;
        bcj_arena_reset(&self->scratch);
        if (!bcj_batch_of_block(block, table->n_columns, &self->scratch, &rows)) return bcj_fail_memory(err);
        if (is_full(self)) BCJ_TRY(split(self, spill, (double)n_merged / n_rows, err));
        BCJ_TRY((table->scatter ? bcj_group_table_pass : bcj_group_table_merge)(table, &rows, &self->scratch, err));
    }
}

static bcj_status start_morsel(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    merge_source *all = (merge_source *)source;
    merger *self = &all->mergers[worker.thread];
    const bcj_team *team = all->query->team;
    if (!self->table) BCJ_TRY(bcj_group_table_new(all->query, all->node, false, &self->table, err));
    bcj_splits_clear(&self->splits);
    BCJ_TRY(merge_partition(self, all->query->spill, all->store, (uint32_t)(morsel * team->n_ranks + team->rank), err));
    if (all->node->aggregate.keys.n) return BCJ_OK;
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
        BCJ_TRY(merge_partition(self, all->query->spill, store, partition, err));
    *n_rows = self->n = BCJ_MIN(self->table->n_groups - self->first, BCJ_BATCH_ROWS);
    return BCJ_OK;
}

static bcj_status read_column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                              bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const merger *self = &((merge_source *)source)->mergers[worker.thread];
    const bcj_groups *groups = &self->table->groups;
    if (index < groups->exprs.n) *out = bcj_vector_from(&groups->keys.columns[index], self->first);
    else {
        const bcj_state *state = &self->table->states[index - groups->exprs.n];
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
    bcj_free(all);
}

bcj_status bcj_merge_source_new(const bcj_query_state *query, const bcj_node *node, bcj_store *store, bcj_source **out,
                                bcj_error *err) {
    const bcj_team *team = query->team;
    uint32_t n_keys = node->aggregate.keys.n, n_slots = n_keys + node->aggregate.n_aggregates;
    size_t size_bytes = sizeof(merge_source) + query->n_threads * sizeof(merger) + n_slots * sizeof(bcj_slot);
    merge_source *all = bcj_alloc_zeroed(team->budget, 1, size_bytes);
    *out = (bcj_source *)all;
    if (!all) return bcj_fail_memory(err);
    bcj_slot *slots = (bcj_slot *)(all->mergers + query->n_threads);
    for (uint32_t i = 0; i < n_slots; i++)
        slots[i] = i < n_keys ? node->aggregate.key_slots.items[i] : node->aggregate.aggregates[i - n_keys].slot;
    bcj_source source = {.slots = {n_slots, slots},
                         .sharing = BCJ_MORSELS_LOCAL,
                         .n_morsels = (bcj_store_n_partitions(store) + team->n_ranks - 1 - team->rank) / team->n_ranks,
                         .start = start_morsel,
                         .next = next_batch,
                         .column = read_column,
                         .free = free_source};
    *all = (merge_source){source, query, node, store};
    for (unsigned t = 0; t < query->n_threads; t++)
        all->mergers[t].cursor.spare.budget = all->mergers[t].scratch.budget = team->budget;
    return BCJ_OK;
}
