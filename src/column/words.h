/* Short lists of words, written as one string: "gzip|zstd|none". */
#ifndef BCJ_COLUMN_WORDS_H
#define BCJ_COLUMN_WORDS_H

#include <string.h>
#include <strings.h>

#include "column/type.h"

BCJ_INLINE bcj_string bcj_word_of(const char *text) { return (bcj_string){text, strlen(text)}; }

/* Counted from 0, or -1 if the list lacks it. ASCII letters match in either case. */
static inline int bcj_word_place(bcj_string word, const char *list) {
    for (int place = 0;; place++) {
        const char *end = strchrnul(list, '|');
        if ((size_t)(end - list) == word.size && strncasecmp(word.data, list, word.size) == 0) return place;
        if (!*end) return -1;
        list = end + 1;
    }
}

BCJ_INLINE bool bcj_word_is_among(bcj_string word, const char *list) { return bcj_word_place(word, list) >= 0; }

#endif
