/* The second half of a window. Each partition of the exchange is a sequence. A small one is a morsel, sorted and
 * evaluated by the thread that reads it. A large one is sorted by all of a rank's threads, and makes many morsels. */
#ifndef BCJ_EXEC_WINDOW_SOURCE_H
#define BCJ_EXEC_WINDOW_SOURCE_H

#include "exec/window/sequence.h"

/* Where the source's slots come from: first columns of the rows, then one slot for each function. */
typedef struct {
    bcj_slots slots;
    const uint32_t *columns;
} bcj_window_outputs;

/* Collective, with an agreed status. Takes over the store and the contents of `arena`, where the arrays of `layout` and
 * `outputs` lie. On failure *out is NULL. */
BCJ_NODISCARD bcj_status bcj_window_source_new(bcj_query_state *query, const bcj_window_layout *layout,
                                               bcj_window_outputs outputs, bcj_store *store, bcj_arena *arena,
                                               bcj_source **out, bcj_error *err);

#endif
