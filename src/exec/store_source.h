/* A store at either end of a stage. Making a source or a sink is local. */
#ifndef BCJ_EXEC_STORE_SOURCE_H
#define BCJ_EXEC_STORE_SOURCE_H

#include "exec/pipeline/pipeline.h"
#include "exec/store.h"

/* This rank's rows of partitions `first` to `first + n_partitions - 1`, in order, a few chunks to a morsel. Slot i is
 * column columns[i] of the blocks, or column i if `columns` is NULL. Borrows the store and both arrays; nothing may be
 * added to those partitions meanwhile. `is_ordered` starts false. */
BCJ_NODISCARD bcj_status bcj_store_source_new(const bcj_query_state *query, bcj_store *store, uint32_t first,
                                              uint32_t n_partitions, bcj_slots slots, const uint32_t *columns,
                                              bcj_source **out, bcj_error *err);

/* Collective. Runs all of this rank's rows, which have those slots, through the links into the sink. */
BCJ_NODISCARD bcj_status bcj_store_feed(bcj_query_state *query, bcj_store *store, bcj_slots slots,
                                        const bcj_link *links, bcj_sink *sink, bcj_error *err);

/* Makes a store of one partition, and a sink that has put those slots of every row there by the end of each stage.
 * The caller frees both, the sink first, even after a failure. */
BCJ_NODISCARD bcj_status bcj_store_sink_new(const bcj_query_state *query, const char *phase, bcj_slots slots,
                                            bcj_store **store, bcj_sink **out, bcj_error *err);
void bcj_store_sink_free(bcj_sink *sink);

#endif
