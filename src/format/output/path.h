/* Paths as values, and the walks over folders that an output needs. */
#ifndef BCJ_FORMAT_OUTPUT_PATH_H
#define BCJ_FORMAT_OUTPUT_PATH_H

#include <limits.h>
#include <stdatomic.h>

#include "topo/pool.h"

/* Leaves room for everything that staging appends. */
#define BCJ_MAX_OUTPUT_PATH (PATH_MAX - 256)

#define BCJ_MAX_FOLDER_DEPTH 64 /* below an output */

typedef struct {
    char text[PATH_MAX];
} bcj_path;

bcj_path bcj_path_printf(const char *format, ...) BCJ_PRINTF(1, 2);
bcj_path bcj_path_join(const char *folder, const char *name);
bcj_path bcj_path_parent(const char *path);
const char *bcj_path_name(const char *path);
bool bcj_path_exists(const char *path);
/* One regular file, or one name where there is none yet. False if either is NULL. */
bool bcj_paths_are_one_file(const char *a, const char *b);
bool bcj_path_is_mount_point(const char *path);

/* Visits the entries but "." and "..", until one fails; with a `pool`, on all its threads. `visit` may remove its
 * entry. */
typedef bcj_status (*bcj_entry_fn)(void *context, const char *path, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_folder_visit(const char *folder, bcj_pool *pool, bcj_entry_fn visit, void *context,
                                          bcj_error *err);

/* These return 0 or an errno value. */
BCJ_NODISCARD int bcj_folder_sync(const char *folder);
BCJ_NODISCARD int bcj_path_touch(const char *path);
/* Makes each folder of `path`, such as "a/b", that `root` lacks. */
BCJ_NODISCARD int bcj_folders_make(const char *root, const char *path);

/* Both make a new file, and sync it. */
BCJ_NODISCARD int bcj_file_put(const char *path, const char *text);
BCJ_NODISCARD bcj_status bcj_file_copy(const char *from, const char *to, bcj_error *err);

/* Removes what it can of a file or tree, without following links or entering other file systems. `pool` may be NULL. */
void bcj_path_remove(const char *path, bcj_pool *pool);

/* Each sync waits for the disk, so after the first few the rest are left to one sync of the whole file system.
 * Thread-safe; starts zeroed. */
typedef struct {
    _Atomic uint64_t n;
} bcj_syncs;

/* If `n` are too many, none is done on its own. */
void bcj_syncs_expect(bcj_syncs *syncs, uint64_t n);
/* Whether the next one may be left out. */
bool bcj_syncs_defer(bcj_syncs *syncs);
BCJ_NODISCARD int bcj_syncs_add_folder(bcj_syncs *syncs, const char *folder);
/* `folder` is any on that file system. */
BCJ_NODISCARD int bcj_syncs_finish(bcj_syncs *syncs, const char *folder);

#endif
