/* What a session remembers of its queries, until bcj_session_metrics hands it over as JSON. */
#ifndef BCJ_API_METRICS_H
#define BCJ_API_METRICS_H

#include "api/execution.h"

typedef struct {
    bool is_on;
    bool is_incomplete; /* memory ran out while recording */
    double start_seconds;
    bcj_rank_stats stats;
    struct json_t *queries, *failures, *warnings; /* arrays on the driver, or NULL while empty */
    struct json_t *inputs;                        /* the paths of the files read, as an object's keys */
} bcj_history;

/* Each does nothing unless the history is on. */
void bcj_history_add_warning(bcj_history *history, const char *text);
void bcj_history_add_input(bcj_history *history, const bcj_table *table);
void bcj_history_add_query(bcj_history *history, const bcj_execution *execution);
void bcj_history_add_failure(bcj_history *history, const bcj_execution *execution, const bcj_error *err);

void bcj_history_clear(bcj_history *history);

#endif
