/* One element of a Parquet schema: its Thrift form, and the SQL type of a leaf. */
#include "format/parquet/schema.h"

/* By ConvertedType, the older annotation. */
static const bcj_parquet_annotation converted_types[] = {
    {.kind = BCJ_LOGICAL_STRING},
    {.kind = BCJ_LOGICAL_MAP},
    {.kind = BCJ_LOGICAL_MAP}, /* MAP_KEY_VALUE, which some writers put in MAP's place */
    {.kind = BCJ_LOGICAL_LIST},
    {.kind = BCJ_LOGICAL_ENUM},
    {.kind = BCJ_LOGICAL_DECIMAL},
    {.kind = BCJ_LOGICAL_DATE},
    {.kind = BCJ_LOGICAL_TIME, .unit = BCJ_UNIT_MILLIS},
    {.kind = BCJ_LOGICAL_TIME, .unit = BCJ_UNIT_MICROS},
    {.kind = BCJ_LOGICAL_TIMESTAMP, .unit = BCJ_UNIT_MILLIS},
    {.kind = BCJ_LOGICAL_TIMESTAMP, .unit = BCJ_UNIT_MICROS},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 8, .is_unsigned = true},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 16, .is_unsigned = true},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 32, .is_unsigned = true},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 64, .is_unsigned = true},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 8},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 16},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 32},
    {.kind = BCJ_LOGICAL_INTEGER, .n_bits = 64},
    {.kind = BCJ_LOGICAL_JSON},
    {.kind = BCJ_LOGICAL_BSON},
    {.kind = BCJ_LOGICAL_INTERVAL},
};

static bool is_temporal(bcj_logical_kind kind) { return kind == BCJ_LOGICAL_TIME || kind == BCJ_LOGICAL_TIMESTAMP; }

static void read_logical_parameters(bcj_cursor *in, bcj_parquet_element *element) {
    bcj_parquet_annotation *logical = &element->logical;
    bcj_logical_kind kind = logical->kind;
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        if (kind == BCJ_LOGICAL_DECIMAL && f.id == 1) element->scale = bcj_thrift_int32(in, f.type);
        else if (kind == BCJ_LOGICAL_DECIMAL && f.id == 2) element->precision = bcj_thrift_int32(in, f.type);
        else if (is_temporal(kind) && f.id == 1) logical->is_local = f.type == BCJ_THRIFT_FALSE;
        else if (is_temporal(kind) && f.id == 2) logical->unit = (bcj_parquet_unit)bcj_thrift_choice(in);
        else if (kind == BCJ_LOGICAL_INTEGER && f.id == 1) logical->n_bits = bcj_thrift_int32(in, f.type);
        else if (kind == BCJ_LOGICAL_INTEGER && f.id == 2) logical->is_unsigned = f.type == BCJ_THRIFT_FALSE;
        else bcj_thrift_skip(in, f.type);
    }
}

static void read_logical(bcj_cursor *in, bcj_parquet_element *element) {
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        element->logical.kind = (bcj_logical_kind)f.id;
        read_logical_parameters(in, element);
    }
}

bcj_parquet_element bcj_parquet_element_read(bcj_cursor *in, bcj_arena *arena) {
    bcj_parquet_element element = {.physical = BCJ_PHYSICAL_NONE};
    bcj_bytes name = {0};
    size_t converted = SIZE_MAX;
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        switch (f.id) {
        case 1: element.physical = (bcj_physical)bcj_thrift_int32(in, f.type); break;
        case 2: element.fixed_bytes = bcj_thrift_int32(in, f.type); break;
        case 3: element.repetition = (bcj_repetition)bcj_thrift_int32(in, f.type); break;
        case 4: name = bcj_thrift_binary(in, f.type); break;
        case 5: element.n_children = bcj_thrift_int32(in, f.type); break;
        case 6: converted = (size_t)bcj_thrift_int32(in, f.type); break;
        case 7: element.scale = bcj_thrift_int32(in, f.type); break;
        case 8: element.precision = bcj_thrift_int32(in, f.type); break;
        case 10: read_logical(in, &element); break;
        default: bcj_thrift_skip(in, f.type);
        }
    }
    if (element.logical.kind == BCJ_LOGICAL_NONE && converted < BCJ_COUNT(converted_types))
        element.logical = converted_types[converted];
    if (element.n_children > 0) element.physical = BCJ_PHYSICAL_NONE;
    if (element.n_children < 0 || (unsigned)element.repetition > BCJ_REPEATED) in->failed = true;
    element.name = bcj_arena_copy(arena, name.data, name.size);
    return element;
}

