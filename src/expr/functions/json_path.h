/* The paths of get_json_object, such as $.items[*].id. */
#ifndef BCJ_EXPR_FUNCTIONS_JSON_PATH_H
#define BCJ_EXPR_FUNCTIONS_JSON_PATH_H

#include "column/json.h"

typedef struct bcj_json_step bcj_json_path;

/* NULL if it is malformed. It borrows the text, and the arena is guarded. */
const bcj_json_path *bcj_json_path_compile(bcj_string text, bcj_arena *arena);
/* Adds what the path leads to, to an empty `out`: a string's characters, or else JSON. False if that is nothing. */
bool bcj_json_path_follow(const bcj_json_path *path, const bcj_json_node *root, bcj_buffer *room, bcj_buffer *out);

#endif
