/* GROUP BY. Each thread groups its rows in a table of its own. A table that outgrows its memory, or the cache with no
 * end of new groups in sight, is drained into hash partitions, and rows bypass a table that does not reduce them. The
 * partitions are then shuffled and merged. Few groups make one partition, which is the driver's. */
#include <math.h>

#include "exec/aggregate/merge.h"
#include "exec/aggregate/table.h"
#include "exec/store_splits.h"

#define FIRST_REVIEW_GROUPS 32768
#define MAX_GROUPS (2 << 20)
#define SATURATING 1.015 /* the rise in rows per group, as the groups double, that shows them running out */
#define POOR_REDUCTION 1.5
#define ROWS_PER_GROUP_THAT_PAY 4
#define BYPASS_FACTOR 64 /* the rows that bypass a table, for each that it failed to reduce */
#define GROUPS_PER_PARTITION 32768

typedef struct {
    _Alignas(64) bcj_group_table *table;
    uint64_t n_rows; /* in the table */
    uint64_t n_to_bypass;
    uint32_t reviewed_groups;
    double reviewed_reduction;
} grouper;

typedef struct {
    bcj_sink sink;
    bcj_query_state *query;
    const bcj_node *node;
    bcj_store *store;
    grouper *groupers;
    bcj_arena arena;
} aggregation;

/* Whether the groups so far are no more than rows spread evenly over as many groups as a table pays for would make. */
static bool has_few_enough_groups(const aggregation *all, const grouper *self) {
    double n_rows = all->node->children[0]->estimated_rows / bcj_cluster_total_threads(all->query->cluster);
    double most = BCJ_MIN(n_rows / ROWS_PER_GROUP_THAT_PAY + 1, MAX_GROUPS);
    return self->table->n_groups <= -most * expm1(-(double)self->n_rows / most);
}

static bool should_drain(const aggregation *all, grouper *self) {
    const bcj_group_table *table = self->table;
    if (table->n_groups > MAX_GROUPS || bcj_group_table_size_bytes(table) > table->memory_bytes / 4) return true;
    if (table->n_groups < BCJ_MAX(2 * self->reviewed_groups, FIRST_REVIEW_GROUPS)) return false;
    double reduction = (double)self->n_rows / table->n_groups;
    bool is_saturating = reduction > SATURATING * self->reviewed_reduction;
    self->reviewed_groups = table->n_groups;
    self->reviewed_reduction = reduction;
    return !is_saturating && !has_few_enough_groups(all, self);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    aggregation *all = (aggregation *)sink;
    grouper *self = &all->groupers[worker.thread];
    if (!self->table) BCJ_TRY(bcj_group_table_new(all->query, all->node, true, &self->table, err));
    bcj_batch rows;
    BCJ_TRY(bcj_group_table_lift(self->table, batch, scratch, &rows, err));
    if (self->n_to_bypass) {
        self->n_to_bypass -= BCJ_MIN(self->n_to_bypass, rows.n_rows);
        return bcj_group_table_pass(self->table, &rows, scratch, err);
    }
    BCJ_TRY(bcj_group_table_merge(self->table, &rows, scratch, err));
    self->n_rows += rows.n_rows;
    if (!should_drain(all, self)) return BCJ_OK;
    bool is_poor = (double)self->n_rows < POOR_REDUCTION * self->table->n_groups;
    *self = (grouper){self->table, .n_to_bypass = is_poor ? BYPASS_FACTOR * self->n_rows : 0};
    return bcj_group_table_drain(self->table, all->store, 0, err);
}

