/* Whole reads and writes, with the file's name in every error. */
#ifndef BCJ_BASE_FILE_H
#define BCJ_BASE_FILE_H

#include "base/error.h"

/* A file that ends early is an error: it has shrunk since it was listed. */
BCJ_NODISCARD bcj_status bcj_read_at(int fd, const char *path, void *out, size_t size, uint64_t offset, bcj_error *err);
/* What the calling thread has read so far; other ways of reading add to it. */
extern _Thread_local uint64_t bcj_bytes_read;
BCJ_NODISCARD bcj_status bcj_write_at(int fd, const char *path, const void *data, size_t size, uint64_t offset,
                                      bcj_error *err);
/* At the descriptor's position, for pipes and terminals too. */
BCJ_NODISCARD bcj_status bcj_write(int fd, const char *path, const void *data, size_t size, bcj_error *err);
/* A private file in `folder` that has no name, so it vanishes however the process ends. */
BCJ_NODISCARD bcj_status bcj_open_unnamed(const char *folder, int *fd, bcj_error *err);
/* Passes over the "file:" of a URI, and refuses any other scheme, such as s3a://. *local points into `path`. */
BCJ_NODISCARD bcj_status bcj_local_path(const char *path, const char **local, bcj_error *err);
bool bcj_folder_is_in_memory(const char *folder);

#endif
