/* The walk down a plan. Nodes that rows can stream through are linked up on the way; a node that yields rows starts a
 * job through those links.
 *
 * A rank that fails on the way does not ask the others. It casts its failure in whichever agreement they reach next,
 * and after that no rank makes another collective call until the walk has unwound. */
#include "exec/methods.h"

bool bcj_links_keep_order(const bcj_link *links) {
    for (; links; links = links->above)
        if (!bcj_node_methods_of(links->node)->keeps_order) return false;
    return true;
}

static bcj_status feed_from_source(bcj_query_state *query, const bcj_node *node, const bcj_link *links, bcj_sink *sink,
                                   bcj_error *err) {
    const bcj_node_methods *methods = bcj_node_methods_of(node);
    bcj_pipeline pipeline = {node, NULL, links, sink};
    if (methods->open) BCJ_TRY(bcj_agree(query->team, BCJ_OK, err)); /* an operator may unwind as it likes */
    bcj_status st =
        (methods->open ? methods->open : methods->open_leaf)(query, node, links, sink, &pipeline.source, err);
    if (pipeline.source && !bcj_links_keep_order(links)) pipeline.source->is_ordered = false;
    if (st == BCJ_OK || methods->open_leaf) st = bcj_pipelines_run(query, st, &pipeline, 1, err);
    if (pipeline.source) pipeline.source->free(pipeline.source);
    return st;
}

static bcj_status feed_from_children(bcj_query_state *query, const bcj_node *node, const bcj_link *links,
                                     bcj_sink *sink, bcj_error *err) {
    bcj_numbering numbering = {0}, *own = node->kind == BCJ_NODE_NUMBER ? &numbering : NULL;
    for (uint32_t c = 0; c < node->n_children; c++)
        BCJ_TRY(bcj_feed_through(query, node->children[c], &(bcj_link){links, node, c, NULL, own}, sink, err));
    return BCJ_OK;
}

bcj_status bcj_feed_through(bcj_query_state *query, const bcj_node *node, const bcj_link *links, bcj_sink *sink,
                            bcj_error *err) {
    const bcj_node_methods *methods = bcj_node_methods_of(node);
    const bcj_node *outer_node = query->node;
    const bcj_stage *outer_stage = query->stage;
    if (!links) sink->consumer = outer_node;
    query->node = node;
    query->stage = node->stage;
    bcj_status st = methods->feed                         ? methods->feed(query, node, links, sink, err)
                    : methods->open || methods->open_leaf ? feed_from_source(query, node, links, sink, err)
                                                          : feed_from_children(query, node, links, sink, err);
    query->node = outer_node;
    query->stage = outer_stage;
    return st;
}

bcj_status bcj_feed(bcj_query_state *query, bcj_status mine, const bcj_node *node, bcj_sink *sink, bcj_error *err) {
    return mine == BCJ_OK ? bcj_feed_through(query, node, NULL, sink, err) : bcj_agree(query->team, mine, err);
}
