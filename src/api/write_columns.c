#include "api/write_columns.h"

#include "api/session.h"
#include "base/suggest.h"
#include "column/ddl.h"
#include "format/output/names.h"

#define TO_MICROSECONDS "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
#define NOWHERE ((bcj_span){0, 0})

typedef struct {
    bcj_field field;
    const bcj_term *term;
    const bcj_term *fixed; /* the literal that every row has, or NULL */
} column;

typedef struct {
    bcj_execution *execution;
    bcj_arena *arena;
    const bcj_write *write;
    const bcj_write_options *options;
    bcj_written_columns *out;
    bcj_terms input_names; /* by position, since a frame's own may repeat */
    struct {
        uint32_t n;
        column *items;
    } columns;
    bool has_changed;
    bcj_buffer folder;
} arranging;

static const bcj_term *text_literal(bcj_arena *arena, const char *text) {
    bcj_string string = {bcj_arena_copy(arena, text, strlen(text)), strlen(text)};
    return bcj_term_literal(arena, NOWHERE, bcj_type_of(BCJ_STRING), (bcj_value){.string = string});
}

/* As in Spark, a value that does not fit its column is an error even with ANSI mode off. */
static const bcj_term *cast(bcj_arena *arena, const bcj_term *value, bcj_type type) {
    bcj_term *term = bcj_term_new(arena, BCJ_TERM_CAST, value->span, "ansi_cast", 1, &value);
    term->type = type;
    return term;
}

/* Makes the column `function(column)`, or `function(column, argument)`. */
static void apply(arranging *work, column *changed, const char *function, const bcj_term *argument) {
    const bcj_term *args[] = {changed->term, argument};
    changed->term = bcj_term_new(work->arena, BCJ_TERM_CALL, NOWHERE, function, argument ? 2 : 1, args);
    work->has_changed = true;
}

static bcj_status find_column(const arranging *work, const char *name, bcj_span span, uint32_t *out, bcj_error *err) {
    bcj_suggestion near = {.wanted = name};
    uint32_t n_found = 0;
    for (uint32_t i = 0; i < work->columns.n; i++) {
        bcj_suggestion_offer(&near, work->columns.items[i].field.name);
        if (bcj_name_equal(work->columns.items[i].field.name, name)) *out = i, n_found++;
    }
    if (n_found == 1) return BCJ_OK;
    bcj_status st =
        bcj_fail_at(err, span, "cannot write: there is %s column \"%s\"", n_found ? "more than one" : "no", name);
    if (!n_found) bcj_suggestion_hint(&near, err);
    bcj_error_condition(err, n_found ? "COLUMN_ALREADY_EXISTS" : "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION");
    return st;
}

/* Inserting. */

/* Spark's ANSI policy: nothing is parsed, and only what is of a kind is converted. */
static bool can_store(bcj_type from, bcj_type to) {
    if (from.kind == BCJ_VOID) return true;
    if (bcj_type_is_nested(from) || bcj_type_is_nested(to)) {
        bool fits = from.kind == to.kind && from.n_fields == to.n_fields;
        for (uint32_t i = 0; fits && i < to.n_fields; i++) fits = can_store(from.fields[i].type, to.fields[i].type);
        return fits;
    }
    return from.kind == to.kind || to.kind == BCJ_STRING || (bcj_type_is_number(from) && bcj_type_is_number(to)) ||
           (bcj_type_is_datetime(from) && bcj_type_is_datetime(to));
}

