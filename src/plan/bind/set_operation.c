/* UNION, INTERSECT and EXCEPT. */
#include "column/nested_key.h"
#include "plan/bind/bind.h"

/* Copies of a row are counted off in runs, so that no list grows with their number. */
#define MAX_RUN 1024

static void refuse_maps(bcj_planner *p, bcj_columns columns, bcj_span span) {
    for (uint32_t i = 0; i < columns.n; i++) {
        if (!bcj_type_holds_maps(columns.items[i].expr->type)) continue;
        bcj_error_hint(BCJ_REFUSE(p, "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE", span,
                                  "the column \"%s\" holds a map, so its rows cannot be compared",
                                  columns.items[i].name),
                       "Leave it out, or compare array_sort(map_entries(...)).");
    }
}

void bcj_make_distinct(bcj_planner *p, bcj_bound_query *bound, bcj_span span) {
    refuse_maps(p, bound->columns, span);
    bound->node = bcj_logical_new(p, BCJ_NODE_AGGREGATE, bound->node);
    bound->dropped = NULL;
    for (uint32_t i = 0; i < bound->columns.n; i++)
        bound->columns.items[i].expr = bcj_group_key_add(p, bound->node, bound->columns.items[i].expr);
}

typedef struct {
    bcj_planner *p;
    const bcj_query *query;
} alignment;

static void align_by_name(const alignment *a, bcj_columns *left, bcj_columns *right);

static const bcj_expr *struct_like(const alignment *a, const bcj_expr *original, bcj_columns fields) {
    bcj_planner *p = a->p;
    bcj_span span = a->query->span;
    bcj_exprs args = {0};
    for (uint32_t i = 0; i < fields.n; i++)
        bcj_add_exprs(p, &args, BCJ_EXPRS(bcj_text(p, fields.items[i].name), fields.items[i].expr));
    return BCJ_CALL(p, span, "case", BCJ_CALL(p, span, "isnotnull", original),
                    bcj_call_list(p, span, "named_struct", args));
}

static void align_structs(const alignment *a, const bcj_expr **left, const bcj_expr **right) {
    bcj_type types[] = {(*left)->type, (*right)->type};
    if (types[0].kind != BCJ_STRUCT || types[1].kind != BCJ_STRUCT || bcj_type_equal(types[0], types[1])) return;
    bcj_columns fields[] = {bcj_fields_of(a->p, *left, a->query->span), bcj_fields_of(a->p, *right, a->query->span)};
    align_by_name(a, &fields[0], &fields[1]);
    *left = struct_like(a, *left, fields[0]);
    *right = struct_like(a, *right, fields[1]);
}

static bcj_column missing(const alignment *a, const bcj_column *column, bcj_columns others) {
    if (!a->query->allows_missing)
        bcj_suggest_column(others, NULL, column->name,
                           BCJ_REFUSE(a->p, "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", a->query->span,
                                      "only one side of the union has \"%s\"", column->name));
    return (bcj_column){.name = column->name, .expr = bcj_null(a->p, column->expr->type)};
}

/* Puts the right's columns in the order of the left's, and those that only the right has after them. */
static void align_by_name(const alignment *a, bcj_columns *left, bcj_columns *right) {
    bcj_planner *p = a->p;
    bcj_columns sides[] = {bcj_index_columns(p, *left), bcj_index_columns(p, *right)};
    *left = *right = (bcj_columns){0};
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < sides[side].n && !p->failed; i++) {
            bcj_column own = sides[side].items[i];
            const bcj_column *found = bcj_find_column(p, sides[!side], NULL, own.name, a->query->span);
            if (side && found) continue;
            bcj_column other = found ? *found : missing(a, &own, sides[!side]);
            align_structs(a, &own.expr, &other.expr);
            BCJ_PUSH(p->arena, *left, side ? other : own);
            BCJ_PUSH(p->arena, *right, side ? own : other);
        }
    }
}

static void widen_column(bcj_planner *p, bcj_bound_query *inputs, uint32_t n_inputs, uint32_t column, bcj_span span) {
    const bcj_column *first = &inputs[0].columns.items[column];
    bcj_type type = first->expr->type;
    for (uint32_t i = 1; i < n_inputs; i++) {
        bcj_type so_far = type, other = inputs[i].columns.items[column].expr->type;
        if (bcj_type_common(&p->context, so_far, other, &type)) continue;
        BCJ_REFUSE(p, "INCOMPATIBLE_COLUMN_TYPE", span, "column %u, \"%s\", is %s in one query and %s in another",
                   column + 1, first->name, bcj_type_name(so_far).text, bcj_type_name(other).text);
        return;
    }
    for (uint32_t i = 0; i < n_inputs; i++) {
        const bcj_expr **expr = &inputs[i].columns.items[column].expr;
        *expr = bcj_project_add(p, inputs[i].node, first->name, bcj_cast(p, span, *expr, type));
    }
}

/* Leaves a projection on each input. */
static void widen(bcj_planner *p, bcj_bound_query *inputs, uint32_t n_inputs, bcj_span span) {
    for (uint32_t i = 0; i < n_inputs; i++) inputs[i].node = bcj_logical_new(p, BCJ_NODE_PROJECT, inputs[i].node);
    for (uint32_t i = 0; i < inputs[0].columns.n && !p->failed; i++) widen_column(p, inputs, n_inputs, i, span);
}

void bcj_require_same_width(bcj_planner *p, bcj_columns first, bcj_columns other, bcj_span span) {
    if (other.n != first.n)
        BCJ_REFUSE(p, "NUM_COLUMNS_MISMATCH", span, "this query has %u columns, but the first one has %u", other.n,
                   first.n);
}

