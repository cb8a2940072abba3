/* The kinds of value that settings take. */
#ifndef BCJ_API_SETTING_VALUES_H
#define BCJ_API_SETTING_VALUES_H

#include "base/macros.h"

/* Stores the value that `text` spells. `words` is `|`-separated, for the kinds that choose among words. */
typedef bool bcj_setting_parser(const char *text, const char *words, void *out);

bcj_setting_parser bcj_setting_flag;       /* bool: the second of two words */
bcj_setting_parser bcj_setting_choice;     /* an enum: the word's position */
bcj_setting_parser bcj_setting_word;       /* const char *: the text itself */
bcj_setting_parser bcj_setting_factor;     /* double above 0 */
bcj_setting_parser bcj_setting_fraction;   /* double above 0 and at most 1 */
bcj_setting_parser bcj_setting_threshold;  /* int64_t: bytes, BCJ_THRESHOLD_AUTO or BCJ_THRESHOLD_OFF */
bcj_setting_parser bcj_setting_count;      /* uint64_t */
bcj_setting_parser bcj_setting_row_limit;  /* uint64_t: 0 for none */
bcj_setting_parser bcj_setting_size_limit; /* uint64_t: 0 for none */
bcj_setting_parser bcj_setting_block_size; /* size_t: 0 for auto */
bcj_setting_parser bcj_setting_duration;   /* double: seconds, or 0 for none */
bcj_setting_parser bcj_setting_fast_paths; /* bcj_fast_paths_off */
bcj_setting_parser bcj_setting_zone;       /* const bcj_zone * */
bcj_setting_parser bcj_setting_text;       /* const char *: the text itself, if it is not empty */

/* The position of `text` among the `|`-separated words, whatever its case, or -1. */
int bcj_find_word(const char *words, const char *text);

#endif
