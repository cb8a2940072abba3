#include "expr/functions/compare.h"

#include "expr/functions/datetime.h"
#include "expr/functions/utf8.h"

/* NaN equals itself and is above all else. */
BCJ_INLINE bool reals_relate(bool is_less, double a, double b) {
    return is_less ? !(a >= b) & (a == a) : (a == b) | ((a != a) & (b != b));
}

BCJ_INLINE bool relates(bcj_layout layout, bool is_less, const void *left, const void *right, size_t i) {
    switch (layout) {
    case BCJ_LAYOUT_BOOL: {
        uint8_t a = ((const uint8_t *)left)[i], b = ((const uint8_t *)right)[i];
        return is_less ? a < b : a == b;
    }
    case BCJ_LAYOUT_I32: {
        int32_t a = ((const int32_t *)left)[i], b = ((const int32_t *)right)[i];
        return is_less ? a < b : a == b;
    }
    case BCJ_LAYOUT_I64: {
        int64_t a = ((const int64_t *)left)[i], b = ((const int64_t *)right)[i];
        return is_less ? a < b : a == b;
    }
    case BCJ_LAYOUT_I128: {
        bcj_int128 a = ((const bcj_int128 *)left)[i], b = ((const bcj_int128 *)right)[i];
        return is_less ? a < b : a == b;
    }
    case BCJ_LAYOUT_F32: return reals_relate(is_less, ((const float *)left)[i], ((const float *)right)[i]);
    case BCJ_LAYOUT_F64: return reals_relate(is_less, ((const double *)left)[i], ((const double *)right)[i]);
    default: {
        bcj_string a = ((const bcj_string *)left)[i], b = ((const bcj_string *)right)[i];
        return is_less ? bcj_string_compare(a, b) < 0 : a.size == b.size && bcj_same_bytes(a.data, b.data, a.size);
    }
    }
}

BCJ_INLINE void compare_body(bcj_layout layout, int relation, bcj_pairs pairs, uint8_t *restrict out) {
    uint8_t flip = !!(relation & BCJ_NEGATED);
    if (relation & BCJ_LESS)
        for (size_t i = 0; i < pairs.n; i++) out[i] = relates(layout, true, pairs.left, pairs.right, i) ^ flip;
    else
        for (size_t i = 0; i < pairs.n; i++) out[i] = relates(layout, false, pairs.left, pairs.right, i) ^ flip;
}

BCJ_CLONES static bool compare_pairs(const bcj_call *call, bcj_pairs pairs) {
    switch (call->args[0].layout) {
    case BCJ_LAYOUT_BOOL: compare_body(BCJ_LAYOUT_BOOL, call->variant, pairs, pairs.out); break;
    case BCJ_LAYOUT_I32: compare_body(BCJ_LAYOUT_I32, call->variant, pairs, pairs.out); break;
    case BCJ_LAYOUT_I64: compare_body(BCJ_LAYOUT_I64, call->variant, pairs, pairs.out); break;
    case BCJ_LAYOUT_I128: compare_body(BCJ_LAYOUT_I128, call->variant, pairs, pairs.out); break;
    case BCJ_LAYOUT_F32: compare_body(BCJ_LAYOUT_F32, call->variant, pairs, pairs.out); break;
    case BCJ_LAYOUT_F64: compare_body(BCJ_LAYOUT_F64, call->variant, pairs, pairs.out); break;
    default: compare_body(BCJ_LAYOUT_BYTES, call->variant, pairs, pairs.out);
    }
    return false;
}

void bcj_compare(int relation, bcj_operand left, bcj_operand right, size_t n, uint8_t *out) {
    bcj_operand args[] = {relation & BCJ_SWAPPED ? right : left, relation & BCJ_SWAPPED ? left : right};
    bcj_call call = {.variant = relation, .n_rows = n, .args = args, .layout = BCJ_LAYOUT_BOOL, .values = out};
    bcj_call_pairs(&call, compare_pairs);
}

