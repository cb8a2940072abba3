/* Arrays, structs and maps, in the encoding of column/nested.h. */
#include "column/nested.h"

#include "base/suggest.h"
#include "expr/function.h"

enum { FROM_ZERO, FROM_ONE };
enum { KEYS, VALUES };

static bcj_type part_type(bcj_type nested, size_t index) { return nested.fields[index].type; }

/* The items of a call's first argument, one by one. */
typedef struct {
    bcj_type type;
    bcj_string rest;
    size_t n_taken;
    bcj_value item;
} walk;

static walk walk_arg(const bcj_call *call, size_t row) {
    return (walk){.type = bcj_arg_type(call, 0), .rest = bcj_arg_string(call, 0, row)};
}

static bool next(walk *w) {
    if (!w->type.n_fields) return false;
    bcj_layout layout = bcj_type_layout(part_type(w->type, w->n_taken % w->type.n_fields));
    bool has_item = bcj_nested_next(&w->rest, layout, &w->item);
    w->n_taken += has_item;
    return has_item;
}

static int64_t count_items(walk w) {
    while (next(&w)) continue;
    return (int64_t)w.n_taken;
}

static bool advance_to(walk *w, int64_t index) {
    while (index >= 0 && next(w))
        if (w->n_taken > (uint64_t)index) return true;
    return false;
}

/* Stops at the first element or key that equals the second argument. */
static bool advance_to_match(walk *w, const bcj_call *call, size_t row, bool *saw_null) {
    bcj_value wanted = bcj_arg_value(call, 1, row);
    while (next(w)) {
        if (w->type.kind == BCJ_MAP && w->n_taken % 2 == 0) continue;
        *saw_null |= w->item.is_null;
        if (!w->item.is_null && bcj_value_compare(call->args[1].layout, w->item, wanted) == 0) return true;
    }
    return false;
}

static bcj_status need_kind(const bcj_binding *binding, bcj_kind one, bcj_kind other) {
    bcj_kind kind = binding->args[0]->type.kind;
    return kind == one || kind == other ? BCJ_OK : bcj_bind_refuse(binding);
}

static bcj_type nested_type(bcj_arena *arena, bcj_kind kind, const bcj_field *fields, uint32_t n_fields) {
    bcj_field *own = memcpy(BCJ_ARENA_NEW(arena, bcj_field, n_fields), fields, n_fields * sizeof *fields);
    return (bcj_type){.kind = kind, .n_fields = n_fields, .fields = own};
}

bcj_type bcj_type_list(bcj_arena *arena, bcj_type element) {
    return nested_type(arena, BCJ_LIST, &(bcj_field){"element", element}, 1);
}

/* Gives the elements or keys, and the second argument, one type. */
static bcj_status bind_search(bcj_binding *binding, bcj_kind kind) {
    BCJ_TRY(need_kind(binding, kind, kind));
    bcj_type type = binding->args[0]->type;
    bcj_field fields[2] = {type.fields[0], type.fields[type.n_fields - 1]};
    if (!bcj_type_common(binding->context, fields[0].type, binding->args[1]->type, &fields[0].type))
        return bcj_bind_refuse(binding);
    BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], nested_type(binding->arena, type.kind, fields, type.n_fields)));
    return bcj_bind_cast(binding, &binding->args[1], fields[0].type);
}

static bcj_status bind_array_search(bcj_binding *binding) { return bind_search(binding, BCJ_LIST); }
static bcj_status bind_map_search(bcj_binding *binding) { return bind_search(binding, BCJ_MAP); }

static bcj_status contains(bcj_call *call, size_t row) {
    walk w = walk_arg(call, row);
    bool saw_null = false, is_found = advance_to_match(&w, call, row, &saw_null);
    if (call->layout != BCJ_LAYOUT_BOOL) return bcj_put_integer(call, row, is_found ? w.n_taken : 0);
    return !is_found && saw_null ? bcj_put_null(call, row) : bcj_put_integer(call, row, is_found);
}

static bcj_status bind_element(bcj_binding *binding) {
    bcj_type type = binding->args[0]->type;
    if (type.kind == BCJ_STRUCT) return bcj_bind_replace(binding, "field", binding->args, 2);
    BCJ_TRY(need_kind(binding, BCJ_LIST, BCJ_MAP));
    binding->type = part_type(type, type.n_fields - 1);
    return type.kind == BCJ_LIST ? bcj_bind_letter(binding, 1, 'w') : bind_search(binding, BCJ_MAP);
}

