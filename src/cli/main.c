#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/figures.h"
#include "cli/run.h"
#include "cli/signals.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

/* Otherwise the next file opened would take a closed stream's number, and be written to in its place. */
static void occupy_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
}

static int refuse_usage(const char *mistake) {
    bcj_diagnostic diagnostic = {.hint = "bcjoin --help lists the options."};
    snprintf(diagnostic.message, sizeof diagnostic.message, "%s", mistake);
    if (bcj_program_should_report()) bcj_show_error(&diagnostic);
    return EXIT_USAGE;
}

static int introduce(const bcj_command *command) {
    if (!bcj_program_should_report()) return EXIT_DONE;
    if (command->wants_help) fputs(bcj_command_help, stdout);
    else printf("bcjoin %s\n", bcj_version());
    return fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
}

/* As after `| head`, which is no cause for a message. */
static bool has_lost_reader(void) {
    return !bcj_program_is_launched() && strcmp(bcj_last_error()->condition, "BROKEN_PIPE") == 0;
}

static int conclude(bcj_code code) {
    if (code == BCJ_SUCCESS) return EXIT_DONE;
    if (bcj_program_should_report() && !has_lost_reader()) bcj_show_error(bcj_last_error());
    return code == BCJ_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

/* A run that fails saves its figures too, and then its own failure is the one to tell. */
static int run(const bcj_command *command, bcj_session *session, bcj_messages *messages) {
    bcj_code code = bcj_command_run(command, session, messages);
    int status = conclude(code);
    if (code == BCJ_ERROR_PEER_LOST || code == BCJ_ERROR_USAGE) return status;
    bcj_code saved = bcj_figures_save(command, session);
    return code == BCJ_SUCCESS ? conclude(saved) : status;
}

int main(int argc, char **argv) {
    static char error_buffer[BUFSIZ]; /* so that each message is one write, which a launcher does not split */
    occupy_closed_streams();
    setvbuf(stderr, error_buffer, _IOFBF, sizeof error_buffer);

    bcj_command command;
    bcj_messages messages = {0};
    bcj_command_parse(argc, argv, &command);
    bool will_run = !*command.mistake && !command.wants_help && !command.wants_version;
    bcj_session_options options = command.session;
    options.on_warning = bcj_show_warning;
    options.on_progress = bcj_show_progress;
    options.context = &messages;

    /* Even to refuse its options, a job starts: the ranks then wait for the one that says why. Help and the version
     * start none, as the other tasks of a step may never come. */
    bcj_session *session = NULL;
    bcj_code code =
        will_run || *command.mistake ? bcj_program_start(will_run ? &options : NULL, &session) : BCJ_SUCCESS;
    int status;
    if (will_run) status = code == BCJ_SUCCESS ? run(&command, session, &messages) : conclude(code);
    else status = *command.mistake ? refuse_usage(command.mistake) : introduce(&command);

    bcj_signals_watch(NULL);
    bcj_program_finish(session);
    bcj_command_free(&command);
    if (status != EXIT_DONE && !bcj_program_is_launched()) bcj_signals_pass_on(has_lost_reader());
    return status;
}
