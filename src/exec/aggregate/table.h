/* One thread's groups with their states. It takes partial rows, and gives its groups in the same form: the keys, then
 * each aggregate's partial results. */
#ifndef BCJ_EXEC_AGGREGATE_TABLE_H
#define BCJ_EXEC_AGGREGATE_TABLE_H

#include "exec/aggregate/packed.h"
#include "exec/aggregate/state.h"
#include "exec/stage.h"

typedef struct {
    bcj_groups groups;
    bcj_packed_groups *packed; /* if set, it takes the place of `groups` */
    uint32_t n_groups, n_partials;
    uint32_t n_states;
    bcj_state states[];
} bcj_group_table;

/* Borrows `keys`. They are packed if `is_packed`, with an array of up to `array_bytes`. NULL for want of memory. */
bcj_group_table *bcj_group_table_new(const bcj_query_state *query, const bcj_aggregation *aggregation, bcj_exprs keys,
                                     bool is_packed, size_t array_bytes);
void bcj_group_table_free(bcj_group_table *table);

/* From each aggregate's argument and `by` to its partial results. False if `scratch` fails. */
BCJ_NODISCARD bool bcj_group_table_lift(const bcj_group_table *table, const bcj_vector *inputs, uint32_t n,
                                        bcj_arena *scratch, bcj_vector *partials);
/* As bcj_groups_find, for at least one key. An update must follow, with a row of each new group. */
BCJ_NODISCARD bool bcj_group_table_find(bcj_group_table *table, const bcj_vector *keys, const uint64_t *hashes,
                                        uint32_t n, bcj_arena *scratch, uint32_t *ids);
BCJ_NODISCARD bcj_status bcj_group_table_update(bcj_group_table *table, const uint32_t *ids, const bcj_vector *partials,
                                                uint32_t n, bcj_arena *scratch, bcj_error *err);
/* Both. */
BCJ_NODISCARD bcj_status bcj_group_table_merge(bcj_group_table *table, const bcj_vector *keys, const uint64_t *hashes,
                                               const bcj_vector *partials, uint32_t n, bcj_arena *scratch,
                                               bcj_error *err);
/* After merging, and before the groups are read. */
BCJ_NODISCARD bcj_status bcj_group_table_settle(bcj_group_table *table, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_group_table_read(const bcj_group_table *table, bcj_state_range range, bcj_vector *keys,
                                              bcj_vector *partials, bcj_error *err);
const bcj_rows *bcj_group_table_keys(const bcj_group_table *table);
size_t bcj_group_table_size_bytes(const bcj_group_table *table);
/* As bcj_packed_groups_clear. */
void bcj_group_table_clear(bcj_group_table *table, bool keeps_ranges);

#endif
