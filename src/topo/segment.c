#include "topo/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1; older kernels refuse it */
#endif

/* Each collapse interrupts every CPU once, so it should cover many pages. */
#define PIECE_BYTES (8 * BCJ_HUGE_PAGE)

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

size_t bcj_segment_round(size_t size_bytes) {
    return bcj_align_up(size_bytes, size_bytes >= BCJ_HUGE_PAGE / 2 ? BCJ_HUGE_PAGE : page_bytes());
}

uint64_t bcj_segment_max_shared_size(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

static bcj_status fail_no_room(size_t size_bytes, int error_number, bcj_error *err) {
    bcj_error_set(err, BCJ_NO_MEMORY, (bcj_span){0, 0}, error_number, "out of memory: cannot map %s",
                  bcj_size_text(size_bytes).text);
    return BCJ_NO_MEMORY;
}

/* At a multiple of the huge page's size, in every process: otherwise a huge page is mapped as 512 small ones. */
static bcj_status map(size_t size_bytes, int protection, int fd, bcj_segment *out, bcj_error *err) {
    int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    uint8_t *room = mmap(NULL, size_bytes + BCJ_HUGE_PAGE, PROT_NONE, anonymous, -1, 0);
    if (room == MAP_FAILED) return fail_no_room(size_bytes, errno, err);
    size_t lead = -(uintptr_t)room & (BCJ_HUGE_PAGE - 1);
    uint8_t *data = mmap(room + lead, size_bytes, protection, MAP_FIXED | (fd < 0 ? anonymous : MAP_SHARED), fd, 0);
    if (data == MAP_FAILED) {
        bcj_status st = fail_no_room(size_bytes, errno, err);
        munmap(room, size_bytes + BCJ_HUGE_PAGE);
        return st;
    }
    if (lead) munmap(room, lead);
    munmap(data + size_bytes, BCJ_HUGE_PAGE - lead);
    if (size_bytes >= BCJ_HUGE_PAGE) madvise(data, size_bytes, MADV_HUGEPAGE);
    *out = (bcj_segment){.data = data, .size_bytes = size_bytes, .is_shared = fd >= 0};
    return BCJ_OK;
}

bcj_status bcj_segment_new(size_t size_bytes, bool is_shared, bcj_segment *out, bcj_error *err) {
    size_bytes = bcj_align_up(size_bytes, page_bytes());
    if (!is_shared) return map(size_bytes, PROT_READ | PROT_WRITE, -1, out, err);
    if (size_bytes > bcj_segment_max_shared_size()) return fail_no_room(size_bytes, EFBIG, err);
    int fd = memfd_create("bcjoin", MFD_CLOEXEC);
    if (fd < 0) return bcj_fail_errno(err, errno, "cannot make shared memory");
    struct stat status;
    bcj_status st = ftruncate(fd, (off_t)size_bytes) == 0 && fstat(fd, &status) == 0
                        ? map(size_bytes, PROT_READ | PROT_WRITE, fd, out, err)
                        : fail_no_room(size_bytes, errno, err);
    if (st == BCJ_OK) out->address = (bcj_segment_address){getpid(), fd, status.st_ino, size_bytes};
    else close(fd);
    return st;
}

typedef struct {
    const bcj_segment *segment;
    size_t offset, end;
    unsigned n_interleaved;
} range;

/* A lack of memory is an error here, where at the first touch it would be SIGBUS. */
static int allocate(const bcj_segment *segment, size_t offset, size_t size_bytes) {
    int failure;
    do failure = posix_fallocate(segment->address.fd, (off_t)offset, (off_t)size_bytes);
    while (failure == EINTR);
    return failure;
}

/* Most systems never give shared memory a huge page by themselves, but grow one on request around a small page, on that
 * page's NUMA node. Interleaving goes by the small page's number, so each huge page is seeded one further round. */
static bool make_huge(const range *whole, size_t offset, size_t size_bytes) {
    size_t n_nodes = BCJ_MAX(whole->n_interleaved, 1), small = page_bytes();
    for (size_t at = offset; at < offset + size_bytes; at += BCJ_HUGE_PAGE) {
        size_t seed = (at / BCJ_HUGE_PAGE + n_nodes - at / small % n_nodes) % n_nodes;
        size_t seed_offset = at + seed * small % BCJ_HUGE_PAGE;
        if (allocate(whole->segment, seed_offset, small)) return false;
        *(volatile uint8_t *)&whole->segment->data[seed_offset] = 0;
    }
    return madvise(whole->segment->data + offset, size_bytes, MADV_COLLAPSE) == 0;
}

static bcj_status prepare_piece(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)thread;
    const range *whole = context;
    size_t offset = whole->offset + index * PIECE_BYTES, size_bytes = BCJ_MIN(PIECE_BYTES, whole->end - offset);
    if ((offset | size_bytes) % BCJ_HUGE_PAGE == 0 && make_huge(whole, offset, size_bytes)) return BCJ_OK;
    int failure = allocate(whole->segment, offset, size_bytes);
    return failure ? fail_no_room(whole->end - whole->offset, failure, err) : BCJ_OK;
}

bcj_status bcj_segment_prepare(const bcj_segment *segment, size_t offset, size_t size_bytes, unsigned n_interleaved,
                               bcj_pool *pool, bcj_error *err) {
    if (!segment->is_shared) return BCJ_OK; /* the first touch does as well */
    range whole = {segment, offset, offset + size_bytes, n_interleaved};
    return bcj_pool_for_each(pool, bcj_divide_up(size_bytes, PIECE_BYTES), prepare_piece, &whole, err);
}

bcj_status bcj_segment_attach(const bcj_segment_address *address, bool writable, bcj_segment *out, bcj_error *err) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", address->process, address->fd);
    /* In another PID namespace the path may name any file, which must not even be opened. */
    struct stat status;
    if (stat(path, &status) == 0 &&
        (status.st_ino != address->inode || status.st_nlink || (uint64_t)status.st_size != address->size_bytes))
        return bcj_fail(err, "cannot open another rank's shared memory: \"%s\" is something else", path);
    int fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (fd < 0) return bcj_fail_errno(err, errno, "cannot open another rank's shared memory at \"%s\"", path);
    bcj_status st = map(address->size_bytes, PROT_READ | (writable ? PROT_WRITE : 0), fd, out, err);
    close(fd);
    return st;
}

void bcj_segment_free(bcj_segment *segment) {
    if (segment->data) munmap(segment->data, segment->size_bytes);
    if (segment->address.process) close(segment->address.fd);
    *segment = (bcj_segment){0};
}
