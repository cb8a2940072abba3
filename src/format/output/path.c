#include "format/output/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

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

bcj_status bcj_folder_visit(const char *folder, bcj_entry_fn visit, void *context, bcj_error *err) {
    DIR *listing = opendir(folder);
    if (!listing) return bcj_fail_errno(err, errno, "cannot list \"%s\"", folder);
    bcj_status st = BCJ_OK;
    while (st == BCJ_OK) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry && errno) st = bcj_fail_errno(err, errno, "cannot list \"%s\"", folder);
        if (!entry) break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            st = visit(context, bcj_path_join(folder, entry->d_name).text, err);
    }
    closedir(listing);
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void bcj_path_remove(const char *path) {
    if (unlink(path) != 0 && errno != ENOENT) nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
