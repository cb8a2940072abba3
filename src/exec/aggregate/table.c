#include "exec/aggregate/table.h"

#define CACHED_GROUPS 400000

bcj_group_table *bcj_group_table_new(const bcj_query_state *query, const bcj_aggregation *aggregation, bcj_exprs keys,
                                     bool is_packed, size_t array_bytes) {
    bcj_budget *budget = query->team->budget;
    uint32_t n_states = aggregation->n_aggregates;
    bcj_group_table *table = bcj_alloc_zeroed(budget, 1, sizeof *table + n_states * sizeof(bcj_state));
    if (!table) return NULL;
    *table = (bcj_group_table){.groups = {.exprs = keys, .keys.budget = budget}, .n_states = n_states};
    for (uint32_t s = 0; s < n_states; s++) {
        const bcj_aggregate *aggregate = &aggregation->aggregates[s];
        table->states[s] = bcj_state_of(aggregate, query->plan->slots[aggregate->slot].type, budget);
        table->n_partials += table->states[s].n_partials;
    }
    if (!is_packed || !keys.n || (table->packed = bcj_packed_groups_new(budget, keys.n, array_bytes))) return table;
    bcj_free(table);
    return NULL;
}

void bcj_group_table_free(bcj_group_table *table) {
    if (!table) return;
    bcj_packed_groups_free(table->packed);
    bcj_groups_free(&table->groups);
    for (uint32_t s = 0; s < table->n_states; s++) bcj_state_free(&table->states[s]);
    bcj_free(table);
}

bool bcj_group_table_lift(const bcj_group_table *table, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch,
                          bcj_vector *partials) {
    for (const bcj_state *state = table->states; state < table->states + table->n_states; state++) {
        if (!state->methods->lift(state, inputs, n, scratch, partials)) return false;
        inputs += (state->aggregate->argument != NULL) + (state->aggregate->by != NULL);
        partials += state->n_partials;
    }
    return true;
}

const bcj_rows *bcj_group_table_keys(const bcj_group_table *table) {
    return table->packed ? bcj_packed_groups_keys(table->packed) : &table->groups.keys;
}

static void prefetch_state(const bcj_state *state, const uint32_t *ids, size_t n) {
    for (size_t a = 0; !state->methods->settle && a < BCJ_STATE_ARRAYS; a++)
        for (size_t i = 0, width = state->widths[a]; width > 1 && i < n; i++)
            BCJ_PREFETCH((const char *)state->arrays[a] + ids[i] * width);
}

bool bcj_group_table_find(bcj_group_table *table, const bcj_vector *keys, const uint64_t *hashes, uint32_t n,
                          bcj_arena *scratch, uint32_t *ids) {
    return table->packed ? bcj_packed_groups_find(table->packed, keys, n, scratch, ids)
                         : bcj_groups_find(&table->groups, keys, hashes, n, scratch, ids);
}

bcj_status bcj_group_table_update(bcj_group_table *table, const uint32_t *ids, const bcj_vector *partials, uint32_t n,
                                  bcj_arena *scratch, bcj_error *err) {
    bcj_update update = {n, ids, table->n_groups, table->groups.exprs.n ? bcj_group_table_keys(table)->n_rows : 1,
                         scratch};
    table->n_groups = update.n_groups;
    for (bcj_state *state = table->states; state < table->states + table->n_states; state++) {
        if (update.first_new > CACHED_GROUPS) prefetch_state(state, ids, n);
        BCJ_TRY(bcj_state_merge(state, partials, &update, err));
        partials += state->n_partials;
    }
    return BCJ_OK;
}

bcj_status bcj_group_table_merge(bcj_group_table *table, const bcj_vector *keys, const uint64_t *hashes,
                                 const bcj_vector *partials, uint32_t n, bcj_arena *scratch, bcj_error *err) {
    _Alignas(64) uint32_t ids[BCJ_BATCH_ROWS];
    if (!table->groups.exprs.n) return bcj_group_table_update(table, bcj_rows_zero(), partials, n, scratch, err);
    if (!bcj_group_table_find(table, keys, hashes, n, scratch, ids)) return bcj_fail_memory(err);
    return bcj_group_table_update(table, ids, partials, n, scratch, err);
}

bcj_status bcj_group_table_settle(bcj_group_table *table, bcj_error *err) {
    for (uint32_t s = 0; s < table->n_states; s++) BCJ_TRY(bcj_state_settle(&table->states[s], table->n_groups, err));
    return BCJ_OK;
}

bcj_status bcj_group_table_read(const bcj_group_table *table, bcj_state_range range, bcj_vector *keys,
                                bcj_vector *partials, bcj_error *err) {
    for (uint32_t k = 0; k < table->groups.exprs.n; k++)
        keys[k] = bcj_vector_from(&bcj_group_table_keys(table)->columns[k], range.first);
    for (const bcj_state *state = table->states; state < table->states + table->n_states; state++) {
        BCJ_TRY(state->methods->partials(state, range, partials, err));
        partials += state->n_partials;
    }
    return BCJ_OK;
}

size_t bcj_group_table_size_bytes(const bcj_group_table *table) {
    size_t size_bytes =
        table->packed ? bcj_packed_groups_size_bytes(table->packed) : bcj_groups_size_bytes(&table->groups);
    for (uint32_t s = 0; s < table->n_states; s++)
        size_bytes += bcj_state_size_bytes(&table->states[s], table->n_groups);
    return size_bytes;
}

void bcj_group_table_clear(bcj_group_table *table, bool keeps_ranges) {
    for (uint32_t s = 0; s < table->n_states; s++) bcj_state_clear(&table->states[s], table->n_groups);
    bcj_groups_clear(&table->groups);
    if (table->packed) bcj_packed_groups_clear(table->packed, keeps_ranges);
    table->n_groups = 0;
}
