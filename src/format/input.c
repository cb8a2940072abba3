#include "format/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bcj_status bcj_input_open(const bcj_input_file *input, int *fd, bcj_error *err) {
    *fd = open(input->path, O_RDONLY | O_CLOEXEC);
    if (*fd < 0) return bcj_fail_errno(err, errno, "cannot open \"%s\"", input->path);
    bcj_status st = bcj_input_check(input, *fd, err);
    if (st != BCJ_OK) bcj_input_close(fd);
    return st;
}

bcj_status bcj_input_check(const bcj_input_file *input, int fd, bcj_error *err) {
    struct stat now;
    if (fstat(fd, &now) != 0) return bcj_fail_errno(err, errno, "cannot examine \"%s\"", input->path);
    if ((uint64_t)now.st_size == input->size_bytes && bcj_input_time(now.st_mtim) == input->modified_ns) return BCJ_OK;
    bcj_status st = bcj_fail(err, "\"%s\" has changed while being read", input->path);
    bcj_error_hint(err, "Run the query again once nothing writes to the file.");
    return st;
}

void bcj_input_close(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}
