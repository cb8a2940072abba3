/* Functions of JSON text. */
#include "column/json_infer.h"
#include "expr/functions/collection.h"
#include "expr/functions/json_path.h"
#include "expr/functions/text_options.h"

/* Where the options are among the arguments. The functions that take none are more forgiving. */
enum { NO_OPTIONS, OPTIONS_SECOND, OPTIONS_THIRD };

typedef struct {
    bcj_text_options options;
    bcj_json_parser parser;
    bcj_json_converter converter;
    bcj_json_inference inference;
    bcj_json_target target;
    uint32_t corrupt_field;
    const bcj_json_path *path; /* if it is constant and well formed */
    bcj_buffer converted;
} json_state;

static void release(void *state) {
    json_state *s = state;
    bcj_json_parser_free(&s->parser);
    bcj_buffer_free(&s->converter.room);
    bcj_buffer_free(&s->inference.room);
    bcj_buffer_free(&s->converted);
}

static bcj_status get_object(bcj_call *call, size_t row);

static bcj_status prepare(bcj_call *call) {
    const bcj_expr *expr = call->expr;
    json_state *s = BCJ_ARENA_NEW(call->lasting, json_state, 1);
    BCJ_TRY(bcj_text_options_read(expr->args, expr->n_args, call->variant ? (uint32_t)call->variant : expr->n_args,
                                  false, expr->settings.zone, call->lasting, &s->options, call->err));
    s->parser.budget = s->converter.room.budget = s->inference.room.budget = s->converted.budget =
        call->lasting->budget;
    s->parser.allows =
        call->variant ? s->options.json_allows : BCJ_JSON_SINGLE_QUOTES | BCJ_JSON_UNQUOTED_CONTROL_CHARS;
    s->converter.times = bcj_text_options_times(&s->options);
    s->corrupt_field = bcj_corrupt_field(&s->options, expr->type);
    bcj_json_target_init(&s->target, expr->type, call->lasting);
    if (expr->function->row == get_object && bcj_expr_is_value(expr->args[1]))
        s->path = bcj_json_path_compile(expr->args[1]->value.string, call->lasting);
    *call->state = s;
    return BCJ_OK;
}

static bcj_status each_row(bcj_call *call) {
    if (!*call->state) BCJ_TRY(prepare(call));
    BCJ_TRY(bcj_call_rows(call));
    return bcj_buffer_check(&((json_state *)*call->state)->converter.room, call->err);
}

/* What follows the first value is ignored. *root is NULL if that is malformed. */
static bcj_status parse(bcj_call *call, size_t row, const bcj_json_node **root) {
    json_state *s = *call->state;
    BCJ_TRY(bcj_json_start(&s->parser, bcj_arg_string(call, 0, row), call->err));
    return bcj_json_next(&s->parser, root, call->err);
}

static bcj_status get_object(bcj_call *call, size_t row) {
    json_state *s = *call->state;
    const bcj_json_path *path = s->path;
    if (!bcj_operand_is_constant(call->args[1]))
        path = bcj_json_path_compile(bcj_arg_string(call, 1, row), call->scratch);
    const bcj_json_node *root;
    BCJ_TRY(parse(call, row, &root));
    bool is_found = root && path && bcj_json_path_follow(path, root, &s->converter.room, call->buffer);
    return is_found ? bcj_put_buffer(call, row) : bcj_put_null(call, row);
}

static bcj_status put_converted(bcj_call *call, size_t row, bcj_value value) {
    BCJ_TRY(bcj_buffer_check(&((json_state *)*call->state)->converted, call->err));
    return value.is_null ? bcj_put_null(call, row) : bcj_put_copy(call, row, value.string.data, value.string.size);
}

