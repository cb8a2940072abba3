/* The type of some JSON values, as Spark infers it. Start from VOID, widen that by each value, and finish it. A type
 * that is being widened is changed in place, so it must have been made by these functions, in this arena. They run
 * under bcj_arena_guard. */
#ifndef BCJ_COLUMN_JSON_INFER_H
#define BCJ_COLUMN_JSON_INFER_H

#include "column/json.h"

/* Set `room.budget`, and free `room` in the end. The flags are Spark's options. */
typedef struct {
    bcj_arena *arena;
    bool primitives_as_string, prefers_decimal, drops_field_if_all_null;
    bcj_buffer room;
} bcj_json_inference;

/* Fails if the type gets too deep or too wide. */
BCJ_NODISCARD bcj_status bcj_json_widen(bcj_json_inference *inference, bcj_type *type, const bcj_json_node *node,
                                        bcj_error *err);
/* By what another thread or rank has found, and not finished. */
BCJ_NODISCARD bcj_status bcj_json_widen_by_type(bcj_json_inference *inference, bcj_type *type, bcj_type other,
                                                bcj_error *err);
/* Makes STRING of what was always NULL, and drops empty structs. False if nothing is left. */
bool bcj_json_finish_type(const bcj_json_inference *inference, bcj_type *type);

#endif
