/* Turns a subquery in an expression into a join with the rows that the expression is over. IN and EXISTS become mark
 * joins; pushing filters later makes those semi or anti joins where it can. */
#include "expr/doubt.h"
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    const bcj_scope *scope;
    const bcj_term *term;
    bcj_exprs operands; /* of IN */
    bcj_subquery subquery;
} binding;

/* One row is all that EXISTS asks for. */
static bcj_logical *without_limit(bcj_logical *node) {
    bool is_harmless = node->kind == BCJ_NODE_LIMIT && node->order.offset == 0 && node->order.limit > 0;
    return is_harmless ? node->children[0] : node;
}

/* A correlated LIMIT 1 picks a row for each outer row, as an aggregate can. */
static void pick_first_row(bcj_planner *p, bcj_subquery *subquery) {
    bcj_logical *limit = subquery->node, *sort = limit->kind == BCJ_NODE_LIMIT ? limit->children[0] : NULL;
    if (!sort || limit->order.offset != 0 || limit->order.limit != 1) return;
    bool is_sorted = sort->kind == BCJ_NODE_SORT;
    bcj_grouping grouping = {.node = bcj_logical_new(p, BCJ_NODE_AGGREGATE, sort)};
    bcj_sort_key key = {0};
    if (is_sorted) key = bcj_merge_sort_keys(p, sort->order.keys, sort->order.n_keys, subquery->span);
    const bcj_expr *first =
        bcj_first_in_order(p, &grouping, subquery->values.items[0], is_sorted ? &key : NULL, false, subquery->span);
    bcj_grouping_finish(p, &grouping);
    subquery->node = grouping.node;
    subquery->values = (bcj_exprs){0};
    BCJ_PUSH(p->arena, subquery->values, first);
}

static void bind_inside(binding *b) {
    bcj_planner *p = b->p;
    const bcj_scope *scope = b->scope;
    bcj_subquery *subquery = &b->subquery;
    *subquery = (bcj_subquery){.span = b->term->span, .first_slot = p->slots.n};
    subquery->outer = scope->grouping ? scope->grouping->node : *scope->inputs[0];
    bcj_bound_query bound = bcj_bind_sealed(p, b->term->query, (bcj_surroundings){scope->surroundings.with, scope});
    subquery->node = bound.node;
    if (b->term->kind == BCJ_TERM_EXISTS) {
        subquery->node = without_limit(bound.node);
    } else {
        uint32_t n_wanted = b->term->kind == BCJ_TERM_SCALAR ? 1 : b->operands.n;
        if (bound.columns.n != n_wanted)
            bcj_refuse(p, b->term->span, "the subquery has %u columns, but must have %u", bound.columns.n, n_wanted);
        for (uint32_t i = 0; i < bound.columns.n; i++)
            BCJ_PUSH(p->arena, subquery->values, bound.columns.items[i].expr);
    }
    if (p->failed || !bcj_is_correlated(p, subquery)) return;
    if (b->term->kind == BCJ_TERM_SCALAR) pick_first_row(p, subquery);
    bcj_decorrelate(p, subquery);
}

/* In an outer join's condition, the subquery is joined to the side that it refers to. */
static bcj_logical *attach(binding *b, bcj_join_type type, bcj_exprs conditions) {
    bcj_planner *p = b->p;
    bcj_logical **input = b->scope->inputs[0], **other = b->scope->inputs[1];
    if (other) {
        uint64_t sides =
            bcj_tags_of_all(p, conditions, bcj_tag_nodes(p, (bcj_logical *[]){*input, *other}, 2)) & BCJ_ON_BOTH;
        if (sides == BCJ_ON_RIGHT) input = other;
        if (sides == BCJ_ON_BOTH)
            bcj_refuse(p, b->term->span, "a subquery that refers to both sides of an outer join is not supported");
    }
    *input = bcj_join_new(p, type, *input, b->subquery.node, conditions);
    (*input)->is_subquery = true;
    return *input;
}

static const bcj_expr *mark_of(bcj_planner *p, bcj_logical *join) {
    const bcj_expr *mark = bcj_slot_new(p, "exists", bcj_type_of(BCJ_BOOLEAN));
    join->join.mark = mark->slot;
    return mark;
}

/* With `or_unknown`, a comparison that is NULL counts as a match. */
static bcj_exprs comparisons(binding *b, bool or_unknown) {
    bcj_planner *p = b->p;
    bcj_span span = b->term->span;
    bcj_exprs list = {0};
    for (uint32_t i = 0; i < b->operands.n; i++) {
        const bcj_expr *same = BCJ_CALL(p, span, "=", b->operands.items[i], b->subquery.values.items[i]);
        BCJ_PUSH(p->arena, list,
                 or_unknown ? BCJ_CALL(p, span, "coalesce", same, bcj_constant(p, BCJ_BOOLEAN, 1)) : same);
    }
    return list;
}

