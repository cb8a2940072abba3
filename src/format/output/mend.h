/* Where names cannot be exchanged, a job that is killed between two renames leaves a folder set aside (home.h). Whoever
 * reads it next puts it back first or, lacking the right to, fails: nobody reads a table with a hole in it. */
#ifndef BCJ_FORMAT_OUTPUT_MEND_H
#define BCJ_FORMAT_OUTPUT_MEND_H

#include "base/error.h"

/* Before a path or a glob is read: mends the outputs that it names or lies in. */
BCJ_NODISCARD bcj_status bcj_mend_path(const char *path, bcj_error *err);

/* Whether this entry says that its folder may lack another. If so, bcj_mend_folder, and list it again. */
bool bcj_is_swap_flag(const char *name);
BCJ_NODISCARD bcj_status bcj_mend_folder(const char *folder, bcj_error *err);

#endif
