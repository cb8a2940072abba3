/* An input file as it was when its table was listed. Reading one that has changed since is an error. */
#ifndef BCJ_FORMAT_INPUT_H
#define BCJ_FORMAT_INPUT_H

#include <time.h>

#include "base/error.h"

typedef struct {
    const char *path;
    uint64_t size_bytes;
    uint64_t modified_ns;
} bcj_input_file;

BCJ_INLINE uint64_t bcj_input_time(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* On failure *fd is -1. */
BCJ_NODISCARD bcj_status bcj_input_open(const bcj_input_file *input, int *fd, bcj_error *err);
/* Call it after reading, to know that what was read belongs together. */
BCJ_NODISCARD bcj_status bcj_input_check(const bcj_input_file *input, int fd, bcj_error *err);
/* Accepts -1, and leaves it. */
void bcj_input_close(int *fd);

#endif
