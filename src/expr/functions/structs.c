/* Making structs, reading their fields and changing them. */
#include "expr/functions/structs.h"

#include "base/suggest.h"
#include "expr/functions/collection.h"

enum { SET, DROP };

static const char *word_of(const bcj_expr *literal, bcj_arena *arena) {
    return bcj_arena_copy(arena, literal->value.string.data, literal->value.string.size);
}

/* A field of exactly that name comes before one that differs in case. */
static int64_t find_field(bcj_type type, const char *name) {
    int64_t found = -1;
    for (uint32_t i = type.kind == BCJ_STRUCT ? type.n_fields : 0; i--;)
        if (bcj_name_equal(type.fields[i].name, name) && (found < 0 || strcmp(type.fields[found].name, name) != 0))
            found = i;
    return found;
}

static bcj_status refuse_field(const bcj_binding *binding, bcj_type whole, bcj_type type, const char *name) {
    bcj_suggestion suggestion = {.wanted = name};
    bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "%s has no field \"%s\"", bcj_type_name(whole).text,
                  name);
    for (uint32_t i = 0; type.kind == BCJ_STRUCT && i < type.n_fields; i++)
        bcj_suggestion_offer(&suggestion, type.fields[i].name);
    bcj_suggestion_hint(&suggestion, binding->err);
    bcj_error_condition(binding->err, type.kind == BCJ_STRUCT ? "FIELD_NOT_FOUND" : "INVALID_EXTRACT_BASE_FIELD_TYPE");
    return BCJ_FAILED;
}

static bcj_status bind_field(bcj_binding *binding) {
    const bcj_expr *source = binding->args[0];
    bcj_type whole = source->type, type = whole.kind == BCJ_LIST ? bcj_part_type(whole, 0) : whole;
    if (whole.kind == BCJ_MAP) return bcj_bind_replace(binding, "subscript", binding->args, 2);
    bcj_string word;
    BCJ_TRY(bcj_bind_word(binding, 1, &word));
    const char *name = word_of(binding->args[1], binding->arena);
    int64_t index = find_field(type, name);
    if (index < 0) return refuse_field(binding, whole, type, name);
    binding->type = bcj_part_type(type, (size_t)index);
    if (whole.kind == BCJ_LIST) binding->type = bcj_type_list(binding->arena, binding->type);
    binding->args[1] = bcj_expr_text(binding->arena, type.fields[index].name);
    return BCJ_OK;
}

BCJ_INLINE bcj_value raw_field(bcj_string fields, size_t index) {
    bcj_value item = {.is_null = true};
    fields = bcj_nested_skip(fields, index);
    bcj_nested_next_raw(&fields, &item);
    return item;
}

uint32_t bcj_expr_field_index(const bcj_expr *call, bcj_arena *arena) {
    bcj_type whole = call->args[0]->type, type = whole.kind == BCJ_LIST ? bcj_part_type(whole, 0) : whole;
    return (uint32_t)find_field(type, word_of(call->args[1], arena));
}

static bcj_status field(bcj_call *call) {
    bcj_type whole = bcj_arg_type(call, 0);
    size_t index = bcj_expr_field_index(call->expr, call->scratch);
    if (whole.kind == BCJ_STRUCT) bcj_call_pick(call, index);
    for (size_t row = 0; whole.kind == BCJ_LIST && row < call->n_rows; row++) {
        bcj_string items = bcj_arg_is_null(call, 0, row) ? bcj_string_empty() : bcj_arg_string(call, 0, row);
        for (bcj_value item; bcj_nested_next_raw(&items, &item);)
            bcj_nested_add_raw(call->buffer, item.is_null ? item : raw_field(item.string, index));
        BCJ_TRY(bcj_put_buffer(call, row));
    }
    return BCJ_OK;
}

static bcj_status bind_named_struct(bcj_binding *binding) {
    if (binding->n_args % 2) return bcj_bind_refuse(binding);
    bcj_field *fields = BCJ_ARENA_NEW(binding->arena, bcj_field, binding->n_args / 2);
    for (uint32_t i = 0; i < binding->n_args; i += 2) {
        bcj_string name;
        BCJ_TRY(bcj_bind_word(binding, i, &name));
        fields[i / 2] = (bcj_field){word_of(binding->args[i], binding->arena), binding->args[i + 1]->type};
    }
    return bcj_bind_nested_type(binding, bcj_type_struct(binding->arena, fields, binding->n_args / 2));
}

const char *bcj_expr_field_name(const bcj_expr *expr, bcj_arena *arena) {
    if (expr->kind == BCJ_EXPR_SLOT) return expr->name;
    return bcj_expr_is_call(expr, "field") ? word_of(expr->args[1], arena) : NULL;
}

static bcj_status bind_struct(bcj_binding *binding) {
    const bcj_expr **args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, 2 * (size_t)binding->n_args);
    for (size_t i = 0; i < binding->n_args; i++) {
        const char *name = bcj_expr_field_name(args[2 * i + 1] = binding->args[i], binding->arena);
        args[2 * i] = bcj_expr_text(binding->arena, name ? name : bcj_arena_printf(binding->arena, "col%zu", i + 1));
    }
    return bcj_bind_replace(binding, "named_struct", args, 2 * binding->n_args);
}

static bcj_status named_struct(bcj_call *call, size_t row) {
    for (size_t i = 1; i < call->expr->n_args; i += 2)
        bcj_nested_add_raw(call->buffer, bcj_raw_item(call->args[i], row));
    return bcj_put_buffer(call, row);
}

