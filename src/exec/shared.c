#include "exec/shared.h"

#include "exec/store_source.h"

struct bcj_shared_result {
    const bcj_shared_plan *plan;
    bcj_store *store; /* this rank's rows */
    struct bcj_shared_result *next;
};

static bcj_status run_plan(bcj_query_state *query, const bcj_shared_plan *plan, bcj_store **out, bcj_error *err) {
    bcj_arena arena = {.budget = query->team->budget};
    bcj_store_sink_spec spec = {.phase = "shared subplan",
                                .inputs = bcj_query_slot_exprs(query, plan->columns, &arena)};
    struct bcj_shared_result *result = BCJ_NEW(arena.budget, struct bcj_shared_result, 1);
    bcj_sink *sink = NULL;
    bcj_status st = result && spec.inputs.items ? bcj_store_new(query->spill, 1, out, err) : bcj_fail_memory(err);
    if (st == BCJ_OK) st = bcj_store_sink_new(query, *out, &spec, &sink, err);
    st = bcj_feed(query, st, plan->root, sink, err);
    bcj_store_sink_free(sink);
    bcj_arena_free(&arena);
    if (result) {
        *result = (struct bcj_shared_result){plan, *out, query->shared_results};
        query->shared_results = result;
    }
    return st;
}

bcj_status bcj_shared_open(bcj_query_state *query, const bcj_node *reader, bcj_source **out, bcj_error *err) {
    const struct bcj_shared_result *result = query->shared_results;
    while (result && result->plan != reader->shared.plan) result = result->next;
    bcj_store *store = result ? result->store : NULL;
    if (!result) BCJ_TRY(run_plan(query, reader->shared.plan, &store, err));
    return bcj_agree(query->team,
                     bcj_store_source_new(query, store, 0, 1, reader->outputs, reader->shared.columns, out, err), err);
}

static void forget(bcj_query_state *query, bool all) {
    for (struct bcj_shared_result **link = &query->shared_results, *result; (result = *link);) {
        if (!all && !result->plan->varies_by_level) {
            link = &result->next;
            continue;
        }
        *link = result->next;
        bcj_store_free(result->store);
        bcj_free(result);
    }
}

void bcj_shared_results_end_level(bcj_query_state *query) { forget(query, false); }

void bcj_shared_results_free(bcj_query_state *query) { forget(query, true); }
