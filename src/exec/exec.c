#include "exec/join/resident.h"
#include "exec/result.h"
#include "exec/shared.h"

/* The scan whose rows stream to the result, each on its own; or NULL. */
static const bcj_node *streaming_scan(const bcj_node *node) {
    if (node->kind == BCJ_NODE_SCAN) return bcj_table_describe(node->scan.table)->is_local ? NULL : node;
    if (node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_PROJECT || node->kind == BCJ_NODE_GENERATE)
        return streaming_scan(node->children[0]);
    if (node->kind != BCJ_NODE_JOIN) return NULL;
    const bcj_join *join = &node->join;
    bool is_broadcast = join->adaptive || join->strategy <= BCJ_BROADCAST_NESTED_LOOP_JOIN;
    return is_broadcast && !bcj_join_marks_build_rows(join) ? streaming_scan(bcj_join_probe_child(node)) : NULL;
}

/* Whether every run gives the same rows: a limit, or an aggregate that picks a value, may choose differently. */
static bool is_repeatable(const bcj_node *node) {
    if (node->kind == BCJ_NODE_LIMIT ||
        (node->kind == BCJ_NODE_SORT && (node->order.limit != BCJ_NO_LIMIT || node->order.offset)))
        return false;
    if (node->kind == BCJ_NODE_WINDOW) return false; /* rows that tie may come in another order */
    for (uint32_t a = 0; node->kind == BCJ_NODE_AGGREGATE && a < node->aggregate.n_aggregates; a++)
        if (bcj_aggregate_is_arbitrary(&node->aggregate.aggregates[a])) return false;
    for (uint32_t c = 0; c < node->n_children; c++)
        if (!is_repeatable(node->children[c])) return false;
    return true;
}

bool bcj_plan_is_resumable(const bcj_plan *plan) {
    return streaming_scan(plan->root) && !plan->is_volatile && is_repeatable(plan->root);
}

/* Lists the addresses of the counts that each rank has only its own share of. */
static void list_counters(const bcj_node *node, bcj_buffer *counters) {
    bcj_buffer_add(counters, &node->measured_rows, sizeof node->measured_rows);
    if (node->kind == BCJ_NODE_JOIN) {
        bcj_join_stats *stats = node->join.stats;
        uint64_t *shares[] = {&stats->probe_rows, &stats->unmatched_probe_rows, &stats->output_rows,
                              &stats->duplicate_build_keys, &stats->shuffled_bytes};
        bcj_buffer_add(counters, shares, sizeof shares);
    }
    for (uint32_t c = 0; c < node->n_children; c++) list_counters(node->children[c], counters);
}

static bcj_status sum_counts(bcj_query_state *query, bcj_outcome *outcome, bcj_error *err) {
    bcj_buffer list = {.budget = query->team->budget};
    uint64_t n_unfinished = !query->read_inputs_whole, *own[] = {&outcome->n_rows, &n_unfinished};
    bcj_buffer_add(&list, own, sizeof own);
    list_counters(query->plan->root, &list);
    uint64_t *const *counters = (uint64_t *const *)list.data;
    size_t n = list.size / sizeof *counters;
    uint64_t *values = list.failed || query->key_samples.failed ? NULL : BCJ_NEW(list.budget, uint64_t, n);
    for (size_t i = 0; values && i < n; i++) values[i] = *counters[i];
    bcj_status st =
        bcj_cluster_reduce(query->cluster, values ? BCJ_OK : bcj_fail_memory(err), BCJ_REDUCE_SUM, values, n, err);
    for (size_t i = 0; st == BCJ_OK && values && i < n; i++) *counters[i] = values[i];
    outcome->read_inputs_whole = !n_unfinished;
    bcj_free(values);
    bcj_buffer_free(&list);
    return st;
}

