/* An input file as it was when its table first opened it. Reading one that has changed since is an error. */
#ifndef BCJ_FORMAT_INPUT_H
#define BCJ_FORMAT_INPUT_H

#include <pthread.h>

#include "base/error.h"

typedef struct {
    const char *path;
    uint64_t size_bytes;
    uint64_t modified_ns;
    uint64_t version;     /* changes whenever the file does; 0 if it was too new to be sure of that */
    const char *location; /* what to open in place of the path, or NULL */
} bcj_input_file;

typedef struct {
    uint64_t offset, size;
} bcj_byte_range;

/* What tells one file from another, as far as two nodes can compare it. */
typedef struct {
    uint64_t inode, changed_ns;
    uint64_t device;    /* of one running kernel; 0 on a file system that other machines may mount */
    bool has_own_inode; /* false under FUSE, where each mount may number the same file anew */
} bcj_file_identity;

/* On failure *fd is -1. */
BCJ_NODISCARD bcj_status bcj_input_open(const bcj_input_file *input, int *fd, bcj_error *err);
/* Call it after reading, to know that what was read belongs together. */
BCJ_NODISCARD bcj_status bcj_input_check(const bcj_input_file *input, int fd, bcj_error *err);
/* Accepts -1, and leaves it. */
void bcj_input_close(int *fd);

/* Sets the size, the time, the version and, unless it is NULL, the identity. It opens the file or folder unless given
 * its `fd`, because NFS answers for a path from a cache that may be stale. */
BCJ_NODISCARD bcj_status bcj_input_examine(bcj_input_file *input, int fd, bcj_file_identity *identity, bcj_error *err);
/* By its version, without opening it. */
bool bcj_input_is_unchanged(const bcj_input_file *input);

/* A file's one descriptor, for all threads. After its last user it stays open while the process has plenty left. */
typedef struct {
    pthread_mutex_t lock;
    int fd;
    unsigned n_users;
} bcj_descriptor;

#define BCJ_CLOSED_DESCRIPTOR ((bcj_descriptor){PTHREAD_MUTEX_INITIALIZER, -1, 0})

/* A file whose time is not known yet is not checked for changes. */
BCJ_NODISCARD bcj_status bcj_descriptor_acquire(bcj_descriptor *descriptor, const bcj_input_file *input, int *fd,
                                                bcj_error *err);
void bcj_descriptor_release(bcj_descriptor *descriptor);
/* It must have no users. */
void bcj_descriptor_close(bcj_descriptor *descriptor);
/* How many may be open although no thread is reading them: a part of `ulimit -n`. */
unsigned bcj_descriptor_allowance(void);

#endif
