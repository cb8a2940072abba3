/* A cursor over a value's text, for the parsers of numbers, dates and patterns. */
#ifndef BCJ_COLUMN_TEXT_SCAN_H
#define BCJ_COLUMN_TEXT_SCAN_H

#include "column/type.h"

typedef struct {
    const char *at, *end;
} bcj_text_scan;

BCJ_INLINE bcj_text_scan bcj_text_scan_of(bcj_string text) { return (bcj_text_scan){text.data, text.data + text.size}; }
BCJ_INLINE bool bcj_text_is_done(const bcj_text_scan *scan) { return scan->at == scan->end; }
BCJ_INLINE bool bcj_text_at_digit(const bcj_text_scan *scan) {
    return scan->at < scan->end && (unsigned)(*scan->at - '0') < 10;
}

BCJ_INLINE bool bcj_text_take(bcj_text_scan *scan, char wanted) {
    bool found = scan->at < scan->end && *scan->at == wanted;
    scan->at += found;
    return found;
}

/* Takes a sign if there is one, and says whether it was a minus. */
BCJ_INLINE bool bcj_text_take_sign(bcj_text_scan *scan) {
    if (bcj_text_take(scan, '-')) return true;
    bcj_text_take(scan, '+');
    return false;
}

/* Takes as many digits as there are, up to `max` (at most 9). False if they are fewer than `min`. */
BCJ_INLINE bool bcj_text_take_number(bcj_text_scan *scan, unsigned min, unsigned max, int32_t *out) {
    unsigned n = 0;
    int32_t value = 0;
    for (; n < max && bcj_text_at_digit(scan); n++) value = value * 10 + (*scan->at++ - '0');
    *out = value;
    return n >= min;
}

/* Takes the first `size` letters of `word`, in any case. */
bool bcj_text_take_word(bcj_text_scan *scan, const char *word, size_t size);
/* Takes up to `max` digits that follow a decimal point. */
int32_t bcj_text_take_nanos(bcj_text_scan *scan, unsigned max);
/* Takes "Z", "UTC", "GMT", or an offset such as "+01:30", "-0800" or "UTC+2". */
bool bcj_text_take_offset(bcj_text_scan *scan, int32_t *offset_seconds);

#endif
