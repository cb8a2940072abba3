/* The first half of a sort, which ORDER BY and LIMIT share: the threads put their rows, or only their best, in a store.
 */
#ifndef BCJ_EXEC_SORT_SORT_H
#define BCJ_EXEC_SORT_SORT_H

#include "exec/scheduler.h"
#include "exec/sort/ranges.h"

/* An operator's state begins with one. Start it as `(bcj_sort){.query = query, .node = node, .spec.layout.order =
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

/* Keys without an expression must be the operator's to make: they are no inputs of the sink. *out is that sink, or NULL
 * if no row is wanted. */
BCJ_NODISCARD bcj_status bcj_sort_prepare(bcj_sort *sort, bcj_sink **out, bcj_error *err);
/* The batch has the spec's columns. */
BCJ_NODISCARD bcj_status bcj_sort_add(bcj_sort *sort, unsigned thread, const bcj_batch *batch, bcj_arena *scratch,
                                      bcj_error *err);

/* The methods of SORT and LIMIT nodes, as in exec/methods.h. */
BCJ_NODISCARD bcj_status bcj_sort_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_sort_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err);
void bcj_sort_close(void *state);
BCJ_NODISCARD bcj_status bcj_limit_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_limit_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err);
void bcj_limit_close(void *state);

#endif
