#include "format/output/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define MAX_SINGLE_SYNCS 128
#define COPY_BYTES (64 * BCJ_KIB)
#define MOUNT_ROOT_ATTRIBUTE 0x2000 /* STATX_ATTR_MOUNT_ROOT, which headers before Linux 5.8 lack */

bcj_path bcj_path_printf(const char *format, ...) {
    bcj_path path;
    va_list args;
    va_start(args, format);
    vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

bcj_path bcj_path_join(const char *folder, const char *name) {
    return bcj_path_printf("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
}

bcj_path bcj_path_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? bcj_path_printf("%.*s", (int)BCJ_MAX(slash - path, 1), path) : bcj_path_printf(".");
}

const char *bcj_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool bcj_path_exists(const char *path) { return lstat(path, &(struct stat){0}) == 0; }

bool bcj_paths_are_one_file(const char *a, const char *b) {
    struct stat first, second;
    if (!a || !b) return false;
    if (stat(a, &first) != 0 || stat(b, &second) != 0) return strcmp(a, b) == 0;
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* A kernel that does not say shows most mounts by their folder's device. A file's may differ for other reasons. */
bool bcj_path_is_mount_point(const char *path) {
    struct statx own;
    struct stat status, parent;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &own) == 0 && own.stx_attributes_mask & MOUNT_ROOT_ATTRIBUTE)
        return own.stx_attributes & MOUNT_ROOT_ATTRIBUTE;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && stat(bcj_path_parent(path).text, &parent) == 0 &&
           status.st_dev != parent.st_dev;
}

typedef struct {
    const char *folder;
    bcj_entry_fn visit;
    void *context;
    pthread_mutex_t lock; /* guards the listing */
    DIR *listing;
    _Atomic bool has_failed;
} visiting;

/* *path is "" at the end. Returns 0 or an errno value. */
static int next_entry(visiting *work, bcj_path *path) {
    pthread_mutex_lock(&work->lock);
    const struct dirent *entry;
    do errno = 0, entry = readdir(work->listing);
    while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")));
    int number = entry ? 0 : errno;
    *path->text = '\0';
    if (entry && snprintf(path->text, sizeof path->text, "%s/%s", work->folder, entry->d_name) >= PATH_MAX)
        number = ENAMETOOLONG;
    pthread_mutex_unlock(&work->lock);
    return number;
}

static bcj_status visit_entries(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)index, (void)thread;
    visiting *work = context;
    bcj_status st = BCJ_OK;
    for (bcj_path path; st == BCJ_OK && !work->has_failed;) {
        int number = next_entry(work, &path);
        if (!number && !*path.text) break;
        st = number ? bcj_fail_errno(err, number, "cannot list \"%s\"", work->folder)
                    : work->visit(work->context, path.text, err);
    }
    if (st != BCJ_OK) work->has_failed = true;
    return st;
}

bcj_status bcj_folder_visit(const char *folder, bcj_pool *pool, bcj_entry_fn visit, void *context, bcj_error *err) {
    visiting work = {folder, visit, context, PTHREAD_MUTEX_INITIALIZER, opendir(folder), false};
    if (!work.listing) return bcj_fail_errno(err, errno, "cannot list \"%s\"", folder);
    bcj_status st = bcj_pool_for_each(pool, pool ? bcj_pool_n_threads(pool) : 1, visit_entries, &work, err);
    closedir(work.listing);
    return st;
}

/* Some file systems cannot sync a folder, and nobody can sync one that may be written but not read. */
int bcj_folder_sync(const char *folder) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return errno == EACCES ? 0 : errno;
    int number = fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
    close(fd);
    return number;
}

int bcj_path_touch(const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    return fd >= 0 && close(fd) == 0 ? 0 : errno;
}

int bcj_folders_make(const char *root, const char *path) {
    bcj_path whole = bcj_path_join(root, path);
    if (mkdir(whole.text, 0777) == 0 || errno == EEXIST) return 0;
    if (errno != ENOENT || !strchr(path, '/')) return errno;
    int number = bcj_folders_make(root, bcj_path_parent(path).text);
    return number || mkdir(whole.text, 0777) == 0 || errno == EEXIST ? number : errno;
}

int bcj_file_put(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    if (!file) return errno;
    int number = fputs(text, file) >= 0 && fflush(file) == 0 && fsync(fileno(file)) == 0 ? 0 : errno;
    return fclose(file) == 0 || number ? number : errno;
}

static bcj_status copy_bytes(int in, const char *from, int out, const char *to, bcj_error *err) {
    char bytes[COPY_BYTES];
    for (ssize_t n; (n = read(in, bytes, sizeof bytes));) {
        if (n < 0 && errno != EINTR) return bcj_fail_errno(err, errno, "cannot read \"%s\"", from);
        if (n > 0) BCJ_TRY(bcj_write(out, to, bytes, (size_t)n, err));
    }
    return fdatasync(out) == 0 ? BCJ_OK : bcj_fail_errno(err, errno, "cannot write \"%s\"", to);
}

bcj_status bcj_file_copy(const char *from, const char *to, bcj_error *err) {
    int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0) return bcj_fail_errno(err, errno, "cannot read \"%s\"", from);
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bcj_status st =
        out < 0 ? bcj_fail_errno(err, errno, "cannot write \"%s\"", to) : copy_bytes(in, from, out, to, err);
    if (out >= 0) close(out);
    close(in);
    return st;
}

static bcj_status remove_entry(void *context, const char *path, bcj_error *err) {
    (void)context, (void)err;
    bcj_path_remove(path, NULL);
    return BCJ_OK;
}

void bcj_path_remove(const char *path, bcj_pool *pool) {
    struct stat status;
    bcj_error ignored;
    if (unlink(path) == 0 || lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || bcj_path_is_mount_point(path))
        return;
    if ((status.st_mode & S_IRWXU) != S_IRWXU) chmod(path, S_IRWXU);
    if (bcj_folder_visit(path, pool, remove_entry, NULL, &ignored) == BCJ_OK) rmdir(path);
}

void bcj_syncs_expect(bcj_syncs *syncs, uint64_t n) {
    if (n > MAX_SINGLE_SYNCS) syncs->n = n;
}

bool bcj_syncs_defer(bcj_syncs *syncs) { return ++syncs->n > MAX_SINGLE_SYNCS; }

int bcj_syncs_add_folder(bcj_syncs *syncs, const char *folder) {
    return bcj_syncs_defer(syncs) ? 0 : bcj_folder_sync(folder);
}

int bcj_syncs_finish(bcj_syncs *syncs, const char *folder) {
    if (atomic_exchange(&syncs->n, 0) <= MAX_SINGLE_SYNCS) return 0;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return errno;
    int number = syncfs(fd) == 0 ? 0 : errno;
    close(fd);
    return number;
}
