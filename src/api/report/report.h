/* The run report: one page with no script and no outside resource, drawn from the metrics alone. */
#ifndef BCJ_API_REPORT_REPORT_H
#define BCJ_API_REPORT_REPORT_H

#include <stdbool.h>
#include <stdio.h>

/* False, with errno set, if there is no memory. */
bool bcj_report_write(FILE *out, const char *metrics_json);

#endif
