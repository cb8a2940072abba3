/* The results that need a group's values sorted: a list in the order of a key, a set, and the mode. */
#include "column/nested.h"
#include "column/nested_key.h"
#include "exec/aggregate/holistic.h"
#include "exec/sort/order.h"

typedef struct {
    uint32_t n;
    bcj_vector items, keys;
    const uint32_t *order;
} sorted_values;

static bool decode(const bcj_aggregate *aggregate, bcj_string list, bcj_arena *scratch, sorted_values *out) {
    const bcj_expr *key = aggregate->by ? aggregate->by : aggregate->argument;
    bcj_layout layout = bcj_type_layout(aggregate->argument->type), key_layout = bcj_type_layout(key->type);
    bcj_value item;
    size_t n = 0;
    for (bcj_string rest = list; bcj_nested_next(&rest, BCJ_LAYOUT_BYTES, &item);) n++;
    n /= aggregate->by ? 2 : 1;
    void *items = bcj_arena_vector(scratch, n, bcj_layout_width(layout));
    void *keys = aggregate->by ? bcj_arena_vector(scratch, n, bcj_layout_width(key_layout)) : items;
    if (!items || !keys || n > UINT32_MAX) return false;
    for (size_t i = 0; bcj_nested_next(&list, layout, &item); i++) {
        bcj_value_store(layout, item, items, i);
        if (aggregate->by && bcj_nested_next(&list, key_layout, &item)) bcj_value_store(key_layout, item, keys, i);
    }
    *out = (sorted_values){(uint32_t)n, {layout, .values = items}, .keys = {key_layout, .values = keys}};
    return bcj_nested_order_keys(key->type, &out->keys, out->n, scratch, &out->keys);
}

/* Where the values that tie with the one at `first` end. */
static uint32_t end_of_run(const sorted_values *sorted, uint32_t first) {
    bcj_value key = bcj_vector_value(&sorted->keys, sorted->order[first]);
    uint32_t end = first + 1;
    while (end < sorted->n &&
           bcj_value_compare(sorted->keys.layout, key, bcj_vector_value(&sorted->keys, sorted->order[end])) == 0)
        end++;
    return end;
}

static bcj_status choose_mode(const bcj_aggregate *aggregate, const sorted_values *sorted, bcj_arena *scratch,
                              bcj_value *out, bcj_error *err) {
    bool prefers_greatest = aggregate->parameter && aggregate->parameter->value.integer;
    *out = (bcj_value){.is_null = true};
    for (uint32_t first = 0, end, longest = 0; first < sorted->n; first = end) {
        end = end_of_run(sorted, first);
        if (end - first + prefers_greatest <= longest) continue;
        longest = end - first;
        *out = bcj_vector_value(&sorted->items, sorted->order[first]);
    }
    if (out->is_null || sorted->items.layout != BCJ_LAYOUT_BYTES) return BCJ_OK;
    out->string.data = bcj_arena_copy(scratch, out->string.data, out->string.size);
    return out->string.data ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status list_in_order(const sorted_values *sorted, bool is_set, bcj_arena *scratch, bcj_value *out,
                                bcj_error *err) {
    bcj_buffer items = {.budget = scratch->budget};
    for (uint32_t i = 0; i < sorted->n; i = is_set ? end_of_run(sorted, i) : i + 1)
        bcj_nested_add_stored(&items, sorted->items.layout, sorted->items.values, sorted->order[i]);
    return bcj_finish_items(&items, scratch, out, err);
}

bcj_status bcj_finish_sorted(bcj_group_values *values, bcj_arena *scratch, bcj_value *out, bcj_error *err) {
    const bcj_aggregate *aggregate = values->state->aggregate;
    bcj_value list;
    sorted_values sorted;
    BCJ_TRY(bcj_finish_list(values, &values->scratch, &list, err));
    if (!decode(aggregate, list.string, &values->scratch, &sorted)) return bcj_fail_memory(err);
    bcj_rows keys = {.n_rows = sorted.n, .n_columns = 1, .columns = &sorted.keys};
    sorted.order = bcj_order_sort((bcj_order){1, &(bcj_sort_key){0}}, &keys, &values->pairs);
    if (!sorted.order) return bcj_fail_memory(err);
    if (aggregate->kind == BCJ_AGGREGATE_MODE) return choose_mode(aggregate, &sorted, scratch, out, err);
    return list_in_order(&sorted, aggregate->kind == BCJ_AGGREGATE_SET, scratch, out, err);
}
