/* A pipeline is what lies between a stage's source and its sink: filters and probes as steps, and projections as
 * definitions that are evaluated when a step or the sink first needs them. */
#ifndef BCJ_EXEC_PIPELINE_PIPELINE_H
#define BCJ_EXEC_PIPELINE_PIPELINE_H

#include "exec/stage.h"

typedef struct bcj_join_run bcj_join_run;

/* Rows are numbered morsel by morsel, and morsels stage by stage. */
typedef struct bcj_numbering {
    uint64_t first_morsel, n_morsels; /* where this rank's begin in the current stage, and all so far */
} bcj_numbering;

/* A node on the way from a source up to the sink. */
typedef struct bcj_link {
    const struct bcj_link *above;
    const bcj_node *node;
    uint32_t child;                  /* of a union */
    bcj_join_run *join;              /* of a join, unless it is left out */
    struct bcj_numbering *numbering; /* of a NUMBER node */
} bcj_link;

bool bcj_links_keep_order(const bcj_link *links);

typedef struct {
    const bcj_node *node; /* credited with the source's rows; may be NULL */
    bcj_source *source;
    const bcj_link *links;
    bcj_sink *sink;
} bcj_pipeline;

#define BCJ_MAX_PIPELINES 8

/* Collective. Runs the pipelines as one job. Their sources share morsels in the same way, and the first one's sink
 * receives and tallies for all. */
BCJ_NODISCARD bcj_status bcj_pipelines_run(bcj_query_state *query, bcj_status mine, const bcj_pipeline *pipelines,
                                           size_t n, bcj_error *err);

#endif
