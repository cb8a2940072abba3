#include "api/metrics.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "api/session.h"
#include "base/units.h"
#include "column/text.h"
#include "exec/methods.h"

#define JSON_STYLE (JSON_INDENT(1) | JSON_REAL_PRECISION(6))

/* Jansson's constructors return NULL on failure and take over what they are given, so failures surface at the top. */
static json_t *appended(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static void record(bcj_history *history, json_t **list, json_t *item) {
    *list = appended(*list ? *list : json_array(), item);
    history->is_incomplete |= !*list;
}

static json_t *count(uint64_t n) { return json_integer((json_int_t)n); }

/* Names of files and columns need not be UTF-8, but JSON must. */
static json_t *text(const char *given) {
    if (!given) return json_null();
    char *copy = strdup(given);
    if (!copy) return NULL;
    size_t size = strlen(copy);
    for (size_t at = 0; (at += bcj_utf8_valid_prefix(copy + at, size - at)) < size;) copy[at] = '?';
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

typedef struct {
    const char *key;
    json_t *value;
} member;

static json_t *object_of(const member *members, size_t n) {
    json_t *object = json_object();
    int failed = 0;
    for (size_t i = 0; i < n; i++) failed |= json_object_set_new(object, members[i].key, members[i].value);
    if (!failed) return object;
    json_decref(object);
    return NULL;
}

#define OBJECT(...) object_of((member[]){__VA_ARGS__}, sizeof((member[]){__VA_ARGS__}) / sizeof(member))

void bcj_history_add_warning(bcj_history *history, const char *warning) {
    if (history->is_on) record(history, &history->warnings, text(warning));
}

void bcj_history_add_input(bcj_history *history, const bcj_table *table) {
    if (!history->is_on) return;
    if (!history->inputs) history->inputs = json_object();
    const char *path;
    for (uint64_t i = 0; (path = bcj_table_file_path(table, i)); i++)
        history->is_incomplete |= json_object_set_new_nocheck(history->inputs, path, json_null()) != 0;
}

bool bcj_session_has_read(const bcj_session *session, const char *path) {
    struct stat wanted, input;
    if (stat(path, &wanted) != 0) return false;
    const char *input_path;
    json_t *unused;
    json_object_foreach(session->history.inputs, input_path, unused) {
        if (stat(input_path, &input) == 0 && input.st_dev == wanted.st_dev && input.st_ino == wanted.st_ino)
            return true;
    }
    return session->history.is_incomplete;
}

static const char *operator_of(const bcj_node *node, const bcj_join_stats *stats) {
    if (node->kind != BCJ_NODE_JOIN) return bcj_node_methods_of(node)->name;
    if (node->join.is_runtime_filter) return "RuntimeFilter";
    return bcj_strategy_name(stats->ran ? stats->strategy : node->join.strategy);
}

static bool may_drop_rows(const bcj_node *node) {
    if (node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_JOIN || node->kind == BCJ_NODE_LIMIT) return true;
    for (uint32_t i = 0; i < node->n_children; i++)
        if (may_drop_rows(node->children[i])) return true;
    return false;
}

static json_t *describe_join(const bcj_node *node, const bcj_profile *profile) {
    static const char *const types[] = {"inner", "left", "right", "full", "semi", "anti", "mark", "single"};
    const bcj_join *join = &node->join;
    const bcj_join_stats *stats = &profile->nodes[node->id].join;
    return OBJECT(
        {"operator", text(operator_of(node, stats))}, {"type", text(types[join->type])},
        {"build_side", text(join->build_left != stats->is_swapped ? "left" : "right")},
        {"swapped", json_boolean(stats->is_swapped)}, {"heavy_keys", json_boolean(stats->has_heavy_keys)},
        {"split_partitions", count(stats->split_partitions)}, {"build_table", text(join->build_name)},
        {"reason", text(stats->reason ? stats->reason : join->reason)},
        {"decision", text(*stats->decision ? stats->decision : join->why)}, {"index", text(stats->index)},
        {"build_is_filtered", json_boolean(may_drop_rows(bcj_join_build_child(node)))},
        {"ran", json_boolean(stats->ran)}, {"reused", json_boolean(stats->reused)},
        {"build_rows", count(stats->build_rows)}, {"duplicate_build_keys", count(stats->duplicate_build_keys)},
        {"relation_bytes", count(stats->relation_bytes)}, {"limit_bytes", count(stats->limit_bytes)},
        {"wire_bytes", count(stats->broadcast.wire_bytes)}, {"copies", count(stats->broadcast.copies)},
        {"algorithm", text(stats->broadcast.algorithm)}, {"block_bytes", count(stats->broadcast.block_bytes)},
        {"shuffled_bytes", count(stats->shuffled_bytes)}, {"collect_seconds", json_real(stats->collect_seconds)},
        {"build_seconds", json_real(stats->build_seconds)}, {"broadcast_seconds", json_real(stats->broadcast.seconds)},
        {"probe_rows", count(stats->probe_rows)}, {"unmatched_probe_rows", count(stats->unmatched_probe_rows)},
        {"output_rows", count(stats->output_rows)});
}

/* Leaves `buffer` freed. */
static json_t *take_text(bcj_buffer *buffer) {
    json_t *string = buffer->failed ? NULL : text(bcj_buffer_text(buffer));
    bcj_buffer_free(buffer);
    return string;
}

static json_t *thread_seconds(const bcj_node_stats *stats) { return json_real((double)stats->nanoseconds * 1e-9); }

static json_t *describe_node(const bcj_execution *execution, const bcj_node *node, unsigned depth) {
    const bcj_planned *planned = &execution->planned;
    bcj_buffer detail = {.budget = execution->arena.budget};
    const bcj_node_stats *stats = &planned->profile.nodes[node->id];
    bcj_plan_explain_node(planned, node, &detail);
    const char *table = NULL;
    uint64_t size_bytes = 0;
    json_t *join = json_null(), *columns = json_array();
    if (node->kind == BCJ_NODE_SCAN) {
        const bcj_table_info *info = bcj_table_describe(node->scan.table);
        table = info->name, size_bytes = info->size_bytes;
    } else if (node->kind == BCJ_NODE_DATASET) {
        const bcj_dataset_info *info = bcj_dataset_describe(node->dataset.dataset);
        table = info->name, size_bytes = info->size_bytes;
    }
    for (uint32_t i = 0; i < planned->n_joins; i++)
        if (planned->joins[i] == node) join = count(i);
    for (uint32_t i = 0; i < node->outputs.n; i++)
        columns = appended(columns, text(planned->plan.slots[node->outputs.items[i]].name));
    return OBJECT({"depth", count(depth)}, {"operator", text(operator_of(node, &stats->join))},
                  {"stage", count(node->stage->id)}, {"rows", count(stats->n_rows)},
                  {"thread_seconds", thread_seconds(stats)}, {"files_read", count(stats->n_files)},
                  {"bytes_read", count(stats->n_bytes)}, {"table", text(table)}, {"table_bytes", count(size_bytes)},
                  {"join", join}, {"columns", columns}, {"detail", take_text(&detail)});
}

static json_t *with_subtree(json_t *nodes, const bcj_execution *execution, const bcj_node *node, unsigned depth) {
    nodes = appended(nodes, describe_node(execution, node, depth));
    for (uint32_t i = 0; i < node->n_children; i++)
        nodes = with_subtree(nodes, execution, node->children[i], depth + 1);
    return nodes;
}

/* `top` and `consumer` are places in the list of nodes. */
static json_t *list_stages(const bcj_planned *planned) {
    json_t *list = json_array();
    for (const bcj_stage *stage = planned->plan.stages; stage < planned->plan.stages + planned->plan.n_stages; stage++)
        list = appended(list, OBJECT({"top", count(stage->nodes[0]->id)}, {"edge", text(bcj_edge_name(stage->edge))},
                                     {"consumer", stage->consumer ? count(stage->consumer->id) : json_null()},
                                     {"seconds", json_real(planned->profile.stage_seconds[stage->id])}));
    return list;
}

void bcj_history_add_query(bcj_history *history, const bcj_execution *execution) {
    if (!history->is_on || execution->session->team->rank != 0) return;
    const bcj_planned *planned = &execution->planned;
    json_t *joins = json_array();
    for (uint32_t i = 0; i < planned->n_joins; i++)
        joins = appended(joins, describe_join(planned->joins[i], &planned->profile));
    bcj_buffer explained = {.budget = execution->arena.budget};
    bcj_plan_explain(planned, BCJ_EXPLAIN_ANALYZE, &explained);
    record(history, &history->queries,
           OBJECT({"sql", text(execution->df->sql)}, {"rows", count(execution->n_rows)},
                  {"start_seconds", json_real(execution->start_seconds - history->start_seconds)},
                  {"seconds", json_real(bcj_now_seconds() - execution->start_seconds)},
                  {"resumed_parts", count(execution->n_resumed_parts)}, {"joins", joins},
                  {"plan", with_subtree(json_array(), execution, planned->plan.root, 0)},
                  {"stages", list_stages(planned)},
                  {"result_thread_seconds", thread_seconds(&planned->profile.nodes[planned->plan.n_nodes])},
                  {"explain", take_text(&explained)}));
}

void bcj_history_add_failure(bcj_history *history, const bcj_execution *execution, const bcj_error *err) {
    if (!history->is_on || execution->session->team->rank != 0) return;
    record(history, &history->failures,
           OBJECT({"sql", text(execution->df->sql)}, {"message", text(err->message)},
                  {"start_seconds", json_real(execution->start_seconds - history->start_seconds)},
                  {"seconds", json_real(bcj_now_seconds() - execution->start_seconds)}));
}

static json_t *list_ids(const bcj_id_set *set) {
    json_t *ids = json_array();
    BCJ_EACH_ID(id, set) ids = appended(ids, count(id));
    return ids;
}

static json_t *list_phases(const bcj_history *history) {
    const bcj_phase *phases = (const bcj_phase *)history->stats.phases.data;
    json_t *list = json_array();
    for (size_t i = 0; i < history->stats.phases.size / sizeof *phases; i++) {
        list = appended(list, OBJECT({"name", text(phases[i].name)},
                                     {"start_seconds", json_real(phases[i].start_seconds - history->start_seconds)},
                                     {"seconds", json_real(phases[i].end_seconds - phases[i].start_seconds)},
                                     {"busy_seconds", json_real(phases[i].busy_seconds)}));
    }
    return list;
}

static json_t *describe_rank(const bcj_session *session) {
    const bcj_team *team = session->team;
    const bcj_rank_stats *stats = &session->history.stats;
    bcj_id_set cpus, numa_nodes;
    bcj_cluster_observed_placement(session->cluster, &cpus, &numa_nodes);
    return OBJECT({"rank", count(team->rank)}, {"host", text(team->host)}, {"cpus", list_ids(&cpus)},
                  {"numa_nodes", list_ids(&numa_nodes)}, {"threads", count(bcj_pool_n_threads(team->pool))},
                  {"rows_scanned", count(stats->rows_scanned)}, {"busy_seconds", json_real(stats->busy_seconds)},
                  {"peak_bytes", count(team->budget->peak_bytes)}, {"limit_bytes", count(team->budget->limit_bytes)},
                  {"spilled_bytes", count(team->budget->spilled_bytes)}, {"phases", list_phases(&session->history)});
}

static json_t *list_or_empty(json_t *list) { return list ? json_incref(list) : json_array(); }

static json_t *describe_run(const bcj_session *session, const bcj_bytes *ranks) {
    const bcj_team *team = session->team;
    const bcj_history *history = &session->history;
    json_t *placement = json_array();
    for (unsigned i = 0; i < team->n_ranks; i++)
        placement = appended(placement, json_loadb((const char *)ranks[i].data, ranks[i].size, 0, NULL));
    return OBJECT({"version", text(bcj_version())}, {"ranks", count(team->n_ranks)}, {"nodes", count(team->n_nodes)},
                  {"seconds", json_real(bcj_now_seconds() - history->start_seconds)},
                  {"collectives", count(bcj_cluster_n_collectives(session->cluster))}, {"placement", placement},
                  {"queries", list_or_empty(history->queries)}, {"failures", list_or_empty(history->failures)},
                  {"warnings", list_or_empty(history->warnings)});
}

static int add_to_buffer(const char *data, size_t size, void *buffer) {
    bcj_buffer_add(buffer, data, size);
    return 0;
}

/* Takes over `value`. */
static bcj_status print(json_t *value, size_t style, bcj_buffer *out, bcj_error *err) {
    int failed = json_dump_callback(value, add_to_buffer, out, style);
    json_decref(value);
    return failed ? bcj_fail_memory(err) : bcj_buffer_check(out, err);
}

static void forget_queries(bcj_history *history) {
    json_decref(history->queries);
    json_decref(history->failures);
    json_decref(history->warnings);
    bcj_buffer_free(&history->stats.phases);
    history->queries = history->failures = history->warnings = NULL;
    history->stats = (bcj_rank_stats){.phases = history->stats.phases};
    history->start_seconds = bcj_now_seconds();
}

static bcj_status gather(bcj_session *session, const char **json, bcj_error *err) {
    const bcj_team *team = session->team;
    if (!session->history.is_on) return bcj_fail_as(err, BCJ_USAGE, "the session was opened without record_metrics");
    bcj_arena arena = {.budget = team->budget};
    bcj_buffer mine = {.budget = team->budget}, whole = {.budget = team->budget};
    const bcj_bytes *ranks;
    bool is_complete = !session->history.is_incomplete && !session->history.stats.phases.failed;
    bcj_status st = is_complete ? print(describe_rank(session), JSON_COMPACT, &mine, err) : bcj_fail_memory(err);
    st = bcj_cluster_gather(session->cluster, st, bcj_buffer_bytes(&mine), &arena, &ranks, err);
    if (st == BCJ_OK && team->rank == 0) {
        st = print(describe_run(session, ranks), JSON_STYLE, &whole, err);
        bcj_buffer_add_byte(&whole, '\n');
    }
    st = bcj_session_return_text(session, st, &whole, json, err);
    forget_queries(&session->history);
    session->history.is_incomplete = false;
    bcj_buffer_free(&whole);
    bcj_buffer_free(&mine);
    bcj_arena_free(&arena);
    return st;
}

bcj_code bcj_session_metrics(bcj_session *session, const char **json) {
    bcj_error err;
    *json = "";
    return bcj_session_conclude(session, gather(session, json, &err), &err);
}

void bcj_history_clear(bcj_history *history) {
    forget_queries(history);
    json_decref(history->inputs);
    history->inputs = NULL;
}
