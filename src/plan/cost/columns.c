/* What is expected of an expression's values. */
#include <math.h>

#include "plan/planner.h"

/* A key that nothing is known of has this many values for each row of its table. */
#define VALUES_PER_ROW 0.1

void bcj_load_columns(bcj_planner *p, const bcj_logical *node) {
    for (uint32_t i = 0; i < node->outputs.n; i++)
        p->slots.items[node->outputs.items[i]].estimate = node->column_estimates[i];
}

void bcj_set_column(bcj_planner *p, bcj_slot slot, bcj_column_estimate estimate) {
    p->slots.items[slot].estimate = bcj_array_copy(p->arena, &estimate, 1, sizeof estimate);
}

static bcj_column_estimate at_most(bcj_column_estimate column, double n_values) {
    n_values = BCJ_MAX(n_values, 1);
    column.domain = column.domain ? BCJ_MIN(column.domain, n_values) : BCJ_MIN(n_values, BCJ_MAX(column.table_rows, 1));
    column.distinct = column.distinct ? BCJ_MIN(column.distinct, n_values) : column.domain;
    return column;
}

static bcj_column_estimate estimate_literal(const bcj_expr *literal) {
    bcj_column_estimate column = {.domain = 1, .distinct = 1, .null_share = literal->value.is_null};
    column.has_range = !literal->value.is_null && bcj_type_layout(literal->type) != BCJ_LAYOUT_BYTES;
    if (column.has_range)
        column.low = column.high =
            bcj_type_is_real(literal->type) ? literal->value.real : (double)literal->value.integer;
    return column;
}

/* A function has no more values than its arguments have combinations. */
static bcj_column_estimate combine_arguments(const bcj_planner *p, const bcj_expr *call) {
    bcj_column_estimate result = {.domain = 1, .distinct = 1};
    for (uint32_t i = 0; i < call->n_args; i++) {
        if (call->args[i]->kind == BCJ_EXPR_LITERAL) continue;
        bcj_column_estimate arg = bcj_estimate_expr(p, call->args[i]);
        arg.domain = BCJ_MIN(arg.domain * result.domain, 1e18);
        arg.distinct = BCJ_MIN(arg.distinct * result.distinct, 1e18);
        if (arg.table_rows >= result.table_rows) result = arg;
        else result.domain = arg.domain, result.distinct = arg.distinct, result.has_range = false;
    }
    if (call->is_volatile) result.domain = result.distinct = 0;
    return result;
}

static bool has_units(bcj_type type) { return bcj_type_is_number(type) || type.kind == BCJ_DATE; }

static bcj_column_estimate estimate_call(const bcj_planner *p, const bcj_expr *call) {
    bcj_column_estimate column = combine_arguments(p, call);
    if (call->type.kind == BCJ_BOOLEAN) return at_most(column, 2);
    bool had_range = column.has_range;
    column.has_range = false;
    const bcj_expr *first = call->n_args ? call->args[0] : NULL, *second = call->n_args == 2 ? call->args[1] : NULL;
    bool is_by_integer =
        second && second->kind == BCJ_EXPR_LITERAL && !second->value.is_null && bcj_type_is_integer(second->type);
    double operand = is_by_integer ? (double)second->value.integer : 0;
    if (!first) return column;
    if (call->op == BCJ_OP_CAST && bcj_type_is_number(call->type) && bcj_type_is_number(first->type)) {
        double factor = pow(10, call->type.scale - first->type.scale);
        column.has_range = had_range, column.low *= factor, column.high *= factor;
    } else if (is_by_integer && (call->op == BCJ_OP_ADD || call->op == BCJ_OP_SUBTRACT) && has_units(call->type)) {
        double shift = call->op == BCJ_OP_ADD ? operand : -operand;
        column.has_range = had_range, column.low += shift, column.high += shift;
    } else if (is_by_integer && (bcj_expr_is_call(call, "%") || bcj_expr_is_call(call, "pmod"))) {
        column = at_most(column, fabs(operand));
        column.has_range = true, column.low = 0, column.high = fabs(operand) - 1;
    } else if (is_by_integer && operand && bcj_expr_is_call(call, "div") && had_range) {
        column = at_most(column, (column.high - column.low) / fabs(operand) + 1);
    } else if (call->n_args == 1 && first->type.kind == BCJ_DATE && bcj_type_is_integer(call->type)) {
        column = at_most(column, 12); /* such as the year or the month */
    } else if (call->op == BCJ_OP_CASE && call->args[1]->kind == BCJ_EXPR_LITERAL) {
        column = at_most(column, call->n_args / 2.0 + 1);
    }
    return column;
}

bcj_column_estimate bcj_estimate_expr(const bcj_planner *p, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_LITERAL) return estimate_literal(expr);
    if (expr->kind == BCJ_EXPR_CALL) return estimate_call(p, expr);
    const bcj_column_estimate *known = p->slots.items[expr->slot].estimate;
    return known ? *known : (bcj_column_estimate){0};
}

double bcj_distinct_among(bcj_column_estimate column, double n_rows) {
    double most = column.table ? BCJ_MIN(column.kept_rows, n_rows) : n_rows;
    return BCJ_MAX(column.distinct ? BCJ_MIN(column.distinct, most) : most, 1);
}

/* Keys of one table have no more combinations than it has rows. */
double bcj_estimate_groups(bcj_planner *p, bcj_exprs keys, double n_rows) {
    bcj_column_estimate *tables = BCJ_ARENA_NEW(p->arena, bcj_column_estimate, keys.n);
    uint32_t n_tables = 0;
    for (uint32_t i = 0; i < keys.n; i++) {
        bcj_column_estimate key = bcj_estimate_expr(p, keys.items[i]);
        if (!key.distinct) key.distinct = BCJ_MAX((key.table ? key.table_rows : n_rows) * VALUES_PER_ROW, 1);
        uint32_t at = 0;
        while (at < n_tables && tables[at].table != key.table) at++;
        if (at == n_tables) tables[n_tables++] = key;
        else tables[at].distinct = BCJ_MIN(tables[at].distinct * key.distinct, n_rows);
    }
    double n_groups = 1;
    for (uint32_t i = 0; i < n_tables; i++)
        n_groups = BCJ_MIN(n_groups * bcj_distinct_among(tables[i], n_rows), n_rows);
    return n_groups;
}
