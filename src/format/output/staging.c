#include "format/output/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/output/access.h"

#define MARKER_NAME "%" PRIu64 "-%" PRIu64 "-%" PRIu64

static bcj_status fail_to(const bcj_staging *staging, const char *verb, int number, bcj_error *err) {
    return bcj_fail_errno(err, number, "cannot %s \"%s\"", verb, staging->place->shown.text);
}

static bcj_path in_run(const bcj_staging *staging, const char *name) { return bcj_path_join(staging->run.text, name); }

void bcj_staging_name(bcj_staging *staging, uint64_t job, uint64_t run) {
    staging->job = job;
    staging->home.path = bcj_home_path(staging->place->target.text);
    staging->run = bcj_path_printf("%s/v2-%016" PRIx64 "-%016" PRIx64, staging->home.path.text, job, run);
    staging->data = in_run(staging, "data");
    staging->ready = in_run(staging, "ready");
}

bcj_path bcj_staging_part(const bcj_staging *staging, const char *partition, uint64_t number) {
    if (!staging->place->is_folder) return staging->data;
    return bcj_path_printf("%s/%s%s%s", staging->data.text, partition, *partition ? "/" : "",
                           bcj_staged_part_name(staging->spec, number).text);
}

bcj_path bcj_staging_marker(const bcj_staging *staging, bcj_finished_part part) {
    return bcj_path_printf("%s/done/" MARKER_NAME, staging->run.text, part.number, part.n_rows, part.size_bytes);
}

int bcj_finished_part_compare(const void *a, const void *b) {
    uint64_t first = ((const bcj_finished_part *)a)->number, second = ((const bcj_finished_part *)b)->number;
    return (first > second) - (first < second);
}

bcj_status bcj_staging_lock(bcj_staging *staging, bcj_error *err) {
    const bcj_place *place = staging->place;
    staging->home.path = bcj_home_path(place->target.text);
    int number = bcj_home_lock(&staging->home, place->target.text, BCJ_LOCK_WAIT_SECONDS);
    if (number == EWOULDBLOCK || number == EEXIST) {
        bcj_status st = bcj_fail(err, "the output \"%s\" is in use by another job", place->shown.text);
        if (number == EEXIST) bcj_error_hint(err, "\"%s\" belongs to another user.", staging->home.path.text);
        else bcj_error_hint(err, "Wait for that job to end, or write to another place.");
        return st;
    }
    return number ? fail_to(staging, "write", number, err) : BCJ_OK;
}

typedef struct {
    bcj_staging *staging;
    bcj_buffer *kept;
    bool is_taken_over, found_other;
} search;

/* The first version differs only in having no parts that are ranges. */
static bool is_run_of_job(const bcj_staging *staging, const char *name) {
    unsigned version;
    uint64_t job;
    return sscanf(name, "v%u-%16" SCNx64, &version, &job) == 2 && (version == 1 || version == 2) && job == staging->job;
}

static bcj_status take_over_or_remove(void *context, const char *path, bcj_error *err) {
    search *found = context;
    const char *run = found->staging->run.text;
    if (strcmp(bcj_path_name(path), BCJ_LOCK_NAME) == 0 || strcmp(path, run) == 0) return BCJ_OK;
    if (found->kept && !found->is_taken_over && is_run_of_job(found->staging, bcj_path_name(path))) {
        found->is_taken_over = true;
        return rename(path, run) == 0 ? BCJ_OK : fail_to(found->staging, "resume", errno, err);
    }
    found->found_other = true;
    bcj_home_discard(&found->staging->home, path, found->staging->place->pool);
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
        is_sound = stat(bcj_staging_part(found->staging, "", part.number).text, &status) == 0 &&
                   (uint64_t)status.st_size == part.size_bytes;
    if (!is_sound) return remove_file(found->staging, path, err);
    bcj_buffer_add(found->kept, &part, sizeof part);
    return bcj_buffer_check(found->kept, err);
}

static bcj_status remove_unless_kept(void *context, const char *path, bcj_error *err) {
    search *found = context;
    bcj_finished_part wanted = {.number = bcj_part_name_number(bcj_path_name(path))};
    size_t n_kept = found->kept->size / sizeof wanted;
    const bcj_finished_part *part =
        n_kept ? bsearch(&wanted, found->kept->data, n_kept, sizeof wanted, bcj_finished_part_compare) : NULL;
    if (part && part->n_rows && strcmp(path, bcj_staging_part(found->staging, "", part->number).text) == 0)
        return BCJ_OK;
    return remove_file(found->staging, path, err);
}

