/* Decides which subplans run once for all their readers. */
#include "plan/planner.h"

/* Copies of nested subplans multiply, so beyond this even cheap ones are shared. */
#define MAX_PARTS_WITH_COPIES (BCJ_MAX_PARTS / 16)
/* Storing rows beats finding them again if they are this few of at least so many. */
#define MAX_SHARE_STORED 0.05
#define LEAST_ROWS_SCANNED 1e6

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

static double rows_scanned(const bcj_logical *node) {
    double n_rows = node->n_children ? 0 : node->estimate.rows;
    for (uint32_t i = 0; i < node->n_children; i++) n_rows += rows_scanned(node->children[i]);
    return n_rows;
}

static bool is_reader(bcj_planner *p, bcj_logical *node) {
    (void)p;
    return node->kind == BCJ_NODE_SHARED;
}

static bool is_filter(bcj_planner *p, bcj_logical *node) {
    (void)p;
    return node->kind == BCJ_NODE_FILTER;
}

bool bcj_is_selective(bcj_planner *p, bcj_logical *node) {
    if (!bcj_planner_may_use(p, BCJ_FAST_SHARED_SUBPLANS) || p->n_parts > MAX_PARTS_WITH_COPIES ||
        !bcj_tree_has(p, node, is_filter) || bcj_tree_has(p, node, is_reader))
        return false;
    uint32_t n_joins = p->n_joins;
    bcj_subplan *trial = bcj_share(p, bcj_logical_clone(p, node), (bcj_slots){0});
    bcj_end_replacing(p);
    p->n_joins = n_joins;
    bcj_push_filters(p, trial);
    bcj_prune(p, trial);
    bcj_estimate_tree(p, trial->root);
    double n_scanned = rows_scanned(trial->root);
    return n_scanned >= LEAST_ROWS_SCANNED && trial->root->estimate.rows < n_scanned * MAX_SHARE_STORED;
}

/* A copy takes each reader's own filters and columns, and streams into it. */
static bool is_copied(bcj_planner *p, bcj_subplan *subplan) {
    if (subplan->use == BCJ_SUBPLAN_UNDECIDED)
        subplan->use =
            is_costly(p, subplan->root) || bcj_is_selective(p, subplan->root) ? BCJ_SUBPLAN_SHARED : BCJ_SUBPLAN_COPIED;
    return subplan->use == BCJ_SUBPLAN_COPIED && p->n_parts < MAX_PARTS_WITH_COPIES && p->n_joins < BCJ_MAX_JOINS / 2;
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
    bcj_replace_renamed(p, node);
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
