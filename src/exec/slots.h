/* The lists that operators are described with. */
#ifndef BCJ_EXEC_SLOTS_H
#define BCJ_EXEC_SLOTS_H

#include "expr/expr.h"

typedef struct {
    uint32_t n;
    const bcj_slot *items;
} bcj_slots;

typedef struct {
    uint32_t n;
    const bcj_expr *const *items;
} bcj_exprs;

typedef struct {
    const bcj_expr *expr;
    bool descending, nulls_first;
} bcj_sort_key;

#endif
