#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/vfs.h>
#include <unistd.h>

_Thread_local uint64_t bcj_bytes_read;

bcj_status bcj_read_at(int fd, const char *path, void *out, size_t size, uint64_t offset, bcj_error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t n = pread(fd, (uint8_t *)out + done, size - done, (off_t)(offset + done));
        if (n == 0) return bcj_fail(err, "\"%s\" ends early: it has changed while being read", path);
        if (n < 0 && errno != EINTR) return bcj_fail_errno(err, errno, "cannot read \"%s\"", path);
        if (n > 0) done += (size_t)n;
    }
    bcj_bytes_read += size;
    return BCJ_OK;
}

/* A negative offset means the descriptor's position. */
static bcj_status write_whole(int fd, const char *path, const uint8_t *data, size_t size, off_t offset,
                              bcj_error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t n = offset < 0 ? write(fd, data + done, size - done)
                               : pwrite(fd, data + done, size - done, offset + (off_t)done);
        if (n >= 0) done += (size_t)n;
        else if (errno == EAGAIN) poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR) return bcj_fail_errno(err, errno, "cannot write \"%s\"", path);
    }
    return BCJ_OK;
}

bcj_status bcj_write_at(int fd, const char *path, const void *data, size_t size, uint64_t offset, bcj_error *err) {
    return write_whole(fd, path, data, size, (off_t)offset, err);
}

bcj_status bcj_write(int fd, const char *path, const void *data, size_t size, bcj_error *err) {
    return write_whole(fd, path, data, size, -1, err);
}

bcj_status bcj_open_unnamed(const char *folder, int *fd, bcj_error *err) {
    *fd = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (*fd < 0 && errno == EOPNOTSUPP) { /* NFS and Lustre */
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/.bcjoin-XXXXXX", folder);
        *fd = mkostemp(path, O_CLOEXEC);
        if (*fd >= 0) unlink(path);
    }
    if (*fd >= 0) return BCJ_OK;
    bcj_status st = bcj_fail_errno(err, errno, "cannot make a temporary file in \"%s\"", folder);
    bcj_error_hint(err, "Name a writable folder with --temp-dir.");
    return st;
}

bcj_status bcj_local_path(const char *path, const char **local, bcj_error *err) {
    *local = path;
    int n = isalpha((unsigned char)*path) != 0;
    while (n && (isalnum((unsigned char)path[n]) || (path[n] && strchr("+-.", path[n])))) n++;
    if (!n || strncmp(path + n, ":/", 2) != 0) return BCJ_OK;
    if (n != 4 || strncasecmp(path, "file", 4) != 0) {
        bcj_status st =
            bcj_fail(err, "\"%.900s\" is not a file's path: the scheme %.*s: is not supported", path, n, path);
        bcj_error_hint(err, "Only files are read and written: mount or copy the data first.");
        return st;
    }
    *local += strlen("file:");
    if (strncmp(*local, "//localhost/", strlen("//localhost/")) == 0) *local += strlen("//localhost");
    else if (strncmp(*local, "//", 2) == 0) *local += 2;
    return BCJ_OK;
}

bool bcj_folder_is_in_memory(const char *folder) {
    struct statfs system;
    return statfs(folder, &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}
