/* Finds the costly subtrees that a statement has more than once, as when a view is used twice, and runs each once. That
 * saves the work, and gives all uses the same rows: two runs of a sum of doubles may round differently. */
#include "base/hash.h"
#include "plan/planner.h"

typedef struct {
    bcj_logical *node;
    uint64_t outline;     /* of the tree's shape: cheap, and the same for twins */
    uint32_t first_below; /* the candidates from there up to this one are inside it */
    const char *signature;
    bool is_gone;
} candidate;

typedef struct {
    uint32_t n;
    candidate *items;
} candidates;

static bool is_filtered_join(const bcj_logical *node) {
    return node->kind == BCJ_NODE_FILTER && node->children[0]->kind == BCJ_NODE_JOIN;
}

static uint64_t list_candidates(bcj_planner *p, bcj_logical *node, candidates *list) {
    uint32_t first_below = list->n;
    uint64_t outline = bcj_hash_combine(node->kind, node->outputs.n);
    for (uint32_t i = 0; i < node->n_children; i++)
        outline = bcj_hash_combine(outline, list_candidates(p, node->children[i], list));
    if (bcj_methods_of(node->kind)->is_costly || is_filtered_join(node))
        BCJ_PUSH(p->arena, *list, {node, outline, first_below, NULL, false});
    return outline;
}

static const char *signature_of(bcj_planner *p, candidate *tree) {
    if (!tree->signature) tree->signature = bcj_sign_tree(p, tree->node);
    return tree->signature;
}

static bool are_twins(bcj_planner *p, candidate *a, candidate *b) {
    return a->outline == b->outline && !a->is_gone && !b->is_gone && signature_of(p, a) && signature_of(p, b) &&
           strcmp(a->signature, b->signature) == 0;
}

static bcj_subplan *share(bcj_planner *p, bcj_logical *node, bcj_subplan *twin) {
    bcj_slots columns = {0};
    bcj_add_visible(p, &columns, node);
    return bcj_share_in_place(p, node, columns, twin);
}

void bcj_share_repeats(bcj_planner *p, bcj_subplan *statement) {
    if (!bcj_planner_may_use(p, BCJ_FAST_SHARED_SUBPLANS)) return;
    bcj_subplans all = bcj_list_subplans(p, statement);
    candidates list = {0};
    for (uint32_t i = 0; i < all.n; i++) list_candidates(p, all.items[i]->root, &list);
    /* A tree comes after those inside it, so going backwards meets the largest first. */
    for (uint32_t i = list.n; i-- > 0;) {
        bcj_subplan *subplan = NULL;
        for (uint32_t j = i; j-- > 0;) {
            if (!are_twins(p, &list.items[i], &list.items[j])) continue;
            if (!subplan && is_filtered_join(list.items[i].node) && !bcj_is_selective(p, list.items[i].node)) break;
            if (!subplan) subplan = share(p, list.items[i].node, NULL);
            share(p, list.items[j].node, subplan);
            for (uint32_t k = list.items[j].first_below; k <= j; k++) list.items[k].is_gone = true;
        }
    }
}
