/* What the executor knows of each kind of physical operator. */
#ifndef BCJ_EXEC_METHODS_H
#define BCJ_EXEC_METHODS_H

#include "exec/graph.h"
#include "exec/pipeline/program.h"
#include "exec/scheduler.h"

/* All but the name are optional. exec/scheduler.h says when each is called. Those that are collective return an agreed
 * status. */
typedef struct {
    const char *name;

    /* Local. The sink for its only child, or NULL if it wants no rows. */
    bcj_status (*open_sink)(bcj_node_run *run, bcj_sink **out, bcj_error *err);
    /* Collective, for any other use of inputs. Called, and its inputs run, until it names none. */
    bcj_status (*next_inputs)(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err);
    /* Collective. The source has at least the node's outputs, and outlasts the node's state. The caller frees it, even
     * after a failure. */
    bcj_status (*open_source)(bcj_node_run *run, bcj_source **out, bcj_error *err);
    /* Collective. Sends on the rows that it still holds. */
    bcj_status (*drain)(bcj_node_run *run, bcj_error *err);
    void (*close)(void *state);
    /* Adds its steps and definitions to a pipeline that passes through it. */
    void (*compile)(bcj_program *program, const bcj_link *link);

    bool is_table;    /* its rows are there before the query runs */
    bool keeps_order; /* it acts row by row */
    bcj_edge (*edge)(const bcj_node *node, uint32_t child);
    /* Whether rows that are equal in `keys` come out on one rank. Asked once its joins have settled their strategies.
     */
    bool (*is_partitioned_by)(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena);
    /* Whether two runs on the same input may give different rows. */
    bool (*may_vary)(const bcj_node *node);
} bcj_node_methods;

const bcj_node_methods *bcj_node_methods_of(const bcj_node *node);

/* `arena` is guarded. */
bool bcj_node_is_partitioned_by(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena);
/* Whether rows that are equal in `keys` are equal in `expr`. */
bool bcj_keys_determine(bcj_exprs keys, const bcj_expr *expr);

#endif
