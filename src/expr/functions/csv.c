/* One line of CSV in a string. Unlike the reader of files, these guess nothing. */
#include "expr/functions/collection.h"
#include "expr/functions/convert.h"
#include "expr/functions/text_options.h"
#include "expr/functions/utf8.h"

/* Where the options are among the arguments. */
enum { OPTIONS_SECOND = 1, OPTIONS_THIRD };

static bcj_status to_csv(bcj_call *call, size_t row);

static bcj_status each_row(bcj_call *call) {
    const bcj_expr *expr = call->expr;
    if (!*call->state) {
        bcj_text_options *options = BCJ_ARENA_NEW(call->lasting, bcj_text_options, 1);
        BCJ_TRY(bcj_text_options_read(expr->args, expr->n_args, (uint32_t)call->variant, expr->function->row == to_csv,
                                      expr->settings.zone, call->lasting, options, call->err));
        *call->state = options;
    }
    return bcj_call_rows(call);
}

static bcj_string trimmed(bcj_string text, bool at_start, bool at_end) {
    while (at_start && text.size && (uint8_t)*text.data <= ' ') text = bcj_string_from(text, 1);
    while (at_end && text.size && (uint8_t)text.data[text.size - 1] <= ' ') text.size--;
    return text;
}

static bool is_mark(bcj_string mark, char c) { return mark.size && *mark.data == c; }

static bool is_escape(const bcj_text_options *options, bcj_string text, size_t at) {
    return at + 1 < text.size && is_mark(options->escape, text.data[at]) &&
           (is_mark(options->quote, text.data[at + 1]) || text.data[at + 1] == text.data[at]);
}

/* Takes a quoted field, from after its first quote through its last. False if there is more before the separator. */
static bool take_quoted(const bcj_text_options *options, bcj_string *rest, bcj_arena *arena, bcj_string *out) {
    size_t size = 0, at = 0;
    for (; at < rest->size && (is_escape(options, *rest, at) || !is_mark(options->quote, rest->data[at])); size++)
        at += 1 + is_escape(options, *rest, at);
    char *text = bcj_arena_aligned(arena, size, 1);
    for (size_t i = 0, from = 0; i < size; i++, from++) text[i] = rest->data[from += is_escape(options, *rest, from)];
    bcj_string after = bcj_string_from(*rest, BCJ_MIN(at + 1, rest->size));
    while (after.size && *after.data == ' ' && !bcj_starts_with(after, options->separator))
        after = bcj_string_from(after, 1);
    *out = (bcj_string){text, size};
    *rest = after;
    return !after.size || bcj_starts_with(after, options->separator);
}

/* `rest->data` is NULL after the last field. A field with a stray quote is taken as it is written. */
static bcj_value take_field(const bcj_text_options *options, bcj_string *rest, bcj_arena *arena) {
    while (options->trims_start && rest->size && (uint8_t)*rest->data <= ' ' &&
           !bcj_starts_with(*rest, options->separator))
        *rest = bcj_string_from(*rest, 1);
    const char *start = rest->data;
    bcj_string text = bcj_string_empty();
    bool is_quoted = rest->size && is_mark(options->quote, *start);
    if (is_quoted) {
        *rest = bcj_string_from(*rest, 1);
        is_quoted = take_quoted(options, rest, arena, &text);
    }
    size_t end = bcj_find(*rest, options->separator);
    if (!is_quoted)
        text = trimmed((bcj_string){start, (size_t)(rest->data - start) + BCJ_MIN(end, rest->size)}, false,
                       options->trims_end);
    *rest = end == BCJ_NOT_FOUND ? (bcj_string){0} : bcj_string_from(*rest, end + options->separator.size);
    return (bcj_value){(!is_quoted && !text.size) || bcj_string_equal(text, options->null_text), .string = text};
}

