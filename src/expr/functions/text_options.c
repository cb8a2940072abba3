#include "expr/functions/text_options.h"

#include "column/ddl.h"
#include "column/dialect.h"
#include "column/interval.h"
#include "expr/functions/collection.h"
#include "expr/functions/utf8.h"

static bcj_string text_of(const char *text, bcj_arena *arena) {
    return (bcj_string){bcj_arena_copy(arena, text, strlen(text)), strlen(text)};
}

static bcj_string text_of_character(int c, bcj_arena *arena) {
    return text_of((char[]){(char)BCJ_MAX(c, 0), 0}, arena);
}

static bcj_status apply(bcj_string name, bcj_string value, bcj_arena *arena, bcj_dialect *dialect, bcj_error *err) {
    bcj_option_request request = {BCJ_BY_FUNCTIONS, BCJ_FOR_CSV | BCJ_FOR_JSON,
                                  bcj_arena_copy(arena, value.data, value.size),
                                  .key.wanted = bcj_arena_copy(arena, name.data, name.size)};
    bcj_status st = bcj_option_apply(bcj_dialect_table(dialect), &request, err);
    if (st == BCJ_OK && dialect->mode == BCJ_MODE_DROPMALFORMED) st = bcj_fail(err, "a function cannot drop its row");
    return st == BCJ_OK
               ? BCJ_OK
               : bcj_error_prefix(err, "the option %s cannot be \"%.64s\" here: ", request.key.wanted, request.value);
}

bcj_status bcj_text_options_read(const bcj_expr *const *args, uint32_t n_args, uint32_t at, bool is_writing,
                                 const bcj_zone *zone, bcj_arena *arena, bcj_text_options *out, bcj_error *err) {
    bcj_dialect dialect = bcj_dialect_of_spark(is_writing, zone);
    bcj_string rest = at < n_args && bcj_expr_is_value(args[at]) ? args[at]->value.string : bcj_string_empty();
    for (bcj_value name, value; bcj_nested_next_raw(&rest, &name) && bcj_nested_next_raw(&rest, &value);)
        if (!value.is_null) BCJ_TRY(apply(name.string, value.string, arena, &dialect, err));
    *out = (bcj_text_options){.fails_fast = dialect.mode == BCJ_MODE_FAILFAST,
                              .corrupt_column = text_of(dialect.corrupt_column, arena),
                              .zone = dialect.zone,
                              .json_allows = dialect.json_allows,
                              .ignores_null_fields = dialect.omits_nulls,
                              .primitives_as_string = dialect.takes_primitives_as_strings,
                              .prefers_decimal = dialect.prefers_decimals,
                              .drops_field_if_all_null = dialect.drops_null_fields,
                              .separator = text_of(dialect.separator, arena),
                              .quote = text_of_character(dialect.quote, arena),
                              .escape = text_of_character(dialect.escape, arena),
                              .null_text = text_of(dialect.null_text ? dialect.null_text : "", arena),
                              .trims_start = dialect.trims_start,
                              .trims_end = dialect.trims_end,
                              .quotes_all = dialect.quotes_all};
    BCJ_TRY(bcj_dialect_pattern(BCJ_SPARK_TIMESTAMP "XXX", arena, &out->default_patterns[0], err));
    BCJ_TRY(bcj_dialect_pattern(BCJ_SPARK_TIMESTAMP, arena, &out->default_patterns[1], err));
    BCJ_TRY(bcj_dialect_pattern(dialect.date_format, arena, &out->date_pattern, err));
    BCJ_TRY(bcj_dialect_pattern(dialect.timestamp_format, arena, &out->timestamp_pattern, err));
    return bcj_dialect_pattern(dialect.local_timestamp_format, arena, &out->local_timestamp_pattern, err);
}

