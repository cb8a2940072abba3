#include "api/execution.h"

#include "api/catalog.h"
#include "api/folder_hints.h"
#include "api/session.h"
#include "base/hash.h"
#include "base/units.h"
#include "exec/prune.h"
#include "format/table/cache.h"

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

static void begin(bcj_execution *execution, bcj_df *df, const bcj_action *action) {
    bcj_session *session = df->session;
    *execution = (bcj_execution){
        .session = session,
        .df = df,
        .action = action,
        .arena.budget = session->team->budget,
        .catalog = {execution, find_source, source_name_at},
        .input_paths.budget = session->team->budget,
        .fingerprint = bcj_hash_combine(df->fingerprint, bcj_settings_fingerprint(&session->settings)),
        .start_seconds = bcj_now_seconds(),
        .now_micros = bcj_epoch_nanoseconds() / 1000,
    };
}

static void end(bcj_execution *execution, bcj_status st) {
    for (uint32_t i = 0; i < execution->n_tables; i++) {
        if (st == BCJ_OK) bcj_table_cache_keep(&execution->session->tables, execution->tables[i]);
        else bcj_table_close(execution->tables[i]);
    }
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

static void note_inputs(bcj_execution *execution, const bcj_table *table) {
    bcj_history_add_input(&execution->session->history, table);
    const char *path;
    for (uint64_t i = 0; (path = bcj_table_file_path(table, i)); i++)
        bcj_buffer_add(&execution->input_paths, path, strlen(path) + 1);
}

static bcj_status open_table(bcj_execution *execution, const bcj_reference *reference, const bcj_folder_hints *hints,
                             bcj_error *err) {
    bcj_session *session = execution->session;
    struct bcj_table_key key = key_of(session, reference->name, reference->format);
    if (key.df && key.df->is_cached)
        bcj_buffer_add(&execution->input_paths, key.df->cached_paths.data, key.df->cached_paths.size);
    if ((key.df && key.df->dataset) || opened_table(execution, key)) return BCJ_OK;
    bcj_table_spec spec =
        key.df ? *key.df->files : (bcj_table_spec){.path = key.path, .format = key.format, .spark_defaults = true};
    spec.zone = session->settings.sql.zone;
    if (!key.df || strcmp(reference->name, key.df->source_name) != 0) spec.name = reference->name;
    spec.cache = &session->tables;
    spec.owner = key.df ? key.df->serial : 0;
    spec.settings_hash = bcj_settings_fingerprint(&session->settings);
    spec.is_lazy = true;
    spec.ignores_statistics = !session->settings.uses_parquet_statistics;
    spec.is_fresh = execution->action->will_run && execution->action->confirm_first;
    spec.hints = hints->items;
    spec.n_hints = execution->action->only_binds ? 0 : hints->n;
    bcj_table *table;
    bcj_status st = bcj_table_open(&spec, session->team, &table, err);
    if (st == BCJ_USAGE && spec.spark_defaults) st = err->status = BCJ_FAILED; /* the options were SQL */
    if (st != BCJ_OK) {
        err->span = reference->span;
        return st;
    }
    execution->keys[execution->n_tables] = key;
    execution->tables[execution->n_tables++] = table;
    note_inputs(execution, table);
    return BCJ_OK;
}

static bcj_status open_tables(bcj_execution *execution, bcj_error *err) {
    bcj_references references = {0};
    bcj_status st = list_references(execution, &references, err);
    BCJ_TRY(bcj_cluster_reduce(execution->session->cluster, st, BCJ_REDUCE_MAX, &execution->now_micros, 1, err));
    bcj_folder_hints hints = bcj_find_folder_hints(&execution->df->node, &execution->catalog, &execution->arena);
    for (uint32_t i = 0; i < references.n; i++) BCJ_TRY(open_table(execution, &references.items[i], &hints, err));
    execution->query_fingerprint = execution->fingerprint;
    return BCJ_OK;
}

bool bcj_execution_has_guesses(const bcj_execution *execution) {
    for (uint32_t i = 0; i < execution->n_tables; i++)
        if (bcj_table_describe(execution->tables[i])->is_guessed) return true;
    return execution->has_deferred_files;
}

/* Collective. Sets *has_changed if a guess was wrong. */
static bcj_status confirm_guesses(bcj_execution *execution, bool *has_changed, bcj_error *err) {
    for (uint32_t i = 0; i < execution->n_tables; i++) {
        bool changed;
        BCJ_TRY(bcj_table_confirm(execution->tables[i], execution->session->team, &changed, err));
        *has_changed |= changed;
        execution->has_wrong_guess |= changed;
    }
    return BCJ_OK;
}

/* Collective. A run that ends early has not checked the guesses that its result rests on. */
static bcj_status check_result(void *context, const bcj_outcome *outcome, bcj_error *err) {
    bcj_execution *execution = context;
    bool has_changed = false;
    if (outcome->read_inputs_whole) return BCJ_OK;
    bcj_status st = confirm_guesses(execution, &has_changed, err);
    execution->is_checked = true;
    return st == BCJ_OK && has_changed ? bcj_fail_as(err, BCJ_MISFIT, "a table's types were misjudged") : st;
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
                         .profile = execution->planned.profile,
                         .relation_cache = &session->relation_cache,
                         .progress = shows_progress ? pass_on_progress : NULL,
                         .progress_context = &session->options,
                         .check_result = check_result,
                         .check_context = execution};
    bcj_outcome outcome = {0};
    bcj_status st = bcj_execute(&engine, &execution->planned.plan, destination, &outcome, err);
    if (shows_progress) session->options.on_progress(session->options.context, NULL);
    if (!session->history.is_on) bcj_buffer_free(&session->history.stats.phases);
    execution->suspects_guesses = st != BCJ_OK && (st == BCJ_MISFIT || !execution->is_checked);
    BCJ_TRY(st);
    execution->n_rows = outcome.n_rows;
    /* This can fail too, so it comes before the output is published. */
    for (uint32_t i = 0; i < execution->n_tables; i++)
        BCJ_TRY(bcj_table_report(execution->tables[i], session->team, err));
    return BCJ_OK;
}

