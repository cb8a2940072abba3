/* Runs command lines with one fault each, all in one MPI job. tests/e2e/test_faults.py asks and judges.
 *
 * A request is a line of the driver's standard input, its words divided by tabs:
 *     KIND NUMBER RANK RANKS-PER-NODE ARGUMENT...
 * The command's own streams go to the files "stdout" and "stderr". The answer is a line of JSON, an item a rank. */
#include <assert.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/run.h"
#include "cli/signals.h"
#include "inject.h"

#define MAX_ARGUMENTS 64
#define MAX_RANKS 8

typedef struct {
    bcj_code code;
    fault_outcome fault;
} result;

static int rank, n_ranks = 1;

static void redirect(int fd, const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(file, fd);
    close(file);
}

static result run(const fault_plan *plan, int argc, char **argv) {
    bcj_command command;
    bcj_messages messages = {0};
    bcj_session *session;
    MPI_Comm world = MPI_COMM_WORLD;
    bcj_command_parse(argc, argv, &command);
    assert(!*command.mistake);
    command.session.communicator = n_ranks > 1 ? &world : NULL;
    command.session.on_warning = bcj_show_warning;
    command.session.context = &messages;

    fault_begin(plan);
    bcj_code code = bcj_session_open(&command.session, &session);
    if (code == BCJ_SUCCESS) code = bcj_command_run(&command, session, &messages);
    if (code != BCJ_SUCCESS && rank == 0) bcj_show_error(bcj_last_error());
    bcj_signals_watch(NULL);
    bcj_session_close(session);
    result outcome = {code, fault_end()};
    bcj_command_free(&command);
    return outcome;
}

static int take_number(char **request) { return (int)strtol(strsep(request, "\t"), NULL, 10); }

static result serve(char *request) {
    fault_plan plan = {0};
    snprintf(plan.kind, sizeof plan.kind, "%s", strsep(&request, "\t"));
    plan.number = take_number(&request);
    if (take_number(&request) != rank) plan.number = 0;
    snprintf(plan.host, sizeof plan.host, "node%d", rank / take_number(&request));
    char *argv[MAX_ARGUMENTS + 1] = {"bcjoin"};
    int argc = 1;
    while (request && argc < MAX_ARGUMENTS) argv[argc++] = strsep(&request, "\t\n");
    return run(&plan, argc - 1, argv); /* the line's end makes an empty last word */
}

static void answer(int fd, const result *all) {
    for (const result *one = all; one < all + n_ranks; one++) {
        const fault_outcome *fault = &one->fault;
        dprintf(fd,
                "%c{\"code\": %d, \"spoiled\": \"%s\", \"calls\": %ld, \"leaks\": {\"blocks\": %ld, \"mapped\": %ld, "
                "\"budget\": %ld, \"descriptors\": %ld, \"threads\": %ld}}%s",
                one == all ? '[' : ',', one->code, fault->spoiled, fault->n_calls, fault->leaked_blocks,
                fault->leaked_mapped_bytes, fault->leaked_budget_bytes, fault->leaked_descriptors,
                fault->leaked_threads, one == all + n_ranks - 1 ? "]\n" : "");
    }
}

/* MPI's own waiting spins, and would take the cores from the rank that has work. */
static void wait_for(MPI_Request *request) {
    for (int is_done = 0; MPI_Test(request, &is_done, MPI_STATUS_IGNORE), !is_done;) usleep(200);
}

static bool next_request(char *line, int size) {
    MPI_Request sending;
    if (rank != 0 || !fgets(line, size, stdin)) *line = '\0';
    if (n_ranks == 1) return *line;
    MPI_Ibcast(line, size, MPI_CHAR, 0, MPI_COMM_WORLD, &sending);
    wait_for(&sending);
    return *line;
}

static void gather(result mine, result *all) {
    MPI_Request gathering;
    all[0] = mine;
    if (n_ranks == 1) return;
    MPI_Igather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, 0, MPI_COMM_WORLD, &gathering);
    wait_for(&gathering);
}

int main(void) {
    bcj_session *job;
    if (bcj_program_start(NULL, &job) != BCJ_SUCCESS) return 1;
    rank = (int)bcj_session_rank(job), n_ranks = (int)bcj_session_n_ranks(job);
    bcj_session_close(job); /* its thread for signs of life would be in MPI at the same time as the other sessions */
    assert(n_ranks <= MAX_RANKS);
    int own_stdout = dup(STDOUT_FILENO), own_stderr = dup(STDERR_FILENO);
    for (char request[2048]; next_request(request, sizeof request);) {
        if (rank == 0) redirect(STDOUT_FILENO, "stdout"), redirect(STDERR_FILENO, "stderr");
        result all[MAX_RANKS];
        gather(serve(request), all);
        if (rank == 0) answer(own_stdout, all);
    }
    dup2(own_stderr, STDERR_FILENO);
    bcj_program_finish(NULL);
    return 0;
}