static bcj_status element(bcj_call *call, size_t row) {
    walk w = walk_arg(call, row);
    if (w.type.kind == BCJ_MAP) {
        bool saw_null = false;
        return advance_to_match(&w, call, row, &saw_null) && next(&w) ? bcj_put_value(call, row, w.item)
                                                                      : bcj_put_null(call, row);
    }
    int64_t index = bcj_arg_integer(call, 1, row);
    if (call->variant == FROM_ONE) index = index < 0 ? index + count_items(w) : index - 1;
    return advance_to(&w, index) ? bcj_put_value(call, row, w.item)
                                 : bcj_call_fail(call, row, "the index is out of bounds");
}

static bool element_can_fail(const bcj_expr *call) { return call->args[0]->type.kind == BCJ_LIST; }

/* A field of exactly that name comes before one that differs in case. */
static int64_t find_field(bcj_type type, const char *name) {
    int64_t found = -1;
    for (uint32_t i = type.n_fields; i--;)
        if (bcj_name_equal(type.fields[i].name, name) && (found < 0 || strcmp(type.fields[found].name, name) != 0))
            found = i;
    return found;
}

static bcj_status bind_field(bcj_binding *binding) {
    bcj_type whole = binding->args[0]->type, type = whole.kind == BCJ_LIST ? part_type(whole, 0) : whole;
    if (whole.kind == BCJ_MAP) return bcj_bind_replace(binding, "subscript", binding->args, 2);
    bcj_string word;
    BCJ_TRY(bcj_bind_word(binding, 1, &word));
    bcj_suggestion suggestion = {.wanted = bcj_arena_copy(binding->arena, word.data, word.size)};
    int64_t index = type.kind == BCJ_STRUCT ? find_field(type, suggestion.wanted) : -1;
    if (index >= 0) {
        binding->type = part_type(type, (size_t)index);
        if (whole.kind == BCJ_LIST) binding->type = bcj_type_list(binding->arena, binding->type);
        binding->args[1] = bcj_expr_text(binding->arena, type.fields[index].name);
        return BCJ_OK;
    }
    bcj_status st = bcj_fail_at(binding->err, binding->span, "%s has no field \"%s\"", bcj_type_name(whole).text,
                                suggestion.wanted);
    for (uint32_t i = 0; type.kind == BCJ_STRUCT && i < type.n_fields; i++)
        bcj_suggestion_offer(&suggestion, type.fields[i].name);
    bcj_suggestion_hint(&suggestion, binding->err);
    return st;
}

BCJ_INLINE bcj_value field_of(bcj_type type, bcj_string fields, int64_t index) {
    bcj_value item;
    for (int64_t i = 0; i < index; i++) bcj_nested_next(&fields, BCJ_LAYOUT_BYTES, &item);
    bool has_item = bcj_nested_next(&fields, bcj_type_layout(part_type(type, (size_t)index)), &item);
    return has_item ? item : (bcj_value){.is_null = true};
}

static bcj_status field(bcj_call *call, size_t row) {
    walk w = walk_arg(call, row);
    bcj_type type = w.type.kind == BCJ_LIST ? part_type(w.type, 0) : w.type;
    if (!*call->state) {
        bcj_string name = bcj_arg_string(call, 1, row);
        int64_t found = find_field(type, bcj_arena_copy(call->scratch, name.data, name.size));
        *call->state = memcpy(BCJ_ARENA_NEW(call->lasting, int64_t, 1), &found, sizeof found);
    }
    int64_t index = *(const int64_t *)*call->state;
    if (w.type.kind == BCJ_STRUCT) return bcj_put_value(call, row, field_of(type, w.rest, index));
    while (next(&w))
        bcj_nested_add(call->buffer, bcj_type_layout(part_type(type, (size_t)index)),
                       field_of(type, w.item.is_null ? bcj_string_empty() : w.item.string, index));
    return bcj_put_buffer(call, row);
}

static bcj_status bind_size(bcj_binding *binding) { return need_kind(binding, BCJ_LIST, BCJ_MAP); }

static bcj_status size(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row,
                           count_items(walk_arg(call, row)) / (bcj_arg_type(call, 0).kind == BCJ_MAP ? 2 : 1));
}

static bcj_status bind_map_side(bcj_binding *binding) {
    BCJ_TRY(need_kind(binding, BCJ_MAP, BCJ_MAP));
    binding->type = bcj_type_list(binding->arena, part_type(binding->type, (size_t)binding->function->variant));
    return BCJ_OK;
}