bcj_status bcj_bind_text_options(bcj_binding *binding, uint32_t at, bcj_text_options *out) {
    if (at < binding->n_args) {
        bcj_type string = bcj_type_of(BCJ_STRING);
        if (binding->args[at]->type.kind == BCJ_MAP)
            BCJ_TRY(bcj_bind_cast(binding, &binding->args[at], bcj_type_map(binding->arena, string, string)));
        if (binding->args[at]->type.kind != BCJ_MAP || !bcj_expr_is_value(binding->args[at]))
            return bcj_fail_at(binding->err, binding->span, "the options of \"%s\" must be a constant map",
                               binding->function->name);
    }
    bcj_status st = bcj_text_options_read(binding->args, binding->n_args, at, false, binding->context->settings.zone,
                                          binding->arena, out, binding->err);
    if (st == BCJ_FAILED) binding->err->span = binding->span;
    return st;
}

static const bcj_json_node *member(const bcj_json_node *object, const char *name) {
    if (!object || object->kind != BCJ_JSON_OBJECT) return NULL;
    BCJ_JSON_EACH_KEY(key, object) {
        if (bcj_is_keyword(key->text, name)) return key + 1;
    }
    return NULL;
}

typedef struct {
    bcj_arena *arena;
    bcj_json_parser parser;
    bcj_buffer room;
    const bcj_json_node *root;
    bcj_type type;
} schema_reader;

static const char *string_of(schema_reader *reader, const bcj_json_node *node) {
    bcj_string text = node && node->kind == BCJ_JSON_STRING ? bcj_json_string(node, &reader->room) : bcj_string_empty();
    return bcj_arena_copy(reader->arena, text.data, text.size);
}

static bcj_status read_type(schema_reader *reader, const bcj_json_node *node, bcj_type *out, bcj_error *err) {
    if (node && node->kind == BCJ_JSON_STRING)
        return bcj_ddl_parse_type(reader->arena, string_of(reader, node), out, err);
    const char *kind = string_of(reader, member(node, "type"));
    const bcj_json_node *list = member(node, "fields");
    bcj_type first, second;
    if (strcmp(kind, "array") == 0) {
        BCJ_TRY(read_type(reader, member(node, "elementType"), &first, err));
        *out = bcj_type_list(reader->arena, first);
    } else if (strcmp(kind, "map") == 0) {
        BCJ_TRY(read_type(reader, member(node, "keyType"), &first, err));
        BCJ_TRY(read_type(reader, member(node, "valueType"), &second, err));
        *out = bcj_type_map(reader->arena, first, second);
    } else if (strcmp(kind, "struct") == 0 && list && list->kind == BCJ_JSON_ARRAY) {
        uint32_t n = 0;
        BCJ_JSON_EACH_ELEMENT(field, list) { n++; }
        bcj_field *fields = BCJ_ARENA_NEW(reader->arena, bcj_field, n);
        *out = (bcj_type){.kind = BCJ_STRUCT, .n_fields = n, .fields = fields};
        BCJ_JSON_EACH_ELEMENT(field, list) {
            fields->name = string_of(reader, member(field, "name"));
            BCJ_TRY(read_type(reader, member(field, "type"), &fields++->type, err));
        }
    } else {
        return bcj_fail(err, "the schema is neither DDL nor a type in Spark's JSON");
    }
    return BCJ_OK;
}

static bcj_status read_root(void *context, bcj_error *err) {
    schema_reader *reader = context;
    BCJ_TRY(read_type(reader, reader->root, &reader->type, err));
    return bcj_buffer_check(&reader->room, err);
}

bcj_status bcj_bind_schema(bcj_binding *binding) {
    bcj_string text;
    BCJ_TRY(bcj_bind_word(binding, 1, &text));
    bcj_budget *budget = binding->arena->budget;
    schema_reader reader = {binding->arena, {.budget = budget}, {.budget = budget}, NULL, binding->type};
    bcj_status st = bcj_json_start(&reader.parser, text, binding->err);
    if (st == BCJ_OK) st = bcj_json_next(&reader.parser, &reader.root, binding->err);
    bool is_json = st == BCJ_OK && reader.root && bcj_json_is_done(&reader.parser);
    if (is_json) st = bcj_arena_guard(binding->arena, read_root, &reader, binding->err);
    bcj_json_parser_free(&reader.parser);
    bcj_buffer_free(&reader.room);
    if (st == BCJ_OK && !is_json)
        st = bcj_ddl_parse_schema(binding->arena, bcj_arena_copy(binding->arena, text.data, text.size), &reader.type,
                                  binding->err);
    if (st == BCJ_FAILED) binding->err->span = binding->span;
    BCJ_TRY(st);
    return bcj_bind_nested_type(binding, reader.type);
}

