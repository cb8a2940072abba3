/* What the executor knows of each kind of physical operator. */
#ifndef BCJ_EXEC_METHODS_H
#define BCJ_EXEC_METHODS_H

#include "exec/graph.h"
#include "exec/pipeline/program.h"

/* The source has at least the node's outputs. `links` and `sink` are what its rows will pass. */
typedef bcj_status (*bcj_open_fn)(bcj_query_state *query, const bcj_node *node, const bcj_link *links,
                                  const bcj_sink *sink, bcj_source **out, bcj_error *err);

typedef struct {
    const char *name;

    /* How it yields rows. With none of these three, its children's rows stream through it. */
    bcj_open_fn open_leaf; /* local; the caller frees *out even after a failure */
    bcj_open_fn open;      /* collective, with an agreed status: it consumes its input first */
    bcj_status (*feed)(bcj_query_state *query, const bcj_node *node, const bcj_link *links, bcj_sink *sink,
                       bcj_error *err); /* as bcj_feed_through */
    /* Adds its steps and definitions to a pipeline that passes through it. */
    void (*compile)(bcj_program *program, const bcj_link *link);
    bool keeps_order; /* it acts row by row */

    /* The rest are optional. */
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
