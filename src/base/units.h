/* Time, and sizes as people write them. */
#ifndef BCJ_BASE_UNITS_H
#define BCJ_BASE_UNITS_H

#include "base/macros.h"

/* Monotonic. */
double bcj_now_seconds(void);
/* The time of day, since 1970. */
uint64_t bcj_epoch_nanoseconds(void);

/* Spark's spelling: a number and b, k, m, g or t, with or without "b" or "ib", in any case. Units are binary. */
BCJ_NODISCARD bool bcj_size_parse(const char *text, uint64_t *size_bytes);

typedef struct {
    char text[32];
} bcj_short_text;

/* "7.4 MiB" and "1,234,567", to be used within one expression: printf("%s", bcj_size_text(n).text). */
bcj_short_text bcj_size_text(uint64_t size_bytes);
bcj_short_text bcj_count_text(uint64_t n);

#endif
