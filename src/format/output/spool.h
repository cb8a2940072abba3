/* Writes and syncs files behind the backs of the threads that make them, so that the disk works while they do.
 *
 * An output must reach the disk before it is published, so the page cache would only add a copy into fresh pages and
 * push the inputs out. Bytes go through a few reused blocks instead, with O_DIRECT where the file system has it. */
#ifndef BCJ_FORMAT_OUTPUT_SPOOL_H
#define BCJ_FORMAT_OUTPUT_SPOOL_H

#include "format/encoder.h"

typedef struct bcj_spool bcj_spool;
typedef struct bcj_spool_file bcj_spool_file;

/* Borrows `name`, for errors, and `folder`, which is on the files' file system. `n_users` threads will append at the
 * same time. */
BCJ_NODISCARD bcj_status bcj_spool_new(const char *name, const char *folder, unsigned n_users, bcj_budget *budget,
                                       bcj_spool **out, bcj_error *err);
/* Waits for all that was handed over, and returns the first failure, as any later append does. */
BCJ_NODISCARD bcj_status bcj_spool_drain(bcj_spool *spool, bcj_error *err);
/* Every file has been finished or dropped. */
void bcj_spool_free(bcj_spool *spool);

/* Takes over `fd`, an empty file, even on failure. A file takes one thread at a time. */
BCJ_NODISCARD bcj_status bcj_spool_adopt(bcj_spool *spool, int fd, bcj_spool_file **out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_spool_append(bcj_spool_file *file, bcj_extent extent, bcj_error *err);
/* These two free `file`. Once a finished one has been synced, an empty file is made at `marker`, unless that is "". */
void bcj_spool_finish(bcj_spool_file *file, const char *marker);
void bcj_spool_drop(bcj_spool_file *file);

#endif
