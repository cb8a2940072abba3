/* SQL types, and the few layouts that kernels are written for. */
#ifndef BCJ_COLUMN_TYPE_H
#define BCJ_COLUMN_TYPE_H

#include "base/arena.h"
#include "base/buffer.h"

#define BCJ_MAX_PRECISION 38
#define BCJ_MAX_TYPE_DEPTH 64
#define BCJ_MAX_COLUMNS 65535

typedef enum {
    BCJ_VOID, /* the type of a bare NULL */
    BCJ_BOOLEAN,
    BCJ_TINYINT,
    BCJ_SMALLINT,
    BCJ_INT,
    BCJ_BIGINT,
    BCJ_FLOAT,
    BCJ_DOUBLE,
    BCJ_DECIMAL,      /* the unscaled integer */
    BCJ_DATE,         /* days since 1970 */
    BCJ_TIME,         /* nanoseconds since midnight */
    BCJ_TIMESTAMP,    /* microseconds since 1970, UTC */
    BCJ_TIMESTAMP_NS, /* nanoseconds */
    BCJ_STRING,
    BCJ_BINARY,
    BCJ_LIST,   /* one field: the element */
    BCJ_STRUCT, /* any number of fields */
    BCJ_MAP,    /* two fields: key and value */
} bcj_kind;

typedef enum {
    BCJ_LAYOUT_BOOL, /* uint8_t, 0 or 1: BOOLEAN, VOID */
    BCJ_LAYOUT_I32,  /* TINYINT, SMALLINT, INT, DATE */
    BCJ_LAYOUT_I64,  /* BIGINT, times, DECIMAL of up to 18 digits */
    BCJ_LAYOUT_I128, /* wider DECIMAL */
    BCJ_LAYOUT_F32,
    BCJ_LAYOUT_F64,
    BCJ_LAYOUT_BYTES, /* bcj_string: STRING, BINARY, and nested values as nested.h encodes them */
} bcj_layout;

/* Passed by value. `fields` is borrowed from whoever made the type. */
typedef struct {
    bcj_kind kind;
    uint8_t precision, scale;
    bool zoneless; /* a timestamp declared without a zone. It acts like any other and is written back the same way. */
    bool is_bytes; /* likewise a decimal that came in the fewest whole bytes, so that its chunks can be copied */
    uint32_t n_fields;
    const struct bcj_field *fields;
} bcj_type;

typedef struct bcj_field {
    const char *name;
    bcj_type type;
} bcj_field;

typedef struct {
    uint32_t n_fields;
    const bcj_field *fields;
} bcj_schema;

/* `data` is never NULL, and may be read (not written) for 32 bytes past its end. */
typedef struct {
    const char *data;
    size_t size;
} bcj_string;

/* One value. Integers of every layout, booleans and dates are widened into `integer`, FLOAT into `real`. */
typedef struct {
    bool is_null;
    union {
        bcj_int128 integer;
        double real;
        bcj_string string;
    };
} bcj_value;

BCJ_INLINE bcj_type bcj_type_of(bcj_kind kind) { return (bcj_type){.kind = kind}; }
BCJ_INLINE bcj_type bcj_type_decimal(unsigned precision, unsigned scale) {
    return (bcj_type){.kind = BCJ_DECIMAL, .precision = (uint8_t)precision, .scale = (uint8_t)scale};
}
BCJ_INLINE bool bcj_type_is_integer(bcj_type type) { return type.kind >= BCJ_TINYINT && type.kind <= BCJ_BIGINT; }
BCJ_INLINE bool bcj_type_is_real(bcj_type type) { return type.kind == BCJ_FLOAT || type.kind == BCJ_DOUBLE; }
BCJ_INLINE bool bcj_type_is_number(bcj_type type) { return type.kind >= BCJ_TINYINT && type.kind <= BCJ_DECIMAL; }
BCJ_INLINE bool bcj_type_is_nested(bcj_type type) { return type.kind >= BCJ_LIST; }

BCJ_INLINE bcj_layout bcj_type_layout(bcj_type type) {
    switch (type.kind) {
    case BCJ_VOID:
    case BCJ_BOOLEAN: return BCJ_LAYOUT_BOOL;
    case BCJ_TINYINT:
    case BCJ_SMALLINT:
    case BCJ_INT:
    case BCJ_DATE: return BCJ_LAYOUT_I32;
    case BCJ_BIGINT:
    case BCJ_TIME:
    case BCJ_TIMESTAMP:
    case BCJ_TIMESTAMP_NS: return BCJ_LAYOUT_I64;
    case BCJ_DECIMAL: return type.precision <= 18 ? BCJ_LAYOUT_I64 : BCJ_LAYOUT_I128;
    case BCJ_FLOAT: return BCJ_LAYOUT_F32;
    case BCJ_DOUBLE: return BCJ_LAYOUT_F64;
    default: return BCJ_LAYOUT_BYTES;
    }
}

BCJ_INLINE size_t bcj_layout_width(bcj_layout layout) {
    static const uint8_t widths[] = {1, 4, 8, 16, 4, 8, sizeof(bcj_string)};
    return widths[layout];
}

/* Deep, and blind to `zoneless`, `is_bytes` and to the letter case of field names. */
bool bcj_type_equal(bcj_type a, bcj_type b);

typedef struct {
    char text[160];
} bcj_type_text;

/* As Spark writes it, such as "DECIMAL(12,2)" or "ARRAY<INT>"; cut short if long. For messages. */
bcj_type_text bcj_type_name(bcj_type type);
/* The same, whole. */
void bcj_type_print(bcj_type type, bcj_buffer *out);
/* A flat type by any of Spark's names for it, in any case: "int", "decimal(10, 2)", "varchar(20)". */
BCJ_NODISCARD bool bcj_type_parse(bcj_string text, bcj_type *out);

/* To send a type to another rank, or to copy it into `arena`. Unpacking fails on bad bytes or no memory. */
void bcj_type_pack(bcj_type type, bcj_buffer *out);
BCJ_NODISCARD bool bcj_type_unpack(bcj_cursor *cursor, bcj_arena *arena, bcj_type *out);

/* Names of columns and tables ignore letter case, beyond ASCII too. */
bool bcj_name_equal(const char *a, const char *b);
/* The same for equal names. */
uint64_t bcj_name_hash(const char *name);

/* Spark's order: NaN is greatest, -0.0 equals 0.0, strings go by bytes. Neither value is NULL. */
int bcj_value_compare(bcj_layout layout, bcj_value a, bcj_value b);

#endif