bcj_status bcj_staging_begin(bcj_staging *staging, bcj_buffer *kept, bool *found_other, bcj_error *err) {
    search found = {.staging = staging, .kept = kept};
    bcj_path data = staging->data, done = in_run(staging, "done"), ready = staging->ready;
    BCJ_TRY(bcj_folder_visit(staging->home.path.text, NULL, take_over_or_remove, &found, err));
    *found_other = found.found_other;
    bcj_receipt receipt;
    if (found.is_taken_over && !bcj_path_exists(data.text) && bcj_receipt_read(ready.text, true, &receipt) &&
        receipt.job == staging->job)
        rename(ready.text, data.text);
    bcj_path_remove(ready.text, NULL);
    const char *folders[] = {staging->run.text, data.text, done.text};
    for (size_t i = 0; i < (staging->place->is_folder ? BCJ_COUNT(folders) : 1); i++) {
        if (mkdir(folders[i], 0777) != 0 && errno != EEXIST) return fail_to(staging, "write", errno, err);
        staging->is_begun = true;
    }
    /* Now, so that the parts get the group, ACL and striping that the folder gives to what is made in it. */
    if (staging->place->is_folder) bcj_inherit_access(data.text, staging->place->target.text, S_IRWXU);
    if (!kept || !found.is_taken_over) return BCJ_OK;
    BCJ_TRY(bcj_folder_visit(done.text, NULL, keep_if_sound, &found, err));
    size_t n_kept = kept->size / sizeof(bcj_finished_part);
    if (n_kept) qsort(kept->data, n_kept, sizeof(bcj_finished_part), bcj_finished_part_compare);
    BCJ_TRY(bcj_folder_visit(data.text, NULL, remove_unless_kept, &found, err));
    int number = bcj_folder_sync(done.text); /* a marker that came back would vouch for a part being written again */
    return number ? fail_to(staging, "resume", number, err) : BCJ_OK;
}

bcj_status bcj_staging_drop(const bcj_staging *staging, bcj_finished_part part, bcj_error *err) {
    BCJ_TRY(remove_file(staging, bcj_staging_marker(staging, part).text, err));
    return remove_file(staging, bcj_staging_part(staging, "", part.number).text, err);
}

/* A folder that was no output does not become one, which could be replaced, by being added to. */
static bool gets_receipt(const bcj_assembly *assembly) {
    return !bcj_assembly_merges(assembly) || assembly->earlier->has_success;
}

static int add_companions(bcj_staging *staging, const bcj_receipt *receipt) {
    bcj_assembly *assembly = &staging->assembly;
    const char *ready = staging->ready.text, *definition = staging->spec->definition;
    int number = 0;
    if (definition && !bcj_assembly_merges(assembly))
        number = bcj_file_put(bcj_path_join(ready, BCJ_DEFINITION_NAME).text, definition);
    if (!number && gets_receipt(assembly)) number = bcj_receipt_write(ready, true, receipt);
    if (!number) number = bcj_folder_sync(ready);
    return number ? number : bcj_syncs_finish(&assembly->syncs, ready);
}

bcj_status bcj_staging_seal(bcj_staging *staging, const bcj_receipt *receipt, const bcj_occupant *earlier,
                            bool keeps_parts, bcj_error *err) {
    const char *data = staging->data.text, *ready = staging->ready.text;
    staging->assembly = (bcj_assembly){staging->place,
                                       staging->spec,
                                       earlier,
                                       keeps_parts ? data : ready,
                                       ready,
                                       staging->job,
                                       .n_files = receipt->n_files};
    int number = (keeps_parts ? mkdir(ready, 0777) : rename(data, ready)) == 0 ? 0 : errno;
    if (!number && staging->place->is_folder) {
        BCJ_TRY(bcj_assemble(&staging->assembly, err));
        number = add_companions(staging, receipt);
    } else if (!number) number = bcj_receipt_write(ready, false, receipt);
    return number ? fail_to(staging, "write", number, err) : BCJ_OK;
}

