#include "api/actions.h"

#include <strings.h>

#include "api/session.h"
#include "api/tables.h"

bcj_status bcj_action_perform(bcj_df *df, const bcj_action *action, bcj_error *err) {
    BCJ_TRY(bcj_agree(df->session->team, bcj_df_check(df, err), err));
    BCJ_TRY(bcj_tables_load(df->session, &df->node, NULL, err));
    return bcj_df_perform(df, action, err);
}

typedef struct {
    const char *name;
    bcj_destination destination;
    bcj_df *keeper; /* of what the rows depend on, or NULL */
} collecting;

typedef struct {
    bcj_df *df;
    bcj_terms lineage;
} remembering;

static bcj_status remember_lineage(void *context, bcj_error *err) {
    (void)err;
    const remembering *work = context;
    work->df->lineage = bcj_lineage_copy(&work->df->arena, work->lineage);
    return BCJ_OK;
}

static bcj_status attempt_collect(bcj_execution *execution, void *context, bcj_error *err) {
    collecting *work = context;
    const bcj_team *team = execution->session->team;
    bcj_dataset_free(work->destination.dataset);
    work->destination.dataset = NULL;
    if (work->keeper) {
        work->keeper->dataset_fingerprint = execution->fingerprint;
        bcj_buffer_free(&work->keeper->cached_paths);
        work->keeper->cached_paths.budget = team->budget;
        bcj_buffer_add(&work->keeper->cached_paths, execution->input_paths.data, execution->input_paths.size);
    }
    bcj_status st = bcj_dataset_new(work->name, execution->planned.plan.schema, team, &work->destination.dataset, err);
    if (st == BCJ_OK && work->keeper) st = bcj_buffer_check(&work->keeper->cached_paths, err);
    if (st == BCJ_OK && work->keeper)
        st = bcj_arena_guard(&work->keeper->arena, remember_lineage,
                             &(remembering){work->keeper, execution->planned.lineage}, err);
    BCJ_TRY(bcj_agree(team, st, err));
    return bcj_execution_run(execution, &work->destination, err);
}

static bcj_status collect(bcj_df *df, collecting work, bcj_dataset **out, bcj_error *err) {
    bcj_status st =
        bcj_action_perform(df, &(bcj_action){.will_run = true, .attempt = attempt_collect, .context = &work}, err);
    if (st != BCJ_OK) bcj_dataset_free(work.destination.dataset);
    *out = st == BCJ_OK ? work.destination.dataset : NULL;
    return st;
}

bcj_status bcj_action_collect(bcj_df *df, const char *name, bcj_destination how, bcj_dataset **out, bcj_error *err) {
    return collect(df, (collecting){name, how, NULL}, out, err);
}

typedef struct {
    bcj_df *df;
    const char *name;
    bcj_query *recall;
    const bcj_query *reference;
} caching;

static bcj_status refer_to_cache(void *context, bcj_error *err) {
    (void)err;
    caching *work = context;
    bcj_df *df = work->df;
    work->recall =
        bcj_query_new(&df->arena, BCJ_QUERY_RECALL, (bcj_span){0, 0}, bcj_df_name_source(df, work->name), NULL);
    work->reference = work->recall;
    if (df->alias) work->reference = bcj_query_alias(&df->arena, work->reference, df->alias);
    if (df->hint) work->reference = bcj_query_hint(&df->arena, work->reference, df->hint);
    return BCJ_OK;
}

bcj_status bcj_action_cache(bcj_df *df, const char *name, bcj_error *err) {
    caching work = {.df = df, .name = name};
    bcj_status st = bcj_df_check(df, err);
    if (st == BCJ_OK && !df->dataset) st = bcj_arena_guard(&df->arena, refer_to_cache, &work, err);
    BCJ_TRY(bcj_agree(df->session->team, st, err));
    if (!work.reference) return BCJ_OK;
    /* A hint is for the joins that will use the rows; here it would have none, and warn. */
    const bcj_query *unhinted = df->definition;
    while (df->hint && unhinted->kind == BCJ_QUERY_HINT) unhinted = unhinted->inputs.items[0];
    df->node = *unhinted;
    st = collect(df, (collecting){name, .keeper = df}, &df->dataset, err);
    df->is_cached = st == BCJ_OK;
    df->session->has_cached |= df->is_cached;
    work.recall->terms = df->lineage;
    df->recall = work.reference;
    bcj_df_use_cache(df, df->is_cached);
    return st;
}

bcj_code bcj_df_cache(bcj_df *df) {
    bcj_error err;
    const char *name = df->alias ? df->alias : df->files ? df->files->name : "cached";
    return bcj_session_conclude(df->session, bcj_action_cache(df, name, &err), &err);
}

bcj_code bcj_df_checkpoint(bcj_df *df) {
    bcj_code code = bcj_df_cache(df);
    df->is_cached = false; /* so nothing drops the rows, and they stand for no file */
    bcj_buffer_free(&df->cached_paths);
    return code;
}

void bcj_action_unpersist(bcj_df *df) {
    if (!df->is_cached) return;
    bcj_dataset_free(df->dataset);
    df->dataset = NULL;
    df->is_cached = false;
    bcj_df_use_cache(df, false);
}

bcj_code bcj_df_unpersist(bcj_df *df) {
    bcj_error err;
    bcj_status st = bcj_agree(df->session->team, bcj_df_check(df, &err), &err);
    if (st == BCJ_OK) bcj_action_unpersist(df);
    return bcj_session_conclude(df->session, st, &err);
}

typedef struct {
    bcj_explain_mode mode;
    const char **text;
} explaining;

static bcj_status attempt_explain(bcj_execution *execution, void *context, bcj_error *err) {
    const explaining *work = context;
    if (work->mode == BCJ_EXPLAIN_ANALYZE) BCJ_TRY(bcj_execution_run(execution, &(bcj_destination){0}, err));
    bcj_buffer text = {.budget = execution->arena.budget};
    bcj_plan_explain(&execution->planned, work->mode, &text);
    bcj_status st = bcj_session_return_text(execution->session, BCJ_OK, &text, work->text, err);
    bcj_buffer_free(&text);
    return st;
}

bcj_status bcj_action_explain(bcj_df *df, bcj_explain_mode mode, const char **text, bcj_error *err) {
    bcj_action action = {.will_run = mode == BCJ_EXPLAIN_ANALYZE,
                         .keep_logical_plans = mode == BCJ_EXPLAIN_EXTENDED,
                         .attempt = attempt_explain,
                         .context = &(explaining){mode, text}};
    return bcj_action_perform(df, &action, err);
}

static bcj_status parse_explain_mode(const char *name, bcj_explain_mode *out, bcj_error *err) {
    if (!name) *out = BCJ_EXPLAIN_PLAIN;
    else if (!strcasecmp(name, "extended")) *out = BCJ_EXPLAIN_EXTENDED;
    else if (!strcasecmp(name, "cost")) *out = BCJ_EXPLAIN_COST;
    else if (!strcasecmp(name, "analyze")) *out = BCJ_EXPLAIN_ANALYZE;
    else return bcj_fail_as(err, BCJ_USAGE, "the mode of explain is extended, cost or analyze, not \"%s\"", name);
    return BCJ_OK;
}

bcj_code bcj_df_explain(bcj_df *df, const char *mode, const char **text) {
    bcj_error err;
    bcj_explain_mode parsed;
    *text = "";
    bcj_status st = parse_explain_mode(mode, &parsed, &err);
    if (st == BCJ_OK) st = bcj_action_explain(df, parsed, text, &err);
    return bcj_session_conclude(df->session, st, &err);
}
