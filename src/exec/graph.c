#include "exec/graph.h"

#include "exec/methods.h"

#define SMALL_TABLE_BYTES (32 * BCJ_MIB)

const char *bcj_edge_name(bcj_edge edge) {
    static const char *const names[] = {"none", "broadcast", "hash", "range", "gather", "store", "union", "result"};
    return names[edge];
}

static uint32_t number_nodes(bcj_node *node, uint32_t next) {
    node->id = next++;
    for (uint32_t c = 0; c < node->n_children; c++) next = number_nodes(node->children[c], next);
    return next;
}

static bcj_edge edge_into(const bcj_node *node, uint32_t child) {
    const bcj_node_methods *methods = bcj_node_methods_of(node);
    return methods->edge ? methods->edge(node, child) : BCJ_EDGE_NONE;
}

/* NULL for a source. */
static bcj_node *streamed_child(const bcj_node *node) {
    for (uint32_t c = 0; c < node->n_children; c++)
        if (edge_into(node, c) == BCJ_EDGE_NONE) return node->children[c];
    return NULL;
}

static bool reads_small_table(const bcj_stage *stage) {
    const bcj_node *source = bcj_stage_source(stage);
    for (const bcj_node **node = stage->nodes; *node != source; node++)
        if ((*node)->kind != BCJ_NODE_FILTER && (*node)->kind != BCJ_NODE_PROJECT) return false;
    bool is_per_node = source->kind == BCJ_NODE_SCAN && bcj_table_describe(source->scan.table)->is_local;
    return bcj_node_methods_of(source)->is_table && !is_per_node &&
           stage->nodes[0]->estimated_bytes <= SMALL_TABLE_BYTES;
}

/* Adds the stage that ends at `top`, and then those that feed it. */
static void add_stages(bcj_plan *plan, bcj_edge edge, bcj_node *top, const bcj_node *consumer, bcj_arena *arena) {
    bcj_stage *stage = &plan->stages[plan->n_stages];
    *stage = (bcj_stage){plan->n_stages++, edge, .consumer = consumer};
    for (const bcj_node *node = top; node; node = streamed_child(node)) stage->n_nodes++;
    const bcj_node **next = stage->nodes = BCJ_ARENA_NEW(arena, const bcj_node *, stage->n_nodes);
    for (bcj_node *node = top; node; node = streamed_child(node)) {
        node->stage = stage;
        *next++ = node;
    }
    if (consumer)
        stage->awaited_build = edge == BCJ_EDGE_BROADCAST ? consumer->join.build_name : consumer->stage->awaited_build;
    stage->is_small = edge == BCJ_EDGE_BROADCAST && reads_small_table(stage);
    for (const bcj_node *node = top; node; node = streamed_child(node))
        for (uint32_t c = 0; c < node->n_children; c++)
            if (edge_into(node, c) != BCJ_EDGE_NONE)
                add_stages(plan, edge_into(node, c), node->children[c], node, arena);
}

void bcj_plan_cut_into_stages(bcj_plan *plan, bcj_arena *arena) {
    plan->n_nodes = number_nodes(plan->root, 0);
    plan->stages = BCJ_ARENA_NEW(arena, bcj_stage, plan->n_nodes);
    plan->n_stages = 0;
    add_stages(plan, BCJ_EDGE_RESULT, plan->root, NULL, arena);
}

bcj_stage bcj_stage_from(const bcj_node *node) {
    bcj_stage rest = *node->stage;
    while (rest.nodes[0] != node) rest.nodes++, rest.n_nodes--;
    assert(rest.n_nodes > 0);
    return rest;
}
