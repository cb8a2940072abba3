/* The SQL in a verb's arguments. There, `#7`.name is a column of the frame whose id is 7, and in a query the table `#0`
 * is the first of the frames that come with it. `#NaN`, `#Infinity` and `#-Infinity` are the literals that SQL lacks.
 * `#@0` is the input's first column. These are for builders; a NULL list is an empty one. */
#ifndef BCJ_API_VERB_TEXT_H
#define BCJ_API_VERB_TEXT_H

#include "api/df.h"

BCJ_NODISCARD bcj_status bcj_verb_parse_list(bcj_df *df, const char *text, bool is_order, bcj_terms *out,
                                             bcj_error *err);
BCJ_NODISCARD bcj_status bcj_verb_parse_condition(bcj_df *df, const char *text, const bcj_term **out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_verb_parse_query(bcj_df *df, const char *text, bcj_df *const *frames, size_t n_frames,
                                              const bcj_query **out, bcj_error *err);
/* Fails unless each is a name without a qualifier, or with `has_alias` an alias. */
BCJ_NODISCARD bcj_status bcj_verb_check_names(bcj_terms terms, bool has_alias, const char *verb, bcj_error *err);

#endif