static bcj_status run(const bcj_engine *engine, const bcj_plan *plan, const bcj_destination *destination,
                      bcj_outcome *out, bcj_error *err) {
    const bcj_team *team = bcj_cluster_team(engine->cluster);
    bcj_query_state query = {.engine = engine,
                             .cluster = engine->cluster,
                             .team = team,
                             .plan = plan,
                             .n_threads = bcj_pool_n_threads(team->pool),
                             .read_inputs_whole = true,
                             .key_samples.budget = team->budget,
                             .output = destination->output,
                             .keeps_plan_order = !destination->output && !destination->dataset};
    if (destination->output && bcj_output_describe(destination->output)->is_folder && bcj_plan_is_resumable(plan))
        query.parted_scan = streaming_scan(plan->root);
    *out = (bcj_outcome){0};
    bcj_status st = bcj_agree(team, bcj_spill_new(team, &query.spill, err), err);
    if (st == BCJ_OK) st = bcj_result_feed(&query, destination, &out->n_rows, err);
    if (st == BCJ_OK) st = sum_counts(&query, out, err);
    if (st == BCJ_OK) st = bcj_joins_warn_of_no_match(&query, err);
    bcj_residents_sweep(&query, true);
    bcj_shared_results_free(&query);
    bcj_spill_free(query.spill);
    bcj_buffer_free(&query.key_samples);
    return st;
}

static bcj_status confirm_guesses(const bcj_node *node, const bcj_team *team, bcj_error *err) {
    if (node->kind == BCJ_NODE_SCAN && bcj_table_describe(node->scan.table)->is_guessed) {
        bool changed;
        BCJ_TRY(bcj_table_confirm(node->scan.table, team, &changed, err));
        if (changed)
            return bcj_fail_as(err, BCJ_MISFIT, "the samples of \"%s\" were misleading",
                               bcj_table_describe(node->scan.table)->name);
    }
    for (uint32_t c = 0; c < node->n_children; c++) BCJ_TRY(confirm_guesses(node->children[c], team, err));
    return BCJ_OK;
}

static bcj_status write_dataset(const bcj_engine *engine, bcj_dataset *dataset, const uint32_t *columns,
                                bcj_output *output, bcj_error *err) {
    bcj_schema schema = bcj_dataset_describe(dataset)->schema;
    uint64_t n_rows = 0, n_scanned = engine->stats->rows_scanned;
    bcj_node node = {.kind = BCJ_NODE_DATASET,
                     .outputs = {schema.n_fields, columns},
                     .measured_rows = &n_rows,
                     .dataset = {dataset, columns}};
    bcj_plan plan = {&node, schema.n_fields, schema.fields, schema, columns, 0, false};
    bcj_outcome outcome;
    bcj_status st = run(engine, &plan, &(bcj_destination){.output = output}, &outcome, err);
    engine->stats->rows_scanned = n_scanned;
    return st;
}

static bcj_status run_held_back(const bcj_engine *engine, const bcj_plan *plan, bcj_output *output, bcj_outcome *out,
                                bcj_error *err) {
    const bcj_team *team = bcj_cluster_team(engine->cluster);
    bcj_dataset *held = NULL;
    uint32_t *columns = BCJ_NEW(team->budget, uint32_t, plan->schema.n_fields);
    for (uint32_t c = 0; columns && c < plan->schema.n_fields; c++) columns[c] = c;
    bcj_status st = bcj_agree(
        team, columns ? bcj_dataset_new("result", plan->schema, team, &held, err) : bcj_fail_memory(err), err);
    if (st == BCJ_OK) st = run(engine, plan, &(bcj_destination){.dataset = held}, out, err);
    if (st == BCJ_OK && !out->read_inputs_whole) st = confirm_guesses(plan->root, team, err);
    if (st == BCJ_OK) st = write_dataset(engine, held, columns, output, err);
    bcj_dataset_free(held);
    bcj_free(columns);
    return st;
}

bcj_status bcj_execute(const bcj_engine *engine, const bcj_plan *plan, const bcj_destination *destination,
                       bcj_outcome *out, bcj_error *err) {
    if (destination->hold_back && destination->output)
        return run_held_back(engine, plan, destination->output, out, err);
    return run(engine, plan, destination, out, err);
}
