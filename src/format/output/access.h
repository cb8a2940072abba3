/* Who may open what replaces an earlier file or folder. */
#ifndef BCJ_FORMAT_OUTPUT_ACCESS_H
#define BCJ_FORMAT_OUTPUT_ACCESS_H

#include <sys/stat.h>

/* Gives `path` the group, mode, ACLs and striping of `earlier`, and its owner `owner_bits` besides. It is never opened
 * to more people: where the group or an ACL cannot be set, only the owner has rights. */
void bcj_inherit_access(const char *path, const char *earlier, mode_t owner_bits);

#endif
