#include "api/execution.h"

#include "api/catalog.h"
#include "api/session.h"
#include "base/hash.h"
#include "base/units.h"

/* A frame's files, or else the path in parquet.`path`. */
struct bcj_table_key {
    const bcj_df *df;
    const char *path;
    bcj_format format;
};

static struct bcj_table_key key_of(const bcj_session *session, const char *name, bcj_format format) {
    if (format == BCJ_FORMAT_AUTO) return (struct bcj_table_key){.df = bcj_view_resolve(session, name)};
    return (struct bcj_table_key){.path = name, .format = format};
}

static bcj_table *opened_table(const bcj_execution *execution, struct bcj_table_key key) {
    for (uint32_t i = 0; i < execution->n_tables; i++) {
        const struct bcj_table_key *open = &execution->keys[i];
        if (open->df == key.df && open->format == key.format && (key.df || !strcmp(open->path, key.path)))
            return execution->tables[i];
    }
    return NULL;
}

static bool find_source(void *context, const char *name, bcj_format format, bcj_catalog_entry *out) {
    const bcj_execution *execution = context;
    struct bcj_table_key key = key_of(execution->session, name, format);
    *out = (bcj_catalog_entry){0};
    if (!key.df && !key.path) return false;
    if (key.df && key.df->dataset) out->dataset = key.df->dataset;
    else if (key.df && !key.df->files) out->view = &key.df->node;
    else out->table = opened_table(execution, key);
    return true;
}

static const char *source_name_at(void *context, size_t index) {
    return bcj_view_name_at(((const bcj_execution *)context)->session, index);
}

/* Listing a query's references visits every view and dataset under it, which is what the fingerprint needs. */
static bool find_and_fingerprint(void *context, const char *name, bcj_format format, bcj_catalog_entry *out) {
    bcj_execution *execution = context;
    const bcj_df *df = key_of(execution->session, name, format).df;
    uint64_t hash = !df ? 0 : df->dataset ? df->dataset_fingerprint : df->fingerprint;
    execution->fingerprint = bcj_hash_combine(execution->fingerprint, hash);
    return find_source(context, name, format, out);
}

static void begin(bcj_execution *execution, bcj_df *df) {
    bcj_session *session = df->session;
    *execution = (bcj_execution){
        .session = session,
        .df = df,
        .arena.budget = session->team->budget,
        .catalog = {execution, find_source, source_name_at},
        .input_paths.budget = session->team->budget,
        .fingerprint = bcj_hash_combine(df->fingerprint, bcj_settings_fingerprint(&session->settings)),
        .start_seconds = bcj_now_seconds(),
        .now_micros = bcj_epoch_nanoseconds() / 1000,
    };
}

static void end(bcj_execution *execution) {
    for (uint32_t i = 0; i < execution->n_tables; i++) bcj_table_close(execution->tables[i]);
    bcj_buffer_free(&execution->input_paths);
    bcj_arena_free(&execution->arena);
}

