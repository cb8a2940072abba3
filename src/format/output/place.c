#include "format/output/place.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "format/format.h"

#define MAX_LINKS 40 /* as the kernel */
#define ONLY_OUTPUTS "Only an earlier output is ever replaced. Name a new folder, or remove this one."

static bcj_status refuse(const bcj_place *place, const char *fault, const char *hint, bcj_error *err) {
    bcj_status st = bcj_fail(err, "the output \"%s\" %s", place->shown.text, fault);
    bcj_error_hint(err, "%s", hint);
    return st;
}

static bcj_status fail_to_write(const bcj_place *place, int number, bcj_error *err) {
    return bcj_fail_errno(err, number, "cannot write \"%s\"", place->shown.text);
}

/* realpath, for a path whose end need not exist. Returns 0 or an errno value. */
static int resolve_folder(const char *path, bcj_path *out) {
    bcj_path known = bcj_path_printf("%s", path);
    size_t n_known = strlen(path);
    while (!realpath(n_known ? known.text : ".", out->text)) {
        if (errno != ENOENT || !n_known) return errno;
        const char *slash = memrchr(known.text, '/', n_known);
        n_known = slash ? (size_t)BCJ_MAX(slash - known.text, 1) : 0;
        known.text[n_known] = '\0';
    }
    bcj_path rest = bcj_path_printf("%s", path + n_known);
    for (char *next = rest.text, *name; (name = strsep(&next, "/"));) {
        if (strcmp(name, "..") == 0) return ENOENT;
        if (*name && strcmp(name, ".") != 0) *out = bcj_path_join(out->text, name);
    }
    return 0;
}

/* Follows links one at a time, to stop at /proc/PID/fd/N: what that one leads to is a descriptor's, not ours. */
static int resolve(bcj_path path, bcj_place *place) {
    for (int n_links = 0; n_links < MAX_LINKS; n_links++) {
        for (size_t n = strlen(path.text); n > 1 && path.text[n - 1] == '/'; n--) path.text[n - 1] = '\0';
        const char *name = bcj_path_name(path.text);
        if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            return resolve_folder(path.text, &place->target);
        bcj_path parent, link = {""};
        int number = resolve_folder(bcj_path_parent(path.text).text, &parent);
        if (number) return number;
        place->target = bcj_path_join(parent.text, name);
        if (readlink(place->target.text, link.text, sizeof link.text - 1) < 0) return 0;
        place->is_stream = fnmatch("/proc/*/fd", parent.text, 0) == 0;
        if (strcmp(parent.text, bcj_path_printf("/proc/%d/fd", getpid()).text) == 0)
            place->fd = (int)strtol(name, NULL, 10);
        if (place->is_stream) return 0;
        path = link.text[0] == '/' ? link : bcj_path_join(parent.text, link.text);
    }
    return ELOOP;
}

bcj_status bcj_place_find(const char *path, const char *host, bcj_place *out, bcj_error *err) {
    *out = (bcj_place){.fd = -1};
    if (!*path) return bcj_fail_as(err, BCJ_USAGE, "the output's path is empty");
    BCJ_TRY(bcj_local_path(path, &path, err));
    for (const char *mark; (mark = strstr(path, BCJ_HOST_MARK)); path = mark + strlen(BCJ_HOST_MARK))
        out->shown = bcj_path_printf("%s%.*s%s", out->shown.text, (int)(mark - path), path, host);
    out->shown = bcj_path_printf("%s%s", out->shown.text, path);
    out->is_folder = fnmatch("*/", out->shown.text, 0) == 0;
    int number = resolve(out->shown, out);
    if (!number && BCJ_MAX(strlen(out->shown.text), strlen(out->target.text)) > BCJ_MAX_OUTPUT_PATH)
        number = ENAMETOOLONG;
    struct stat status;
    if (!number && stat(out->target.text, &status) == 0)
        out->is_stream |= !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
    else if (!number && errno != ENOENT) number = errno;
    if (!number && out->is_stream && out->is_folder) number = ENOTDIR;
    return number ? fail_to_write(out, number, err) : BCJ_OK;
}

bcj_job_mark bcj_job_mark_of(uint64_t job) {
    bcj_job_mark mark;
    snprintf(mark.text, sizeof mark.text, "-%016" PRIx64, job);
    return mark;
}

/* A partition's first part has its last name already, which saves renaming most of them. */
bcj_path bcj_staged_part_name(const bcj_output_spec *spec, uint64_t number) {
    if (number == BCJ_EMPTY_PART) return bcj_path_printf(BCJ_EMPTY_PART_PREFIX "%s", spec->options.extension);
    return bcj_path_printf(BCJ_PART_PREFIX "%0*" PRIu64 "%s", spec->n_partition_columns ? 5 : 15, number,
                           spec->options.extension);
}

static bcj_status examine(const char *path, struct stat *status, bcj_error *err) {
    return lstat(path, status) == 0 ? BCJ_OK : bcj_fail_errno(err, errno, "cannot examine \"%s\"", path);
}

