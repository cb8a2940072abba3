#include "format/lines/window.h"

#include "base/units.h"
#include "column/text.h"

#define LEAD_BYTES 64

static bcj_status resize(bcj_text_window *window, size_t capacity, bcj_error *err) {
    char *memory =
        bcj_realloc(window->source.budget, window->text ? window->text - LEAD_BYTES : NULL, LEAD_BYTES + capacity);
    if (!memory) return bcj_fail_memory(err);
    memset(memory, '\n', LEAD_BYTES);
    window->text = memory + LEAD_BYTES;
    window->capacity = (uint32_t)capacity;
    return BCJ_OK;
}

bcj_status bcj_text_window_start(bcj_text_window *window, const bcj_text_file *file, uint64_t from, uint64_t to,
                                 bool is_tentative, bcj_error *err) {
    window->is_tentative = is_tentative;
    window->has_ended = false;
    window->at = window->size = 0;
    window->offset = from;
    BCJ_TRY(bcj_text_source_start(&window->source, file, from, to, err));
    return window->capacity == BCJ_WINDOW_BYTES ? BCJ_OK : resize(window, BCJ_WINDOW_BYTES, err);
}

static bcj_status refill(bcj_text_window *window, bcj_error *err) {
    window->size -= window->at;
    memmove(window->text, window->text + window->at, window->size);
    window->offset += window->at;
    window->at = 0;
    size_t wanted = window->capacity - window->size, n;
    BCJ_TRY(bcj_text_source_read(&window->source, window->text + window->size, wanted, &n, err));
    window->size += (uint32_t)n;
    window->has_ended = n < wanted;
    if (!window->has_ended) return BCJ_OK;
    window->text[window->size++] = '\n';
    return bcj_input_check(window->source.file.input, window->source.file.fd, err);
}

bcj_status bcj_text_window_top_up(bcj_text_window *window, bcj_error *err) {
    return window->has_ended || window->size - window->at >= BCJ_WINDOW_BYTES / 2 ? BCJ_OK : refill(window, err);
}

bcj_status bcj_text_window_extend(bcj_text_window *window, bcj_error *err) {
    assert(!window->has_ended);
    if (!window->at && window->capacity == BCJ_MAX_ROW_BYTES) {
        (void)bcj_fail(err, "the row is longer than the limit of %s", bcj_size_text(BCJ_MAX_ROW_BYTES).text);
        return bcj_text_window_blame(window, 0, err);
    }
    if (!window->at) BCJ_TRY(resize(window, BCJ_MIN((size_t)window->capacity * 4, BCJ_MAX_ROW_BYTES), err));
    return refill(window, err);
}

void bcj_text_window_close(bcj_text_window *window) {
    bcj_text_source_close(&window->source);
    if (window->text) bcj_free(window->text - LEAD_BYTES);
    *window = (bcj_text_window){.source.budget = window->source.budget};
}

bcj_status bcj_text_window_blame(const bcj_text_window *window, uint32_t at, bcj_error *err) {
    const bcj_text_file *file = &window->source.file;
    BCJ_TRY(bcj_input_check(file->input, file->fd, err));
    if (!window->is_tentative) return bcj_text_locate(file, window->offset + at, window->source.budget, err);
    err->status = BCJ_MISFIT;
    return bcj_error_prefix(err, "\"%s\": ", file->input->path);
}

bcj_status bcj_text_window_check(const bcj_text_window *window, uint32_t from, bcj_error *err) {
    uint32_t valid_to = from + (uint32_t)bcj_utf8_valid_prefix(window->text + from, window->at - from);
    if (valid_to == window->at) return BCJ_OK;
    bcj_text_fail_encoding(&window->source.file, err);
    return bcj_text_window_blame(window, valid_to, err);
}
