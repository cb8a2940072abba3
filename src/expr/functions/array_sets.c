/* Arrays as sets. Elements keep the order in which they first came, and NULL is an element like any other. */
#include "expr/functions/collection.h"

static bcj_status bind_sets(bcj_binding *binding) {
    for (uint32_t i = 0; i < binding->n_args; i++) BCJ_TRY(bcj_bind_collection(binding, i, BCJ_LIST));
    BCJ_TRY(bcj_bind_common(binding, 0));
    BCJ_TRY(bcj_bind_comparable(binding, binding->type));
    if (binding->function->gives != BCJ_VOID) binding->type = bcj_type_of(binding->function->gives);
    return BCJ_OK;
}

/* Adds the elements of an argument to the set, and those that are new to `out` too, unless that is NULL. */
static void gather(const bcj_call *call, size_t arg, size_t row, bcj_buffer *out) {
    bcj_item_set *set = *call->state;
    bcj_value item;
    for (bcj_string rest = bcj_arg_string(call, arg, row); bcj_nested_next_raw(&rest, &item);) {
        uint32_t n_before = set->n;
        if (bcj_item_set_add(set, item) == n_before && out) bcj_nested_add_raw(out, item);
    }
}

static void clear_for_all(const bcj_call *call, size_t row) {
    size_t n = 0;
    for (size_t arg = 0; arg < call->expr->n_args; arg++) n += bcj_arg_count(call, arg, row);
    bcj_item_set_clear(*call->state, n);
}

static bcj_status unite(bcj_call *call, size_t row) {
    clear_for_all(call, row);
    for (size_t arg = 0; arg < call->expr->n_args; arg++) gather(call, arg, row, call->buffer);
    return bcj_put_buffer(call, row);
}

static bcj_status except(bcj_call *call, size_t row) {
    clear_for_all(call, row);
    gather(call, 1, row, NULL);
    gather(call, 0, row, call->buffer);
    return bcj_put_buffer(call, row);
}

/* Makes the set that of an argument, unless it is already: a constant is gathered once for the batch. */
static const bcj_item_set *set_of(const bcj_call *call, size_t arg, size_t row) {
    bcj_item_set *set = *call->state;
    bcj_string items = bcj_arg_string(call, arg, row);
    if (items.data == set->indexed.data && items.size == set->indexed.size) return set;
    bcj_item_set_clear(set, bcj_arg_count(call, arg, row));
    gather(call, arg, row, NULL);
    for (uint32_t i = 0; i < set->n; i++) set->companions[i].integer = -1;
    set->indexed = items;
    return set;
}

/* An element's companion is the last row that took it. */
static bcj_status intersect(bcj_call *call, size_t row) {
    const bcj_item_set *set = set_of(call, 1, row);
    bcj_value item;
    for (bcj_string rest = bcj_arg_string(call, 0, row); bcj_nested_next_raw(&rest, &item);) {
        uint32_t number = bcj_item_set_find(set, item);
        if (number == BCJ_NO_ITEM || set->companions[number].integer == (int64_t)row) continue;
        set->companions[number].integer = (int64_t)row;
        bcj_nested_add_raw(call->buffer, item);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status overlap(bcj_call *call, size_t row) {
    size_t gathered = !bcj_operand_is_constant(call->args[0]);
    const bcj_item_set *set = set_of(call, gathered, row);
    bcj_string rest = bcj_arg_string(call, !gathered, row);
    if (!set->n || !rest.size) return bcj_put_integer(call, row, false);
    bool has_null = bcj_item_set_find(set, (bcj_value){.is_null = true}) != BCJ_NO_ITEM;
    for (bcj_value item; bcj_nested_next_raw(&rest, &item); has_null |= item.is_null)
        if (!item.is_null && bcj_item_set_find(set, item) != BCJ_NO_ITEM) return bcj_put_integer(call, row, true);
    return has_null ? bcj_put_null(call, row) : bcj_put_integer(call, row, false);
}

static bcj_status bind_remove(bcj_binding *binding) {
    if (binding->n_args == 1) return bcj_bind_collection(binding, 0, BCJ_LIST);
    BCJ_TRY(bcj_bind_element(binding, 1, BCJ_LIST));
    return bcj_bind_comparable(binding, binding->type);
}

static bcj_status remove_equal(bcj_call *call, size_t row) {
    bcj_value unwanted = call->expr->n_args == 2 ? bcj_raw_item(call->args[1], row) : (bcj_value){.is_null = true},
              item;
    for (bcj_string rest = bcj_arg_string(call, 0, row); bcj_nested_next_raw(&rest, &item);)
        if (!bcj_items_equal(*call->state, item, unwanted)) bcj_nested_add_raw(call->buffer, item);
    return bcj_put_buffer(call, row);
}

#define SETS(each) .bind = bind_sets, .kernel = bcj_rows_with_argument_set, .row = (each)
#define REMOVE .bind = bind_remove, .kernel = bcj_rows_with_argument_set, .row = remove_equal

// clang-format off
static const bcj_function rows[] = {
    {"array_remove", "array_remove(array, x)", "Without the elements that equal `x`.", .takes = "xx", REMOVE},
    {"array_compact", "array_compact(array)", "Without the NULLs.", .takes = "x", REMOVE},
    {"array_distinct", "array_distinct(array)", "Each element once, where it first occurs.", .takes = "x", SETS(unite)},
    {"array_union", "array_union(a, b)", "The distinct elements of either.", .takes = "xx", SETS(unite)},
    {"array_intersect", "array_intersect(a, b)", "The distinct elements of both.", .takes = "xx", SETS(intersect)},
    {"array_except", "array_except(a, b)", "The distinct elements of `a` that `b` lacks.", .takes = "xx", SETS(except)},
    {"arrays_overlap", "arrays_overlap(a, b)", "Whether they share an element. NULL if only a NULL might be shared.",
     .takes = "xx", .gives = BCJ_BOOLEAN, SETS(overlap)},
};
// clang-format on

const bcj_function_rows bcj_array_set_functions = {"Arrays", rows, BCJ_COUNT(rows)};