static bcj_status map_side(bcj_call *call, size_t row) {
    for (walk w = walk_arg(call, row); next(&w);)
        if ((w.n_taken + 1) % 2 == (size_t)call->variant)
            bcj_nested_add(call->buffer, bcj_type_layout(part_type(call->expr->type, 0)), w.item);
    return bcj_put_buffer(call, row);
}

static bcj_status bind_extreme(bcj_binding *binding) {
    BCJ_TRY(need_kind(binding, BCJ_LIST, BCJ_LIST));
    binding->type = part_type(binding->type, 0);
    return bcj_type_is_nested(binding->type) ? bcj_bind_refuse(binding) : BCJ_OK;
}

static bcj_status extreme(bcj_call *call, size_t row) {
    bcj_value best = {.is_null = true};
    for (walk w = walk_arg(call, row); next(&w);)
        if (!w.item.is_null && (best.is_null || bcj_value_compare(call->layout, w.item, best) * call->variant > 0))
            best = w.item;
    return bcj_put_value(call, row, best);
}

static bcj_status bind_join(bcj_binding *binding) {
    BCJ_TRY(need_kind(binding, BCJ_LIST, BCJ_LIST));
    const bcj_expr *args[2];
    BCJ_TRY(bcj_bind_call(binding, "isnotnull", binding->args, 1, &args[0]));
    BCJ_TRY(bcj_bind_call(binding, "concat_ws", (const bcj_expr *[]){binding->args[1], binding->args[0]}, 2, &args[1]));
    return bcj_bind_replace(binding, "case", args, 2);
}

/* Types share their fields, so a short query can describe a huge one: the walk stops once *n_fields is past the limit.
 */
static unsigned depth_of(bcj_type type, size_t *n_fields) {
    unsigned below = 0;
    for (uint32_t i = 0; i < type.n_fields && ++*n_fields <= BCJ_MAX_COLUMNS; i++) {
        unsigned depth = depth_of(part_type(type, i), n_fields);
        below = BCJ_MAX(below, depth);
    }
    return below + 1;
}

static bcj_status check_size(const bcj_binding *binding) {
    size_t n_fields = 0;
    if (depth_of(binding->type, &n_fields) > BCJ_MAX_TYPE_DEPTH)
        return bcj_fail_at(binding->err, binding->span, "the type is nested more than %d deep", BCJ_MAX_TYPE_DEPTH);
    if (n_fields <= BCJ_MAX_COLUMNS) return BCJ_OK;
    return bcj_fail_at(binding->err, binding->span, "the type has more than %d fields", BCJ_MAX_COLUMNS);
}

static bcj_status bind_array(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_common(binding, 0));
    binding->type = bcj_type_list(binding->arena, binding->type);
    return check_size(binding);
}

static bcj_status bind_named_struct(bcj_binding *binding) {
    if (binding->n_args % 2) return bcj_bind_refuse(binding);
    bcj_field *fields = BCJ_ARENA_NEW(binding->arena, bcj_field, binding->n_args / 2);
    for (uint32_t i = 0; i < binding->n_args; i += 2) {
        bcj_string name;
        BCJ_TRY(bcj_bind_word(binding, i, &name));
        fields[i / 2] = (bcj_field){bcj_arena_copy(binding->arena, name.data, name.size), binding->args[i + 1]->type};
    }
    binding->type = (bcj_type){.kind = BCJ_STRUCT, .n_fields = binding->n_args / 2, .fields = fields};
    return check_size(binding);
}

static bcj_status bind_struct(bcj_binding *binding) {
    const bcj_expr **args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, 2 * (size_t)binding->n_args);
    for (size_t i = 0; i < binding->n_args; i++) {
        const bcj_expr *arg = args[2 * i + 1] = binding->args[i];
        const char *name = arg->kind == BCJ_EXPR_SLOT ? arg->name : bcj_arena_printf(binding->arena, "col%zu", i + 1);
        args[2 * i] = bcj_expr_text(binding->arena, name);
    }
    return bcj_bind_replace(binding, "named_struct", args, 2 * binding->n_args);
}

/* Keys and values have the types of an array of each. */
static bcj_status bind_map(bcj_binding *binding) {
    if (binding->n_args % 2) return bcj_bind_refuse(binding);
    bcj_field fields[] = {{.name = "key"}, {.name = "value"}};
    for (size_t side = KEYS; side <= VALUES; side++) {
        bcj_binding half = *binding;
        half.n_args /= 2;
        half.args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, half.n_args);
        for (size_t i = 0; i < half.n_args; i++) half.args[i] = binding->args[2 * i + side];
        BCJ_TRY(bcj_bind_common(&half, 0));
        for (size_t i = 0; i < half.n_args; i++) binding->args[2 * i + side] = half.args[i];
        fields[side].type = half.type;
    }
    binding->type = nested_type(binding->arena, BCJ_MAP, fields, 2);
    return check_size(binding);
}