static bcj_status prepare(aggregation *all, bcj_error *err) {
    const bcj_query_state *query = all->query;
    bcj_exprs keys = all->node->aggregate.keys;
    uint32_t n_aggregates = all->node->aggregate.n_aggregates, n = 0;
    const bcj_expr **inputs = BCJ_ARENA_NEW(&all->arena, const bcj_expr *, keys.n + 2 * (size_t)n_aggregates);
    all->groupers = BCJ_ARENA_NEW(&all->arena, grouper, query->n_threads);
    if (!inputs || !all->groupers) return bcj_fail_memory(err);
    for (; n < keys.n; n++) inputs[n] = keys.items[n];
    for (uint32_t a = 0; a < n_aggregates; a++) {
        const bcj_aggregate *aggregate = &all->node->aggregate.aggregates[a];
        if (aggregate->argument) inputs[n++] = aggregate->argument;
        if (aggregate->by) inputs[n++] = aggregate->by;
    }
    all->sink.inputs = (bcj_exprs){n, inputs};
    uint32_t n_partitions =
        BCJ_MAX(bcj_split_fan_out(bcj_query_thread_memory(query)), 2 * bcj_cluster_total_threads(query->cluster));
    return bcj_store_new(query->spill, keys.n ? n_partitions : 1, &all->store, err);
}

static bcj_status drain_table(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)thread;
    aggregation *all = context;
    bcj_group_table *table = all->groupers[index].table;
    if (!table) return BCJ_OK;
    all->groupers[index].table = NULL;
    bcj_status st = bcj_group_table_drain(table, all->store, 0, err);
    if (st == BCJ_OK) st = bcj_group_table_close_outlet(table, err);
    bcj_group_table_free(table);
    return st;
}

/* Collective. If no table anywhere has been drained yet, the number of partitions can still be fitted to the groups. */
static bcj_status drain_tables(aggregation *all, bcj_error *err) {
    const bcj_query_state *query = all->query;
    enum { N_DRAINED, N_GROUPS, N_TOTALS };
    uint64_t totals[N_TOTALS] = {0};
    for (const grouper *self = all->groupers; self < all->groupers + query->n_threads; self++) {
        totals[N_DRAINED] += self->table && self->table->scatter;
        totals[N_GROUPS] += self->table ? self->table->n_groups : 0;
    }
    bool is_small = !totals[N_DRAINED] && totals[N_GROUPS] <= GROUPS_PER_PARTITION;
    if (all->node->aggregate.keys.n) {
        BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_SUM, totals, N_TOTALS, err));
        uint64_t n_partitions = totals[N_GROUPS] / GROUPS_PER_PARTITION + 1;
        if (!totals[N_DRAINED] && n_partitions < bcj_store_n_partitions(all->store)) {
            bcj_store_free(all->store);
            BCJ_TRY(bcj_store_new(query->spill, (uint32_t)n_partitions, &all->store, err));
        }
    }
    return bcj_pool_for_each(is_small ? NULL : query->team->pool, query->n_threads, drain_table, all, err);
}

/* Collective. */
static bcj_status shuffle_partitions(aggregation *all, bcj_status mine, bcj_source **out, bcj_error *err) {
    uint32_t n_partitions = mine == BCJ_OK ? bcj_store_n_partitions(all->store) : 0;
    uint32_t *owners = BCJ_ARENA_NEW(&all->arena, uint32_t, n_partitions);
    if (mine == BCJ_OK && !owners) mine = bcj_fail_memory(err);
    for (uint32_t p = 0; owners && p < n_partitions; p++) owners[p] = p % all->query->team->n_ranks;
    if (mine == BCJ_OK) mine = bcj_merge_source_new(all->query, all->node, all->store, out, err);
    bcj_store *store = all->store;
    if (mine == BCJ_OK) all->store = NULL;
    return bcj_shuffle(all->query, mine, "exchange groups", store, owners, NULL, err);
}

bcj_status bcj_aggregate_open(bcj_query_state *query, const bcj_node *node, bcj_source **out, bcj_error *err) {
    *out = NULL;
    aggregation all = {{.phase = "aggregate", .consume = consume}, query, node, .arena.budget = query->team->budget};
    bcj_status st = prepare(&all, err);
    st = bcj_feed(query, st, node->children[0], &all.sink, err);
    if (st == BCJ_OK) st = shuffle_partitions(&all, drain_tables(&all, err), out, err);
    if (st != BCJ_OK && *out) {
        (*out)->free(*out);
        *out = NULL;
    }
    for (unsigned t = 0; all.groupers && t < query->n_threads; t++) bcj_group_table_free(all.groupers[t].table);
    bcj_store_free(all.store);
    bcj_arena_free(&all.arena);
    return st;
}
