/* Carries out a command in an open session. */
#ifndef BCJ_CLI_RUN_H
#define BCJ_CLI_RUN_H

#include "cli/messages.h"
#include "cli/options.h"

/* Collective. */
bcj_code bcj_command_run(const bcj_command *command, bcj_session *session, bcj_messages *messages);

#endif
