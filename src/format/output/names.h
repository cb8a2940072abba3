/* What the entries of an output folder are called. */
#ifndef BCJ_FORMAT_OUTPUT_NAMES_H
#define BCJ_FORMAT_OUTPUT_NAMES_H

#include "column/type.h"

#define BCJ_PART_PREFIX "part-"
#define BCJ_EMPTY_PART_PREFIX BCJ_PART_PREFIX "empty"
#define BCJ_SUCCESS_NAME "_SUCCESS"
#define BCJ_DEFINITION_NAME "_table.json"

bool bcj_is_part_name(const char *name);
bool bcj_is_empty_part_name(const char *name);
/* Spark's parts have its job's UUID in their names. */
bool bcj_is_spark_part_name(const char *name);
/* _SUCCESS, a table's definition, or a checksum that Spark left. */
bool bcj_is_companion_name(const char *name);
bool bcj_is_partition_name(const char *name);
/* UINT64_MAX if the name has none. */
uint64_t bcj_part_name_number(const char *name);

/* Appends `key=value` as Spark spells it. An empty value stands for NULL. */
void bcj_add_partition_name(const char *key, bcj_string value, bcj_buffer *out);
/* Appends the key of the `key=value` folder at the start of `path`, unescaped, and a NUL. */
void bcj_add_partition_key(const char *path, bcj_buffer *out);

#endif
