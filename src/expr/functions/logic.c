/* Types the functions that choose among their arguments; branch.c runs them. */
#include "expr/function.h"

static bool is_literal_truth(const bcj_expr *expr, bool truth) {
    return bcj_expr_is_value(expr) && expr->value.integer == truth;
}

static bcj_status bind_connective(bcj_binding *binding) {
    bool decisive = binding->function->form == BCJ_FORM_OR;
    size_t capacity = 0;
    for (uint32_t i = 0; i < binding->n_args; i++)
        capacity += binding->args[i]->function == binding->function ? binding->args[i]->n_args : 1;
    const bcj_expr **flat = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, capacity);
    uint32_t n = 0;
    for (uint32_t i = 0; i < binding->n_args; i++) {
        const bcj_expr *arg = binding->args[i];
        if (is_literal_truth(arg, decisive)) binding->replacement = arg;
        if (arg->function == binding->function)
            for (uint32_t j = 0; j < arg->n_args; j++) flat[n++] = arg->args[j];
        else if (!is_literal_truth(arg, !decisive)) flat[n++] = arg;
    }
    if (!binding->replacement && n < 2) binding->replacement = n ? flat[0] : binding->args[0];
    binding->args = flat;
    binding->n_args = n;
    return BCJ_OK;
}

static bcj_status negate(bcj_call *call) {
    bcj_flags_invert(call->args[0].values, call->n_rows, call->values);
    return BCJ_OK;
}

static bcj_status unify_results(bcj_binding *binding) {
    uint32_t n_results = (binding->n_args + 1) / 2;
    bcj_binding results = *binding;
    results.args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, n_results);
    results.n_args = n_results;
    for (uint32_t i = 0; i < n_results; i++) results.args[i] = binding->args[BCJ_MIN(2 * i + 1, binding->n_args - 1)];
    BCJ_TRY(bcj_bind_common(&results, 0));
    for (uint32_t i = 0; i < n_results; i++) binding->args[BCJ_MIN(2 * i + 1, binding->n_args - 1)] = results.args[i];
    binding->type = results.type;
    return BCJ_OK;
}

static bcj_status bind_case(bcj_binding *binding) {
    const bcj_expr **args = binding->args;
    for (uint32_t i = 0; i + 1 < binding->n_args; i += 2) BCJ_TRY(bcj_bind_letter(binding, i, 'b'));
    BCJ_TRY(unify_results(binding));
    uint32_t n = 0, i = 0;
    for (; i + 1 < binding->n_args && !is_literal_truth(args[i], true); i += 2) {
        if (args[i]->kind == BCJ_EXPR_LITERAL) continue;
        args[n++] = args[i];
        args[n++] = args[i + 1];
    }
    if (i < binding->n_args) args[n++] = args[BCJ_MIN(i + 1, binding->n_args - 1)];
    if (n < 2) binding->replacement = n ? args[0] : bcj_expr_null(binding->arena, binding->type);
    binding->n_args = n;
    return BCJ_OK;
}

static bcj_status bind_if(bcj_binding *binding) { return bcj_bind_replace(binding, "case", binding->args, 3); }

static bcj_status bind_nvl2(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_call(binding, "isnotnull", binding->args, 1, &binding->args[0]));
    return bind_if(binding);
}

static bcj_status bind_coalesce(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_common(binding, 0));
    if (binding->n_args == 1) binding->replacement = binding->args[0];
    return BCJ_OK;
}

static bcj_status bind_nvl(bcj_binding *binding) {
    const bcj_expr *other = binding->n_args == 2 ? binding->args[1] : bcj_expr_integer(binding->arena, BCJ_INT, 0);
    return bcj_bind_replace(binding, "coalesce", (const bcj_expr *[]){binding->args[0], other}, 2);
}

static bcj_status bind_nullif(bcj_binding *binding) {
    const bcj_expr *value = binding->args[0], *equal;
    const bcj_expr *other = binding->n_args == 2 ? binding->args[1] : bcj_expr_integer(binding->arena, BCJ_INT, 0);
    BCJ_TRY(bcj_bind_call(binding, "=", (const bcj_expr *[]){value, other}, 2, &equal));
    const bcj_expr *args[] = {equal, bcj_expr_null(binding->arena, value->type), value};
    return bcj_bind_replace(binding, "case", args, 3);
}

static bcj_status bind_nanvl(bcj_binding *binding) {
    if (binding->args[0]->type.kind != BCJ_FLOAT || binding->args[1]->type.kind != BCJ_FLOAT)
        for (uint32_t i = 0; i < 2; i++) BCJ_TRY(bcj_bind_letter(binding, i, 'f'));
    const bcj_expr *is_nan;
    BCJ_TRY(bcj_bind_call(binding, "isnan", binding->args, 1, &is_nan));
    return bcj_bind_replace(binding, "case", (const bcj_expr *[]){is_nan, binding->args[1], binding->args[0]}, 3);
}

