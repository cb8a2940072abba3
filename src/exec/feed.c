/* The walk down a plan. Nodes that rows can stream through are linked up on the way; a node that yields rows starts a
 * stage through those links. */
#include "exec/dataset_internal.h"
#include "exec/join/join.h"
#include "exec/leaves.h"
#include "exec/shared.h"
#include "exec/window/window.h"

static bool is_row_by_row(const bcj_node *node) {
    return node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_PROJECT || node->kind == BCJ_NODE_GENERATE ||
           node->kind == BCJ_NODE_NUMBER;
}

static bool keep_order(const bcj_link *links) {
    for (; links; links = links->above)
        if (!is_row_by_row(links->node)) return false;
    return true;
}

static bcj_order_placement wanted_placement(const bcj_link *links, const bcj_sink *sink) {
    if (!keep_order(links)) return BCJ_ORDER_BY_RANK;
    if (sink->takes_order_in_turns) return BCJ_ORDER_IN_TURNS;
    return sink->wants_order_on_driver ? BCJ_ORDER_ON_DRIVER : BCJ_ORDER_BY_RANK;
}

static bcj_status open_source(bcj_query_state *query, const bcj_node *node, const bcj_link *links, const bcj_sink *sink,
                              bcj_source **out, bcj_error *err) {
    switch (node->kind) {
    case BCJ_NODE_SCAN: return bcj_scan_source_new(query, node, links, sink, out, err);
    case BCJ_NODE_DATASET:
        return bcj_dataset_source_new(query, node->dataset.dataset, node->outputs, node->dataset.columns, out, err);
    case BCJ_NODE_SHARED: return bcj_shared_open(query, node, out, err);
    case BCJ_NODE_AGGREGATE: return bcj_aggregate_open(query, node, out, err);
    case BCJ_NODE_WINDOW: return bcj_window_open(query, node, out, err);
    case BCJ_NODE_SORT: return bcj_sort_open(query, node, wanted_placement(links, sink), out, err);
    case BCJ_NODE_LIMIT: return bcj_limit_open(query, node, wanted_placement(links, sink), out, err);
    default: return bcj_generated_source_new(query, node, out, err);
    }
}

bcj_status bcj_feed_through(bcj_query_state *query, const bcj_node *node, const bcj_link *links, bcj_sink *sink,
                            bcj_error *err) {
    if (node->kind == BCJ_NODE_JOIN) return bcj_join_feed(query, node, links, sink, err);
    if (is_row_by_row(node) || node->kind == BCJ_NODE_UNION) {
        bcj_numbering numbering = {0}, *own = node->kind == BCJ_NODE_NUMBER ? &numbering : NULL;
        for (uint32_t c = 0; c < node->n_children; c++)
            BCJ_TRY(bcj_feed_through(query, node->children[c], &(bcj_link){links, node, c, NULL, own}, sink, err));
        return BCJ_OK;
    }
    bcj_source *source = NULL;
    bcj_status st = open_source(query, node, links, sink, &source, err);
    if (source && !keep_order(links)) source->is_ordered = false;
    st = bcj_pipeline_run(query, st, node, source, links, sink, err);
    if (source) source->free(source);
    return st;
}

bcj_status bcj_feed(bcj_query_state *query, bcj_status mine, const bcj_node *node, bcj_sink *sink, bcj_error *err) {
    BCJ_TRY(bcj_agree(query->team, mine, err));
    return bcj_feed_through(query, node, NULL, sink, err);
}
