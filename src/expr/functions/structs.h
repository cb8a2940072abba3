#ifndef BCJ_EXPR_FUNCTIONS_STRUCTS_H
#define BCJ_EXPR_FUNCTIONS_STRUCTS_H

#include "expr/expr.h"

/* The position of the field that a call of "field" reads. */
uint32_t bcj_expr_field_index(const bcj_expr *call, bcj_arena *arena);

#endif
