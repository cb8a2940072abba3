/* A failure is a returned status and a message, written once where the cause is known. */
#ifndef BCJ_BASE_ERROR_H
#define BCJ_BASE_ERROR_H

#include "base/macros.h"

typedef enum {
    BCJ_OK = 0,
    BCJ_FAILED,    /* the query, its data or its output */
    BCJ_NO_MEMORY, /* the budget or the system refused an allocation */
    BCJ_USAGE,     /* a wrong option or call */
    BCJ_MISFIT,    /* a guess about a CSV table proved wrong: confirm the table and bind again */
    BCJ_CANCELLED, /* stopped because something else failed; any other status outranks it */
} bcj_status;

/* A stretch of the statement's text. A length of 0 means no place. */
typedef struct {
    uint32_t offset, length;
} bcj_span;

/* Holds no pointers, so it can be sent to other ranks. */
typedef struct {
    bcj_status status;
    bcj_span span;
    char message[1024]; /* one line that states the cause */
    char hint[512];     /* what to do about it, or empty */
    char condition[96]; /* Spark's name for this kind of error, such as DIVIDE_BY_ZERO, or empty */
} bcj_error;

#define BCJ_TRY(call)                                                                                                  \
    do {                                                                                                               \
        bcj_status tried_ = (call);                                                                                    \
        if (BCJ_UNLIKELY(tried_ != BCJ_OK)) return tried_;                                                             \
    } while (0)

/* Replaces the whole of *err. A non-zero `error_number` appends ": " and its text. */
void bcj_error_set(bcj_error *err, bcj_status status, bcj_span span, int error_number, const char *format, ...)
    BCJ_PRINTF(5, 6) __attribute__((cold));

/* Each sets *err and yields its status. They are macros so that compilers and linters see that it is not BCJ_OK. */
#define bcj_fail_as(err, status, ...) (bcj_error_set(err, status, (bcj_span){0, 0}, 0, __VA_ARGS__), (status))
#define bcj_fail(err, ...) bcj_fail_as(err, BCJ_FAILED, __VA_ARGS__)
#define bcj_fail_at(err, span, ...) (bcj_error_set(err, BCJ_FAILED, span, 0, __VA_ARGS__), BCJ_FAILED)
#define bcj_fail_errno(err, number, ...)                                                                               \
    (bcj_error_set(err, BCJ_FAILED, (bcj_span){0, 0}, number, __VA_ARGS__), BCJ_FAILED)
#define bcj_fail_memory(err) (bcj_error_set_memory(err), BCJ_NO_MEMORY)
void bcj_error_set_memory(bcj_error *err) __attribute__((cold));

/* Add advice, or put context such as a file's name before the message. Both return err->status. */
bcj_status bcj_error_hint(bcj_error *err, const char *format, ...) BCJ_PRINTF(2, 3);
bcj_status bcj_error_prefix(bcj_error *err, const char *format, ...) BCJ_PRINTF(2, 3);

/* Names the condition of an error that is set. Returns err->status. */
bcj_status bcj_error_condition(bcj_error *err, const char *condition);

/* Where warnings go. Every rank may warn alike: only the driver's receiver passes them on. */
typedef struct {
    void (*receive)(void *context, const char *text);
    void *context;
} bcj_warnings;

void bcj_warn(const bcj_warnings *warnings, const char *format, ...) BCJ_PRINTF(2, 3);

#endif
