#include "format/input.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"

#define FUSE_MAGIC 0x65735546
#define SHARE_OF_DESCRIPTOR_LIMIT 8
#define MAX_ALLOWANCE 512
#define FINE_TICK_NS 10000000
#define COARSE_TICK_NS 2000000000

static uint64_t nanoseconds_of(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bcj_status open_path(const bcj_input_file *input, int *fd, bcj_error *err) {
    *fd = open(input->location ? input->location : input->path, O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? bcj_fail_errno(err, errno, "cannot open \"%s\"", input->path) : BCJ_OK;
}

bcj_status bcj_input_open(const bcj_input_file *input, int *fd, bcj_error *err) {
    BCJ_TRY(open_path(input, fd, err));
    bcj_status st = bcj_input_check(input, *fd, err);
    if (st != BCJ_OK) bcj_input_close(fd);
    return st;
}

bcj_status bcj_input_check(const bcj_input_file *input, int fd, bcj_error *err) {
    struct stat now;
    if (fstat(fd, &now) != 0) return bcj_fail_errno(err, errno, "cannot examine \"%s\"", input->path);
    if ((uint64_t)now.st_size == input->size_bytes && nanoseconds_of(now.st_mtim) == input->modified_ns) return BCJ_OK;
    bcj_status st = bcj_fail(err, "\"%s\" has changed while being read", input->path);
    bcj_error_hint(err, "Run the query again once nothing writes to the file.");
    return st;
}

void bcj_input_close(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

/* The hosts of a test bed or of containers may share a kernel, and with it their devices. */
static uint64_t identify_device(uint32_t system, dev_t device) {
    static const uint32_t attached[] = {TMPFS_MAGIC,       RAMFS_MAGIC,      EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC,
                                        BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
    for (size_t i = 0; i < BCJ_COUNT(attached); i++) {
        if (system != attached[i]) continue;
        char boot[64];
        int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
        ssize_t size = fd < 0 ? 0 : read(fd, boot, sizeof boot);
        bcj_input_close(&fd);
        return size > 0 ? bcj_hash_combine(bcj_hash_bytes(boot, (size_t)size), device) | 1 : 0;
    }
    return 0;
}

/* A file that is written twice within one tick of its clock keeps its times. Some count whole seconds. */
static bool is_settled(struct timespec changed) {
    uint64_t tick_ns = changed.tv_nsec ? FINE_TICK_NS : COARSE_TICK_NS;
    return nanoseconds_of(changed) + tick_ns < (uint64_t)bcj_epoch_nanoseconds();
}

static uint64_t version_of(uint64_t inode, uint64_t size_bytes, uint64_t modified_ns, uint64_t changed_ns) {
    return bcj_hash_bytes((uint64_t[]){inode, size_bytes, modified_ns, changed_ns}, 4 * sizeof(uint64_t)) | 1;
}

bool bcj_input_is_unchanged(const bcj_input_file *input) {
    struct statx now;
    if (statx(AT_FDCWD, input->path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &now) != 0) return false;
    struct timespec modified = {now.stx_mtime.tv_sec, now.stx_mtime.tv_nsec};
    struct timespec changed = {now.stx_ctime.tv_sec, now.stx_ctime.tv_nsec};
    return input->version == version_of(now.stx_ino, now.stx_size, nanoseconds_of(modified), nanoseconds_of(changed));
}

bcj_status bcj_input_examine(bcj_input_file *input, int fd, bcj_file_identity *identity, bcj_error *err) {
    if (fd < 0) {
        BCJ_TRY(open_path(input, &fd, err));
        bcj_status st = bcj_input_examine(input, fd, identity, err);
        bcj_input_close(&fd);
        return st;
    }
    struct stat found;
    if (fstat(fd, &found) != 0) return bcj_fail_errno(err, errno, "cannot examine \"%s\"", input->path);
    input->size_bytes = (uint64_t)found.st_size;
    input->modified_ns = nanoseconds_of(found.st_mtim);
    input->version = is_settled(found.st_ctim) ? version_of(found.st_ino, input->size_bytes, input->modified_ns,
                                                            nanoseconds_of(found.st_ctim))
                                               : 0;
    if (!identity) return BCJ_OK;
    struct statfs system;
    uint32_t kind = fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
    *identity = (bcj_file_identity){found.st_ino, nanoseconds_of(found.st_ctim), identify_device(kind, found.st_dev),
                                    kind != FUSE_MAGIC};
    return BCJ_OK;
}

static _Atomic unsigned n_open_descriptors;

unsigned bcj_descriptor_allowance(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (unsigned)BCJ_MIN(limit.rlim_cur / SHARE_OF_DESCRIPTOR_LIMIT, MAX_ALLOWANCE);
}

bcj_status bcj_descriptor_acquire(bcj_descriptor *descriptor, const bcj_input_file *input, int *fd, bcj_error *err) {
    pthread_mutex_lock(&descriptor->lock);
    bcj_status st = BCJ_OK;
    if (descriptor->fd < 0) {
        bool is_known = input->modified_ns || input->size_bytes;
        st = is_known ? bcj_input_open(input, &descriptor->fd, err) : open_path(input, &descriptor->fd, err);
        n_open_descriptors += st == BCJ_OK;
    }
    descriptor->n_users += st == BCJ_OK;
    *fd = descriptor->fd;
    pthread_mutex_unlock(&descriptor->lock);
    return st;
}

void bcj_descriptor_release(bcj_descriptor *descriptor) {
    pthread_mutex_lock(&descriptor->lock);
    if (--descriptor->n_users == 0 && n_open_descriptors > bcj_descriptor_allowance()) bcj_descriptor_close(descriptor);
    pthread_mutex_unlock(&descriptor->lock);
}

void bcj_descriptor_close(bcj_descriptor *descriptor) {
    assert(!descriptor->n_users);
    n_open_descriptors -= descriptor->fd >= 0;
    bcj_input_close(&descriptor->fd);
}
