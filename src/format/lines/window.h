/* A stretch of a file's text, passing through a window that stays in the processor's cache. */
#ifndef BCJ_FORMAT_LINES_WINDOW_H
#define BCJ_FORMAT_LINES_WINDOW_H

#include "format/lines/source.h"

#define BCJ_WINDOW_BYTES (120 * BCJ_KIB)

/* Start one as `(bcj_text_window){.source.budget = budget}`. */
typedef struct {
    bcj_text_source source;
    bool is_tentative; /* the stretch rests on guesses, so what looks malformed is BCJ_MISFIT */
    bool has_ended;    /* the window holds the last of the stretch, and one more line feed */
    char *text;        /* may be read 64 bytes before its start and past its size */
    uint32_t at, size, capacity;
    uint64_t offset; /* of text[0] in the file */
} bcj_text_window;

BCJ_NODISCARD bcj_status bcj_text_window_start(bcj_text_window *window, const bcj_text_file *file, uint64_t from,
                                               uint64_t to, bool is_tentative, bcj_error *err);
/* Drops the text before `at`, and reads on if little is left. */
BCJ_NODISCARD bcj_status bcj_text_window_top_up(bcj_text_window *window, bcj_error *err);
/* For when the text from `at` on holds no whole row: reads on, in a larger window if need be. */
BCJ_NODISCARD bcj_status bcj_text_window_extend(bcj_text_window *window, bcj_error *err);
void bcj_text_window_close(bcj_text_window *window);

BCJ_INLINE bool bcj_text_window_is_done(const bcj_text_window *window) {
    return window->has_ended && window->at == window->size;
}
BCJ_INLINE uint64_t bcj_text_window_position(const bcj_text_window *window) { return window->offset + window->at; }

/* Completes an error about the text at `at`: its place, or BCJ_MISFIT. Returns err->status. */
bcj_status bcj_text_window_blame(const bcj_text_window *window, uint32_t at, bcj_error *err);
/* Fails unless the text from `from` up to `at` is UTF-8. */
BCJ_NODISCARD bcj_status bcj_text_window_check(const bcj_text_window *window, uint32_t from, bcj_error *err);

#endif