static bcj_status compare(bcj_call *call) {
    bcj_compare(call->variant, call->args[0], call->args[1], call->n_rows, call->values);
    return BCJ_OK;
}

BCJ_CLONES static void match_nulls(const uint8_t *a, const uint8_t *b, size_t n, uint8_t *restrict equal) {
    for (size_t i = 0; i < n; i++) equal[i] = (a[i] & b[i]) | (equal[i] & ~(a[i] | b[i]));
}

static bcj_status compare_with_nulls(bcj_call *call) {
    compare(call);
    match_nulls(bcj_flags_or_zeros(call->args[0].nulls), bcj_flags_or_zeros(call->args[1].nulls), call->n_rows,
                call->values);
    return BCJ_OK;
}

BCJ_CLONES static void test_range(bcj_operand value, uint64_t low, uint64_t span, size_t n, uint8_t *restrict out) {
    if (value.layout == BCJ_LAYOUT_I32)
        for (size_t i = 0; i < n; i++) out[i] = ((const uint32_t *)value.values)[i] - (uint32_t)low <= (uint32_t)span;
    else
        for (size_t i = 0; i < n; i++) out[i] = ((const uint64_t *)value.values)[i] - low <= span;
}

static bcj_status between(bcj_call *call) {
    uint64_t low = (uint64_t)bcj_arg_integer(call, 1, 0), high = (uint64_t)bcj_arg_integer(call, 2, 0);
    test_range(call->args[0], low, high - low, call->n_rows, call->values);
    return BCJ_OK;
}

const bcj_function bcj_function_between = {.name = "between", .kernel = between, .is_cheap = true};

static bcj_status bind_comparison(bcj_binding *binding) {
    static const char *const mirrors[] = {[BCJ_LESS] = ">",
                                          [BCJ_LESS | BCJ_SWAPPED] = "<",
                                          [BCJ_LESS | BCJ_NEGATED] = "<=",
                                          [BCJ_LESS | BCJ_SWAPPED | BCJ_NEGATED] = ">="};
    const bcj_expr **args = binding->args;
    int relation = binding->function->variant;
    if (args[0]->kind == BCJ_EXPR_LITERAL && args[1]->kind != BCJ_EXPR_LITERAL)
        return bcj_bind_replace(binding, relation & BCJ_LESS ? mirrors[relation] : binding->function->name,
                                (const bcj_expr *[]){args[1], args[0]}, 2);
    if (relation & BCJ_LESS) BCJ_TRY(bcj_bind_compared_difference(binding));
    if (binding->replacement) return BCJ_OK;
    BCJ_TRY(bcj_expr_comparable(binding->context, &args[0], &args[1], binding->span, binding->err));
    if ((relation & BCJ_LESS) && args[0]->type.kind == BCJ_INTERVAL) return bcj_bind_refuse(binding);
    bool needs_keys = (relation & BCJ_LESS) && bcj_type_is_nested(args[0]->type);
    return needs_keys ? bcj_bind_order_keys(binding, &args[0], &args[1]) : BCJ_OK;
}

static bcj_status bind_extreme(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_common(binding, 0));
    if (binding->type.kind == BCJ_INTERVAL) return bcj_bind_refuse(binding);
    if (!bcj_type_is_nested(binding->type)) return BCJ_OK;
    const bcj_expr *best = binding->args[0], *wins;
    for (uint32_t i = 1; i < binding->n_args; i++) {
        const bcj_expr *pair[] = {binding->args[i], best}, *present;
        BCJ_TRY(bcj_bind_call(binding, binding->function->variant & BCJ_SWAPPED ? ">" : "<", pair, 2, &wins));
        BCJ_TRY(bcj_bind_call(binding, "coalesce", (const bcj_expr *[]){best, pair[0]}, 2, &present));
        BCJ_TRY(bcj_bind_call(binding, "case", (const bcj_expr *[]){wins, pair[0], present}, 3, &best));
    }
    binding->replacement = best;
    return BCJ_OK;
}

