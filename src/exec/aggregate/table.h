/* One thread's groups with their states. It takes partial rows: the keys, then each aggregate's partial results. When
 * it cannot keep them it hands them on, in the same form, to the partitions of a store. */
#ifndef BCJ_EXEC_AGGREGATE_TABLE_H
#define BCJ_EXEC_AGGREGATE_TABLE_H

#include "exec/aggregate/direct.h"
#include "exec/aggregate/state.h"
#include "exec/shuffle.h"

typedef struct {
    bcj_groups groups;
    bcj_direct *direct; /* or NULL */
    uint32_t n_groups, n_columns;
    size_t memory_bytes;
    bcj_scatter *scatter;
    uint32_t n_partitions;
    unsigned level;
    uint32_t n_states;
    bcj_state states[];
} bcj_group_table;

/* Only rows that have not been dealt out by hash can gain from the direct cache. */
BCJ_NODISCARD bcj_status bcj_group_table_new(const bcj_query_state *query, const bcj_node *node, bool with_direct,
                                             bcj_group_table **out, bcj_error *err);
void bcj_group_table_free(bcj_group_table *table);

/* From the keys and each aggregate's argument and `by` to partial rows. */
BCJ_NODISCARD bcj_status bcj_group_table_lift(const bcj_group_table *table, const bcj_batch *inputs, bcj_arena *scratch,
                                              bcj_batch *out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_group_table_merge(bcj_group_table *table, const bcj_batch *rows, bcj_arena *scratch,
                                               bcj_error *err);
size_t bcj_group_table_size_bytes(const bcj_group_table *table);
void bcj_group_table_clear(bcj_group_table *table);

/* Empties the table into `store`, which stays its outlet until it is closed. Each `level` deals by other bits. */
BCJ_NODISCARD bcj_status bcj_group_table_drain(bcj_group_table *table, bcj_store *store, unsigned level,
                                               bcj_error *err);
/* Sends rows straight to the outlet. */
BCJ_NODISCARD bcj_status bcj_group_table_pass(bcj_group_table *table, const bcj_batch *rows, bcj_arena *scratch,
                                              bcj_error *err);
BCJ_NODISCARD bcj_status bcj_group_table_close_outlet(bcj_group_table *table, bcj_error *err);

#endif
