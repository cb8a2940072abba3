/* The first rows, in an order, of those that one thread meets. Once it has enough, the last of them is a threshold that
 * turns most others away on one word. */
#ifndef BCJ_EXEC_SORT_TOP_H
#define BCJ_EXEC_SORT_TOP_H

#include "exec/sort/order.h"

/* Start one as `(bcj_top){order, n_wanted, .rows.budget = budget}`, wanting at least one. */
typedef struct {
    bcj_order order;
    uint64_t n_wanted;
    bcj_rows rows;      /* the wanted ones and maybe more */
    bool has_threshold; /* then it is row n_wanted - 1 */
} bcj_top;

/* These return false for want of memory. */

/* Flags the rows that the first word of their first key does not rule out. If they `will_all_come`, they can rule
 * each other out. */
BCJ_NODISCARD bool bcj_top_screen(const bcj_top *top, const bcj_vector *first_key, uint32_t n, bool will_all_come,
                                  bcj_arena *scratch, uint8_t *is_candidate);
BCJ_NODISCARD bool bcj_top_add(bcj_top *top, const bcj_batch *batch, bcj_arena *scratch);
/* Keeps only the wanted rows. */
BCJ_NODISCARD bool bcj_top_trim(bcj_top *top);

#endif
