/* How the process was started, and MPI's beginning and end. For a program's `main`: a library's caller does its own. */
#ifndef BCJ_EXCHANGE_LAUNCH_H
#define BCJ_EXCHANGE_LAUNCH_H

#include "base/error.h"

typedef struct {
    bool has_launcher;        /* mpirun or srun, even with one rank: standard output is then never the terminal */
    bool is_driver;           /* the one process that prints; set after a failure too */
    const void *communicator; /* points to MPI_COMM_WORLD, or is NULL if this is the only rank */
} bcj_launch;

/* Call it first, before any thread exists: it sets environment variables that make start-up cheap. MPI starts only if
 * there are several ranks. Ranks that MPI does not join into one job are refused with BCJ_USAGE. */
BCJ_NODISCARD bcj_status bcj_launch_begin(bcj_launch *out, bcj_error *err);
/* Whether the environment makes this process rank 0, or says nothing. It needs no MPI. */
bool bcj_launch_is_first(void);
/* Collective, after the last cluster is closed. */
void bcj_launch_end(const bcj_launch *launch);
/* Ends every rank, from any one. For a broken cluster, where only the rank that gave up knows why. */
_Noreturn void bcj_launch_abort(const bcj_launch *launch, int exit_status);

#endif
