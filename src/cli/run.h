/* Carries out a command in an open session. */
#ifndef BCJ_CLI_RUN_H
#define BCJ_CLI_RUN_H

#include "cli/messages.h"
#include "cli/options.h"

/* Collective. */
bcj_code bcj_command_run(const bcj_command *command, bcj_session *session, bcj_messages *messages);

/* Collective. Fails on every rank, with errno's text, unless `is_done` holds on all of them. */
bcj_code bcj_command_check(bcj_session *session, bool is_done, const char *verb, const char *path);

#endif
