#include "base/page_pool.h"
#include "exec/join/resident.h"
#include "exec/methods.h"
#include "exec/result.h"
#include "exec/shared.h"

#define IDLE_BYTES_BETWEEN_QUERIES (64 * BCJ_MIB)

/* Whether it takes one scan's rows to its edge, each on its own. */
static bool streams_one_scan(const bcj_stage *stage) {
    for (const bcj_node **node = stage->nodes; node < stage->nodes + stage->n_nodes; node++)
        if ((*node)->kind == BCJ_NODE_NUMBER ||
            ((*node)->kind == BCJ_NODE_JOIN && bcj_join_marks_build_rows(&(*node)->join)))
            return false;
    const bcj_node *source = bcj_stage_source(stage);
    return source->kind == BCJ_NODE_SCAN && !bcj_table_describe(source->scan.table)->is_local;
}

static bool is_repeatable(const bcj_node *node) {
    const bcj_node_methods *methods = bcj_node_methods_of(node);
    if (methods->may_vary && methods->may_vary(node)) return false;
    for (uint32_t c = 0; c < node->n_children; c++)
        if (!is_repeatable(node->children[c])) return false;
    return true;
}

bool bcj_plan_is_resumable(const bcj_plan *plan) {
    return streams_one_scan(plan->stages) && !plan->is_volatile && is_repeatable(plan->root);
}

/* The counts of which each rank has only its own share. */
#define NODE_SHARES(X)                                                                                                 \
    X(n_rows)                                                                                                          \
    X(nanoseconds)                                                                                                     \
    X(n_files)                                                                                                         \
    X(n_bytes)                                                                                                         \
    X(join.probe_rows)                                                                                                 \
    X(join.unmatched_probe_rows)                                                                                       \
    X(join.output_rows) X(join.duplicate_build_keys) X(join.shuffled_bytes) X(join.split_partitions)
#define APPEND(share) bcj_buffer_add_u64(&list, node->share);
#define REPLACE(share) node->share = bcj_cursor_u64(&totals);

static bcj_status sum_counts(bcj_query_state *query, bcj_outcome *outcome, bcj_error *err) {
    bcj_node_stats *first = query->engine->profile.nodes, *end = first + query->plan->n_nodes + 1;
    bcj_buffer list = {.budget = query->team->budget};
    bcj_buffer_add_u64(&list, outcome->n_rows);
    bcj_buffer_add_u64(&list, !query->read_inputs_whole);
    for (const bcj_node_stats *node = first; node < end; node++) {
        NODE_SHARES(APPEND)
    }
    bcj_status st = list.failed || query->key_samples.failed ? bcj_fail_memory(err) : BCJ_OK;
    st = bcj_cluster_reduce(query->cluster, st, BCJ_REDUCE_SUM, (uint64_t *)list.data, list.size / sizeof(uint64_t),
                            err);
    bcj_cursor totals = bcj_cursor_over(bcj_buffer_bytes(&list));
    outcome->n_rows = bcj_cursor_u64(&totals);
    outcome->read_inputs_whole = !bcj_cursor_u64(&totals);
    for (bcj_node_stats *node = first; st == BCJ_OK && node < end; node++) {
        NODE_SHARES(REPLACE)
    }
    bcj_buffer_free(&list);
    return st;
}

static bcj_status begin(bcj_query_state *query, const bcj_destination *destination, bcj_error *err) {
    const bcj_plan *plan = query->plan;
    /* Rows that are discarded are run for their counts, which are the plan's only if the steps keep its order. */
    if (!destination->output && !destination->dataset) query->fast_paths_off |= 1U << BCJ_FAST_STEP_REORDER;
    bcj_residents_begin_query(query);
    query->runs = BCJ_NEW(query->team->budget, bcj_node_run, plan->n_nodes);
    query->progress = BCJ_NEW(query->team->budget, bcj_thread_progress, query->n_threads);
    return query->runs && query->progress ? bcj_spill_new(query->team, &query->spill, err) : bcj_fail_memory(err);
}

static void end(bcj_query_state *query) {
    bcj_residents_sweep(query, true);
    bcj_shared_results_free(query);
    bcj_spill_free(query->spill);
    bcj_buffer_free(&query->key_samples);
    bcj_free(query->runs);
    bcj_free(query->progress);
    bcj_page_pool_trim(query->team->budget->pages, IDLE_BYTES_BETWEEN_QUERIES);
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
                             .stage = plan->stages,
                             .key_samples.budget = team->budget,
                             .fast_paths_off = engine->settings.fast_paths_off};
    *out = (bcj_outcome){0};
    bcj_status st = bcj_agree(team, begin(&query, destination, err), err);
    if (st == BCJ_OK) st = bcj_result_feed(&query, destination, &out->n_rows, err);
    if (st == BCJ_OK) st = sum_counts(&query, out, err);
    if (st == BCJ_OK) st = bcj_joins_warn_of_no_match(&query, err);
    end(&query);
    return st;
}

static bcj_status write_dataset(const bcj_engine *engine, bcj_dataset *dataset, const uint32_t *columns,
                                bcj_output *output, bcj_error *err) {
    bcj_schema schema = bcj_dataset_describe(dataset)->schema;
    uint64_t n_scanned = engine->stats->rows_scanned;
    const bcj_node *source;
    bcj_stage stage = {.edge = BCJ_EDGE_RESULT, .n_nodes = 1, .nodes = &source};
    bcj_node node = {.kind = BCJ_NODE_DATASET,
                     .stage = &stage,
                     .outputs = {schema.n_fields, columns},
                     .dataset = {dataset, columns}};
    source = &node;
    bcj_plan plan = {&node,   schema.n_fields, schema.fields, schema,
                     columns, .n_nodes = 1,    .n_stages = 1, .stages = &stage};
    bcj_node_stats stats[2] = {{0}};
    bcj_engine writer = *engine;
    writer.profile.nodes = stats;
    bcj_outcome outcome;
    bcj_status st = run(&writer, &plan, &(bcj_destination){.output = output}, &outcome, err);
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
    if (st == BCJ_OK) st = engine->check_result(engine->check_context, out, err);
    if (st == BCJ_OK) st = write_dataset(engine, held, columns, output, err);
    bcj_dataset_free(held);
    bcj_free(columns);
    return st;
}

bcj_status bcj_execute(const bcj_engine *engine, const bcj_plan *plan, const bcj_destination *destination,
                       bcj_outcome *out, bcj_error *err) {
    if (destination->hold_back && destination->output)
        return run_held_back(engine, plan, destination->output, out, err);
    BCJ_TRY(run(engine, plan, destination, out, err));
    return engine->check_result(engine->check_context, out, err);
}
