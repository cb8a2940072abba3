#include "format/output/place.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/output/receipt.h"

#define MAX_LINKS 40 /* as the kernel */

/* The first of each format names its parts. BCJ_FORMAT_AUTO marks what readers would take for something else. */
static const struct {
    const char *text;
    bcj_format format;
} extensions[] = {
    {".parquet", BCJ_FORMAT_PARQUET}, {".pq", BCJ_FORMAT_PARQUET},   {".parq", BCJ_FORMAT_PARQUET},
    {".csv", BCJ_FORMAT_CSV},         {".jsonl", BCJ_FORMAT_JSONL},  {".ndjson", BCJ_FORMAT_JSONL},
    {".json", BCJ_FORMAT_JSONL},      {".gz", BCJ_FORMAT_AUTO},      {".zst", BCJ_FORMAT_AUTO},
    {".bz2", BCJ_FORMAT_AUTO},        {".xz", BCJ_FORMAT_AUTO},      {".lz4", BCJ_FORMAT_AUTO},
    {".zip", BCJ_FORMAT_AUTO},        {".tsv", BCJ_FORMAT_AUTO},     {".xlsx", BCJ_FORMAT_AUTO},
    {".xls", BCJ_FORMAT_AUTO},        {".orc", BCJ_FORMAT_AUTO},     {".avro", BCJ_FORMAT_AUTO},
    {".arrow", BCJ_FORMAT_AUTO},      {".feather", BCJ_FORMAT_AUTO},
};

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

bcj_status bcj_place_format(const bcj_place *place, bcj_format asked, bcj_format *out, bcj_error *err) {
    const char *name = place->shown.text, *end = name + strlen(name);
    while (end > name && end[-1] == '/') end--;
    const char *dot = memrchr(name, '.', (size_t)(end - name));
    bcj_path extension = bcj_path_printf("%.*s", dot ? (int)(end - dot) : 0, dot ? dot : "");
    size_t at = 0;
    while (at < BCJ_COUNT(extensions) && !bcj_name_equal(extension.text, extensions[at].text)) at++;
    bool is_known = at < BCJ_COUNT(extensions);
    bcj_format usual = place->is_stream ? BCJ_FORMAT_CSV : BCJ_FORMAT_AUTO;
    if (place->is_folder) usual = BCJ_FORMAT_PARQUET;
    *out = asked != BCJ_FORMAT_AUTO ? asked : (is_known ? extensions[at].format : usual);
    if (is_known && extensions[at].format == BCJ_FORMAT_AUTO) {
        bcj_status st =
            bcj_fail_as(err, BCJ_USAGE, "cannot write \"%s\": %s output is not supported", name, extension.text);
        bcj_error_hint(err, "Write .parquet, .csv or .jsonl. To compress text, leave out -o and pipe it into gzip.");
        return st;
    }
    if (*out != BCJ_FORMAT_AUTO) return BCJ_OK;
    bcj_status st = bcj_fail_as(err, BCJ_USAGE, "the name \"%s\" does not say which format to write", name);
    bcj_error_hint(err, "End it with .parquet, .csv or .jsonl, or with / for a folder, or give --format.");
    return st;
}

const char *bcj_format_extension(bcj_format format) {
    size_t at = 0;
    while (extensions[at].format != format) at++;
    return extensions[at].text;
}

typedef struct {
    bcj_occupant *occupant;
    bool has_success;
    bcj_path stranger;
} survey;

/* Spark leaves a .crc file beside each of its own. */
static bcj_status survey_entry(void *context, const char *path, bcj_error *err) {
    survey *found = context;
    const char *name = bcj_path_name(path);
    struct stat status;
    if (lstat(path, &status) != 0) return bcj_fail_errno(err, errno, "cannot examine \"%s\"", path);
    bool is_success = strcmp(name, BCJ_SUCCESS_NAME) == 0;
    bool is_checksum = !fnmatch("." BCJ_PART_PREFIX "*.crc", name, 0) || !strcmp(name, "." BCJ_SUCCESS_NAME ".crc");
    bool is_part = !fnmatch(BCJ_PART_PREFIX "*.@(parquet|csv|json|jsonl)?(.gz)", name, FNM_EXTMATCH);
    if (!S_ISREG(status.st_mode) || !(is_success || is_checksum || is_part))
        found->stranger = bcj_path_printf("%s", name);
    found->has_success |= is_success;
    found->occupant->is_vacant = false;
    found->occupant->n_files += is_part;
    found->occupant->size_bytes += is_part ? (uint64_t)status.st_size : 0;
    return BCJ_OK;
}

static bcj_status inspect_folder(const bcj_place *place, const char *path, bcj_occupant *out, bcj_error *err) {
    static const char hint[] = "Only an earlier output is ever replaced. Name a new folder, or remove this one.";
    survey found = {.occupant = out};
    BCJ_TRY(bcj_folder_visit(path, survey_entry, &found, err));
    if (*found.stranger.text) {
        bcj_path fault = bcj_path_printf("already exists and holds other files, such as \"%s\"", found.stranger.text);
        return refuse(place, fault.text, hint, err);
    }
    bool is_target = strcmp(path, place->target.text) == 0;
    if (out->is_vacant || found.has_success || !is_target) return BCJ_OK;
    return refuse(place, "already exists and is not an earlier output: it has no " BCJ_SUCCESS_NAME, hint, err);
}

static bool is_mount_point(const char *path) {
    struct statx status;
    return statx(AT_FDCWD, path, 0, 0, &status) == 0 && (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

bcj_status bcj_place_inspect(const bcj_place *place, const char *path, bcj_occupant *out, bcj_error *err) {
    *out = (bcj_occupant){.is_vacant = true};
    if (lstat(path, &out->status) != 0) return errno == ENOENT ? BCJ_OK : fail_to_write(place, errno, err);
    out->exists = true;
    if (place->is_folder && !S_ISDIR(out->status.st_mode))
        return refuse(place, "already exists and is not a folder", "Name another folder, or leave out the /.", err);
    if (!place->is_folder && !S_ISREG(out->status.st_mode))
        return refuse(place, "already exists and is not a file", "To write a folder of parts, end its name with /.",
                      err);
    if (is_mount_point(path))
        return refuse(place, "is a mount point, which cannot be replaced in one step",
                      "Name a new file or folder inside a mounted folder.", err);
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) return fail_to_write(place, errno, err);
    if (place->is_folder) return inspect_folder(place, path, out, err);
    out->is_vacant = false;
    out->n_files = 1;
    out->size_bytes = (uint64_t)out->status.st_size;
    return BCJ_OK;
}

/* By inode, which sees through links and second mounts. A folder that may be replaced has no subfolders. */
static bool holds(const bcj_occupant *occupant, const char *input) {
    bcj_path path;
    struct stat status;
    if (!realpath(input, path.text)) return false;
    if (S_ISDIR(occupant->status.st_mode)) path = bcj_path_parent(path.text);
    return stat(path.text, &status) == 0 && status.st_dev == occupant->status.st_dev &&
           status.st_ino == occupant->status.st_ino;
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
