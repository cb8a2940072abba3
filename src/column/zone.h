/* Time zones, by the names that Spark takes. Rules come from the system's TZif files, or from the folder $TZDIR. A zone
 * is immutable and lasts as long as the process, so any thread may use it. NULL is UTC. */
#ifndef BCJ_COLUMN_ZONE_H
#define BCJ_COLUMN_ZONE_H

#include "column/type.h"

/* The condition of the error for a name that no zone has. */
#define BCJ_UNKNOWN_ZONE "INVALID_TIMEZONE"

/* "Europe/Paris", "PST", "UTC", "+05:30", "GMT-3". Takes no lock for a name that has been seen. */
BCJ_NODISCARD bcj_status bcj_zone_find(bcj_string name, const bcj_zone **out, bcj_error *err);
/* The seconds east of UTC that "Z", "UTC", "+01:30", "-0800" or "GMT+2" stands for. */
BCJ_NODISCARD bool bcj_zone_parse_offset(bcj_string name, int32_t *offset_seconds);

const char *bcj_zone_name(const bcj_zone *zone);
/* Such as "CEST". NULL where the zone has none at that time. */
const char *bcj_zone_abbreviation(const bcj_zone *zone, int64_t utc_seconds);

/* The seconds by which the zone's clocks are ahead of UTC at an instant. */
int32_t bcj_zone_offset_at(const bcj_zone *zone, int64_t utc_seconds);
/* The same when they show `local_seconds`. For a time that they skip or repeat, the offset from before the change. */
int32_t bcj_zone_offset_of(const bcj_zone *zone, int64_t local_seconds);

/* Between an instant and what the clocks show. Both wrap around within a day of the ends of time. */
int64_t bcj_zone_to_local(const bcj_zone *zone, int64_t ticks, int64_t per_second);
int64_t bcj_zone_to_instant(const bcj_zone *zone, int64_t ticks, int64_t per_second);

#endif