static bcj_status plan(bcj_execution *execution, bcj_error *err) {
    const bcj_action *action = execution->action;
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
        .only_binds = action->only_binds,
        .keep_logical_plans = action->keep_logical_plans,
    };
    bcj_status st = bcj_buffer_check(&execution->input_paths, err);
    if (st == BCJ_OK) st = bcj_query_plan(&execution->arena, &execution->df->node, &options, &execution->planned, err);
    const bcj_query *query = &execution->df->node;
    if (st == BCJ_OK && action->reshape) st = action->reshape(execution, action->context, &query, err);
    if (st == BCJ_OK && query != &execution->df->node)
        st = bcj_query_plan(&execution->arena, query, &options, &execution->planned, err);
    return bcj_agree(session->team, st, err);
}

/* It changes whenever more is learnt of a table. */
static uint64_t fingerprint(const bcj_execution *execution) {
    uint64_t hash = execution->query_fingerprint;
    for (uint32_t i = 0; i < execution->n_tables; i++)
        hash = bcj_hash_combine(hash, bcj_table_describe(execution->tables[i])->fingerprint);
    return hash;
}

/* Collective. If it lists any, the plan is void. */
static bcj_status list_folders(bcj_execution *execution, bcj_table **table, const uint8_t *is_wanted, bool *has_listed,
                               bcj_error *err) {
    if (!bcj_table_wants_unlisted(*table, is_wanted)) return BCJ_OK;
    BCJ_TRY(bcj_table_relist(table, execution->session->team, is_wanted, err));
    note_inputs(execution, *table);
    *has_listed = true;
    return BCJ_OK;
}

/* Collective. On success the caller frees the flags. */
static bcj_status find_wanted_files(bcj_execution *execution, const bcj_table *table, bool *is_deferred,
                                    uint8_t **is_wanted, bcj_error *err) {
    const bcj_team *team = execution->session->team;
    *is_wanted = BCJ_NEW(team->budget, uint8_t, bcj_table_describe(table)->n_files);
    bcj_status st =
        *is_wanted ? bcj_plan_find_files(&execution->planned.plan, table, team->budget, *is_wanted, is_deferred, err)
                   : bcj_fail_memory(err);
    if ((st = bcj_agree(team, st, err)) != BCJ_OK) bcj_free(*is_wanted);
    return st;
}

