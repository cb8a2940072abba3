#include "exec/graph.h"

#include "exec/methods.h"

#define SMALL_TABLE_BYTES (32 * BCJ_MIB)

const char *bcj_edge_name(bcj_edge edge) {
    static const char *const names[] = {"none", "broadcast", "hash", "range", "gather", "store", "result"};
    return names[edge];
}

static uint32_t number_nodes(bcj_node *node, uint32_t next) {
    node->id = next++;
    for (uint32_t c = 0; c < node->n_children; c++) next = number_nodes(node->children[c], next);
    return next;
}

static const bcj_node *find_small_leaf(const bcj_node *top) {
    const bcj_node *node = top;
    while (node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_PROJECT) node = node->children[0];
    bool is_per_node = node->kind == BCJ_NODE_SCAN && bcj_table_describe(node->scan.table)->is_local;
    bool is_leaf = bcj_node_methods_of(node)->open_leaf && !is_per_node;
    return is_leaf && top->estimated_bytes <= SMALL_TABLE_BYTES ? node : NULL;
}

static bcj_stage *add_stage(bcj_plan *plan, bcj_edge edge, const bcj_node *top, const bcj_node *consumer) {
    bcj_stage *stage = &plan->stages[plan->n_stages];
    *stage = (bcj_stage){plan->n_stages++, edge, top, .consumer = consumer};
    if (consumer) stage->awaited_build = consumer->stage->awaited_build;
    if (!consumer || edge != BCJ_EDGE_BROADCAST) return stage;
    stage->awaited_build = consumer->join.build_name;
    stage->small_leaf = find_small_leaf(top);
    return stage;
}

/* Returns the first small stage that a join at or under `node` needs, on the way that the node's rows come. */
static const bcj_stage *assign_stages(bcj_plan *plan, bcj_node *node, const bcj_stage *stage) {
    const bcj_node_methods *methods = bcj_node_methods_of(node);
    const bcj_stage *below = NULL;
    bcj_stage *own = NULL;
    node->stage = stage;
    for (uint32_t c = 0; c < node->n_children; c++) {
        bcj_node *child = node->children[c];
        bcj_edge edge = methods->edge ? methods->edge(node, c) : BCJ_EDGE_NONE;
        bcj_stage *fed = edge == BCJ_EDGE_NONE ? NULL : add_stage(plan, edge, child, node);
        const bcj_stage *small = assign_stages(plan, child, fed ? fed : stage);
        if (!fed && !below) below = small;
        if (fed && fed->small_leaf) own = fed;
    }
    if (!own) return below;
    own->next_independent = below;
    return own;
}

void bcj_plan_cut_into_stages(bcj_plan *plan, bcj_arena *arena) {
    plan->n_nodes = number_nodes(plan->root, 0);
    plan->stages = BCJ_ARENA_NEW(arena, bcj_stage, plan->n_nodes);
    plan->n_stages = 0;
    assign_stages(plan, plan->root, add_stage(plan, BCJ_EDGE_RESULT, plan->root, NULL));
}
