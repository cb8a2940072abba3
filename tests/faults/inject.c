#include "inject.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/frame.h"
#include "exchange/cluster.h"

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name

static fault_plan plan;
static const char *_Atomic spoiled;
static atomic_long n_calls, n_blocks, mapped_bytes, budget_bytes, n_threads;
static long n_descriptors;

static bool is_due(const char *kind, const char *call) {
    if (strcmp(kind, plan.kind) != 0 || ++n_calls != plan.number) return false;
    spoiled = call;
    errno = strcmp(kind, "memory") == 0 ? ENOMEM : EIO;
    return true;
}

static void *counted(void *block) {
    n_blocks += block != NULL;
    return block;
}

#define ALLOCATOR(type, name, parameters, arguments)                                                                   \
    WRAPPED(name);                                                                                                     \
    type __wrap_##name parameters { return is_due("memory", #name) ? NULL : counted(__real_##name arguments); }

ALLOCATOR(void *, malloc, (size_t size), (size))
ALLOCATOR(void *, calloc, (size_t n, size_t size), (n, size))
ALLOCATOR(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(char *, strdup, (const char *text), (text))
ALLOCATOR(FILE *, open_memstream, (char **text, size_t *size), (text, size))

WRAPPED(free);
void __wrap_free(void *block) {
    n_blocks -= block != NULL;
    __real_free(block);
}

WRAPPED(mmap);
void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset) {
    void *mapped = is_due("memory", "mmap") ? MAP_FAILED : __real_mmap(at, size, protection, flags, fd, offset);
    if (mapped != MAP_FAILED && !(flags & MAP_FIXED)) mapped_bytes += (long)size;
    return mapped;
}

WRAPPED(munmap);
int __wrap_munmap(void *at, size_t size) {
    mapped_bytes -= (long)size;
    return __real_munmap(at, size);
}

WRAPPED(pthread_create);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *), void *argument) {
    int failure = is_due("memory", "pthread_create") ? EAGAIN : __real_pthread_create(thread, how, body, argument);
    n_threads += !failure;
    return failure;
}

WRAPPED(pthread_join);
int __wrap_pthread_join(pthread_t thread, void **result) {
    n_threads--;
    return __real_pthread_join(thread, result);
}

WRAPPED(bcj_cluster_close);
void __wrap_bcj_cluster_close(bcj_cluster *cluster) {
    if (cluster) budget_bytes = (long)bcj_cluster_team(cluster)->budget->used_bytes;
    __real_bcj_cluster_close(cluster);
}

#define FAILING(kind, type, failure, name, parameters, arguments)                                                      \
    WRAPPED(name);                                                                                                     \
    type __wrap_##name parameters { return is_due(kind, #name) ? (failure) : __real_##name arguments; }
#define IO(type, name, parameters, arguments) FAILING("io", type, -1, name, parameters, arguments)

FAILING("memory", bool, false, bcj_budget_charge, (bcj_budget * budget, size_t size), (budget, size))
FAILING("memory", int, ENOSPC, posix_fallocate, (int fd, off_t offset, off_t size), (fd, offset, size))
FAILING("io", DIR *, NULL, opendir, (const char *path), (path))
FAILING("io", struct dirent *, NULL, readdir, (DIR * folder), (folder))
FAILING("io", FILE *, NULL, fopen, (const char *path, const char *mode), (path, mode))
FAILING("io", char *, NULL, realpath, (const char *path, char *out), (path, out))
IO(ssize_t, read, (int fd, void *out, size_t size), (fd, out, size))
IO(ssize_t, preadv, (int fd, const struct iovec *pieces, int n, off_t offset), (fd, pieces, n, offset))
IO(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size))
IO(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t offset), (fd, data, size, offset))
IO(ssize_t, readlink, (const char *path, char *out, size_t size), (path, out, size))
IO(ssize_t, getxattr, (const char *path, const char *key, void *out, size_t size), (path, key, out, size))
IO(int, setxattr, (const char *path, const char *key, const void *data, size_t size, int flags),
   (path, key, data, size, flags))
