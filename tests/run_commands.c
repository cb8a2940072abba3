/* Runs many command lines in one MPI job, each in a session of its own, since a launch costs more than a small case.
 *
 * usage: run-commands FOLDER FIRST
 * FOLDER/N.args holds arguments that each end in a NUL. The driver leaves N.out, N.err and lastly N.status. */
#include <assert.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/run.h"
#include "cli/signals.h"

#define MAX_ARGUMENTS 256

static FILE *open_file(const char *folder, long number, const char *suffix, const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%ld.%s", folder, number, suffix);
    return fopen(path, mode);
}

static void redirect(int fd, FILE *file) {
    assert(file);
    dup2(fileno(file), fd);
    fclose(file);
}

static int run_command(FILE *arguments, bool is_driver) {
    char *argv[MAX_ARGUMENTS + 1] = {"bcjoin"};
    int argc = 1;
    while (argc < MAX_ARGUMENTS && getdelim(&argv[argc], &(size_t){0}, '\0', arguments) > 0) argc++;

    bcj_command command;
    bcj_messages messages = {0};
    bcj_session *session;
    MPI_Comm world = MPI_COMM_WORLD;
    bcj_command_parse(argc, argv, &command);
    assert(!*command.mistake);
    command.session.communicator = &world;
    command.session.on_warning = bcj_show_warning;
    command.session.context = &messages;
    bcj_code code = bcj_session_open(&command.session, &session);
    if (code == BCJ_SUCCESS) code = bcj_command_run(&command, session, &messages);
    if (code != BCJ_SUCCESS && is_driver) bcj_show_error(bcj_last_error());

    bcj_signals_watch(NULL);
    bcj_session_close(session);
    bcj_command_free(&command);
    for (int i = 1; i <= argc; i++) free(argv[i]);
    return code == BCJ_SUCCESS ? 0 : code == BCJ_ERROR_USAGE ? 2 : 1;
}

int main(int argc, char **argv) {
    bcj_session *job;
    if (argc != 3 || bcj_program_start(NULL, &job) != BCJ_SUCCESS) return 1;
    const char *folder = argv[1];
    bool is_driver = bcj_session_rank(job) == 0;
    bcj_session_close(job); /* its thread for signs of life would be in MPI at the same time as the other sessions */
    int own_stderr = dup(STDERR_FILENO);
    FILE *arguments;
    for (long n = strtol(argv[2], NULL, 10); (arguments = open_file(folder, n, "args", "r")); n++) {
        if (is_driver) redirect(STDOUT_FILENO, open_file(folder, n, "out", "w"));
        if (is_driver) redirect(STDERR_FILENO, open_file(folder, n, "err", "w"));
        int status = run_command(arguments, is_driver);
        fclose(arguments);
        FILE *status_file = is_driver ? open_file(folder, n, "status", "w") : NULL;
        if (!status_file) continue;
        fprintf(status_file, "%d\n", status);
        fclose(status_file);
    }
    dup2(own_stderr, STDERR_FILENO);
    bcj_program_finish(NULL);
    return 0;
}
