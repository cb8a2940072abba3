/* The Parquet schema in which a result is written. Everything is OPTIONAL but the keys of maps. */
#include "format/parquet/schema.h"

#define MAX_INT32_PRECISION 9

static size_t count_elements(const bcj_field *fields, uint32_t n) {
    size_t count = n;
    for (uint32_t i = 0; i < n; i++) {
        bcj_type type = fields[i].type;
        if (bcj_type_is_nested(type)) count += (type.kind != BCJ_STRUCT) + count_elements(type.fields, type.n_fields);
    }
    return count;
}

static bcj_parquet_element element_of(bcj_type type) {
    static const bcj_parquet_element by_kind[] = {
        [BCJ_VOID] = {.physical = BCJ_PHYSICAL_INT32, .logical.kind = BCJ_LOGICAL_NULL},
        [BCJ_BOOLEAN] = {.physical = BCJ_PHYSICAL_BOOLEAN},
        [BCJ_TINYINT] = {.physical = BCJ_PHYSICAL_INT32, .logical = {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 8}},
        [BCJ_SMALLINT] = {.physical = BCJ_PHYSICAL_INT32, .logical = {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 16}},
        [BCJ_INT] = {.physical = BCJ_PHYSICAL_INT32},
        [BCJ_BIGINT] = {.physical = BCJ_PHYSICAL_INT64},
        [BCJ_FLOAT] = {.physical = BCJ_PHYSICAL_FLOAT},
        [BCJ_DOUBLE] = {.physical = BCJ_PHYSICAL_DOUBLE},
        [BCJ_DECIMAL] = {.physical = BCJ_PHYSICAL_INT64, .logical.kind = BCJ_LOGICAL_DECIMAL},
        [BCJ_DATE] = {.physical = BCJ_PHYSICAL_INT32, .logical.kind = BCJ_LOGICAL_DATE},
        [BCJ_TIME] = {.physical = BCJ_PHYSICAL_INT64, .logical = {.kind = BCJ_LOGICAL_TIME, .unit = BCJ_UNIT_NANOS}},
        [BCJ_TIMESTAMP] = {.physical = BCJ_PHYSICAL_INT64,
                           .logical = {.kind = BCJ_LOGICAL_TIMESTAMP, .unit = BCJ_UNIT_MICROS}},
        [BCJ_TIMESTAMP_NS] = {.physical = BCJ_PHYSICAL_INT64,
                              .logical = {.kind = BCJ_LOGICAL_TIMESTAMP, .unit = BCJ_UNIT_NANOS}},
        [BCJ_YEAR_MONTH] = {.physical = BCJ_PHYSICAL_INT32},
        [BCJ_DAY_TIME] = {.physical = BCJ_PHYSICAL_INT64},
        [BCJ_STRING] = {.physical = BCJ_PHYSICAL_BYTE_ARRAY, .logical.kind = BCJ_LOGICAL_STRING},
        [BCJ_BINARY] = {.physical = BCJ_PHYSICAL_BYTE_ARRAY},
        [BCJ_LIST] = {.physical = BCJ_PHYSICAL_NONE, .n_children = 1, .logical.kind = BCJ_LOGICAL_LIST},
        [BCJ_STRUCT] = {.physical = BCJ_PHYSICAL_NONE},
        [BCJ_MAP] = {.physical = BCJ_PHYSICAL_NONE, .n_children = 1, .logical.kind = BCJ_LOGICAL_MAP},
    };
    bcj_parquet_element element = by_kind[type.kind];
    element.logical.is_local =
        type.kind == BCJ_TIME || (element.logical.kind == BCJ_LOGICAL_TIMESTAMP && type.zoneless);
    if (type.kind == BCJ_STRUCT) element.n_children = (int32_t)type.n_fields;
    if (type.kind != BCJ_DECIMAL) return element;
    element.precision = type.precision;
    element.scale = type.scale;
    if (type.precision <= MAX_INT32_PRECISION) element.physical = BCJ_PHYSICAL_INT32;
    if (type.is_bytes || bcj_type_layout(type) == BCJ_LAYOUT_I128) {
        element.physical = BCJ_PHYSICAL_FIXED_BYTES;
        element.fixed_bytes = type.is_bytes ? bcj_parquet_decimal_bytes(type.precision) : (int32_t)sizeof(bcj_int128);
    }
    return element;
}