IO(int, stat, (const char *path, struct stat *out), (path, out))
IO(int, fstatat, (int parent, const char *name, struct stat *out, int flags), (parent, name, out, flags))
IO(int, lstat, (const char *path, struct stat *out), (path, out))
IO(int, fstat, (int fd, struct stat *out), (fd, out))
IO(int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *out), (at, path, flags, mask, out))
IO(int, statfs, (const char *path, struct statfs *out), (path, out))
IO(int, access, (const char *path, int mode), (path, mode))
IO(int, faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags))
IO(int, fsync, (int fd), (fd))
IO(int, fdatasync, (int fd), (fd))
IO(int, ftruncate, (int fd, off_t size), (fd, size))
IO(int, flock, (int fd, int how), (fd, how))
IO(int, memfd_create, (const char *name, unsigned flags), (name, flags))
IO(int, mkdir, (const char *path, mode_t mode), (path, mode))
IO(int, chmod, (const char *path, mode_t mode), (path, mode))
IO(int, chown, (const char *path, uid_t owner, gid_t group), (path, owner, group))
IO(int, link, (const char *from, const char *to), (from, to))
IO(int, rename, (const char *from, const char *to), (from, to))
IO(int, unlink, (const char *path), (path))
IO(int, rmdir, (const char *path), (path))
IO(int, remove, (const char *path), (path))
IO(int, nftw, (const char *path, __nftw_func_t visit, int n, int flags), (path, visit, n, flags))

/* An output of this name stands for one on NFS, which knows no flags. */
WRAPPED(renameat2);
int __wrap_renameat2(int from_at, const char *from, int to_at, const char *to, unsigned flags) {
    if (strstr(to, "/on-nfs")) return errno = EINVAL, -1;
    return is_due("io", "renameat2") ? -1 : __real_renameat2(from_at, from, to_at, to, flags);
}

WRAPPED(open);
int __wrap_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return is_due("io", "open") ? -1 : __real_open(path, flags, mode);
}

/* Linux gives the descriptor up even when it reports an error. */
WRAPPED(close);
int __wrap_close(int fd) {
    int result = __real_close(fd);
    return is_due("io", "close") ? -1 : result;
}

static void disturb_input(int fd) {
    struct stat status;
    if (__real_fstat(fd, &status) != 0 || !status.st_nlink) return; /* a spill file */
    bool shrinks = is_due("shrink", "pread");
    if (!shrinks && !is_due("rewrite", "pread")) return;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int writable = __real_open(path, O_WRONLY);
    if (shrinks) __real_ftruncate(writable, status.st_size / 2);
    else __real_pwrite(writable, "77777777", 8, status.st_size / 2);
    __real_close(writable);
}

WRAPPED(pread);
ssize_t __wrap_pread(int fd, void *out, size_t size, off_t offset) {
    disturb_input(fd);
    return is_due("io", "pread") ? -1 : __real_pread(fd, out, size, offset);
}

WRAPPED(bcj_frame_pack);
size_t __wrap_bcj_frame_pack(bcj_bytes raw, bool compress, uint8_t *out) {
    size_t size = __real_bcj_frame_pack(raw, compress, out), n = (size_t)plan.number;
    if (is_due("block", "bcj_frame_pack")) out[n % 2 ? n * 7919 % size : n / 2 % BCJ_FRAME_HEADER_BYTES] ^= 1 << n % 8;
    return size;
}

WRAPPED(gethostname);
int __wrap_gethostname(char *out, size_t size) {
    return *plan.host ? snprintf(out, size, "%s", plan.host) < 0 : __real_gethostname(out, size);
}

static long count_descriptors(void) {
    long n = 0;
    DIR *folder = __real_opendir("/proc/self/fd");
    while (__real_readdir(folder)) n++;
    closedir(folder);
    return n;
}

void fault_begin(const fault_plan *wanted) {
    n_descriptors = count_descriptors();
    n_calls = n_blocks = mapped_bytes = budget_bytes = n_threads = 0;
    spoiled = "";
    plan = *wanted;
}

fault_outcome fault_end(void) {
    plan = (fault_plan){0};
    fault_outcome outcome = {
        "", n_calls, n_blocks, mapped_bytes, budget_bytes, count_descriptors() - n_descriptors, n_threads};
    snprintf(outcome.spoiled, sizeof outcome.spoiled, "%s", spoiled);
    return outcome;
}
