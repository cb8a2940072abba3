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
    BCJ_YEAR_MONTH,   /* an interval in months */
    BCJ_DAY_TIME,     /* an interval in microseconds */
    BCJ_INTERVAL,     /* months, days and microseconds, as interval.h packs them. It has no order. */
    BCJ_STRING,
    BCJ_BINARY,
    BCJ_LIST,   /* one field: the element */
    BCJ_STRUCT, /* any number of fields */
    BCJ_MAP,    /* two fields: key and value */
} bcj_kind;

typedef enum {
    BCJ_LAYOUT_BOOL, /* uint8_t, 0 or 1: BOOLEAN, VOID */
    BCJ_LAYOUT_I32,  /* TINYINT, SMALLINT, INT, DATE, YEAR_MONTH */
    BCJ_LAYOUT_I64,  /* BIGINT, times, DAY_TIME, DECIMAL of up to 18 digits */
    BCJ_LAYOUT_I128, /* wider DECIMAL, INTERVAL */
    BCJ_LAYOUT_F32,
    BCJ_LAYOUT_F64,
    BCJ_LAYOUT_BYTES, /* bcj_string: STRING, BINARY, and nested values as nested.h encodes them */
} bcj_layout;

/* The units that an interval's type names, as in INTERVAL DAY TO SECOND. */
typedef enum { BCJ_YEAR, BCJ_MONTH, BCJ_DAY, BCJ_HOUR, BCJ_MINUTE, BCJ_SECOND } bcj_interval_unit;

/* A time zone; see zone.h. NULL is UTC. */
typedef struct bcj_zone bcj_zone;

/* What a type that was guessed from a text file may be unfit for. */
typedef enum {
    BCJ_USE_ORDER = 1,      /* sorts, min, max, < */
    BCJ_USE_KEY = 2,        /* joins and groups */
    BCJ_USE_NUMBER = 4,     /* any cast to a number */
    BCJ_USE_NUMBER_KEY = 8, /* a join with numbers */
} bcj_use;

/* Passed by value. `fields` is borrowed from whoever made the type. */
typedef struct {
    bcj_kind kind;
    uint8_t precision, scale;
    uint8_t first_unit, last_unit; /* of YEAR_MONTH and DAY_TIME */
    bool zoneless;                 /* TIMESTAMP_NTZ: a reading of the clock, counted as if in UTC, and not an instant */
    bool is_bytes; /* a decimal that came in the fewest whole bytes. It is written back so, and its chunks copied. */
    uint8_t doubted_uses; /* bcj_use flags */
    uint32_t n_fields;
    const struct bcj_field *fields;
    const bcj_zone *zone; /* in which an instant is shown: the session's, within a plan */
    const char *doubt;    /* NULL, or why the type is unfit: a cause, a line feed and a hint */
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
BCJ_INLINE bcj_type bcj_type_timestamp_ntz(void) { return (bcj_type){.kind = BCJ_TIMESTAMP, .zoneless = true}; }
BCJ_INLINE bcj_type bcj_type_interval(bcj_interval_unit first, bcj_interval_unit last) {
    bcj_kind kind = first <= BCJ_MONTH ? BCJ_YEAR_MONTH : BCJ_DAY_TIME;
    return (bcj_type){.kind = kind, .first_unit = (uint8_t)first, .last_unit = (uint8_t)last};
}
BCJ_INLINE bool bcj_type_is_integer(bcj_type type) { return type.kind >= BCJ_TINYINT && type.kind <= BCJ_BIGINT; }
BCJ_INLINE bool bcj_type_is_real(bcj_type type) { return type.kind == BCJ_FLOAT || type.kind == BCJ_DOUBLE; }
BCJ_INLINE bool bcj_type_is_number(bcj_type type) { return type.kind >= BCJ_TINYINT && type.kind <= BCJ_DECIMAL; }
BCJ_INLINE bool bcj_type_is_timestamp(bcj_type type) {
    return type.kind == BCJ_TIMESTAMP || type.kind == BCJ_TIMESTAMP_NS;
}
BCJ_INLINE bool bcj_type_is_datetime(bcj_type type) { return type.kind == BCJ_DATE || bcj_type_is_timestamp(type); }
BCJ_INLINE bool bcj_type_is_interval(bcj_type type) { return type.kind >= BCJ_YEAR_MONTH && type.kind <= BCJ_INTERVAL; }
BCJ_INLINE bool bcj_type_is_nested(bcj_type type) { return type.kind >= BCJ_LIST; }

BCJ_INLINE bcj_layout bcj_type_layout(bcj_type type) {
    switch (type.kind) {
    case BCJ_VOID:
    case BCJ_BOOLEAN: return BCJ_LAYOUT_BOOL;
    case BCJ_TINYINT:
    case BCJ_SMALLINT:
    case BCJ_INT:
    case BCJ_YEAR_MONTH:
    case BCJ_DATE: return BCJ_LAYOUT_I32;
    case BCJ_BIGINT:
    case BCJ_TIME:
    case BCJ_TIMESTAMP:
    case BCJ_TIMESTAMP_NS:
    case BCJ_DAY_TIME: return BCJ_LAYOUT_I64;
    case BCJ_INTERVAL: return BCJ_LAYOUT_I128;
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

/* Deep, and blind to `zone`, doubts, `is_bytes` and to the letter case of field names. */
bool bcj_type_equal(bcj_type a, bcj_type b);
/* The same for equal types, on every rank. */
uint64_t bcj_type_hash(bcj_type type);
/* The type with every instant in it shown in `zone`. The arena must be guarded. */
bcj_type bcj_type_in_zone(bcj_arena *arena, bcj_type type, const bcj_zone *zone);

typedef struct {
    char text[160];
} bcj_type_text;

/* As Spark writes it, such as "DECIMAL(12,2)" or "ARRAY<INT>"; cut short if long. For messages. */
bcj_type_text bcj_type_name(bcj_type type);
/* The same, whole. */
void bcj_type_print(bcj_type type, bcj_buffer *out);
/* A flat type by any of Spark's names for it, in any case: "int", "decimal(10, 2)", "interval day to hour". */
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
