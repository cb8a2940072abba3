/* Lambdas, as in transform(a, x -> x + k). The binder treats a call that has one like this:
 *
 *   1. It binds the other arguments, and leaves NULL in the place of each lambda.
 *   2. For each lambda in turn, it asks for the parameters' types, makes a new slot for each, binds the body with
 *      those in scope, and puts bcj_expr_lambda in the lambda's place.
 *   3. It calls bcj_expr_call as for any function.
 *
 * The finished call holds the body apart, closed: whatever it uses from outside has become a further argument of the
 * call. So the parameters' slots appear nowhere, and walks over arguments and slots need not know about lambdas. */
#ifndef BCJ_EXPR_LAMBDA_H
#define BCJ_EXPR_LAMBDA_H

#include "expr/expr.h"

#define BCJ_MAX_LAMBDA_PARAMETERS 3

/* Fails if the function takes no lambda of `n_parameters` as args[at]. `types` has room for the most there can be. */
BCJ_NODISCARD bcj_status bcj_lambda_parameter_types(bcj_arena *arena, const char *function, const bcj_expr *const *args,
                                                    uint32_t n_args, uint32_t at, uint32_t n_parameters, bcj_span span,
                                                    bcj_type *types, bcj_error *err);
/* Good only as an argument of bcj_expr_call. `parameters` are slots. */
const bcj_expr *bcj_expr_lambda(bcj_arena *arena, const bcj_expr *const *parameters, uint32_t n_parameters,
                                const bcj_expr *body);

#endif
