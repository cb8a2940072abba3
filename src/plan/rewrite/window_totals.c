/* A window over all rows, such as `sum(x) OVER ()`, would bring them to one rank. Instead they are stored where they
 * are, aggregated, and joined with the one row of results. */
#include "exec/window/spec.h"
#include "plan/planner.h"

#define LEAST_ROWS 100000 /* fewer are gathered sooner than they are joined */

static bool only_totals(const bcj_window *window) {
    for (const bcj_window_function *f = window->functions; f < window->functions + window->n_functions; f++)
        if (f->kind != BCJ_WINDOW_AGGREGATE || f->start.kind != BCJ_EDGE_UNBOUNDED || f->end.kind != BCJ_EDGE_UNBOUNDED)
            return false;
    return !window->partition.n && !window->n_keys;
}

static void turn_into_join(bcj_planner *p, bcj_logical *node) {
    bcj_logical *rows = node->children[0];
    bcj_logical *reader = bcj_read_shared(p, bcj_share_in_place(p, rows, rows->outputs, NULL));
    bcj_logical *totals = bcj_logical_new(p, BCJ_NODE_AGGREGATE, reader);
    for (uint32_t f = 0; f < node->window->n_functions; f++)
        bcj_aggregate_place(p, totals, node->window->functions[f].call);
    for (uint32_t i = 0; i < rows->outputs.n; i++)
        bcj_replace(p, rows->outputs.items[i], bcj_slot_expr(p, reader->outputs.items[i]));
    bcj_map_node(p, totals, bcj_replaced, p);
    bcj_end_replacing(p);
    bcj_logical *join = bcj_join_new(p, BCJ_JOIN_INNER, rows, totals, (bcj_exprs){0});
    join->outputs = node->outputs;
    join->name = node->name;
    *node = *join;
}

static bool join_totals_under(bcj_planner *p, bcj_logical *node) {
    bool is_due = node->kind == BCJ_NODE_WINDOW && only_totals(node->window) && node->estimate.rows >= LEAST_ROWS;
    bool has_changed = is_due;
    for (uint32_t i = 0; i < node->n_children; i++) has_changed |= join_totals_under(p, node->children[i]);
    if (is_due) turn_into_join(p, node);
    return has_changed;
}

bool bcj_join_window_totals(bcj_planner *p, bcj_subplan *statement) {
    if (!bcj_planner_may_use(p, BCJ_FAST_SHARED_SUBPLANS)) return false;
    bcj_subplans all = bcj_list_subplans(p, statement);
    bool has_changed = false;
    for (uint32_t i = 0; i < all.n; i++) has_changed |= join_totals_under(p, all.items[i]->root);
    return has_changed;
}
