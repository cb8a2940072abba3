#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

uint8_t *bcj_buffer_grow(bcj_buffer *buffer, size_t more) {
    size_t needed = buffer->size + more + 1;
    size_t capacity = BCJ_MAX(needed, BCJ_MAX(buffer->capacity + buffer->capacity / 2, (size_t)256));
    uint8_t *data = buffer->failed || more > SIZE_MAX / 4 ? NULL : bcj_alloc(buffer->budget, capacity);
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    if (buffer->size) memcpy(data, buffer->data, buffer->size);
    bcj_free(buffer->data);
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void bcj_buffer_add_sized(bcj_buffer *buffer, const void *data, size_t size) {
    bcj_buffer_add_u64(buffer, size);
    bcj_buffer_add(buffer, data, size);
    bcj_buffer_add_byte(buffer, 0);
}

void bcj_buffer_vprintf(bcj_buffer *buffer, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    char *at = bcj_buffer_extend(buffer, size); /* the padding takes the NUL */
    if (at) vsnprintf(at, size + 1, format, again);
    va_end(again);
}

void bcj_buffer_printf(bcj_buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    bcj_buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *bcj_buffer_text(bcj_buffer *buffer) {
    if (buffer->failed || !buffer->data) return "";
    buffer->data[buffer->size] = '\0';
    return (const char *)buffer->data;
}

void bcj_buffer_free(bcj_buffer *buffer) {
    bcj_free(buffer->data);
    *buffer = (bcj_buffer){.budget = buffer->budget};
}

const void *bcj_cursor_take(bcj_cursor *cursor, size_t size) {
    if (size > cursor->left) cursor->failed = true;
    if (cursor->failed) return NULL;
    const uint8_t *at = cursor->at;
    if (size) cursor->at += size;
    cursor->left -= size;
    return at;
}

void bcj_cursor_read(bcj_cursor *cursor, void *out, size_t size) {
    const void *at = bcj_cursor_take(cursor, size);
    if (at) memcpy(out, at, size);
    else memset(out, 0, size);
}

uint64_t bcj_cursor_u64(bcj_cursor *cursor) {
    uint64_t value;
    bcj_cursor_read(cursor, &value, sizeof value);
    return value;
}

bcj_bytes bcj_cursor_sized(bcj_cursor *cursor) {
    uint64_t size = bcj_cursor_u64(cursor);
    const uint8_t *at = bcj_cursor_take(cursor, size);
    return bcj_cursor_take(cursor, 1) ? (bcj_bytes){at, size} : (bcj_bytes){(const uint8_t *)"", 0};
}
