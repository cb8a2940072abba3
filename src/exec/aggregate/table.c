#include "exec/aggregate/table.h"

#include "base/hash.h"

#define CACHED_GROUPS 400000

bcj_status bcj_group_table_new(const bcj_query_state *query, const bcj_node *node, bool with_direct, bcj_group_table **out,
                               bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    uint32_t n_states = node->aggregate.n_aggregates, n_keys = node->aggregate.keys.n;
    bcj_group_table *table = *out = bcj_alloc_zeroed(budget, 1, sizeof *table + n_states * sizeof(bcj_state));
    if (!table) return bcj_fail_memory(err);
    *table = (bcj_group_table){.groups = {.exprs = node->aggregate.keys, .keys.budget = budget},
                               .n_columns = n_keys,
                               .memory_bytes = bcj_query_thread_memory(query),
                               .n_states = n_states};
    for (uint32_t s = 0; s < n_states; s++) {
        const bcj_aggregate *aggregate = &node->aggregate.aggregates[s];
        table->states[s] = bcj_state_of(aggregate, query->plan->slots[aggregate->slot].type, budget);
        table->n_columns += table->states[s].n_partials;
    }
    if (!with_direct || n_keys == 0 || (table->direct = bcj_direct_new(&table->groups, table->memory_bytes / 8)))
        return BCJ_OK;
    bcj_free(table);
    *out = NULL;
    return bcj_fail_memory(err);
}

void bcj_group_table_free(bcj_group_table *table) {
    if (!table) return;
    bcj_scatter_free(table->scatter);
    bcj_direct_free(table->direct);
    bcj_groups_free(&table->groups);
    for (uint32_t s = 0; s < table->n_states; s++) bcj_state_free(&table->states[s]);
    bcj_free(table);
}

bcj_status bcj_group_table_lift(const bcj_group_table *table, const bcj_batch *inputs, bcj_arena *scratch,
                                bcj_batch *out, bcj_error *err) {
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, table->n_columns);
    if (!columns) return bcj_fail_memory(err);
    uint32_t from = 0, to = 0;
    while (from < table->groups.exprs.n) columns[to++] = inputs->columns[from++];
    for (const bcj_state *state = table->states; state < table->states + table->n_states; state++) {
        const bcj_vector *arguments = state->aggregate->argument ? &inputs->columns[from] : NULL;
        if (!state->methods->lift(state, arguments, inputs->n_rows, scratch, &columns[to])) return bcj_fail_memory(err);
        from += (state->aggregate->argument != NULL) + (state->aggregate->by != NULL);
        to += state->n_partials;
    }
    *out = (bcj_batch){inputs->n_rows, table->n_columns, columns};
    return BCJ_OK;
}

static void prefetch_state(const bcj_state *state, const uint32_t *ids, size_t n) {
    for (size_t a = 0; a < BCJ_STATE_ARRAYS; a++)
        for (size_t i = 0, width = state->widths[a]; width > 1 && i < n; i++)
            BCJ_PREFETCH((const char *)state->arrays[a] + ids[i] * width);
}

bcj_status bcj_group_table_merge(bcj_group_table *table, const bcj_batch *rows, bcj_arena *scratch, bcj_error *err) {
    _Alignas(64) uint32_t ids[BCJ_BATCH_ROWS];
    uint32_t n_keys = table->groups.exprs.n;
    bcj_update update = {rows->n_rows, bcj_rows_zero(), table->n_groups, 1, scratch};
    if (n_keys) {
        bool is_found = table->direct ? bcj_direct_find(table->direct, rows->columns, rows->n_rows, scratch, ids)
                                      : bcj_groups_find(&table->groups, rows->columns, rows->n_rows, scratch, ids);
        if (!is_found) return bcj_fail_memory(err);
        update.ids = ids;
        update.n_groups = table->groups.keys.n_rows;
    }
    table->n_groups = update.n_groups;
    const bcj_vector *partials = rows->columns + n_keys;
    for (bcj_state *state = table->states; state < table->states + table->n_states; state++) {
        if (update.n_groups > state->capacity && !bcj_state_reserve(state, update.n_groups))
            return bcj_fail_memory(err);
        if (update.n_groups > CACHED_GROUPS) prefetch_state(state, update.ids, rows->n_rows);
        BCJ_TRY(state->methods->merge(state, partials, &update, err));
        partials += state->n_partials;
    }
    return BCJ_OK;
}

