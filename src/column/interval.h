/* Values of the three interval types, and their text. */
#ifndef BCJ_COLUMN_INTERVAL_H
#define BCJ_COLUMN_INTERVAL_H

#include "column/calendar.h"

/* Months and days vary in length, so each part counts for itself. An INTERVAL is these 16 bytes. */
typedef struct {
    int32_t months, days;
    int64_t micros;
} bcj_calendar_interval;

BCJ_INLINE bcj_int128 bcj_interval_pack(bcj_calendar_interval parts) {
    bcj_int128 packed;
    memcpy(&packed, &parts, sizeof packed);
    return packed;
}

/* Of a value of any interval type. */
BCJ_INLINE bcj_calendar_interval bcj_interval_parts(bcj_kind kind, bcj_int128 value) {
    bcj_calendar_interval parts = {0, 0, 0};
    if (kind == BCJ_INTERVAL) memcpy(&parts, &value, sizeof parts);
    if (kind == BCJ_YEAR_MONTH) parts.months = (int32_t)value;
    if (kind != BCJ_DAY_TIME) return parts;
    return (bcj_calendar_interval){0, (int32_t)((int64_t)value / BCJ_MICROS_PER_DAY),
                                   (int64_t)value % BCJ_MICROS_PER_DAY};
}

/* In months, or in microseconds. */
BCJ_INLINE int64_t bcj_interval_unit_size(bcj_interval_unit unit) {
    static const int64_t sizes[] = {
        12, 1, BCJ_MICROS_PER_DAY, BCJ_MICROS_PER_HOUR, BCJ_MICROS_PER_MINUTE, BCJ_MICROS_PER_SECOND};
    return sizes[unit];
}

/* What every value of a YEAR_MONTH or DAY_TIME type is a multiple of. */
BCJ_INLINE int64_t bcj_interval_step(bcj_type type) {
    return type.last_unit == BCJ_SECOND ? 1 : bcj_interval_unit_size(type.last_unit);
}

/* As Spark does: INTERVAL '1 02:30' DAY TO MINUTE, or for an INTERVAL, 1 years 2 days. */
void bcj_interval_print(bcj_type type, bcj_int128 value, bcj_buffer *out);
/* Reads that, or just what stands between the quotes. */
BCJ_NODISCARD bool bcj_parse_interval(bcj_string text, bcj_type type, bcj_int128 *out);

/* "day", "weeks", "MILLISECOND" and so on. *out is the nearest unit that a type can name. */
BCJ_NODISCARD bool bcj_interval_unit_named(bcj_string word, bcj_interval_unit *out);
/* Reads "1 day 2 hours", as the narrowest type that has those units. */
BCJ_NODISCARD bool bcj_parse_interval_units(bcj_string text, bcj_type *type, bcj_int128 *out);

#endif
