/* Signals become failures of the running query, so that staged output is cleaned up on the usual path. */
#ifndef BCJ_CLI_SIGNALS_H
#define BCJ_CLI_SIGNALS_H

#include <bcjoin/bcjoin.h>

/* Until it is called again with NULL, SIGINT, SIGTERM and SIGHUP interrupt `session`. */
void bcj_signals_watch(bcj_session *session);
/* If a signal came, ends the process by it, which is how a shell knows to stop a loop; or else by SIGPIPE if
 * the output `has_lost_reader`. */
void bcj_signals_pass_on(bool has_lost_reader);

#endif
