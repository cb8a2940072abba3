/* Counting and finding the elements of an array and the keys of a map. */
#include "expr/functions/collection.h"

enum { FROM_ZERO, FROM_ONE };
/* A collection of this size that two rows in a row share, as a constant or a broadcast one does, is indexed. */
#define INDEXED_BYTES 128

static bcj_kind collection_kind(const bcj_binding *binding) {
    return binding->args[0]->type.kind == BCJ_MAP ? BCJ_MAP : BCJ_LIST;
}

/* The variant tells array_size, which is NULL for NULL in either mode. */
static bcj_status bind_size(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_collection(binding, 0, binding->function->variant ? BCJ_LIST : collection_kind(binding)));
    if (binding->function->variant || !binding->context->settings.is_lenient) return BCJ_OK;
    const bcj_expr *args[] = {NULL, bcj_expr_integer(binding->arena, BCJ_INT, -1)};
    BCJ_TRY(bcj_binding_finish(binding, &args[0]));
    return bcj_bind_replace(binding, "coalesce", args, 2);
}

static bcj_status size(bcj_call *call, size_t row) { return bcj_put_integer(call, row, bcj_arg_count(call, 0, row)); }

static bool next_key(bcj_string *items, bool is_map, bcj_value *key, bcj_value *value) {
    return bcj_nested_next_raw(items, key) && (!is_map || bcj_nested_next_raw(items, value));
}

/* An element's companion is its position, from 1. */
static void index_keys(bcj_item_set *set, bcj_type type, bcj_string items) {
    bcj_item_set_clear(set, bcj_nested_count(type, items));
    bcj_value key, companion = {.integer = 1};
    while (next_key(&items, type.kind == BCJ_MAP, &key, &companion)) {
        uint32_t n_before = set->n;
        if (bcj_item_set_add(set, key) == n_before) set->companions[n_before] = companion;
        if (type.kind == BCJ_LIST) companion.integer++;
    }
}

/* The position, from 1, of the first element with the bytes of `wanted`, which are `width` if that is not 0. Else 0. */
BCJ_INLINE int64_t find_bytes(bcj_string items, bcj_string wanted, size_t width, bool *has_null) {
    size_t wanted_size = width ? width : wanted.size, at = 0;
    for (int64_t position = 1; at + sizeof(uint32_t) <= items.size; position++) {
        uint32_t size = bcj_load32(items.data + at);
        at += sizeof size;
        if (BCJ_LIKELY(size == wanted_size)) {
            if (memcmp(items.data + at, wanted.data, wanted_size) == 0) return position;
            at += wanted_size;
        } else if (size == BCJ_NESTED_NULL) *has_null = true;
        else at += size;
    }
    return 0;
}

/* Whether the first argument has the second as an element or key. *found is then its position or raw value. */
static bool look_up(bcj_call *call, size_t row, bcj_value *found, bool *has_null) {
    bcj_item_set *set = *call->state;
    bcj_string items = bcj_arg_string(call, 0, row);
    bcj_value wanted = bcj_raw_item(call->args[1], row), key;
    bool is_map = bcj_arg_type(call, 0).kind == BCJ_MAP;
    if (items.size >= INDEXED_BYTES && items.data == set->indexed.data && items.size == set->indexed.size) {
        if (!set->n) index_keys(set, bcj_arg_type(call, 0), items);
        uint32_t number = bcj_item_set_find(set, wanted);
        if (number != BCJ_NO_ITEM) *found = set->companions[number];
        else *has_null = bcj_item_set_find(set, (bcj_value){.is_null = true}) != BCJ_NO_ITEM;
        return number != BCJ_NO_ITEM;
    }
    set->indexed = items;
    set->n = 0;
    if (!is_map && set->is_bytewise && !wanted.is_null) {
        found->integer = wanted.string.size == 8   ? find_bytes(items, wanted.string, 8, has_null)
                         : wanted.string.size == 4 ? find_bytes(items, wanted.string, 4, has_null)
                                                   : find_bytes(items, wanted.string, 0, has_null);
        return found->integer;
    }
    for (int64_t position = 1; next_key(&items, is_map, &key, found); position++) {
        *has_null |= key.is_null;
        if (!bcj_items_equal(set, key, wanted)) continue;
        if (!is_map) *found = (bcj_value){.integer = position};
        return true;
    }
    return false;
}

static bcj_status bind_search(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_element(binding, 1, (bcj_kind)binding->function->variant));
    return bcj_bind_comparable(binding, binding->args[1]->type);
}

static bcj_status contains(bcj_call *call, size_t row) {
    bcj_value found = {0};
    bool has_null = false, is_found = look_up(call, row, &found, &has_null);
    if (call->layout != BCJ_LAYOUT_BOOL) return bcj_put_integer(call, row, is_found ? found.integer : 0);
    return !is_found && has_null ? bcj_put_null(call, row) : bcj_put_integer(call, row, is_found);
}

static bcj_status bind_element(bcj_binding *binding) {
    bcj_type type = binding->args[0]->type;
    if (type.kind == BCJ_STRUCT) return bcj_bind_replace(binding, "field", binding->args, 2);
    if (type.kind != BCJ_LIST && type.kind != BCJ_MAP) return bcj_bind_refuse(binding);
    BCJ_TRY(type.kind == BCJ_LIST ? bcj_bind_letter(binding, 1, 'w') : bcj_bind_element(binding, 1, BCJ_MAP));
    binding->type = bcj_part_type(type, type.n_fields - 1);
    return BCJ_OK;
}

/* Being out of bounds is forgiven here, and not by `nulls_on_failure`, since the index 0 is an error in any case. */
static bool forgives(const bcj_expr *call) { return call->settings.is_lenient || !call->function->hint; }

