/* Finds the files that a path stands for: a file, a folder with all below it, or a glob. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/hash.h"
#include "format/table/catalog.h"

#define MAX_FOLDER_DEPTH 64
#define WILDCARDS "*?[{"

typedef struct {
    const bcj_read_options *options;
    bcj_arena *arena;
    bcj_buffer files;
    size_t root_size;
    bool is_path_missing;
    dev_t last_device;
    uint64_t last_device_id;
    char path[PATH_MAX];
} lister;

/* The hosts of a test bed or of containers may share a kernel, and with it their devices. */
static uint64_t identify_device(const char *path, dev_t device) {
    static const uint32_t attached[] = {TMPFS_MAGIC,       RAMFS_MAGIC,      EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC,
                                        BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    if (statfs(path, &system) != 0) return 0;
    for (size_t i = 0; i < BCJ_COUNT(attached); i++) {
        if ((uint32_t)system.f_type != attached[i]) continue;
        char boot[64];
        int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
        ssize_t size = fd < 0 ? 0 : read(fd, boot, sizeof boot);
        bcj_input_close(&fd);
        return size > 0 ? bcj_hash_combine(bcj_hash_bytes(boot, (size_t)size), device) | 1 : 0;
    }
    return 0;
}

static bcj_status add_file(lister *l, const struct stat *found, bcj_error *err) {
    if (!S_ISREG(found->st_mode)) {
        bcj_status st = bcj_fail(err, "\"%s\" is not a regular file", l->path);
        bcj_error_hint(err, "A table may be read more than once. Save a pipe's contents to a file first.");
        return st;
    }
    if (l->options->name_filter && fnmatch(l->options->name_filter, basename(l->path), 0) != 0) return BCJ_OK;
    if (!l->files.size || found->st_dev != l->last_device) {
        l->last_device = found->st_dev;
        l->last_device_id = identify_device(l->path, found->st_dev);
    }
    size_t size = strlen(l->path);
    const char *path = bcj_arena_copy(l->arena, l->path, size);
    bcj_table_file file = {.input = {path, (uint64_t)found->st_size, bcj_input_time(found->st_mtim)},
                           .identity = {found->st_ino, bcj_input_time(found->st_ctim), l->last_device_id},
                           .root_size = (uint32_t)BCJ_MIN(l->root_size, size)};
    bcj_buffer_add(&l->files, &file, sizeof file);
    return path ? bcj_buffer_check(&l->files, err) : bcj_fail_memory(err);
}

/* As in Spark, a column's name may start with '_'. */
static bool is_hidden(const char *name) { return *name == '.' || (*name == '_' && !strchr(name, '=')); }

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

static bcj_status add_path(lister *l, int parent, const char *name, unsigned depth, bcj_error *err);

static bcj_status add_entry(lister *l, int parent, const char *name, unsigned depth, bcj_error *err) {
    BCJ_TRY(refuse_managed(l->path, name, err));
    if (is_hidden(name)) return BCJ_OK;
    size_t size = strlen(l->path), room = sizeof l->path - size;
    if ((size_t)snprintf(l->path + size, room, "%s%s", l->path[size - 1] == '/' ? "" : "/", name) >= room)
        return bcj_fail_errno(err, ENAMETOOLONG, "cannot list \"%.200s...\"", l->path);
    BCJ_TRY(add_path(l, parent, name, depth + 1, err));
    l->path[size] = '\0';
    return BCJ_OK;
}

static bcj_status add_path(lister *l, int parent, const char *name, unsigned depth, bcj_error *err) {
    struct stat found;
    if (fstatat(parent, name, &found, 0) != 0) return bcj_fail_errno(err, errno, "cannot open \"%s\"", l->path);
    if (!S_ISDIR(found.st_mode)) return add_file(l, &found, err);
    if (depth > MAX_FOLDER_DEPTH)
        return bcj_fail(err, "folders are nested more than %d deep at \"%s\"", MAX_FOLDER_DEPTH, l->path);
    DIR *folder = opendir(l->path);
    if (!folder) return bcj_fail_errno(err, errno, "cannot list \"%s\"", l->path);
    bcj_status st = BCJ_OK;
    for (struct dirent *entry; st == BCJ_OK && (errno = 0, entry = readdir(folder));)
        st = add_entry(l, dirfd(folder), entry->d_name, depth, err);
    if (st == BCJ_OK && errno) st = bcj_fail_errno(err, errno, "cannot list \"%s\"", l->path);
    closedir(folder);
    return st;
}

static bcj_status add_root(lister *l, const char *path, bcj_error *err) {
    if ((size_t)snprintf(l->path, sizeof l->path, "%s", path) >= sizeof l->path)
        return bcj_fail_errno(err, ENAMETOOLONG, "cannot open \"%.200s...\"", path);
    return add_path(l, AT_FDCWD, path, 0, err);
}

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

static bcj_status add_matches(lister *l, const char *pattern, size_t fixed_size, bcj_error *err) {
    glob_t matches;
    int result = glob(pattern, GLOB_BRACE | GLOB_NOSORT, is_glob_fault, &matches);
    bcj_status st = BCJ_OK;
    if (result == GLOB_NOSPACE) st = bcj_fail_memory(err);
    else if (result == GLOB_ABORTED) st = bcj_fail_errno(err, errno, "cannot list \"%s\"", pattern);
    for (size_t i = 0; result == 0 && st == BCJ_OK && i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i], *matched = path + strnlen(path, fixed_size);
        st = refuse_managed(pattern, basename(path), err);
        if (st == BCJ_OK && !has_hidden_part(matched)) st = add_root(l, path, err);
    }
    globfree(&matches);
    return st;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const bcj_table_file *)a)->input.path, ((const bcj_table_file *)b)->input.path);
}

static bcj_status add_all(lister *l, const char *path, bcj_error *err) {
    bool is_missing = access(path, F_OK) != 0 && errno == ENOENT;
    size_t fixed_size = is_missing ? strcspn(path, WILDCARDS) : strlen(path);
    bool is_pattern = path[fixed_size];
    while (is_pattern && fixed_size && path[fixed_size - 1] != '/') fixed_size--;
    const char *base = l->options->base_path;
    if (base && strncmp(path, base, strlen(base)) != 0)
        return bcj_fail(err, "\"%s\" does not start with the basePath \"%s\"", path, base);
    l->root_size = base ? strlen(base) : fixed_size;
    if (is_pattern) return add_matches(l, path, fixed_size, err);
    l->is_path_missing = is_missing;
    return is_missing ? BCJ_OK : add_root(l, path, err);
}

bcj_status bcj_list_files(const char *path, const bcj_read_options *options, bcj_arena *arena, bcj_inventory *out,
                          bcj_error *err) {
    lister l = {.options = options, .arena = arena, .files.budget = arena->budget};
    bcj_status st = add_all(&l, path, err);
    bcj_table_file *found = (bcj_table_file *)l.files.data;
    size_t n_found = st == BCJ_OK ? l.files.size / sizeof *found : 0;
    *out = (bcj_inventory){.format = options->format, .files = BCJ_ARENA_NEW(arena, bcj_table_file, n_found)};
    out->is_path_missing = l.is_path_missing;
    if (n_found) qsort(found, n_found, sizeof *found, compare_paths);
    for (size_t i = 0; out->files && i < n_found; i++) /* a glob's braces may name a file twice */
        if (i == 0 || compare_paths(&found[i - 1], &found[i]) != 0) out->files[out->n_files++] = found[i];
    bcj_buffer_free(&l.files);
    return st == BCJ_OK && !out->files ? bcj_fail_memory(err) : st;
}