static void write_converted(bcj_parquet_annotation logical, bcj_thrift_writer *writer) {
    for (size_t i = 0; i < BCJ_COUNT(converted_types); i++) {
        bcj_parquet_annotation known = converted_types[i];
        if (known.kind == logical.kind && known.unit == logical.unit && known.n_bits == logical.n_bits &&
            known.is_unsigned == logical.is_unsigned && !logical.is_local) {
            bcj_thrift_put_i32(writer, 6, (int64_t)i);
            return;
        }
    }
}

static void write_logical(const bcj_parquet_element *element, bcj_thrift_writer *writer) {
    bcj_parquet_annotation logical = element->logical;
    bcj_thrift_begin(writer, 10);
    bcj_thrift_begin(writer, (int32_t)logical.kind);
    if (logical.kind == BCJ_LOGICAL_DECIMAL) {
        bcj_thrift_put_i32(writer, 1, element->scale);
        bcj_thrift_put_i32(writer, 2, element->precision);
    } else if (is_temporal(logical.kind)) {
        bcj_thrift_put_bool(writer, 1, !logical.is_local);
        bcj_thrift_put_choice(writer, 2, (int32_t)logical.unit);
    } else if (logical.kind == BCJ_LOGICAL_INTEGER) {
        bcj_thrift_put_byte(writer, 1, (uint8_t)logical.n_bits);
        bcj_thrift_put_bool(writer, 2, !logical.is_unsigned);
    }
    bcj_thrift_end(writer);
    bcj_thrift_end(writer);
}

void bcj_parquet_element_write(const bcj_parquet_element *element, bcj_thrift_writer *writer) {
    bcj_thrift_begin(writer, BCJ_THRIFT_ELEMENT);
    if (element->physical != BCJ_PHYSICAL_NONE) bcj_thrift_put_i32(writer, 1, element->physical);
    if (element->fixed_bytes) bcj_thrift_put_i32(writer, 2, element->fixed_bytes);
    bcj_thrift_put_i32(writer, 3, element->repetition);
    bcj_thrift_put_binary(writer, 4, element->name, strlen(element->name));
    if (element->physical == BCJ_PHYSICAL_NONE) bcj_thrift_put_i32(writer, 5, element->n_children);
    write_converted(element->logical, writer);
    if (element->logical.kind == BCJ_LOGICAL_DECIMAL) {
        bcj_thrift_put_i32(writer, 7, element->scale);
        bcj_thrift_put_i32(writer, 8, element->precision);
    }
    if (element->logical.kind != BCJ_LOGICAL_NONE) write_logical(element, writer);
    bcj_thrift_end(writer);
}

#define MISMATCH "its logical type does not suit its physical type"

static const char *mean(bcj_parquet_leaf *leaf, bcj_kind kind, bcj_parquet_conversion conversion) {
    leaf->type = bcj_type_of(kind);
    leaf->conversion = conversion;
    return NULL;
}

