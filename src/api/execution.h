/* One action on one frame: open the tables that it reads, plan, act, and close them again.
 *
 * A CSV table's types start as guesses. If an attempt fails, or ends without having checked them, the guesses are
 * confirmed against the whole table; and if one was wrong, the frame is planned and the action attempted once more. */
#ifndef BCJ_API_EXECUTION_H
#define BCJ_API_EXECUTION_H

#include "api/df.h"
#include "plan/plan.h"

typedef struct bcj_execution bcj_execution;

typedef struct {
    bool will_run;           /* false: the action only looks at the plan */
    bool keep_logical_plans; /* for EXPLAIN EXTENDED */
    bool confirm_first;      /* the action cannot work with guesses */
    /* Collective, with an agreed status. After a failure it must leave nothing behind, as it may be called again. */
    bcj_status (*attempt)(bcj_execution *execution, void *context, bcj_error *err);
    void *context;
} bcj_action;

struct bcj_execution {
    bcj_session *session;
    bcj_df *df;
    bcj_arena arena;
    bcj_catalog catalog;
    uint32_t n_tables;
    bcj_table **tables;
    struct bcj_table_key *keys; /* of each table */
    bcj_buffer input_paths;     /* of the tables, and of those that cached rows came from; each ends in a NUL */
    bcj_planned planned;
    uint64_t fingerprint;  /* of all that the rows depend on */
    bool has_wrong_guess;  /* confirming changed a table */
    bool is_failure_final; /* set by an attempt whose failure no other types could mend */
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
bool bcj_execution_has_guesses(const bcj_execution *execution);

#endif
