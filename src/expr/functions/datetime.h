/* What the functions of dates, timestamps and intervals share. */
#ifndef BCJ_EXPR_FUNCTIONS_DATETIME_H
#define BCJ_EXPR_FUNCTIONS_DATETIME_H

#include "column/interval.h"
#include "column/zone.h"
#include "expr/function.h"

#define BCJ_FIELD_OUT_OF_BOUNDS "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION"

/* A unit of time is a number of months, or else of microseconds. Both are 0 if the name is unknown. */
typedef struct {
    int64_t months, micros;
} bcj_time_unit;

/* Takes the names that trunc, date_trunc and timestampadd do, in any case. */
bcj_time_unit bcj_time_unit_named(bcj_string name);

/* A day that the new month lacks becomes its last. */
int64_t bcj_add_months(int32_t days, int32_t months);
/* The first day of the week, or of the run of months, that holds the day. */
int64_t bcj_truncate_date(int32_t days, bcj_time_unit unit);

/* The ticks of a timestamp of that type, an interval later. Months and days go by the clocks of the type's zone. */
bcj_int128 bcj_timestamp_add(bcj_type type, int64_t ticks, bcj_calendar_interval interval);

/* Makes a date, a timestamp or text a TIMESTAMP. A TIMESTAMP_NTZ stays one. */
BCJ_NODISCARD bcj_status bcj_bind_micros(bcj_binding *binding, uint32_t arg);
/* Likewise, but one that counts as the session's clocks read. */
BCJ_NODISCARD bcj_status bcj_bind_local_time(bcj_binding *binding, uint32_t arg);

/* The zone that a STRING argument names. */
BCJ_NODISCARD bcj_status bcj_arg_zone(bcj_call *call, size_t arg, size_t row, const bcj_zone **out);
/* Refuses a literal that names none. */
BCJ_NODISCARD bcj_status bcj_bind_zone(const bcj_binding *binding, uint32_t arg);

/* Goes on with + - * / or div of which an argument is a date, a timestamp or an interval. */
BCJ_NODISCARD bcj_status bcj_bind_time_arithmetic(bcj_binding *binding);
/* Likewise with the negative or abs of an interval. */
BCJ_NODISCARD bcj_status bcj_bind_interval_sign(bcj_binding *binding);
/* Likewise with extract, whose second argument is an interval. */
BCJ_NODISCARD bcj_status bcj_bind_interval_field(bcj_binding *binding, bcj_interval_unit unit);
/* Replaces a comparison like a - b < interval with a < b + interval, which a join can index. Leaves others alone. */
BCJ_NODISCARD bcj_status bcj_bind_compared_difference(bcj_binding *binding);

#endif
