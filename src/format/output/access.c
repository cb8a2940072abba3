#include "format/output/access.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_ATTRIBUTE_BYTES 65536 /* as the kernel */

static bool is_absent(int number) { return number == ENODATA || number == EOPNOTSUPP; }

static bool copy_attribute(const char *path, const char *earlier, const char *name) {
    char value[MAX_ATTRIBUTE_BYTES];
    ssize_t size = getxattr(earlier, name, value, sizeof value);
    if (size >= 0) return setxattr(path, name, value, (size_t)size, 0) == 0;
    return is_absent(errno) && (removexattr(path, name) == 0 || is_absent(errno));
}

/* Where owners are mapped, chown is refused even if it would change nothing. */
static bool set_group(const char *path, gid_t group) {
    struct stat status;
    return chown(path, (uid_t)-1, group) == 0 || (stat(path, &status) == 0 && status.st_gid == group);
}

void bcj_inherit_access(const char *path, const char *earlier, mode_t owner_bits) {
    struct stat status;
    if (stat(earlier, &status) != 0) {
        if (errno != ENOENT && stat(path, &status) == 0) chmod(path, status.st_mode & S_IRWXU);
        return;
    }
    mode_t allowed = set_group(path, status.st_gid) ? ALLPERMS : ALLPERMS & ~S_IRWXG;
    /* With an ACL, the mode's group bits are its mask, and would become the whole group's rights without it. */
    bool has_acls = copy_attribute(path, earlier, "system.posix_acl_access");
    if (S_ISDIR(status.st_mode)) {
        has_acls &= copy_attribute(path, earlier, "system.posix_acl_default");
        copy_attribute(path, earlier, "lustre.lov");
    }
    chmod(path, (status.st_mode & (has_acls ? allowed : S_IRWXU)) | owner_bits);
    if (allowed == ALLPERMS) copy_attribute(path, earlier, "system.nfs4_acl"); /* last, since chmod rewrites it */
}
