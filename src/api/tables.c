#include "api/tables.h"

#include "api/actions.h"
#include "api/catalog.h"
#include "api/databases.h"
#include "api/session.h"

/* Spark keeps these among a table's options, where its reader passes over them. */
#define WRITER_OPTIONS                                                                                                 \
    "compression codec compressionLevel maxRecordsPerFile partitionOverwriteMode quoteAll escapeQuotes "               \
    "ignoreNullFields parquet.compression parquet.writer.version parquet.compression.codec.zstd.level"

bcj_format bcj_default_format(const bcj_session *session) {
    bcj_format format;
    return bcj_format_parse(session->settings.write.default_format, &format) ? format : BCJ_FORMAT_PARQUET;
}

const char *bcj_as_folder(const char *path, bcj_arena *arena) {
    return !*path || path[strlen(path) - 1] == '/' ? path : bcj_arena_printf(arena, "%s/", path);
}

/* Knowing a table. */

static bcj_status build_table(bcj_df *df, const void *context, bcj_error *err) {
    (void)err;
    bcj_definition *table = BCJ_ARENA_NEW(&df->arena, bcj_definition, 1);
    *table = bcj_definition_copy(context, &df->arena);
    bcj_options options = {0};
    for (uint32_t i = 0; i < table->options.n; i++)
        if (!bcj_word_in(table->options.items[i].key, WRITER_OPTIONS))
            BCJ_PUSH(&df->arena, options, table->options.items[i]);
    if (table->columns) BCJ_PUSH(&df->arena, options, {"schema", table->columns});
    df->table = table;
    bcj_df_define_files(df, &(bcj_table_spec){.path = table->path,
                                              .format = table->format,
                                              .spark_defaults = true,
                                              .n_options = options.n,
                                              .options = options.items});
    return BCJ_OK;
}

static bcj_status enter(bcj_session *session, const bcj_qualified_name *name, const bcj_definition *table,
                        bcj_error *err) {
    bcj_df *df = bcj_df_build(bcj_df_new(session, NULL, NULL), build_table, table);
    bcj_status st = bcj_view_create(session, BCJ_OK, name->whole, df, err);
    bcj_df_free(df);
    return st;
}

static bcj_status load(bcj_session *session, const bcj_qualified_name *name, bcj_error *err) {
    const bcj_df *known = bcj_view_named(session, name->whole);
    bcj_path path;
    if (known && known->table && known->table->is_managed) { /* the warehouse may have been moved since */
        BCJ_TRY(bcj_warehouse_path(session, name, &path, err));
        if (strcmp(known->table->path, path.text) != 0) bcj_view_drop(session, name->whole);
    }
    if (bcj_view_named(session, name->whole)) return BCJ_OK;
    bcj_arena arena = {.budget = session->team->budget};
    bcj_definition table;
    bool exists;
    bcj_status st = bcj_warehouse_find_table(session, name, &arena, &table, &exists, err);
    if (st == BCJ_OK && exists) st = enter(session, name, &table, err);
    bcj_arena_free(&arena);
    return st;
}

bcj_status bcj_table_load(bcj_session *session, const char *name, bcj_error *err) {
    const bcj_df *known = bcj_view_resolve(session, name);
    bcj_qualified_name qualified;
    bool is_settled =
        known && !known->table && (!strchr(name, '.') || bcj_view_named(session, name) || known->source_name);
    if (is_settled || bcj_qualify_table(session, name, &qualified, err) != BCJ_OK) return BCJ_OK;
    return load(session, &qualified, err);
}

typedef struct {
    const bcj_session *session;
    const char *foreign_view; /* one that was made while another database was in use */
} search;

static bool find_any(void *context, const char *name, bcj_format format, bcj_catalog_entry *out) {
    search *work = context;
    const bcj_df *df = format == BCJ_FORMAT_AUTO ? bcj_view_resolve(work->session, name) : NULL;
    if (!df || df->files || df->dataset) return true;
    out->view = &df->node;
    if (df->database && strcmp(df->database, bcj_session_database(work->session)) != 0) work->foreign_view = name;
    return true;
}

