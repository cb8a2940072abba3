/* Users' text on a terminal, and numbers as people read them. */
#ifndef BCJ_CLI_DISPLAY_H
#define BCJ_CLI_DISPLAY_H

#include <stdint.h>
#include <stdio.h>

/* Prints `text` with control characters and bad UTF-8 escaped, cut to `max_width` columns with an ellipsis, and returns
 * its width. With a NULL `out`, only measures. */
size_t bcj_display_text(FILE *out, const char *text, size_t size, size_t max_width);
/* SIZE_MAX if `stream` is no terminal. */
size_t bcj_display_width(FILE *stream);

typedef struct {
    char text[32];
} bcj_figure;

/* "1,234,567", "7.4 MiB", "12 ms" and "35%", to be used within one expression. */
bcj_figure bcj_figure_count(double n);
bcj_figure bcj_figure_bytes(double size_bytes);
bcj_figure bcj_figure_seconds(double seconds);
bcj_figure bcj_figure_percent(double part, double whole);

#endif
