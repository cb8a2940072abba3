#include "api/catalog_statements.h"

#include "api/actions.h"
#include "api/databases.h"
#include "api/listing.h"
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

static void add_quoted(const char *text, char quote, bcj_buffer *out) {
    bcj_buffer_add_byte(out, (uint8_t)quote);
    for (; *text; text++) {
        if (*text == quote || (quote == '\'' && *text == '\\')) bcj_buffer_add_byte(out, quote == '`' ? '`' : '\\');
        bcj_buffer_add_byte(out, (uint8_t)*text);
    }
    bcj_buffer_add_byte(out, (uint8_t)quote);
}

/* Those that have rows. */
static bcj_status list_partitions(bcj_df *table, const char *name, bcj_df **out, bcj_error *err) {
    bcj_column_names keys = table->table ? table->table->partition_by : (bcj_column_names){0};
    if (!keys.n) return bcj_fail(err, "\"%s\" was not made with PARTITIONED BY", name);
    bcj_buffer query = {.budget = table->arena.budget};
    bcj_buffer_add_text(&query, "SELECT DISTINCT concat_ws('/'");
    for (uint32_t i = 0; i < keys.n; i++) {
        bcj_buffer_add_text(&query, ", ");
        add_quoted(keys.items[i], '\'', &query);
        bcj_buffer_add_text(&query, " || '=' || coalesce(string(");
        add_quoted(keys.items[i], '`', &query);
        bcj_buffer_add_text(&query, "), '__HIVE_DEFAULT_PARTITION__')");
    }
    bcj_buffer_add_text(&query, ") AS partition FROM `#0` ORDER BY 1");
    const char *text = bcj_buffer_text(&query);
    bcj_status st = bcj_agree(table->session->team, bcj_buffer_check(&query, err), err);
    if (st == BCJ_OK) *out = bcj_sql_over(table->session, text, &table, 1);
    bcj_buffer_free(&query);
    return st;
}

static bcj_status describe_table(bcj_session *session, const bcj_statement *statement, bcj_df **out, bcj_error *err) {
    bcj_df *table;
    BCJ_TRY(bcj_table_find(session, statement->name, &table, err));
    if (statement->catalog->verb == BCJ_SHOW_PARTITIONS) return list_partitions(table, statement->name, out, err);
    *out = bcj_list_columns(table, BCJ_LIST_NAMES);
    return BCJ_OK;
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
    case BCJ_SHOW_COLUMNS: BCJ_TRY(describe_table(session, statement, answer, err)); break;
    case BCJ_ANALYZE_TABLE: return bcj_table_find(session, name, &(bcj_df *){NULL}, err); /* files have statistics */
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
