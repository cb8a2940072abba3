/* WITH RECURSIVE. A RECURSION node gives its first child's rows, and then its second child's again and again until that
 * has none. Below the second, PREVIOUS nodes read the rows of the level before, on the ranks that made them. */
#ifndef BCJ_EXEC_RECURSION_H
#define BCJ_EXEC_RECURSION_H

#include "exec/pipeline/pipeline.h"

#define BCJ_MAX_RECURSIONS 64 /* in a statement */

typedef struct bcj_recursion {
    uint32_t id;     /* which the two kinds of node share */
    bcj_slots slots; /* that the node defines; all are kept, since the next level may read any */
    /* The rest are a RECURSION node's. */
    const char *name;
    bcj_slots inputs[2]; /* per child, the slots that become `slots` */
    uint64_t max_levels; /* after the first */
} bcj_recursion;

/* Collective, each with an agreed status. */
BCJ_NODISCARD bcj_status bcj_recursion_feed(bcj_query_state *query, const bcj_node *node, const bcj_link *links,
                                            bcj_sink *sink, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_previous_open(bcj_query_state *query, const bcj_node *node, bcj_source **out,
                                           bcj_error *err);

#endif