static bcj_status check_names(const bcj_field *fields, uint32_t n, const char *what, bcj_error *err) {
    for (uint32_t i = 0; i < n; i++)
        for (uint32_t j = 0; j < i; j++) {
            if (!bcj_name_equal(fields[i].name, fields[j].name)) continue;
            bcj_status st = bcj_fail(err, "cannot write Parquet: duplicate %s name \"%s\"", what, fields[i].name);
            bcj_error_hint(err, "Rename one with AS, leave one out, or join with USING.");
            return st;
        }
    return BCJ_OK;
}

static bcj_status add_elements(const char *name, bcj_type type, bcj_repetition repetition, bcj_parquet_element **next,
                               bcj_error *err) {
    if (type.kind == BCJ_INTERVAL)
        return bcj_fail(err, "cannot write \"%s\" as Parquet, which has no interval of both months and days", name);
    bcj_parquet_element *element = (*next)++;
    *element = element_of(type);
    element->name = name;
    element->repetition = repetition;
    if (!bcj_type_is_nested(type)) return BCJ_OK;
    if (type.kind == BCJ_STRUCT)
        BCJ_TRY(check_names(type.fields, type.n_fields, repetition == BCJ_OPTIONAL ? "field" : "column", err));
    else
        *(*next)++ = (bcj_parquet_element){.name = type.kind == BCJ_LIST ? "list" : "key_value",
                                           .physical = BCJ_PHYSICAL_NONE,
                                           .repetition = BCJ_REPEATED,
                                           .n_children = (int32_t)type.n_fields};
    for (uint32_t i = 0; i < type.n_fields; i++) {
        bool is_key = type.kind == BCJ_MAP && i == 0;
        name = type.kind == BCJ_STRUCT ? type.fields[i].name
               : type.kind == BCJ_LIST ? "element"
               : is_key                ? "key"
                                       : "value";
        BCJ_TRY(add_elements(name, type.fields[i].type, is_key ? BCJ_REQUIRED : BCJ_OPTIONAL, next, err));
    }
    return BCJ_OK;
}

typedef struct {
    bcj_schema schema;
    bcj_arena *arena;
    bcj_parquet_tree *tree;
} request;

static bcj_status build(void *context, bcj_error *err) {
    const request *r = context;
    bcj_type root = {.kind = BCJ_STRUCT, .n_fields = r->schema.n_fields, .fields = r->schema.fields};
    size_t n = 1 + count_elements(root.fields, root.n_fields);
    bcj_parquet_element *elements = BCJ_ARENA_NEW(r->arena, bcj_parquet_element, n), *next = elements;
    BCJ_TRY(add_elements("schema", root, BCJ_REQUIRED, &next, err));
    BCJ_TRY(bcj_parquet_tree_of_file(elements, (uint32_t)n, (bcj_calendars){0}, r->arena, r->tree, err));
    for (uint32_t i = 0; i < root.n_fields; i++) {
        const char *refusal = r->tree->columns[i].refusal;
        if (refusal) return bcj_fail(err, "cannot write column \"%s\" as Parquet: %s", root.fields[i].name, refusal);
    }
    return BCJ_OK;
}

bcj_status bcj_parquet_tree_of_result(bcj_schema schema, bcj_arena *arena, bcj_parquet_tree *out, bcj_error *err) {
    return bcj_arena_guard(arena, build, &(request){schema, arena, out}, err);
}
