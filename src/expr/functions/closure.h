/* The body of a lambda, closed over what it uses and run on whole vectors of its parameters. A body's slots are its
 * own: the first BCJ_MAX_LAMBDA_PARAMETERS are the parameters, and those after them the call's captured arguments. */
#ifndef BCJ_EXPR_FUNCTIONS_CLOSURE_H
#define BCJ_EXPR_FUNCTIONS_CLOSURE_H

#include "expr/evaluator.h"
#include "expr/function.h"
#include "expr/lambda.h"

/* Where a lambda is expected, any other expression is the body of one that has no parameters. */
const bcj_expr *bcj_lambda_body(const bcj_expr *lambda);
uint32_t bcj_lambda_n_parameters(const bcj_expr *lambda);
/* Replaces the call's last argument, a lambda, with what it captures. `body` stands in for its body. */
void bcj_bind_closure(bcj_binding *binding, const bcj_expr *body);

/* What a call with a lambda keeps between batches. Its arenas are guarded. */
typedef struct {
    bcj_evaluator *evaluator;
    bcj_arena temporaries; /* of the body, for one batch of entries */
    bcj_arena stretch;     /* for the kernel: one stretch of the call's rows */
    bcj_arena rounds[2];   /* for a kernel that runs the body round after round */
} bcj_closure;

BCJ_NODISCARD bcj_status bcj_closure_of(bcj_call *call, bcj_closure **out);
void bcj_closure_release(void *state);

/* Any number of applications of the body. */
typedef struct {
    uint32_t n;
    const uint32_t *rows; /* of the call, which each takes its captured values from */
    bcj_vector parameters[BCJ_MAX_LAMBDA_PARAMETERS];
} bcj_applications;

/* The result is flat, and all of it lies in `arena`. */
BCJ_NODISCARD bcj_status bcj_closure_run(const bcj_call *call, const bcj_applications *applications, bcj_arena *arena,
                                         bcj_vector *out);

#endif
