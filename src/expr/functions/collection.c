#include "expr/functions/collection.h"

/* Up to so many items, trying each is quicker than hashing. */
#define FEW_ITEMS 12

bcj_type bcj_type_struct(bcj_arena *arena, const bcj_field *fields, uint32_t n_fields) {
    bcj_field *own = BCJ_ARENA_NEW(arena, bcj_field, n_fields);
    for (uint32_t i = 0; i < n_fields; i++) own[i] = fields[i];
    return (bcj_type){.kind = BCJ_STRUCT, .n_fields = n_fields, .fields = own};
}

bcj_type bcj_type_list(bcj_arena *arena, bcj_type element) {
    bcj_type type = bcj_type_struct(arena, &(bcj_field){"element", element}, 1);
    type.kind = BCJ_LIST;
    return type;
}

bcj_type bcj_type_map(bcj_arena *arena, bcj_type key, bcj_type value) {
    bcj_type type = bcj_type_struct(arena, (bcj_field[]){{"key", key}, {"value", value}}, 2);
    type.kind = BCJ_MAP;
    return type;
}

static bcj_type collection_of(bcj_arena *arena, bcj_kind kind, bcj_type first, bcj_type last) {
    return kind == BCJ_LIST ? bcj_type_list(arena, first) : bcj_type_map(arena, first, last);
}

bcj_status bcj_bind_collection(bcj_binding *binding, uint32_t arg, bcj_kind kind) {
    bcj_type type = binding->args[arg]->type;
    if (type.kind != BCJ_VOID) return type.kind == kind ? BCJ_OK : bcj_bind_refuse(binding);
    binding->args[arg] = bcj_expr_null(binding->arena, collection_of(binding->arena, kind, type, type));
    if (!arg && binding->function->gives == BCJ_VOID) binding->type = binding->args[0]->type;
    return BCJ_OK;
}

bcj_status bcj_bind_element(bcj_binding *binding, uint32_t arg, bcj_kind kind) {
    BCJ_TRY(bcj_bind_collection(binding, 0, kind));
    bcj_type type = binding->args[0]->type, common;
    if (!bcj_type_common(binding->context, bcj_part_type(type, 0), binding->args[arg]->type, &common))
        return bcj_bind_refuse(binding);
    type = collection_of(binding->arena, kind, common, bcj_part_type(type, type.n_fields - 1));
    BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], type));
    if (binding->function->gives == BCJ_VOID) binding->type = type;
    return bcj_bind_cast(binding, &binding->args[arg], common);
}

bcj_status bcj_bind_comparable(const bcj_binding *binding, bcj_type type) {
    if (!bcj_type_holds_maps(type)) return BCJ_OK;
    return bcj_fail_at(binding->err, binding->span, "\"%s\" would have to compare %s, and maps cannot be compared",
                       binding->function->name, bcj_type_name(type).text);
}

/* Types share their fields, so a short query can describe a huge one: the walk stops once *n_fields is too many. */
static unsigned depth_of(bcj_type type, size_t *n_fields) {
    unsigned below = 0;
    for (uint32_t i = 0; i < type.n_fields && ++*n_fields <= BCJ_MAX_COLUMNS; i++) {
        unsigned depth = depth_of(bcj_part_type(type, i), n_fields);
        below = BCJ_MAX(below, depth);
    }
    return below + 1;
}

bcj_status bcj_bind_nested_type(bcj_binding *binding, bcj_type type) {
    size_t n_fields = 0;
    binding->type = type;
    if (depth_of(type, &n_fields) > BCJ_MAX_TYPE_DEPTH)
        return bcj_fail_at(binding->err, binding->span, "the type is nested more than %d deep", BCJ_MAX_TYPE_DEPTH);
    if (n_fields > BCJ_MAX_COLUMNS)
        return bcj_fail_at(binding->err, binding->span, "the type has more than %d fields", BCJ_MAX_COLUMNS);
    return type.kind == BCJ_MAP ? bcj_bind_comparable(binding, bcj_part_type(type, 0)) : BCJ_OK;
}

bcj_item_set bcj_item_set_new(bcj_type type, bcj_arena *arena) {
    bool has_reals = bcj_type_is_real(type) || bcj_type_holds_reals(type);
    return (bcj_item_set){.arena = arena, .type = type, .is_bytewise = !has_reals};
}

void bcj_item_set_clear(bcj_item_set *set, size_t most) {
    size_t room = (size_t)1 << bcj_bit_width(BCJ_MAX(most, FEW_ITEMS));
    if (room > set->capacity) {
        set->items = bcj_arena_vector(set->arena, room, sizeof *set->items);
        set->companions = bcj_arena_vector(set->arena, room, sizeof *set->companions);
        set->by_hash = bcj_arena_vector(set->arena, 2 * room, sizeof *set->by_hash);
        set->capacity = (uint32_t)room;
    }
    set->n = 0;
    set->hash_mask = most > FEW_ITEMS ? (uint32_t)(2 * room - 1) : 0;
    if (set->hash_mask) memset(set->by_hash, 0, 2 * room * sizeof *set->by_hash);
}

