/* The one temporary file that a spill's stores share, so that descriptors do not grow with stores or threads. Its room
 * is handed out in extents, which are reused once they come back. Thread-safe. */
#ifndef BCJ_EXEC_SPILL_FILE_H
#define BCJ_EXEC_SPILL_FILE_H

#include <pthread.h>

#include "base/buffer.h"

#define BCJ_N_EXTENT_SIZES 33

typedef struct {
    uint64_t offset, size_bytes; /* the size is a power of two */
} bcj_spill_extent;

typedef struct {
    const char *folder;
    pthread_mutex_t lock;
    int fd;            /* -1 until the first claim */
    bool is_in_memory; /* the folder is a tmpfs */
    uint64_t end;
    bcj_buffer unused[BCJ_N_EXTENT_SIZES]; /* offsets, by the logarithm of the size */
} bcj_spill_file;

void bcj_spill_file_init(bcj_spill_file *file, const char *folder, bcj_budget *budget);
void bcj_spill_file_close(bcj_spill_file *file);

/* An extent of at least that size. */
BCJ_NODISCARD bcj_status bcj_spill_file_claim(bcj_spill_file *file, uint32_t size_bytes, bcj_spill_extent *out,
                                              bcj_error *err);
void bcj_spill_file_release(bcj_spill_file *file, bcj_spill_extent extent);

#endif
