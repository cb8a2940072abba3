/* The physical plan. Every rank holds the same one, in the statement's arena. A run does not change it. */
#ifndef BCJ_EXEC_NODE_H
#define BCJ_EXEC_NODE_H

#include "exec/operator.h"

typedef struct bcj_node bcj_node;
typedef struct bcj_stage bcj_stage;

struct bcj_node {
    bcj_node_kind kind;
    uint32_t id;            /* below the plan's `n_nodes` */
    const bcj_stage *stage; /* that yields its rows */
    uint32_t n_children;
    /* A join's are left and right. Of a shared plan's readers the first has its root, so that a walk meets each node
     * once. */
    bcj_node **children;
    /* The slots that the nodes above use, the parent's own expressions included; each once. */
    bcj_slots outputs;
    double estimated_rows, estimated_bytes; /* of the outputs, filters taken into account */
    const struct bcj_logical *origin;       /* for EXPLAIN */
    union {
        BCJ_OPERATOR_DETAILS
        bcj_operator_details details;
    };
};

typedef struct bcj_shared_plan {
    uint32_t id; /* below the plan's `n_shared` */
    bcj_node *root;
    bcj_slots columns;    /* among the root's outputs */
    bool varies_by_level; /* of a recursion around its readers */
} bcj_shared_plan;

typedef struct {
    bcj_node *root;
    uint32_t n_slots;
    const bcj_field *slots; /* each slot's name and type */
    bcj_schema schema;      /* of the result */
    const bcj_slot *result; /* the slot of each of its columns: among the root's outputs, maybe more than once */
    uint32_t n_shared;
    bool is_volatile; /* it calls a function such as rand() */
    uint32_t n_nodes, n_stages;
    bcj_stage *stages; /* see exec/graph.h */
} bcj_plan;

BCJ_INLINE bcj_node *bcj_join_build_child(const bcj_node *node) { return node->children[!node->join.build_left]; }
BCJ_INLINE bcj_node *bcj_join_probe_child(const bcj_node *node) { return node->children[node->join.build_left]; }

#endif