static bool convert(bcj_text_options *options, bcj_type type, bcj_value *value) {
    bcj_string text = value->string;
    if (value->is_null || bcj_type_layout(type) == BCJ_LAYOUT_BYTES) return true;
    if (type.kind >= BCJ_DATE) return bcj_text_options_times(options).parse(options, type, text, value);
    if (type.kind == BCJ_BOOLEAN && !bcj_is_keyword(text, "true") && !bcj_is_keyword(text, "false")) return false;
    if (!bcj_type_is_real(type) && trimmed(text, true, true).size < text.size) return false;
    return bcj_convert_fixed((bcj_cast_rules){0}, bcj_type_of(BCJ_STRING), type, value) == BCJ_CONVERTED;
}

static bcj_status bind_options(bcj_binding *binding) {
    bcj_text_options options;
    return bcj_bind_text_options(binding, (uint32_t)binding->function->variant, &options);
}

static bcj_status bind_from_csv(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_schema(binding));
    bool is_flat = binding->type.kind == BCJ_STRUCT;
    for (uint32_t i = 0; i < binding->type.n_fields; i++)
        is_flat &=
            !bcj_type_is_nested(bcj_part_type(binding->type, i)) && bcj_part_type(binding->type, i).kind != BCJ_VOID;
    if (is_flat) return bind_options(binding);
    return bcj_fail_at(binding->err, binding->span, "CSV is read as a struct of flat fields, not as %s",
                       bcj_type_name(binding->type).text);
}

static bcj_status from_csv(bcj_call *call, size_t row) {
    bcj_text_options *options = *call->state;
    bcj_type type = call->expr->type;
    bcj_value *values = BCJ_ARENA_NEW(call->scratch, bcj_value, (size_t)type.n_fields + 1);
    bcj_string rest = bcj_arg_string(call, 0, row);
    uint32_t corrupt_field = bcj_corrupt_field(options, type);
    bool is_malformed = false;
    for (uint32_t i = 0; i < type.n_fields; i++) {
        if (i == corrupt_field) continue;
        bool is_read = rest.data && (values[i] = take_field(options, &rest, call->scratch),
                                     convert(options, bcj_part_type(type, i), &values[i]));
        values[i].is_null |= !is_read;
        is_malformed |= !is_read;
    }
    is_malformed |= rest.data != NULL;
    if (is_malformed && options->fails_fast) return bcj_call_fail(call, row, "the line does not fit the schema");
    values[corrupt_field] = (bcj_value){!is_malformed, .string = bcj_arg_string(call, 0, row)};
    for (uint32_t i = 0; i < type.n_fields; i++)
        bcj_nested_add(call->buffer, bcj_type_layout(bcj_part_type(type, i)), values[i]);
    return bcj_put_buffer(call, row);
}

static bcj_type type_of_field(bcj_text_options *options, bcj_value field) {
    static const bcj_kind kinds[] = {BCJ_INT,  BCJ_BIGINT,    BCJ_DECIMAL, BCJ_DOUBLE,
                                     BCJ_DATE, BCJ_TIMESTAMP, BCJ_BOOLEAN};
    bcj_string text = field.string;
    size_t n_digits = 0;
    for (size_t i = 0; i < text.size; i++) n_digits += bcj_digit_value(text.data[i]) < 10;
    bool is_whole = n_digits && n_digits <= BCJ_MAX_PRECISION && n_digits + (*text.data == '-') == text.size;
    for (size_t i = 0; !field.is_null && i < BCJ_COUNT(kinds); i++) {
        bcj_type type = kinds[i] == BCJ_DECIMAL ? bcj_type_decimal((unsigned)n_digits, 0) : bcj_type_of(kinds[i]);
        bcj_value value = field;
        if ((type.kind == BCJ_DECIMAL && !is_whole) ||
            (type.kind == BCJ_DATE && !options->date_pattern && text.size != strlen("yyyy-MM-dd")))
            continue;
        if (convert(options, type, &value)) return type;
    }
    return bcj_type_of(BCJ_STRING);
}

