/* Reads a table once where two scans of it are cut down by the same keys or conditions, as when rows are compared with
 * an aggregate over their own table. The scan that keeps more takes on the other's columns, and its rows are shared. */
#include "plan/rewrite/trace.h"

#define MAX_SHARE_KEPT 0.1
#define LEAST_ROWS_SCANNED 1e6
/* Nanoseconds to decode a byte of a column whose values are too many for a dictionary. */
#define PLAIN_BYTE 1.0
#define MAX_CODED_VALUES 131072
#define MAX_STORED_BYTES (256.0 * BCJ_MIB)

typedef struct {
    bcj_logical *filter;  /* a runtime filter, or conditions */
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

static bool keeps_few_by_keys(bcj_logical *node) {
    return node->kind == BCJ_NODE_JOIN && node->join.is_runtime_filter && scan_under(node->children[0]) &&
           node->estimate.rows < MAX_SHARE_KEPT * scan_under(node->children[0])->estimate.rows;
}

static bool has_conditions(bcj_logical *node) {
    return node->kind == BCJ_NODE_FILTER && scan_under(node) && node->children[0]->estimate.rows >= LEAST_ROWS_SCANNED;
}

static void list_filtered_by_keys(filtered_scans *list, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) list_filtered_by_keys(list, node->children[i]);
    if (keeps_few_by_keys(node)) BCJ_PUSH(list->p->arena, *list, {node, NULL});
}

/* Stored rows lose their order, and all of them are read. So a scan qualifies only if its rows go into an aggregate or
 * a relation, without meeting a join's keys, which might have spared it most of its reading. */
static void list_filtered_by_conditions(filtered_scans *list, bcj_logical *node, bool qualifies) {
    if (qualifies && has_conditions(node)) BCJ_PUSH(list->p->arena, *list, {node, NULL});
    for (uint32_t i = 0; i < node->n_children; i++) {
        bool is_join = node->kind == BCJ_NODE_JOIN, streams = bcj_streams_input(node, i);
        bool holds_rows = node->kind == BCJ_NODE_AGGREGATE || (is_join && !streams);
        list_filtered_by_conditions(list, node->children[i],
                                    holds_rows || (qualifies && streams && !(is_join && node->join.keys.n)));
    }
}

static bool depends_on_order(bcj_planner *p, bcj_logical *node) {
    return node->kind == BCJ_NODE_NUMBER || bcj_is_volatile(p, node);
}

/* The scan and its conditions. */
static bcj_logical *input_of(const filtered_scan *twin) {
    return twin->filter->kind == BCJ_NODE_FILTER ? twin->filter : twin->filter->children[0];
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

/* Whether `side` reads the twin's table under all the twin's conditions, and `key`, if given, is the twin's. Lists the
 * side's other conditions. */
static bool is_twin(bcj_planner *p, bcj_logical *side, const bcj_expr *key, const filtered_scan *twin,
                    bcj_exprs *rest) {
    const bcj_logical *scan = scan_under(side), *other = scan_under(input_of(twin));
    bcj_exprs own = conjuncts_of(side), others = conjuncts_of(input_of(twin)), renamed = {0};
    if (scan == other || scan->scan.table != other->scan.table) return false;
    for (uint32_t i = 0; i < scan->outputs.n; i++) {
        uint32_t at = place_in_scan(other, scan->scan.scan.columns[i]);
        if (at < other->outputs.n) bcj_replace(p, scan->outputs.items[i], bcj_slot_expr(p, other->outputs.items[at]));
    }
    bool is_same = !key || bcj_expr_equal(bcj_replaced(p, key), twin->filter->join.keys.items[0].left);
    *rest = (bcj_exprs){0};
    for (uint32_t i = 0; i < own.n; i++) {
        BCJ_PUSH(p->arena, renamed, bcj_replaced(p, own.items[i]));
        if (bcj_find_expr(others, renamed.items[i]) == others.n) BCJ_PUSH(p->arena, *rest, own.items[i]);
    }
    bcj_end_replacing(p);
    for (uint32_t i = 0; i < others.n; i++)
        is_same &= !others.items[i]->is_volatile && bcj_find_expr(renamed, others.items[i]) < renamed.n;
    return is_same;
}

/* Turns `side` into a reader of the twin's rows, under the `rest` of its conditions. The subplan has a column for each
 * of the scan's. */
static void read_from(bcj_planner *p, bcj_logical *side, bcj_exprs rest, filtered_scan *twin) {
    bcj_logical *scan = scan_under(side), *shared = scan_under(input_of(twin)), *node = rest.n ? scan : side;
    if (!twin->subplan) {
        bcj_slots columns = shared->outputs;
        columns.items = bcj_array_copy(p->arena, columns.items, columns.n, sizeof *columns.items);
        twin->subplan = bcj_share_in_place(p, twin->filter, columns, NULL);
        twin->filter = twin->subplan->root;
    }
    if (rest.n) side->filter = rest;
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
        bcj_exprs rest;
        if (scan_under(node) && !pair.null_safe && is_twin(p, node, side ? pair.right : pair.left, twin, &rest) &&
            has_keys_of(p, join->children[!side], side ? pair.left : pair.right, twin->filter))
            read_from(p, node, rest, twin);
    }
}