static bcj_status get_field(bcj_call *call, size_t row) {
    json_state *s = *call->state;
    const bcj_json_node *root, *found = NULL;
    BCJ_TRY(parse(call, row, &root));
    if (!root || root->kind != BCJ_JSON_OBJECT) return bcj_put_null(call, row);
    BCJ_JSON_EACH_KEY(key, root) {
        if (key[1].kind != BCJ_JSON_NULL &&
            bcj_string_equal(bcj_json_string(key, &s->converter.room), bcj_arg_string(call, 1, row)))
            found = key + 1;
    }
    bcj_value value;
    bcj_json_convert(&s->converter, &s->target, found, &s->converted, &value);
    return put_converted(call, row, value);
}

static bcj_status array_length(bcj_call *call, size_t row) {
    const bcj_json_node *root;
    BCJ_TRY(parse(call, row, &root));
    if (!root || root->kind != BCJ_JSON_ARRAY) return bcj_put_null(call, row);
    int64_t n = 0;
    BCJ_JSON_EACH_ELEMENT(element, root) { n++; }
    return bcj_put_integer(call, row, n);
}

static bcj_status bind_keys(bcj_binding *binding) {
    binding->type = bcj_type_list(binding->arena, binding->type);
    return BCJ_OK;
}

static bcj_status object_keys(bcj_call *call, size_t row) {
    const bcj_json_node *root;
    BCJ_TRY(parse(call, row, &root));
    if (!root || root->kind != BCJ_JSON_OBJECT) return bcj_put_null(call, row);
    BCJ_JSON_EACH_KEY(key, root) {
        size_t mark = bcj_nested_begin(call->buffer);
        bcj_json_add_string(key, call->buffer);
        bcj_nested_end(call->buffer, mark);
    }
    return bcj_put_buffer(call, row);
}

static bool has_only_string_keys(bcj_type type) {
    for (uint32_t i = 0; i < type.n_fields; i++)
        if (!has_only_string_keys(bcj_part_type(type, i))) return false;
    return type.kind != BCJ_MAP || bcj_part_type(type, 0).kind == BCJ_STRING;
}

static bcj_status bind_from_json(bcj_binding *binding) {
    bcj_text_options options;
    BCJ_TRY(bcj_bind_schema(binding));
    if (!bcj_type_is_nested(binding->type) || !has_only_string_keys(binding->type))
        return bcj_fail_at(binding->err, binding->span,
                           "JSON is read as a struct, an array or a map with STRING keys, not as %s",
                           bcj_type_name(binding->type).text);
    return bcj_bind_text_options(binding, OPTIONS_THIRD, &options);
}

/* Only FAILFAST can, and it takes options to say so. */
static bool has_options(const bcj_expr *call) { return call->n_args > (uint32_t)call->function->variant; }

