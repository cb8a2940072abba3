/* Paths as values, and the walks over folders that an output needs. */
#ifndef BCJ_FORMAT_OUTPUT_PATH_H
#define BCJ_FORMAT_OUTPUT_PATH_H

#include <limits.h>

#include "base/error.h"

/* Leaves room for everything that staging appends. */
#define BCJ_MAX_OUTPUT_PATH (PATH_MAX - 256)

typedef struct {
    char text[PATH_MAX];
} bcj_path;

bcj_path bcj_path_printf(const char *format, ...) BCJ_PRINTF(1, 2);
bcj_path bcj_path_join(const char *folder, const char *name);
bcj_path bcj_path_parent(const char *path);
const char *bcj_path_name(const char *path);
bool bcj_path_exists(const char *path);

/* Visits the entries but "." and "..", until one fails. `visit` may remove its entry. */
typedef bcj_status (*bcj_entry_fn)(void *context, const char *path, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_folder_visit(const char *folder, bcj_entry_fn visit, void *context, bcj_error *err);

/* These return 0 or an errno value. */
BCJ_NODISCARD int bcj_folder_sync(const char *folder);
BCJ_NODISCARD int bcj_path_touch(const char *path);

/* Removes what it can of a file or tree, without following links or entering other file systems. */
void bcj_path_remove(const char *path);

#endif
