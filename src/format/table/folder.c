/* The sources for a file, a folder with all below it, and a glob. A walk goes by the kinds that a folder's entries
 * state, so it asks the file system nothing about a plain file. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "format/io/threads.h"
#include "format/output/mend.h"
#include "format/table/source.h"

#define WILDCARDS "*?[{"

void bcj_listing_add_file(bcj_listing *listing, const bcj_read_options *options, const char *path) {
    if (options->name_filter && fnmatch(options->name_filter, basename(path), 0) != 0) return;
    bcj_buffer_add(&listing->files, path, strlen(path) + 1);
}

void bcj_listing_add_pending(bcj_listing *listing, char mark, const char *path) {
    bcj_buffer_add_byte(&listing->pending, (uint8_t)mark);
    bcj_buffer_add(&listing->pending, path, strlen(path) + 1);
}

/* As in Spark: a column's name may start with '_', and Hadoop is still writing a file that ends in ._COPYING_. */
static bool is_hidden(const char *name) {
    const char *extension = strrchr(name, '.');
    return *name == '.' || (*name == '_' && !strchr(name, '=')) || (extension && !strcmp(extension, "._COPYING_"));
}

/* Such a table's folder also holds the files of deleted and overwritten rows. */
static bcj_status refuse_managed(const char *folder, const char *name, bcj_error *err) {
    const char *kind = NULL;
    if (strcmp(name, "_delta_log") == 0) kind = "a Delta";
    else if (strcmp(name, ".hoodie") == 0) kind = "a Hudi";
    else if (strstr(name, ".metadata.json") && strcmp(basename(folder), "metadata") == 0) kind = "an Iceberg";
    if (!kind) return BCJ_OK;
    bcj_status st =
        bcj_fail(err, "\"%s\" belongs to %s table, which cannot be read as a folder of files", folder, kind);
    bcj_error_hint(err, "Export the table's current rows to plain Parquet first.");
    return st;
}

static bcj_status add_entry(const char *folder, const struct dirent *entry, const bcj_read_options *options,
                            bcj_listing *out, bcj_error *err) {
    BCJ_TRY(refuse_managed(folder, entry->d_name, err));
    if (is_hidden(entry->d_name)) return BCJ_OK;
    char path[PATH_MAX];
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    if ((size_t)snprintf(path, sizeof path, "%s%s%s", folder, slash, entry->d_name) >= sizeof path)
        return bcj_fail_errno(err, ENAMETOOLONG, "cannot list \"%.200s...\"", folder);
    if (entry->d_type == DT_REG) bcj_listing_add_file(out, options, path);
    else bcj_listing_add_pending(out, entry->d_type == DT_DIR ? BCJ_PENDING_FOLDER : BCJ_PENDING_UNKNOWN, path);
    return BCJ_OK;
}

static bcj_status read_folder(const char *path, const bcj_read_options *options, bcj_listing *out, bool *has_gap,
                              bcj_error *err) {
    DIR *folder = opendir(path);
    if (!folder) return bcj_fail_errno(err, errno, "cannot list \"%s\"", path);
    bcj_status st = BCJ_OK;
    for (struct dirent *entry; st == BCJ_OK && (errno = 0, entry = readdir(folder));) {
        *has_gap |= bcj_is_swap_flag(entry->d_name);
        st = add_entry(path, entry, options, out, err);
    }
    if (st == BCJ_OK && errno) st = bcj_fail_errno(err, errno, "cannot list \"%s\"", path);
    closedir(folder);
    return st;
}

static bcj_status add_entries(const char *path, const bcj_read_options *options, bcj_listing *out, bcj_error *err) {
    size_t files_size = out->files.size, pending_size = out->pending.size;
    bool has_gap = false;
    BCJ_TRY(read_folder(path, options, out, &has_gap, err));
    if (!has_gap) return BCJ_OK;
    BCJ_TRY(bcj_mend_folder(path, err));
    out->files.size = files_size;
    out->pending.size = pending_size;
    return read_folder(path, options, out, &has_gap, err);
}

/* Whether a link has led back to a folder that the walk came through. */
static bool is_loop(const char *path, size_t root_size, const struct stat *found) {
    for (const char *slash = path + root_size - (root_size > 0); (slash = strchr(slash, '/')) && slash[1]; slash++) {
        char above[PATH_MAX];
        struct stat passed;
        snprintf(above, sizeof above, "%.*s/", (int)(slash - path), path);
        if (stat(above, &passed) == 0 && passed.st_ino == found->st_ino && passed.st_dev == found->st_dev) return true;
    }
    return false;
}

typedef struct {
    const bcj_read_options *options;
    size_t root_size;
    const char *const *marked_paths;
    bcj_listing *found; /* by each thread */
} walk;

