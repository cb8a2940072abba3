/* Finds the name that a misspelt one was meant to be. */
#ifndef BCJ_BASE_SUGGEST_H
#define BCJ_BASE_SUGGEST_H

#include "base/error.h"

/* Start one as `(bcj_suggestion){.wanted = name}`. */
typedef struct {
    const char *wanted;
    const char *best; /* NULL while no candidate is near */
    size_t distance;
} bcj_suggestion;

void bcj_suggestion_offer(bcj_suggestion *suggestion, const char *candidate);
/* Makes the best candidate, if any, the error's hint. Returns err->status. */
bcj_status bcj_suggestion_hint(const bcj_suggestion *suggestion, bcj_error *err);

#endif
