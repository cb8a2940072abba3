/* Runs a script's statements. The script is a frame, which the frames of its statements hold for their trees. */
#include "api/actions.h"
#include "api/catalog.h"
#include "api/catalog_statements.h"
#include "api/listing.h"
#include "api/session.h"
#include "api/tables.h"
#include "api/variables.h"
#include "base/hash.h"
#include "base/suggest.h"
#include "sql/sql.h"

typedef struct {
    const char *text;
    bcj_script *parsed;
} parsing;

static bcj_status build_script(bcj_df *df, const void *context, bcj_error *err) {
    const parsing *work = context;
    bcj_placed_text placed;
    BCJ_TRY(bcj_df_add_text(df, work->text, &placed, err));
    return bcj_sql_parse_script(&df->arena, placed.data, placed.origin, work->parsed, err);
}

static bcj_status load_script(bcj_df *script, const char *text, bcj_script *out, bcj_error *err) {
    const bcj_team *team = script->session->team;
    bcj_arena arena = {.budget = team->budget};
    bcj_buffer mine = {.budget = team->budget};
    const bcj_bytes *all;
    bcj_status st = BCJ_OK;
    if (team->rank == 0)
        st = bcj_substitute_variables(&script->session->settings, text ? text : "", &team->warnings, &mine, err);
    st = team->share(team, st, (bcj_bytes){mine.data, mine.data ? mine.size + 1 : 0}, &arena, &all, err);
    bcj_buffer_free(&mine);
    if (st == BCJ_OK) {
        bcj_df_build(script, build_script, &(parsing){(const char *)all[0].data, out});
        st = bcj_agree(team, bcj_df_check(script, err), err);
    }
    bcj_arena_free(&arena);
    return st;
}

/* As in Spark, a view keeps the time zone and the ANSI mode in which it was made. */
static const bcj_query *with_settings(bcj_df *df, const bcj_query *query) {
    const bcj_settings *settings = &df->session->settings;
    bcj_query *view = bcj_array_copy(&df->arena, query, 1, sizeof *query);
    view->settings = bcj_array_copy(&df->arena, &settings->sql, 1, sizeof settings->sql);
    df->fingerprint = bcj_hash_combine(df->fingerprint, bcj_settings_fingerprint(settings));
    return view;
}

static bcj_status build_statement(bcj_df *df, const void *context, bcj_error *err) {
    (void)err;
    const bcj_statement *statement = context;
    const bcj_placed_text *text = &df->inputs[0]->texts[0];
    const char *start = text->data + (statement->span.offset - text->origin);
    df->fingerprint = 0; /* the script's other statements count only if this one uses them */
    df->sql = bcj_df_keep(df, bcj_arena_copy(&df->arena, start, statement->span.length));
    bcj_df_define(df, statement->kind == BCJ_STATEMENT_CREATE_VIEW ? with_settings(df, statement->query)
                                                                   : statement->query);
    return BCJ_OK;
}

static bcj_df *frame_of(bcj_df *script, const bcj_statement *statement) {
    if (statement->kind == BCJ_STATEMENT_CREATE_USING) return bcj_df_of_files(script->session, &statement->table);
    return bcj_df_build(bcj_df_new(script->session, script, NULL), build_statement, statement);
}

static bcj_status create_view(bcj_df *script, const bcj_statement *statement, bcj_error *err) {
    bcj_session *session = script->session;
    if (!statement->or_replace && bcj_view_named(session, statement->name)) {
        if (statement->if_exists) return BCJ_OK;
        bcj_error_set(err, BCJ_FAILED, statement->name_span, 0, "the view \"%s\" already exists", statement->name);
        return bcj_error_hint(err, "Choose another name, or write CREATE OR REPLACE TEMPORARY VIEW.");
    }
    bcj_df *df = frame_of(script, statement);
    bcj_status st = bcj_agree(session->team, bcj_df_check(df, err), err);
    bool uses_database = false;
    if (st == BCJ_OK) st = bcj_tables_load(session, &df->node, &uses_database, err);
    if (st == BCJ_OK) {
        st = bcj_df_check_references(df, statement->name, err);
        if (st == BCJ_OK && uses_database && !(df->database = bcj_arena_printf(&df->arena, "%s", session->database)))
            st = bcj_fail_memory(err);
        st = bcj_view_create(session, st, statement->name, df, err);
    }
    bcj_df_free(df);
    return st;
}

