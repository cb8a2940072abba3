/* From decimal digits to binary reals. */
#ifndef BCJ_COLUMN_TEXT_REAL_H
#define BCJ_COLUMN_TEXT_REAL_H

#include "base/macros.h"

/* The real nearest to digits * 10^exponent, where `digits` is not 0. False if 128 bits cannot tell which that is, or
 * if it is not a normal number. */
BCJ_NODISCARD bool bcj_real_nearest(uint64_t digits, int64_t exponent, bool is_float, double *out);

#endif