static const bcj_pattern *pattern_for(const bcj_text_options *options, bcj_type type) {
    if (!bcj_type_is_timestamp(type)) return type.kind == BCJ_DATE ? options->date_pattern : NULL;
    return type.zoneless ? options->local_timestamp_pattern : options->timestamp_pattern;
}

static bool parse_time(void *context, bcj_type type, bcj_string text, bcj_value *out) {
    const bcj_text_options *options = context;
    const bcj_pattern *pattern = pattern_for(options, type);
    bcj_reading reading;
    int64_t ticks = 0;
    int32_t days = 0;
    if (bcj_type_is_interval(type)) return bcj_parse_interval(text, type, &out->integer);
    type.zone = type.zoneless ? NULL : options->zone;
    if (pattern && !bcj_pattern_parse(pattern, text, &reading)) return false;
    text = bcj_string_trimmed(text);
    bool is_read = true;
    if (type.kind == BCJ_TIME) is_read = bcj_parse_time(text, &ticks);
    else if (type.kind != BCJ_DATE)
        is_read = pattern ? bcj_reading_as_timestamp(reading, type, &ticks) : bcj_parse_timestamp(text, type, &ticks);
    else if (pattern) ticks = bcj_floor_divide(reading.seconds, BCJ_SECONDS_PER_DAY);
    else is_read = bcj_parse_date(text, &days);
    out->integer = ticks + days;
    return is_read;
}

static void print_time(void *context, bcj_type type, bcj_value value, bcj_buffer *out) {
    const bcj_text_options *options = context;
    const bcj_pattern *pattern = pattern_for(options, type);
    if (bcj_type_is_timestamp(type)) {
        type.zone = type.zoneless ? NULL : options->zone;
        if (!pattern) pattern = options->default_patterns[type.zoneless];
    }
    char *at = pattern ? (char *)bcj_buffer_reserve(out, bcj_pattern_max_size(pattern)) : NULL;
    if (at) out->size += (size_t)(bcj_pattern_print(pattern, at, type, (int64_t)value.integer) - at);
    else bcj_value_print(type, value, out);
}

bcj_time_spelling bcj_text_options_times(bcj_text_options *options) {
    return (bcj_time_spelling){parse_time, print_time, options};
}

uint32_t bcj_corrupt_field(const bcj_text_options *options, bcj_type type) {
    for (uint32_t i = 0; type.kind == BCJ_STRUCT && i < type.n_fields; i++) {
        bcj_string name = {type.fields[i].name, strlen(type.fields[i].name)};
        if (type.fields[i].type.kind == BCJ_STRING && bcj_string_equal(name, options->corrupt_column)) return i;
    }
    return type.n_fields;
}

static void add_name(const char *name, bcj_buffer *out) {
    bool is_plain = bcj_digit_value(*name) > 9;
    for (const char *at = name; *at; at++) is_plain &= *at == '_' || bcj_digit_value(*at) < 36;
    if (!is_plain) bcj_buffer_add_byte(out, '`');
    for (; *name; name++) bcj_buffer_add(out, *name == '`' ? "``" : name, *name == '`' ? 2 : 1);
    if (!is_plain) bcj_buffer_add_byte(out, '`');
}

static void add_type(bcj_type type, bcj_buffer *out) {
    if (!bcj_type_is_nested(type)) {
        bcj_type_print(type, out);
        return;
    }
    bcj_buffer_add_text(out, type.kind == BCJ_LIST ? "ARRAY<" : "STRUCT<");
    for (uint32_t i = 0; i < type.n_fields; i++) {
        if (i) bcj_buffer_add_text(out, ", ");
        if (type.kind == BCJ_STRUCT) {
            add_name(type.fields[i].name, out);
            bcj_buffer_add_text(out, ": ");
        }
        add_type(type.fields[i].type, out);
    }
    bcj_buffer_add_byte(out, '>');
}

bcj_status bcj_put_schema(bcj_call *call, size_t row, bcj_type type) {
    add_type(type, call->buffer);
    return bcj_put_buffer(call, row);
}
