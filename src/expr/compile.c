/* From an expression to the nodes that run it. */
#include "expr/compiled.h"

/* How far apart in an AND two bounds on one value are still found. */
#define BOUND_WINDOW 32

typedef struct {
    const bcj_expr *value;
    bool is_upper;
    bcj_int128 limit; /* counts as inside */
} bound;

static bool as_bound(const bcj_expr *test, bound *out) {
    bool is_strict = test->op == BCJ_OP_LESS || test->op == BCJ_OP_GREATER;
    if (!is_strict && test->op != BCJ_OP_LESS_EQUAL && test->op != BCJ_OP_GREATER_EQUAL) return false;
    bcj_layout layout = bcj_type_layout(test->args[0]->type);
    if (!bcj_expr_is_value(test->args[1]) || (layout != BCJ_LAYOUT_I32 && layout != BCJ_LAYOUT_I64)) return false;
    bool is_upper = test->op == BCJ_OP_LESS || test->op == BCJ_OP_LESS_EQUAL;
    *out = (bound){test->args[0], is_upper, test->args[1]->value.integer + (is_upper ? -is_strict : is_strict)};
    return true;
}

static bcj_expr *copy_call(const bcj_expr *call, uint32_t n_args, const bcj_expr ***args, bcj_arena *arena) {
    bcj_expr *copy = BCJ_ARENA_NEW(arena, bcj_expr, 1);
    *copy = *call;
    copy->args = *args = BCJ_ARENA_NEW(arena, const bcj_expr *, n_args);
    copy->n_args = n_args;
    return copy;
}

/* Makes *test the range test that it forms with `later`, if they do form one. */
static bool join_bounds(const bcj_expr **test, const bcj_expr *later, bcj_arena *arena) {
    bound a, b;
    if (!as_bound(*test, &a) || !as_bound(later, &b) || a.is_upper == b.is_upper) return false;
    bcj_int128 low = a.is_upper ? b.limit : a.limit, high = a.is_upper ? a.limit : b.limit;
    if (low > high || !bcj_expr_equal(a.value, b.value)) return false;
    const bcj_expr **args;
    bcj_expr *range = copy_call(*test, 3, &args, arena);
    range->function = &bcj_function_between;
    range->op = BCJ_OP_OTHER;
    args[0] = a.value;
    args[1] = bcj_expr_literal(arena, a.value->type, (bcj_value){.integer = low});
    args[2] = bcj_expr_literal(arena, a.value->type, (bcj_value){.integer = high});
    *test = range;
    return true;
}

static const bcj_expr *with_ranges(const bcj_expr *conjunction, bcj_arena *arena) {
    const bcj_expr **args;
    bcj_expr *copy = copy_call(conjunction, conjunction->n_args, &args, arena);
    uint32_t n = 0;
    for (uint32_t i = 0; i < conjunction->n_args; i++) {
        uint32_t partner = n - BCJ_MIN(n, BOUND_WINDOW);
        while (partner < n && !join_bounds(&args[partner], conjunction->args[i], arena)) partner++;
        if (partner == n) args[n++] = conjunction->args[i];
    }
    copy->n_args = n;
    return n == 1 ? args[0] : copy;
}

static bool is_case_result(const bcj_expr *call, uint32_t i) { return i % 2 || i + 1 == call->n_args; }

/* A coded result lets GROUP BY and the writers work once for each label. */
static const bcj_expr *with_labels(bcj_compiled *node, const bcj_expr *call, bcj_arena *arena) {
    if (bcj_type_layout(call->type) != BCJ_LAYOUT_BYTES) return call;
    for (uint32_t i = 0; i < call->n_args; i++)
        if (is_case_result(call, i) && call->args[i]->kind != BCJ_EXPR_LITERAL) return call;
    const bcj_expr **args;
    bcj_expr *copy = copy_call(call, call->n_args, &args, arena);
    copy->type = bcj_type_of(BCJ_INT);
    bcj_string *entries = BCJ_ARENA_NEW(arena, bcj_string, call->n_args);
    uint32_t n_entries = 0;
    for (uint32_t i = 0; i < call->n_args; i++) {
        args[i] = call->args[i];
        if (!is_case_result(call, i)) continue;
        bcj_value_store(BCJ_LAYOUT_BYTES, args[i]->value, entries, n_entries);
        args[i] = bcj_expr_literal(arena, copy->type, (bcj_value){args[i]->value.is_null, .integer = n_entries++});
    }
    bcj_dictionary *labels = BCJ_ARENA_NEW(arena, bcj_dictionary, 1);
    *labels = (bcj_dictionary){bcj_dictionary_new_id(), n_entries, entries};
    node->labels = labels;
    return copy;
}

