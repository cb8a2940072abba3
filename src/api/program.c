/* MPI's beginning and end, for a program that leaves them to the library. They happen once in a process. */
#include "api/session.h"
#include "exchange/launch.h"

static bcj_launch launch;
static bool has_started;

bcj_code bcj_program_start(const bcj_session_options *options, bcj_session **out) {
    bcj_error err;
    *out = NULL;
    has_started = true;
    bcj_status st = bcj_launch_begin(&launch, &err);
    if (st != BCJ_OK) return bcj_session_conclude(NULL, st, &err);
    bcj_session_options launched = options ? *options : (bcj_session_options){0};
    launched.communicator = launch.communicator;
    return bcj_session_start(&launched, true, out);
}

bool bcj_program_is_launched(void) { return launch.has_launcher; }

bool bcj_program_should_report(void) {
    return (has_started ? launch.is_driver : bcj_launch_is_first()) || bcj_last_error()->code == BCJ_ERROR_PEER_LOST;
}

void bcj_program_finish(bcj_session *session) {
    bool is_broken = session && bcj_cluster_is_broken(session->cluster);
    bcj_session_close(session);
    if (is_broken) bcj_launch_abort(&launch, 1);
    bcj_launch_end(&launch);
}