bcj_status bcj_tables_load(bcj_session *session, const bcj_query *query, bool *uses_database, bcj_error *err) {
    bcj_arena arena = {.budget = session->team->budget};
    search work = {.session = session};
    bcj_references names = {0};
    bcj_status st = bcj_query_references(&arena, query, &(bcj_catalog){&work, find_any, NULL}, &names, err);
    if (st == BCJ_OK && work.foreign_view) {
        st = bcj_fail(err, "the view \"%s\" names tables of the database that was in use when it was made",
                      work.foreign_view);
        bcj_error_hint(err, "USE that database again, or write DATABASE.TABLE in the view.");
    }
    st = bcj_agree(session->team, st, err);
    for (uint32_t i = 0; st == BCJ_OK && i < names.n; i++) {
        const char *name = names.items[i].name;
        if (names.items[i].format != BCJ_FORMAT_AUTO) continue;
        st = bcj_table_load(session, name, err);
        if (uses_database && !strchr(name, '.') && !bcj_view_named(session, name) && bcj_view_find(session, name))
            *uses_database = true;
    }
    bcj_arena_free(&arena);
    return st;
}

/* The name under which the session has a table. The files of a plain name that SQL did not declare count as a table of
 * the default database. */
static const char *entry_of(const bcj_session *session, const bcj_qualified_name *name) {
    const bcj_df *plain = strcmp(name->database, BCJ_DEFAULT_DATABASE) ? NULL : bcj_view_place(session, name->table);
    return plain && plain->files && !plain->files->spark_defaults ? name->table : name->whole;
}

static bcj_status refuse_unknown(const char *name, bcj_error *err) {
    bcj_status st = bcj_fail(err, "unknown table \"%s\"", name);
    bcj_error_hint(err, "Make it with CREATE TABLE, or name its files with -t NAME=PATH.");
    bcj_error_condition(err, "TABLE_OR_VIEW_NOT_FOUND");
    return st;
}

bcj_status bcj_table_find(bcj_session *session, const char *name, bcj_df **out, bcj_error *err) {
    BCJ_TRY(bcj_table_load(session, name, err));
    return (*out = bcj_view_find(session, name)) ? BCJ_OK : refuse_unknown(name, err);
}

/* Writing. */

typedef struct {
    bcj_session *session;
    bcj_arena arena;
    bcj_buffer columns;
    bcj_write write;
} writing;

static writing begin_writing(bcj_session *session, const bcj_write *write) {
    writing work = {session, {.budget = session->team->budget}, {.budget = session->team->budget}, *write};
    work.write.is_table = work.write.spark_defaults = true;
    return work;
}

static bcj_status end_writing(writing *work, bcj_status status) {
    bcj_arena_free(&work->arena);
    bcj_buffer_free(&work->columns);
    return status;
}

/* A path names one file only if its name says so. */
static const char *written_path(const char *path, bool spark_defaults, bcj_arena *arena) {
    return !spark_defaults && bcj_format_of_path(path).format != BCJ_FORMAT_AUTO ? path : bcj_as_folder(path, arena);
}

/* Aims the write at a frame's files, with its options before the write's own, and finds out what lies there. */
static bcj_status aim_at(writing *work, const bcj_df *place, bool *has_files, bcj_error *err) {
    const bcj_table_spec *files = place->files;
    bcj_definition *target = &work->write.target;
    bcj_options own = target->options,
                theirs = place->table ? place->table->options : (bcj_options){files->n_options, files->options};
    if (files->is_local || strpbrk(files->path, "*?"))
        return bcj_fail(err, "cannot write to \"%s\", which is a pattern or each node's own files", files->path);
    bcj_option *options = BCJ_ARENA_NEW(&work->arena, bcj_option, theirs.n + own.n + 1);
    for (uint32_t i = 0; options && i < theirs.n + own.n; i++)
        options[i] = i < theirs.n ? theirs.items[i] : own.items[i - theirs.n];
    target->options = (bcj_options){theirs.n + own.n, options};
    target->path = written_path(files->path, files->spark_defaults, &work->arena);
    work->write.spark_defaults = files->spark_defaults;
    BCJ_TRY(bcj_agree(work->session->team, options && target->path ? BCJ_OK : bcj_fail_memory(err), err));
    if (files->format != BCJ_FORMAT_AUTO) target->format = files->format;
    return bcj_survey_files(work->session->team, &work->arena, target, has_files, err);
}

static bcj_status attempt_describe(bcj_execution *execution, void *context, bcj_error *err) {
    bcj_buffer *columns = context;
    bcj_schema schema = execution->planned.plan.schema;
    columns->size = 0;
    bcj_print_columns(schema.fields, schema.n_fields, columns);
    bcj_buffer_text(columns);
    return bcj_agree(execution->session->team, bcj_buffer_check(columns, err), err);
}

