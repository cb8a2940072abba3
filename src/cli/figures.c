#include "cli/figures.h"

#include <stdio.h>
#include <string.h>

#include "format/output/path.h"

/* Another file there would keep the folder from being read as a table, replaced or resumed. */
static bool is_in_output(const bcj_command *command, const char *path) {
    const char *output = command->target.path;
    return output && *output && output[strlen(output) - 1] == '/' && strncmp(path, output, strlen(output)) == 0;
}

static const char *use_in_command(const bcj_command *command, const char *path) {
    for (size_t i = 0; i < command->n_arguments; i++) {
        const bcj_argument *argument = &command->arguments[i];
        bool is_input = bcj_argument_is_table(argument) || argument->kind == BCJ_ARGUMENT_SQL_FILE;
        if (is_input && bcj_paths_are_one_file(path, argument->value)) return "an input";
    }
    if (bcj_paths_are_one_file(path, command->target.path)) return "the output";
    return is_in_output(command, path) ? "inside the output" : NULL;
}

static bcj_code check_unused(const bcj_command *command, bcj_session *session, const char *option, const char *path) {
    if (!path) return BCJ_SUCCESS;
    char failure[1024];
    const char *use = bcj_session_rank(session) == 0 ? use_in_command(command, path) : NULL;
    if (use) snprintf(failure, sizeof failure, "%s may not write \"%s\", which is %s", option, path, use);
    return bcj_session_agree(session, use ? failure : NULL);
}

static bcj_code check_both_unused(const bcj_command *command, bcj_session *session) {
    bcj_code code = check_unused(command, session, "--metrics", command->metrics_path);
    return code == BCJ_SUCCESS ? check_unused(command, session, "--report", command->report_path) : code;
}

bcj_code bcj_figures_check_places(const bcj_command *command, bcj_session *session) {
    if (!command->session.record_metrics) return BCJ_SUCCESS;
    bcj_code code = check_both_unused(command, session);
    return code == BCJ_SUCCESS ? bcj_session_check_figures(session, command->metrics_path, command->report_path) : code;
}

bcj_code bcj_figures_save(const bcj_command *command, bcj_session *session) {
    if (!command->session.record_metrics) return BCJ_SUCCESS;
    bcj_code code = check_both_unused(command, session);
    return code == BCJ_SUCCESS ? bcj_session_save_figures(session, command->metrics_path, command->report_path) : code;
}