static const char *interpret_integer(bcj_parquet_annotation logical, bcj_parquet_leaf *leaf) {
    leaf->is_unsigned = logical.is_unsigned;
    if (leaf->physical == BCJ_PHYSICAL_INT64) {
        if (!logical.is_unsigned) return NULL;
        leaf->type = bcj_type_decimal(20, 0);
        leaf->conversion = BCJ_CONVERT_UINT64;
        return NULL;
    }
    if (leaf->physical != BCJ_PHYSICAL_INT32) return MISMATCH;
    if (logical.n_bits == 8) return mean(leaf, logical.is_unsigned ? BCJ_SMALLINT : BCJ_TINYINT, BCJ_CONVERT_NOTHING);
    if (logical.n_bits == 16) return mean(leaf, logical.is_unsigned ? BCJ_INT : BCJ_SMALLINT, BCJ_CONVERT_NOTHING);
    return logical.is_unsigned ? mean(leaf, BCJ_BIGINT, BCJ_CONVERT_UINT32) : NULL;
}

static const char *interpret_decimal(const bcj_parquet_element *element, bcj_parquet_leaf *leaf) {
    if (element->precision > BCJ_MAX_PRECISION) return "it is a DECIMAL of more than 38 digits";
    if (element->precision < 1 || element->scale < 0 || element->scale > element->precision)
        return "it is a DECIMAL with an impossible precision or scale";
    bool is_integer = leaf->physical == BCJ_PHYSICAL_INT32 || leaf->physical == BCJ_PHYSICAL_INT64;
    if (is_integer ? element->precision > 18 : leaf->physical < BCJ_PHYSICAL_BYTE_ARRAY) return MISMATCH;
    if (leaf->physical == BCJ_PHYSICAL_INT32) leaf->conversion = BCJ_CONVERT_INT32;
    if (!is_integer) leaf->conversion = BCJ_CONVERT_BIG_ENDIAN;
    leaf->type = bcj_type_decimal((unsigned)element->precision, (unsigned)element->scale);
    leaf->type.is_bytes = leaf->physical == BCJ_PHYSICAL_FIXED_BYTES &&
                          element->fixed_bytes == bcj_parquet_decimal_bytes(leaf->type.precision);
    return NULL;
}

static const char *interpret_temporal(bcj_parquet_annotation logical, bcj_calendar calendar, bcj_parquet_leaf *leaf) {
    bool is_time = logical.kind == BCJ_LOGICAL_TIME, is_narrow = is_time && logical.unit == BCJ_UNIT_MILLIS;
    if (logical.unit < BCJ_UNIT_MILLIS || logical.unit > BCJ_UNIT_NANOS) return "its unit of time is unknown";
    if (leaf->physical != (is_narrow ? BCJ_PHYSICAL_INT32 : BCJ_PHYSICAL_INT64)) return MISMATCH;
    if (is_narrow) {
        leaf->factor = 1000000;
        return mean(leaf, BCJ_TIME, BCJ_CONVERT_INT32);
    }
    if (logical.unit == (is_time ? BCJ_UNIT_MICROS : BCJ_UNIT_MILLIS)) {
        leaf->factor = 1000;
        leaf->conversion = BCJ_CONVERT_INT64;
    }
    if (is_time) return mean(leaf, BCJ_TIME, leaf->conversion);
    leaf->type.kind = logical.unit == BCJ_UNIT_NANOS ? BCJ_TIMESTAMP_NS : BCJ_TIMESTAMP;
    leaf->type.zoneless = logical.is_local;
    if (leaf->type.kind == BCJ_TIMESTAMP && !logical.is_local) leaf->calendar = calendar;
    return NULL;
}