bcj_status bcj_place_check_subfolder(const bcj_place *place, const char *path, unsigned depth, bcj_error *err) {
    if (depth > BCJ_MAX_FOLDER_DEPTH) return fail_to_write(place, ELOOP, err);
    if (!depth || !bcj_path_is_mount_point(path)) return BCJ_OK;
    return refuse(place, bcj_path_printf("holds the mount point \"%s\"", path).text, "Write to another place.", err);
}

static unsigned depth_of(const bcj_place *place, const char *path) {
    unsigned depth = 0;
    for (path += strlen(place->target.text); *path; path++) depth += *path == '/';
    return depth;
}

typedef struct {
    const bcj_place *place;
    const char *mark; /* if set, only the parts that have it count, and nothing is refused */
    _Atomic uint64_t n_entries, n_files, n_spark_files, size_bytes;
} survey;

static bcj_status survey_entry(void *context, const char *path, bcj_error *err) {
    survey *found = context;
    const bcj_place *place = found->place;
    const char *name = bcj_path_name(path);
    struct stat status;
    BCJ_TRY(examine(path, &status, err));
    found->n_entries++;
    if (S_ISDIR(status.st_mode) && bcj_is_partition_name(name)) {
        BCJ_TRY(bcj_place_check_subfolder(place, path, depth_of(place, path), err));
        return bcj_folder_visit(path, NULL, survey_entry, found, err);
    }
    bool is_part = S_ISREG(status.st_mode) && bcj_is_part_name(name) && (!found->mark || strstr(name, found->mark));
    found->n_files += is_part;
    found->n_spark_files += is_part && bcj_is_spark_part_name(name);
    found->size_bytes += is_part ? (uint64_t)status.st_size : 0;
    if (is_part || found->mark || (S_ISREG(status.st_mode) && bcj_is_companion_name(name))) return BCJ_OK;
    const char *within = path + strlen(place->target.text) + 1;
    return refuse(place, bcj_path_printf("already exists and holds other files, such as \"%s\"", within).text,
                  ONLY_OUTPUTS, err);
}

static bcj_status refuse_unmarked(const bcj_place *place, bcj_error *err) {
    return refuse(place, "already exists and is not an earlier output: it has no " BCJ_SUCCESS_NAME, ONLY_OUTPUTS, err);
}

/* Spark leaves no _SUCCESS where it has only ever replaced partitions. */
bcj_status bcj_place_check_partition(const bcj_place *place, const bcj_occupant *whole, const char *path,
                                     uint64_t *n_entries, bcj_error *err) {
    survey found = {.place = place};
    BCJ_TRY(bcj_folder_visit(path, NULL, survey_entry, &found, err));
    *n_entries = found.n_entries;
    return whole->has_success || found.n_files == found.n_spark_files ? BCJ_OK : refuse_unmarked(place, err);
}

bcj_status bcj_place_count_marked(const bcj_place *place, bcj_job_mark mark, uint64_t *n_files, bcj_error *err) {
    survey found = {.place = place, .mark = mark.text};
    bcj_status st = bcj_folder_visit(place->target.text, place->pool, survey_entry, &found, err);
    *n_files = found.n_files;
    return st;
}

typedef struct {
    const bcj_place *place;
    bcj_occupant *occupant;
} search;

/* Ends the walk with BCJ_CANCELLED once it has one with rows. An empty part is alone in its output. */
static bcj_status find_data_file(void *context, const char *path, bcj_error *err) {
    const search *work = context;
    const char *name = bcj_path_name(path);
    struct stat status;
    work->occupant->is_vacant = false;
    if (*name == '.' || (*name == '_' && !bcj_is_partition_name(name))) return BCJ_OK;
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ELOOP ? BCJ_OK : bcj_fail_errno(err, errno, "cannot examine \"%s\"", path);
    if (S_ISDIR(status.st_mode))
        return depth_of(work->place, path) < BCJ_MAX_FOLDER_DEPTH
                   ? bcj_folder_visit(path, NULL, find_data_file, context, err)
                   : BCJ_OK;
    bool is_empty_part = bcj_is_empty_part_name(name);
    if (!is_empty_part && !bcj_is_part_name(name) && bcj_format_of_path(name).format == BCJ_FORMAT_AUTO) return BCJ_OK;
    work->occupant->data_file = bcj_path_printf("%s", path);
    work->occupant->has_empty_part = is_empty_part;
    return is_empty_part ? BCJ_OK : BCJ_CANCELLED;
}

bcj_status bcj_place_find_data(const bcj_place *place, bcj_occupant *out, bcj_error *err) {
    *out = (bcj_occupant){.is_vacant = true};
    if (lstat(place->target.text, &out->status) != 0)
        return errno == ENOENT ? BCJ_OK : fail_to_write(place, errno, err);
    out->exists = true;
    if (S_ISDIR(out->status.st_mode)) {
        bcj_status st = bcj_folder_visit(place->target.text, NULL, find_data_file, &(search){place, out}, err);
        return st == BCJ_CANCELLED ? BCJ_OK : st;
    }
    out->is_vacant = false;
    out->n_files = 1;
    out->size_bytes = (uint64_t)out->status.st_size;
    if (out->size_bytes) out->data_file = place->target;
    return BCJ_OK;
}

