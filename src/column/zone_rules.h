/* A zone's offsets over all time, from a TZif file [RFC 8536]. */
#ifndef BCJ_COLUMN_ZONE_RULES_H
#define BCJ_COLUMN_ZONE_RULES_H

#include "column/calendar.h"

/* The Gregorian calendar repeats after 400 years, weekdays included. */
#define BCJ_ZONE_CYCLE_SECONDS (146097 * BCJ_SECONDS_PER_DAY)
#define BCJ_ZONE_BUCKET_BITS 22 /* 48 days */

typedef struct {
    int64_t start; /* it lasts until the next one starts */
    int32_t offset;
    char abbreviation[12];
} bcj_zone_period;

typedef struct {
    const bcj_zone_period *periods; /* from INT64_MIN; a last one starts at INT64_MAX */
    const uint16_t *buckets;        /* the period in which each stretch of time from `first` on begins */
    int64_t first, last;            /* later times are as they were a whole number of cycles before */
} bcj_zone_rules;

/* BCJ_FAILED, with no message, if it is not such a file. */
BCJ_NODISCARD bcj_status bcj_zone_rules_read(bcj_bytes file, bcj_arena *arena, bcj_zone_rules *out);

#endif