/* An annotation that is unknown here leaves the physical type's meaning. */
static const char *interpret_logical(const bcj_parquet_element *element, bcj_calendar calendar,
                                     bcj_parquet_leaf *leaf) {
    bool is_fixed = leaf->physical == BCJ_PHYSICAL_FIXED_BYTES;
    switch (element->logical.kind) {
    case BCJ_LOGICAL_STRING:
    case BCJ_LOGICAL_ENUM:
    case BCJ_LOGICAL_JSON: return leaf->type.kind == BCJ_BINARY ? mean(leaf, BCJ_STRING, leaf->conversion) : MISMATCH;
    case BCJ_LOGICAL_INTEGER: return interpret_integer(element->logical, leaf);
    case BCJ_LOGICAL_DECIMAL: return interpret_decimal(element, leaf);
    case BCJ_LOGICAL_DATE:
        leaf->calendar = calendar;
        return leaf->physical == BCJ_PHYSICAL_INT32 ? mean(leaf, BCJ_DATE, BCJ_CONVERT_NOTHING) : MISMATCH;
    case BCJ_LOGICAL_TIME:
    case BCJ_LOGICAL_TIMESTAMP:
        return leaf->physical == BCJ_PHYSICAL_INT96 ? NULL : interpret_temporal(element->logical, calendar, leaf);
    case BCJ_LOGICAL_UUID: return is_fixed && leaf->width == 16 ? mean(leaf, BCJ_STRING, BCJ_CONVERT_UUID) : MISMATCH;
    case BCJ_LOGICAL_FLOAT16:
        return is_fixed && leaf->width == 2 ? mean(leaf, BCJ_FLOAT, BCJ_CONVERT_FLOAT16) : MISMATCH;
    case BCJ_LOGICAL_NULL: return mean(leaf, BCJ_VOID, BCJ_CONVERT_VOID);
    case BCJ_LOGICAL_INTERVAL:
        return is_fixed && leaf->width == 12 ? mean(leaf, BCJ_INTERVAL, BCJ_CONVERT_INTERVAL) : MISMATCH;
    default: return NULL;
    }
}

const char *bcj_parquet_leaf_interpret(const bcj_parquet_element *element, bcj_calendars calendars,
                                       bcj_parquet_leaf *leaf) {
    static const struct {
        uint32_t width;
        bcj_kind kind;
        bcj_parquet_conversion conversion;
    } physicals[] = {
        [BCJ_PHYSICAL_BOOLEAN] = {1, BCJ_BOOLEAN, BCJ_CONVERT_NOTHING},
        [BCJ_PHYSICAL_INT32] = {4, BCJ_INT, BCJ_CONVERT_NOTHING},
        [BCJ_PHYSICAL_INT64] = {8, BCJ_BIGINT, BCJ_CONVERT_NOTHING},
        [BCJ_PHYSICAL_INT96] = {12, BCJ_TIMESTAMP, BCJ_CONVERT_INT96},
        [BCJ_PHYSICAL_FLOAT] = {4, BCJ_FLOAT, BCJ_CONVERT_NOTHING},
        [BCJ_PHYSICAL_DOUBLE] = {8, BCJ_DOUBLE, BCJ_CONVERT_NOTHING},
        [BCJ_PHYSICAL_BYTE_ARRAY] = {0, BCJ_BINARY, BCJ_CONVERT_NOTHING},
        [BCJ_PHYSICAL_FIXED_BYTES] = {0, BCJ_BINARY, BCJ_CONVERT_FIXED_BYTES},
    };
    leaf->physical = element->physical;
    leaf->factor = 1;
    if ((size_t)leaf->physical >= BCJ_COUNT(physicals)) return "its physical type is unknown";
    bool is_fixed = leaf->physical == BCJ_PHYSICAL_FIXED_BYTES;
    if (is_fixed && element->fixed_bytes < 1) return "its fixed length is not positive";
    leaf->width = is_fixed ? (uint32_t)element->fixed_bytes : physicals[leaf->physical].width;
    mean(leaf, physicals[leaf->physical].kind, physicals[leaf->physical].conversion);
    if (leaf->physical == BCJ_PHYSICAL_INT96) leaf->calendar = calendars.of_int96;
    const char *refusal = interpret_logical(element, calendars.of_others, leaf);
    leaf->layout = bcj_type_layout(leaf->type);
    return refusal;
}
