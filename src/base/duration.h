/* Durations as people read them. */
#ifndef BCJ_BASE_DURATION_H
#define BCJ_BASE_DURATION_H

#include "base/units.h"

/* "12 ms", "3.5 s" or "1.2 h". */
bcj_short_text bcj_seconds_text(double seconds);

#endif
