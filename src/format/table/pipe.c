/* The source for standard input and pipes. A table may be read more than once, and by many threads, so the bytes are
 * first copied to a nameless file. The node's other ranks reach that through /proc. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "format/input.h"
#include "format/table/cache.h"
#include "format/table/source.h"

#define COPY_BYTES (64 * BCJ_KIB) /* what a pipe holds */

typedef struct {
    uint64_t key;
    int fd;
} spool;

static bool is_standard_input(const char *path) { return !strcmp(path, "-") || !strcmp(path, "/dev/stdin"); }

/* A descriptor's name means something else in another rank, even if it leads to a plain file. */
static bool names_descriptor(const char *path) {
    return is_standard_input(path) || !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/self/fd/", 14);
}

static bool is_pipe(const char *path, unsigned mode) {
    return S_ISFIFO(mode) || is_standard_input(path) || (names_descriptor(path) && S_ISREG(mode));
}

static bcj_status copy_all(int from, const char *path, int to, const char *folder, bcj_error *err) {
    char piece[COPY_BYTES];
    for (ssize_t n; (n = read(from, piece, sizeof piece)) != 0;) {
        if (n > 0) BCJ_TRY(bcj_write(to, folder, piece, (size_t)n, err));
        else if (errno == EAGAIN) poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, -1);
        else if (errno != EINTR) return bcj_fail_errno(err, errno, "cannot read \"%s\"", path);
    }
    return BCJ_OK;
}

static bcj_status fill(const char *path, const char *folder, int *fd, bcj_error *err) {
    int from = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0) return bcj_fail_errno(err, errno, "cannot open \"%s\"", path);
    bcj_status st = bcj_open_unnamed(folder, fd, err);
    if (st == BCJ_OK && (st = copy_all(from, path, *fd, folder, err)) != BCJ_OK) bcj_input_close(fd);
    bcj_input_close(&from);
    return st;
}

/* A named pipe may be fed again, for another frame. A descriptor is used up, until its number is given to another. */
static uint64_t key_of(const bcj_listing_request *request) {
    if (is_standard_input(request->path)) return 0;
    struct stat found = {0};
    stat(request->path, &found);
    uint64_t key = bcj_hash_combine(bcj_hash_bytes(request->path, strlen(request->path)), found.st_ino);
    return names_descriptor(request->path) && S_ISFIFO(found.st_mode) ? key
                                                                      : bcj_hash_combine(key, request->spec->owner);
}

static bcj_status list_pipe(const bcj_listing_request *request, bcj_listing *out, bcj_error *err) {
    if (!request->spec->cache) return bcj_fail(err, "\"%s\" is not a regular file", request->path);
    bcj_buffer *spools = &request->spec->cache->spools;
    spools->budget = request->team->budget;
    spool wanted = {key_of(request), -1};
    for (size_t i = 0; i < spools->size / sizeof wanted; i++)
        if (((spool *)spools->data)[i].key == wanted.key) wanted = ((spool *)spools->data)[i];
    if (wanted.fd < 0) {
        if (!bcj_buffer_reserve(spools, sizeof wanted)) return bcj_fail_memory(err);
        BCJ_TRY(fill(request->path, request->team->temp_dir, &wanted.fd, err));
        bcj_buffer_add(spools, &wanted, sizeof wanted);
    }
    snprintf(out->location, sizeof out->location, "/proc/%d/fd/%d", getpid(), wanted.fd);
    bcj_buffer_add(&out->files, request->path, strlen(request->path) + 1);
    return BCJ_OK;
}

const bcj_table_source bcj_pipe_source = {is_pipe, list_pipe};

void bcj_spools_free(bcj_buffer *spools) {
    for (size_t i = 0; i < spools->size / sizeof(spool); i++) bcj_input_close(&((spool *)spools->data)[i].fd);
    bcj_buffer_free(spools);
}
