/* Making arrays, and cutting, joining and reordering them. */
#include <stdlib.h>

#include "expr/functions/collection.h"

enum { ASCENDING, DESCENDING, NULLS_LAST };
/* Up to so many elements are sorted by insertion. */
#define FEW_ELEMENTS 24

static bcj_status bind_array(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_common(binding, 0));
    return bcj_bind_nested_type(binding, bcj_type_list(binding->arena, binding->type));
}

static bcj_status array(bcj_call *call, size_t row) {
    for (size_t i = 0; i < call->expr->n_args; i++) bcj_nested_add_raw(call->buffer, bcj_raw_item(call->args[i], row));
    return bcj_put_buffer(call, row);
}

static bcj_status bind_list(bcj_binding *binding) { return bcj_bind_collection(binding, 0, BCJ_LIST); }

/* False if they would make the result too long. */
static bool add_copies(bcj_buffer *out, bcj_value item, int64_t n) {
    if (n > 0 && (size_t)n * (sizeof(uint32_t) + (item.is_null ? 0 : item.string.size)) > BCJ_MAX_STRING_BYTES)
        return false;
    for (; n > 0 && !out->failed; n--) bcj_nested_add_raw(out, item);
    return true;
}

static bcj_status bind_repeat(bcj_binding *binding) {
    return bcj_bind_nested_type(binding, bcj_type_list(binding->arena, binding->type));
}

static bcj_status repeat(bcj_call *call, size_t row) {
    if (bcj_arg_is_null(call, 1, row)) return bcj_put_null(call, row);
    if (!add_copies(call->buffer, bcj_raw_item(call->args[0], row), bcj_arg_integer(call, 1, row)))
        return bcj_call_fail(call, row, BCJ_STRING_TOO_LONG);
    return bcj_put_buffer(call, row);
}

static bcj_string first_items(bcj_string items, size_t n) {
    return (bcj_string){items.data, items.size - bcj_nested_skip(items, n).size};
}

static bcj_status slice(bcj_call *call, size_t row) {
    int64_t start = bcj_arg_integer(call, 1, row), n = bcj_arg_integer(call, 2, row);
    if (!start) return bcj_call_fail_as(call, row, "INVALID_PARAMETER_VALUE.START", "positions count from 1, not 0");
    if (n < 0) return bcj_call_fail_as(call, row, "INVALID_PARAMETER_VALUE.LENGTH", "the length is negative");
    start = start < 0 ? start + (int64_t)bcj_arg_count(call, 0, row) : start - 1;
    return bcj_put_string(call, row,
                          first_items(bcj_nested_skip(bcj_arg_string(call, 0, row), (size_t)start), (size_t)n));
}

static bool slice_can_fail(const bcj_expr *call) {
    return !bcj_expr_is_value(call->args[1]) || !bcj_expr_is_value(call->args[2]) || !call->args[1]->value.integer ||
           call->args[2]->value.integer < 0;
}

static bcj_status bind_insert(bcj_binding *binding) { return bcj_bind_element(binding, binding->n_args - 1, BCJ_LIST); }

/* The variant is the position, unless that is an argument. */
static bcj_status insert(bcj_call *call, size_t row) {
    if (bcj_arg_is_null(call, 0, row) || (!call->variant && bcj_arg_is_null(call, 1, row)))
        return bcj_put_null(call, row);
    int64_t position = call->variant ? call->variant : bcj_arg_integer(call, 1, row);
    if (!position) return bcj_call_fail_as(call, row, "INVALID_INDEX_OF_ZERO", "the index 0 is invalid");
    int64_t n = (int64_t)bcj_arg_count(call, 0, row), n_before = position > 0 ? position - 1 : n + position + 1;
    bcj_string items = bcj_arg_string(call, 0, row), before = first_items(items, (size_t)BCJ_MAX(n_before, 0));
    bcj_value null = {.is_null = true};
    bcj_buffer_add(call->buffer, before.data, before.size);
    bool fits = add_copies(call->buffer, null, n_before - n);
    bcj_nested_add_raw(call->buffer, bcj_raw_item(call->args[call->expr->n_args - 1], row));
    if (!fits || !add_copies(call->buffer, null, -n_before)) return bcj_call_fail(call, row, BCJ_STRING_TOO_LONG);
    bcj_buffer_add(call->buffer, items.data + before.size, items.size - before.size);
    return bcj_put_buffer(call, row);
}

