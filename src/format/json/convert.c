/* Turns one member of a batch of rows into a vector. Plain numbers, dates and strings are read where they lie, and any
 * other value goes through the parser. */
#include "format/csv/convert.h"
#include "column/text.h"
#include "format/json/state.h"

bool bcj_json_parse_time(void *options, bcj_type type, bcj_string text, bcj_value *out) {
    return bcj_spark_read(options, type, text, out);
}

static bool fits_decimal(bcj_type type, bcj_string text) {
    bcj_int128 ignored;
    return !memchr(text.data, 'e', text.size) && !memchr(text.data, 'E', text.size) &&
           bcj_number_digits(text).scale <= type.scale && bcj_parse_decimal(text, type.precision, type.scale, &ignored);
}

/* Whether inference would leave the type as the samples showed it. */
static bool fits(bcj_json_rows *rows, bcj_json_target *seen, const bcj_json_node *node) {
    bool is_number = node && node->kind >= BCJ_JSON_INTEGER && node->kind <= BCJ_JSON_NOT_FINITE;
    int64_t integer;
    if (!node || node->kind == BCJ_JSON_NULL || !node->text.size) return true;
    switch (seen->type.kind) {
    case BCJ_STRING: return true;
    case BCJ_VOID: return node->kind == BCJ_JSON_STRING && !rows->options->dialect.drops_null_fields;
    case BCJ_BOOLEAN: return node->kind == BCJ_JSON_TRUE || node->kind == BCJ_JSON_FALSE;
    case BCJ_BIGINT: return node->kind == BCJ_JSON_INTEGER && bcj_parse_integer(node->text, &integer);
    case BCJ_DOUBLE: return is_number;
    case BCJ_DECIMAL: return is_number && fits_decimal(seen->type, node->text);
    case BCJ_LIST:
        if (node->kind != BCJ_JSON_ARRAY) return false;
        BCJ_JSON_EACH_ELEMENT(element, node) {
            if (!fits(rows, seen->fields, element)) return false;
        }
        return true;
    default: break;
    }
    if (node->kind != BCJ_JSON_OBJECT) return false;
    uint32_t n_unknown = 0;
    BCJ_JSON_EACH_KEY(key, node) { n_unknown++; }
    bcj_json_match(&rows->converter, seen, node);
    for (uint32_t i = 0; i < seen->type.n_fields; i++) {
        n_unknown -= seen->members[i] != NULL;
        if (!fits(rows, &seen->fields[i], seen->members[i])) return false;
    }
    return !n_unknown;
}

static bcj_status fail_value(const bcj_json_rows *rows, const bcj_json_column *column, bcj_string text,
                             bcj_error *err) {
    (void)bcj_fail(err, "%.*s in column \"%s\" is not a valid %s", bcj_csv_shown_size(text), text.data,
                   column->target->name.data, bcj_type_name(column->target->type).text);
    bcj_error_hint(err, "Declare another type, or set the option mode=DROPMALFORMED to skip such rows.");
    return bcj_text_window_blame(&rows->window, (uint32_t)(text.data - rows->window.text), err);
}

bool bcj_json_is_plain(bcj_type seen) {
    for (uint32_t i = 0; i < seen.n_fields; i++)
        if (!bcj_json_is_plain(seen.fields[i].type)) return false;
    return seen.kind != BCJ_VOID && seen.kind != BCJ_DECIMAL && (seen.kind != BCJ_STRUCT || seen.n_fields);
}

/* The value's bytes may lie in rows->bytes. */
static bcj_status read_value(bcj_json_rows *rows, uint32_t place, const bcj_json_column *column, uint32_t row,
                             uint8_t *rejected, bcj_value *out, bcj_error *err) {
    const bcj_json_node *node;
    bcj_string text = bcj_json_text_at(rows, place, row);
    BCJ_TRY(bcj_json_rows_parse(rows, place, row, &node, err));
    if (!node) return bcj_json_rows_fail_malformed(rows, text, err);
    rows->converter.has_other_keys = false;
    bcj_json_outcome outcome = bcj_json_convert(&rows->converter, column->target, node, &rows->bytes, out);
    bool surely_fits = column->is_plain && outcome == BCJ_JSON_CONVERTED && !rows->converter.has_other_keys;
    if (column->seen && !surely_fits && !fits(rows, column->seen, node))
        return bcj_fail_as(err, BCJ_MISFIT, "\"%s\" has a value unlike its samples",
                           rows->window.source.file.input->path);
    BCJ_TRY(bcj_buffer_check(&rows->bytes, err));
    BCJ_TRY(bcj_buffer_check(&rows->converter.room, err));
    if (outcome == BCJ_JSON_CONVERTED || column->is_inferred)
        return BCJ_OK; /* where only "" does not fit, and is NULL */
    if (!rejected) return fail_value(rows, column, text, err);
    rejected[row] = 1;
    return BCJ_OK;
}

