#include "format/output/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"

#define MAX_NAME_BYTES 200
#define RUN_ID_DIGITS 16
#define LOCK_WAIT_SECONDS 2.0 /* a killed job holds on for a moment */
#define LOCK_POLL_MICROS 10000
#define MARKER_NAME "%" PRIu64 "-%" PRIu64 "-%" PRIu64

static bcj_status fail_to(const bcj_staging *staging, const char *verb, int number, bcj_error *err) {
    return bcj_fail_errno(err, number, "cannot %s \"%s\"", verb, staging->place->shown.text);
}

static bcj_path in_home(const bcj_staging *staging, const char *name) {
    return bcj_path_join(staging->home.text, name);
}
static bcj_path in_run(const bcj_staging *staging, const char *name) { return bcj_path_join(staging->run.text, name); }

static bcj_path home_of(const bcj_place *place) {
    const char *name = bcj_path_name(place->target.text);
    size_t size = strlen(name);
    bcj_path hidden = size <= MAX_NAME_BYTES ? bcj_path_printf(".%s.bcjoin", name)
                                             : bcj_path_printf(".%" PRIx64 ".bcjoin", bcj_hash_bytes(name, size));
    return bcj_path_join(bcj_path_parent(place->target.text).text, hidden.text);
}

void bcj_staging_name(bcj_staging *staging, bcj_format format, uint64_t job, uint64_t run) {
    staging->job = job;
    staging->format = format;
    staging->home = home_of(staging->place);
    staging->run = bcj_path_printf("%s/v1-%016" PRIx64 "-%016" PRIx64, staging->home.text, job, run);
}

bcj_path bcj_staging_part(const bcj_staging *staging, uint64_t number) {
    if (!staging->place->is_folder) return in_run(staging, "data");
    const char *run = staging->run.text, *extension = bcj_format_extension(staging->format);
    if (number == BCJ_EMPTY_PART) return bcj_path_printf("%s/data/" BCJ_PART_PREFIX "empty%s", run, extension);
    return bcj_path_printf("%s/data/" BCJ_PART_PREFIX "%015" PRIu64 "%s", run, number, extension);
}

bcj_path bcj_staging_marker(const bcj_staging *staging, bcj_finished_part part) {
    return bcj_path_printf("%s/done/" MARKER_NAME, staging->run.text, part.number, part.n_rows, part.size_bytes);
}

int bcj_finished_part_compare(const void *a, const void *b) {
    uint64_t first = ((const bcj_finished_part *)a)->number, second = ((const bcj_finished_part *)b)->number;
    return (first > second) - (first < second);
}

/* Returns 0 or an errno value. */
static int make_parents(bcj_staging *staging) {
    bcj_path path = staging->home;
    for (char *slash = path.text; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (bcj_path_exists(path.text)) continue;
        if (mkdir(path.text, 0777) == 0) staging->n_made_folders++;
        else if (errno != EEXIST) return errno;
    }
    return 0;
}

/* Returns 0, EWOULDBLOCK, ENOENT if the holder has just removed it all, or another errno value. */
static int try_lock(bcj_staging *staging) {
    struct stat held, named;
    int number = make_parents(staging);
    if (number) return number;
    if (mkdir(staging->home.text, 0700) != 0) {
        if (errno != EEXIST || lstat(staging->home.text, &named) != 0) return errno;
        /* What another user has prepared is neither trusted nor removed. */
        if (!S_ISDIR(named.st_mode) || named.st_uid != geteuid()) return EEXIST;
    }
    bcj_path path = in_home(staging, "lock");
    int fd = open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) return errno;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno != ENOSYS && errno != ENOLCK && errno != EOPNOTSUPP) number = errno;
    if (!number && (fstat(fd, &held) != 0 || stat(path.text, &named) != 0)) number = errno;
    else if (!number && held.st_ino != named.st_ino) number = ENOENT;
    if (number) close(fd);
    else staging->lock = fd;
    return number;
}

bcj_status bcj_staging_lock(bcj_staging *staging, bcj_error *err) {
    const bcj_place *place = staging->place;
    staging->home = home_of(place);
    double deadline = bcj_now_seconds() + LOCK_WAIT_SECONDS;
    int number;
    while (((number = try_lock(staging)) == EWOULDBLOCK || number == ENOENT) && bcj_now_seconds() < deadline)
        usleep(LOCK_POLL_MICROS);
    if (number == EWOULDBLOCK || number == EEXIST) {
        bcj_status st = bcj_fail(err, "the output \"%s\" is in use by another job", place->shown.text);
        if (number == EEXIST) bcj_error_hint(err, "\"%s\" belongs to another user.", staging->home.text);
        else bcj_error_hint(err, "Wait for that job to end, or write to another place.");
        return st;
    }
    bcj_path old = in_home(staging, "old");
    if (!number && bcj_path_exists(old.text) && !bcj_path_exists(place->target.text) &&
        rename(old.text, place->target.text) != 0)
        number = errno;
    return number ? fail_to(staging, "write", number, err) : BCJ_OK;
}

