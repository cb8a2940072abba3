/* UNION ALL. */
#include "plan/planner.h"

#define MAX_COPIED_PARTS 200000 /* of the conjuncts, into all the branches */

static void visit_union(bcj_visitor *v, bcj_logical *node) {
    bcj_slots *inputs = bcj_visit_array(v, node->union_inputs, node->n_children, sizeof *inputs);
    node->union_inputs = inputs;
    for (uint32_t i = 0; i < node->n_children; i++) bcj_visit_read_slots(v, &inputs[i]);
    bcj_visit_all_defined(v, &node->outputs);
}

static void explain_union(const bcj_printer *pr, const bcj_logical *node) { bcj_print_slots(pr, node->outputs); }

static bcj_logical *prune_union(const bcj_pruning *pass, bcj_logical *node) {
    bcj_slots kept = bcj_used_slots(pass, node->outputs);
    bcj_slots *inputs = BCJ_ARENA_NEW(pass->p->arena, bcj_slots, node->n_children);
    for (uint32_t i = 0; i < node->n_children; i++)
        inputs[i] =
            (bcj_slots){kept.n, bcj_used_items(pass, node->outputs, node->union_inputs[i].items, sizeof(bcj_slot), 1)};
    node->union_inputs = inputs;
    node->outputs = kept;
    return node;
}

static bool has_no_rows(const bcj_logical *node) {
    while (node->kind == BCJ_NODE_PROJECT) node = node->children[0];
    return node->kind == BCJ_NODE_VALUES && !node->values.n_rows;
}

/* One stays, to define the columns. */
static void drop_empty_branches(bcj_planner *p, bcj_logical *node) {
    bcj_slots *inputs = BCJ_ARENA_NEW(p->arena, bcj_slots, node->n_children);
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < node->n_children; i++) {
        if (has_no_rows(node->children[i]) && (n_kept || i + 1 < node->n_children)) continue;
        inputs[n_kept] = node->union_inputs[i];
        node->children[n_kept++] = node->children[i];
    }
    node->n_children = n_kept;
    node->union_inputs = inputs;
}

static bcj_logical *push_into_union(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                    const bcj_applied_later *later) {
    (void)later;
    uint64_t n_parts = 0;
    for (uint32_t i = 0; i < conjuncts.n; i++) n_parts += conjuncts.items[i]->n_nodes + 1;
    bool is_copied = n_parts * node->n_children <= MAX_COPIED_PARTS && p->n_parts <= BCJ_MAX_PARTS;
    for (uint32_t i = 0; i < node->n_children; i++) {
        bcj_exprs below = {0};
        for (uint32_t j = 0; j < node->outputs.n; j++)
            bcj_replace(p, node->outputs.items[j], bcj_slot_expr(p, node->union_inputs[i].items[j]));
        for (uint32_t j = 0; is_copied && j < conjuncts.n; j++)
            BCJ_PUSH(p->arena, below, bcj_replaced(p, conjuncts.items[j]));
        bcj_end_replacing(p);
        p->n_parts += is_copied ? n_parts : 0;
        node->children[i] = bcj_push_unordered(p, node->children[i], below, NULL);
    }
    drop_empty_branches(p, node);
    return is_copied ? node : bcj_stop_at(p, node, conjuncts);
}

static const bcj_expr *trace_union(const bcj_planner *p, const bcj_logical *node, uint32_t child, bcj_slot slot) {
    for (uint32_t i = 0; i < node->outputs.n; i++)
        if (node->outputs.items[i] == slot) return bcj_slot_expr(p, node->union_inputs[child].items[i]);
    return NULL;
}

const bcj_operator_methods bcj_union_methods = {"Union",
                                                .hides_input = true,
                                                .visit = visit_union,
                                                .explain = explain_union,
                                                .prune = prune_union,
                                                .push = push_into_union,
                                                .trace = trace_union};
