#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define GRACE_SECONDS 4 /* for a process that is stuck, such as on a pipe that nobody reads */

static _Atomic(bcj_session *) watched;
static atomic_int stop_signal;

static void die_of(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void on_grace_over(int number) {
    (void)number;
    die_of(stop_signal);
}

static void on_stop(int number) {
    bcj_session *session = watched;
    if (!session) {
        die_of(number);
        return;
    }
    if (atomic_exchange(&stop_signal, number)) return;
    signal(SIGALRM, on_grace_over);
    alarm(GRACE_SECONDS);
    bcj_session_interrupt(session);
}

/* A signal that was ignored, as under nohup, stays so. */
static void handle(int number, void (*handler)(int)) {
    struct sigaction before;
    if (sigaction(number, NULL, &before) != 0 || before.sa_handler == SIG_IGN) return;
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

void bcj_signals_watch(bcj_session *session) {
    watched = session;
    if (!session) return;
    handle(SIGINT, on_stop);
    handle(SIGTERM, on_stop);
    handle(SIGHUP, on_stop);
    signal(SIGPIPE, SIG_IGN); /* the write fails instead */
    signal(SIGXFSZ, SIG_IGN);
}

void bcj_signals_pass_on(bool has_lost_reader) {
    if (stop_signal) die_of(stop_signal);
    if (has_lost_reader) die_of(SIGPIPE);
}
