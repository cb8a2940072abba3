#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>

/* A message may quote a user's value, whose control characters must not reach a terminal or split the line. */
static void blank_controls(char *text) {
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f) *text = ' ';
}

static void append(char *text, size_t capacity, const char *more) {
    size_t used = strlen(text), n = strnlen(more, capacity - 1 - used);
    memcpy(text + used, more, n);
    text[used + n] = '\0';
}

void bcj_error_set(bcj_error *err, bcj_status status, bcj_span span, int error_number, const char *format, ...) {
    bcj_error fresh = {.status = status, .span = span}; /* the arguments may point into *err */
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    if (error_number) {
        char reason[128];
        append(fresh.message, sizeof fresh.message, ": ");
        append(fresh.message, sizeof fresh.message, strerror_r(error_number, reason, sizeof reason));
    }
    if (error_number == EPIPE) bcj_error_condition(&fresh, "BROKEN_PIPE");
    if (error_number == EMFILE)
        bcj_error_hint(&fresh, "Raise the limit on open files (ulimit -n), or run fewer --threads.");
    blank_controls(fresh.message);
    *err = fresh;
}

void bcj_error_set_memory(bcj_error *err) {
    bcj_error_set(err, BCJ_NO_MEMORY, (bcj_span){0, 0}, 0, "out of memory");
    struct rlimit addresses;
    bool is_limited = getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY;
    bcj_error_hint(err, is_limited ? "Raise the limit on address space (ulimit -v), or run fewer --threads."
                                   : "Raise --memory-limit, or run fewer --threads.");
}

bcj_status bcj_error_hint(bcj_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->hint, sizeof err->hint, format, args);
    va_end(args);
    blank_controls(err->hint);
    return err->status;
}

bcj_status bcj_error_condition(bcj_error *err, const char *condition) {
    snprintf(err->condition, sizeof err->condition, "%s", condition);
    return err->status;
}

bcj_status bcj_error_prefix(bcj_error *err, const char *format, ...) {
    char whole[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(whole, sizeof whole, format, args);
    va_end(args);
    append(whole, sizeof whole, err->message);
    blank_controls(whole);
    memcpy(err->message, whole, sizeof whole);
    return err->status;
}

void bcj_warn(const bcj_warnings *warnings, const char *format, ...) {
    if (!warnings->receive) return;
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    blank_controls(text);
    warnings->receive(warnings->context, text);
}
