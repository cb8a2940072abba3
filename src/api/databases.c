#include "api/databases.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "api/catalog.h"
#include "api/listing.h"
#include "api/session.h"
#include "api/tables.h"

/* Sorted, and each once. */
typedef struct {
    bcj_session *session;
    const bcj_qualified_name *database; /* whose tables they are; NULL: they are databases */
    bcj_arena arena;
    bcj_bytes stored;
    struct {
        size_t n;
        const char **items;
    } names;
} census;

static int compare_names(const void *a, const void *b) {
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static bcj_status gather_names(void *context, bcj_error *err) {
    census *all = context;
    for (size_t at = 0; at < all->stored.size; at += strlen((const char *)all->stored.data + at) + 1)
        BCJ_PUSH(&all->arena, all->names, (const char *)all->stored.data + at);
    if (!all->database) BCJ_PUSH(&all->arena, all->names, BCJ_DEFAULT_DATABASE);
    const char *entry;
    for (size_t i = 0; (entry = bcj_view_name_at(all->session, i)); i++) {
        bcj_qualified_name name;
        if (!strchr(entry, '.') || bcj_qualify_table(all->session, entry, &name, err) != BCJ_OK) continue;
        if (all->database &&
            (strcmp(name.database, all->database->database) != 0 || !bcj_view_named(all->session, entry)))
            continue;
        BCJ_PUSH(&all->arena, all->names,
                 bcj_arena_printf(&all->arena, "%s", all->database ? name.table : name.database));
    }
    if (all->names.n) qsort((void *)all->names.items, all->names.n, sizeof *all->names.items, compare_names);
    size_t n = 0;
    for (size_t i = 0; i < all->names.n; i++)
        if (!n || strcmp(all->names.items[i], all->names.items[n - 1]) != 0)
            all->names.items[n++] = all->names.items[i];
    all->names.n = n;
    return BCJ_OK;
}

/* The caller frees the arena, whatever the status. */
static bcj_status take_census(bcj_session *session, const bcj_qualified_name *database, census *out, bcj_error *err) {
    *out = (census){session, database, .arena.budget = session->team->budget};
    BCJ_TRY(bcj_warehouse_list(session, database, &out->arena, &out->stored, err));
    return bcj_agree(session->team, bcj_arena_guard(&out->arena, gather_names, out, err), err);
}

static bcj_status find_database(bcj_session *session, const bcj_qualified_name *name, bool *exists, bcj_error *err) {
    *exists = !strcmp(name->database, BCJ_DEFAULT_DATABASE);
    if (*exists) return BCJ_OK;
    census all;
    bcj_status st = take_census(session, NULL, &all, err);
    for (size_t i = 0; st == BCJ_OK && i < all.names.n; i++) *exists |= !strcmp(all.names.items[i], name->database);
    bcj_arena_free(&all.arena);
    return st;
}

bcj_status bcj_database_check(bcj_session *session, const bcj_qualified_name *name, bcj_error *err) {
    bool exists;
    BCJ_TRY(find_database(session, name, &exists, err));
    if (exists) return BCJ_OK;
    bcj_status st = bcj_fail(err, "unknown database \"%s\"", name->database);
    bcj_error_hint(err, "Make it with CREATE DATABASE, or set spark.sql.warehouse.dir.");
    bcj_error_condition(err, "SCHEMA_NOT_FOUND");
    return st;
}

bcj_status bcj_database_create(bcj_session *session, const char *name, bool if_not_exists, bcj_error *err) {
    bcj_qualified_name database;
    bcj_path path;
    bool exists;
    BCJ_TRY(bcj_qualify_database(name, &database, err));
    BCJ_TRY(find_database(session, &database, &exists, err));
    if (exists && !if_not_exists) {
        bcj_error_set(err, BCJ_FAILED, (bcj_span){0, 0}, 0, "the database \"%s\" already exists", database.whole);
        return bcj_error_condition(err, "SCHEMA_ALREADY_EXISTS");
    }
    if (exists) return BCJ_OK;
    BCJ_TRY(bcj_warehouse_path(session, &database, &path, err));
    int number = session->team->rank ? 0 : bcj_folders_make(*path.text == '/' ? "/" : ".", path.text);
    return bcj_agree(session->team, number ? bcj_fail_errno(err, number, "cannot make \"%s\"", path.text) : BCJ_OK,
                     err);
}

static bcj_status drop_tables(const census *tables, bool cascades, bcj_error *err) {
    if (tables->names.n && !cascades) {
        bcj_status st = bcj_fail(err, "the database \"%s\" has tables, such as \"%s\"", tables->database->whole,
                                 tables->names.items[0]);
        bcj_error_hint(err, "DROP them first, or add CASCADE.");
        return st;
    }
    for (size_t i = 0; i < tables->names.n; i++)
        BCJ_TRY(bcj_table_drop(tables->session,
                               bcj_path_printf("%s.%s", tables->database->whole, tables->names.items[i]).text, true,
                               err));
    return BCJ_OK;
}

bcj_status bcj_database_drop(bcj_session *session, const char *name, bool if_exists, bool cascades, bcj_error *err) {
    bcj_qualified_name database;
    bcj_path path;
    bool exists;
    BCJ_TRY(bcj_qualify_database(name, &database, err));
    if (!strcmp(database.whole, BCJ_DEFAULT_DATABASE)) return bcj_fail(err, "the default database cannot be dropped");
    BCJ_TRY(find_database(session, &database, &exists, err));
    if (!exists) return if_exists ? BCJ_OK : bcj_database_check(session, &database, err);
    BCJ_TRY(bcj_warehouse_path(session, &database, &path, err));
    census tables;
    bcj_status st = take_census(session, &database, &tables, err);
    if (st == BCJ_OK) st = drop_tables(&tables, cascades, err);
    bcj_arena_free(&tables.arena);
    BCJ_TRY(st);
    bool is_gone = session->team->rank || rmdir(path.text) == 0 || errno == ENOENT;
    return bcj_agree(session->team, is_gone ? BCJ_OK : bcj_fail_errno(err, errno, "cannot remove \"%s\"", path.text),
                     err);
}

bcj_status bcj_database_use(bcj_session *session, const char *name, bcj_error *err) {
    bcj_qualified_name database;
    BCJ_TRY(bcj_qualify_database(name, &database, err));
    BCJ_TRY(bcj_database_check(session, &database, err));
    memcpy(session->database, database.database, sizeof database.database);
    return BCJ_OK;
}

static bool matches(const char *pattern, const char *name) {
    if (!pattern) return true;
    bcj_path alternatives = bcj_path_printf("%s", pattern);
    for (char *rest = alternatives.text, *each; (each = strsep(&rest, "|"));)
        if (!fnmatch(each, name, FNM_CASEFOLD)) return true;
    return false;
}

static void add_cell(bcj_buffer *cells, const char *text) { bcj_buffer_add(cells, text, strlen(text) + 1); }

bcj_df *bcj_list_databases(bcj_session *session, const char *pattern) {
    bcj_error err;
    census all;
    bcj_buffer cells = {.budget = session->team->budget};
    bcj_status st = take_census(session, NULL, &all, &err);
    for (size_t i = 0; st == BCJ_OK && i < all.names.n; i++)
        if (matches(pattern, all.names.items[i])) add_cell(&cells, all.names.items[i]);
    bcj_df *df = st == BCJ_OK ? bcj_list_cells(session, (const char *[]){"namespace"}, 1, &cells)
                              : bcj_df_of_failure(session, &err);
    bcj_arena_free(&all.arena);
    bcj_buffer_free(&cells);
    return df;
}

static void add_table(bcj_buffer *cells, const char *database, const char *name, const char *pattern) {
    if (!matches(pattern, name)) return;
    add_cell(cells, database);
    add_cell(cells, name);
    add_cell(cells, *database ? "false" : "true");
}

bcj_df *bcj_list_tables(bcj_session *session, const char *database, const char *pattern) {
    bcj_error err;
    bcj_qualified_name name;
    census tables = {0};
    bcj_buffer cells = {.budget = session->team->budget};
    bcj_status st = bcj_qualify_database(database ? database : bcj_session_database(session), &name, &err);
    if (st == BCJ_OK) st = bcj_database_check(session, &name, &err);
    if (st == BCJ_OK) st = take_census(session, &name, &tables, &err);
    for (size_t i = 0; st == BCJ_OK && i < tables.names.n; i++)
        add_table(&cells, name.whole, tables.names.items[i], pattern);
    const char *view;
    for (size_t i = 0; (view = bcj_view_name_at(session, i)); i++)
        if (!strchr(view, '.') && bcj_view_named(session, view)) add_table(&cells, "", view, pattern);
    bcj_df *texts = st == BCJ_OK
                        ? bcj_list_cells(session, (const char *[]){"namespace", "tableName", "isTemporary"}, 3, &cells)
                        : bcj_df_of_failure(session, &err);
    bcj_df *typed = bcj_df_select(texts, "namespace, tableName, isTemporary = 'true' AS isTemporary");
    bcj_df *sorted = bcj_df_order_by(typed, "isTemporary, tableName");
    bcj_df_free(texts);
    bcj_df_free(typed);
    bcj_arena_free(&tables.arena);
    bcj_buffer_free(&cells);
    return sorted;
}
