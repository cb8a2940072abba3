/* A physical plan as a graph of stages, which is what runs (exec/scheduler.h). A stage has one source, the operators
 * that its rows stream through, and an edge that takes them to their consumer. A shared plan's edge has several
 * readers.
 *
 * The edges are the planned ones. A join's measured build side may still turn a broadcast into a shuffle, which cuts
 * the join's stage in two, and rows that are partitioned already stay on their ranks. */
#ifndef BCJ_EXEC_GRAPH_H
#define BCJ_EXEC_GRAPH_H

#include "exec/node.h"

typedef enum {
    BCJ_EDGE_NONE, /* the child is in its parent's stage */
    BCJ_EDGE_BROADCAST,
    BCJ_EDGE_HASH,
    BCJ_EDGE_RANGE,
    BCJ_EDGE_GATHER,
    BCJ_EDGE_STORE, /* kept on the ranks that made them */
    BCJ_EDGE_UNION, /* the rows stream on through the consumer's stage */
    BCJ_EDGE_RESULT,
} bcj_edge;

struct bcj_stage {
    uint32_t id; /* its place in the plan's `stages`, where the stages that feed it come later */
    bcj_edge edge;
    uint32_t n_nodes;
    const bcj_node **nodes;   /* from the one whose rows take the edge down to the source */
    const bcj_node *consumer; /* NULL for the result */
    /* The table of the broadcast that waits for this stage, or NULL. */
    const char *awaited_build;
    /* It only filters and projects one small table for a broadcast, so it can share a job with others that do. */
    bool is_small;
};

BCJ_INLINE const bcj_node *bcj_stage_source(const bcj_stage *stage) { return stage->nodes[stage->n_nodes - 1]; }
/* The node's stage, without the nodes above it. */
bcj_stage bcj_stage_from(const bcj_node *node);

/* Numbers the nodes and cuts the plan into stages. `arena` is guarded. */
void bcj_plan_cut_into_stages(bcj_plan *plan, bcj_arena *arena);
const char *bcj_edge_name(bcj_edge edge);

#endif
