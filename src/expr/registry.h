/* Functions by name. */
#ifndef BCJ_EXPR_REGISTRY_H
#define BCJ_EXPR_REGISTRY_H

#include "expr/function.h"

/* In any letter case. NULL if there is none. */
const bcj_function *bcj_function_named(const char *name);
/* The same, but an unknown name is an error: that bcjoin lacks this function of Spark's, or else one that suggests a
 * near name. */
BCJ_NODISCARD bcj_status bcj_function_find(const char *name, bcj_span span, const bcj_function **out, bcj_error *err);
/* Adds the function's signature to the error that is set, and returns BCJ_FAILED. */
BCJ_NODISCARD bcj_status bcj_bind_usage(const bcj_binding *binding);
/* Whether a call, such as rand(42), needs the row's position in its input as one more argument: a BIGINT that is what
 * monotonically_increasing_id gives. */
bool bcj_call_takes_position(const char *name, uint32_t n_args);

#endif