static bcj_status schema_of(bcj_call *call, size_t row) {
    bcj_string rest = bcj_arg_string(call, 0, row);
    bcj_field *fields = BCJ_ARENA_NEW(call->scratch, bcj_field, BCJ_MIN(rest.size + 1, BCJ_MAX_COLUMNS));
    uint32_t n = 0;
    for (; rest.data; n++) {
        if (n == BCJ_MAX_COLUMNS) return bcj_call_fail(call, row, "the line has too many fields");
        fields[n].name = bcj_arena_printf(call->scratch, "_c%u", n);
        fields[n].type = type_of_field(*call->state, take_field(*call->state, &rest, call->scratch));
    }
    return bcj_put_schema(call, row, (bcj_type){.kind = BCJ_STRUCT, .n_fields = n, .fields = fields});
}

static bcj_status bind_to_csv(bcj_binding *binding) {
    return binding->args[0]->type.kind == BCJ_STRUCT ? bind_options(binding) : bcj_bind_refuse(binding);
}

static void add_field(const bcj_text_options *options, bcj_string text, bcj_buffer *out) {
    text = trimmed(text, options->trims_start, options->trims_end);
    bool is_quoted = options->quotes_all || !text.size || bcj_find(text, options->separator) != BCJ_NOT_FOUND;
    for (size_t i = 0; i < text.size; i++)
        is_quoted |= text.data[i] == '\n' || text.data[i] == '\r' || is_mark(options->quote, text.data[i]);
    if (is_quoted) bcj_buffer_add(out, options->quote.data, options->quote.size);
    for (size_t i = 0; i < text.size; i++) {
        if (is_quoted && (is_mark(options->quote, text.data[i]) || is_mark(options->escape, text.data[i])))
            bcj_buffer_add(out, options->escape.data, options->escape.size);
        bcj_buffer_add(out, &text.data[i], 1);
    }
    if (is_quoted) bcj_buffer_add(out, options->quote.data, options->quote.size);
}

static bcj_status to_csv(bcj_call *call, size_t row) {
    bcj_text_options *options = *call->state;
    bcj_buffer *out = call->buffer;
    bcj_string rest = bcj_arg_string(call, 0, row);
    bcj_value value;
    for (size_t i = 0; bcj_nested_next_raw(&rest, &value); i++) {
        bcj_type type = bcj_part_type(bcj_arg_type(call, 0), i);
        if (i) bcj_buffer_add(out, options->separator.data, options->separator.size);
        if (value.is_null && !options->null_text.size && !options->quotes_all) continue;
        if (!value.is_null && type.kind != BCJ_STRING) {
            size_t start = out->size;
            value = bcj_nested_decode(bcj_type_layout(type), value);
            bcj_cast_rules rules = {.pretty_null = options->null_text.size ? options->null_text : bcj_string_empty()};
            if (bcj_type_layout(type) == BCJ_LAYOUT_BYTES)
                bcj_convert_bytes(rules, type, bcj_type_of(BCJ_STRING), value, out);
            else if (type.kind >= BCJ_DATE) bcj_text_options_times(options).print(options, type, value, out);
            else bcj_value_print(type, value, out);
            BCJ_TRY(bcj_buffer_check(out, call->err));
            value.string =
                (bcj_string){bcj_arena_copy(call->scratch, out->data + start, out->size - start), out->size - start};
            out->size = start;
        }
        add_field(options, value.is_null ? options->null_text : value.string, out);
    }
    return bcj_put_buffer(call, row);
}

// clang-format off
static const bcj_function rows[] = {
    {"from_csv", "from_csv(line, schema[, options])", "A struct of the fields. Those that do not fit are NULL.",
     .takes = "ss?x", .bind = bind_from_csv, .kernel = each_row, .row = from_csv, .variant = OPTIONS_THIRD,
     .can_fail = bcj_always, .condition = "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION"},
    {"to_csv", "to_csv(struct[, options])", "The fields as a line.",
     .takes = "x?x", .gives = BCJ_STRING, .bind = bind_to_csv, .kernel = each_row, .row = to_csv, .variant = OPTIONS_SECOND},
    {"schema_of_csv", "schema_of_csv(line[, options])", "The schema of an example.",
     .takes = "s?x", .bind = bind_options, .kernel = each_row, .row = schema_of, .variant = OPTIONS_SECOND,
     .can_fail = bcj_always},
};
// clang-format on

const bcj_function_rows bcj_csv_functions = {"JSON and CSV", rows, BCJ_COUNT(rows)};