/* Looks under `node` for a join that is probed, for the values of `key`, by the column that `probe` is in `later`. Its
 * rows can serve both joins once they are filtered by those values alone. That skips no row group by conditions, so
 * one of the scans must have none. */
static void filter_earlier_probe(bcj_planner *p, bcj_logical *node, const bcj_expr *key, bcj_logical *later,
                                 const bcj_expr *probe) {
    if (node->kind != BCJ_NODE_JOIN || node->join.is_runtime_filter) return;
    bool builds_left = node->join.build_left;
    const bcj_logical *scan = scan_under(later), *other = scan_under(bcj_probe_side(node));
    const bcj_expr *built = bcj_trace_key(p, node, !builds_left, key);
    if (!built) return;
    bool may_serve = other && other->scan.table == scan->scan.table && (scan == later || other == bcj_probe_side(node));
    for (uint32_t k = 0; may_serve && k < node->join.keys.n; k++) {
        bcj_join_key pair = node->join.keys.items[k];
        const bcj_expr *earlier = bcj_probe_key(&node->join, pair);
        if (pair.null_safe || !bcj_drops_unmatched(node, builds_left) || earlier->kind != BCJ_EXPR_SLOT ||
            bcj_column_scanned(other, earlier) != bcj_column_scanned(scan, probe) ||
            !bcj_expr_equal(built, bcj_build_key(&node->join, pair)))
            continue;
        bcj_filter_probe_scan(p, node, pair, MAX_SHARE_KEPT);
        return;
    }
    filter_earlier_probe(p, bcj_build_side(node), built, later, probe);
}

static void filter_earlier_probes_under(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) filter_earlier_probes_under(p, node->children[i]);
    if (node->kind != BCJ_NODE_JOIN || node->join.is_runtime_filter) return;
    bool builds_left = node->join.build_left;
    const bcj_logical *scan = scan_under(bcj_probe_side(node));
    if (!scan || scan->estimate.rows < LEAST_ROWS_SCANNED || !bcj_drops_unmatched(node, builds_left)) return;
    for (uint32_t k = 0; k < node->join.keys.n; k++) {
        bcj_join_key pair = node->join.keys.items[k];
        const bcj_expr *probe = bcj_probe_key(&node->join, pair);
        if (!pair.null_safe && probe->kind == BCJ_EXPR_SLOT)
            filter_earlier_probe(p, bcj_build_side(node), bcj_build_key(&node->join, pair), bcj_probe_side(node),
                                 probe);
    }
}

static void find_twins_under(filtered_scans *list, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) find_twins_under(list, node->children[i]);
    for (uint32_t side = 0; side < 2 && node->kind == BCJ_NODE_JOIN && !node->join.is_runtime_filter; side++)
        for (uint32_t k = 0; k < node->join.keys.n && bcj_drops_unmatched(node, side); k++)
            find_twin(list, node, side, node->join.keys.items[k]);
}

/* Whether decoding their common columns again would cost more than storing the twin's rows with the columns of both. */
static bool sharing_pays(bcj_planner *p, const bcj_logical *scan, const filtered_scan *twin) {
    const bcj_logical *other = scan_under(twin->filter);
    bcj_input_size stored = {twin->filter->estimate, other->row_bytes};
    double plain_bytes = 0;
    bcj_load_columns(p, scan);
    for (uint32_t i = 0; i < scan->outputs.n; i++) {
        const bcj_expr *slot = bcj_slot_expr(p, scan->outputs.items[i]);
        double n_values = bcj_estimate_expr(p, slot).domain;
        if (place_in_scan(other, scan->scan.scan.columns[i]) == other->outputs.n)
            stored.row_bytes += bcj_type_bytes(slot->type);
        else if (!n_values || n_values > MAX_CODED_VALUES) plain_bytes += bcj_type_bytes(slot->type);
    }
    return stored.estimate.rows * stored.row_bytes <= MAX_STORED_BYTES &&
           2 * bcj_store_time(stored) < scan->estimate.rows * plain_bytes * PLAIN_BYTE;
}

static void share_by_conditions(bcj_planner *p, bcj_logical *root) {
    filtered_scans list = {.p = p};
    if (!bcj_tree_has(p, root, depends_on_order)) list_filtered_by_conditions(&list, root, false);
    for (filtered_scan *twin = list.items; twin < list.items + list.n; twin++)
        for (const filtered_scan *reader = list.items; reader < list.items + list.n; reader++) {
            bcj_exprs rest;
            if (!reader->subplan && has_conditions(twin->filter) && has_conditions(reader->filter) &&
                is_twin(p, reader->filter, NULL, twin, &rest) && sharing_pays(p, scan_under(reader->filter), twin))
                read_from(p, reader->filter, rest, twin);
        }
}

void bcj_share_twin_scans(bcj_planner *p, bcj_subplan *subplan) {
    if (!bcj_planner_may_use(p, BCJ_FAST_SHARED_SUBPLANS)) return;
    filtered_scans list = {.p = p};
    filter_earlier_probes_under(p, subplan->root);
    list_filtered_by_keys(&list, subplan->root);
    if (list.n) find_twins_under(&list, subplan->root);
    share_by_conditions(p, subplan->root);
}
