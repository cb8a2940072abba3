/* Works out each node's outputs, and drops the columns and expressions that nothing uses.
 *
 * On the way down a slot is tagged by the first node that uses it. Tags only grow, and a slot is used only above the
 * node that defines it, so a node must give out exactly its slots that were tagged before it was entered. */
#include "plan/planner.h"

typedef struct {
    bcj_planner *p;
    uint32_t first_tag;
} pruning;

static void use_slot(const pruning *pass, bcj_slot slot) {
    uint32_t *tag = &pass->p->slots.items[slot].tag;
    if (*tag < pass->first_tag) *tag = pass->p->last_tag;
}

static const bcj_expr *use_expr(void *context, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) use_slot(context, expr->slot);
    for (uint32_t i = 0; i < expr->n_args; i++) use_expr(context, expr->args[i]);
    return expr;
}

static bool is_used(const pruning *pass, bcj_slot slot) { return pass->p->slots.items[slot].tag >= pass->first_tag; }

/* Of an array with an item per slot, or rows of them, the items whose slots are used. */
static void *keep_used(const pruning *pass, bcj_slots slots, const void *items, size_t width, size_t n_rows) {
    uint8_t *kept = bcj_array_copy(pass->p->arena, items, slots.n * n_rows, width), *out = kept;
    for (size_t i = 0; i < slots.n * n_rows; i++)
        if (is_used(pass, slots.items[i % slots.n])) out = mempcpy(out, (const uint8_t *)items + i * width, width);
    return kept;
}

static bcj_slots used_slots(const pruning *pass, bcj_slots slots) {
    bcj_slots kept = {0};
    for (uint32_t i = 0; i < slots.n; i++)
        if (is_used(pass, slots.items[i])) BCJ_PUSH(pass->p->arena, kept, slots.items[i]);
    return kept;
}

static void prune_union(const pruning *pass, bcj_node *node, uint32_t n_kept) {
    bcj_slots *inputs = BCJ_ARENA_NEW(pass->p->arena, bcj_slots, node->n_children);
    for (uint32_t i = 0; i < node->n_children; i++) {
        inputs[i] =
            (bcj_slots){n_kept, keep_used(pass, node->outputs, node->union_inputs[i].items, sizeof(bcj_slot), 1)};
        for (uint32_t j = 0; j < n_kept; j++) use_slot(pass, inputs[i].items[j]);
    }
    node->union_inputs = inputs;
}

/* For the nodes whose outputs define their slots. */
static void prune_source(const pruning *pass, bcj_node *node) {
    bcj_slots all = node->outputs, kept = used_slots(pass, all);
    if (node->kind == BCJ_NODE_SCAN) {
        node->scan.scan.columns = keep_used(pass, all, node->scan.scan.columns, sizeof(uint32_t), 1);
        node->scan.scan.n_columns = kept.n;
    } else if (node->kind == BCJ_NODE_DATASET) {
        node->dataset.columns = keep_used(pass, all, node->dataset.columns, sizeof(uint32_t), 1);
    } else if (node->kind == BCJ_NODE_VALUES && kept.n < all.n) {
        node->values.cells = keep_used(pass, all, node->values.cells, sizeof(void *), node->values.n_rows);
    } else if (node->kind == BCJ_NODE_UNION) {
        prune_union(pass, node, kept.n);
    }
    node->outputs = kept;
}

static void prune_definitions(const pruning *pass, bcj_node *node) {
    if (node->kind == BCJ_NODE_PROJECT) {
        bcj_slots kept = used_slots(pass, node->project.slots);
        node->project.exprs =
            (bcj_exprs){kept.n, keep_used(pass, node->project.slots, node->project.exprs.items, sizeof(void *), 1)};
        node->project.slots = kept;
    } else if (node->kind == BCJ_NODE_AGGREGATE) {
        const bcj_aggregate *all = node->aggregate.aggregates;
        uint32_t n_all = node->aggregate.n_aggregates;
        node->aggregate.n_aggregates = 0;
        for (uint32_t i = 0; i < n_all; i++)
            if (is_used(pass, all[i].slot)) bcj_aggregate_place(pass->p, node, all[i]);
    }
}

static void give_out(const pruning *pass, bcj_node *node, bcj_slots slots, uint32_t own_tag) {
    for (uint32_t i = 0; i < slots.n; i++)
        if (is_used(pass, slots.items[i]) && pass->p->slots.items[slots.items[i]].tag < own_tag)
            BCJ_PUSH(pass->p->arena, node->outputs, slots.items[i]);
}

static void set_outputs(const pruning *pass, bcj_node *node, uint32_t own_tag) {
    node->outputs = (bcj_slots){0};
    if (node->kind == BCJ_NODE_AGGREGATE) {
        give_out(pass, node, node->aggregate.key_slots, own_tag);
        for (uint32_t i = 0; i < node->aggregate.n_aggregates; i++)
            give_out(pass, node, (bcj_slots){1, &node->aggregate.aggregates[i].slot}, own_tag);
        return;
    }
    for (uint32_t i = 0; i < node->n_children; i++) give_out(pass, node, node->children[i]->outputs, own_tag);
    if (node->kind == BCJ_NODE_PROJECT) give_out(pass, node, node->project.slots, own_tag);
    if (node->kind == BCJ_NODE_JOIN && node->join.type == BCJ_JOIN_MARK)
        give_out(pass, node, (bcj_slots){1, &node->join.mark}, own_tag);
}

static bcj_node *prune(pruning *pass, bcj_node *node) {
    uint32_t own_tag = ++pass->p->last_tag;
    bool is_source = !node->n_children || node->kind == BCJ_NODE_UNION;
    if (is_source) prune_source(pass, node);
    else prune_definitions(pass, node);
    if (node->kind == BCJ_NODE_PROJECT && !node->project.slots.n) return prune(pass, node->children[0]);
    if (node->kind == BCJ_NODE_AGGREGATE && !node->aggregate.keys.n && !node->aggregate.n_aggregates)
        return bcj_one_row(pass->p);
    if (node->kind == BCJ_NODE_JOIN && node->join.type == BCJ_JOIN_MARK && !is_used(pass, node->join.mark))
        return prune(pass, node->children[0]);
    bcj_map_node(pass->p, node, use_expr, pass);
    for (uint32_t i = 0; i < node->n_children; i++) node->children[i] = prune(pass, node->children[i]);
    if (!is_source) set_outputs(pass, node, own_tag);
    return node;
}

void bcj_prune(bcj_planner *p, bcj_plan *plan) {
    pruning pass = {p, ++p->last_tag};
    for (uint32_t i = 0; i < plan->schema.n_fields; i++) use_slot(&pass, plan->result[i]);
    plan->root = prune(&pass, plan->root);
}
