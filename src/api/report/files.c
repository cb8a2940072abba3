/* The files that hold a session's figures: the metrics as JSON, and the report. */
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/report/report.h"
#include "api/session.h"
#include "format/output/path.h"

typedef struct {
    const char *name, *path;
    const char *opening; /* how every such file begins, blanks aside; * is any text */
    bool (*write)(FILE *out, const char *json);
} figures;

/* Standard output or error, which may have been sent to a file that already holds this run's rows. */
static FILE *own_stream(const char *path) {
    if (strncmp(path, "/dev/", strlen("/dev/")) != 0) return NULL;
    if (bcj_paths_are_one_file(path, "/dev/stdout")) return stdout;
    return bcj_paths_are_one_file(path, "/dev/stderr") ? stderr : NULL;
}

static bool holds_something_else(const figures *file) {
    struct stat about;
    if (stat(file->path, &about) != 0 || !S_ISREG(about.st_mode) || !about.st_size || own_stream(file->path))
        return false;
    FILE *in = fopen(file->path, "re");
    if (!in) return true;
    const char *rest = file->opening;
    for (int byte; *rest && (byte = fgetc(in)) != EOF;) {
        if (*rest == '*' && byte != rest[1]) continue;
        rest += *rest == '*';
        if (byte == *rest) rest++;
        else if (!isspace(byte)) break;
    }
    fclose(in);
    return *rest;
}

static const char *other_use(const bcj_session *session, const figures *file, const figures *other) {
    if (bcj_session_has_read(session, file->path)) return "an input"; /* perhaps of another node alone */
    if (session->team->rank) return NULL;
    if (bcj_paths_are_one_file(file->path, other->path)) return "the other's file";
    return holds_something_else(file) ? "a file of another kind" : NULL;
}

static bool is_writable(const char *path) {
    struct stat about;
    if (stat(path, &about) != 0) return errno == ENOENT && access(bcj_path_parent(path).text, W_OK | X_OK) == 0;
    errno = EISDIR;
    return !S_ISDIR(about.st_mode) && access(path, W_OK) == 0;
}

static bcj_status check_place(const bcj_session *session, const figures *file, const figures *other, bcj_error *err) {
    if (!file->path) return BCJ_OK;
    const char *use = other_use(session, file, other);
    if (use) return bcj_fail(err, "the %s may not be written to \"%s\", which is %s", file->name, file->path, use);
    if (session->team->rank || is_writable(file->path)) return BCJ_OK;
    return bcj_fail_errno(err, errno, "cannot write \"%s\"", file->path);
}

static bool write_metrics(FILE *out, const char *json) { return fputs(json, out) >= 0; }

static figures metrics_at(const char *path) {
    return (figures){"metrics", path, "{\"version\":\"*\",\"ranks\":*,\"nodes\":", write_metrics};
}

static figures report_at(const char *path) {
    return (figures){"report", path, "<!DOCTYPEhtml><htmllang=en><metacharset=utf-8><title>bcjoinrun<",
                     bcj_report_write};
}

bcj_code bcj_session_check_figures(bcj_session *session, const char *metrics_path, const char *report_path) {
    bcj_error err;
    figures metrics = metrics_at(metrics_path), report = report_at(report_path);
    bcj_status st = check_place(session, &metrics, &report, &err);
    if (st == BCJ_OK) st = check_place(session, &report, &metrics, &err);
    return bcj_session_conclude(session, bcj_agree(session->team, st, &err), &err);
}

static bcj_status save(figures file, const char *json, bcj_error *err) {
    if (!file.path) return BCJ_OK;
    FILE *stream = own_stream(file.path), *out = stream ? stream : fopen(file.path, "we");
    bool is_saved = out && file.write(out, json) && !ferror(out);
    if (out && (stream ? fflush : fclose)(out) != 0) is_saved = false;
    return is_saved ? BCJ_OK : bcj_fail_errno(err, errno, "cannot write \"%s\"", file.path);
}

bcj_code bcj_session_save_figures(bcj_session *session, const char *metrics_path, const char *report_path) {
    const char *json;
    bcj_code code = bcj_session_metrics(session, &json);
    if (code == BCJ_SUCCESS) code = bcj_session_check_figures(session, metrics_path, report_path);
    if (code != BCJ_SUCCESS) return code;
    bcj_error err;
    bool is_driver = session->team->rank == 0;
    bcj_status st = is_driver ? save(metrics_at(metrics_path), json, &err) : BCJ_OK;
    if (is_driver && st == BCJ_OK) st = save(report_at(report_path), json, &err);
    return bcj_session_conclude(session, bcj_agree(session->team, st, &err), &err);
}