static bcj_status construct(bcj_call *call, size_t row) {
    size_t step = call->expr->type.kind == BCJ_STRUCT ? 2 : 1;
    for (size_t i = step - 1; i < call->expr->n_args; i += step)
        bcj_nested_add(call->buffer, call->args[i].layout, bcj_arg_value(call, i, row));
    return bcj_put_buffer(call, row);
}

static bcj_status construct_map(bcj_call *call, size_t row) {
    for (size_t i = 0; i < call->expr->n_args; i += 2) {
        bcj_value key = bcj_arg_value(call, i, row);
        if (key.is_null) return bcj_call_fail(call, row, "a map key is NULL");
        for (size_t j = 0; j < i; j += 2)
            if (bcj_value_compare(call->args[i].layout, key, bcj_arg_value(call, j, row)) == 0)
                return bcj_call_fail(call, row, "duplicate map key");
    }
    return construct(call, row);
}

#define ELEMENT(base)                                                                                                  \
    .takes = "xx", .bind = bind_element, .row = element, .variant = (base), .can_fail = element_can_fail

// clang-format off
static const bcj_function rows[] = {
    {"field", "struct.name", "A field of a struct, or of each struct in an array.",
     .takes = "xs", .bind = bind_field, .row = field},
    {"subscript", "array[index], map[key]",
     "An element, counting from 0; an error if there is none. A missing key gives NULL.",
     ELEMENT(FROM_ZERO), .hint = "Use get(array, index) to get NULL."},
    {"get", "get(array, index)", "The same, with NULL if there is none.", ELEMENT(FROM_ZERO), .nulls_on_failure = true},
    {"element_at", "element_at(array or map, index or key)",
     "Likewise, but counting from 1, or from the end if negative.",
     ELEMENT(FROM_ONE), .hint = "Use try_element_at to get NULL."},
    {"try_element_at", "try_element_at(array or map, index or key)", "The same, with NULL if there is none.",
     ELEMENT(FROM_ONE), .nulls_on_failure = true},
    {"size", "size(array or map)", "The number of elements or entries.",
     .aliases = {"cardinality", "array_size"}, .takes = "x", .gives = BCJ_INT, .bind = bind_size, .row = size},
    {"array_contains", "array_contains(array, x)", "As `x IN` the elements.",
     .takes = "xx", .gives = BCJ_BOOLEAN, .bind = bind_array_search, .row = contains},
    {"array_position", "array_position(array, x)", "Where `x` first occurs, from 1; else 0.",
     .takes = "xx", .gives = BCJ_BIGINT, .bind = bind_array_search, .row = contains},
    {"array_min", "array_min(array)", "The smallest element.",
     .takes = "x", .bind = bind_extreme, .row = extreme, .variant = -1},
    {"array_max", "array_max(array)", "The largest element.",
     .takes = "x", .bind = bind_extreme, .row = extreme, .variant = 1},
    {"array_join", "array_join(array, separator)", "The elements that are not NULL, as one string.",
     .takes = "xs", .bind = bind_join},
    {"map_contains_key", "map_contains_key(map, key)", "Whether the map has the key.",
     .takes = "xx", .gives = BCJ_BOOLEAN, .bind = bind_map_search, .row = contains},
    {"map_keys", "map_keys(map)", "The keys, as an array.",
     .takes = "x", .bind = bind_map_side, .row = map_side, .variant = KEYS},
    {"map_values", "map_values(map)", "The values, as an array.",
     .takes = "x", .bind = bind_map_side, .row = map_side, .variant = VALUES},
    {"array", "array(x, ...)", "An array of the arguments.",
     .takes = "?x*", .bind = bind_array, .row = construct, .sees_nulls = true},
    {"struct", "struct(x, ...)", "A struct, its fields named after the columns or else `col1`, `col2`...",
     .takes = "x*", .bind = bind_struct},
    {"named_struct", "named_struct(name, x, ...)", "A struct with the names given.",
     .takes = "xx*", .bind = bind_named_struct, .row = construct, .sees_nulls = true},
    {"map", "map(key, x, ...)", "A map. A NULL or repeated key is an error.",
     .takes = "?x*", .bind = bind_map, .row = construct_map, .can_fail = bcj_always, .sees_nulls = true},
};
// clang-format on

const bcj_function_rows bcj_nested_functions = {"Arrays, structs and maps", rows, BCJ_COUNT(rows)};
