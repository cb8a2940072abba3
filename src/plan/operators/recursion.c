/* WITH RECURSIVE, and its references to itself. */
#include "exec/recursion.h"
#include "plan/planner.h"

/* Guesses. Small levels make the step build on them, and stream the tables that it joins. */
#define ROWS_PER_LEVEL 1000
#define N_LEVELS 10

static void visit_recursion(bcj_visitor *v, bcj_logical *node) {
    bcj_recursion *recursion = node->recursion = bcj_visit_array(v, node->recursion, 1, sizeof *recursion);
    bcj_visit_setting(v, recursion->id);
    for (uint32_t i = 0; i < node->n_children; i++) bcj_visit_read_slots(v, &recursion->inputs[i]);
    bcj_visit_all_defined(v, &recursion->slots);
}

static void explain_recursion(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " %s", node->recursion->name);
    bcj_print_slots(pr, node->recursion->slots);
}

static bcj_estimate estimate_recursion(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)p;
    return bcj_estimate_exactly(node->n_children ? input.rows * N_LEVELS : ROWS_PER_LEVEL);
}

const bcj_operator_methods bcj_recursion_methods = {"UnionLoop",
                                                    .hides_input = true,
                                                    .is_costly = true,
                                                    .visit = visit_recursion,
                                                    .explain = explain_recursion,
                                                    .estimate = estimate_recursion};
const bcj_operator_methods bcj_previous_methods = {"UnionLoopRef", .visit = visit_recursion,
                                                   .explain = explain_recursion, .estimate = estimate_recursion};

typedef struct {
    uint32_t visit;
    uint64_t read, run; /* a bit for each recursion */
} recursions;

static void find_recursions(const bcj_logical *node, recursions *found) {
    if (node->kind == BCJ_NODE_PREVIOUS) found->read |= UINT64_C(1) << node->recursion->id;
    if (node->kind == BCJ_NODE_RECURSION) found->run |= UINT64_C(1) << node->recursion->id;
    if (node->kind == BCJ_NODE_SHARED && node->shared.subplan->visit != found->visit) {
        node->shared.subplan->visit = found->visit;
        find_recursions(node->shared.subplan->root, found);
    }
    for (uint32_t i = 0; i < node->n_children; i++) find_recursions(node->children[i], found);
}

bool bcj_varies_by_level(bcj_planner *p, const bcj_logical *node) {
    recursions found = {.visit = ++p->last_tag};
    find_recursions(node, &found);
    return found.read & ~found.run;
}
