/* A type that was guessed from a text file may carry a doubt (column/type.h). The uses in which it could give a wrong
 * answer are refused when they are bound. */
#ifndef BCJ_EXPR_DOUBT_H
#define BCJ_EXPR_DOUBT_H

#include "expr/expr.h"

BCJ_NODISCARD bcj_status bcj_doubt_check(bcj_type type, bcj_use use, bcj_span span, bcj_error *err);
/* The uses that a function, by its canonical name, makes of its arguments before they are cast. */
BCJ_NODISCARD bcj_status bcj_doubt_check_call(const char *name, const bcj_expr *const *args, uint32_t n_args,
                                              bcj_span span, bcj_error *err);

#endif
