#include "exec/shared.h"

#include "exec/store_source.h"

typedef struct bcj_shared_result {
    const bcj_shared_plan *plan;
    bcj_store *store; /* this rank's rows */
    bcj_sink *sink;   /* while the plan runs, and the result is its first reader's state */
    struct bcj_shared_result *next;
} bcj_shared_result;

static const bcj_shared_result *find_result(const bcj_node_run *reader) {
    const bcj_shared_result *result = reader->query->shared_results;
    while (result && result->plan != reader->node->shared.plan) result = result->next;
    return result;
}

static bcj_status begin_result(bcj_node_run *reader, bcj_stage_inputs *inputs, bcj_error *err) {
    const bcj_query_state *query = reader->query;
    bcj_shared_result *result = reader->state = BCJ_NEW(query->team->budget, bcj_shared_result, 1);
    if (!result) return bcj_fail_memory(err);
    result->plan = reader->node->shared.plan;
    BCJ_TRY(bcj_store_sink_new(query, "shared subplan", result->plan->columns, &result->store, &result->sink, err));
    bcj_stage_inputs_add(inputs, result->plan->root, result->sink);
    return BCJ_OK;
}

bcj_status bcj_shared_next_inputs(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err) {
    bcj_shared_result *made = run->state;
    if (!made) return find_result(run) ? BCJ_OK : bcj_agree_if_failed(run->query, begin_result(run, inputs, err), err);
    bcj_store_sink_free(made->sink);
    made->sink = run->state = NULL;
    made->next = run->query->shared_results;
    run->query->shared_results = made;
    return BCJ_OK;
}

bcj_status bcj_shared_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    bcj_status st = bcj_store_source_new(run->query, find_result(run)->store, 0, 1, run->node->outputs,
                                         run->node->shared.columns, out, err);
    return bcj_agree_if_failed(run->query, st, err);
}

void bcj_shared_close(void *state) {
    bcj_shared_result *result = state;
    bcj_store_sink_free(result->sink);
    bcj_store_free(result->store);
    bcj_free(result);
}

static void forget(bcj_query_state *query, bool all) {
    for (bcj_shared_result **link = &query->shared_results, *result; (result = *link);) {
        if (!all && !result->plan->varies_by_level) {
            link = &result->next;
            continue;
        }
        *link = result->next;
        bcj_shared_close(result);
    }
}

void bcj_shared_results_end_level(bcj_query_state *query) { forget(query, false); }

void bcj_shared_results_free(bcj_query_state *query) { forget(query, true); }
