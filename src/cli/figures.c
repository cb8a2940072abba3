#include "cli/figures.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/run.h"

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    if (!a || !b) return false;
    if (stat(a, &first) != 0 || stat(b, &second) != 0) return strcmp(a, b) == 0;
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* Another file there would keep the folder from being read as a table, replaced or resumed. */
static bool is_in_output(const bcj_command *command, const char *path) {
    const char *output = command->target.path;
    return output && *output && output[strlen(output) - 1] == '/' && strncmp(path, output, strlen(output)) == 0;
}

typedef struct {
    const char *option, *path;
    const char *opening; /* how every such file begins, blanks aside; * is any text */
    bool (*write)(FILE *out, const char *json);
} figures;

/* Standard output or error, which may have been sent to a file that already holds this run's rows. */
static FILE *own_stream(const char *path) {
    if (strncmp(path, "/dev/", strlen("/dev/")) != 0) return NULL;
    if (is_same_file(path, "/dev/stdout")) return stdout;
    return is_same_file(path, "/dev/stderr") ? stderr : NULL;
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

static const char *other_use(const bcj_command *command, const bcj_session *session, const figures *file) {
    const char *path = file->path;
    if (bcj_session_has_read(session, path)) return "an input"; /* perhaps of another node alone */
    if (bcj_session_rank(session) != 0) return NULL;
    for (size_t i = 0; i < command->n_arguments; i++) {
        const bcj_argument *argument = &command->arguments[i];
        bool is_input = bcj_argument_is_table(argument) || argument->kind == BCJ_ARGUMENT_SQL_FILE;
        if (is_input && is_same_file(path, argument->value)) return "an input";
    }
    if (is_same_file(path, command->target.path)) return "the output";
    if (is_in_output(command, path)) return "inside the output";
    if (is_same_file(command->metrics_path, command->report_path)) return "the other's file";
    return holds_something_else(file) ? "a file of another kind" : NULL;
}

static bool is_writable(const char *path) {
    struct stat about;
    char folder[PATH_MAX];
    if (stat(path, &about) == 0) {
        errno = EISDIR;
        return !S_ISDIR(about.st_mode) && access(path, W_OK) == 0;
    }
    if (errno != ENOENT) return false;
    snprintf(folder, sizeof folder, "%s", path);
    return access(dirname(folder), W_OK | X_OK) == 0;
}

static bcj_code check_place(const bcj_command *command, bcj_session *session, figures file) {
    if (!file.path) return BCJ_SUCCESS;
    bool is_driver = bcj_session_rank(session) == 0;
    const char *use = other_use(command, session, &file);
    if (!use) return bcj_command_check(session, !is_driver || is_writable(file.path), "write", file.path);
    char failure[1024];
    snprintf(failure, sizeof failure, "%s may not write \"%s\", which is %s", file.option, file.path, use);
    return bcj_session_agree(session, failure);
}

static bool write_metrics(FILE *out, const char *json) { return fputs(json, out) >= 0; }

static figures metrics_of(const bcj_command *command) {
    return (figures){"--metrics", command->metrics_path, "{\"version\":\"*\",\"ranks\":*,\"nodes\":", write_metrics};
}

static figures report_of(const bcj_command *command) {
    return (figures){"--report", command->report_path,
                     "<!DOCTYPEhtml><htmllang=en><metacharset=utf-8><title>bcjoinrun<", bcj_report_write};
}

bcj_code bcj_figures_check_places(const bcj_command *command, bcj_session *session) {
    bcj_code code = check_place(command, session, metrics_of(command));
    return code == BCJ_SUCCESS ? check_place(command, session, report_of(command)) : code;
}

static bcj_code save(bcj_session *session, figures file, const char *json) {
    if (!file.path) return BCJ_SUCCESS;
    bool is_saved = true;
    if (bcj_session_rank(session) == 0) {
        FILE *stream = own_stream(file.path), *out = stream ? stream : fopen(file.path, "we");
        is_saved = out && file.write(out, json) && !ferror(out);
        if (out && (stream ? fflush : fclose)(out) != 0) is_saved = false;
    }
    return bcj_command_check(session, is_saved, "write", file.path);
}

bcj_code bcj_figures_save(const bcj_command *command, bcj_session *session) {
    if (!command->session.record_metrics) return BCJ_SUCCESS;
    const char *json = "";
    bcj_code code = bcj_session_metrics(session, &json);
    if (code == BCJ_SUCCESS) code = bcj_figures_check_places(command, session); /* now that every input is known */
    if (code == BCJ_SUCCESS) code = save(session, metrics_of(command), json);
    return code == BCJ_SUCCESS ? save(session, report_of(command), json) : code;
}