static bcj_status list_needed_folders(bcj_execution *execution, bcj_table **table, bool *has_listed, bcj_error *err) {
    if (!bcj_table_wants_unlisted(*table, NULL)) return BCJ_OK;
    uint8_t *is_wanted;
    BCJ_TRY(find_wanted_files(execution, *table, NULL, &is_wanted, err));
    bcj_status st = list_folders(execution, table, is_wanted, has_listed, err);
    bcj_free(is_wanted);
    return st;
}

/* Collective. An action that only looks at the plan is not failed by a damaged file that it may never need. */
static bcj_status inspect_needed_files(bcj_execution *execution, bcj_table *table, bcj_error *err) {
    const bcj_team *team = execution->session->team;
    const bcj_action *action = execution->action;
    if (action->only_binds) return bcj_table_need_all_sound(table, team, err); /* there is no plan to prune by */
    uint8_t *is_wanted;
    BCJ_TRY(find_wanted_files(execution, table, action->confirm_first ? NULL : &execution->has_deferred_files,
                              &is_wanted, err));
    bool skips_damaged = !action->will_run && !memchr(is_wanted, false, bcj_table_describe(table)->n_files);
    bcj_status st =
        skips_damaged ? bcj_table_need_all_sound(table, team, err) : bcj_table_need(table, team, is_wanted, err);
    bcj_free(is_wanted);
    return st;
}

/* Collective. Plans until the plan rests on all the files that it needs. */
static bcj_status plan_until_informed(bcj_execution *execution, bcj_error *err) {
    for (bool has_changed = true; has_changed;) {
        execution->fingerprint = fingerprint(execution);
        execution->has_deferred_files = has_changed = false;
        bcj_status st = plan(execution, err);
        execution->suspects_guesses = execution->suspects_unseen_files = st != BCJ_OK;
        BCJ_TRY(st);
        for (uint32_t i = 0; !has_changed && i < execution->n_tables; i++)
            BCJ_TRY(list_needed_folders(execution, &execution->tables[i], &has_changed, err));
        if (has_changed) continue;
        for (uint32_t i = 0; i < execution->n_tables; i++)
            if (bcj_table_describe(execution->tables[i])->is_partial)
                BCJ_TRY(inspect_needed_files(execution, execution->tables[i], err));
        if (execution->action->confirm_first) BCJ_TRY(confirm_guesses(execution, &has_changed, err));
        has_changed |= fingerprint(execution) != execution->fingerprint;
    }
    /* What the rows depend on is not known yet, so nothing may take them for those of another run. */
    if (execution->has_deferred_files) execution->fingerprint += execution->now_micros;
    return BCJ_OK;
}

/* Collective. Whether the job can and should go on after the failure. */
static bool may_retry(const bcj_execution *execution, bcj_status failure) {
    bcj_session *session = execution->session;
    if (!execution->suspects_guesses || (failure != BCJ_FAILED && failure != BCJ_MISFIT)) return false;
    if (bcj_cluster_is_broken(session->cluster)) return false;
    bcj_error unused;
    bcj_status st = atomic_load(&session->is_interrupted) ? bcj_fail(&unused, "interrupted") : BCJ_OK;
    return bcj_agree(session->team, st, &unused) == BCJ_OK;
}

/* A misspelt name is not worth reading a large table whole for, unless its rows name their own columns. */
static bool could_types_mend(const bcj_execution *execution, const bcj_error *failure) {
    bool is_column = strcmp(failure->condition, "UNRESOLVED_COLUMN.WITH_SUGGESTION") == 0;
    for (uint32_t i = 0; is_column && i < execution->n_tables; i++)
        if (bcj_table_describe(execution->tables[i])->may_lack_columns) return true;
    return strncmp(failure->condition, "UNRESOLVED_", strlen("UNRESOLVED_")) != 0;
}

/* Collective. Learns more of the tables, the cheapest way first. *is_worth_retrying says whether that, or the failed
 * attempt itself, brought anything new. */
