#ifndef BCJ_EXPR_FUNCTIONS_SEARCH_H
#define BCJ_EXPR_FUNCTIONS_SEARCH_H

#include "column/type.h"

/* flags[i] = whether texts[i] contains the part. */
void bcj_flag_containing(const bcj_string *texts, size_t n, bcj_string part, uint8_t *flags);

#endif