static bcj_operand constant_operand(const bcj_expr *literal, bool may_be_narrow, bcj_arena *arena) {
    bcj_layout layout = bcj_type_layout(literal->type);
    if (may_be_narrow && literal->type.kind == BCJ_DECIMAL && literal->value.integer == (int64_t)literal->value.integer)
        layout = BCJ_LAYOUT_I64;
    void *values = bcj_arena_alloc(arena, BCJ_CONSTANT_BYTES);
    for (size_t i = 0; i < BCJ_CONSTANT_BYTES / bcj_layout_width(layout); i++)
        bcj_value_store(layout, literal->value, values, i);
    return (bcj_operand){layout, values, literal->value.is_null ? bcj_flags_filled(true) : NULL, 0};
}

static bool is_null_test(const bcj_expr *call) {
    return call->function->form == BCJ_FORM_IS_NULL || call->function->form == BCJ_FORM_IS_NOT_NULL;
}

static bool is_narrow(const bcj_expr *call, bcj_type type) {
    return bcj_layout_width(bcj_type_layout(type)) <= 8 || (type.kind == BCJ_DECIMAL && call->function->takes_narrow);
}

static bool is_cheap_call(const bcj_expr *call) {
    if (call->function->form != BCJ_FORM_PLAIN) return true;
    bool divides_decimals = call->op == BCJ_OP_DIVIDE && call->type.kind == BCJ_DECIMAL;
    bool finds_midnight = call->type.zone && call->n_args && call->args[0]->type.kind == BCJ_DATE;
    bool is_cheap = !finds_midnight && call->function->is_cheap && is_narrow(call, call->type) && !divides_decimals;
    for (uint32_t i = 0; i < call->n_args; i++) is_cheap &= is_narrow(call, call->args[i]->type);
    return is_cheap;
}

/* Returns whether the expression reads several slots, or is volatile. */
static bool compile(bcj_compiled *node, const bcj_expr *expr, bcj_arena *arena) {
    if (expr->op == BCJ_OP_AND) expr = with_ranges(expr, arena);
    if (expr->op == BCJ_OP_CASE) expr = with_labels(node, expr, arena);
    node->expr = expr;
    node->sole_slot = expr->kind == BCJ_EXPR_SLOT ? expr : NULL;
    node->is_cheap = expr->kind != BCJ_EXPR_CALL || is_cheap_call(expr);
    if (expr->kind != BCJ_EXPR_CALL) return false;

    node->operands = BCJ_ARENA_NEW(arena, bcj_operand, expr->n_args);
    node->varying = BCJ_ARENA_NEW(arena, uint32_t, expr->n_args);
    node->args = BCJ_ARENA_NEW(arena, bcj_compiled, expr->n_args);
    node->n_args = expr->n_args;
    node->release = expr->function->release;
    bool has_several = expr->is_volatile;
    for (uint32_t i = 0; i < expr->n_args; i++) {
        bcj_compiled *arg = &node->args[i];
        has_several |= compile(arg, expr->args[i], arena);
        has_several |= arg->sole_slot && node->sole_slot && arg->sole_slot->slot != node->sole_slot->slot;
        if (arg->sole_slot) node->sole_slot = arg->sole_slot;
        node->is_cheap &= arg->is_cheap;
        if (arg->expr->kind != BCJ_EXPR_LITERAL) {
            node->varying[node->n_varying++] = i;
        } else {
            node->operands[i] = constant_operand(arg->expr, expr->function->takes_narrow, arena);
            node->has_null_literal |= arg->expr->value.is_null;
        }
    }
    bool starts_with_literal = expr->n_args && expr->args[0]->kind == BCJ_EXPR_LITERAL;
    if (starts_with_literal && (!node->n_varying || expr->function->needs_first_vector))
        node->varying[node->n_varying++] = 0; /* so it is repeated for each row */
    if (has_several) node->sole_slot = NULL;
    return has_several;
}

static void place_caches(bcj_compiled *node, bcj_arena *arena) {
    if (node->expr->kind != BCJ_EXPR_CALL) return;
    if (node->sole_slot && !is_null_test(node->expr)) node->cache = bcj_entry_cache_new(node, arena);
    else
        for (uint32_t i = 0; i < node->n_args; i++) place_caches(&node->args[i], arena);
}

void bcj_expr_compile(bcj_compiled *node, const bcj_expr *expr, bcj_arena *arena) {
    compile(node, expr, arena);
    place_caches(node, arena);
}