static bcj_status visit(void *context, size_t index, unsigned thread, bcj_error *err) {
    const walk *w = context;
    const char *path = w->marked_paths[index] + 1;
    if (path[-1] == BCJ_PENDING_FOLDER) return add_entries(path, w->options, &w->found[thread], err);
    struct stat found;
    if (stat(path, &found) != 0) return bcj_fail_errno(err, errno, "cannot open \"%s\"", path);
    if (S_ISDIR(found.st_mode)) {
        if (is_loop(path, strnlen(path, w->root_size), &found))
            return bcj_fail_errno(err, ELOOP, "cannot list \"%s\"", path);
        return add_entries(path, w->options, &w->found[thread], err);
    }
    if (!S_ISREG(found.st_mode)) return bcj_fail(err, "\"%s\" is not a regular file", path);
    bcj_listing_add_file(&w->found[thread], w->options, path);
    return BCJ_OK;
}

static void move_paths(bcj_buffer *from, bcj_buffer *to) {
    bcj_buffer_add(to, from->data, from->size);
    to->failed |= from->failed;
    bcj_buffer_free(from);
}

/* Sets *is_done instead if there are no pending paths, or enough. */
static bcj_status walk_level(walk *w, bcj_listing *listing, const bcj_team *team, size_t enough, bool *is_done,
                             bcj_error *err) {
    BCJ_TRY(bcj_buffer_check(&listing->pending, err));
    bcj_buffer starts = {.budget = team->budget};
    for (size_t at = 0; at < listing->pending.size;) {
        const char *marked = (const char *)listing->pending.data + at;
        bcj_buffer_add(&starts, (const void *)&marked, sizeof marked);
        at += strlen(marked) + 1;
    }
    size_t n = starts.size / sizeof(char *);
    w->marked_paths = (const char *const *)starts.data;
    *is_done = !n || n >= enough;
    bcj_status st = bcj_buffer_check(&starts, err);
    if (st == BCJ_OK && !*is_done) {
        st = bcj_io_for_each(team, n, visit, w, err);
        listing->pending.size = 0;
    }
    for (unsigned t = 0; t < bcj_io_n_threads(team); t++) {
        move_paths(&w->found[t].files, &listing->files);
        move_paths(&w->found[t].pending, &listing->pending);
    }
    bcj_buffer_free(&starts);
    return st;
}

bcj_status bcj_listing_walk(bcj_listing *listing, const bcj_read_options *options, const bcj_team *team, size_t enough,
                            unsigned n_levels, bcj_error *err) {
    walk w = {options, listing->root_size, .found = BCJ_NEW(team->budget, bcj_listing, bcj_io_n_threads(team))};
    if (!w.found) return bcj_fail_memory(err);
    for (unsigned t = 0; t < bcj_io_n_threads(team); t++)
        w.found[t].files.budget = w.found[t].pending.budget = team->budget;
    bcj_status st = BCJ_OK;
    for (bool is_done = false; st == BCJ_OK && !is_done && n_levels; n_levels--)
        st = walk_level(&w, listing, team, enough, &is_done, err);
    bcj_free(w.found);
    return st == BCJ_OK ? bcj_buffer_check(&listing->files, err) : st;
}

static bool exists(const char *path, unsigned mode) {
    (void)path;
    return mode;
}

static bcj_status list_folder(const bcj_listing_request *request, bcj_listing *out, bcj_error *err) {
    (void)err;
    bcj_listing_add_pending(out, BCJ_PENDING_UNKNOWN, request->path);
    return BCJ_OK;
}

const bcj_table_source bcj_folder_source = {exists, list_folder};

static bool has_hidden_part(const char *path) {
    for (const char *at = path; *at; at += *at == '/') {
        char name[NAME_MAX + 1];
        size_t size = strcspn(at, "/");
        snprintf(name, sizeof name, "%.*s", (int)size, at);
        if (is_hidden(name) && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) return true;
        at += size;
    }
    return false;
}

/* A folder that cannot be read would leave rows out. */
static int is_glob_fault(const char *path, int error_number) {
    (void)path;
    return error_number != ENOENT && error_number != ENOTDIR;
}

static bool is_glob(const char *path, unsigned mode) { return !mode && strpbrk(path, WILDCARDS); }

static bcj_status list_matches(const bcj_listing_request *request, bcj_listing *out, bcj_error *err) {
    const char *pattern = request->path;
    out->root_size = strcspn(pattern, WILDCARDS);
    while (out->root_size && pattern[out->root_size - 1] != '/') out->root_size--;
    glob_t matches;
    int result = glob(pattern, GLOB_BRACE | GLOB_NOSORT, is_glob_fault, &matches);
    bcj_status st = BCJ_OK;
    if (result == GLOB_NOSPACE) st = bcj_fail_memory(err);
    else if (result == GLOB_ABORTED) st = bcj_fail_errno(err, errno, "cannot list \"%s\"", pattern);
    for (size_t i = 0; result == 0 && st == BCJ_OK && i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        st = refuse_managed(pattern, basename(path), err);
        if (!has_hidden_part(path + strnlen(path, out->root_size)))
            bcj_listing_add_pending(out, BCJ_PENDING_UNKNOWN, path);
    }
    globfree(&matches);
    return st;
}

const bcj_table_source bcj_glob_source = {is_glob, list_matches};