/* NFS and Lustre know no flags for renaming. */
static bool lacks_flags(int number) { return number == EINVAL || number == ENOSYS || number == EOPNOTSUPP; }

static bcj_path in_scope(const bcj_staging *staging, const bcj_path *root) {
    return bcj_path_printf("%s%s", root->text, staging->assembly.scope.text);
}

static int move_in(bcj_staging *staging, const char *ready, const char *target) {
    if (renameat2(AT_FDCWD, ready, AT_FDCWD, target, RENAME_NOREPLACE) != 0 &&
        (!lacks_flags(errno) || rename(ready, target) != 0))
        return errno;
    staging->state = BCJ_MOVED;
    return 0;
}

static int swap_in_two_steps(bcj_staging *staging, const char *ready, const char *target) {
    bool is_exchanged;
    int number = bcj_home_swap(&staging->home, ready, target, staging->place->is_folder, &is_exchanged);
    if (!number) staging->state = is_exchanged ? BCJ_SWAPPED : BCJ_REPLACED;
    return number;
}

static int swap(bcj_staging *staging, const char *ready, const char *target) {
    if (renameat2(AT_FDCWD, ready, AT_FDCWD, target, RENAME_EXCHANGE) == 0) {
        staging->state = BCJ_SWAPPED;
        return 0;
    }
    if (lacks_flags(errno)) return swap_in_two_steps(staging, ready, target);
    if (errno != EXDEV) return errno;
    /* An overlay cannot move a folder of its lower layer, but can cover one that is empty. */
    if (rename(ready, target) != 0) return EXDEV;
    staging->state = BCJ_REPLACED;
    return 0;
}

static int sync_above(const bcj_staging *staging, bcj_path path) {
    int number = 0;
    for (size_t i = 0; !number && i <= staging->home.n_made_folders; i++) {
        path = bcj_path_parent(path.text);
        number = bcj_folder_sync(path.text);
    }
    return number;
}

bcj_status bcj_staging_publish(bcj_staging *staging, bcj_error *err) {
    bcj_assembly *assembly = &staging->assembly;
    if (assembly->changes_nothing) return BCJ_OK;
    const bcj_path *whole = &staging->place->target;
    bcj_path ready = in_scope(staging, &staging->ready), target = in_scope(staging, whole);
    bool replaces = *assembly->scope.text ? assembly->scope_exists : assembly->earlier->exists;
    if (replaces) bcj_inherit_access(ready.text, target.text, 0);
    int number = (replaces ? swap : move_in)(staging, ready.text, target.text);
    if (!number) number = sync_above(staging, target);
    if (number) {
        bcj_status st = fail_to(staging, "publish", number, err);
        if (number == EXDEV)
            bcj_error_hint(err, "A folder that came with a container's image cannot be replaced. Name a new one.");
        return st;
    }
    if (staging->place->is_folder && bcj_assembly_merges(assembly) && staging->state == BCJ_SWAPPED)
        BCJ_TRY(bcj_assembly_check_replaced(assembly, err));
    if (*assembly->scope.text && gets_receipt(assembly))
        rename(bcj_path_join(staging->ready.text, BCJ_SUCCESS_NAME).text,
               bcj_path_join(whole->text, BCJ_SUCCESS_NAME).text);
    return BCJ_OK;
}

void bcj_staging_retract(bcj_staging *staging) {
    bcj_path ready = in_scope(staging, &staging->ready), target = in_scope(staging, &staging->place->target);
    if (staging->state == BCJ_MOVED && rename(target.text, ready.text) == 0) staging->state = BCJ_STAGED;
    if (staging->state == BCJ_SWAPPED && swap(staging, ready.text, target.text) == 0) staging->state = BCJ_STAGED;
}

bcj_status bcj_staging_remove_target(bcj_staging *staging, bcj_error *err) {
    int number = bcj_home_discard(&staging->home, staging->place->target.text, staging->place->pool);
    return number ? fail_to(staging, "remove", number, err) : BCJ_OK;
}

bool bcj_staging_release(bcj_staging *staging, bool keep) {
    bool is_kept = false;
    if (staging->is_begun) {
        is_kept = keep && rmdir(in_run(staging, "done").text) != 0 && errno != ENOENT;
        if (!is_kept) bcj_path_remove(staging->run.text, staging->place->pool);
    }
    bcj_home_unlock(&staging->home);
    return is_kept;
}
