/* What CREATE TABLE says of a table. One in the warehouse keeps it in its folder, as JSON. */
#ifndef BCJ_API_DEFINITION_H
#define BCJ_API_DEFINITION_H

#include "sql/actions.h"

typedef struct {
    uint32_t n;
    const char *const *items;
} bcj_column_names;

typedef struct bcj_definition {
    const char *path;
    bcj_format format;
    const char *columns; /* in DDL, the partition columns last; NULL if the files must say */
    bcj_column_names partition_by;
    bcj_options options;
    bool is_managed; /* it lies in the warehouse, and goes with the table */
} bcj_definition;

/* Appends the columns as DDL. */
void bcj_print_columns(const bcj_field *fields, uint32_t n, bcj_buffer *out);

void bcj_definition_print(const bcj_definition *definition, bcj_buffer *out);
/* Leaves `path` and `is_managed` as they are. The arena is not guarded. */
BCJ_NODISCARD bcj_status bcj_definition_parse(const char *json, bcj_arena *arena, bcj_definition *out, bcj_error *err);
/* The arena is guarded. */
bcj_definition bcj_definition_copy(const bcj_definition *definition, bcj_arena *arena);

#endif
