#include "cli/display.h"

#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <utf8proc.h>

typedef struct {
    char shown[12];
    size_t size, width; /* of the source, and on the screen */
} glyph;

/* Besides controls, the marks that reorder a line or break it. */
static bool is_unsafe(utf8proc_int32_t code) {
    return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static glyph next_glyph(const char *text, size_t size) {
    utf8proc_int32_t code;
    utf8proc_ssize_t n = utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)size, &code);
    glyph next = {.size = n > 0 ? (size_t)n : 1};
    if (n > 0 && !is_unsafe(code)) {
        memcpy(next.shown, text, next.size);
        next.width = (size_t)utf8proc_charwidth(code);
        return next;
    }
    if (*text == '\n' || *text == '\r' || *text == '\t')
        snprintf(next.shown, sizeof next.shown, "\\%c", *text == '\n' ? 'n' : *text == '\r' ? 'r' : 't');
    else if (n > 1) snprintf(next.shown, sizeof next.shown, "\\u%04x", (unsigned)code);
    else snprintf(next.shown, sizeof next.shown, "\\x%02x", (unsigned char)*text);
    next.width = strlen(next.shown);
    return next;
}

/* As many glyphs as fit. */
static size_t print_prefix(FILE *out, const char *text, size_t size, size_t max_width, bool *is_whole) {
    size_t width = 0, at = 0;
    while (at < size) {
        glyph next = next_glyph(text + at, size - at);
        if (next.width > max_width - width) break;
        if (out) fputs(next.shown, out);
        width += next.width;
        at += next.size;
    }
    *is_whole = at == size;
    return width;
}

size_t bcj_display_text(FILE *out, const char *text, size_t size, size_t max_width) {
    bool fits, unused;
    print_prefix(NULL, text, size, max_width, &fits);
    size_t width = print_prefix(out, text, size, fits ? max_width : max_width - 1, &unused);
    if (out && !fits) fputs("…", out);
    return width + !fits;
}

size_t bcj_display_width(FILE *stream) {
    struct winsize window;
    return ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : SIZE_MAX;
}
