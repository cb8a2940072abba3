/* Parquet's schema, and how it maps to SQL types. The numbers in the enums are those of parquet.thrift. */
#ifndef BCJ_FORMAT_PARQUET_SCHEMA_H
#define BCJ_FORMAT_PARQUET_SCHEMA_H

#include "column/vector.h"
#include "format/members.h"
#include "format/parquet/thrift.h"

typedef enum {
    BCJ_PHYSICAL_NONE = -1, /* a group */
    BCJ_PHYSICAL_BOOLEAN,
    BCJ_PHYSICAL_INT32,
    BCJ_PHYSICAL_INT64,
    BCJ_PHYSICAL_INT96,
    BCJ_PHYSICAL_FLOAT,
    BCJ_PHYSICAL_DOUBLE,
    BCJ_PHYSICAL_BYTE_ARRAY,
    BCJ_PHYSICAL_FIXED_BYTES,
} bcj_physical;

typedef enum { BCJ_REQUIRED, BCJ_OPTIONAL, BCJ_REPEATED } bcj_repetition;

typedef enum {
    BCJ_LOGICAL_NONE,
    BCJ_LOGICAL_STRING,
    BCJ_LOGICAL_MAP,
    BCJ_LOGICAL_LIST,
    BCJ_LOGICAL_ENUM,
    BCJ_LOGICAL_DECIMAL,
    BCJ_LOGICAL_DATE,
    BCJ_LOGICAL_TIME,
    BCJ_LOGICAL_TIMESTAMP,
    BCJ_LOGICAL_INTERVAL,
    BCJ_LOGICAL_INTEGER,
    BCJ_LOGICAL_NULL,
    BCJ_LOGICAL_JSON,
    BCJ_LOGICAL_BSON,
    BCJ_LOGICAL_UUID,
    BCJ_LOGICAL_FLOAT16,
    BCJ_LOGICAL_VARIANT,
} bcj_logical_kind;

typedef enum { BCJ_UNIT_NONE, BCJ_UNIT_MILLIS, BCJ_UNIT_MICROS, BCJ_UNIT_NANOS } bcj_parquet_unit;

typedef struct {
    bcj_logical_kind kind;
    bcj_parquet_unit unit;
    int32_t n_bits;
    bool is_unsigned, is_local;
} bcj_parquet_annotation;

/* A SchemaElement. A file lists them depth first, from the root. */
typedef struct {
    const char *name;
    bcj_physical physical;
    bcj_repetition repetition;
    int32_t fixed_bytes, n_children, precision, scale;
    bcj_parquet_annotation logical;
} bcj_parquet_element;

/* The name is copied into `arena`, which is guarded. */
bcj_parquet_element bcj_parquet_element_read(bcj_cursor *in, bcj_arena *arena);
void bcj_parquet_element_write(const bcj_parquet_element *element, bcj_thrift_writer *writer);

/* From a stored value to the layout of its SQL type. */
typedef enum {
    BCJ_CONVERT_NOTHING,
    BCJ_CONVERT_INT32, /* times the leaf's factor */
    BCJ_CONVERT_INT64, /* likewise */
    BCJ_CONVERT_UINT32,
    BCJ_CONVERT_UINT64,
    BCJ_CONVERT_INT96,
    BCJ_CONVERT_BIG_ENDIAN,
    BCJ_CONVERT_FIXED_BYTES,
    BCJ_CONVERT_UUID,
    BCJ_CONVERT_FLOAT16,
    BCJ_CONVERT_INTERVAL,
    BCJ_CONVERT_VOID,
} bcj_parquet_conversion;

/* Spark 2, and later ones in legacy mode, count days before 15 October 1582 in the Julian calendar. */
typedef enum {
    BCJ_CALENDAR_GREGORIAN,
    BCJ_CALENDAR_HYBRID,
    BCJ_CALENDAR_HYBRID_ZONED, /* and reckon instants before 1900 by an old table of the writer's time zone */
} bcj_calendar;

typedef struct {
    bcj_calendar of_int96, of_others;
} bcj_calendars;

/* A stored column. */
typedef struct {
    uint32_t depth;
    const char *const *path; /* `depth` names */
    bcj_physical physical;
    uint32_t width; /* of a stored value; 1 for a boolean, 0 for a BYTE_ARRAY */
    uint8_t max_definition, max_repetition;
    bcj_type type;
    bcj_layout layout;
    bcj_parquet_conversion conversion;
    int64_t factor;
    bcj_calendar calendar;
    bool is_unsigned;
} bcj_parquet_leaf;

#define BCJ_PARQUET_VARIANT_REFUSAL "it is a VARIANT, which is not supported"

/* A SQL value within a column. A list's one child, or a map's two, repeat. */
typedef struct bcj_parquet_node {
    bcj_type type;
    uint8_t definition; /* the least level at which it is not NULL; a list or map has items above that */
    uint8_t repetition; /* the level of a list's or map's later items */
    uint32_t first_leaf, n_leaves;
    const struct bcj_parquet_node *children; /* one per field of the type */
    const char *refusal;                     /* why it cannot be read, or NULL */
} bcj_parquet_node;

typedef struct {
    bcj_schema schema;
    const bcj_parquet_node *columns; /* one per field of the schema */
    uint32_t n_leaves;
    const bcj_parquet_leaf *leaves;
    uint32_t n_elements;
    const bcj_parquet_element *elements;
    bcj_members members; /* once they are added; `columns` then has a node for each too */
} bcj_parquet_tree;

/* Both build the tree in `arena`: from a file's elements, under the caller's guard, or as a result is to be written. */
BCJ_NODISCARD bcj_status bcj_parquet_tree_of_file(const bcj_parquet_element *elements, uint32_t n_elements,
                                                  bcj_calendars calendars, bcj_arena *arena, bcj_parquet_tree *out,
                                                  bcj_error *err);
BCJ_NODISCARD bcj_status bcj_parquet_tree_of_result(bcj_schema schema, bcj_arena *arena, bcj_parquet_tree *out,
                                                    bcj_error *err);

/* For reading, when the types are final. `arena` is guarded. */
void bcj_parquet_tree_add_members(bcj_parquet_tree *tree, bcj_arena *arena);

/* Sets how the leaf is stored and what it means. Returns why it cannot be read, or NULL. */
const char *bcj_parquet_leaf_interpret(const bcj_parquet_element *element, bcj_calendars calendars,
                                       bcj_parquet_leaf *leaf);

/* Converts `n` stored values, those at `picks` unless it is NULL. `stored` need not be aligned; BYTE_ARRAYs are given
 * as bcj_strings. *out may point into `stored`, as may strings. */
BCJ_NODISCARD bcj_status bcj_parquet_convert(const bcj_parquet_leaf *leaf, const void *stored, const uint32_t *picks,
                                             size_t n, bcj_arena *arena, const void **out, bcj_error *err);

/* The fewest bytes that hold a sign and so many digits, at 3.322 bits each. */
BCJ_INLINE int32_t bcj_parquet_decimal_bytes(unsigned precision) {
    return (int32_t)((precision * 3322 / 1000 + 1) / 8 + 1);
}

#endif
