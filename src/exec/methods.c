#include "exec/methods.h"

#include "exec/aggregate/aggregate.h"
#include "exec/dataset_internal.h"
#include "exec/join/join.h"
#include "exec/leaves.h"
#include "exec/recursion.h"
#include "exec/shared.h"
#include "exec/sort/sort.h"
#include "exec/window/spec.h"
#include "exec/window/window.h"

/* Sources. */

static bcj_status open_scan(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    /* The ranks inspect such a table's files together, and none may do that while another is casting a failure. */
    if (bcj_table_describe(run->node->scan.table)->is_partial) BCJ_TRY(bcj_agree(run->query->team, BCJ_OK, err));
    return bcj_agree_if_failed(run->query, bcj_scan_source_new(run->query, run->node, run->links, run->sink, out, err),
                               err);
}

static bcj_status open_dataset(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    const bcj_dataset_scan *scan = &run->node->dataset;
    bcj_status st = bcj_dataset_source_new(run->query, scan->dataset, run->node->outputs, scan->columns, out, err);
    return bcj_agree_if_failed(run->query, st, err);
}

static bcj_status open_generated(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    return bcj_agree_if_failed(run->query, bcj_generated_source_new(run->query, run->node, out, err), err);
}

static bcj_status next_union_input(bcj_node_run *run, bcj_stage_inputs *inputs, bcj_error *err) {
    (void)err;
    run->link.child = run->n_inputs_run;
    if (run->link.child < run->node->n_children)
        bcj_stage_inputs_add(inputs, run->node->children[run->link.child], NULL);
    return BCJ_OK;
}

/* Edges. */

static bcj_edge into_union(const bcj_node *node, uint32_t child) {
    (void)node, (void)child;
    return BCJ_EDGE_UNION;
}

static bcj_edge into_store(const bcj_node *node, uint32_t child) {
    (void)node, (void)child;
    return BCJ_EDGE_STORE;
}

static bcj_edge into_ranges(const bcj_node *node, uint32_t child) {
    (void)node, (void)child;
    return BCJ_EDGE_RANGE;
}

static bcj_edge into_groups(const bcj_node *node, uint32_t child) {
    (void)child;
    return node->aggregate.keys.n ? BCJ_EDGE_HASH : BCJ_EDGE_GATHER;
}

static bcj_edge into_window(const bcj_node *node, uint32_t child) {
    (void)child;
    return node->window->partition.n ? BCJ_EDGE_HASH : BCJ_EDGE_GATHER;
}

static bcj_edge into_join(const bcj_node *node, uint32_t child) {
    if (!bcj_join_may_broadcast(&node->join) && !node->join.is_runtime_filter) return BCJ_EDGE_HASH;
    return node->children[child] == bcj_join_build_child(node) ? BCJ_EDGE_BROADCAST : BCJ_EDGE_NONE;
}

/* Partitioning. */

bool bcj_keys_determine(bcj_exprs keys, const bcj_expr *expr) {
    if (expr->is_volatile) return false;
    for (uint32_t k = 0; k < keys.n; k++)
        if (bcj_expr_equal(keys.items[k], expr)) return true;
    /* Equal reals, such as the two zeros, may give different results. */
    return expr->kind == BCJ_EXPR_CALL && expr->n_args == 1 && bcj_type_is_integer(expr->args[0]->type) &&
           bcj_keys_determine(keys, expr->args[0]);
}

static bool as_child(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena) {
    return bcj_node_is_partitioned_by(query, node->children[0], keys, arena);
}

static bool as_projected_child(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena) {
    const bcj_expr **defined = BCJ_ARENA_NEW(arena, const bcj_expr *, keys.n);
    for (uint32_t k = 0; k < keys.n; k++) {
        defined[k] = keys.items[k];
        for (uint32_t i = 0; keys.items[k]->kind == BCJ_EXPR_SLOT && i < node->project.slots.n; i++)
            if (node->project.slots.items[i] == keys.items[k]->slot) defined[k] = node->project.exprs.items[i];
    }
    return as_child(query, node, (bcj_exprs){keys.n, defined}, arena);
}

static bool determine_all(bcj_exprs keys, bcj_exprs own) {
    for (uint32_t k = 0; k < own.n; k++)
        if (!bcj_keys_determine(keys, own.items[k])) return false;
    return true;
}

static bool by_group_keys(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena) {
    /* Groups of different sets may have equal keys, and still lie apart. */
    return !node->aggregate.sets.n &&
           determine_all(keys, bcj_query_slot_exprs(query, node->aggregate.key_slots, arena));
}

