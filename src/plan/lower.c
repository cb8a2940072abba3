/* Copies the finished logical plan into the physical one, and cuts that into stages. */
#include "exec/graph.h"
#include "plan/fields.h"
#include "plan/rewrite/trace.h"

#define LEAST_CLUSTERED_GROUPS 500000

static bcj_node *lower(bcj_planner *p, bcj_logical *logical, bcj_planned *out);

static void lower_reader(bcj_planner *p, bcj_node *node, bcj_planned *out) {
    bcj_subplan *subplan = node->shared.subplan;
    if (!subplan->lowered) {
        bcj_shared_plan *plan = subplan->lowered = BCJ_ARENA_NEW(p->arena, bcj_shared_plan, 1);
        plan->id = out->plan.n_shared++;
        plan->varies_by_level = bcj_varies_by_level(p, subplan->root);
        plan->root = lower(p, subplan->root, out);
        for (uint32_t c = 0; c < subplan->columns.n; c++)
            if (subplan->is_read[c]) BCJ_PUSH(p->arena, plan->columns, subplan->columns.items[c]);
        node->n_children = 1;
        node->children = &plan->root;
    }
    uint32_t *columns = BCJ_ARENA_NEW(p->arena, uint32_t, node->outputs.n);
    for (uint32_t i = 0; i < node->outputs.n; i++)
        for (uint32_t c = 0; c < node->shared.columns[i]; c++) columns[i] += subplan->is_read[c];
    node->shared = (bcj_shared_scan){.plan = subplan->lowered, .columns = columns};
}

/* Whether the key is a clustered column of the scan whose rows stream through the node. */
static bool is_clustered(bcj_planner *p, const bcj_logical *node, const bcj_expr *key) {
    if (!key) return false;
    if (node->kind == BCJ_NODE_SCAN && key->kind == BCJ_EXPR_SLOT)
        return bcj_table_column_statistics(node->scan.table, bcj_column_scanned(node, key)).is_clustered;
    if (node->kind != BCJ_NODE_JOIN && !bcj_methods_of(node->kind)->is_row_by_row) return false;
    uint32_t child = node->kind == BCJ_NODE_JOIN && node->join.build_left;
    return is_clustered(p, node->children[child], bcj_trace_key(p, node, child, key));
}

static void lower_join(bcj_planner *p, bcj_logical *logical, bcj_node *node, bcj_planned *out) {
    const bcj_join *join = &logical->join;
    node->join.has_clustered_probes =
        join->keys.n == 1 && is_clustered(p, bcj_probe_side(logical), bcj_probe_key(join, join->keys.items[0]));
    node->join.signature = bcj_varies_by_level(p, bcj_build_side(logical)) ? NULL : bcj_sign_relation(p, logical);
    node->join.cache = bcj_cache_under(bcj_build_side(logical));
    if (!node->join.is_runtime_filter)
        out->joins = bcj_array_append(p->arena, out->joins, out->n_joins++, &node, sizeof(void *));
}

/* Neighbouring groups are merged by one thread, so they must be many, and each a row and not a list of values. */
static bool has_clustered_groups(bcj_planner *p, const bcj_logical *node) {
    bcj_exprs keys = node->aggregate.keys;
    if (keys.n != 1 || node->aggregate.sets.n || node->estimate.rows < LEAST_CLUSTERED_GROUPS ||
        !bcj_planner_may_use(p, BCJ_FAST_DIRECT_GROUPS))
        return false;
    for (uint32_t a = 0; a < node->aggregate.n_aggregates; a++)
        if (bcj_aggregate_is_holistic(node->aggregate.aggregates[a].kind)) return false;
    bcj_layout layout = bcj_type_layout(keys.items[0]->type);
    return (layout == BCJ_LAYOUT_I32 || layout == BCJ_LAYOUT_I64) && is_clustered(p, node->children[0], keys.items[0]);
}

static bcj_node *lower(bcj_planner *p, bcj_logical *logical, bcj_planned *out) {
    if (logical->kind == BCJ_NODE_FILTER && logical->children[0]->kind == BCJ_NODE_SCAN)
        bcj_bound_scan(p, logical->children[0], logical->filter);
    bcj_node *node = BCJ_ARENA_NEW(p->arena, bcj_node, 1);
    *node = (bcj_node){.kind = logical->kind,
                       .n_children = logical->n_children,
                       .children = BCJ_ARENA_NEW(p->arena, bcj_node *, logical->n_children),
                       .outputs = logical->outputs,
                       .estimated_rows = logical->estimate.rows,
                       .estimated_bytes = bcj_estimated_bytes(logical),
                       .origin = logical,
                       .details = logical->details};
    for (uint32_t i = 0; i < node->n_children; i++) node->children[i] = lower(p, logical->children[i], out);
    if (node->kind == BCJ_NODE_SHARED) lower_reader(p, node, out);
    if (node->kind == BCJ_NODE_JOIN) lower_join(p, logical, node, out);
    if (node->kind == BCJ_NODE_AGGREGATE) node->aggregate.is_clustered = has_clustered_groups(p, logical);
    return node;
}

void bcj_lower(bcj_planner *p, const bcj_subplan *statement, bcj_planned *out) {
    out->plan.root = lower(p, statement->root, out);
    out->plan.is_volatile = bcj_tree_has(p, statement->root, bcj_is_volatile);
    out->plan.result = statement->columns.items;
    out->plan.n_slots = p->fields.n;
    out->plan.slots = p->fields.items;
    bcj_find_used_fields(p, &out->plan);
    bcj_plan_cut_into_stages(&out->plan, p->arena);
    out->profile = bcj_profile_for(&out->plan, p->arena);
}
