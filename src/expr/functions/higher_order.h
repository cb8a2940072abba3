/* The kernels of the functions that take a lambda. Each unpacks its collections into columns, and runs the body on all
 * of their entries at once, or, where one application needs another's result, on one from every row at a time. */
#ifndef BCJ_EXPR_FUNCTIONS_HIGHER_ORDER_H
#define BCJ_EXPR_FUNCTIONS_HIGHER_ORDER_H

#include "expr/functions/closure.h"

typedef enum {
    BCJ_TRANSFORM, /* of elements, or of a map's values */
    BCJ_TRANSFORM_KEYS,
    BCJ_FILTER,
    BCJ_EXISTS,
    BCJ_FORALL,
    BCJ_ZIP_WITH,
    BCJ_SORT_WITH,
    BCJ_FOLD,
    BCJ_FOLD_TO_LIST, /* of one element, or NULL for a NULL array */
} bcj_higher_order;

/* The call's variant is one of those. */
BCJ_NODISCARD bcj_status bcj_higher_order_kernel(bcj_call *call);

#endif