static bool by_window_keys(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena) {
    (void)query, (void)arena;
    return determine_all(keys, node->window->partition);
}

bool bcj_node_is_partitioned_by(const bcj_query_state *query, const bcj_node *node, bcj_exprs keys, bcj_arena *arena) {
    const bcj_node_methods *methods = bcj_node_methods_of(node);
    return methods->is_partitioned_by && methods->is_partitioned_by(query, node, keys, arena);
}

/* Choices that a run makes. */

static bool cuts_order(const bcj_node *node) { return node->order.limit != BCJ_NO_LIMIT || node->order.offset; }

static bool picks_a_value(const bcj_node *node) {
    for (uint32_t a = 0; a < node->aggregate.n_aggregates; a++)
        if (bcj_aggregate_is_arbitrary(&node->aggregate.aggregates[a])) return true;
    return false;
}

static bool orders_ties_freely(const bcj_node *node) {
    (void)node;
    return true;
}

static const bcj_node_methods methods_by_kind[] = {
    [BCJ_NODE_SCAN] = {"Scan", .open_source = open_scan, .is_table = true},
    [BCJ_NODE_DATASET] = {"InMemoryTableScan", .open_source = open_dataset, .is_table = true},
    [BCJ_NODE_VALUES] = {"LocalTableScan", .open_source = open_generated, .is_table = true},
    [BCJ_NODE_RANGE] = {"Range", .open_source = open_generated, .is_table = true},
    [BCJ_NODE_SHARED] = {"SharedScan", .next_inputs = bcj_shared_next_inputs, .open_source = bcj_shared_open_source,
                         .close = bcj_shared_close, .edge = into_store},
    [BCJ_NODE_FILTER] = {"Filter", .compile = bcj_compile_filter, .keeps_order = true, .is_partitioned_by = as_child},
    [BCJ_NODE_PROJECT] = {"Project", .compile = bcj_compile_projection, .keeps_order = true,
                          .is_partitioned_by = as_projected_child},
    [BCJ_NODE_GENERATE] = {"Generate", .compile = bcj_compile_generator, .keeps_order = true,
                           .is_partitioned_by = as_child},
    [BCJ_NODE_NUMBER] = {"NumberRows", .compile = bcj_compile_numbering, .keeps_order = true,
                         .is_partitioned_by = as_child},
    [BCJ_NODE_JOIN] = {"Join", .next_inputs = bcj_join_next_inputs, .drain = bcj_join_drain, .close = bcj_join_close,
                       .compile = bcj_compile_probe, .edge = into_join,
                       .is_partitioned_by = bcj_join_is_partitioned_by},
    [BCJ_NODE_AGGREGATE] = {"HashAggregate", .open_sink = bcj_aggregate_open_sink,
                            .open_source = bcj_aggregate_open_source, .close = bcj_aggregate_close, .edge = into_groups,
                            .is_partitioned_by = by_group_keys, .may_vary = picks_a_value},
    [BCJ_NODE_WINDOW] = {"Window", .open_sink = bcj_window_open_sink, .open_source = bcj_window_open_source,
                         .close = bcj_window_close, .edge = into_window, .is_partitioned_by = by_window_keys,
                         .may_vary = orders_ties_freely},
    [BCJ_NODE_SORT] = {"Sort", .open_sink = bcj_sort_open_sink, .open_source = bcj_sort_open_source,
                       .close = bcj_sort_close, .edge = into_ranges, .may_vary = cuts_order},
    [BCJ_NODE_LIMIT] = {"Limit", .open_sink = bcj_limit_open_sink, .open_source = bcj_limit_open_source,
                        .close = bcj_limit_close, .edge = into_ranges, .may_vary = cuts_order},
    [BCJ_NODE_UNION] = {"Union", .next_inputs = next_union_input, .compile = bcj_compile_union, .edge = into_union},
    [BCJ_NODE_RECURSION] = {"UnionLoop", .next_inputs = bcj_recursion_next_inputs, .drain = bcj_recursion_drain,
                            .close = bcj_recursion_close, .edge = into_store},
    [BCJ_NODE_PREVIOUS] = {"UnionLoopRef", .open_source = bcj_previous_open_source},
};

const bcj_node_methods *bcj_node_methods_of(const bcj_node *node) {
    assert(node->kind < BCJ_COUNT(methods_by_kind) && methods_by_kind[node->kind].name);
    return &methods_by_kind[node->kind];
}

bool bcj_links_keep_order(const bcj_link *links) {
    for (; links; links = links->above)
        if (!bcj_node_methods_of(links->node)->keeps_order) return false;
    return true;
}
