#include "column/spark_schema.h"

#include "column/text.h"

static void add_flat_type(bcj_type type, bool as_stored, bcj_buffer *out) {
    static const char *const units[] = {"year", "month", "day", "hour", "minute", "second"};
    static const char *const names[] = {
        [BCJ_VOID] = "void",         [BCJ_BOOLEAN] = "boolean",     [BCJ_TINYINT] = "byte",
        [BCJ_SMALLINT] = "short",    [BCJ_INT] = "integer",         [BCJ_BIGINT] = "long",
        [BCJ_FLOAT] = "float",       [BCJ_DOUBLE] = "double",       [BCJ_DATE] = "date",
        [BCJ_TIME] = "time(6)",      [BCJ_TIMESTAMP] = "timestamp", [BCJ_TIMESTAMP_NS] = "timestamp",
        [BCJ_INTERVAL] = "interval", [BCJ_STRING] = "string",       [BCJ_BINARY] = "binary"};
    if (as_stored && (type.kind == BCJ_TIME || type.kind == BCJ_TIMESTAMP_NS)) type = bcj_type_of(BCJ_BIGINT);
    if (type.kind == BCJ_DECIMAL) bcj_buffer_printf(out, "\"decimal(%u,%u)\"", type.precision, type.scale);
    else if (type.kind != BCJ_YEAR_MONTH && type.kind != BCJ_DAY_TIME)
        bcj_buffer_printf(out, "\"%s%s\"", names[type.kind], type.kind != BCJ_TIME && type.zoneless ? "_ntz" : "");
    else if (type.first_unit == type.last_unit) bcj_buffer_printf(out, "\"interval %s\"", units[type.first_unit]);
    else bcj_buffer_printf(out, "\"interval %s to %s\"", units[type.first_unit], units[type.last_unit]);
}

static void add_type(bcj_type type, bool as_stored, bcj_buffer *out) {
    if (type.kind == BCJ_LIST) {
        bcj_buffer_add_text(out, "{\"type\":\"array\",\"elementType\":");
        add_type(type.fields[0].type, as_stored, out);
        bcj_buffer_add_text(out, ",\"containsNull\":true}");
    } else if (type.kind == BCJ_MAP) {
        bcj_buffer_add_text(out, "{\"type\":\"map\",\"keyType\":");
        add_type(type.fields[0].type, as_stored, out);
        bcj_buffer_add_text(out, ",\"valueType\":");
        add_type(type.fields[1].type, as_stored, out);
        bcj_buffer_add_text(out, ",\"valueContainsNull\":true}");
    } else if (type.kind == BCJ_STRUCT) {
        bcj_schema_print_spark((bcj_schema){type.n_fields, type.fields}, NULL, as_stored, out);
    } else {
        add_flat_type(type, as_stored, out);
    }
}

void bcj_schema_print_spark(bcj_schema schema, const bool *is_nullable, bool as_stored, bcj_buffer *out) {
    bcj_buffer_add_text(out, "{\"type\":\"struct\",\"fields\":[");
    for (uint32_t i = 0; i < schema.n_fields; i++) {
        bcj_string name = {schema.fields[i].name, strlen(schema.fields[i].name)};
        bcj_buffer_add_text(out, i ? ",{\"name\":" : "{\"name\":");
        bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = name}, out);
        bcj_buffer_add_text(out, ",\"type\":");
        add_type(schema.fields[i].type, as_stored, out);
        bcj_buffer_printf(out, ",\"nullable\":%s,\"metadata\":{}}", !is_nullable || is_nullable[i] ? "true" : "false");
    }
    bcj_buffer_add_text(out, "]}");
}
