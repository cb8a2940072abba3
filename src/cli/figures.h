/* The files of --metrics and --report. Both calls are collective, and do nothing if neither is wanted. */
#ifndef BCJ_CLI_FIGURES_H
#define BCJ_CLI_FIGURES_H

#include "cli/options.h"

/* Before the run, so that a long job does not end in a refusal that could have been foreseen. */
bcj_code bcj_figures_check_places(const bcj_command *command, bcj_session *session);
bcj_code bcj_figures_save(const bcj_command *command, bcj_session *session);

#endif
