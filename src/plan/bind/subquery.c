/* Turns a subquery in an expression into a join with the rows that the expression is over. IN and EXISTS become mark
 * joins; pushing filters later makes those semi or anti joins where it can. A correlated subquery goes on reading the
 * join's left side until unnest.c gets to it. */
#include "expr/doubt.h"
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    const bcj_scope *scope;
    const bcj_term *term;
    bcj_exprs operands; /* of IN */
    bcj_logical *node;
    bcj_exprs values; /* its columns */
    bcj_exprs outer;  /* the slots that it reads from the queries around it */
} binding;

/* EXISTS asks for one row, and for none of its values. */
static bcj_logical *rows_of(bcj_logical *node) {
    while (!node->hint && (node->kind == BCJ_NODE_PROJECT || node->kind == BCJ_NODE_SORT ||
                           (node->kind == BCJ_NODE_LIMIT && node->order.offset == 0 && node->order.limit > 0)))
        node = node->children[0];
    return node;
}

/* Outside ANSI mode, IN makes text of whatever it compares with text, which = does not. */
static void compare_as_text(binding *b) {
    bcj_exprs operands = {0}, values = {0};
    for (uint32_t i = 0; i < b->operands.n; i++) {
        const bcj_expr *pair[] = {b->operands.items[i], b->values.items[i]};
        bool has_text = pair[0]->type.kind == BCJ_STRING || pair[1]->type.kind == BCJ_STRING;
        for (size_t side = 0; has_text && side < 2; side++)
            pair[side] = bcj_cast(b->p, b->term->span, pair[side], bcj_type_of(BCJ_STRING));
        BCJ_PUSH(b->p->arena, operands, pair[0]);
        BCJ_PUSH(b->p->arena, values, pair[1]);
    }
    if (!operands.n) return;
    b->operands = operands;
    b->values = values;
}

static void bind_inside(binding *b) {
    bcj_planner *p = b->p;
    bcj_bound_query bound =
        bcj_bind_sealed(p, b->term->query, (bcj_surroundings){b->scope->surroundings.with, b->scope});
    bool is_exists = b->term->kind == BCJ_TERM_EXISTS, is_scalar = b->term->kind == BCJ_TERM_SCALAR;
    uint32_t n_wanted = is_scalar ? 1 : b->operands.n;
    if (!is_exists && bound.columns.n != n_wanted)
        BCJ_REFUSE(p,
                   is_scalar ? "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN"
                             : "DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH",
                   b->term->span, "the subquery has %u columns, but must have %u", bound.columns.n, n_wanted);
    if (p->failed) return;
    b->node = is_exists ? rows_of(bound.node) : bound.node;
    b->values = (bcj_exprs){0};
    for (uint32_t i = 0; i < n_wanted; i++) BCJ_PUSH(p->arena, b->values, bound.columns.items[i].expr);
    b->outer = bcj_free_slots(p, b->node);
    if (!b->p->failed && b->p->context.settings.is_lenient) compare_as_text(b);
}

/* In an outer join's condition, the subquery is joined to the side that it refers to. */
static bcj_logical *attach(binding *b, bcj_join_type type, bcj_exprs conditions) {
    bcj_planner *p = b->p;
    bcj_logical **input = b->scope->inputs[0], **other = b->scope->inputs[1];
    assert(input);
    if (other) {
        uint32_t first = bcj_tag_nodes(p, (bcj_logical *[]){*input, *other}, 2);
        uint64_t sides = (bcj_tags_of_all(p, b->operands, first) | bcj_tags_of_all(p, b->outer, first)) & BCJ_ON_BOTH;
        if (sides == BCJ_ON_RIGHT) input = other;
        if (sides == BCJ_ON_BOTH)
            bcj_refuse(p, b->term->span, "a subquery that refers to both sides of an outer join is not supported");
    }
    *input = bcj_join_new(p, type, *input, b->node, conditions);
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
    assert(b->values.n == b->operands.n);
    for (uint32_t i = 0; i < b->operands.n; i++) {
        const bcj_expr *same = BCJ_CALL(p, span, "=", b->operands.items[i], b->values.items[i]);
        BCJ_PUSH(p->arena, list,
                 or_unknown ? BCJ_CALL(p, span, "coalesce", same, bcj_constant(p, BCJ_BOOLEAN, 1)) : same);
    }
    return list;
}

/* Two rows are enough to know that there are too many. */
static const bcj_expr *join_scalar(binding *b) {
    assert(b->values.n == 1 && b->values.items);
    if (!b->outer.n) b->node = bcj_limit_over(b->p, b->node, 0, 2);
    attach(b, BCJ_JOIN_SINGLE, (bcj_exprs){0});
    return b->values.items[0];
}

static const bcj_expr *join_marked(binding *b, bool or_unknown) {
    if (!b->outer.n && !b->operands.n) b->node = bcj_limit_over(b->p, b->node, 0, 1);
    return mark_of(b->p, attach(b, BCJ_JOIN_MARK, comparisons(b, or_unknown)));
}

static const bcj_expr *join_null_aware(binding *b) {
    bcj_planner *p = b->p;
    bcj_span span = b->term->span;
    assert(b->values.n == 1 && b->values.items);
    bcj_join_key key = {b->operands.items[0], b->values.items[0], false};
    bcj_logical *join = attach(b, BCJ_JOIN_MARK, (bcj_exprs){0});
    if (!p->failed)
        bcj_planner_check(p, bcj_doubt_check_call("=", (const bcj_expr *[]){key.left, key.right}, 2, span, p->err));
    if (!p->failed) bcj_planner_check(p, bcj_expr_comparable(&p->context, &key.left, &key.right, span, p->err));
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
    bcj_terms operands = term->args.n ? bcj_cells_of(&term->args.items[0]) : term->args;
    for (uint32_t i = 0; i < operands.n; i++)
        BCJ_PUSH(p->arena, b.operands, bcj_bind_expr(p, scope, operands.items[i]));
    if (!scope->inputs[0]) bcj_refuse(p, term->span, "a subquery is not allowed in %s", scope->clause);
    else if (scope->parameters) bcj_refuse(p, term->span, "a subquery is not allowed in a lambda");
    else bind_inside(&b);
    if (p->failed) return bcj_null(p, bcj_type_of(BCJ_VOID));
    if (term->kind == BCJ_TERM_SCALAR) return join_scalar(&b);
    if (term->kind == BCJ_TERM_EXISTS || wanted == BCJ_WANT_TRUE) return join_marked(&b, false);
    if (operands.n == 1 && !b.outer.n) return join_null_aware(&b);
    return wanted == BCJ_WANT_FALSE ? join_marked(&b, true) : join_twice(&b);
}
