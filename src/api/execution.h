/* One action on one frame: open the tables that it reads, plan, act, and close them again.
 *
 * What is known of a table starts as a guess: the types of text come from samples, and the columns of a table in
 * key=value folders from one file. This is the one place that acts on that. The files that a plan needs are inspected,
 * and if an attempt fails, or ends without having checked the types, they are confirmed against all rows. Whenever that
 * changes a table, the frame is planned and the action attempted again. */
#ifndef BCJ_API_EXECUTION_H
#define BCJ_API_EXECUTION_H

#include "api/df.h"
#include "plan/plan.h"

typedef struct bcj_execution bcj_execution;

typedef struct {
    bool will_run;           /* false: the action only looks at the plan */
    bool keep_logical_plans; /* for EXPLAIN EXTENDED */
    bool only_binds;         /* it looks only at the schema */
    bool confirm_first;      /* the action cannot work with guesses */
    /* Collective, with an agreed status. After a failure it must leave nothing behind, as it may be called again. */
    bcj_status (*attempt)(bcj_execution *execution, void *context, bcj_error *err);
    void *context;
    /* Optional and local. Sees the planned frame's columns, and may put a query over *query, which is planned instead.
     */
    bcj_status (*reshape)(bcj_execution *execution, void *context, const bcj_query **query, bcj_error *err);
} bcj_action;

struct bcj_execution {
    bcj_session *session;
    bcj_df *df;
    const bcj_action *action;
    bcj_arena arena;
    bcj_catalog catalog;
    uint32_t n_tables;
    bcj_table **tables;
    struct bcj_table_key *keys; /* of each table */
    bcj_buffer input_paths;     /* of the tables, and of those that cached rows came from; each ends in a NUL */
    bcj_planned planned;
    uint64_t fingerprint;       /* of all that the rows depend on */
    bool has_wrong_guess;       /* confirming changed a table */
    uint64_t query_fingerprint; /* without the tables' */
    bool has_deferred_files;    /* a scan will choose its files as it starts, and they may have other columns */
    bool is_checked;            /* the attempt's run has confirmed the guesses */
    bool suspects_guesses, suspects_unseen_files; /* as the cause of the attempt's failure */
    double start_seconds;
    uint64_t now_micros; /* since 1970; the latest of the ranks' clocks */
    uint64_t n_rows, n_resumed_parts;
};

/* Collective. */
BCJ_NODISCARD bcj_status bcj_df_perform(bcj_df *df, const bcj_action *action, bcj_error *err);
/* Local. Checks that the tables and views that the frame names exist, and that the view `name`, which the frame is
 * about to become, is not among them. */
BCJ_NODISCARD bcj_status bcj_df_check_references(bcj_df *df, const char *name, bcj_error *err);

/* For attempts; collective. Runs the plan, and succeeds only if no guess can have made the result wrong. */
BCJ_NODISCARD bcj_status bcj_execution_run(bcj_execution *execution, const bcj_destination *destination,
                                           bcj_error *err);
/* Whether an attempt may have to be made again after it has produced rows. */
bool bcj_execution_has_guesses(const bcj_execution *execution);

#endif