static void read_strings(const bcj_json_rows *rows, uint32_t place, const uint32_t *listed, uint32_t n,
                         bcj_kernel_output out) {
    const char *first = bcj_json_text_at(rows, rows->n_wanted, listed[0]).data;
    bool has_escapes = memchr(first, '\\', (size_t)(rows->window.text + rows->window.at - first));
    for (uint32_t i = 0; i < n; i++) {
        bcj_string text = bcj_json_text_at(rows, place, listed[i]);
        bool is_plain = text.size && *text.data == '"' && !(has_escapes && memchr(text.data, '\\', text.size));
        ((bcj_string *)out.values)[i] = is_plain ? (bcj_string){text.data + 1, text.size - 2} : text;
        out.nulls[i] = !text.size;
        out.odd[i] = text.size && !is_plain;
    }
}

static void read_others(const bcj_json_rows *rows, uint32_t place, bcj_type type, const uint32_t *listed, uint32_t n,
                        bcj_kernel_output out) {
    for (uint32_t i = 0; i < n; i++) {
        bcj_string text = bcj_json_text_at(rows, place, listed[i]);
        bcj_value value = {.is_null = true};
        if (type.kind == BCJ_BOOLEAN && (bcj_is_word(text, "true") || bcj_is_word(text, "false")))
            value = (bcj_value){.integer = *text.data == 't'};
        bcj_value_store(bcj_type_layout(type), value, out.values, i);
        out.nulls[i] = value.is_null;
        out.odd[i] = value.is_null && text.size;
    }
}

static void read_plain_values(const bcj_json_rows *rows, uint32_t place, const bcj_json_column *column,
                              const uint32_t *listed, uint32_t n, bcj_kernel_output out) {
    bcj_type type = column->target->type;
    bool is_moment = type.kind == BCJ_DATE || type.kind == BCJ_TIMESTAMP;
    bcj_kernel kernel = bcj_csv_choose_kernel(rows->options, type.kind, (bcj_csv_form){.scales = BCJ_ANY_SCALE});
    size_t at = (size_t)place * rows->most_rows;
    bcj_kernel_input in = {rows->window.text, {rows->starts + at, rows->ends + at, 1, 1, 0}, false, is_moment, '"'};
    if (type.kind == BCJ_STRING) read_strings(rows, place, listed, n, out);
    else if (kernel.kind == BCJ_KERNEL_NONE || (is_moment && rows->options->zone))
        read_others(rows, place, type, listed, n, out);
    else bcj_kernel_run(kernel, in, listed, n, out);
}

/* Nearly all the numbers that the kernels leave are long fractions. */
static bool read_long_fraction(bcj_type type, bcj_string text, bcj_value *out) {
    size_t first = *text.data == '-';
    *out = (bcj_value){0};
    return type.kind == BCJ_DOUBLE && bcj_is_digit(text.data[first]) && bcj_is_digit(text.data[text.size - 1]) &&
           (text.data[first] != '0' || text.data[first + 1] == '.') && bcj_parse_real(text, false, &out->real);
}

bcj_status bcj_json_convert_column(bcj_json_rows *rows, uint32_t place, const bcj_json_column *column,
                                   const uint32_t *listed, uint32_t n, uint8_t *rejected, bcj_arena *scratch,
                                   bcj_vector *out, bcj_error *err) {
    bcj_layout layout = bcj_type_layout(column->target->type);
    void *values = bcj_arena_vector(scratch, n, bcj_layout_width(layout));
    uint8_t *nulls = bcj_arena_vector(scratch, n, 1), is_odd[BCJ_BATCH_ROWS + BCJ_PADDING];
    if (!values || !nulls) return bcj_fail_memory(err);
    read_plain_values(rows, place, column, listed, n, (bcj_kernel_output){values, nulls, is_odd});
    uint32_t odd[BCJ_BATCH_ROWS + BCJ_PADDING], n_odd = bcj_select(is_odd, n, true, odd);
    for (uint32_t k = 0; k < n_odd; k++) {
        uint32_t i = odd[k];
        bcj_string text = bcj_json_text_at(rows, place, listed[i]);
        bcj_value value;
        if (!read_long_fraction(column->target->type, text, &value))
            BCJ_TRY(read_value(rows, place, column, listed[i], rejected, &value, err));
        if (layout == BCJ_LAYOUT_BYTES && !value.is_null && value.string.data == (const char *)rows->bytes.data &&
            !(value.string.data = bcj_arena_copy(scratch, value.string.data, value.string.size)))
            return bcj_fail_memory(err);
        nulls[i] = value.is_null;
        bcj_value_store(layout, value, values, i);
    }
    *out = (bcj_vector){layout, memchr(nulls, 1, n) ? nulls : NULL, .values = values};
    return BCJ_OK;
}
