/* WITH RECURSIVE. A RECURSION node gives its first child's rows, and then its second child's again and again until that
 * has none. Below the second, PREVIOUS nodes read the rows of the level before, on the ranks that made them. */
#ifndef BCJ_EXEC_RECURSION_H
#define BCJ_EXEC_RECURSION_H

#include "exec/scheduler.h"

#define BCJ_MAX_RECURSIONS 64 /* in a statement */

typedef struct bcj_recursion {
    uint32_t id;     /* which the two kinds of node share */
    bcj_slots slots; /* that the node defines; all are kept, since the next level may read any */
    /* The rest are a RECURSION node's. */
    const char *name;
    bcj_slots inputs[2]; /* per child, the slots that become `slots` */
    uint64_t max_levels; /* after the first */
} bcj_recursion;

/* The methods of the two kinds of node, as in exec/methods.h. */
BCJ_NODISCARD bcj_status bcj_recursion_next_inputs(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_recursion_drain(bcj_node_run *run, bcj_error *err);
void bcj_recursion_close(void *state);
BCJ_NODISCARD bcj_status bcj_previous_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err);

#endif
