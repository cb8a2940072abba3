/* Runs the graph of stages. No operator runs another: it names the stages that it needs, and the sinks at their edges.
 *
 * A stage runs in three steps.
 *   1. Its nodes are readied from the edge down, each by running the stages that feed it. In that order a join's keys
 *      are known to the scan below it, and an empty build side spares all that is below.
 *   2. The source's rows go through the nodes above it into the edge, as one job.
 *   3. From the source up, each node sends on the rows that it has held back, and is closed.
 *
 * Every rank does the same in the same order, so collective calls line up. After an agreed failure, nodes are only
 * closed, which is local. */
#ifndef BCJ_EXEC_SCHEDULER_H
#define BCJ_EXEC_SCHEDULER_H

#include "exec/pipeline/pipeline.h"

/* A node while its stage runs. */
struct bcj_node_run {
    bcj_query_state *query;
    const bcj_node *node;
    const bcj_node_run *parent; /* that its rows go to; NULL at the result */
    const bcj_link *links;      /* that they pass on their way to the sink */
    bcj_sink *sink;
    uint32_t n_inputs_run;

    /* The operator may change the rest. */
    bcj_link link; /* itself, before `links` */
    bcj_numbering numbering;
    bool cuts_stage; /* no rows stream through it after all: it takes those below as an input, or needs none */
    void *state;     /* for its `close` method, unless NULL */
};

/* The stage that ends at `top`, and where its rows go. Without a sink, they stream on through the node that asks. */
typedef struct {
    const bcj_node *top;
    bcj_sink *sink;
} bcj_stage_input;

/* Several must be small stages, and run as one job. */
typedef struct {
    uint32_t n;
    bcj_stage_input items[BCJ_MAX_PIPELINES];
} bcj_stage_inputs;

BCJ_INLINE void bcj_stage_inputs_add(bcj_stage_inputs *inputs, const bcj_node *top, bcj_sink *sink) {
    assert(inputs->n < BCJ_MAX_PIPELINES);
    inputs->items[inputs->n++] = (bcj_stage_input){top, sink};
}

/* Collective. Runs the plan into `sink`, and returns an agreed status. */
BCJ_NODISCARD bcj_status bcj_run_stages(bcj_query_state *query, bcj_status mine, bcj_sink *sink, bcj_error *err);

#endif