typedef struct {
    bcj_staging *staging;
    bcj_buffer *kept;
    bool is_taken_over, found_other;
} search;

static bcj_status take_over_or_remove(void *context, const char *path, bcj_error *err) {
    search *found = context;
    const char *run = found->staging->run.text;
    if (strcmp(bcj_path_name(path), "lock") == 0 || strcmp(path, run) == 0) return BCJ_OK;
    if (found->kept && !found->is_taken_over && strncmp(path, run, strlen(run) - RUN_ID_DIGITS) == 0) {
        found->is_taken_over = true;
        return rename(path, run) == 0 ? BCJ_OK : fail_to(found->staging, "resume", errno, err);
    }
    /* Out of its owner's reach first, so that nobody can publish or restore the half of it. */
    bcj_path doomed = in_home(found->staging, "doomed");
    found->found_other = true;
    bcj_path_remove(doomed.text);
    if (rename(path, doomed.text) == 0) bcj_path_remove(doomed.text);
    return BCJ_OK;
}

static bcj_status remove_file(const bcj_staging *staging, const char *path, bcj_error *err) {
    return unlink(path) == 0 || errno == ENOENT ? BCJ_OK : fail_to(staging, "resume", errno, err);
}

static bcj_status keep_if_sound(void *context, const char *path, bcj_error *err) {
    search *found = context;
    bcj_finished_part part;
    struct stat status;
    bool is_sound = sscanf(bcj_path_name(path), MARKER_NAME, &part.number, &part.n_rows, &part.size_bytes) == 3;
    if (is_sound && part.n_rows)
        is_sound = stat(bcj_staging_part(found->staging, part.number).text, &status) == 0 &&
                   (uint64_t)status.st_size == part.size_bytes;
    if (!is_sound) return remove_file(found->staging, path, err);
    bcj_buffer_add(found->kept, &part, sizeof part);
    return bcj_buffer_check(found->kept, err);
}

static bcj_status remove_unless_kept(void *context, const char *path, bcj_error *err) {
    search *found = context;
    const char *name = bcj_path_name(path);
    bcj_finished_part wanted = {.number = strtoull(name + strcspn(name, "0123456789"), NULL, 10)};
    size_t n_kept = found->kept->size / sizeof wanted;
    const bcj_finished_part *part =
        n_kept ? bsearch(&wanted, found->kept->data, n_kept, sizeof wanted, bcj_finished_part_compare) : NULL;
    if (part && part->n_rows && strcmp(path, bcj_staging_part(found->staging, part->number).text) == 0) return BCJ_OK;
    return remove_file(found->staging, path, err);
}

bcj_status bcj_staging_begin(bcj_staging *staging, bcj_buffer *kept, bool *found_other, bcj_error *err) {
    search found = {.staging = staging, .kept = kept};
    bcj_path data = in_run(staging, "data"), done = in_run(staging, "done"), ready = in_run(staging, "ready");
    BCJ_TRY(bcj_folder_visit(staging->home.text, take_over_or_remove, &found, err));
    *found_other = found.found_other;
    bcj_receipt receipt;
    if (found.is_taken_over && bcj_receipt_read(ready.text, true, &receipt) && receipt.job == staging->job)
        rename(ready.text, data.text);
    bcj_path_remove(ready.text);
    const char *folders[] = {staging->run.text, data.text, done.text};
    for (size_t i = 0; i < (staging->place->is_folder ? BCJ_COUNT(folders) : 1); i++) {
        if (mkdir(folders[i], 0777) != 0 && errno != EEXIST) return fail_to(staging, "write", errno, err);
        staging->is_begun = true;
    }
    if (!kept || !found.is_taken_over) return BCJ_OK;
    BCJ_TRY(bcj_folder_visit(done.text, keep_if_sound, &found, err));
    size_t n_kept = kept->size / sizeof(bcj_finished_part);
    if (n_kept) qsort(kept->data, n_kept, sizeof(bcj_finished_part), bcj_finished_part_compare);
    BCJ_TRY(bcj_folder_visit(data.text, remove_unless_kept, &found, err));
    int number = bcj_folder_sync(done.text); /* a marker that came back would vouch for a part being written again */
    return number ? fail_to(staging, "resume", number, err) : BCJ_OK;
}