static bcj_bound_query *bind_operands(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query *inputs = BCJ_ARENA_NEW(p->arena, bcj_bound_query, query->inputs.n);
    for (uint32_t i = 0; i < query->inputs.n && !p->failed; i++) {
        inputs[i] = bcj_bind_sealed(p, query->inputs.items[i], surroundings);
        if (!query->allows_missing)
            bcj_require_same_width(p, inputs[0].columns, inputs[i].columns, query->inputs.items[i]->span);
    }
    assert(query->by_name ? query->inputs.n == 2 : !query->allows_missing);
    if (query->by_name) align_by_name(&(alignment){p, query}, &inputs[0].columns, &inputs[1].columns);
    return inputs;
}

bcj_bound_query bcj_unite(bcj_planner *p, bcj_bound_query *inputs, uint32_t n_inputs, bcj_span span) {
    widen(p, inputs, n_inputs, span);
    if (p->failed) return inputs[0];
    bcj_bound_query bound = {.node = bcj_logical_new(p, BCJ_NODE_UNION, NULL)};
    bcj_slots *slots = BCJ_ARENA_NEW(p->arena, bcj_slots, n_inputs);
    bound.node->union_inputs = slots;
    for (uint32_t i = 0; i < n_inputs; i++) {
        bcj_logical_add_child(p, bound.node, inputs[i].node);
        for (uint32_t j = 0; j < inputs[i].columns.n; j++)
            BCJ_PUSH(p->arena, slots[i], inputs[i].columns.items[j].expr->slot);
    }
    for (uint32_t j = 0; j < inputs[0].columns.n; j++) {
        bcj_column column = inputs[0].columns.items[j];
        column.expr = bcj_slot_new(p, column.name, column.expr->type);
        BCJ_PUSH(p->arena, bound.columns, column);
        BCJ_PUSH(p->arena, bound.node->outputs, column.expr->slot);
    }
    return bound;
}

static bcj_bound_query compare_sets(bcj_planner *p, const bcj_query *query, bcj_bound_query *inputs) {
    widen(p, inputs, 2, query->span);
    bcj_bound_query bound = inputs[0];
    bcj_exprs same = {0};
    for (uint32_t i = 0; i < bound.columns.n; i++)
        BCJ_PUSH(p->arena, same,
                 BCJ_CALL(p, query->span, "<=>", bound.columns.items[i].expr, inputs[1].columns.items[i].expr));
    bcj_join_type type = query->kind == BCJ_QUERY_INTERSECT ? BCJ_JOIN_SEMI : BCJ_JOIN_ANTI;
    bound.node = bcj_join_new(p, type, bound.node, inputs[1].node, same);
    return bound;
}

static bcj_logical *repeat_rows(bcj_planner *p, bcj_logical *node, const bcj_expr *count, bcj_span span) {
    const bcj_expr *zero = bcj_constant(p, BCJ_BIGINT, 0), *one = bcj_constant(p, BCJ_BIGINT, 1);
    const bcj_expr *run = bcj_constant(p, BCJ_BIGINT, MAX_RUN);
    const bcj_expr *rests = BCJ_CALL(p, span, "sequence", count, one, bcj_constant(p, BCJ_BIGINT, -MAX_RUN));
    if (p->failed) return node;
    node = bcj_generate_over(p, bcj_filter_over(p, node, BCJ_EXPRS(BCJ_CALL(p, span, ">", count, zero))), rests, false);
    const bcj_expr *rest = bcj_slot_expr(p, node->generate.items.items[0]);
    const bcj_expr *copies = BCJ_CALL(p, span, "sequence", one, BCJ_CALL(p, span, "least", rest, run));
    return p->failed ? node : bcj_generate_over(p, node, copies, false);
}

/* Counts each distinct row on either side, and repeats it as often as the two counts say. */
static bcj_bound_query compare_bags(bcj_planner *p, const bcj_query *query, bcj_bound_query *inputs) {
    bcj_span span = query->span;
    for (int side = 0; side < 2; side++) {
        const bcj_expr *is_left = side ? bcj_null(p, bcj_type_of(BCJ_BOOLEAN)) : bcj_constant(p, BCJ_BOOLEAN, true);
        BCJ_PUSH(p->arena, inputs[side].columns, {.name = "left", .expr = is_left});
    }
    bcj_bound_query bound = bcj_unite(p, inputs, 2, span);
    bcj_aggregate of_both = {.kind = BCJ_AGGREGATE_COUNT}, of_left = of_both;
    of_left.argument = bound.columns.items[--bound.columns.n].expr;
    bcj_make_distinct(p, &bound, span);
    const bcj_expr *left = bcj_aggregate_add(p, bound.node, of_left, bcj_type_of(BCJ_BIGINT));
    const bcj_expr *right = BCJ_CALL(p, span, "-", bcj_aggregate_add(p, bound.node, of_both, left->type), left);
    const bcj_expr *count = BCJ_CALL(p, span, query->kind == BCJ_QUERY_INTERSECT ? "least" : "-", left, right);
    bound.node = repeat_rows(p, bound.node, count, span);
    return bound;
}

bcj_bound_query bcj_bind_set_operation(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query *inputs = bind_operands(p, query, surroundings);
    if (query->kind != BCJ_QUERY_UNION) refuse_maps(p, inputs[0].columns, query->span);
    if (p->failed) return bcj_bind_query(p, NULL, surroundings);
    bcj_bound_query bound = query->kind == BCJ_QUERY_UNION ? bcj_unite(p, inputs, query->inputs.n, query->span)
                            : query->distinct              ? compare_sets(p, query, inputs)
                                                           : compare_bags(p, query, inputs);
    if (query->distinct) bcj_make_distinct(p, &bound, query->span);
    return bound;
}