BCJ_CLONES static void settle(const uint8_t *arg_nulls, size_t n, uint8_t *restrict wins, uint8_t *restrict nulls) {
    for (size_t i = 0; i < n; i++) {
        wins[i] = (wins[i] | nulls[i]) & ~arg_nulls[i];
        nulls[i] &= arg_nulls[i];
    }
}

static bcj_status extreme(bcj_call *call) {
    size_t n = call->n_rows;
    uint8_t *wins = bcj_arena_vector(call->scratch, n, 1), *nulls = bcj_arena_vector(call->scratch, n, 1);
    memcpy(nulls, bcj_flags_or_zeros(call->args[0].nulls), n);
    memset(call->values, 0, n * bcj_layout_width(call->layout));
    bcj_blend(call->args[0], bcj_flags_filled(true), n, call->values);
    for (uint32_t i = 1; i < call->expr->n_args; i++) {
        bcj_compare(call->variant, call->args[i], (bcj_operand){call->layout, call->values, NULL, SIZE_MAX}, n, wins);
        settle(bcj_flags_or_zeros(call->args[i].nulls), n, wins, nulls);
        bcj_blend(call->args[i], wins, n, call->values);
    }
    call->nulls = memchr(nulls, 1, n) ? nulls : NULL;
    return BCJ_OK;
}

#define COMPARISON .takes = "xx", .gives = BCJ_BOOLEAN, .bind = bind_comparison, .is_cheap = true, .is_infix = true

// clang-format off
static const bcj_function rows[] = {
    {"=", "a = b", "Equal. NaN equals NaN, and strings compare as bytes.",
     .op = BCJ_OP_EQUAL,
     .aliases = {"=="}, COMPARISON, .kernel = compare, .variant = BCJ_EQUAL},
    {"<>", "a <> b", "Not equal.",
     .op = BCJ_OP_NOT_EQUAL,
     .aliases = {"!="}, COMPARISON, .kernel = compare, .variant = BCJ_EQUAL | BCJ_NEGATED},
    {"<", "a < b", "Less. NaN is above every other number.",
     .op = BCJ_OP_LESS,
     COMPARISON, .kernel = compare, .variant = BCJ_LESS},
    {"<=", "a <= b", "Less or equal.",
     .op = BCJ_OP_LESS_EQUAL,
     COMPARISON, .kernel = compare, .variant = BCJ_LESS | BCJ_SWAPPED | BCJ_NEGATED},
    {">", "a > b", "Greater.",
     .op = BCJ_OP_GREATER,
     COMPARISON, .kernel = compare, .variant = BCJ_LESS | BCJ_SWAPPED},
    {">=", "a >= b", "Greater or equal.",
     .op = BCJ_OP_GREATER_EQUAL,
     COMPARISON, .kernel = compare, .variant = BCJ_LESS | BCJ_NEGATED},
    {"<=>", "a <=> b", "Equal, with NULL equal to NULL. Never NULL.",
     .op = BCJ_OP_NULL_SAFE_EQUAL,
     .aliases = {"equal_null"}, COMPARISON, .kernel = compare_with_nulls, .variant = BCJ_EQUAL, .sees_nulls = true},
    {"greatest", "greatest(a, b, ...)", "The largest argument that is not NULL.",
     .takes = "xx*", .bind = bind_extreme, .kernel = extreme, .variant = BCJ_LESS | BCJ_SWAPPED, .sees_nulls = true,
     .is_cheap = true},
    {"least", "least(a, b, ...)", "The smallest argument that is not NULL.",
     .takes = "xx*", .bind = bind_extreme, .kernel = extreme, .variant = BCJ_LESS, .sees_nulls = true,
     .is_cheap = true},
};
// clang-format on

const bcj_function_rows bcj_comparison_functions = {"Comparison", rows, BCJ_COUNT(rows)};
