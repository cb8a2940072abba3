#include "exec/methods.h"

#include "exec/dataset_internal.h"
#include "exec/join/join.h"
#include "exec/leaves.h"
#include "exec/recursion.h"
#include "exec/shared.h"
#include "exec/window/spec.h"
#include "exec/window/window.h"

/* Sources. */

/* Defines an `open` that leaves out what the operator has no use for. */
#define OPEN_WITH(name, ...)                                                                                           \
    static bcj_status name(bcj_query_state *query, const bcj_node *node, const bcj_link *links, const bcj_sink *sink,  \
                           bcj_source **out, bcj_error *err) {                                                         \
        (void)links, (void)sink;                                                                                       \
        return __VA_ARGS__;                                                                                            \
    }

static bcj_order_placement wanted_placement(const bcj_link *links, const bcj_sink *sink) {
    if (!bcj_links_keep_order(links)) return BCJ_ORDER_BY_RANK;
    if (sink->takes_order_in_turns) return BCJ_ORDER_IN_TURNS;
    return sink->wants_order_on_driver ? BCJ_ORDER_ON_DRIVER : BCJ_ORDER_BY_RANK;
}

OPEN_WITH(open_dataset,
          bcj_dataset_source_new(query, node->dataset.dataset, node->outputs, node->dataset.columns, out, err))
OPEN_WITH(open_window, bcj_window_open(query, node, out, err))
OPEN_WITH(open_generated, bcj_generated_source_new(query, node, out, err))
OPEN_WITH(open_shared, bcj_shared_open(query, node, out, err))
OPEN_WITH(open_previous, bcj_previous_open(query, node, out, err))
OPEN_WITH(open_aggregate, bcj_aggregate_open(query, node, out, err))
OPEN_WITH(open_sort, bcj_sort_open(query, node, wanted_placement(links, sink), out, err))
OPEN_WITH(open_limit, bcj_limit_open(query, node, wanted_placement(links, sink), out, err))

/* Edges. */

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
    if (!bcj_join_may_broadcast(&node->join)) return BCJ_EDGE_HASH;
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
    [BCJ_NODE_SCAN] = {"Scan", .open_leaf = bcj_scan_source_new},
    [BCJ_NODE_DATASET] = {"InMemoryTableScan", .open_leaf = open_dataset},
    [BCJ_NODE_VALUES] = {"LocalTableScan", .open_leaf = open_generated},
    [BCJ_NODE_RANGE] = {"Range", .open_leaf = open_generated},
    [BCJ_NODE_SHARED] = {"SharedScan", .open = open_shared, .edge = into_store},
    [BCJ_NODE_FILTER] = {"Filter", .compile = bcj_compile_filter, .keeps_order = true, .is_partitioned_by = as_child},
    [BCJ_NODE_PROJECT] = {"Project", .compile = bcj_compile_projection, .keeps_order = true,
                          .is_partitioned_by = as_projected_child},
    [BCJ_NODE_GENERATE] = {"Generate", .compile = bcj_compile_generator, .keeps_order = true,
                           .is_partitioned_by = as_child},
    [BCJ_NODE_NUMBER] = {"NumberRows", .compile = bcj_compile_numbering, .keeps_order = true,
                         .is_partitioned_by = as_child},
    [BCJ_NODE_JOIN] = {"Join", .feed = bcj_join_feed, .compile = bcj_compile_probe, .edge = into_join,
                       .is_partitioned_by = bcj_join_is_partitioned_by},
    [BCJ_NODE_AGGREGATE] = {"HashAggregate", .open = open_aggregate, .edge = into_groups,
                            .is_partitioned_by = by_group_keys, .may_vary = picks_a_value},
    [BCJ_NODE_WINDOW] = {"Window", .open = open_window, .edge = into_window, .is_partitioned_by = by_window_keys,
                         .may_vary = orders_ties_freely},
    [BCJ_NODE_SORT] = {"Sort", .open = open_sort, .edge = into_ranges, .may_vary = cuts_order},
    [BCJ_NODE_LIMIT] = {"Limit", .open = open_limit, .edge = into_ranges, .may_vary = cuts_order},
    [BCJ_NODE_UNION] = {"Union", .compile = bcj_compile_union},
    [BCJ_NODE_RECURSION] = {"UnionLoop", .feed = bcj_recursion_feed, .edge = into_store},
    [BCJ_NODE_PREVIOUS] = {"UnionLoopRef", .open = open_previous},
};

const bcj_node_methods *bcj_node_methods_of(const bcj_node *node) {
    assert(node->kind < BCJ_COUNT(methods_by_kind) && methods_by_kind[node->kind].name);
    return &methods_by_kind[node->kind];
}