static bcj_status insert_into(writing *work, bcj_df *df, bcj_df *place, bcj_error *err) {
    bcj_definition *target = &work->write.target;
    const bcj_definition *declared = place->table;
    bcj_format format = target->format;
    bcj_column_names partition_by = target->partition_by;
    bool has_files;
    *target = (bcj_definition){.options = target->options,
                               .partition_by = declared ? declared->partition_by : partition_by,
                               .is_managed = declared && declared->is_managed};
    BCJ_TRY(aim_at(work, place, &has_files, err));
    if (target->format == BCJ_FORMAT_AUTO) target->format = format;
    if (format != BCJ_FORMAT_AUTO && format != target->format)
        return bcj_fail(err, "cannot add %s to a table of %s", bcj_format_title(format),
                        bcj_format_title(target->format));
    if (declared && declared->columns) {
        target->columns = declared->columns;
        if (declared->partition_by.n) target->partition_by = declared->partition_by;
    } else if (has_files) {
        BCJ_TRY(bcj_action_perform(
            place, &(bcj_action){.confirm_first = true, .attempt = attempt_describe, .context = &work->columns}, err));
        target->columns = (const char *)work->columns.data;
    } else if (work->write.insertion.columns.n || work->write.insertion.partitions.n ||
               work->write.insertion.has_no_rows) {
        return bcj_fail(err, "\"%s\" has no columns yet: make it with CREATE TABLE", target->path);
    }
    BCJ_TRY(bcj_action_write(df, &work->write, err));
    return bcj_agree(work->session->team, bcj_uncache_readers(work->session, place, err), err);
}

bcj_status bcj_table_insert(bcj_df *df, const char *name, const bcj_write *write, bcj_error *err) {
    bcj_session *session = df->session;
    bcj_df *place;
    BCJ_TRY(bcj_table_find(session, name, &place, err));
    if (!place->files) return bcj_fail(err, "cannot INSERT into \"%s\", which is a view", name);
    writing work = begin_writing(session, write);
    if (work.write.mode != BCJ_OUTPUT_REPLACE) work.write.mode = BCJ_OUTPUT_APPEND;
    bcj_df_hold(place);
    bcj_status st = insert_into(&work, df, place, err);
    bcj_df_free(place);
    return end_writing(&work, st);
}

/* A table whose files were named before SQL had a say stays in that place, and is read as they were. */
static bcj_status create_in_place(writing *work, bcj_df *df, const char *entry, bcj_error *err) {
    bcj_session *session = work->session;
    bcj_df *place = bcj_view_place(session, entry);
    bcj_definition wanted = work->write.target;
    bool has_files;
    BCJ_TRY(aim_at(work, place, &has_files, err));
    work->write.target.partition_by = wanted.partition_by;
    if (wanted.format != BCJ_FORMAT_AUTO) work->write.target.format = wanted.format;
    if (!bcj_view_named(session, entry)) work->write.mode = BCJ_OUTPUT_REPLACE; /* it was dropped */
    BCJ_TRY(bcj_action_write(df, &work->write, err));
    bcj_view_hide(session, entry, false);
    return bcj_agree(session->team, bcj_uncache_readers(session, place, err), err);
}

static bcj_status create_at_location(writing *work, bcj_df *df, const bcj_qualified_name *name, bcj_error *err) {
    bcj_definition table = work->write.target, found = table;
    bool has_files = false;
    if (work->write.insertion.has_no_rows) {
        BCJ_TRY(bcj_survey_files(work->session->team, &work->arena, &found, &has_files, err));
        if (!has_files && !table.columns)
            return bcj_fail(err, "\"%s\" has no files to take the columns of the table from", table.path);
    }
    if (has_files) {
        table.format = found.format;
        if (bcj_format_of_path(bcj_path_printf("%.*s", (int)strlen(table.path) - 1, table.path).text).format !=
            BCJ_FORMAT_AUTO)
            table.path = bcj_arena_copy(&work->arena, table.path, strlen(table.path) - 1);
        BCJ_TRY(bcj_agree(work->session->team, table.path ? BCJ_OK : bcj_fail_memory(err), err));
        return enter(work->session, name, &table, err);
    }
    if (table.format == BCJ_FORMAT_AUTO) table.format = work->write.target.format = bcj_default_format(work->session);
    work->write.columns = &work->columns;
    BCJ_TRY(bcj_action_write(df, &work->write, err));
    table.columns = (const char *)work->columns.data;
    return enter(work->session, name, &table, err);
}

