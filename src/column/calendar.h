/* The proleptic Gregorian calendar, and Spark's datetime patterns such as "dd/MM/yyyy HH:mm". */
#ifndef BCJ_COLUMN_CALENDAR_H
#define BCJ_COLUMN_CALENDAR_H

#include "column/type.h"

#define BCJ_MICROS_PER_SECOND INT64_C(1000000)
#define BCJ_NANOS_PER_SECOND INT64_C(1000000000)
#define BCJ_SECONDS_PER_DAY INT64_C(86400)
#define BCJ_MICROS_PER_MINUTE (60 * BCJ_MICROS_PER_SECOND)
#define BCJ_MICROS_PER_HOUR (60 * BCJ_MICROS_PER_MINUTE)
#define BCJ_MICROS_PER_DAY (24 * BCJ_MICROS_PER_HOUR)

typedef struct {
    int32_t year, month, day;
} bcj_civil;

BCJ_INLINE int64_t bcj_floor_divide(int64_t n, int64_t by) { return n / by - (n % by < 0); }
BCJ_INLINE int64_t bcj_floor_modulo(int64_t n, int64_t by) { return n % by + (n % by < 0 ? by : 0); }

/* Of a TIME or a timestamp. */
BCJ_INLINE int64_t bcj_ticks_per_second(bcj_type type) {
    return type.kind == BCJ_TIMESTAMP ? BCJ_MICROS_PER_SECOND : BCJ_NANOS_PER_SECOND;
}

/* These count in 400-year eras of years that begin in March, so that a leap day comes last. Vector instructions can
 * work out a date within BCJ_NEAR_DAYS of 1970, since that needs only 32 bits. */
#define BCJ_NEAR_DAYS 100000000
BCJ_INLINE bcj_civil bcj_civil_from_days_within(int32_t days, bool is_near) {
    int32_t n_eras = is_near ? 1000 : 14700;
    uint64_t shifted = (uint64_t)((int64_t)days + 719468 + INT64_C(146097) * n_eras) * 4 + 3;
    uint32_t near = ((uint32_t)days + 719468 + 146097 * (uint32_t)n_eras) * 4 + 3;
    uint32_t century = is_near ? near / 146097 : (uint32_t)(shifted / 146097);
    uint32_t in_century = (is_near ? near % 146097 : (uint32_t)(shifted % 146097)) | 3;
    uint32_t day_of_year = in_century % 1461 / 4, month = (day_of_year * 5 + 2) / 153;
    int32_t year = (int32_t)(century * 100 + in_century / 1461) - 400 * n_eras;
    int32_t day = (int32_t)(day_of_year - (month * 153 + 2) / 5 + 1);
    return (bcj_civil){year + (month >= 10), (int32_t)(month < 10 ? month + 3 : month - 9), day};
}

BCJ_INLINE bcj_civil bcj_civil_from_days(int32_t days) { return bcj_civil_from_days_within(days, false); }

BCJ_INLINE int64_t bcj_days_from_civil(bcj_civil civil) {
    int64_t year = (int64_t)civil.year - (civil.month <= 2), era = bcj_floor_divide(year, 400);
    uint32_t in_era = (uint32_t)(year - era * 400);
    uint32_t month = (uint32_t)(civil.month > 2 ? civil.month - 3 : civil.month + 9);
    return era * 146097 + (in_era * 365 + in_era / 4 - in_era / 100 + (month * 153 + 2) / 5) + civil.day - 1 - 719468;
}

BCJ_INLINE int32_t bcj_days_in_month(int32_t year, int32_t month) {
    if (month != 2) return 30 + ((month + (month >> 3)) & 1);
    return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

BCJ_INLINE bool bcj_civil_is_valid(bcj_civil civil) {
    return civil.month >= 1 && civil.month <= 12 && civil.day >= 1 &&
           civil.day <= bcj_days_in_month(civil.year, civil.month);
}

/* From Monday, which is 0. */
BCJ_INLINE int32_t bcj_weekday(int64_t days) { return (int32_t)((days % 7 + 10) % 7); }

/* A date and time as some text gave them. */
typedef struct {
    int64_t seconds; /* since 1970 began, by that clock */
    int32_t nanos;
    bool has_zone;
    int32_t offset_seconds; /* of that zone at that time */
} bcj_reading;

/* A reading with no zone is in the type's. TIMESTAMP_NTZ ignores a zone. Digits finer than the type's are dropped.
 * False if it is out of range. */
BCJ_NODISCARD bool bcj_reading_as_timestamp(bcj_reading reading, bcj_type type, int64_t *ticks);

typedef struct bcj_pattern bcj_pattern;

/* A letter that is not supported is an error that names it. */
BCJ_NODISCARD bcj_status bcj_pattern_compile(bcj_string text, bcj_arena *arena, const bcj_pattern **out,
                                             bcj_error *err);
BCJ_NODISCARD bool bcj_pattern_parse(const bcj_pattern *pattern, bcj_string text, bcj_reading *out);
/* The most that bcj_pattern_print writes. */
size_t bcj_pattern_max_size(const bcj_pattern *pattern);
/* A DATE, a TIME, or a timestamp in the zone of its type. */
char *bcj_pattern_print(const bcj_pattern *pattern, char *out, bcj_type type, int64_t value);

#endif
