/* Everything that goes to standard error: progress, warnings and errors. */
#ifndef BCJ_CLI_MESSAGES_H
#define BCJ_CLI_MESSAGES_H

#include <bcjoin/bcjoin.h>

/* The context of the two callbacks. Start it zeroed. */
typedef struct {
    bool is_bar_shown;
    bool rows_go_to_terminal; /* a bar would be drawn through them */
    double next_line_seconds;
    char phase[64];
    double phase_start_seconds, phase_start_fraction;
} bcj_messages;

void bcj_show_progress(void *messages, const bcj_progress_report *progress);
void bcj_show_warning(void *messages, const char *text);
void bcj_show_error(const bcj_diagnostic *diagnostic);

#endif
