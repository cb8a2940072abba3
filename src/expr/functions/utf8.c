#include "expr/functions/utf8.h"

#include <utf8proc.h>

#include "column/text.h"

int32_t bcj_char_code(bcj_string character) {
    int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)character.data, (utf8proc_ssize_t)character.size, &code);
    return size == (utf8proc_ssize_t)character.size ? code : -1;
}

void bcj_add_char(bcj_buffer *out, int32_t code) {
    uint8_t bytes[4];
    bcj_buffer_add(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

/* The bytes at the start that some character could begin with, one at least. */
static size_t malformed_size(bcj_string text) {
    uint8_t first = (uint8_t)text.data[0], second = (uint8_t)text.data[1];
    if (second < (first == 0xe0   ? 0xa0
                  : first == 0xf0 ? 0x90
                                  : 0x80) ||
        second > (first == 0xed   ? 0x9f
                  : first == 0xf4 ? 0x8f
                                  : 0xbf))
        return 1;
    size_t size = 1;
    while (size < bcj_char_end(text, 0) && bcj_continues(text.data[size])) size++;
    return size;
}

bcj_string bcj_well_formed(bcj_string text, bcj_arena *arena) {
    if (bcj_is_ascii(text) || bcj_utf8_valid_prefix(text.data, text.size) == text.size) return text;
    char *start = bcj_arena_alloc(arena, 3 * text.size), *at = start;
    while (text.size) {
        size_t size = bcj_utf8_valid_prefix(text.data, text.size);
        at = size ? mempcpy(at, text.data, size) : mempcpy(at, "\xef\xbf\xbd", 3);
        text = bcj_string_from(text, size ? size : malformed_size(text));
    }
    return (bcj_string){start, (size_t)(at - start)};
}