static bcj_status create_in_warehouse(writing *work, bcj_df *df, const bcj_qualified_name *name, bcj_error *err) {
    bcj_definition *target = &work->write.target;
    bcj_path path;
    if (work->write.insertion.has_no_rows && !target->columns)
        return bcj_fail(err, "the table \"%s\" needs columns, a LOCATION or a query", name->whole);
    BCJ_TRY(bcj_warehouse_path(work->session, name, &path, err));
    if (target->format == BCJ_FORMAT_AUTO) target->format = bcj_default_format(work->session);
    target->path = path.text;
    target->is_managed = true;
    bcj_status st = bcj_action_write(df, &work->write, err);
    target->path = NULL;
    BCJ_TRY(st);
    BCJ_TRY(bcj_agree(work->session->team,
                      bcj_uncache_readers(work->session, bcj_view_named(work->session, name->whole), err), err));
    bcj_view_drop(work->session, name->whole);
    return BCJ_OK;
}

static bcj_status save(writing *work, bcj_df *df, const bcj_qualified_name *name, bcj_error *err) {
    bcj_session *session = work->session;
    bcj_write *write = &work->write;
    const char *entry = entry_of(session, name);
    if (entry == name->whole) BCJ_TRY(load(session, name, err));
    const bcj_df *place = bcj_view_place(session, entry);
    bool exists = bcj_view_named(session, entry), is_placed = place && place->files && !place->table;
    if (exists && is_placed)
        BCJ_TRY(
            bcj_survey_files(session->team, &work->arena, &(bcj_definition){.path = place->files->path}, &exists, err));
    if (exists && write->mode == BCJ_OUTPUT_IGNORE) return BCJ_OK;
    if (exists && write->mode == BCJ_OUTPUT_APPEND) {
        write->insertion.is_by_name = true;
        return bcj_table_insert(df, entry, write, err);
    }
    if (exists && write->mode == BCJ_OUTPUT_CREATE) {
        bcj_status st = bcj_fail(err, "the table \"%s\" already exists", name->whole);
        bcj_error_hint(err, "DROP it first, or write CREATE OR REPLACE TABLE.");
        bcj_error_condition(err, "TABLE_OR_VIEW_ALREADY_EXISTS");
        return st;
    }
    if (write->mode == BCJ_OUTPUT_IGNORE) write->mode = BCJ_OUTPUT_CREATE;
    if (is_placed && !write->target.path) return create_in_place(work, df, entry, err);
    BCJ_TRY(bcj_database_check(session, name, err));
    if (write->target.path && exists && place && place->table && place->table->is_managed)
        return bcj_fail(err, "the table \"%s\" lies in the warehouse: DROP it before giving it a location",
                        name->whole);
    return (write->target.path ? create_at_location : create_in_warehouse)(work, df, name, err);
}

bcj_status bcj_table_save(bcj_df *df, const char *name, const bcj_write *write, bcj_error *err) {
    bcj_qualified_name qualified;
    BCJ_TRY(bcj_qualify_table(df->session, name, &qualified, err));
    writing work = begin_writing(df->session, write);
    work.write.replaces_whole = true;
    return end_writing(&work, save(&work, df, &qualified, err));
}

/* Dropping. */

bcj_status bcj_table_drop(bcj_session *session, const char *name, bool if_exists, bcj_error *err) {
    const bcj_team *team = session->team;
    BCJ_TRY(bcj_table_load(session, name, err));
    const char *entry = bcj_view_entry(session, name);
    if (!entry) return if_exists ? BCJ_OK : refuse_unknown(name, err);
    bcj_df *df = bcj_view_named(session, entry);
    bcj_status st = bcj_uncache_readers(session, df, err);
    BCJ_TRY(bcj_agree(team, st, err));
    if (df->table && df->table->is_managed)
        BCJ_TRY(bcj_agree(team, team->rank ? BCJ_OK : bcj_output_remove(df->table->path, team, err), err));
    if (df->files && !df->files->spark_defaults) bcj_view_hide(session, entry, true);
    else bcj_view_drop(session, entry);
    return BCJ_OK;
}

bcj_status bcj_table_refresh(bcj_session *session, const char *name, bcj_error *err) {
    bcj_df *df;
    BCJ_TRY(bcj_table_find(session, name, &df, err));
    BCJ_TRY(bcj_agree(session->team, bcj_uncache_readers(session, df, err), err));
    if (df->table && df->table->is_managed) bcj_view_drop(session, bcj_view_entry(session, name));
    return BCJ_OK;
}
