/* A list, struct or map travels as one string, so that joins, shuffles and sorts need not know about nesting.
 *
 * The string is a run of items: a list's elements, a struct's fields in order, or a map's keys and values in turn.
 * An item is a 32-bit size (BCJ_NESTED_NULL for NULL) and that many bytes: a fixed-width value in its layout, a
 * string's bytes, or the items of an inner value. Nothing is aligned. */
#ifndef BCJ_COLUMN_NESTED_H
#define BCJ_COLUMN_NESTED_H

#include "column/vector.h"

#define BCJ_NESTED_NULL UINT32_MAX

void bcj_nested_add(bcj_buffer *out, bcj_layout layout, bcj_value item);

/* An item that is not NULL, from `values` of that layout. */
BCJ_INLINE void bcj_nested_add_stored(bcj_buffer *out, bcj_layout layout, const void *values, size_t row) {
    size_t width = bcj_layout_width(layout);
    bcj_string item = layout == BCJ_LAYOUT_BYTES ? ((const bcj_string *)values)[row]
                                                 : (bcj_string){(const char *)values + row * width, width};
    uint8_t *at = bcj_buffer_extend(out, sizeof(uint32_t) + item.size);
    if (!at) return;
    memcpy(at, &(uint32_t){(uint32_t)item.size}, sizeof(uint32_t));
    if (layout == BCJ_LAYOUT_BYTES) memcpy(at + sizeof(uint32_t), item.data, item.size);
    else memcpy(at + sizeof(uint32_t), item.data, sizeof(bcj_int128)); /* both sides are padded */
}

/* Items need not be decoded to be moved: read and added as BCJ_LAYOUT_BYTES, one of any type is just its bytes. Such
 * a value is called a raw item. */
BCJ_INLINE void bcj_nested_add_raw(bcj_buffer *out, bcj_value item) {
    size_t size = item.is_null ? 0 : item.string.size;
    uint8_t *at = bcj_buffer_extend(out, sizeof(uint32_t) + size);
    if (!at) return;
    memcpy(at, &(uint32_t){item.is_null ? BCJ_NESTED_NULL : (uint32_t)size}, sizeof(uint32_t));
    if (size) bcj_string_copy(at + sizeof(uint32_t), item.string);
}

/* Opens an inner value; its items follow, and bcj_nested_end takes the returned mark. */
size_t bcj_nested_begin(bcj_buffer *out);
void bcj_nested_end(bcj_buffer *out, size_t mark);

/* The value of a raw item. */
BCJ_INLINE bcj_value bcj_nested_decode(bcj_layout layout, bcj_value item) {
    if (item.is_null || layout == BCJ_LAYOUT_BYTES) return item;
    union {
        int32_t i32;
        int64_t i64;
        bcj_int128 i128;
        float f32;
        double f64;
    } stored;
    memcpy(&stored, item.string.data, sizeof stored); /* strings may be read past their end */
    return bcj_vector_value(&(bcj_vector){.layout = layout, .values = &stored}, 0);
}

/* Takes the first item off `items`. False when there is none. */
BCJ_INLINE bool bcj_nested_next(bcj_string *items, bcj_layout layout, bcj_value *out) {
    if (items->size < sizeof(uint32_t)) return false;
    uint32_t size = bcj_load32(items->data);
    bcj_string item = {items->data + sizeof size, size == BCJ_NESTED_NULL ? 0 : size};
    if (item.size > items->size - sizeof size) return false;
    *items = (bcj_string){item.data + item.size, items->size - sizeof size - item.size};
    *out =
        size == BCJ_NESTED_NULL ? (bcj_value){.is_null = true} : bcj_nested_decode(layout, (bcj_value){.string = item});
    return true;
}

BCJ_INLINE bool bcj_nested_next_raw(bcj_string *items, bcj_value *out) {
    return bcj_nested_next(items, BCJ_LAYOUT_BYTES, out);
}

/* The items after the first n, of which there may be none. */
BCJ_INLINE bcj_string bcj_nested_skip(bcj_string items, size_t n) {
    size_t at = 0;
    for (; n && at < items.size; n--) {
        uint32_t size = bcj_load32(items.data + at);
        at += sizeof size + (size == BCJ_NESTED_NULL ? 0 : size);
    }
    at = BCJ_MIN(at, items.size);
    return (bcj_string){items.data + at, items.size - at};
}

/* Moves the first item of `items` to values[entry], and returns whether it is NULL. A width of 0 stands for strings. */
BCJ_INLINE bool bcj_nested_take(bcj_string *items, size_t width, void *values, size_t entry) {
    bool is_there = items->size >= sizeof(uint32_t);
    uint32_t size = is_there ? bcj_load32(items->data) : BCJ_NESTED_NULL;
    bool is_null = size == BCJ_NESTED_NULL;
    const char *item = items->data + (is_there ? sizeof(uint32_t) : 0);
    if (BCJ_UNLIKELY(is_null)) {
        if (width) memset((char *)values + entry * width, 0, width);
        else ((bcj_string *)values)[entry] = (bcj_string){item, 0};
        size = 0;
    } else if (width) {
        memcpy((char *)values + entry * width, item, width);
        size = (uint32_t)width;
    } else {
        ((bcj_string *)values)[entry] = (bcj_string){item, size};
    }
    assert(!is_there || sizeof(uint32_t) + size <= items->size);
    *items = (bcj_string){item + size, items->size - (size_t)(item + size - items->data)};
    return is_null;
}

BCJ_INLINE size_t bcj_nested_width(bcj_layout layout) {
    return layout == BCJ_LAYOUT_BYTES ? 0 : bcj_layout_width(layout);
}

/* Runs `body` with that as a constant. */
#define BCJ_WITH_NESTED_WIDTH(layout, body)                                                                            \
    switch (bcj_nested_width(layout)) {                                                                                \
    case 0: body(0); break;                                                                                            \
    case 1: body(1); break;                                                                                            \
    case 4: body(4); break;                                                                                            \
    case 8: body(8); break;                                                                                            \
    default: body(16);                                                                                                 \
    }

#endif
