/* Types and schemas as Spark's DDL spells them. Both functions must run under bcj_arena_guard. */
#ifndef BCJ_COLUMN_DDL_H
#define BCJ_COLUMN_DDL_H

#include "column/type.h"

/* Any type, such as "decimal(12, 2)" or "map<string, array<struct<a: int, `b c` date>>>". */
BCJ_NODISCARD bcj_status bcj_ddl_parse_type(bcj_arena *arena, const char *text, bcj_type *out, bcj_error *err);
/* The same, or a list of columns such as "id INT NOT NULL, tags: ARRAY<STRING>", which gives a STRUCT. */
BCJ_NODISCARD bcj_status bcj_ddl_parse_schema(bcj_arena *arena, const char *text, bcj_type *out, bcj_error *err);

#endif
