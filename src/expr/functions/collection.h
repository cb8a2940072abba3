/* What the functions of arrays, maps and structs share. Those that only move items work on the packed form of
 * column/nested.h, where that is a matter of copying bytes. */
#ifndef BCJ_EXPR_FUNCTIONS_COLLECTION_H
#define BCJ_EXPR_FUNCTIONS_COLLECTION_H

#include "column/nested.h"
#include "column/nested_key.h"
#include "column/nested_view.h"
#include "expr/function.h"

#define BCJ_NO_ITEM UINT32_MAX

/* What reverse() and array_sort() become for an array alone. */
extern const bcj_function bcj_function_reverse_array, bcj_function_sort_nulls_last;

BCJ_INLINE bcj_type bcj_part_type(bcj_type nested, size_t index) { return nested.fields[index].type; }
/* These copy the fields. */
bcj_type bcj_type_struct(bcj_arena *arena, const bcj_field *fields, uint32_t n_fields);
bcj_type bcj_type_map(bcj_arena *arena, bcj_type key, bcj_type value);

/* The name of the column or field that an expression is, or NULL. */
const char *bcj_expr_field_name(const bcj_expr *expr, bcj_arena *arena);

/* Refuses an argument that is not a list or map, as `kind` says. A bare NULL becomes one. */
BCJ_NODISCARD bcj_status bcj_bind_collection(bcj_binding *binding, uint32_t arg, bcj_kind kind);
/* Gives the first argument's elements or keys, and the argument `arg`, one type. */
BCJ_NODISCARD bcj_status bcj_bind_element(bcj_binding *binding, uint32_t arg, bcj_kind kind);
/* Refuses a type that holds a map, since those can be neither compared nor keys. */
BCJ_NODISCARD bcj_status bcj_bind_comparable(const bcj_binding *binding, bcj_type type);
/* Sets the call's type, unless it is too deep or too large. */
BCJ_NODISCARD bcj_status bcj_bind_nested_type(bcj_binding *binding, bcj_type type);

/* A row of a flat vector, or of an argument, as a raw item. */
BCJ_INLINE bcj_value bcj_raw_item(bcj_operand from, size_t row) {
    if (from.nulls && from.nulls[row]) return (bcj_value){.is_null = true};
    size_t width = bcj_layout_width(from.layout), at = row & from.row_mask;
    if (from.layout == BCJ_LAYOUT_BYTES) return (bcj_value){.string = ((const bcj_string *)from.values)[at]};
    return (bcj_value){.string = {(const char *)from.values + at * width, width}};
}

BCJ_INLINE size_t bcj_arg_count(const bcj_call *call, size_t arg, size_t row) {
    return bcj_nested_count(bcj_arg_type(call, arg), bcj_arg_string(call, arg, row));
}

/* The result is the item at `index` of the first argument, which is not constant; or NULL if there is none. */
void bcj_call_pick(bcj_call *call, size_t index);

/* Distinct raw items of one type, numbered in the order in which they came. It is emptied for each row, and keeps its
 * room. Its arena must be guarded. */
typedef struct {
    bcj_arena *arena;
    bcj_type type;
    bool is_bytewise;              /* items are equal only if their bytes are */
    bcj_value *items, *companions; /* the second is for the user: a value for each key */
    uint32_t n, capacity;
    uint32_t *by_hash, hash_mask; /* an item's number plus 1. The mask is 0 while items are few enough to try each. */
    bcj_string indexed;           /* for the user: the collection that the items came from */
} bcj_item_set;

bcj_item_set bcj_item_set_new(bcj_type type, bcj_arena *arena);
/* Empties it, for no more than `most` items. */
void bcj_item_set_clear(bcj_item_set *set, size_t most);
/* Both give the item's number. One that is not there is BCJ_NO_ITEM, or is added. */
uint32_t bcj_item_set_find(const bcj_item_set *set, bcj_value item);
uint32_t bcj_item_set_add(bcj_item_set *set, bcj_value item);

BCJ_INLINE bool bcj_items_equal(const bcj_item_set *set, bcj_value a, bcj_value b) {
    if (a.is_null || b.is_null) return a.is_null == b.is_null;
    if (!set->is_bytewise) return bcj_item_compare(set->type, a, b) == 0;
    if (a.string.size != b.string.size) return false;
    if (a.string.size == 4) return bcj_load32(a.string.data) == bcj_load32(b.string.data);
    if (a.string.size == 8) return bcj_load64(a.string.data) == bcj_load64(b.string.data);
    return memcmp(a.string.data, b.string.data, a.string.size) == 0;
}

/* Kernels that run the function's `row` with a set in *call->state: of the elements or keys of the first argument, or
 * of the result. */
BCJ_NODISCARD bcj_status bcj_rows_with_argument_set(bcj_call *call);
BCJ_NODISCARD bcj_status bcj_rows_with_result_set(bcj_call *call);

/* Makes the row a map of those keys and values, if no key is NULL or repeated. */
BCJ_NODISCARD bcj_status bcj_put_map(bcj_call *call, size_t row, bcj_item_set *keys, bcj_string items);
/* The same for what `call->buffer` holds, with the set of bcj_rows_with_result_set. */
BCJ_NODISCARD bcj_status bcj_put_map_buffer(bcj_call *call, size_t row);

#endif
