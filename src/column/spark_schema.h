/* A schema in the JSON of Spark's StructType. */
#ifndef BCJ_COLUMN_SPARK_SCHEMA_H
#define BCJ_COLUMN_SPARK_SCHEMA_H

#include "column/type.h"

/* `is_nullable` has a flag for each column and each type within one, in the order of their text, or is NULL if all are.
 * Spark has no timestamps of nanoseconds: with `as_stored` they and times are the integers that a file holds, and
 * otherwise its nearest types. */
void bcj_schema_print_spark(bcj_schema schema, const bool *is_nullable, bool as_stored, bcj_buffer *out);

#endif
