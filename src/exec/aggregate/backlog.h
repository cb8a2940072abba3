/* Values that wait to be put with their groups. Many at once can be counted first, so that each group gets one piece of
 * the right size, and are then moved without waiting for memory. */
#ifndef BCJ_EXEC_AGGREGATE_BACKLOG_H
#define BCJ_EXEC_AGGREGATE_BACKLOG_H

#include "column/vector.h"

typedef struct {
    uint32_t id, size_bytes;
} bcj_backlog_row;

/* Start one as `(bcj_backlog){.rows.budget = budget, .items.budget = budget}`. */
typedef struct {
    bcj_buffer rows;  /* of bcj_backlog_row */
    bcj_buffer items; /* the rows' values, end to end, as the items of a list */
} bcj_backlog;

/* These return false for want of memory. */

/* Appends the `n` listed rows of flat columns, none of which is NULL there. */
BCJ_NODISCARD bool bcj_backlog_add(bcj_backlog *backlog, const bcj_vector *columns, uint32_t n_columns,
                                   const uint32_t *ids, const uint32_t *rows, uint32_t n);

/* Room for all that a group has in the backlog, or NULL. */
typedef char *(*bcj_backlog_room)(void *context, uint32_t id, size_t size_bytes);
/* Moves each group's items, in their order, to the room that it is given. `places` has a zero for each group, before
 * and after. */
BCJ_NODISCARD bool bcj_backlog_deal(bcj_backlog *backlog, uintptr_t *places, uint32_t n_groups, bcj_backlog_room room,
                                    void *context);

BCJ_INLINE size_t bcj_backlog_n_rows(const bcj_backlog *backlog) {
    return backlog->rows.size / sizeof(bcj_backlog_row);
}

BCJ_INLINE size_t bcj_backlog_size_bytes(const bcj_backlog *backlog) {
    return backlog->rows.size + backlog->items.size;
}

BCJ_INLINE void bcj_backlog_clear(bcj_backlog *backlog) { backlog->rows.size = backlog->items.size = 0; }
void bcj_backlog_free(bcj_backlog *backlog);

#endif
