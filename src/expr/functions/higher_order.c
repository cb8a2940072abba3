/* The types of the functions that take a lambda. */
#include "expr/functions/higher_order.h"

#include "expr/functions/collection.h"
#include "expr/registry.h"

static bcj_status bind(bcj_binding *binding);

static bcj_status bind_for_maps(bcj_binding *binding) { return bind(binding); }

/* What the first argument must be. */
static bcj_kind collection_kind(const bcj_function *function) { return function->bind == bind ? BCJ_LIST : BCJ_MAP; }

/* The arguments before the first lambda. */
static uint32_t count_operands(const bcj_function *function) {
    return function->variant == BCJ_ZIP_WITH || function->variant >= BCJ_FOLD ? 2 : 1;
}

static bcj_status bind_operands(bcj_binding *binding) {
    bcj_kind kind = collection_kind(binding->function);
    BCJ_TRY(bcj_bind_collection(binding, 0, kind));
    if (binding->function->variant != BCJ_ZIP_WITH) return BCJ_OK;
    BCJ_TRY(bcj_bind_collection(binding, 1, kind));
    if (kind == BCJ_LIST) return BCJ_OK;
    bcj_type key;
    if (!bcj_type_common(&(bcj_expr_context){.arena = binding->arena}, bcj_part_type(binding->args[0]->type, 0),
                         bcj_part_type(binding->args[1]->type, 0), &key))
        return bcj_bind_refuse(binding);
    for (size_t i = 0; i < 2; i++) {
        bcj_type map = bcj_type_map(binding->arena, key, bcj_part_type(binding->args[i]->type, 1));
        BCJ_TRY(bcj_bind_cast(binding, &binding->args[i], map));
    }
    return BCJ_OK;
}

/* Returns how many parameters there may be. */
static uint32_t list_parameters(const bcj_binding *binding, uint32_t at, bcj_type *types) {
    bcj_type first = binding->args[0]->type;
    types[0] = bcj_part_type(first, 0);
    types[1] = first.kind == BCJ_MAP ? bcj_part_type(first, 1) : bcj_type_of(BCJ_INT);
    switch (binding->function->variant) {
    case BCJ_EXISTS:
    case BCJ_FORALL: return 1;
    case BCJ_SORT_WITH: types[1] = types[0]; return 2;
    case BCJ_ZIP_WITH:
        types[first.n_fields] = bcj_part_type(binding->args[1]->type, first.n_fields - 1);
        return first.n_fields + 1;
    case BCJ_FOLD:
        types[1] = types[0];
        types[0] = binding->args[1]->type;
        return at == 2 ? 2 : 1;
    default: return 2;
    }
}

bcj_status bcj_lambda_parameter_types(bcj_arena *arena, const char *function, const bcj_expr *const *args,
                                      uint32_t n_args, uint32_t at, uint32_t n_parameters, bcj_span span,
                                      bcj_type *types, bcj_error *err) {
    bcj_expr_context context = {.arena = arena};
    bcj_binding binding = bcj_binding_start(&context, span, err);
    BCJ_TRY(bcj_function_find(function, span, &binding.function, err));
    if (binding.function->kernel != bcj_higher_order_kernel)
        return bcj_fail_at(err, span, "\"%s\" takes no lambda", function);
    binding.n_args = count_operands(binding.function);
    if (at < binding.n_args || n_args > binding.n_args + 1 + (binding.function->variant == BCJ_FOLD)) {
        bcj_error_set(err, BCJ_FAILED, span, 0, "\"%s\" cannot take these arguments", function);
        return bcj_bind_usage(&binding);
    }
    const bcj_expr *operands[] = {args[0], args[binding.n_args - 1]};
    binding.args = operands;
    BCJ_TRY(bind_operands(&binding));
    uint32_t most = list_parameters(&binding, at, types);
    bool has_index = args[0]->type.kind != BCJ_MAP && binding.function->variant <= BCJ_FILTER;
    if (n_parameters == most || (has_index && n_parameters == 1)) return BCJ_OK;
    bcj_error_set(err, BCJ_FAILED, span, 0, "this lambda of \"%s\" cannot have %u parameter%s", function, n_parameters,
                  n_parameters == 1 ? "" : "s");
    return bcj_bind_usage(&binding);
}

/* Blind to the names of fields. */
static bool have_same_shape(bcj_type a, bcj_type b) {
    if (!bcj_type_is_nested(a) || a.kind != b.kind || a.n_fields != b.n_fields) return bcj_type_equal(a, b);
    for (uint32_t i = 0; i < a.n_fields; i++)
        if (!have_same_shape(bcj_part_type(a, i), bcj_part_type(b, i))) return false;
    return true;
}

static bcj_status need_result(const bcj_binding *binding, const bcj_expr **body, bcj_type type) {
    if (have_same_shape((*body)->type, type)) return BCJ_OK;
    if ((*body)->type.kind == BCJ_VOID) return bcj_bind_cast(binding, body, type);
    bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "the lambda of \"%s\" must give %s, not %s",
                  binding->function->name, bcj_type_name(type).text, bcj_type_name((*body)->type).text);
    if (binding->function->variant < BCJ_FOLD) return bcj_bind_usage(binding);
    bcj_error_hint(binding->err, "CAST the start value, or the lambda's result, so that they have one type.");
    return BCJ_FAILED;
}