static bcj_status store(arranging *work, column *to, uint32_t input, bcj_span span, bcj_error *err) {
    bcj_type type = work->execution->planned.plan.schema.fields[input].type;
    if (to->term) return bcj_fail_at(err, span, "cannot insert: the column \"%s\" is given twice", to->field.name);
    to->term = cast(work->arena, work->input_names.items[input], to->field.type);
    if (can_store(type, to->field.type)) return BCJ_OK;
    bcj_status st = bcj_fail(err, "cannot insert %s into the column \"%s\", which is %s", bcj_type_name(type).text,
                             to->field.name, bcj_type_name(to->field.type).text);
    bcj_error_hint(err, "CAST it, or check the order of the columns.");
    bcj_error_condition(err, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST");
    return st;
}

static bcj_status fix_partitions(arranging *work, uint32_t *n_open, bcj_error *err) {
    bcj_terms given = work->write->insertion.partitions;
    *n_open = work->columns.n;
    for (uint32_t i = 0, at; i < given.n; i++) {
        const bcj_term *name = given.items[i];
        BCJ_TRY(find_column(work, name->name, name->span, &at, err));
        column *key = &work->columns.items[at];
        if (at + work->write->target.partition_by.n < work->columns.n || key->fixed)
            return bcj_fail_at(err, name->span, "\"%s\" is %s", name->name,
                               key->fixed ? "given twice" : "not a partition column");
        if (!name->args.n) continue;
        key->fixed = name->args.items[0];
        key->term = cast(work->arena, key->fixed, key->field.type);
        --*n_open;
    }
    return BCJ_OK;
}

static bcj_status store_inputs(arranging *work, uint32_t n_open, bcj_error *err) {
    const bcj_insertion *insertion = &work->write->insertion;
    bcj_schema inputs = work->execution->planned.plan.schema;
    uint32_t n_wanted = insertion->columns.n ? insertion->columns.n : n_open;
    if (inputs.n_fields != n_wanted) {
        (void)bcj_fail(err, "cannot insert: the rows have %u columns, and the table takes %u", inputs.n_fields,
                       n_wanted);
        return bcj_error_condition(err, inputs.n_fields > n_wanted
                                            ? "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS"
                                            : "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS");
    }
    for (uint32_t i = 0, at = 0; i < inputs.n_fields; i++) {
        const bcj_term *listed = insertion->columns.n ? insertion->columns.items[i] : NULL;
        bcj_span span = listed ? listed->span : NOWHERE;
        if (listed || insertion->is_by_name)
            BCJ_TRY(find_column(work, listed ? listed->name : inputs.fields[i].name, span, &at, err));
        else
            while (work->columns.items[at].term) at++;
        BCJ_TRY(store(work, &work->columns.items[at], i, span, err));
    }
    return BCJ_OK;
}

static bcj_status take_table_columns(arranging *work, bcj_error *err) {
    bcj_type table;
    uint32_t n_open;
    BCJ_TRY(bcj_ddl_parse_schema(work->arena, work->write->target.columns, &table, err));
    table = bcj_type_in_zone(work->arena, table, work->execution->session->settings.sql.zone);
    for (uint32_t i = 0; i < table.n_fields; i++) BCJ_PUSH(work->arena, work->columns, {.field = table.fields[i]});
    BCJ_TRY(fix_partitions(work, &n_open, err));
    if (!work->write->insertion.has_no_rows) BCJ_TRY(store_inputs(work, n_open, err));
    const bcj_term *null = bcj_term_literal(work->arena, NOWHERE, bcj_type_of(BCJ_VOID), (bcj_value){.is_null = true});
    for (column *each = work->columns.items; each < work->columns.items + work->columns.n; each++)
        if (!each->term) each->term = cast(work->arena, null, each->field.type);
    work->has_changed = true;
    return BCJ_OK;
}

/* Partitions. */

static bcj_status move_partitions_last(arranging *work, bcj_error *err) {
    bcj_column_names names = work->write->target.partition_by;
    uint32_t n = work->columns.n;
    for (uint32_t i = 0, at; i < names.n; i++) {
        BCJ_TRY(find_column(work, names.items[i], NOWHERE, &at, err));
        column key = work->columns.items[at];
        if (at >= n - i) return bcj_fail(err, "cannot partition by \"%s\" twice", key.field.name);
        if (bcj_type_is_nested(key.field.type) || key.field.type.kind == BCJ_BINARY)
            return bcj_fail(err, "cannot partition by \"%s\", which is %s", key.field.name,
                            bcj_type_name(key.field.type).text);
        memmove(&work->columns.items[at], &work->columns.items[at + 1], (n - at - 1) * sizeof key);
        work->columns.items[n - 1] = key;
        work->has_changed = true;
    }
    work->out->n_partition_columns = names.n;
    return names.n < n ? BCJ_OK : bcj_fail(err, "cannot partition by every column: the files would have none");
}

/* Whether two values name the same folder exactly if they are equal. */
static bool names_its_folder(bcj_type type) {
    return bcj_type_is_integer(type) || type.kind == BCJ_DATE || type.kind == BCJ_BOOLEAN || type.kind == BCJ_DECIMAL;
}

/* As in Spark, the empty string goes to the folder of NULL. */
static void make_key(arranging *work, column *key) {
    if (key->field.type.kind == BCJ_STRING) apply(work, key, "nullif", text_literal(work->arena, ""));
    else if (!names_its_folder(key->field.type)) key->term = cast(work->arena, key->term, bcj_type_of(BCJ_STRING));
}

static bcj_status add_fixed_folder(arranging *work, const column *key, bcj_error *err) {
    const bcj_term *literal = key->fixed;
    bcj_expr_context context = {.arena = work->arena, .settings = work->execution->session->settings.sql};
    const bcj_expr *value = NULL;
    if (literal->kind == BCJ_TERM_LITERAL) {
        value = bcj_expr_literal(work->arena, literal->type, literal->value);
        BCJ_TRY(bcj_expr_cast(&context, value, key->field.type, false, literal->span, &value, err));
        BCJ_TRY(bcj_expr_cast(&context, value, bcj_type_of(BCJ_STRING), false, literal->span, &value, err));
    }
    if (!value || value->kind != BCJ_EXPR_LITERAL)
        return bcj_fail_at(err, literal->span, "the partition's value must be a constant %s",
                           bcj_type_name(key->field.type).text);
    if (work->out->n_fixed_partitions++) bcj_buffer_add_byte(&work->folder, '/');
    bcj_add_partition_name(key->field.name, value->value.is_null ? (bcj_string){0} : value->value.string,
                           &work->folder);
    return BCJ_OK;
}

static bcj_status make_keys(arranging *work, bcj_error *err) {
    column *keys = work->columns.items + work->columns.n - work->out->n_partition_columns;
    for (uint32_t i = 0; i < work->out->n_partition_columns; i++) {
        make_key(work, &keys[i]);
        if (!keys[i].fixed) continue;
        if (work->out->n_fixed_partitions < i)
            return bcj_fail_at(err, keys[i].fixed->span, "a partition with a value cannot follow one without");
        BCJ_TRY(add_fixed_folder(work, &keys[i], err));
    }
    if (work->folder.size)
        work->out->fixed_partition = bcj_arena_copy(work->arena, work->folder.data, work->folder.size);
    return bcj_buffer_check(&work->folder, err);
}

/* Spelling. */

static const bcj_term *json_options(const arranging *work) {
    const bcj_write_options *options = work->options;
    const char *pairs[][2] = {{"ignoreNullFields", options->text.omits_nulls ? "true" : "false"},
                              {"dateFormat", options->date_pattern},
                              {"timestampFormat", options->timestamp_pattern},
                              {"timestampNTZFormat", options->local_timestamp_pattern}};
    bcj_terms args = {0};
    for (size_t i = 0; i < BCJ_COUNT(pairs); i++)
        for (size_t half = 0; pairs[i][1] && half < 2; half++)
            BCJ_PUSH(work->arena, args, text_literal(work->arena, pairs[i][half]));
    return bcj_term_new(work->arena, BCJ_TERM_CALL, NOWHERE, "map", args.n, args.items);
}

static bcj_status spell_values(arranging *work, bcj_error *err) {
    const bcj_write_options *options = work->options;
    uint32_t n = work->columns.n - work->out->n_partition_columns;
    if (options->format == BCJ_FORMAT_TEXT && (n != 1 || work->columns.items->field.type.kind != BCJ_STRING)) {
        (void)bcj_fail(err, "cannot write plain text: it takes one column, a STRING");
        return bcj_error_condition(err, "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE");
    }
    bool *holds_json = BCJ_ARENA_NEW(work->arena, bool, work->columns.n);
    for (uint32_t i = 0; i < n; i++) {
        column *each = &work->columns.items[i];
        bcj_type type = each->field.type;
        const char *pattern = type.kind == BCJ_DATE ? options->date_pattern : NULL;
        if (bcj_type_is_timestamp(type))
            pattern = type.zoneless ? options->local_timestamp_pattern : options->timestamp_pattern;
        if (!pattern && type.zone && options->shows_offsets)
            pattern = type.kind == BCJ_TIMESTAMP ? TO_MICROSECONDS "XXXXX" : TO_MICROSECONDS "SSSXXXXX";
        if (pattern) apply(work, each, "date_format", text_literal(work->arena, pattern));
        holds_json[i] = bcj_type_is_nested(type) && options->spark_defaults && options->format == BCJ_FORMAT_JSONL;
        if (holds_json[i]) apply(work, each, "to_json", json_options(work));
    }
    work->out->holds_json = holds_json;
    return BCJ_OK;
}

static const bcj_query *select_columns(const arranging *work) {
    bcj_query *numbered = bcj_query_new(work->arena, BCJ_QUERY_ALIAS, NOWHERE, work->out->query, NULL);
    numbered->terms = work->input_names;
    bcj_terms items = {0};
    for (const column *each = work->columns.items; items.n < work->columns.n; each++)
        BCJ_PUSH(work->arena, items,
                 bcj_term_new(work->arena, BCJ_TERM_ALIAS, NOWHERE, each->field.name, 1, &each->term));
    return bcj_query_select(work->arena, numbered, items);
}

static bcj_status arrange(void *context, bcj_error *err) {
    arranging *work = context;
    bcj_schema inputs = work->execution->planned.plan.schema;
    for (uint32_t i = 0; i < inputs.n_fields; i++) {
        const bcj_term *name =
            bcj_term_new(work->arena, BCJ_TERM_NAME, NOWHERE, bcj_arena_printf(work->arena, "_%u", i + 1), 0, NULL);
        BCJ_PUSH(work->arena, work->input_names, name);
        if (!work->write->target.columns) BCJ_PUSH(work->arena, work->columns, {inputs.fields[i], name, NULL});
    }
    if (work->write->target.columns) BCJ_TRY(take_table_columns(work, err));
    if (work->write->target.partition_by.n) BCJ_TRY(move_partitions_last(work, err));
    BCJ_TRY(make_keys(work, err));
    BCJ_TRY(spell_values(work, err));
    bcj_field *fields = BCJ_ARENA_NEW(work->arena, bcj_field, work->columns.n);
    for (uint32_t i = 0; i < work->columns.n; i++) fields[i] = work->columns.items[i].field;
    work->out->schema = (bcj_schema){work->columns.n, fields};
    if (work->has_changed) work->out->query = select_columns(work);
    return BCJ_OK;
}

bcj_status bcj_write_arrange_columns(bcj_execution *execution, const bcj_write *write, const bcj_write_options *options,
                                     bcj_written_columns *out, bcj_error *err) {
    *out = (bcj_written_columns){.query = &execution->df->node};
    arranging work = {execution, &execution->arena, write, options, out, .folder.budget = execution->arena.budget};
    bcj_status st = bcj_arena_guard(work.arena, arrange, &work, err);
    bcj_buffer_free(&work.folder);
    return st;
}
