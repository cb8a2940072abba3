/* Java's regular expressions in PCRE2's syntax. The two look alike but differ in flags, escapes, classes, line ends and
 * letter case, so nothing is passed through: every construct is read as Java 17 does and spelled out. */
#ifndef BCJ_EXPR_FUNCTIONS_JAVA_PATTERN_H
#define BCJ_EXPR_FUNCTIONS_JAVA_PATTERN_H

#include "column/vector.h"

/* Adds the translation of well-formed UTF-8 to `out`. Returns what is wrong with it, or NULL. The arena is guarded. */
const char *bcj_java_pattern_translate(bcj_string pattern, bcj_arena *arena, bcj_buffer *out);

/* What stands in \p{name}, as the inside of a class of PCRE2's, which starts with ^ if it is a complement. NULL if
 * there is no such name. */
const char *bcj_java_property(const char *name, bool is_unicode, bool ignores_case, bcj_arena *arena);

#endif
