/* Works out each node's outputs, and drops the columns and expressions that nothing uses.
 *
 * On the way down a slot is tagged by the first node that uses it. Tags only grow, and a slot is used only above the
 * node that defines it, so a node must give out exactly its slots that were tagged before it was entered. */
#include "plan/planner.h"

typedef struct {
    bcj_visitor visitor;
    bcj_pruning pass;
} pruner;

static void use_slot(const bcj_pruning *pass, bcj_slot slot) {
    uint32_t *tag = &pass->p->slots.items[slot].tag;
    if (*tag < pass->first_tag) *tag = pass->p->last_tag;
}

static void use_expr(const bcj_pruning *pass, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) use_slot(pass, expr->slot);
    for (uint32_t i = 0; i < expr->n_args; i++) use_expr(pass, expr->args[i]);
}

static void note_use(bcj_visitor *v, const bcj_expr **expr) { use_expr(&((pruner *)v)->pass, *expr); }

bool bcj_slot_is_used(const bcj_pruning *pass, bcj_slot slot) {
    return pass->p->slots.items[slot].tag >= pass->first_tag;
}

void *bcj_used_items(const bcj_pruning *pass, bcj_slots slots, const void *items, size_t width, size_t n_rows) {
    uint8_t *kept = bcj_array_copy(pass->p->arena, items, slots.n * n_rows, width), *out = kept;
    for (size_t i = 0; i < slots.n * n_rows; i++)
        if (bcj_slot_is_used(pass, slots.items[i % slots.n]))
            out = mempcpy(out, (const uint8_t *)items + i * width, width);
    return kept;
}

bcj_slots bcj_used_slots(const bcj_pruning *pass, bcj_slots slots) {
    bcj_slots kept = {0};
    for (uint32_t i = 0; i < slots.n; i++)
        if (bcj_slot_is_used(pass, slots.items[i])) BCJ_PUSH(pass->p->arena, kept, slots.items[i]);
    return kept;
}

static void give_out(const bcj_pruning *pass, bcj_logical *node, bcj_slots slots, uint32_t own_tag) {
    for (uint32_t i = 0; i < slots.n; i++)
        if (bcj_slot_is_used(pass, slots.items[i]) && pass->p->slots.items[slots.items[i]].tag < own_tag)
            BCJ_PUSH(pass->p->arena, node->outputs, slots.items[i]);
}

static bcj_logical *prune(pruner *run, bcj_logical *node) {
    bcj_planner *p = run->pass.p;
    const bcj_operator_methods *methods = bcj_methods_of(node->kind);
    bcj_logical *instead = methods->prune ? methods->prune(&run->pass, node) : node;
    if (instead != node) return prune(run, instead);
    uint32_t own_tag = ++p->last_tag;
    methods->visit(&run->visitor, node);
    for (uint32_t i = 0; i < node->n_children; i++) node->children[i] = prune(run, node->children[i]);
    bcj_slots defined = {0};
    bcj_add_defined(p, &defined, node);
    node->outputs = (bcj_slots){0};
    for (uint32_t i = 0; i < node->n_children; i++) give_out(&run->pass, node, node->children[i]->outputs, own_tag);
    give_out(&run->pass, node, defined, own_tag);
    return node;
}

void bcj_prune(bcj_planner *p, bcj_subplan *statement) {
    bcj_subplans all = bcj_list_subplans(p, statement);
    for (uint32_t i = 0; i < all.n; i++) all.items[i]->is_read = BCJ_ARENA_NEW(p->arena, bool, all.items[i]->columns.n);
    for (uint32_t i = all.n; i-- > 0;) {
        bcj_subplan *subplan = all.items[i];
        pruner run = {{.p = p, .reads = note_use}, {p, ++p->last_tag}};
        for (uint32_t c = 0; c < subplan->columns.n; c++)
            if (subplan == statement || subplan->is_read[c]) use_slot(&run.pass, subplan->columns.items[c]);
        subplan->root = prune(&run, subplan->root);
    }
}
