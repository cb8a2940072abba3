/* The first half of a sort, which ORDER BY and LIMIT share: the threads put their rows, or only their best, in a store.
 */
#ifndef BCJ_EXEC_SORT_SORT_H
#define BCJ_EXEC_SORT_SORT_H

#include "exec/sort/ranges.h"

/* An operator's sink begins with one. Start it as `(bcj_sort){.query = query, .node = node, .spec.layout.order =
 * order}`. */
typedef struct {
    bcj_sink sink;
    bcj_query_state *query;
    const bcj_node *node;
    bcj_sort_spec spec;
    struct bcj_sort_thread *threads;
    bcj_store *store;
    bcj_arena arena;
} bcj_sort;

/* Keys without an expression must be the operator's to make: they are no inputs of the sink. */
BCJ_NODISCARD bcj_status bcj_sort_prepare(bcj_sort *sort, bcj_error *err);
/* The batch has the spec's columns. */
BCJ_NODISCARD bcj_status bcj_sort_add(bcj_sort *sort, unsigned thread, const bcj_batch *batch, bcj_arena *scratch,
                                      bcj_error *err);
/* Collective. Feeds the node's child into the sink, unless no row is wanted. */
BCJ_NODISCARD bcj_status bcj_sort_feed(bcj_sort *sort, bcj_status mine, bcj_error *err);
/* Collective, after `agreed` is. Frees the sort whatever happens. */
BCJ_NODISCARD bcj_status bcj_sort_finish(bcj_sort *sort, bcj_status agreed, bcj_order_placement placement,
                                         bcj_source **out, bcj_error *err);

#endif