static bcj_status is_nan(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row, !bcj_arg_is_null(call, 0, row) && __builtin_isnan(bcj_arg_real(call, 0, row)));
}

static bcj_status raise_error(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    int size = (int)BCJ_MIN(text.size, sizeof call->err->message);
    bcj_error_set(call->err, BCJ_FAILED, call->expr->span, 0, "%.*s", size, text.data);
    return bcj_error_condition(call->err, "USER_RAISED_EXCEPTION");
}

static bcj_status bind_void(bcj_binding *binding) {
    binding->type = bcj_type_of(BCJ_VOID);
    return BCJ_OK;
}

static bcj_status bind_assert(bcj_binding *binding) {
    const bcj_expr *args[] = {binding->args[0], bcj_expr_null(binding->arena, bcj_type_of(BCJ_VOID)),
                              binding->n_args == 2
                                  ? binding->args[1]
                                  : bcj_expr_text(binding->arena, "the condition of assert_true is not true")};
    BCJ_TRY(bcj_bind_call(binding, "raise_error", &args[2], 1, &args[2]));
    return bcj_bind_replace(binding, "case", args, 3);
}

// clang-format off
static const bcj_function rows[] = {
    {"and", "a AND b", "False if either is, else NULL if either is. `b` raises no error where `a` is false.",
     .op = BCJ_OP_AND,
     .takes = "b*", .bind = bind_connective, .form = BCJ_FORM_AND, .sees_nulls = true, .is_infix = true},
    {"or", "a OR b", "True if either is, else NULL if either is. `b` raises no error where `a` is true.",
     .op = BCJ_OP_OR,
     .takes = "b*", .bind = bind_connective, .form = BCJ_FORM_OR, .sees_nulls = true, .is_infix = true},
    {"not", "NOT a", "The opposite; NULL for NULL.",
     .op = BCJ_OP_NOT,
     .takes = "b", .kernel = negate, .is_cheap = true},
    {"isnull", "x IS NULL", "Whether `x` is NULL. Also `isnull(x)`.",
     .op = BCJ_OP_IS_NULL,
     .takes = "x", .gives = BCJ_BOOLEAN, .form = BCJ_FORM_IS_NULL, .sees_nulls = true, .is_infix = true},
    {"isnotnull", "x IS NOT NULL", "Whether `x` has a value. Also `isnotnull(x)`.",
     .op = BCJ_OP_IS_NOT_NULL,
     .takes = "x", .gives = BCJ_BOOLEAN, .form = BCJ_FORM_IS_NOT_NULL, .sees_nulls = true, .is_infix = true},
    {"case", "CASE WHEN condition THEN a ... ELSE b END",
     "The result of the first true condition. A branch raises no error on rows that do not reach it.",
     .op = BCJ_OP_CASE,
     .takes = "xx*", .bind = bind_case, .form = BCJ_FORM_CASE, .takes_narrow = true,
     .sees_nulls = true},
    {"if", "if(condition, a, b)", "`a` where the condition is true, else `b`.",
     .takes = "bxx", .bind = bind_if},
    {"coalesce", "coalesce(x, ...)", "The first argument that is not NULL.",
     .op = BCJ_OP_COALESCE,
     .takes = "x*", .bind = bind_coalesce, .form = BCJ_FORM_COALESCE, .takes_narrow = true,
     .sees_nulls = true},
    {"nvl", "nvl(x, other)", "`x`, or `other` if it is NULL.",
     .aliases = {"ifnull"}, .takes = "xx", .bind = bind_nvl},
    {"nvl2", "nvl2(x, a, b)", "`a` if `x` has a value, else `b`.",
     .takes = "xxx", .bind = bind_nvl2},
    {"zeroifnull", "zeroifnull(x)", "`x`, or 0 if it is NULL.",
     .takes = "x", .bind = bind_nvl},
    {"nullif", "nullif(x, other)", "`x`, or NULL if it equals `other`.",
     .takes = "xx", .bind = bind_nullif},
    {"nullifzero", "nullifzero(x)", "`x`, or NULL if it is 0.",
     .takes = "x", .bind = bind_nullif},
    {"isnan", "isnan(x)", "Whether `x` is NaN; false for NULL.",
     .takes = "f", .gives = BCJ_BOOLEAN, .row = is_nan, .sees_nulls = true},
    {"nanvl", "nanvl(x, other)", "`x`, or `other` if it is NaN.",
     .takes = "nn", .bind = bind_nanvl},
    {"raise_error", "raise_error(message)", "Fails the query if a row reaches it.",
     .takes = "s", .bind = bind_void, .row = raise_error, .can_fail = bcj_always, .sees_nulls = true},
    {"assert_true", "assert_true(condition[, message])", "NULL where the condition is true. Elsewhere it fails the query.",
     .takes = "b?s", .bind = bind_assert},
};
// clang-format on

const bcj_function_rows bcj_logic_functions = {"Logic and NULL", rows, BCJ_COUNT(rows)};
