#include "column/nested.h"

void bcj_nested_add(bcj_buffer *out, bcj_layout layout, bcj_value item) {
    uint32_t size = BCJ_NESTED_NULL;
    if (!item.is_null) size = (uint32_t)(layout == BCJ_LAYOUT_BYTES ? item.string.size : bcj_layout_width(layout));
    bcj_buffer_add(out, &size, sizeof size);
    if (item.is_null) return;
    _Alignas(bcj_int128) uint8_t stored[sizeof(bcj_int128)];
    bcj_value_store(layout, item, stored, 0);
    bcj_buffer_add(out, layout == BCJ_LAYOUT_BYTES ? (const void *)item.string.data : stored, size);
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

bool bcj_nested_next(bcj_string *items, bcj_layout layout, bcj_value *out) {
    if (items->size < sizeof(uint32_t)) return false;
    uint32_t size = bcj_load32(items->data);
    bcj_string item = {items->data + sizeof size, size == BCJ_NESTED_NULL ? 0 : size};
    if (item.size > items->size - sizeof size) return false;
    *items = (bcj_string){item.data + item.size, items->size - sizeof size - item.size};
    if (size == BCJ_NESTED_NULL) *out = (bcj_value){.is_null = true};
    else if (layout == BCJ_LAYOUT_BYTES) *out = (bcj_value){.string = item};
    else {
        _Alignas(bcj_int128) uint8_t stored[sizeof(bcj_int128)] = {0};
        memcpy(stored, item.data, BCJ_MIN(item.size, sizeof stored));
        *out = bcj_vector_value(&(bcj_vector){.layout = layout, .values = stored}, 0);
    }
    return true;
}
