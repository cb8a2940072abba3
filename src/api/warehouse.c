#include "api/warehouse.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/session.h"
#include "base/file.h"
#include "format/output/mend.h"
#include "format/output/names.h"

#define DATABASE_SUFFIX ".db"
#define READ_BYTES (4 * BCJ_KIB)

static bool take_name(const char *text, size_t size, char *out) {
    if (!size || size > BCJ_MAX_NAME_BYTES) return false;
    for (size_t i = 0; i < size; i++) {
        if ((uint8_t)text[i] > 127 || (!isalnum((uint8_t)text[i]) && text[i] != '_')) return false;
        out[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    }
    out[size] = '\0';
    return true;
}

static bcj_status refuse_name(const char *name, bcj_error *err) {
    bcj_status st = bcj_fail(err, "\"%.200s\" cannot name a table or a database", name);
    bcj_error_hint(err, "Use up to %d letters, digits and _.", BCJ_MAX_NAME_BYTES);
    return st;
}

bcj_status bcj_qualify_database(const char *name, bcj_qualified_name *out, bcj_error *err) {
    *out = (bcj_qualified_name){0};
    if (!take_name(name, strlen(name), out->database)) return refuse_name(name, err);
    snprintf(out->whole, sizeof out->whole, "%s", out->database);
    return BCJ_OK;
}

bcj_status bcj_qualify_table(const bcj_session *session, const char *name, bcj_qualified_name *out, bcj_error *err) {
    const char *dot = strchr(name, '.'), *table = dot ? dot + 1 : name,
               *database = dot ? name : bcj_session_database(session);
    if (!take_name(database, dot ? (size_t)(dot - name) : strlen(database), out->database) ||
        !take_name(table, strlen(table), out->table))
        return refuse_name(name, err);
    stpcpy(stpcpy(stpcpy(out->whole, out->database), "."), out->table);
    return BCJ_OK;
}

bcj_status bcj_warehouse_path(const bcj_session *session, const bcj_qualified_name *name, bcj_path *out,
                              bcj_error *err) {
    const char *root;
    BCJ_TRY(bcj_local_path(session->settings.write.warehouse, &root, err));
    bool is_default = !strcmp(name->database, BCJ_DEFAULT_DATABASE);
    *out = bcj_path_printf("%s%s%s%s%s%s", root, *root && root[strlen(root) - 1] == '/' ? "" : "/",
                           is_default ? "" : name->database, is_default ? "" : DATABASE_SUFFIX "/", name->table,
                           *name->table ? "/" : "");
    if (strlen(out->text) <= BCJ_MAX_OUTPUT_PATH) return BCJ_OK;
    return bcj_fail_errno(err, ENAMETOOLONG, "cannot use the warehouse \"%.200s\"", root);
}

/* Collective. Frees `found`. */
static bcj_status hear_from_driver(const bcj_team *team, bcj_status mine, bcj_buffer *found, bcj_arena *arena,
                                   bcj_bytes *out, bcj_error *err) {
    const bcj_bytes *all = NULL;
    if (mine == BCJ_OK) mine = bcj_buffer_check(found, err);
    bcj_status st = team->share(team, mine, bcj_buffer_bytes(found), arena, &all, err);
    *out = st == BCJ_OK ? all[0] : (bcj_bytes){0};
    bcj_buffer_free(found);
    return st;
}

bcj_status bcj_survey_files(const bcj_team *team, bcj_arena *arena, bcj_definition *out, bool *exists, bcj_error *err) {
    bcj_buffer found = {.budget = team->budget};
    bcj_bytes texts;
    BCJ_TRY(hear_from_driver(team, team->rank ? BCJ_OK : bcj_output_find_file(out->path, team, &found, err), &found,
                             arena, &texts, err));
    *exists = texts.size;
    if (!*exists) return BCJ_OK;
    const char *at = (const char *)texts.data, *end = at + texts.size;
    if (out->format == BCJ_FORMAT_AUTO) out->format = bcj_format_of_path(at).format;
    if (bcj_is_empty_part_name(bcj_path_name(at))) return BCJ_OK;
    const char **keys = BCJ_ARENA_NEW(arena, const char *, BCJ_MAX_FOLDER_DEPTH);
    uint32_t n_keys = 0;
    while (keys && n_keys < BCJ_MAX_FOLDER_DEPTH && (at += strlen(at) + 1) < end) keys[n_keys++] = at;
    out->partition_by = (bcj_column_names){n_keys, keys};
    return bcj_agree(team, keys ? BCJ_OK : bcj_fail_memory(err), err);
}

/* Appends the text and a NUL, or nothing if there is no such file. */
static bcj_status read_definition(const char *folder, bcj_buffer *out, bcj_error *err) {
    BCJ_TRY(bcj_mend_path(folder, err));
    bcj_path path = bcj_path_printf("%s" BCJ_DEFINITION_NAME, folder);
    FILE *file = fopen(path.text, "re");
    if (!file)
        return errno == ENOENT || errno == ENOTDIR ? BCJ_OK
                                                   : bcj_fail_errno(err, errno, "cannot read \"%s\"", path.text);
    for (uint8_t *at; !feof(file) && !ferror(file) && (at = bcj_buffer_reserve(out, READ_BYTES));)
        out->size += fread(at, 1, READ_BYTES, file);
    bcj_status st = ferror(file) ? bcj_fail_errno(err, errno, "cannot read \"%s\"", path.text) : BCJ_OK;
    fclose(file);
    bcj_buffer_add_byte(out, '\0');
    return st;
}

bcj_status bcj_warehouse_find_table(const bcj_session *session, const bcj_qualified_name *name, bcj_arena *arena,
                                    bcj_definition *out, bool *exists, bcj_error *err) {
    const bcj_team *team = session->team;
    bcj_buffer found = {.budget = team->budget};
    bcj_bytes json;
    bcj_path path;
    BCJ_TRY(bcj_warehouse_path(session, name, &path, err));
    *out = (bcj_definition){bcj_arena_copy(arena, path.text, strlen(path.text)), .is_managed = true};
    bcj_status st = !out->path ? bcj_fail_memory(err) : team->rank ? BCJ_OK : read_definition(path.text, &found, err);
    BCJ_TRY(hear_from_driver(team, st, &found, arena, &json, err));
    if (!json.size) return bcj_survey_files(team, arena, out, exists, err); /* as Spark leaves it */
    *exists = true;
    return bcj_agree(team, bcj_definition_parse((const char *)json.data, arena, out, err), err);
}

typedef struct {
    const char *suffix;
    bcj_buffer names;
} listing;

static bcj_status add_folder(void *context, const char *path, bcj_error *err) {
    listing *found = context;
    const char *name = bcj_path_name(path);
    size_t size = strcspn(name, ".");
    char lowered[BCJ_MAX_NAME_BYTES + 1];
    struct stat status;
    if (strcmp(name + size, found->suffix) != 0 || !take_name(name, size, lowered) || strncmp(name, lowered, size) != 0)
        return BCJ_OK;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? BCJ_OK : bcj_fail_errno(err, errno, "cannot examine \"%s\"", path);
    if (S_ISDIR(status.st_mode)) bcj_buffer_add(&found->names, lowered, size + 1);
    return BCJ_OK;
}

bcj_status bcj_warehouse_list(const bcj_session *session, const bcj_qualified_name *database, bcj_arena *arena,
                              bcj_bytes *out, bcj_error *err) {
    const bcj_team *team = session->team;
    listing found = {database ? "" : DATABASE_SUFFIX, {.budget = team->budget}};
    bcj_path path;
    BCJ_TRY(bcj_warehouse_path(session, database ? database : &(bcj_qualified_name){.database = BCJ_DEFAULT_DATABASE},
                               &path, err));
    bool is_listed = team->rank == 0 && (lstat(path.text, &(struct stat){0}) == 0 || errno != ENOENT);
    bcj_status st = is_listed ? bcj_mend_folder(path.text, err) : BCJ_OK;
    if (is_listed && st == BCJ_OK) st = bcj_folder_visit(path.text, NULL, add_folder, &found, err);
    return hear_from_driver(team, st, &found.names, arena, out, err);
}
