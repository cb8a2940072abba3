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

/* Takes the next flag. */
static const char *take_nullable(const bool **flags) { return !*flags || *(*flags)++ ? "true" : "false"; }

static void add_type(bcj_type type, const bool **flags, bool as_stored, bcj_buffer *out) {
    if (type.kind == BCJ_STRUCT) {
        bcj_buffer_add_text(out, "{\"type\":\"struct\",\"fields\":[");
        for (uint32_t i = 0; i < type.n_fields; i++) {
            bcj_string name = {type.fields[i].name, strlen(type.fields[i].name)};
            const char *nullable = take_nullable(flags);
            bcj_buffer_add_text(out, i ? ",{\"name\":" : "{\"name\":");
            bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = name}, out);
            bcj_buffer_add_text(out, ",\"type\":");
            add_type(type.fields[i].type, flags, as_stored, out);
            bcj_buffer_printf(out, ",\"nullable\":%s,\"metadata\":{}}", nullable);
        }
        bcj_buffer_add_text(out, "]}");
    } else if (bcj_type_is_nested(type)) {
        bool is_map = type.kind == BCJ_MAP;
        bcj_buffer_add_text(out, is_map ? "{\"type\":\"map\",\"keyType\":" : "{\"type\":\"array\",\"elementType\":");
        const char *nullable = "";
        for (uint32_t i = 0; i < type.n_fields; i++) {
            if (i) bcj_buffer_add_text(out, ",\"valueType\":");
            nullable = take_nullable(flags);
            add_type(type.fields[i].type, flags, as_stored, out);
        }
        bcj_buffer_printf(out, ",\"%s\":%s}", is_map ? "valueContainsNull" : "containsNull", nullable);
    } else {
        add_flat_type(type, as_stored, out);
    }
}

void bcj_schema_print_spark(bcj_schema schema, const bool *is_nullable, bool as_stored, bcj_buffer *out) {
    add_type((bcj_type){.kind = BCJ_STRUCT, .n_fields = schema.n_fields, .fields = schema.fields}, &is_nullable,
             as_stored, out);
}
