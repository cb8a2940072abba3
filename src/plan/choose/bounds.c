/* The ranges that a filter puts on a scan's columns, by which a reader skips files, row groups and pages. */
#include "plan/planner.h"

static const bcj_value unlimited = {.is_null = true};

typedef struct {
    bcj_value low, high;
    bool is_known; /* NULL, and values outside the range, fail the condition */
} range;

/* The greater of two ends if `sign` is 1, the lesser if -1. A missing end loses if the range `narrows`. */
static bcj_value pick(bcj_layout layout, bcj_value a, bcj_value b, int sign, bool narrows) {
    if (a.is_null || b.is_null) return a.is_null == narrows ? b : a;
    return bcj_value_compare(layout, a, b) * sign > 0 ? a : b;
}

static range combine(bcj_layout layout, range a, range b, bool is_and) {
    if (!a.is_known || !b.is_known) return a.is_known == is_and ? a : b;
    int sign = is_and ? 1 : -1;
    return (range){pick(layout, a.low, b.low, sign, is_and), pick(layout, a.high, b.high, -sign, is_and), true};
}

/* Whether `expr` is the column, or a cast of it that keeps each value's representation. */
static bool is_column(const bcj_expr *expr, const bcj_expr *column) {
    if (expr->op == BCJ_OP_CAST && !expr->can_fail && expr->type.scale == column->type.scale &&
        (bcj_type_is_integer(column->type) || column->type.kind == BCJ_DECIMAL) &&
        (bcj_type_is_integer(expr->type) || expr->type.kind == BCJ_DECIMAL))
        expr = expr->args[0];
    return expr->kind == BCJ_EXPR_SLOT && expr->slot == column->slot;
}

/* Moves an integer inwards by `step`. One that the column's layout cannot hold is no limit. */
static bcj_value end_of(bcj_layout layout, bcj_value value, int step) {
    if (value.is_null || (layout != BCJ_LAYOUT_I32 && layout != BCJ_LAYOUT_I64)) return value;
    int64_t greatest = layout == BCJ_LAYOUT_I32 ? INT32_MAX : INT64_MAX;
    value.integer += step;
    return value.integer > greatest || value.integer < -greatest ? unlimited : value;
}

static range range_of(const bcj_expr *condition, const bcj_expr *column);

static range range_of_all(bcj_exprs conditions, const bcj_expr *column, bool is_and) {
    range result = range_of(conditions.items[0], column);
    for (uint32_t i = 1; i < conditions.n; i++)
        result = combine(bcj_type_layout(column->type), result, range_of(conditions.items[i], column), is_and);
    return result;
}

static range range_of(const bcj_expr *condition, const bcj_expr *column) {
    bool is_and = condition->op == BCJ_OP_AND;
    if (is_and || condition->op == BCJ_OP_OR) return range_of_all(bcj_args_of(condition), column, is_and);
    const bcj_expr *compared = bcj_compared_with_literals(condition);
    if (!compared || !is_column(compared, column)) return (range){0};
    bcj_layout layout = bcj_type_layout(column->type);
    int sign = bcj_inequality_sign(condition);
    bool is_strict = condition->op == BCJ_OP_LESS || condition->op == BCJ_OP_GREATER;
    range result = {0};
    for (uint32_t i = 1; i < condition->n_args; i++) {
        if (!bcj_type_equal(condition->args[i]->type, compared->type)) return (range){0};
        bcj_value value = end_of(layout, condition->args[i]->value, is_strict ? sign : 0);
        range one = {sign < 0 ? unlimited : value, sign > 0 ? unlimited : value, true};
        result = result.is_known ? combine(layout, result, one, false) : one;
    }
    return result;
}

void bcj_bound_scan(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts) {
    bcj_scan *scan = &node->scan.scan;
    for (uint32_t i = 0; i < BCJ_MIN(scan->n_columns, BCJ_MAX_PARTS / conjuncts.n); i++) {
        const bcj_expr *column = bcj_slot_expr(p, node->outputs.items[i]);
        if (bcj_type_is_nested(column->type) || column->type.kind == BCJ_VOID) continue;
        range found = range_of_all(conjuncts, column, true);
        if (!found.is_known) continue;
        bcj_bound bound = {scan->columns[i], .low = found.low, .high = found.high};
        scan->bounds = bcj_array_append(p->arena, scan->bounds, scan->n_bounds++, &bound, sizeof bound);
    }
}