bcj_status bcj_place_glance(const bcj_place *place, bcj_occupant *out, bcj_error *err) {
    const char *path = place->target.text;
    BCJ_TRY(bcj_place_find_data(place, out, err));
    if (!out->exists) return BCJ_OK;
    if (place->is_folder && !S_ISDIR(out->status.st_mode))
        return refuse(place, "already exists and is not a folder", "Name another folder, or leave out the /.", err);
    if (!place->is_folder && !S_ISREG(out->status.st_mode))
        return refuse(place, "already exists and is not a file", "To write a folder of parts, end its name with /.",
                      err);
    if (bcj_path_is_mount_point(path))
        return refuse(place, "is a mount point, which cannot be replaced in one step",
                      "Name a new file or folder inside a mounted folder.", err);
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) return fail_to_write(place, errno, err);
    if (!place->is_folder) return BCJ_OK;
    out->has_success = lstat(bcj_path_join(path, BCJ_SUCCESS_NAME).text, &(struct stat){0}) == 0;
    return out->has_success || errno == ENOENT ? BCJ_OK : fail_to_write(place, errno, err);
}

bcj_status bcj_place_inspect(const bcj_place *place, bcj_occupant *out, bcj_error *err) {
    BCJ_TRY(bcj_place_glance(place, out, err));
    if (out->is_vacant || !place->is_folder) return BCJ_OK;
    survey found = {.place = place};
    BCJ_TRY(bcj_folder_visit(place->target.text, place->pool, survey_entry, &found, err));
    out->n_files = found.n_files;
    out->size_bytes = found.size_bytes;
    return out->has_success ? BCJ_OK : refuse_unmarked(place, err);
}

void bcj_place_add_keys(const bcj_place *place, const bcj_occupant *occupant, bcj_buffer *out) {
    if (!*occupant->data_file.text) return;
    const char *slash = occupant->data_file.text + strlen(place->target.text);
    for (const char *next; *slash && (next = strchr(slash + 1, '/')); slash = next)
        if (memchr(slash, '=', (size_t)(next - slash))) bcj_add_partition_key(slash + 1, out);
}

static const char *as_list(bcj_buffer *keys) {
    if (!keys->size) return "no columns";
    for (size_t i = 0; i + 1 < keys->size; i++)
        if (!keys->data[i]) keys->data[i] = ',';
    return bcj_buffer_text(keys);
}

bcj_status bcj_place_check_likeness(const bcj_place *place, const bcj_occupant *occupant, const bcj_output_spec *spec,
                                    bcj_error *err) {
    if (!place->is_folder || !*occupant->data_file.text || occupant->has_empty_part) return BCJ_OK;
    const char *name = bcj_path_name(occupant->data_file.text);
    bcj_format format = bcj_format_of_path(name).format;
    if (format != BCJ_FORMAT_AUTO && format != spec->options.format)
        return refuse(place, bcj_path_printf("holds files in another format, such as \"%s\"", name).text,
                      "Give their format with --format.", err);
    bcj_buffer found = {.budget = place->budget}, wanted = found;
    bcj_place_add_keys(place, occupant, &found);
    for (uint32_t i = spec->schema.n_fields - spec->n_partition_columns; i < spec->schema.n_fields; i++)
        bcj_buffer_add(&wanted, spec->schema.fields[i].name, strlen(spec->schema.fields[i].name) + 1);
    const char *theirs = as_list(&found), *ours = as_list(&wanted);
    bcj_status st = found.failed || wanted.failed ? bcj_fail_memory(err) : BCJ_OK;
    if (st == BCJ_OK && strcmp(theirs, ours) != 0)
        st = refuse(place, bcj_path_printf("is partitioned by %s, and the new rows by %s", theirs, ours).text,
                    "Give the same columns to --partition-by, in the same order.", err);
    bcj_buffer_free(&found);
    bcj_buffer_free(&wanted);
    return st;
}

/* By inode, which sees through links and second mounts. */
static bool holds(const bcj_occupant *occupant, const char *input) {
    bcj_path path;
    struct stat status;
    if (!realpath(input, path.text)) return false;
    for (;;) {
        if (S_ISDIR(occupant->status.st_mode)) path = bcj_path_parent(path.text);
        if (stat(path.text, &status) != 0) return false;
        if (status.st_dev == occupant->status.st_dev && status.st_ino == occupant->status.st_ino) return true;
        if (!S_ISDIR(occupant->status.st_mode) || !bcj_is_partition_name(bcj_path_name(path.text))) return false;
    }
}

bcj_status bcj_place_spare_inputs(const bcj_place *place, const bcj_occupant *occupant, const bcj_output_spec *spec,
                                  bcj_error *err) {
    for (size_t at = 0; !occupant->is_vacant && at < spec->input_paths.size;) {
        const char *input = (const char *)spec->input_paths.data + at;
        if (holds(occupant, input))
            return refuse(place, bcj_path_printf("would replace \"%s\", an input of this job", input).text,
                          "Write to another place, and move the result afterwards.", err);
        at += strlen(input) + 1;
    }
    return BCJ_OK;
}
