#include "column/nested.h"

void bcj_nested_add(bcj_buffer *out, bcj_layout layout, bcj_value item) {
    _Alignas(bcj_int128) uint8_t stored[sizeof(bcj_int128)] = {0};
    bcj_value_store(layout, item, stored, 0);
    if (item.is_null) bcj_buffer_add(out, &(uint32_t){BCJ_NESTED_NULL}, sizeof(uint32_t));
    else bcj_nested_add_stored(out, layout, stored, 0);
}

size_t bcj_nested_begin(bcj_buffer *out) {
    bcj_buffer_add(out, &(uint32_t){0}, sizeof(uint32_t));
    return out->size;
}

void bcj_nested_end(bcj_buffer *out, size_t mark) {
    if (out->size - mark >= BCJ_NESTED_NULL) out->failed = true;
    uint32_t size = (uint32_t)(out->size - mark);
    if (!out->failed) memcpy(out->data + mark - sizeof size, &size, sizeof size);
}