bcj_status bcj_staging_drop(const bcj_staging *staging, bcj_finished_part part, bcj_error *err) {
    BCJ_TRY(remove_file(staging, bcj_staging_marker(staging, part).text, err));
    return remove_file(staging, bcj_staging_part(staging, part.number).text, err);
}

bcj_status bcj_staging_seal(const bcj_staging *staging, bcj_receipt *receipt, bcj_error *err) {
    const bcj_place *place = staging->place;
    bcj_path data = in_run(staging, "data");
    bcj_occupant staged;
    BCJ_TRY(bcj_place_inspect(place, data.text, &staged, err));
    if (staged.n_files != receipt->n_files)
        return bcj_fail(err, "cannot write \"%s\": something else has changed the files in \"%s\"", place->shown.text,
                        staging->home.text);
    receipt->size_bytes = staged.size_bytes;
    int number = bcj_receipt_write(data.text, place->is_folder, receipt);
    if (!number && place->is_folder) number = bcj_folder_sync(data.text);
    if (!number && rename(data.text, in_run(staging, "ready").text) != 0) number = errno;
    return number ? fail_to(staging, "write", number, err) : BCJ_OK;
}

/* NFS and Lustre know no flags for renaming. */
static bool lacks_flags(int number) { return number == EINVAL || number == ENOSYS || number == EOPNOTSUPP; }

static int move_in(bcj_staging *staging, const char *ready) {
    const char *target = staging->place->target.text;
    if (renameat2(AT_FDCWD, ready, AT_FDCWD, target, RENAME_NOREPLACE) != 0 &&
        (!lacks_flags(errno) || rename(ready, target) != 0))
        return errno;
    staging->state = BCJ_MOVED;
    return 0;
}

static int swap(bcj_staging *staging, const char *ready) {
    const char *target = staging->place->target.text;
    bcj_path old = in_home(staging, "old");
    if (renameat2(AT_FDCWD, ready, AT_FDCWD, target, RENAME_EXCHANGE) == 0) {
        staging->state = BCJ_SWAPPED;
        return 0;
    }
    if (!lacks_flags(errno)) return errno;
    bool is_folder = staging->place->is_folder;
    bool is_saved = (is_folder ? rename : link)(target, old.text) == 0;
    if (is_folder && !is_saved) return errno;
    if (rename(ready, target) != 0) {
        int number = errno;
        if (is_folder) rename(old.text, target);
        else unlink(old.text);
        return number;
    }
    staging->state = is_saved && rename(old.text, ready) == 0 ? BCJ_SWAPPED : BCJ_REPLACED;
    return 0;
}

/* A result is open to no more people than the one it replaces: a group that cannot be set gets no rights. */
static void inherit_access(const char *path, const struct stat *earlier) {
    mode_t allowed = chown(path, (uid_t)-1, earlier->st_gid) == 0 ? ALLPERMS : ALLPERMS & ~S_IRWXG;
    chmod(path, earlier->st_mode & allowed);
}

bcj_status bcj_staging_publish(bcj_staging *staging, const bcj_occupant *earlier, bcj_error *err) {
    bcj_path ready = in_run(staging, "ready"), folder = staging->home;
    if (earlier->exists) inherit_access(ready.text, &earlier->status);
    int number = earlier->exists ? swap(staging, ready.text) : move_in(staging, ready.text);
    for (size_t i = 0; !number && i <= staging->n_made_folders; i++) {
        folder = bcj_path_parent(folder.text);
        number = bcj_folder_sync(folder.text);
    }
    return number ? fail_to(staging, "publish", number, err) : BCJ_OK;
}

void bcj_staging_retract(bcj_staging *staging) {
    bcj_path ready = in_run(staging, "ready");
    if (staging->state == BCJ_MOVED && rename(staging->place->target.text, ready.text) == 0)
        staging->state = BCJ_STAGED;
    if (staging->state == BCJ_SWAPPED && swap(staging, ready.text) == 0) staging->state = BCJ_STAGED;
}

bool bcj_staging_release(bcj_staging *staging, bool keep) {
    bool is_kept = false;
    if (staging->is_begun) {
        is_kept = keep && rmdir(in_run(staging, "done").text) != 0 && errno != ENOENT;
        if (!is_kept) bcj_path_remove(staging->run.text);
    }
    if (staging->lock >= 0) {
        unlink(in_home(staging, "lock").text);
        close(staging->lock);
    }
    bcj_path folder = staging->home;
    for (size_t i = 0; *folder.text && i <= staging->n_made_folders; i++) {
        rmdir(folder.text); /* only if it is empty */
        folder = bcj_path_parent(folder.text);
    }
    return is_kept;
}