static const bcj_expr *join_one_row(binding *b) {
    bcj_planner *p = b->p;
    bcj_span span = b->term->span;
    attach(b, BCJ_JOIN_LEFT, b->subquery.conditions);
    bool is_scalar = b->term->kind == BCJ_TERM_SCALAR;
    const bcj_expr *value =
        is_scalar ? b->subquery.values.items[0] : bcj_connect(p, span, "and", comparisons(b, false));
    if (!b->subquery.having.n) return value;
    const bcj_expr *absent = is_scalar ? bcj_null(p, value->type) : bcj_constant(p, BCJ_BOOLEAN, false);
    return BCJ_CALL(p, span, "case", bcj_connect(p, span, "and", b->subquery.having), value, absent);
}

/* Two rows are enough to know that there are too many. */
static const bcj_expr *join_scalar(binding *b) {
    bcj_planner *p = b->p;
    bcj_subquery *subquery = &b->subquery;
    assert(subquery->values.n == 1 && subquery->values.items);
    const bcj_expr *value = subquery->values.items[0];
    bool uses_outer = bcj_find_slot(value, 0, subquery->first_slot);
    subquery->node = bcj_logical_new(p, BCJ_NODE_PROJECT, subquery->node);
    const bcj_expr *slot =
        bcj_project_add(p, subquery->node, "subquery", uses_outer ? bcj_constant(p, BCJ_BOOLEAN, true) : value);
    if (!subquery->conditions.n) subquery->node = bcj_limit_over(p, subquery->node, 0, 2);
    attach(b, BCJ_JOIN_SINGLE, subquery->conditions);
    return uses_outer ? BCJ_CALL(p, b->term->span, "case", slot, value) : slot;
}

static const bcj_expr *join_marked(binding *b, bool or_unknown) {
    bcj_exprs conditions = b->subquery.conditions;
    bcj_add_exprs(b->p, &conditions, comparisons(b, or_unknown));
    if (!conditions.n) b->subquery.node = bcj_limit_over(b->p, b->subquery.node, 0, 1);
    return mark_of(b->p, attach(b, BCJ_JOIN_MARK, conditions));
}

static const bcj_expr *join_null_aware(binding *b) {
    bcj_planner *p = b->p;
    bcj_join_key key = {b->operands.items[0], b->subquery.values.items[0], false};
    bcj_logical *join = attach(b, BCJ_JOIN_MARK, b->operands);
    if (!p->failed)
        bcj_planner_check(p, bcj_expr_comparable(&p->context, &key.left, &key.right, b->term->span, p->err));
    join->join.residual = (bcj_exprs){0};
    join->join.null_aware = true;
    BCJ_PUSH(p->arena, join->join.keys, key);
    return mark_of(p, join);
}

/* One join finds the sure matches, and another the possible ones. */
static const bcj_expr *join_twice(binding *b) {
    bcj_planner *p = b->p;
    const bcj_expr *surely = join_marked(b, false);
    bind_inside(b);
    if (p->failed) return surely;
    const bcj_expr *maybe = join_marked(b, true), *unknown = bcj_null(p, bcj_type_of(BCJ_BOOLEAN));
    return BCJ_CALL(p, b->term->span, "or", surely, BCJ_CALL(p, b->term->span, "and", maybe, unknown));
}

const bcj_expr *bcj_bind_subquery(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, bcj_wanted wanted) {
    binding b = {.p = p, .scope = scope, .term = term};
    bcj_terms operands = term->args.n ? bcj_members_of(&term->args.items[0]) : term->args;
    for (uint32_t i = 0; i < operands.n; i++)
        BCJ_PUSH(p->arena, b.operands, bcj_bind_expr(p, scope, operands.items[i]));
    if (!scope->inputs[0]) bcj_refuse(p, term->span, "a subquery is not allowed in %s", scope->clause);
    else bind_inside(&b);
    if (p->failed) return bcj_null(p, bcj_type_of(BCJ_VOID));
    if (b.subquery.is_one_row) return join_one_row(&b);
    if (term->kind == BCJ_TERM_SCALAR) return join_scalar(&b);
    if (term->kind == BCJ_TERM_EXISTS || wanted == BCJ_WANT_TRUE) return join_marked(&b, false);
    if (operands.n == 1 && !b.subquery.conditions.n &&
        !bcj_find_slot(b.subquery.values.items[0], 0, b.subquery.first_slot))
        return join_null_aware(&b);
    return wanted == BCJ_WANT_FALSE ? join_marked(&b, true) : join_twice(&b);
}