/* *out is NULL if there is no such view and the statement allows that. */
static bcj_status find_view(bcj_session *session, const bcj_statement *statement, bcj_df **out, bcj_error *err) {
    bool is_dropped = statement->kind == BCJ_STATEMENT_DROP_VIEW;
    if (!is_dropped) BCJ_TRY(bcj_table_load(session, statement->name, err));
    *out = (is_dropped ? bcj_view_named : bcj_view_find)(session, statement->name);
    if (*out || statement->if_exists) return BCJ_OK;
    bcj_suggestion near = {.wanted = statement->name};
    const char *name;
    for (size_t i = 0; (name = bcj_view_name_at(session, i)); i++) bcj_suggestion_offer(&near, name);
    bcj_error_set(err, BCJ_FAILED, statement->name_span, 0, "unknown table or view \"%s\"", statement->name);
    return bcj_suggestion_hint(&near, err);
}

static bcj_status change_view(bcj_df *script, const bcj_statement *statement, bcj_error *err) {
    bcj_df *df;
    if (statement->query) BCJ_TRY(create_view(script, statement, err));
    BCJ_TRY(find_view(script->session, statement, &df, err));
    if (!df) return BCJ_OK;
    if (statement->kind == BCJ_STATEMENT_CACHE) return bcj_action_cache(df, statement->name, err);
    if (statement->kind == BCJ_STATEMENT_UNCACHE) bcj_action_unpersist(df);
    else bcj_view_drop(script->session, statement->name);
    return BCJ_OK;
}

static bcj_status configure(bcj_session *session, const bcj_statement *statement, bcj_error *err) {
    bcj_status st = bcj_session_configure(session, statement->name, statement->value, err);
    if (st != BCJ_USAGE) return st;
    err->span = statement->span;
    return err->status = BCJ_FAILED; /* SQL is the query, not the usage */
}

static bcj_status inspect(bcj_df *script, const bcj_statement *statement, bcj_answer *answer, bcj_error *err) {
    bcj_df *df = frame_of(script, statement);
    bcj_list_depth depth = statement->extended ? BCJ_LIST_DETAILS : BCJ_LIST_TYPES;
    bcj_status st;
    if (statement->kind == BCJ_STATEMENT_EXPLAIN) st = bcj_action_explain(df, statement->explain, &answer->plan, err);
    else st = bcj_df_check(answer->rows = bcj_list_columns(df, depth), err);
    bcj_df_free(df);
    return st;
}

static bcj_status change_catalog(bcj_df *script, const bcj_statement *statement, bcj_answer *answer, bcj_error *err) {
    bcj_df *rows = statement->query ? frame_of(script, statement) : NULL;
    bcj_status st = bcj_run_catalog_statement(script->session, statement, rows, &answer->rows, err);
    bcj_df_free(rows);
    return st;
}

static bcj_status run_statement(bcj_df *script, const bcj_statement *statement, bcj_answer *answer, bcj_error *err) {
    switch (statement->kind) {
    case BCJ_STATEMENT_QUERY: answer->rows = frame_of(script, statement); return BCJ_OK;
    case BCJ_STATEMENT_EXPLAIN:
    case BCJ_STATEMENT_DESCRIBE: return inspect(script, statement, answer, err);
    case BCJ_STATEMENT_SET:
        if (statement->value) return configure(script->session, statement, err);
        return bcj_df_check(answer->rows = bcj_list_settings(script->session, statement->name), err);
    case BCJ_STATEMENT_RESET: return configure(script->session, statement, err);
    case BCJ_STATEMENT_CREATE_VIEW:
    case BCJ_STATEMENT_CREATE_USING: return create_view(script, statement, err);
    case BCJ_STATEMENT_CATALOG: return change_catalog(script, statement, answer, err);
    default: return change_view(script, statement, err);
    }
}

static const bcj_statement *last_query(bcj_script script) {
    for (uint32_t i = script.n; i-- > 0;)
        if (script.items[i].kind == BCJ_STATEMENT_QUERY) return &script.items[i];
    return NULL;
}

bcj_code bcj_run(bcj_session *session, const char *script, bcj_answer_fn handler, void *context) {
    bcj_error err;
    bcj_script parsed = {0};
    bcj_df *owner = bcj_df_new(session, NULL, NULL);
    bcj_code code = bcj_session_conclude(session, load_script(owner, script, &parsed, &err), &err);
    const bcj_statement *last = code == BCJ_SUCCESS ? last_query(parsed) : NULL;
    for (uint32_t i = 0; code == BCJ_SUCCESS && i < parsed.n; i++) {
        bcj_answer answer = {.is_last_query = &parsed.items[i] == last};
        code = bcj_session_conclude(session, run_statement(owner, &parsed.items[i], &answer, &err), &err);
        if (code == BCJ_SUCCESS && handler && (answer.rows || answer.plan)) code = handler(context, &answer);
        bcj_df_free(answer.rows);
    }
    bcj_df_free(owner);
    return code;
}
