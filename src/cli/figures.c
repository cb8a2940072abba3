#include "cli/figures.h"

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

static const char *other_use(const bcj_command *command, const bcj_session *session, const char *path) {
    if (bcj_session_has_read(session, path)) return "an input"; /* perhaps of another node alone */
    if (bcj_session_rank(session) != 0) return NULL;
    for (size_t i = 0; i < command->n_arguments; i++) {
        const bcj_argument *argument = &command->arguments[i];
        bool is_input = bcj_argument_is_table(argument) || argument->kind == BCJ_ARGUMENT_SQL_FILE;
        if (is_input && is_same_file(path, argument->value)) return "an input";
    }
    if (is_same_file(path, command->target.path)) return "the output";
    if (is_in_output(command, path)) return "inside the output";
    return is_same_file(command->metrics_path, command->report_path) ? "the other's file" : NULL;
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

static bcj_code check_place(const bcj_command *command, bcj_session *session, const char *option, const char *path) {
    if (!path) return BCJ_SUCCESS;
    bool is_driver = bcj_session_rank(session) == 0;
    const char *use = other_use(command, session, path);
    if (!use) return bcj_command_check(session, !is_driver || is_writable(path), "write", path);
    char failure[1024];
    snprintf(failure, sizeof failure, "%s may not write \"%s\", which is %s", option, path, use);
    return bcj_session_agree(session, failure);
}

bcj_code bcj_figures_check_places(const bcj_command *command, bcj_session *session) {
    bcj_code code = check_place(command, session, "--metrics", command->metrics_path);
    return code == BCJ_SUCCESS ? check_place(command, session, "--report", command->report_path) : code;
}

static bool write_metrics(FILE *out, const char *json) { return fputs(json, out) >= 0; }

static bcj_code save(bcj_session *session, const char *path, bool (*write)(FILE *, const char *), const char *json) {
    if (!path) return BCJ_SUCCESS;
    bool is_saved = true;
    if (bcj_session_rank(session) == 0) {
        FILE *out = fopen(path, "w");
        is_saved = out && write(out, json) && !ferror(out);
        if (out && fclose(out) != 0) is_saved = false;
    }
    return bcj_command_check(session, is_saved, "write", path);
}

bcj_code bcj_figures_save(const bcj_command *command, bcj_session *session) {
    if (!command->session.record_metrics) return BCJ_SUCCESS;
    const char *json = "";
    bcj_code code = bcj_session_metrics(session, &json);
    if (code == BCJ_SUCCESS) code = bcj_figures_check_places(command, session); /* now that every input is known */
    if (code == BCJ_SUCCESS) code = save(session, command->metrics_path, write_metrics, json);
    return code == BCJ_SUCCESS ? save(session, command->report_path, bcj_report_write, json) : code;
}