/* Takes the first name off a path such as a.`b.c`.d, which is NULL after the last. */
static const char *take_name(const char **path, bcj_arena *arena) {
    const char *at = *path;
    char *name = BCJ_ARENA_NEW(arena, char, strlen(at) + 1), *end = name;
    for (bool is_quoted = false; *at && (is_quoted || *at != '.'); at++) {
        if (*at != '`') *end++ = *at;
        else if (is_quoted && at[1] == '`') *end++ = *at++;
        else is_quoted = !is_quoted;
    }
    *path = *at ? at + 1 : NULL;
    return name;
}

static bcj_status changed_type(const bcj_binding *binding, bcj_type type, const char *path, bcj_type *out) {
    const char *name = take_name(&path, binding->arena);
    int64_t found = find_field(type, name);
    if (type.kind != BCJ_STRUCT || (path && found < 0)) return refuse_field(binding, type, type, name);
    bool is_set = binding->function->variant == SET;
    bcj_field *fields = BCJ_ARENA_NEW(binding->arena, bcj_field, (size_t)type.n_fields + 1);
    uint32_t n = 0;
    for (uint32_t i = 0; i < type.n_fields; i++) {
        if (path || !bcj_name_equal(type.fields[i].name, name)) fields[n++] = type.fields[i];
        else if (is_set) fields[n++] = (bcj_field){name, binding->args[2]->type};
    }
    if (path) BCJ_TRY(changed_type(binding, fields[found].type, path, &fields[found].type));
    else if (is_set && found < 0) fields[n++] = (bcj_field){name, binding->args[2]->type};
    *out = (bcj_type){.kind = BCJ_STRUCT, .n_fields = n, .fields = fields};
    return n ? BCJ_OK : bcj_fail_at(binding->err, binding->span, "a struct cannot lose all of its fields");
}

static bcj_status bind_change(bcj_binding *binding) {
    if (binding->function->variant == DROP && binding->n_args > 2) {
        const bcj_expr *args[] = {binding->args[0], NULL};
        for (uint32_t i = 1; i < binding->n_args; i++) {
            args[1] = binding->args[i];
            BCJ_TRY(bcj_bind_call(binding, "drop_fields", args, 2, &args[0]));
        }
        binding->replacement = args[0];
        return BCJ_OK;
    }
    bcj_string path;
    BCJ_TRY(bcj_bind_word(binding, 1, &path));
    BCJ_TRY(changed_type(binding, binding->type, word_of(binding->args[1], binding->arena), &binding->type));
    return bcj_bind_nested_type(binding, binding->type);
}

/* A struct on the path: which of its fields are meant, and what happens within that one if the path goes on. */
typedef struct change {
    bool *is_meant, is_missing;
    const struct change *inner;
} change;

static change *plan_change(bcj_type type, const char *path, bcj_arena *arena) {
    const char *name = take_name(&path, arena);
    int64_t found = find_field(type, name);
    change *plan = BCJ_ARENA_NEW(arena, change, 1);
    *plan = (change){BCJ_ARENA_NEW(arena, bool, type.n_fields), found < 0, NULL};
    for (uint32_t i = 0; i < type.n_fields; i++)
        plan->is_meant[i] = path ? i == found : bcj_name_equal(type.fields[i].name, name);
    if (path) plan->inner = plan_change(bcj_part_type(type, (size_t)found), path, arena);
    return plan;
}

/* `fresh` is NULL to drop the field. */
static void add_changed(const change *plan, bcj_string fields, const bcj_value *fresh, bcj_buffer *out) {
    bcj_value item;
    for (size_t i = 0; bcj_nested_next_raw(&fields, &item); i++) {
        if (!plan->is_meant[i] || (plan->inner && item.is_null)) {
            bcj_nested_add_raw(out, item);
        } else if (plan->inner) {
            size_t mark = bcj_nested_begin(out);
            add_changed(plan->inner, item.string, fresh, out);
            bcj_nested_end(out, mark);
        } else if (fresh) {
            bcj_nested_add_raw(out, *fresh);
        }
    }
    if (plan->is_missing && fresh) bcj_nested_add_raw(out, *fresh);
}

static bcj_status change_field(bcj_call *call, size_t row) {
    if (bcj_arg_is_null(call, 0, row)) return bcj_put_null(call, row);
    if (!*call->state)
        *call->state = plan_change(bcj_arg_type(call, 0), word_of(call->expr->args[1], call->lasting), call->lasting);
    bcj_value fresh = call->variant == SET ? bcj_raw_item(call->args[2], row) : (bcj_value){0};
    add_changed(*call->state, bcj_arg_string(call, 0, row), call->variant == SET ? &fresh : NULL, call->buffer);
    return bcj_put_buffer(call, row);
}

// clang-format off
static const bcj_function rows[] = {
    {"struct", "struct(x, ...)", "A struct, its fields named after the columns or else `col1`, `col2`...",
     .takes = "?x*", .bind = bind_struct},
    {"named_struct", "named_struct(name, x, ...)", "A struct with the names given.",
     .takes = "?x*", .bind = bind_named_struct, .row = named_struct, .sees_nulls = true},
    {"field", "struct.name", "A field of a struct, or of each struct in an array.",
     .takes = "xs", .bind = bind_field, .kernel = field},
    {"with_field", "with_field(struct, path, x)",
     "With a field such as `'a.b'` added or replaced: PySpark's `withField`.",
     .takes = "xsx", .bind = bind_change, .row = change_field, .variant = SET, .sees_nulls = true},
    {"drop_fields", "drop_fields(struct, path, ...)", "Without those fields: PySpark's `dropFields`.",
     .takes = "xs*", .bind = bind_change, .row = change_field, .variant = DROP},
};
// clang-format on

const bcj_function_rows bcj_struct_functions = {"Structs", rows, BCJ_COUNT(rows)};