static bcj_status bind_result(bcj_binding *binding, const bcj_expr **body) {
    bcj_type first = binding->args[0]->type, result = (*body)->type;
    switch (binding->function->variant) {
    case BCJ_TRANSFORM:
    case BCJ_ZIP_WITH:
        return bcj_bind_nested_type(binding, first.kind == BCJ_LIST
                                                 ? bcj_type_list(binding->arena, result)
                                                 : bcj_type_map(binding->arena, bcj_part_type(first, 0), result));
    case BCJ_TRANSFORM_KEYS:
        return bcj_bind_nested_type(binding, bcj_type_map(binding->arena, result, bcj_part_type(first, 1)));
    case BCJ_SORT_WITH: return need_result(binding, body, bcj_type_of(BCJ_INT));
    case BCJ_FOLD: return need_result(binding, body, binding->type = binding->args[1]->type);
    case BCJ_FOLD_TO_LIST:
        binding->type = bcj_type_list(binding->arena, binding->args[1]->type);
        return need_result(binding, body, binding->args[1]->type);
    default: return need_result(binding, body, bcj_type_of(BCJ_BOOLEAN));
    }
}

#define WITH_LAMBDA .kernel = bcj_higher_order_kernel, .release = bcj_closure_release, .sees_nulls = true
#define OF_ARRAYS(which) .bind = bind, .variant = (which), WITH_LAMBDA
#define OF_MAPS(which) .bind = bind_for_maps, .variant = (which), WITH_LAMBDA

/* A call has one lambda, so the last one of aggregate is applied by transform. */
static bcj_status bind_finish(bcj_binding *binding) {
    static const bcj_function fold_to_list = {"aggregate_to_array", "aggregate(array, start, (total, x) -> total)",
                                              OF_ARRAYS(BCJ_FOLD_TO_LIST)};
    bcj_binding fold = *binding;
    fold.function = &fold_to_list;
    fold.n_args--;
    BCJ_TRY(bind(&fold));
    const bcj_expr *args[] = {NULL, binding->args[3]};
    BCJ_TRY(bcj_binding_finish(&fold, &args[0]));
    BCJ_TRY(bcj_bind_call(binding, "transform", args, 2, &args[0]));
    args[1] = bcj_expr_integer(binding->arena, BCJ_INT, 0);
    return bcj_bind_replace(binding, "get", args, 2);
}

static bcj_status bind(bcj_binding *binding) {
    if (binding->n_args == 4) return bind_finish(binding);
    if (binding->n_args == 1) {
        binding->function = &bcj_function_sort_nulls_last;
        return binding->function->bind(binding);
    }
    BCJ_TRY(bind_operands(binding));
    const bcj_expr *body = bcj_lambda_body(binding->args[binding->n_args - 1]);
    BCJ_TRY(bcj_expr_check_size(body, binding->err));
    BCJ_TRY(bind_result(binding, &body));
    bcj_bind_closure(binding, body);
    return BCJ_OK;
}

// clang-format off
static const bcj_function rows[] = {
    {"transform", "transform(array, x -> y)",
     "`y` for each element. A lambda may use columns; this one may also be `(x, index) -> y`, counting from 0.",
     .takes = "xx", OF_ARRAYS(BCJ_TRANSFORM)},
    {"filter", "filter(array, x -> condition)", "The elements for which it is true. Also with `(x, index)`.",
     .takes = "xx", OF_ARRAYS(BCJ_FILTER)},
    {"exists", "exists(array, x -> condition)", "The conditions joined by OR.",
     .takes = "xx", .gives = BCJ_BOOLEAN, OF_ARRAYS(BCJ_EXISTS)},
    {"forall", "forall(array, x -> condition)", "The conditions joined by AND.",
     .takes = "xx", .gives = BCJ_BOOLEAN, OF_ARRAYS(BCJ_FORALL)},
    {"aggregate", "aggregate(array, start, (total, x) -> total[, total -> y])",
     "Folds the elements from the left into a total of the type of `start`.",
     .aliases = {"reduce"}, .takes = "xxx?x", OF_ARRAYS(BCJ_FOLD)},
    {"zip_with", "zip_with(a, b, (x, y) -> z)", "`z` for each position. The shorter array is filled with NULLs.",
     .takes = "xxx", OF_ARRAYS(BCJ_ZIP_WITH)},
    {"array_sort", "array_sort(array[, (x, y) -> order])",
     "Sorted with NULLs last, or by an INT that is negative where `x` comes first.",
     .takes = "x?x", OF_ARRAYS(BCJ_SORT_WITH), .can_fail = bcj_always},
    {"map_filter", "map_filter(map, (key, x) -> condition)", "The entries for which it is true.",
     .takes = "xx", OF_MAPS(BCJ_FILTER)},
    {"transform_keys", "transform_keys(map, (key, x) -> new)", "With new keys.",
     .takes = "xx", OF_MAPS(BCJ_TRANSFORM_KEYS), .can_fail = bcj_always},
    {"transform_values", "transform_values(map, (key, x) -> new)", "With new values.",
     .takes = "xx", OF_MAPS(BCJ_TRANSFORM)},
    {"map_zip_with", "map_zip_with(map, other, (key, x, y) -> z)", "`z` for each key of either. A missing value is NULL.",
     .takes = "xxx", OF_MAPS(BCJ_ZIP_WITH)},
};
// clang-format on

const bcj_function_rows bcj_higher_order_functions = {"Lambdas", rows, BCJ_COUNT(rows)};
