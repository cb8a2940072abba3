/* The hidden folder beside an output, its lock, and the swap that needs it where names cannot be exchanged:
 *
 *   .NAME.bcjoin/lock       held for the whole run
 *               /old        the earlier output, or a partition of it, between the swap's two renames
 *               /old-place  where that belongs, from the folder above
 *   .NAME.bcjoin-swap       empty; tells readers, who may be unable to open the home, that something may be missing
 */
#ifndef BCJ_FORMAT_OUTPUT_HOME_H
#define BCJ_FORMAT_OUTPUT_HOME_H

#include "format/output/path.h"

#define BCJ_HOME_SUFFIX ".bcjoin"
#define BCJ_SWAP_FLAG_SUFFIX "-swap" /* after the home's own path */
#define BCJ_LOCK_NAME "lock"
#define BCJ_LOCK_WAIT_SECONDS 2.0 /* a killed job holds on for a moment */

/* Start one as `(bcj_home){.lock = -1}`. */
typedef struct {
    bcj_path path;
    int lock;
    size_t n_made_folders; /* above it */
} bcj_home;

bcj_path bcj_home_path(const char *output);
bcj_path bcj_home_swap_flag(const bcj_home *home);

/* These return 0 or an errno value. */

/* Makes and locks the home, and puts back what a swap that was cut short had set aside: at `output`, if that is not
 * NULL and the swap left no note. EWOULDBLOCK if it stays locked for so many seconds, EEXIST if it is another user's.
 */
BCJ_NODISCARD int bcj_home_lock(bcj_home *home, const char *output, double seconds);
/* Replaces `target`, which is or lies in the home's output, by `ready`. Sets *is_exchanged if what was replaced then
 * lies at `ready`. */
BCJ_NODISCARD int bcj_home_swap(const bcj_home *home, const char *ready, const char *target, bool is_folder,
                                bool *is_exchanged);
/* Removes a file or tree, having moved it out of reach first, so that nobody can publish or restore the half of it. */
int bcj_home_discard(const bcj_home *home, const char *path, bcj_pool *pool);

/* Also removes the home, and the folders that were made for it, if they are empty. */
void bcj_home_unlock(bcj_home *home);

#endif
