/* Reads a table once where two scans of it are cut down by the same keys, as when rows are compared with an aggregate
 * over their own table. The scan under a runtime filter takes on the other's columns, and the rows that pass are
 * shared. */
#include "plan/rewrite/trace.h"

#define MAX_SHARE_KEPT 0.1

typedef struct {
    bcj_logical *filter;
    bcj_subplan *subplan; /* once it has a twin */
} filtered_scan;

typedef struct {
    bcj_planner *p;
    uint32_t n;
    filtered_scan *items;
} filtered_scans;

static bcj_logical *scan_under(bcj_logical *node) {
    bcj_logical *leaf = bcj_filtered_leaf(node);
    return leaf && leaf->kind == BCJ_NODE_SCAN ? leaf : NULL;
}

static void list_filtered(filtered_scans *list, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) list_filtered(list, node->children[i]);
    if (node->kind == BCJ_NODE_JOIN && node->join.is_runtime_filter && scan_under(node->children[0]) &&
        node->estimate.rows < MAX_SHARE_KEPT * scan_under(node->children[0])->estimate.rows)
        BCJ_PUSH(list->p->arena, *list, {node, NULL});
}

/* The column of its subplan that a reader's slot is. */
static uint32_t column_read(const bcj_logical *reader, const bcj_expr *key) {
    return key->kind == BCJ_EXPR_SLOT ? reader->shared.columns[bcj_position_of(reader->outputs, key->slot)]
                                      : UINT32_MAX;
}

/* Whether all the node's values of `key` are among those that the filter lets pass. */
static bool has_keys_of(bcj_planner *p, const bcj_logical *node, const bcj_expr *key, const bcj_logical *filter) {
    const bcj_logical *keys = filter->children[1];
    if (node->kind == BCJ_NODE_SHARED)
        return node->shared.subplan == keys->shared.subplan && key->kind == BCJ_EXPR_SLOT &&
               column_read(node, key) == column_read(keys, filter->join.keys.items[0].right);
    for (uint32_t i = 0; i < node->n_children && node->kind != BCJ_NODE_UNION; i++) {
        const bcj_expr *below = bcj_trace_key(p, node, i, key);
        if (below && has_keys_of(p, node->children[i], below, filter)) return true;
    }
    return false;
}

static uint32_t place_in_scan(const bcj_logical *scan, uint32_t column) {
    return bcj_position_of((bcj_slots){scan->outputs.n, scan->scan.scan.columns}, column);
}

static bcj_exprs conjuncts_of(const bcj_logical *node) {
    return node->kind == BCJ_NODE_FILTER ? node->filter : (bcj_exprs){0};
}

/* Whether `side` reads the filter's table under the same conditions, and `key` is the filter's. */
static bool is_twin(bcj_planner *p, bcj_logical *side, const bcj_expr *key, const bcj_logical *filter) {
    const bcj_logical *scan = scan_under(side), *other = scan_under(filter->children[0]);
    bcj_exprs own = conjuncts_of(side), others = conjuncts_of(filter->children[0]);
    if (scan == other || scan->scan.table != other->scan.table || own.n != others.n) return false;
    for (uint32_t i = 0; i < scan->outputs.n; i++) {
        uint32_t at = place_in_scan(other, scan->scan.scan.columns[i]);
        if (at < other->outputs.n) bcj_replace(p, scan->outputs.items[i], bcj_slot_expr(p, other->outputs.items[at]));
    }
    bool is_same = bcj_expr_equal(bcj_replaced(p, key), filter->join.keys.items[0].left);
    for (uint32_t i = 0; i < own.n && is_same; i++)
        is_same = bcj_expr_equal(bcj_replaced(p, own.items[i]), others.items[i]);
    bcj_end_replacing(p);
    return is_same;
}

/* The subplan has a column for each of the scan's. */
static void read_from(bcj_planner *p, bcj_logical *node, bcj_logical *scan, filtered_scan *twin) {
    bcj_logical *shared = scan_under(twin->filter->children[0]);
    uint32_t *places = BCJ_ARENA_NEW(p->arena, uint32_t, scan->outputs.n);
    for (uint32_t i = 0; i < scan->outputs.n; i++) {
        uint32_t column = scan->scan.scan.columns[i];
        if ((places[i] = place_in_scan(shared, column)) < shared->outputs.n) continue;
        const bcj_expr *slot = bcj_slot_expr(p, scan->outputs.items[i]);
        shared->scan.scan.columns =
            bcj_array_copy(p->arena, shared->scan.scan.columns, shared->outputs.n, sizeof column);
        shared->scan.scan.columns =
            bcj_array_append(p->arena, shared->scan.scan.columns, shared->outputs.n, &column, sizeof column);
        BCJ_PUSH(p->arena, shared->outputs, bcj_slot_new(p, slot->name, slot->type)->slot);
    }
    twin->subplan->columns = shared->outputs;
    bcj_share_in_place(p, node, scan->outputs, twin->subplan);
    node->shared.columns = places;
}

static void find_twin(filtered_scans *list, bcj_logical *join, uint32_t side, bcj_join_key pair) {
    bcj_planner *p = list->p;
    for (uint32_t i = 0; i < list->n; i++) {
        filtered_scan *twin = &list->items[i];
        bcj_logical *node = join->children[side];
        if (!scan_under(node) || pair.null_safe || !is_twin(p, node, side ? pair.right : pair.left, twin->filter) ||
            !has_keys_of(p, join->children[!side], side ? pair.left : pair.right, twin->filter))
            continue;
        if (!twin->subplan) {
            bcj_slots columns = scan_under(twin->filter->children[0])->outputs;
            columns.items = bcj_array_copy(p->arena, columns.items, columns.n, sizeof *columns.items);
            twin->subplan = bcj_share_in_place(p, twin->filter, columns, NULL);
            twin->filter = twin->subplan->root;
        }
        read_from(p, node, scan_under(node), twin);
    }
}

static void find_twins_under(filtered_scans *list, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) find_twins_under(list, node->children[i]);
    for (uint32_t side = 0; side < 2 && node->kind == BCJ_NODE_JOIN && !node->join.is_runtime_filter; side++)
        for (uint32_t k = 0; k < node->join.keys.n && bcj_drops_unmatched(node, side); k++)
            find_twin(list, node, side, node->join.keys.items[k]);
}

void bcj_share_twin_scans(bcj_planner *p, bcj_subplan *subplan) {
    filtered_scans list = {.p = p};
    if (bcj_planner_may_use(p, BCJ_FAST_SHARED_SUBPLANS)) list_filtered(&list, subplan->root);
    if (list.n) find_twins_under(&list, subplan->root);
}