size_t bcj_group_table_size_bytes(const bcj_group_table *table) {
    size_t size_bytes = bcj_groups_size_bytes(&table->groups);
    for (uint32_t s = 0; s < table->n_states; s++)
        size_bytes += bcj_state_size_bytes(&table->states[s], table->n_groups);
    return size_bytes;
}

void bcj_group_table_clear(bcj_group_table *table) {
    for (uint32_t s = 0; s < table->n_states; s++) bcj_state_clear(&table->states[s], table->n_groups);
    bcj_groups_clear(&table->groups);
    if (table->direct) bcj_direct_forget(table->direct);
    table->n_groups = 0;
}

BCJ_CLONES static void choose_partitions(const uint64_t *hashes, size_t n, unsigned level, uint32_t n_partitions,
                                         uint32_t *restrict partitions) {
    if (level == 0)
        for (size_t i = 0; i < n; i++) partitions[i] = bcj_hash_reduce(hashes[i], n_partitions);
    else
        for (size_t i = 0; i < n; i++)
            partitions[i] = bcj_hash_reduce(bcj_hash_combine(hashes[i], level), n_partitions);
}

/* `hashes` is NULL if there are no keys. */
static bcj_status deal(bcj_group_table *table, const bcj_batch *rows, const uint64_t *hashes, bcj_arena *scratch,
                       bcj_error *err) {
    uint32_t partitions[BCJ_BATCH_ROWS];
    if (hashes) choose_partitions(hashes, rows->n_rows, table->level, table->n_partitions, partitions);
    return bcj_scatter_add(table->scatter, rows, hashes ? partitions : NULL, scratch, err);
}

static bcj_status deal_groups(bcj_group_table *table, bcj_state_range range, bcj_error *err) {
    bcj_vector *columns = BCJ_ARENA_NEW(range.scratch, bcj_vector, table->n_columns), *column = columns;
    if (!columns) return bcj_fail_memory(err);
    for (uint32_t k = 0; k < table->groups.exprs.n; k++)
        *column++ = bcj_vector_from(&table->groups.keys.columns[k], range.first);
    for (const bcj_state *state = table->states; state < table->states + table->n_states; state++) {
        BCJ_TRY(state->methods->partials(state, range, column, err));
        column += state->n_partials;
    }
    const uint64_t *hashes = table->groups.hashes ? table->groups.hashes + range.first : NULL;
    return deal(table, &(bcj_batch){range.n, table->n_columns, columns}, hashes, range.scratch, err);
}

bcj_status bcj_group_table_drain(bcj_group_table *table, bcj_store *store, unsigned level, bcj_error *err) {
    bcj_arena scratch = {.budget = table->groups.keys.budget};
    if (!table->scatter) BCJ_TRY(bcj_scatter_new(store, table->memory_bytes / 2, scratch.budget, &table->scatter, err));
    table->n_partitions = bcj_store_n_partitions(store);
    table->level = level;
    bcj_status st = BCJ_OK;
    for (uint32_t first = 0; st == BCJ_OK && first < table->n_groups; first += BCJ_BATCH_ROWS) {
        bcj_arena_reset(&scratch);
        st = deal_groups(table, (bcj_state_range){first, BCJ_MIN(table->n_groups - first, BCJ_BATCH_ROWS), &scratch},
                         err);
    }
    bcj_arena_free(&scratch);
    bcj_group_table_clear(table);
    return st;
}

bcj_status bcj_group_table_pass(bcj_group_table *table, const bcj_batch *rows, bcj_arena *scratch, bcj_error *err) {
    uint64_t hashes[BCJ_BATCH_ROWS];
    bcj_vector *canonical = BCJ_ARENA_NEW(scratch, bcj_vector, table->groups.exprs.n);
    if (!canonical || !bcj_groups_hash(&table->groups, rows->columns, rows->n_rows, scratch, canonical, hashes))
        return bcj_fail_memory(err);
    return deal(table, rows, hashes, scratch, err);
}

bcj_status bcj_group_table_close_outlet(bcj_group_table *table, bcj_error *err) {
    bcj_status st = bcj_scatter_flush(table->scatter, err);
    bcj_scatter_free(table->scatter);
    table->scatter = NULL;
    return st;
}
