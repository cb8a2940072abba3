/* What the functions of dates and of timestamps share. */
#ifndef BCJ_EXPR_FUNCTIONS_DATETIME_H
#define BCJ_EXPR_FUNCTIONS_DATETIME_H

#include "column/calendar.h"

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

#endif
