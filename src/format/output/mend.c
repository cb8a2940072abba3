#include "format/output/mend.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#include "base/units.h"
#include "format/format.h"
#include "format/output/home.h"
#include "format/output/place.h"

#define FLAG_SUFFIX BCJ_HOME_SUFFIX BCJ_SWAP_FLAG_SUFFIX
#define SWAP_MICROS 200000 /* ample for a live job, which on a file system without locks has no other protection */

bool bcj_is_swap_flag(const char *name) { return *name == '.' && fnmatch("*" FLAG_SUFFIX, name, 0) == 0; }

/* Returns 0 if there is no swap, EBUSY if there is, or another errno value. */
static int look_for_swap(const bcj_home *home) {
    struct stat status;
    if (lstat(bcj_home_swap_flag(home).text, &status) == 0 && lstat(home->path.text, &status) == 0) return EBUSY;
    return errno == ENOENT || errno == ENOTDIR || errno == EACCES ? 0 : errno;
}

static bcj_status mend_home(bcj_path path, bcj_error *err) {
    bcj_home home = {path, .lock = -1};
    double deadline = bcj_now_seconds() + BCJ_LOCK_WAIT_SECONDS;
    int number = look_for_swap(&home), refusal = 0;
    while (number == EBUSY && bcj_now_seconds() < deadline) {
        usleep(SWAP_MICROS);
        if ((number = look_for_swap(&home)) != EBUSY) break;
        refusal = bcj_home_lock(&home, NULL, 0);
        bcj_home_unlock(&home);
        if (!refusal) return BCJ_OK;
    }
    if (number != EBUSY) return number ? bcj_fail_errno(err, number, "cannot examine \"%s\"", path.text) : BCJ_OK;
    bcj_status st =
        bcj_fail_errno(err, refusal == EEXIST ? EACCES : refusal,
                       "a job stopped while replacing a folder, which cannot be put back from \"%s\"", path.text);
    bcj_error_hint(err, "Nothing is lost. It is put back when its owner next reads or writes it with bcjoin.");
    return st;
}

static bcj_status mend_if_flag(void *context, const char *path, bcj_error *err) {
    (void)context;
    if (!bcj_is_swap_flag(bcj_path_name(path))) return BCJ_OK;
    return mend_home(bcj_path_printf("%.*s", (int)(strlen(path) - strlen(BCJ_SWAP_FLAG_SUFFIX)), path), err);
}

bcj_status bcj_mend_folder(const char *folder, bcj_error *err) {
    return bcj_folder_visit(folder, NULL, mend_if_flag, NULL, err);
}

/* The outputs that the pattern's last name would match. */
static bcj_status mend_last_name(const char *pattern, bcj_error *err) {
    glob_t flags;
    bcj_path wanted = bcj_path_printf("%s/.%s" FLAG_SUFFIX, bcj_path_parent(pattern).text, bcj_path_name(pattern));
    int result = glob(wanted.text, GLOB_BRACE | GLOB_NOSORT, NULL, &flags);
    bcj_status st = result == GLOB_NOSPACE ? bcj_fail_memory(err) : BCJ_OK;
    for (size_t i = 0; result == 0 && st == BCJ_OK && i < flags.gl_pathc; i++)
        st = mend_if_flag(NULL, flags.gl_pathv[i], err);
    globfree(&flags);
    return st;
}

/* A last name such as *.parquet is taken to mean files, which spares listing their folders twice. */
static bcj_status mend_matches(const char *pattern, bcj_error *err) {
    for (const char *end = pattern + strcspn(pattern, "*?[{"); *end; end += *end == '/') {
        end = strchrnul(end, '/');
        bcj_path start = bcj_path_printf("%.*s", (int)(end - pattern), pattern);
        if (*end || bcj_format_of_path(start.text).format == BCJ_FORMAT_AUTO) BCJ_TRY(mend_last_name(start.text, err));
    }
    return BCJ_OK;
}

static bool may_lie_in_output(const char *path) {
    const char *name = bcj_path_name(path);
    return bcj_is_partition_name(name) || bcj_is_part_name(name) || (*name && !bcj_path_exists(path));
}

bcj_status bcj_mend_path(const char *path, bcj_error *err) {
    bcj_place place;
    bcj_error unused; /* the reader will say what is wrong with the path */
    if (bcj_place_find(path, BCJ_HOST_MARK, &place, &unused) != BCJ_OK || place.is_stream) return BCJ_OK;
    for (bcj_path at = place.target;; at = bcj_path_parent(at.text)) {
        BCJ_TRY(mend_home(bcj_home_path(at.text), err));
        if (!may_lie_in_output(at.text)) return mend_matches(path, err);
    }
}
