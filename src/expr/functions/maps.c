/* Making maps, and taking them apart. */
#include "expr/functions/collection.h"

enum { KEYS, VALUES };

/* Keys and values have the types of an array of each. */
static bcj_status bind_map(bcj_binding *binding) {
    if (binding->n_args % 2) return bcj_bind_refuse(binding);
    bcj_type types[2];
    for (size_t side = KEYS; side <= VALUES; side++) {
        bcj_binding half = *binding;
        half.n_args /= 2;
        half.args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, half.n_args);
        for (size_t i = 0; i < half.n_args; i++) half.args[i] = binding->args[2 * i + side];
        BCJ_TRY(bcj_bind_common(&half, 0));
        for (size_t i = 0; i < half.n_args; i++) binding->args[2 * i + side] = half.args[i];
        types[side] = half.type;
    }
    return bcj_bind_nested_type(binding, bcj_type_map(binding->arena, types[KEYS], types[VALUES]));
}

static bcj_status map(bcj_call *call, size_t row) {
    for (size_t i = 0; i < call->expr->n_args; i++) bcj_nested_add_raw(call->buffer, bcj_raw_item(call->args[i], row));
    return bcj_put_map_buffer(call, row);
}

static bcj_status bind_from_arrays(bcj_binding *binding) {
    for (uint32_t i = 0; i < 2; i++) BCJ_TRY(bcj_bind_collection(binding, i, BCJ_LIST));
    bcj_type key = bcj_part_type(binding->args[KEYS]->type, 0), value = bcj_part_type(binding->args[VALUES]->type, 0);
    return bcj_bind_nested_type(binding, bcj_type_map(binding->arena, key, value));
}

static bcj_status from_arrays(bcj_call *call, size_t row) {
    bcj_string keys = bcj_arg_string(call, KEYS, row), values = bcj_arg_string(call, VALUES, row);
    bcj_value key, value;
    while (keys.size && bcj_nested_next_raw(&values, &value) && bcj_nested_next_raw(&keys, &key)) {
        bcj_nested_add_raw(call->buffer, key);
        bcj_nested_add_raw(call->buffer, value);
    }
    if (keys.size || values.size) return bcj_call_fail(call, row, "the arrays differ in length");
    return bcj_put_map_buffer(call, row);
}

static bcj_status bind_from_entries(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_collection(binding, 0, BCJ_LIST));
    bcj_type entry = bcj_part_type(binding->type, 0);
    if (entry.kind != BCJ_STRUCT || entry.n_fields != 2) return bcj_bind_refuse(binding);
    return bcj_bind_nested_type(binding,
                                bcj_type_map(binding->arena, bcj_part_type(entry, 0), bcj_part_type(entry, 1)));
}

static bcj_status from_entries(bcj_call *call, size_t row) {
    bcj_value entry;
    for (bcj_string rest = bcj_arg_string(call, 0, row); bcj_nested_next_raw(&rest, &entry);) {
        if (entry.is_null) {
            call->buffer->size = 0;
            return bcj_put_null(call, row);
        }
        bcj_buffer_add(call->buffer, entry.string.data, entry.string.size);
    }
    return bcj_put_map_buffer(call, row);
}

static bcj_status bind_concat(bcj_binding *binding) {
    bcj_type string = bcj_type_of(BCJ_STRING);
    for (uint32_t i = 0; i < binding->n_args; i++) BCJ_TRY(bcj_bind_collection(binding, i, BCJ_MAP));
    binding->type = bcj_type_map(binding->arena, string, string);
    return binding->n_args ? bcj_bind_common(binding, 0) : BCJ_OK;
}

static bcj_status concat(bcj_call *call, size_t row) {
    for (size_t i = 0; i < call->expr->n_args; i++)
        bcj_buffer_add(call->buffer, bcj_arg_string(call, i, row).data, bcj_arg_string(call, i, row).size);
    return bcj_put_map_buffer(call, row);
}

static bcj_status bind_side(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_collection(binding, 0, BCJ_MAP));
    binding->type = bcj_type_list(binding->arena, bcj_part_type(binding->type, (size_t)binding->function->variant));
    return BCJ_OK;
}

static bcj_status side(bcj_call *call, size_t row) {
    bcj_string rest = bcj_nested_skip(bcj_arg_string(call, 0, row), (size_t)call->variant);
    for (bcj_value item; bcj_nested_next_raw(&rest, &item); rest = bcj_nested_skip(rest, 1))
        bcj_nested_add_raw(call->buffer, item);
    return bcj_put_buffer(call, row);
}

static bcj_status bind_entries(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_collection(binding, 0, BCJ_MAP));
    bcj_field fields[] = {{"key", bcj_part_type(binding->type, KEYS)}, {"value", bcj_part_type(binding->type, VALUES)}};
    return bcj_bind_nested_type(binding, bcj_type_list(binding->arena, bcj_type_struct(binding->arena, fields, 2)));
}

static bcj_status entries(bcj_call *call, size_t row) {
    for (bcj_string rest = bcj_arg_string(call, 0, row), after; rest.size; rest = after) {
        after = bcj_nested_skip(rest, 2);
        bcj_nested_add_raw(call->buffer, (bcj_value){.string = {rest.data, rest.size - after.size}});
    }
    return bcj_put_buffer(call, row);
}

#define MAKES_MAP(each) .kernel = bcj_rows_with_result_set, .row = (each), .can_fail = bcj_always

// clang-format off
static const bcj_function rows[] = {
    {"map", "map(key, x, ...)",
     "A map. In any new map a NULL key is an error, and so is a repeated one unless `spark.sql.mapKeyDedupPolicy` is "
     "`LAST_WIN`.", .takes = "?x*", .bind = bind_map, MAKES_MAP(map), .sees_nulls = true},
    {"map_from_arrays", "map_from_arrays(keys, values)", "A map from two arrays of one length.",
     .takes = "xx", .bind = bind_from_arrays, MAKES_MAP(from_arrays)},
    {"map_from_entries", "map_from_entries(array)", "A map from structs of a key and a value.",
     .takes = "x", .bind = bind_from_entries, MAKES_MAP(from_entries)},
    {"map_concat", "map_concat(map, ...)", "The entries of all.", .takes = "?x*", .bind = bind_concat, MAKES_MAP(concat)},
    {"map_keys", "map_keys(map)", "The keys, as an array.", .takes = "x", .bind = bind_side, .row = side, .variant = KEYS},
    {"map_values", "map_values(map)", "The values, as an array.",
     .takes = "x", .bind = bind_side, .row = side, .variant = VALUES},
    {"map_entries", "map_entries(map)", "An array of structs with the fields `key` and `value`.",
     .takes = "x", .bind = bind_entries, .row = entries},
};
// clang-format on

const bcj_function_rows bcj_map_functions = {"Maps", rows, BCJ_COUNT(rows)};
