/* Spark's own record of a file's types, for those that Parquet's schema cannot show. */
#include "column/text.h"
#include "format/parquet/write.h"

static bool has_interval(const bcj_field *fields, uint32_t n) {
    for (uint32_t i = 0; i < n; i++)
        if (bcj_type_is_interval(fields[i].type) || has_interval(fields[i].type.fields, fields[i].type.n_fields))
            return true;
    return false;
}

static void add_simple_type(bcj_type type, bcj_buffer *out) {
    static const char *const units[] = {"year", "month", "day", "hour", "minute", "second"};
    static const char *const names[] = {
        [BCJ_VOID] = "void",     [BCJ_BOOLEAN] = "boolean", [BCJ_TINYINT] = "byte",        [BCJ_SMALLINT] = "short",
        [BCJ_INT] = "integer",   [BCJ_BIGINT] = "long",     [BCJ_FLOAT] = "float",         [BCJ_DOUBLE] = "double",
        [BCJ_DATE] = "date",     [BCJ_TIME] = "long",       [BCJ_TIMESTAMP] = "timestamp", [BCJ_TIMESTAMP_NS] = "long",
        [BCJ_STRING] = "string", [BCJ_BINARY] = "binary"};
    if (type.kind == BCJ_DECIMAL) bcj_buffer_printf(out, "\"decimal(%u,%u)\"", type.precision, type.scale);
    else if (!bcj_type_is_interval(type))
        bcj_buffer_printf(out, "\"%s%s\"", names[type.kind], type.kind == BCJ_TIMESTAMP && type.zoneless ? "_ntz" : "");
    else if (type.first_unit == type.last_unit) bcj_buffer_printf(out, "\"interval %s\"", units[type.first_unit]);
    else bcj_buffer_printf(out, "\"interval %s to %s\"", units[type.first_unit], units[type.last_unit]);
}

static void add_type(bcj_type type, bcj_buffer *out) {
    if (type.kind == BCJ_LIST) {
        bcj_buffer_add_text(out, "{\"type\":\"array\",\"elementType\":");
        add_type(type.fields[0].type, out);
        bcj_buffer_add_text(out, ",\"containsNull\":true}");
    } else if (type.kind == BCJ_MAP) {
        bcj_buffer_add_text(out, "{\"type\":\"map\",\"keyType\":");
        add_type(type.fields[0].type, out);
        bcj_buffer_add_text(out, ",\"valueType\":");
        add_type(type.fields[1].type, out);
        bcj_buffer_add_text(out, ",\"valueContainsNull\":true}");
    } else if (type.kind == BCJ_STRUCT) {
        bcj_buffer_add_text(out, "{\"type\":\"struct\",\"fields\":[");
        for (uint32_t i = 0; i < type.n_fields; i++) {
            bcj_string name = {type.fields[i].name, strlen(type.fields[i].name)};
            bcj_buffer_add_text(out, i ? ",{\"name\":" : "{\"name\":");
            bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = name}, out);
            bcj_buffer_add_text(out, ",\"type\":");
            add_type(type.fields[i].type, out);
            bcj_buffer_add_text(out, ",\"nullable\":true,\"metadata\":{}}");
        }
        bcj_buffer_add_text(out, "]}");
    } else add_simple_type(type, out);
}

void bcj_parquet_add_spark_schema(bcj_schema schema, bcj_buffer *out) {
    if (has_interval(schema.fields, schema.n_fields))
        add_type((bcj_type){.kind = BCJ_STRUCT, .n_fields = schema.n_fields, .fields = schema.fields}, out);
}
