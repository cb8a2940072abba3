/* Runs one expression over batches, on one thread. It keeps what it learns of a dictionary while the id lasts. */
#ifndef BCJ_EXPR_EVALUATOR_H
#define BCJ_EXPR_EVALUATOR_H

#include "expr/expr.h"

typedef struct bcj_evaluator bcj_evaluator;

typedef struct {
    uint32_t n_rows; /* 1 to BCJ_BATCH_ROWS */
    /* A slot's `n_rows` values. Columns are decoded when first asked for; asking again is cheap. */
    bcj_status (*fetch)(void *context, bcj_slot slot, bcj_vector *out, bcj_error *err);
    void *context;
    bcj_arena *scratch; /* results and temporaries; the caller resets it between batches */
} bcj_input;

BCJ_NODISCARD bcj_status bcj_evaluator_new(const bcj_expr *expr, bcj_budget *budget, bcj_evaluator **out,
                                           bcj_error *err);
void bcj_evaluator_free(bcj_evaluator *evaluator);

/* For a consumer that goes by each vector's layout: the same expression, but a wide DECIMAL that was computed in 64
 * bits is left so. NULL for want of memory. */
const bcj_expr *bcj_expr_left_narrow(bcj_arena *arena, const bcj_expr *expr);

/* The result may be coded. It lasts until `scratch` is reset, even if the evaluator runs again on other rows of the
 * same batch. */
BCJ_NODISCARD bcj_status bcj_evaluator_run(bcj_evaluator *evaluator, const bcj_input *input, bcj_vector *out,
                                           bcj_error *err);
/* Writes the rows where a BOOLEAN expression is true. `rows` has room for n_rows and BCJ_PADDING. */
BCJ_NODISCARD bcj_status bcj_evaluator_select(bcj_evaluator *evaluator, const bcj_input *input, uint32_t *rows,
                                              uint32_t *n_selected, bcj_error *err);

#endif
