/* Decides which subplans run once for all their readers. */
#include "plan/planner.h"

/* Copies of nested subplans multiply, so beyond this even cheap ones are shared. */
#define MAX_PARTS_WITH_COPIES (BCJ_MAX_PARTS / 16)

static void list_under(bcj_planner *p, const bcj_logical *node, uint32_t visit, bcj_subplans *list) {
    for (uint32_t i = 0; i < node->n_children; i++) list_under(p, node->children[i], visit, list);
    if (node->kind != BCJ_NODE_SHARED) return;
    bcj_subplan *subplan = node->shared.subplan;
    if (subplan->visit != visit) {
        subplan->visit = visit;
        subplan->n_readers = 0;
        list_under(p, subplan->root, visit, list);
        BCJ_PUSH(p->arena, *list, subplan);
    }
    subplan->n_readers++;
}

bcj_subplans bcj_list_subplans(bcj_planner *p, bcj_subplan *statement) {
    bcj_subplans list = {0};
    list_under(p, statement->root, ++p->last_tag, &list);
    BCJ_PUSH(p->arena, list, statement);
    return list;
}

static bool is_costly(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++)
        if (is_costly(p, node->children[i])) return true;
    return bcj_methods_of(node->kind)->is_costly || bcj_is_volatile(p, node);
}

/* A copy takes each reader's own filters and columns, and streams into it. */
static bool is_copied(bcj_planner *p, const bcj_subplan *subplan) {
    return p->n_parts < MAX_PARTS_WITH_COPIES && p->n_joins < BCJ_MAX_JOINS / 2 && !is_costly(p, subplan->root);
}

static void count_new_readers(const bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) count_new_readers(node->children[i]);
    if (node->kind == BCJ_NODE_SHARED) node->shared.subplan->n_readers++;
}

/* The reader becomes a projection that renames the subplan's columns. */
static void inline_under(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) inline_under(p, node->children[i]);
    if (node->kind != BCJ_NODE_SHARED) return;
    bcj_shared_scan reader = node->shared;
    bool is_last = reader.subplan->n_readers == 1;
    if (!is_last && !is_copied(p, reader.subplan)) return;
    reader.subplan->n_readers--;
    bcj_logical_add_child(p, node, is_last ? reader.subplan->root : bcj_logical_clone(p, reader.subplan->root));
    if (!is_last) count_new_readers(node->children[0]);
    node->kind = BCJ_NODE_PROJECT;
    node->project = (bcj_projection){.slots = node->outputs};
    for (uint32_t i = 0; i < node->outputs.n; i++)
        BCJ_PUSH(p->arena, node->project.exprs,
                 bcj_replaced(p, bcj_slot_expr(p, reader.subplan->columns.items[reader.columns[i]])));
    bcj_end_replacing(p);
}

/* Puts the slots that projections merely rename in place of their new names. */
static void drop_renamings(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) drop_renamings(p, node->children[i]);
    if (p->replaced.n) bcj_replace_in_node(p, node);
    for (uint32_t i = 0; node->kind == BCJ_NODE_PROJECT && i < node->project.slots.n; i++)
        if (node->project.exprs.items[i]->kind == BCJ_EXPR_SLOT)
            bcj_replace(p, node->project.slots.items[i], node->project.exprs.items[i]);
}

void bcj_inline_subplans(bcj_planner *p, bcj_subplan *statement) {
    bcj_subplans all = bcj_list_subplans(p, statement);
    if (all.n == 1) return;
    for (uint32_t i = 0; i < all.n; i++) inline_under(p, all.items[i]->root);
    all = bcj_list_subplans(p, statement);
    for (uint32_t i = 0; i < all.n; i++) {
        drop_renamings(p, all.items[i]->root);
        all.items[i]->columns = bcj_replaced_slots(p, all.items[i]->columns);
        bcj_end_replacing(p);
    }
}