static bcj_status list_references(bcj_execution *execution, bcj_references *out, bcj_error *err) {
    bcj_catalog catalog = {execution, find_and_fingerprint, source_name_at};
    BCJ_TRY(bcj_df_check(execution->df, err));
    BCJ_TRY(bcj_query_references(&execution->arena, &execution->df->node, &catalog, out, err));
    execution->tables = BCJ_ARENA_NEW(&execution->arena, bcj_table *, out->n);
    execution->keys = BCJ_ARENA_NEW(&execution->arena, struct bcj_table_key, out->n);
    return execution->tables && execution->keys ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status open_table(bcj_execution *execution, const bcj_reference *reference, bcj_error *err) {
    bcj_session *session = execution->session;
    struct bcj_table_key key = key_of(session, reference->name, reference->format);
    if (key.df && key.df->is_cached)
        bcj_buffer_add(&execution->input_paths, key.df->cached_paths.data, key.df->cached_paths.size);
    if ((key.df && key.df->dataset) || opened_table(execution, key)) return BCJ_OK;
    bcj_table_spec spec =
        key.df ? *key.df->files : (bcj_table_spec){.path = key.path, .format = key.format, .spark_defaults = true};
    spec.zone = session->settings.sql.zone;
    if (!key.df || strcmp(reference->name, key.df->source_name) != 0) spec.name = reference->name;
    bcj_table *table;
    bcj_status st = bcj_table_open(&spec, session->team, &table, err);
    if (st == BCJ_USAGE && spec.spark_defaults) st = err->status = BCJ_FAILED; /* the options were SQL */
    if (st != BCJ_OK) {
        err->span = reference->span;
        return st;
    }
    execution->keys[execution->n_tables] = key;
    execution->tables[execution->n_tables++] = table;
    execution->fingerprint = bcj_hash_combine(execution->fingerprint, bcj_table_describe(table)->fingerprint);
    bcj_history_add_input(&session->history, table);
    const char *path;
    for (uint64_t i = 0; (path = bcj_table_file_path(table, i)); i++)
        bcj_buffer_add(&execution->input_paths, path, strlen(path) + 1);
    return BCJ_OK;
}

static bcj_status open_tables(bcj_execution *execution, bcj_error *err) {
    bcj_references references = {0};
    bcj_status st = list_references(execution, &references, err);
    BCJ_TRY(bcj_cluster_reduce(execution->session->cluster, st, BCJ_REDUCE_MAX, &execution->now_micros, 1, err));
    for (uint32_t i = 0; i < references.n; i++) BCJ_TRY(open_table(execution, &references.items[i], err));
    return BCJ_OK;
}

bool bcj_execution_has_guesses(const bcj_execution *execution) {
    for (uint32_t i = 0; i < execution->n_tables; i++)
        if (bcj_table_describe(execution->tables[i])->is_guessed) return true;
    return false;
}

static bcj_status confirm_guesses(bcj_execution *execution, bcj_error *err) {
    for (uint32_t i = 0; i < execution->n_tables; i++) {
        bool changed = false;
        if (!bcj_table_describe(execution->tables[i])->is_guessed) continue;
        BCJ_TRY(bcj_table_confirm(execution->tables[i], execution->session->team, &changed, err));
        execution->has_wrong_guess |= changed;
    }
    return BCJ_OK;
}

static void pass_on_progress(void *context, const bcj_progress *progress) {
    const bcj_session_options *options = context;
    options->on_progress(options->context, &(bcj_progress_report){progress->phase, progress->n_rows,
                                                                  progress->fraction_done, progress->elapsed_seconds});
}

bcj_status bcj_execution_run(bcj_execution *execution, const bcj_destination *destination, bcj_error *err) {
    bcj_session *session = execution->session;
    bool shows_progress = session->options.on_progress && session->team->rank == 0;
    bcj_engine engine = {.cluster = session->cluster,
                         .settings = session->settings.join,
                         .stats = &session->history.stats,
                         .cached_relation_bytes = &session->cached_relation_bytes,
                         .progress = shows_progress ? pass_on_progress : NULL,
                         .progress_context = &session->options};
    bcj_outcome outcome = {0};
    bcj_status st = bcj_execute(&engine, &execution->planned.plan, destination, &outcome, err);
    if (shows_progress) session->options.on_progress(session->options.context, NULL);
    if (!session->history.is_on) bcj_buffer_free(&session->history.stats.phases);
    BCJ_TRY(st);
    execution->n_rows = outcome.n_rows;
    if (!outcome.read_inputs_whole && bcj_execution_has_guesses(execution)) {
        execution->is_failure_final = true;
        BCJ_TRY(confirm_guesses(execution, err));
        execution->is_failure_final = false;
        if (execution->has_wrong_guess) return bcj_fail_as(err, BCJ_MISFIT, "a CSV table's types were misjudged");
    }
    /* This can fail too, so it comes before the output is published. */
    for (uint32_t i = 0; i < execution->n_tables; i++)
        BCJ_TRY(bcj_table_report(execution->tables[i], session->team, err));
    return BCJ_OK;
}

static bcj_status plan_and_attempt(bcj_execution *execution, const bcj_action *action, bcj_error *err) {
    bcj_session *session = execution->session;
    double node_memory = (double)bcj_cluster_node_memory(session->cluster);
    bcj_plan_options options = {
        .catalog = &execution->catalog,
        .settings = session->settings.join,
        .sql = session->settings.sql,
        .n_ranks = session->team->n_ranks,
        .now_micros = (int64_t)execution->now_micros,
        .broadcast_limit_bytes = (uint64_t)(node_memory * session->settings.join.memory_fraction),
        .warnings = &session->team->warnings,
        .will_run = action->will_run,
        .keep_logical_plans = action->keep_logical_plans,
    };
    bcj_status st = bcj_buffer_check(&execution->input_paths, err);
    if (st == BCJ_OK) st = bcj_query_plan(&execution->arena, &execution->df->node, &options, &execution->planned, err);
    st = bcj_agree(session->team, st, err);
    if (st == BCJ_OK) return action->attempt(execution, action->context, err);
    /* A misspelt name is not worth reading a large table whole for, unless JSON's samples may have missed it. */
    execution->is_failure_final = strncmp(err->message, "unknown ", strlen("unknown ")) == 0;
    for (uint32_t i = 0; i < execution->n_tables; i++)
        if (bcj_table_describe(execution->tables[i])->format == BCJ_FORMAT_JSONL) execution->is_failure_final = false;
    return st;
}

/* Whether a wrong guess could be the cause, and reading the tables whole is worth the wait. Collective. */
static bool suspects_guesses(const bcj_execution *execution, bcj_status failure) {
    bcj_session *session = execution->session;
    if (execution->is_failure_final || (failure != BCJ_FAILED && failure != BCJ_MISFIT)) return false;
    if (bcj_cluster_is_broken(session->cluster)) return false;
    bcj_error unused;
    bcj_status st = atomic_load(&session->is_interrupted) ? bcj_fail(&unused, "interrupted") : BCJ_OK;
    return bcj_agree(session->team, st, &unused) == BCJ_OK;
}

static bcj_status attempt_until_sure(bcj_execution *execution, const bcj_action *action, bcj_error *err) {
    if (action->confirm_first) BCJ_TRY(confirm_guesses(execution, err));
    bool had_guesses = bcj_execution_has_guesses(execution);
    bcj_status st = plan_and_attempt(execution, action, err);
    if (st != BCJ_OK && had_guesses && suspects_guesses(execution, st)) {
        bcj_error first = *err;
        BCJ_TRY(confirm_guesses(execution, err));
        execution->has_wrong_guess |= st == BCJ_MISFIT;
        if (execution->has_wrong_guess) st = plan_and_attempt(execution, action, err);
        else *err = first;
    }
    for (uint32_t i = 0; st == BCJ_FAILED && !execution->is_failure_final && i < execution->n_tables; i++)
        bcj_table_explain_failure(execution->tables[i], err);
    return st;
}

bcj_status bcj_df_perform(bcj_df *df, const bcj_action *action, bcj_error *err) {
    bcj_execution execution;
    begin(&execution, df);
    bcj_status st = open_tables(&execution, err);
    if (st == BCJ_OK) st = attempt_until_sure(&execution, action, err);
    if (st == BCJ_OK && action->will_run && !df->is_unmetered) bcj_history_add_query(&df->session->history, &execution);
    end(&execution);
    return st;
}

typedef struct {
    bcj_execution execution; /* first, so that the catalog's other calls can take it as theirs */
    const char *name;
    const bcj_query *query;
} proposal;

static bool find_proposed(void *context, const char *name, bcj_format format, bcj_catalog_entry *out) {
    const proposal *view = context;
    if (format != BCJ_FORMAT_AUTO || !bcj_name_equal(name, view->name)) return find_source(context, name, format, out);
    *out = (bcj_catalog_entry){.view = view->query};
    return true;
}

bcj_status bcj_df_check_references(bcj_df *df, const char *name, bcj_error *err) {
    BCJ_TRY(bcj_df_check(df, err));
    proposal view = {.name = name, .query = &df->node};
    begin(&view.execution, df);
    bcj_references unused;
    bcj_catalog catalog = {&view, find_proposed, source_name_at};
    bcj_status st = bcj_query_references(&view.execution.arena, &df->node, &catalog, &unused, err);
    end(&view.execution);
    return st;
}