static uint32_t *place_of(const bcj_item_set *set, bcj_value item) {
    for (uint64_t at = bcj_item_hash(set->type, item);; at++) {
        uint32_t *place = &set->by_hash[at & set->hash_mask];
        if (!*place || bcj_items_equal(set, set->items[*place - 1], item)) return place;
    }
}

uint32_t bcj_item_set_find(const bcj_item_set *set, bcj_value item) {
    if (set->hash_mask) return *place_of(set, item) - 1;
    for (uint32_t i = 0; i < set->n; i++)
        if (bcj_items_equal(set, set->items[i], item)) return i;
    return BCJ_NO_ITEM;
}

uint32_t bcj_item_set_add(bcj_item_set *set, bcj_value item) {
    uint32_t *place = set->hash_mask ? place_of(set, item) : NULL;
    uint32_t number = place ? *place - 1 : bcj_item_set_find(set, item);
    if (number != BCJ_NO_ITEM) return number;
    assert(set->n < set->capacity);
    if (place) *place = set->n + 1;
    set->items[set->n] = item;
    return set->n++;
}

static bcj_status rows_with_set(bcj_call *call, bcj_type collection) {
    bcj_item_set *set = *call->state = BCJ_ARENA_NEW(call->scratch, bcj_item_set, 1);
    *set = bcj_item_set_new(bcj_part_type(collection, 0), call->scratch);
    return bcj_call_rows(call);
}

bcj_status bcj_rows_with_argument_set(bcj_call *call) { return rows_with_set(call, bcj_arg_type(call, 0)); }
bcj_status bcj_rows_with_result_set(bcj_call *call) { return rows_with_set(call, call->expr->type); }

static bcj_status refuse_key(bcj_call *call, bcj_type type, bcj_value key) {
    if (key.is_null) {
        bcj_error_set(call->err, BCJ_FAILED, call->expr->span, 0, "a map key is NULL");
        return bcj_error_condition(call->err, "NULL_MAP_KEY");
    }
    bcj_value_print(type, bcj_nested_decode(bcj_type_layout(type), key), call->buffer);
    bcj_error_set(call->err, BCJ_FAILED, call->expr->span, 0, "duplicate map key: %.120s",
                  bcj_buffer_text(call->buffer));
    call->buffer->size = 0;
    bcj_error_hint(call->err, "To keep the last value, SET spark.sql.mapKeyDedupPolicy=LAST_WIN.");
    return bcj_error_condition(call->err, "DUPLICATED_MAP_KEY");
}

bcj_status bcj_put_map(bcj_call *call, size_t row, bcj_item_set *keys, bcj_string items) {
    size_t n = bcj_nested_count(call->expr->type, items);
    bool has_real_keys = bcj_type_is_real(keys->type);
    bcj_item_set_clear(keys, n);
    bcj_value key, value;
    for (bcj_string rest = items; bcj_nested_next_raw(&rest, &key) && bcj_nested_next_raw(&rest, &value);) {
        uint32_t n_before = keys->n, number = bcj_item_set_add(keys, key);
        if (key.is_null || (number < n_before && !call->expr->settings.last_map_key_wins))
            return refuse_key(call, keys->type, key);
        keys->companions[number] = value;
    }
    if (keys->n == n && !has_real_keys) return bcj_put_string(call, row, items);
    bcj_layout layout = bcj_type_layout(keys->type);
    for (uint32_t i = 0; i < keys->n; i++) {
        key = bcj_nested_decode(layout, keys->items[i]);
        if (has_real_keys) key.real += 0.0; /* there is one zero */
        bcj_nested_add(call->buffer, layout, key);
        bcj_nested_add_raw(call->buffer, keys->companions[i]);
    }
    return bcj_put_buffer(call, row);
}

bcj_status bcj_put_map_buffer(bcj_call *call, size_t row) {
    BCJ_TRY(bcj_put_buffer(call, row));
    return bcj_put_map(call, row, *call->state, ((const bcj_string *)call->values)[row]);
}

void bcj_call_pick(bcj_call *call, size_t index) {
    bcj_vector packed = {BCJ_LAYOUT_BYTES, call->nulls, .values = call->args[0].values};
    uint8_t *nulls = bcj_arena_vector(call->scratch, call->n_rows, 1);
    bcj_nested_pick(&packed, call->n_rows, index, call->layout, call->values, nulls);
    call->nulls = memchr(nulls, 1, call->n_rows) ? nulls : NULL;
}