static bcj_status learn_from_failure(bcj_execution *execution, const bcj_error *failure, uint64_t known,
                                     bool *is_worth_retrying, bcj_error *err) {
    for (uint32_t i = 0; execution->suspects_unseen_files && i < execution->n_tables; i++) {
        BCJ_TRY(list_folders(execution, &execution->tables[i], NULL, &(bool){false}, err));
        BCJ_TRY(bcj_table_need_all_sound(execution->tables[i], execution->session->team, err));
    }
    bool is_misfit = failure->status == BCJ_MISFIT;
    *is_worth_retrying = (is_misfit || execution->suspects_unseen_files) && fingerprint(execution) != known;
    if (*is_worth_retrying || !could_types_mend(execution, failure)) return BCJ_OK;
    for (uint32_t i = 0; is_misfit && i < execution->n_tables; i++) /* it then reports where and why */
        *is_worth_retrying |= bcj_table_describe(execution->tables[i])->is_guessed;
    *is_worth_retrying |= is_misfit && execution->is_checked;
    execution->has_wrong_guess |= is_misfit;
    return confirm_guesses(execution, is_worth_retrying, err);
}

/* Each round inspects more files or confirms a table, so the rounds end. */
static bcj_status attempt_until_sure(bcj_execution *execution, bcj_error *err) {
    bcj_status st = BCJ_OK;
    for (bool is_worth_retrying = true; is_worth_retrying;) {
        execution->is_checked = false;
        st = plan_until_informed(execution, err);
        uint64_t known = fingerprint(execution);
        if (st == BCJ_OK) st = execution->action->attempt(execution, execution->action->context, err);
        if (st == BCJ_OK || !may_retry(execution, st)) return st;
        bcj_error failure = *err;
        failure.status = st;
        BCJ_TRY(learn_from_failure(execution, &failure, known, &is_worth_retrying, err));
        *err = failure;
    }
    for (uint32_t i = 0; st == BCJ_FAILED && could_types_mend(execution, err) && i < execution->n_tables; i++)
        bcj_table_explain_failure(execution->tables[i], err);
    return st;
}

static bool lacks_column(const bcj_error *failure) {
    return !strcmp(failure->condition, "CANNOT_RESOLVE_DATAFRAME_COLUMN") ||
           !strncmp(failure->condition, "UNRESOLVED_COLUMN", strlen("UNRESOLVED_COLUMN"));
}

static void use_caches(bcj_session *session, bool are_used) {
    for (bcj_df *df = session->newest_frame; df; df = df->older)
        if (df->is_cached) bcj_df_use_cache(df, are_used);
}

/* Collective. A verb may reach a column that a projection dropped or USING hid, which cached rows do not have. As in
 * Spark, the frames are then computed again. If their tables have gone, the first failure stands. */
static bcj_status attempt_without_caches(bcj_execution *execution, bcj_error *err) {
    const bcj_action *action = execution->action;
    bcj_error unopened;
    end(execution, BCJ_FAILED);
    begin(execution, execution->df, action);
    use_caches(execution->session, false);
    bcj_status st = open_tables(execution, &unopened) == BCJ_OK ? attempt_until_sure(execution, err) : BCJ_FAILED;
    use_caches(execution->session, true);
    return st;
}

bcj_status bcj_df_perform(bcj_df *df, const bcj_action *action, bcj_error *err) {
    bcj_execution execution;
    begin(&execution, df, action);
    bcj_status st = open_tables(&execution, err);
    if (st == BCJ_OK) st = attempt_until_sure(&execution, err);
    if (st == BCJ_FAILED && df->session->has_cached && lacks_column(err)) st = attempt_without_caches(&execution, err);
    if (st == BCJ_OK && action->will_run && !df->is_unmetered) bcj_history_add_query(&df->session->history, &execution);
    if (st != BCJ_OK && action->will_run) bcj_history_add_failure(&df->session->history, &execution, err);
    end(&execution, st);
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
    begin(&view.execution, df, NULL);
    bcj_references unused;
    bcj_catalog catalog = {&view, find_proposed, source_name_at};
    bcj_status st = bcj_query_references(&view.execution.arena, &df->node, &catalog, &unused, err);
    end(&view.execution, st);
    return st;
}