static bcj_status bind_flatten(bcj_binding *binding) {
    BCJ_TRY(bind_list(binding));
    binding->type = bcj_part_type(binding->type, 0);
    return binding->type.kind == BCJ_LIST ? BCJ_OK : bcj_bind_refuse(binding);
}

static bcj_status flatten(bcj_call *call, size_t row) {
    bcj_value inner;
    for (bcj_string rest = bcj_arg_string(call, 0, row); bcj_nested_next_raw(&rest, &inner);) {
        if (inner.is_null) {
            call->buffer->size = 0;
            return bcj_put_null(call, row);
        }
        bcj_buffer_add(call->buffer, inner.string.data, inner.string.size);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status reverse(bcj_call *call, size_t row) {
    bcj_string rest = bcj_arg_string(call, 0, row);
    for (char *out = bcj_put_new_string(call, row, rest.size); rest.size;) {
        bcj_string after = bcj_nested_skip(rest, 1);
        memcpy(out + after.size, rest.data, rest.size - after.size);
        rest = after;
    }
    return BCJ_OK;
}

const bcj_function bcj_function_reverse_array = {.name = "reverse", .row = reverse};

static bcj_status bind_zip(bcj_binding *binding) {
    bcj_field *fields = BCJ_ARENA_NEW(binding->arena, bcj_field, binding->n_args);
    for (uint32_t i = 0; i < binding->n_args; i++) {
        const char *name = bcj_expr_field_name(binding->args[i], binding->arena);
        BCJ_TRY(bcj_bind_collection(binding, i, BCJ_LIST));
        fields[i] = (bcj_field){name ? name : bcj_arena_printf(binding->arena, "%u", i),
                                bcj_part_type(binding->args[i]->type, 0)};
    }
    bcj_type element = bcj_type_struct(binding->arena, fields, binding->n_args);
    return bcj_bind_nested_type(binding, bcj_type_list(binding->arena, element));
}

static bcj_status zip(bcj_call *call, size_t row) {
    size_t n_arrays = call->expr->n_args;
    if (!*call->state) *call->state = BCJ_ARENA_NEW(call->lasting, bcj_string, n_arrays);
    bcj_string *rests = *call->state;
    bool has_more = false;
    for (size_t i = 0; i < n_arrays; i++) has_more |= (rests[i] = bcj_arg_string(call, i, row)).size > 0;
    while (has_more) {
        size_t mark = bcj_nested_begin(call->buffer);
        has_more = false;
        for (size_t i = 0; i < n_arrays; i++) {
            bcj_value item = {.is_null = true};
            bcj_nested_next_raw(&rests[i], &item);
            bcj_nested_add_raw(call->buffer, item);
            has_more |= rests[i].size > 0;
        }
        bcj_nested_end(call->buffer, mark);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status bind_join(bcj_binding *binding) {
    BCJ_TRY(bind_list(binding));
    return bcj_bind_cast(binding, &binding->args[0], bcj_type_list(binding->arena, bcj_type_of(BCJ_STRING)));
}

static bcj_status join(bcj_call *call, size_t row) {
    bcj_string rest = bcj_arg_string(call, 0, row), separator = {0};
    for (bcj_value item; bcj_nested_next_raw(&rest, &item);) {
        if (item.is_null && call->expr->n_args < 3) continue;
        if (item.is_null) item.string = bcj_arg_string(call, 2, row);
        bcj_buffer_add(call->buffer, separator.data, separator.size);
        bcj_buffer_add(call->buffer, item.string.data, item.string.size);
        separator = bcj_arg_string(call, 1, row);
    }
    return bcj_put_buffer(call, row);
}

/* An element that is not NULL. The word orders it, alone if its type is narrow. */
typedef struct {
    int64_t word;
    bcj_string item;
} sortable;

typedef struct {
    bcj_type type;
    bool words_decide;
    sortable *elements;
    size_t capacity;
} sorter;

BCJ_INLINE int64_t word_of(const sorter *s, bcj_value item) {
    bcj_layout layout = bcj_type_layout(s->type);
    if (!s->words_decide) return 0;
    bcj_value value = bcj_nested_decode(layout, item);
    return bcj_type_is_real(s->type) ? bcj_real_order(value.real) : (int64_t)value.integer;
}

/* Equal elements keep their order. */
static int compare(const void *left, const void *right, void *context) {
    const sortable *a = left, *b = right;
    const sorter *s = context;
    int order = s->words_decide
                    ? (a->word > b->word) - (a->word < b->word)
                    : bcj_item_compare(s->type, (bcj_value){.string = a->item}, (bcj_value){.string = b->item});
    return order ? order : a->item.data < b->item.data ? -1 : 1;
}

static void sort_elements(sorter *s, size_t n) {
    if (n > FEW_ELEMENTS) {
        qsort_r(s->elements, n, sizeof *s->elements, compare, s);
        return;
    }
    for (size_t i = 1; i < n; i++) {
        sortable moved = s->elements[i], *at = &s->elements[i];
        for (; at > s->elements && (s->words_decide ? at[-1].word > moved.word : compare(at - 1, &moved, s) > 0); at--)
            *at = at[-1];
        *at = moved;
    }
}

static bcj_status sort_row(bcj_call *call, size_t row) {
    sorter *s = *call->state;
    size_t n_all = bcj_arg_count(call, 0, row), n = 0;
    if (n_all > s->capacity) s->elements = bcj_arena_vector(call->scratch, s->capacity = 2 * n_all, sizeof(sortable));
    bcj_value item, null = {.is_null = true};
    for (bcj_string rest = bcj_arg_string(call, 0, row); bcj_nested_next_raw(&rest, &item);)
        if (!item.is_null) s->elements[n++] = (sortable){word_of(s, item), item.string};
    sort_elements(s, n);
    int order = call->expr->n_args == 2 && !bcj_arg_value(call, 1, row).integer ? DESCENDING : call->variant;
    if (order == ASCENDING) add_copies(call->buffer, null, (int64_t)(n_all - n));
    for (size_t i = 0; i < n; i++)
        bcj_nested_add_raw(call->buffer, (bcj_value){.string = s->elements[order == DESCENDING ? n - 1 - i : i].item});
    if (order != ASCENDING) add_copies(call->buffer, null, (int64_t)(n_all - n));
    return bcj_put_buffer(call, row);
}

static bcj_status sort(bcj_call *call) {
    sorter *s = *call->state = BCJ_ARENA_NEW(call->scratch, sorter, 1);
    s->type = bcj_part_type(call->expr->type, 0);
    s->words_decide = bcj_layout_width(bcj_type_layout(s->type)) <= sizeof(int64_t);
    return bcj_call_rows(call);
}

static bcj_status bind_sort(bcj_binding *binding) {
    BCJ_TRY(bind_list(binding));
    return bcj_bind_comparable(binding, binding->type);
}

const bcj_function bcj_function_sort_nulls_last = {
    .name = "array_sort", .bind = bind_sort, .kernel = sort, .row = sort_row, .variant = NULLS_LAST};

#define INSERT .bind = bind_insert, .row = insert, .sees_nulls = true

// clang-format off
static const bcj_function rows[] = {
    {"array", "array(x, ...)", "An array of the arguments.",
     .takes = "?x*", .bind = bind_array, .row = array, .sees_nulls = true},
    {"array_repeat", "array_repeat(x, n)", "An array of `n` copies.",
     .takes = "xi", .bind = bind_repeat, .row = repeat, .sees_nulls = true},
    {"slice", "slice(array, position, n)", "`n` elements from `position`, which counts from 1, or from the end if negative.",
     .takes = "xii", .bind = bind_list, .row = slice, .can_fail = slice_can_fail},
    {"array_append", "array_append(array, x)", "With `x`, which may be NULL, at the end.",
     .takes = "xx", INSERT, .variant = -1},
    {"array_prepend", "array_prepend(array, x)", "With `x` at the start.", .takes = "xx", INSERT, .variant = 1},
    {"array_insert", "array_insert(array, position, x)", "With `x` at that position. NULLs fill any gap.",
     .takes = "xix", INSERT, .can_fail = bcj_always},
    {"flatten", "flatten(arrays)", "An array of arrays as one. NULL if any is.",
     .takes = "x", .bind = bind_flatten, .row = flatten},
    {"arrays_zip", "arrays_zip(array, ...)", "An array of structs, each with the elements at one position.",
     .takes = "?x*", .bind = bind_zip, .row = zip},
    {"array_join", "array_join(array, separator[, for_null])", "The elements as one string, by default without the NULLs.",
     .takes = "xs?s", .gives = BCJ_STRING, .bind = bind_join, .row = join},
    {"sort_array", "sort_array(array[, is_ascending])", "Sorted, with NULL as the smallest.",
     .takes = "x?b", .bind = bind_sort, .kernel = sort, .row = sort_row, .variant = ASCENDING},
};
// clang-format on

const bcj_function_rows bcj_array_functions = {"Arrays", rows, BCJ_COUNT(rows)};
