/* A physical plan as a graph of stages. A stage is the operators that rows stream through without being stored; it ends
 * at an edge, which takes its rows to the operator that consumes them. A shared plan's edge has several readers.
 *
 * The edges are the planned ones. A join's measured build side may still turn a broadcast into a shuffle, and rows
 * that are partitioned already stay on their ranks. */
#ifndef BCJ_EXEC_GRAPH_H
#define BCJ_EXEC_GRAPH_H

#include "exec/node.h"

typedef enum {
    BCJ_EDGE_NONE, /* the rows stream on */
    BCJ_EDGE_BROADCAST,
    BCJ_EDGE_HASH,
    BCJ_EDGE_RANGE,
    BCJ_EDGE_GATHER,
    BCJ_EDGE_STORE, /* kept on the ranks that made them */
    BCJ_EDGE_RESULT,
} bcj_edge;

struct bcj_stage {
    uint32_t id; /* its place in the plan's `stages`, where the stages that feed it come later */
    bcj_edge edge;
    const bcj_node *top;      /* whose rows take the edge */
    const bcj_node *consumer; /* NULL for the result */
    /* The table of the broadcast that waits for this stage, or NULL. */
    const char *awaited_build;
    /* If it only filters and projects one small table for a broadcast: that leaf, and the next such stage whose join
     * the same rows will pass. Those stages run as one job. */
    const bcj_node *small_leaf;
    const bcj_stage *next_independent;
};

/* Numbers the nodes and cuts the plan into stages. `arena` is guarded. */
void bcj_plan_cut_into_stages(bcj_plan *plan, bcj_arena *arena);
const char *bcj_edge_name(bcj_edge edge);

#endif
