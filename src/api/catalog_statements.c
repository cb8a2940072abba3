#include "api/catalog_statements.h"

#include "api/actions.h"
#include "api/databases.h"
#include "api/session.h"
#include "api/tables.h"
#include "sql/catalog_statement.h"

static bcj_status write_rows(const bcj_statement *statement, bcj_df *rows, bcj_error *err) {
    const bcj_catalog_clauses *clauses = statement->catalog;
    bcj_write write = {.target = {clauses->location, clauses->file_format, clauses->schema, .options = clauses->options,
                                  .partition_by = {clauses->partition_names.n, clauses->partition_names.items}},
                       .mode = BCJ_OUTPUT_REPLACE,
                       .spark_defaults = true,
                       .insertion.has_no_rows = !statement->query};
    if (clauses->verb == BCJ_INSERT_DIRECTORY) return bcj_action_write(rows, &write, err);
    if (clauses->verb == BCJ_CREATE_TABLE) {
        if (!statement->or_replace) write.mode = statement->if_exists ? BCJ_OUTPUT_IGNORE : BCJ_OUTPUT_CREATE;
        return bcj_table_save(rows, statement->name, &write, err);
    }
    write.insertion.columns = clauses->columns;
    write.insertion.partitions = clauses->partition_by;
    write.replaces_whole = clauses->verb == BCJ_TRUNCATE_TABLE;
    if (clauses->verb == BCJ_INSERT_INTO) write.mode = BCJ_OUTPUT_APPEND;
    return bcj_table_insert(rows, statement->name, &write, err);
}

static bcj_status write_no_rows(bcj_session *session, const bcj_statement *statement, bcj_error *err) {
    bcj_df *none = bcj_sql(session, "SELECT 1 LIMIT 0");
    if (none != &session->no_memory) none->is_unmetered = true;
    bcj_status st = write_rows(statement, none, err);
    bcj_df_free(none);
    return st;
}

static bcj_status run(bcj_session *session, const bcj_statement *statement, bcj_df *rows, bcj_df **answer,
                      bcj_error *err) {
    const bcj_catalog_clauses *clauses = statement->catalog;
    const char *name = statement->name;
    switch (clauses->verb) {
    case BCJ_DROP_TABLE: return bcj_table_drop(session, name, statement->if_exists, err);
    case BCJ_REFRESH_TABLE: return bcj_table_refresh(session, name, err);
    case BCJ_CREATE_DATABASE: return bcj_database_create(session, name, statement->if_exists, err);
    case BCJ_DROP_DATABASE: return bcj_database_drop(session, name, statement->if_exists, clauses->cascades, err);
    case BCJ_USE_DATABASE: return bcj_database_use(session, name, err);
    case BCJ_SHOW_TABLES: *answer = bcj_list_tables(session, name, clauses->pattern); break;
    case BCJ_SHOW_DATABASES: *answer = bcj_list_databases(session, clauses->pattern); break;
    case BCJ_SHOW_PARTITIONS:
    case BCJ_SHOW_COLUMNS:
    case BCJ_ANALYZE_TABLE: return bcj_fail(err, "this statement is not supported");
    case BCJ_CLEAR_CACHE:
        for (bcj_df *df = session->newest_frame; df; df = df->older) bcj_action_unpersist(df);
        return BCJ_OK;
    default:
        if (rows && clauses->schema)
            return bcj_fail(err, "a table's columns come from its list or from its query, not both");
        return rows ? write_rows(statement, rows, err) : write_no_rows(session, statement, err);
    }
    return bcj_agree(session->team, bcj_df_check(*answer, err), err);
}

bcj_status bcj_run_catalog_statement(bcj_session *session, const bcj_statement *statement, bcj_df *rows,
                                     bcj_df **answer, bcj_error *err) {
    bcj_status st = run(session, statement, rows, answer, err);
    if (st == BCJ_USAGE) st = err->status = BCJ_FAILED; /* SQL is the query, not the usage */
    if (st == BCJ_FAILED && !err->span.length) err->span = statement->name ? statement->name_span : statement->span;
    return st;
}