static bcj_status element(bcj_call *call, size_t row) {
    bcj_value item = {0};
    if (bcj_arg_type(call, 0).kind == BCJ_MAP) {
        bool has_null = false;
        if (!look_up(call, row, &item, &has_null)) return bcj_put_null(call, row);
        return bcj_put_value(call, row, bcj_nested_decode(call->layout, item));
    }
    int64_t index = bcj_arg_integer(call, 1, row);
    if (call->variant == FROM_ONE) {
        if (!index) {
            bcj_error_set(call->err, BCJ_FAILED, call->expr->span, 0, "the index 0 is invalid: \"%s\" counts from 1",
                          call->expr->function->name);
            return bcj_error_condition(call->err, "INVALID_INDEX_OF_ZERO");
        }
        index = index < 0 ? index + (int64_t)bcj_arg_count(call, 0, row) : index - 1;
    }
    bcj_string rest = bcj_nested_skip(bcj_arg_string(call, 0, row), (size_t)index);
    if (bcj_nested_next(&rest, call->layout, &item)) return bcj_put_value(call, row, item);
    return forgives(call->expr) ? bcj_put_null(call, row) : bcj_call_fail(call, row, "the index is out of bounds");
}

/* A NULL among the picked may stand for an index out of bounds, which only a closer look can tell. */
static bcj_status elements(bcj_call *call) {
    bool is_fixed = bcj_arg_type(call, 0).kind == BCJ_LIST && !bcj_operand_is_constant(call->args[0]) &&
                    bcj_operand_is_constant(call->args[1]) && bcj_arg_integer(call, 1, 0) >= call->variant;
    if (!is_fixed) return bcj_rows_with_argument_set(call);
    const uint8_t *given_nulls = call->nulls;
    bcj_call_pick(call, (size_t)(bcj_arg_integer(call, 1, 0) - call->variant));
    if (forgives(call->expr) || !memcmp(bcj_flags_or_zeros(given_nulls), bcj_flags_or_zeros(call->nulls), call->n_rows))
        return BCJ_OK;
    call->nulls = given_nulls;
    return bcj_call_rows(call);
}

static bool element_can_fail(const bcj_expr *call) {
    bool may_be_zero = !bcj_expr_is_value(call->args[1]) || !call->args[1]->value.integer;
    return call->args[0]->type.kind == BCJ_LIST &&
           (!forgives(call) || (call->function->variant == FROM_ONE && may_be_zero));
}

static bcj_status bind_extreme(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_collection(binding, 0, BCJ_LIST));
    binding->type = bcj_part_type(binding->type, 0);
    return bcj_bind_comparable(binding, binding->type);
}

static bcj_status extreme(bcj_call *call, size_t row) {
    bcj_value best = {.is_null = true}, item;
    for (bcj_string rest = bcj_arg_string(call, 0, row); bcj_nested_next_raw(&rest, &item);)
        if (!item.is_null && (best.is_null || bcj_item_compare(call->expr->type, item, best) * call->variant > 0))
            best = item;
    return bcj_put_value(call, row, bcj_nested_decode(call->layout, best));
}

#define ELEMENT(base)                                                                                                  \
    .takes = "xx", .bind = bind_element, .kernel = elements, .row = element, .variant = (base),                        \
    .can_fail = element_can_fail, .picks_element = true
#define SEARCH(kind)                                                                                                   \
    .takes = "xx", .bind = bind_search, .kernel = bcj_rows_with_argument_set, .row = contains, .variant = (kind)

// clang-format off
static const bcj_function rows[] = {
    {"subscript", "array[index], map[key]",
     "An element, counting from 0; an error if there is none. A missing key gives NULL.",
     ELEMENT(FROM_ZERO), .hint = "Use get(array, index) to get NULL.", .condition = "INVALID_ARRAY_INDEX"},
    {"get", "get(array, index)", "The same, with NULL if there is none.", ELEMENT(FROM_ZERO)},
    {"element_at", "element_at(array or map, index or key)",
     "Likewise, but counting from 1, or from the end if negative.",
     ELEMENT(FROM_ONE), .hint = "Use try_element_at to get NULL.", .condition = "INVALID_ARRAY_INDEX_IN_ELEMENT_AT"},
    {"try_element_at", "try_element_at(array or map, index or key)",
     "The same, with NULL if there is none. The index 0 is still an error.", ELEMENT(FROM_ONE)},
    {"size", "size(array or map)", "The number of elements or entries. With ANSI mode off, -1 for NULL.",
     .aliases = {"cardinality"}, .takes = "x", .gives = BCJ_INT, .bind = bind_size, .row = size, .only_counts = true},
    {"array_size", "array_size(array)", "The number of elements.",
     .takes = "x", .gives = BCJ_INT, .bind = bind_size, .row = size, .only_counts = true, .variant = true},
    {"array_contains", "array_contains(array, x)", "As `x IN` the elements.", SEARCH(BCJ_LIST), .gives = BCJ_BOOLEAN},
    {"array_position", "array_position(array, x)", "Where `x` first occurs, from 1; else 0.",
     SEARCH(BCJ_LIST), .gives = BCJ_BIGINT},
    {"map_contains_key", "map_contains_key(map, key)", "Whether the map has the key.",
     SEARCH(BCJ_MAP), .gives = BCJ_BOOLEAN},
    {"array_min", "array_min(array)", "The smallest element.",
     .takes = "x", .bind = bind_extreme, .row = extreme, .variant = -1},
    {"array_max", "array_max(array)", "The largest element.",
     .takes = "x", .bind = bind_extreme, .row = extreme, .variant = 1},
};
// clang-format on

const bcj_function_rows bcj_element_functions = {"Elements of arrays and maps", rows, BCJ_COUNT(rows)};
