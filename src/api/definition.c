#include "api/definition.h"

#include <jansson.h>

#include "column/text.h"

#define VERSION 1

static void print_type(bcj_type type, bcj_buffer *out) {
    if (!bcj_type_is_nested(type)) {
        bcj_type_print(type, out);
        return;
    }
    bcj_buffer_add_text(out, type.kind == BCJ_LIST ? "ARRAY<" : type.kind == BCJ_MAP ? "MAP<" : "STRUCT<");
    if (type.kind == BCJ_STRUCT) bcj_print_columns(type.fields, type.n_fields, out);
    for (uint32_t i = 0; type.kind != BCJ_STRUCT && i < type.n_fields; i++) {
        if (i) bcj_buffer_add_text(out, ", ");
        print_type(type.fields[i].type, out);
    }
    bcj_buffer_add_byte(out, '>');
}

void bcj_print_columns(const bcj_field *fields, uint32_t n, bcj_buffer *out) {
    for (uint32_t i = 0; i < n; i++) {
        bcj_buffer_add_text(out, i ? ", `" : "`");
        for (const char *at = fields[i].name; *at; at++)
            bcj_buffer_add(out, *at == '`' ? "``" : at, *at == '`' ? 2 : 1);
        bcj_buffer_add_text(out, "` ");
        print_type(fields[i].type, out);
    }
}

static void print_string(const char *before, const char *text, bcj_buffer *out) {
    bcj_buffer_add_text(out, before);
    bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = {text, strlen(text)}}, out);
}

void bcj_definition_print(const bcj_definition *definition, bcj_buffer *out) {
    bcj_buffer_printf(out, "{\"bcjoin\": %d, \"format\": \"%s\"", VERSION, bcj_format_name(definition->format));
    if (definition->columns) print_string(", \"columns\": ", definition->columns, out);
    bcj_buffer_add_text(out, ", \"partition_by\": [");
    for (uint32_t i = 0; i < definition->partition_by.n; i++)
        print_string(i ? ", " : "", definition->partition_by.items[i], out);
    bcj_buffer_add_text(out, "], \"options\": {");
    for (uint32_t i = 0; i < definition->options.n; i++) {
        print_string(i ? ", " : "", definition->options.items[i].key, out);
        print_string(": ", definition->options.items[i].value, out);
    }
    bcj_buffer_add_text(out, "}}\n");
}

static const char *copy_text(const char *text, bcj_arena *arena) {
    return text ? bcj_arena_copy(arena, text, strlen(text)) : NULL;
}

typedef struct {
    json_t *json;
    bcj_arena *arena;
    bcj_definition *out;
} parsing;

static bcj_status take_fields(void *context, bcj_error *err) {
    const parsing *work = context;
    bcj_definition *out = work->out;
    const char *format = json_string_value(json_object_get(work->json, "format")), *key;
    bool is_sound = json_integer_value(json_object_get(work->json, "bcjoin")) == VERSION && format &&
                    bcj_format_parse(format, &out->format);
    out->columns = copy_text(json_string_value(json_object_get(work->json, "columns")), work->arena);
    json_t *value;
    size_t i;
    json_array_foreach(json_object_get(work->json, "partition_by"), i, value) {
        is_sound &= json_is_string(value);
        BCJ_PUSH(work->arena, out->partition_by, copy_text(json_string_value(value), work->arena));
    }
    json_object_foreach(json_object_get(work->json, "options"), key, value) {
        is_sound &= json_is_string(value);
        BCJ_PUSH(work->arena, out->options,
                 {copy_text(key, work->arena), copy_text(json_string_value(value), work->arena)});
    }
    return is_sound
               ? BCJ_OK
               : bcj_fail(err, "the definition of the table in \"%s\" is damaged, or from a later version", out->path);
}

bcj_status bcj_definition_parse(const char *json, bcj_arena *arena, bcj_definition *out, bcj_error *err) {
    json_error_t problem;
    parsing work = {json_loads(json, 0, &problem), arena, out};
    if (!work.json && json_error_code(&problem) == json_error_out_of_memory) return bcj_fail_memory(err);
    bcj_status st = bcj_arena_guard(arena, take_fields, &work, err);
    json_decref(work.json);
    return st;
}

bcj_definition bcj_definition_copy(const bcj_definition *definition, bcj_arena *arena) {
    bcj_definition copy = {copy_text(definition->path, arena), definition->format,
                           copy_text(definition->columns, arena), .is_managed = definition->is_managed};
    for (uint32_t i = 0; i < definition->partition_by.n; i++)
        BCJ_PUSH(arena, copy.partition_by, copy_text(definition->partition_by.items[i], arena));
    for (const bcj_option *option = definition->options.items; copy.options.n < definition->options.n; option++)
        BCJ_PUSH(arena, copy.options, {copy_text(option->key, arena), copy_text(option->value, arena)});
    return copy;
}
