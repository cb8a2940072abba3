/* Growable bytes, and a checked cursor to read them back. Both remember a failure, so a run of calls needs one test. */
#ifndef BCJ_BASE_BUFFER_H
#define BCJ_BASE_BUFFER_H

#include <stdarg.h>

#include "base/error.h"
#include "base/memory.h"

/* Start one as `(bcj_buffer){.budget = budget}`. `data` comes from bcj_alloc, with its alignment and padding. */
typedef struct {
    bcj_budget *budget;
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} bcj_buffer;

uint8_t *bcj_buffer_grow(bcj_buffer *buffer, size_t more);

/* Room for `more` bytes after `size`, which the caller then advances. NULL on failure. */
BCJ_INLINE uint8_t *bcj_buffer_reserve(bcj_buffer *buffer, size_t more) {
    if (BCJ_UNLIKELY(more >= buffer->capacity - buffer->size)) return bcj_buffer_grow(buffer, more);
    return buffer->data + buffer->size;
}

/* As bcj_buffer_reserve, and advances. */
BCJ_INLINE void *bcj_buffer_extend(bcj_buffer *buffer, size_t more) {
    uint8_t *at = bcj_buffer_reserve(buffer, more);
    if (at) buffer->size += more;
    return at;
}

BCJ_INLINE void bcj_buffer_add(bcj_buffer *buffer, const void *data, size_t size) {
    void *at = bcj_buffer_extend(buffer, size);
    if (at && size) memcpy(at, data, size);
}

BCJ_INLINE void bcj_buffer_add_byte(bcj_buffer *buffer, uint8_t byte) { bcj_buffer_add(buffer, &byte, 1); }
BCJ_INLINE void bcj_buffer_add_u64(bcj_buffer *buffer, uint64_t value) { bcj_buffer_add(buffer, &value, 8); }
BCJ_INLINE void bcj_buffer_add_text(bcj_buffer *buffer, const char *text) {
    bcj_buffer_add(buffer, text, strlen(text));
}
BCJ_INLINE bcj_bytes bcj_buffer_bytes(const bcj_buffer *buffer) { return (bcj_bytes){buffer->data, buffer->size}; }

/* Adds the size, the bytes and a NUL, for bcj_cursor_sized. */
void bcj_buffer_add_sized(bcj_buffer *buffer, const void *data, size_t size);
void bcj_buffer_printf(bcj_buffer *buffer, const char *format, ...) BCJ_PRINTF(2, 3);
void bcj_buffer_vprintf(bcj_buffer *buffer, const char *format, va_list args) BCJ_PRINTF(2, 0);
/* The contents with a NUL after them; "" after a failure. */
const char *bcj_buffer_text(bcj_buffer *buffer);
BCJ_NODISCARD BCJ_INLINE bcj_status bcj_buffer_check(const bcj_buffer *buffer, bcj_error *err) {
    return buffer->failed ? bcj_fail_memory(err) : BCJ_OK;
}
/* Leaves the buffer empty and usable. */
void bcj_buffer_free(bcj_buffer *buffer);

typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} bcj_cursor;

BCJ_INLINE bcj_cursor bcj_cursor_over(bcj_bytes bytes) { return (bcj_cursor){bytes.data, bytes.size, false}; }
/* Past the end these set `failed` and give NULL, zeros or an empty string. */
const void *bcj_cursor_take(bcj_cursor *cursor, size_t size);
void bcj_cursor_read(bcj_cursor *cursor, void *out, size_t size);
uint64_t bcj_cursor_u64(bcj_cursor *cursor);
bcj_bytes bcj_cursor_sized(bcj_cursor *cursor);

#endif
