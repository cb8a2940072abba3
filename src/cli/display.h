/* Users' text on a terminal. */
#ifndef BCJ_CLI_DISPLAY_H
#define BCJ_CLI_DISPLAY_H

#include <stdint.h>
#include <stdio.h>

/* Prints `text` with control characters and bad UTF-8 escaped, cut to `max_width` columns with an ellipsis, and returns
 * its width. With a NULL `out`, only measures. */
size_t bcj_display_text(FILE *out, const char *text, size_t size, size_t max_width);
/* SIZE_MAX if `stream` is no terminal. */
size_t bcj_display_width(FILE *stream);

#endif
