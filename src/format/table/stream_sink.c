/* The source for a folder that Structured Streaming writes. It may hold the files of batches that never committed, so,
 * as in Spark, only those count that its log names. The log has a file for each batch, called by its number; one that
 * ends in .compact also covers all before it. Each has a version line, then a JSON object for each data file. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "format/table/source.h"

#define LOG_FOLDER "_spark_metadata"

static bool has_log(const char *path, unsigned mode) {
    char log[PATH_MAX];
    struct stat found;
    return S_ISDIR(mode) && (size_t)snprintf(log, sizeof log, "%s/" LOG_FOLDER, path) < sizeof log &&
           stat(log, &found) == 0 && S_ISDIR(found.st_mode);
}

/* Each is -1 if there is none. */
static bcj_status find_batches(const char *root, int64_t *last_compact, int64_t *last, bcj_error *err) {
    char log[PATH_MAX];
    snprintf(log, sizeof log, "%s/" LOG_FOLDER, root);
    DIR *folder = opendir(log);
    if (!folder) return bcj_fail_errno(err, errno, "cannot list \"%s\"", log);
    *last_compact = *last = -1;
    for (struct dirent *entry; (errno = 0, entry = readdir(folder));) {
        char *rest;
        int64_t batch = strtoll(entry->d_name, &rest, 10);
        bool is_compact = strcmp(rest, ".compact") == 0;
        if (rest == entry->d_name || (*rest && !is_compact)) continue;
        *last = BCJ_MAX(*last, batch);
        if (is_compact) *last_compact = BCJ_MAX(*last_compact, batch);
    }
    bcj_status st = errno ? bcj_fail_errno(err, errno, "cannot list \"%s\"", log) : BCJ_OK;
    closedir(folder);
    return st;
}

/* The log has the URIs that the writer used, and the folder may since have moved. What counts is a file's name and the
 * key=value folders just above it, except those that the folder's own path ends in. */
static bool locate(const char *root, const char *uri, char *path, size_t room) {
    char logged[PATH_MAX];
    if ((size_t)snprintf(logged, sizeof logged, "/%s", uri) >= sizeof logged) return false;
    logged[bcj_percent_decode(logged, strlen(logged))] = '\0';
    const char *start = strrchr(logged, '/'), *slash = root[strlen(root) - 1] == '/' ? "" : "/";
    while (start > logged) {
        const char *above = memrchr(logged, '/', (size_t)(start - logged));
        if (!memchr(above, '=', (size_t)(start - above))) break;
        start = above;
    }
    for (struct stat found; start; start = strchr(start + 1, '/'))
        if ((size_t)snprintf(path, room, "%s%s%s", root, slash, start + 1) < room && stat(path, &found) == 0)
            return true;
    return false;
}

static bcj_status add_entry(const char *root, const char *log, const json_t *entry, const bcj_read_options *options,
                            bcj_listing *out, bcj_error *err) {
    const char *uri = json_string_value(json_object_get(entry, "path"));
    const char *action = json_string_value(json_object_get(entry, "action"));
    if (!uri || !action || strcmp(action, "add") != 0) return bcj_fail(err, "the streaming log \"%s\" is damaged", log);
    char path[PATH_MAX];
    if (!locate(root, uri, path, sizeof path))
        return bcj_fail(err, "\"%s\" is missing from \"%s\", although its streaming log names it", basename(uri), root);
    bcj_listing_add_file(out, options, path);
    return BCJ_OK;
}

static bcj_status read_batch(const char *root, const char *log, const bcj_read_options *options, bcj_listing *out,
                             bcj_error *err) {
    FILE *file = fopen(log, "re");
    if (!file) return bcj_fail_errno(err, errno, "cannot open the streaming log \"%s\"", log);
    char line[4 * PATH_MAX];
    bcj_status st = fgets(line, sizeof line, file) && strcspn(line, "\n") == 2 && strncmp(line, "v1", 2) == 0
                        ? BCJ_OK
                        : bcj_fail(err, "the streaming log \"%s\" has an unknown version", log);
    while (st == BCJ_OK && fgets(line, sizeof line, file)) {
        json_t *entry = json_loads(line, 0, NULL);
        st = add_entry(root, log, entry, options, out, err);
        json_decref(entry);
    }
    if (st == BCJ_OK && ferror(file)) st = bcj_fail_errno(err, errno, "cannot read \"%s\"", log);
    fclose(file);
    return st;
}

static bcj_status list_committed(const bcj_listing_request *request, bcj_listing *out, bcj_error *err) {
    const char *root = request->path;
    int64_t last_compact, last;
    BCJ_TRY(find_batches(root, &last_compact, &last, err));
    for (int64_t batch = BCJ_MAX(last_compact, 0); batch <= last; batch++) {
        char log[PATH_MAX];
        snprintf(log, sizeof log, "%s/" LOG_FOLDER "/%" PRId64 "%s", root, batch,
                 batch == last_compact ? ".compact" : "");
        BCJ_TRY(read_batch(root, log, request->options, out, err));
        if (batch == last) break;
    }
    return BCJ_OK;
}

const bcj_table_source bcj_stream_sink_source = {has_log, list_committed};
