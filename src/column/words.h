/* Short lists of words, written as one string: "gzip|zstd|none". */
#ifndef BCJ_COLUMN_WORDS_H
#define BCJ_COLUMN_WORDS_H

#include <string.h>
#include <strings.h>

#include "column/type.h"

BCJ_INLINE bcj_string bcj_word_of(const char *text) { return (bcj_string){text, strlen(text)}; }

/* ASCII letters match in either case. */
static inline bool bcj_word_is_among(bcj_string word, const char *list) {
    for (const char *end;; list = end + 1) {
        end = strchrnul(list, '|');
        if ((size_t)(end - list) == word.size && strncasecmp(word.data, list, word.size) == 0) return true;
        if (!*end) return false;
    }
}

#endif