/* A malformed record is a struct of what could be read, with the text itself if it has a field for that. */
static bcj_status put_record(bcj_call *call, size_t row, bcj_value read, bool is_malformed) {
    const json_state *s = *call->state;
    bcj_string fields = read.is_null ? bcj_string_empty() : read.string;
    for (uint32_t i = 0; i < call->expr->type.n_fields; i++) {
        bcj_value item = {.is_null = true};
        bcj_nested_next_raw(&fields, &item);
        if (i == s->corrupt_field && is_malformed) item = bcj_arg_value(call, 0, row);
        bcj_nested_add_raw(call->buffer, item);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status from_json(bcj_call *call, size_t row) {
    json_state *s = *call->state;
    const bcj_json_node *root;
    BCJ_TRY(bcj_json_start(&s->parser, bcj_arg_string(call, 0, row), call->err));
    if (bcj_json_is_done(&s->parser)) return bcj_put_null(call, row);
    BCJ_TRY(bcj_json_next(&s->parser, &root, call->err));
    bcj_kind kind = s->target.type.kind;
    bool is_lone_element =
        root && root->kind == BCJ_JSON_OBJECT && kind == BCJ_LIST && s->target.fields->type.kind == BCJ_STRUCT;
    bcj_value value;
    bcj_json_outcome outcome =
        bcj_json_convert(&s->converter, is_lone_element ? s->target.fields : &s->target, root, &s->converted, &value);
    BCJ_TRY(bcj_buffer_check(&s->converted, call->err));
    bool is_malformed = outcome != BCJ_JSON_CONVERTED || value.is_null;
    if (is_malformed && s->options.fails_fast)
        return bcj_call_fail(call, row, "the JSON is malformed, or does not fit the schema");
    if (is_malformed && kind == BCJ_STRUCT) return put_record(call, row, value, true);
    if (!is_lone_element) return put_converted(call, row, value);
    bcj_nested_add_raw(call->buffer, value);
    return bcj_put_buffer(call, row);
}

static bcj_status bind_options(bcj_binding *binding) {
    bcj_text_options options;
    return bcj_bind_text_options(binding, OPTIONS_SECOND, &options);
}

static bcj_status bind_to_json(bcj_binding *binding) {
    return bcj_type_is_nested(binding->args[0]->type) ? bind_options(binding) : bcj_bind_refuse(binding);
}

static bcj_status to_json(bcj_call *call, size_t row) {
    const json_state *s = *call->state;
    bcj_json_add_value(&s->converter.times, !s->options.ignores_null_fields, bcj_arg_type(call, 0),
                       bcj_arg_value(call, 0, row), call->buffer);
    return bcj_put_buffer(call, row);
}

static bcj_status schema_of(bcj_call *call, size_t row) {
    json_state *s = *call->state;
    const bcj_json_node *root;
    BCJ_TRY(parse(call, row, &root));
    if (!root) return bcj_call_fail(call, row, "the JSON is malformed");
    s->inference = (bcj_json_inference){call->scratch, s->options.primitives_as_string, s->options.prefers_decimal,
                                        s->options.drops_field_if_all_null, s->inference.room};
    bcj_type type = bcj_type_of(BCJ_VOID);
    BCJ_TRY(bcj_json_widen(&s->inference, &type, root, call->err));
    bcj_json_finish_type(&s->inference, &type);
    return bcj_put_schema(call, row, type);
}

#define JSON(each) .kernel = each_row, .row = (each), .release = release

// clang-format off
static const bcj_function rows[] = {
    {"get_json_object", "get_json_object(json, path)",
     "The text at a path such as `$.a[0].b` or `$.a[*]['b c']`. NULL if there is none, or the JSON is malformed.",
     .takes = "ss", JSON(get_object)},
    {"json_field", "json_field(json, key)", "The text of one member of an object, as `json_tuple` gives it.",
     .takes = "ss", JSON(get_field)},
    {"json_array_length", "json_array_length(json)", "The number of elements; NULL unless it is an array.",
     .takes = "s", .gives = BCJ_INT, JSON(array_length)},
    {"json_object_keys", "json_object_keys(json)", "The keys; NULL unless it is an object.",
     .takes = "s", .bind = bind_keys, JSON(object_keys)},
    {"from_json", "from_json(json, schema[, options])",
     "A struct, array or map of a schema such as `'id INT, tags ARRAY<STRING>'`. What does not fit is NULL, unless the "
     "options are `map('mode', 'FAILFAST')`.",
     .takes = "ss?x", .bind = bind_from_json, JSON(from_json), .variant = OPTIONS_THIRD, .can_fail = has_options,
     .condition = "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION"},
    {"to_json", "to_json(x[, options])", "A struct, array or map as JSON, by default without the NULL fields.",
     .takes = "x?x", .gives = BCJ_STRING, .bind = bind_to_json, JSON(to_json), .variant = OPTIONS_SECOND},
    {"schema_of_json", "schema_of_json(json[, options])", "The schema of an example.",
     .takes = "s?x", .bind = bind_options, JSON(schema_of), .variant = OPTIONS_SECOND, .can_fail = bcj_always},
};
// clang-format on

const bcj_function_rows bcj_json_functions = {"JSON and CSV", rows, BCJ_COUNT(rows)};
