/* GROUP BY. Each thread groups its own rows (partial.c), the exchange brings equal keys together, and each partition is
 * merged by the thread that reads it (merge.c). Few groups make one partition, which is the driver's. */
#include "exec/aggregate/aggregate.h"

#include "exec/aggregate/merge.h"
#include "exec/aggregate/partial.h"
#include "exec/shuffle/exchange.h"
#include "expr/evaluator.h"

#define FEW_GROUPS 32768

typedef struct {
    bcj_sink sink;
    bcj_query_state *query;
    const bcj_node *node;
    bcj_partial_grouping *partial;
    bcj_glossary *glossary;
    _Atomic bool has_sent;
    bcj_arena arena;
} aggregation;

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    return bcj_partial_grouping_add(((aggregation *)sink)->partial, worker, batch, scratch, err);
}

static bcj_status send_rows(void *context, bcj_worker worker, const bcj_batch *rows, const uint64_t *hashes,
                            bcj_arena *scratch, bcj_error *err) {
    aggregation *all = context;
    if (!all->has_sent) all->has_sent = true;
    return bcj_exchange_add_hashed(all->sink.exchange, worker, rows, hashes, scratch, err);
}

static bcj_status flush_thread(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    (void)scratch;
    return bcj_partial_grouping_flush(((aggregation *)context)->partial, (unsigned)worker.morsel, worker, err);
}

/* Replaces the exchange with one for that many partial rows. */
static bcj_status fit_exchange(aggregation *all, double n_rows, double size_bytes, bcj_error *err) {
    const bcj_aggregation *spec = &all->node->aggregate;
    bcj_exchange_spec exchange = {BCJ_EXCHANGE_GATHER, .n_partitions = 1};
    if (spec->keys.n && (n_rows > FEW_GROUPS || size_bytes > FEW_GROUPS * 64)) {
        /* A table takes more of the cache than the rows that it is made of. */
        bcj_workload workload = {2 * n_rows, size_bytes, .n_rows = BCJ_MAX(n_rows, size_bytes / 64)};
        exchange = (bcj_exchange_spec){BCJ_EXCHANGE_SPREAD,
                                       bcj_layout_count_partitions(bcj_query_job_size(all->query), workload),
                                       .keys = spec->sets.n ? (bcj_exprs){0} : spec->keys};
    }
    /* A join may have brought equal keys together already. */
    if (all->sink.exchange && bcj_exchange_kind_of(all->sink.exchange) == BCJ_EXCHANGE_LOCAL)
        exchange.kind = BCJ_EXCHANGE_LOCAL;
    bcj_exchange_free(all->sink.exchange);
    return bcj_exchange_new(all->query, &exchange, &all->sink.exchange, err);
}

static bcj_status prepare(aggregation *all, bcj_error *err) {
    const bcj_aggregation *spec = &all->node->aggregate;
    const bcj_expr **inputs =
        BCJ_ARENA_NEW(&all->arena, const bcj_expr *, spec->keys.n + 2 * (size_t)spec->n_aggregates);
    all->partial = bcj_partial_grouping_new(all->query, all->node, send_rows, all, &all->arena);
    if (!inputs || !all->partial) return bcj_fail_memory(err);
    if (bcj_glossary_pays(all->query, spec->keys) && !(all->glossary = bcj_glossary_new(all->query, spec->keys)))
        return bcj_fail_memory(err);
    bcj_partial_grouping_use_glossary(all->partial, all->glossary);
    uint32_t n = 0;
    for (; n < spec->keys.n; n++) inputs[n] = spec->keys.items[n];
    for (const bcj_aggregate *aggregate = spec->aggregates; aggregate < spec->aggregates + spec->n_aggregates;
         aggregate++) {
        const bcj_expr *argument = aggregate->argument;
        bool is_decimal_sum = aggregate->kind == BCJ_AGGREGATE_SUM && argument->type.kind == BCJ_DECIMAL;
        if (is_decimal_sum && !(argument = bcj_expr_left_narrow(&all->arena, argument))) return bcj_fail_memory(err);
        if (argument) inputs[n++] = argument;
        if (aggregate->by) inputs[n++] = aggregate->by;
    }
    all->sink.inputs = (bcj_exprs){n, inputs};
    /* This exchange is used only if tables overflow, and then there are many groups, whatever was estimated. */
    const bcj_node *child = all->node->children[0];
    double least_rows = 16.0 * FEW_GROUPS * bcj_cluster_total_threads(all->query->cluster);
    return fit_exchange(all, BCJ_MAX(child->estimated_rows, least_rows), child->estimated_bytes, err);
}

/* Collective. If no table anywhere has been drained yet, the partitions can still be fitted to the groups. */
static bcj_status flush_threads(aggregation *all, bcj_error *err) {
    enum { N_SENDERS, N_GROUPS, N_BYTES, N_TOTALS };
    uint64_t totals[N_TOTALS] = {all->has_sent};
    bcj_partial_grouping_measure(all->partial, &totals[N_GROUPS], &totals[N_BYTES]);
    bcj_status st = BCJ_OK;
    if (all->node->aggregate.keys.n) {
        BCJ_TRY(bcj_cluster_reduce(all->query->cluster, BCJ_OK, BCJ_REDUCE_SUM, totals, N_TOTALS, err));
        if (!totals[N_SENDERS] && totals[N_GROUPS] <= FEW_GROUPS) {
            bcj_partial_grouping_use_glossary(all->partial, NULL);
            bcj_glossary_free(all->glossary);
            all->glossary = NULL;
        }
        if (!totals[N_SENDERS]) st = fit_exchange(all, (double)totals[N_GROUPS], (double)totals[N_BYTES], err);
    }
    return bcj_exchange_run(all->query, st, all->sink.exchange, "exchange groups", all->query->n_threads, flush_thread,
                            all, err);
}

bcj_status bcj_aggregate_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err) {
    bcj_budget *budget = run->query->team->budget;
    aggregation *all = run->state = BCJ_NEW(budget, aggregation, 1);
    if (!all) return bcj_fail_memory(err);
    *all = (aggregation){{.phase = "aggregate", .consume = consume}, run->query, run->node, .arena.budget = budget};
    *out = &all->sink;
    return prepare(all, err);
}

bcj_status bcj_aggregate_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    aggregation *all = run->state;
    BCJ_TRY(flush_threads(all, err));
    if (all->glossary) BCJ_TRY(bcj_glossary_share(all->glossary, err));
    bcj_status st = bcj_merge_source_new(run->query, run->node, bcj_exchange_take_store(all->sink.exchange),
                                         all->glossary, out, err);
    all->glossary = NULL;
    return bcj_agree_if_failed(run->query, st, err);
}

void bcj_aggregate_close(void *state) {
    aggregation *all = state;
    bcj_glossary_free(all->glossary);
    bcj_partial_grouping_close(all->partial);
    bcj_exchange_free(all->sink.exchange);
    bcj_arena_free(&all->arena);
    bcj_free(all);
}
