/* Turns a dependent join, whose right side reads columns of its left, into an ordinary one. Correlated subqueries and
 * lateral joins are both bound as such joins. The method is Neumann and Kemper's, from "Unnesting Arbitrary Queries"
 * (2015), taken from the outermost join inwards.
 *
 * Conditions on outer columns rise through the right side to become the join's own. Where an operator cannot let them
 * pass, or itself reads an outer column, its input is joined with the domain: the distinct values of the outer columns.
 * From there on the operators work on all those values at once, and keep their rows apart by them. */
#include "column/nested_key.h"
#include "exec/window/spec.h"
#include "plan/bind/bind.h"

static const bcj_span nowhere = {0, 0};

typedef struct {
    bcj_planner *p;
    bcj_logical *join;
    bcj_exprs outer;     /* the slots of the left side that the right side reads */
    bcj_subplan *domain; /* made when it is first needed */
} unnesting;

/* Which of a rewritten node's rows belong to an outer row. It has at most one of the two, and neither if all do. */
typedef struct {
    bcj_exprs conditions; /* over its columns and the outer ones */
    bcj_exprs values;     /* its copies of the outer columns */
} correlation;

static bool is_correlated(correlation tie) { return tie.conditions.n || tie.values.n; }

static bool has_slot(const unnesting *u, const bcj_expr *expr, bool is_outer) {
    if (expr->kind == BCJ_EXPR_SLOT) return (bcj_find_expr(u->outer, expr) < u->outer.n) == is_outer;
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (has_slot(u, expr->args[i], is_outer)) return true;
    return false;
}

static bool uses_outer(const unnesting *u, const bcj_expr *expr) { return has_slot(u, expr, true); }
static bool uses_inner(const unnesting *u, const bcj_expr *expr) { return has_slot(u, expr, false); }

typedef struct {
    bcj_visitor visitor;
    const unnesting *u;
    bool found;
} search;

static void look_for_outer(bcj_visitor *v, const bcj_expr **expr) {
    search *s = (search *)v;
    s->found = s->found || uses_outer(s->u, *expr);
}

static bool node_uses_outer(const unnesting *u, bcj_logical *node) {
    search s = {{.p = u->p, .reads = look_for_outer}, u, false};
    bcj_methods_of(node->kind)->visit(&s.visitor, node);
    return s.found;
}

static bool tree_uses_outer(const unnesting *u, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++)
        if (tree_uses_outer(u, node->children[i])) return true;
    return node_uses_outer(u, node);
}

static void start_replacing(const unnesting *u, bcj_exprs values) {
    for (uint32_t i = 0; i < values.n; i++) bcj_replace(u->p, u->outer.items[i]->slot, values.items[i]);
}

static void replace_in_tree(bcj_planner *p, bcj_logical *node) {
    bcj_replace_in_node(p, node);
    for (uint32_t i = 0; i < node->n_children; i++) replace_in_tree(p, node->children[i]);
}

static void substitute(const unnesting *u, bcj_logical *node, bcj_exprs values) {
    start_replacing(u, values);
    bcj_replace_in_node(u->p, node);
    bcj_end_replacing(u->p);
}

static const bcj_expr *comparable(bcj_planner *p, const bcj_expr *value) {
    return bcj_type_holds_maps(value->type) ? bcj_order_bytes(p, &(bcj_sort_key){.expr = value}, 1, nowhere) : value;
}

static bcj_exprs conditions_of(const unnesting *u, correlation tie) {
    for (uint32_t i = 0; i < tie.values.n; i++)
        BCJ_PUSH(
            u->p->arena, tie.conditions,
            BCJ_CALL(u->p, nowhere, "<=>", comparable(u->p, u->outer.items[i]), comparable(u->p, tie.values.items[i])));
    return tie.conditions;
}

/* Makes a join match the rows of `tie` with those whose copies of the outer columns are `values`. */
static void match_sides(const unnesting *u, bcj_logical *join, correlation tie, bcj_exprs values) {
    bcj_add_exprs(u->p, &join->join.residual, conditions_of(u, tie));
    substitute(u, join, values);
}

/* The domain may have more values than reach the join. Taking it from below other joins spares keeping their rows. */
static bcj_logical **source_of_domain(const unnesting *u) {
    bcj_logical **source = &u->join->children[0];
    for (const bcj_logical *node = *source;
         node->kind == BCJ_NODE_JOIN || node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_PROJECT;) {
        uint64_t sides = bcj_tags_of_all(u->p, u->outer, bcj_tag_children(u->p, node));
        int side = sides == BCJ_ON_RIGHT;
        if (!side && sides != BCJ_ON_LEFT) break;
        if (node->kind == BCJ_NODE_JOIN && bcj_join_keeps(node->join.type, !side)) break;
        if (node->kind == BCJ_NODE_JOIN) source = &node->children[side];
        node = node->children[side];
    }
    return source;
}

/* The join and its domain read one run of the source, which might give other rows another time. */
static bcj_subplan *make_domain(const unnesting *u) {
    bcj_planner *p = u->p;
    bcj_logical **source = source_of_domain(u), *original = *source, *copy = bcj_logical_clone(p, original);
    bcj_slots visible = {0}, keys = {0};
    bcj_add_visible(p, &visible, original);
    bcj_subplan *rows = bcj_share(p, copy, bcj_replaced_slots(p, visible));
    bcj_end_replacing(p);
    copy->hint = NULL;
    bcj_unnest(p, &rows->root);
    *source = bcj_read_shared(p, rows);
    (*source)->outputs = visible;
    (*source)->name = original->name;
    (*source)->hint = original->hint;

    bcj_logical *distinct = bcj_logical_new(p, BCJ_NODE_AGGREGATE, bcj_read_shared(p, rows));
    for (uint32_t i = 0; i < visible.n; i++)
        bcj_replace(p, visible.items[i], bcj_slot_expr(p, distinct->children[0]->outputs.items[i]));
    for (uint32_t i = 0; i < u->outer.n; i++)
        BCJ_PUSH(p->arena, keys, bcj_group_key_add(p, distinct, bcj_replaced(p, u->outer.items[i]))->slot);
    bcj_end_replacing(p);
    return bcj_share(p, distinct, keys);
}

static correlation join_domain(unnesting *u, bcj_logical **link, bcj_join_type type, correlation tie) {
    bcj_planner *p = u->p;
    if (!u->domain) u->domain = make_domain(u);
    bcj_logical *domain = bcj_read_shared(p, u->domain);
    correlation joined = {0};
    for (uint32_t i = 0; i < domain->outputs.n; i++)
        BCJ_PUSH(p->arena, joined.values, bcj_slot_expr(p, domain->outputs.items[i]));
    *link = bcj_join_new(p, type, *link, domain, (bcj_exprs){0});
    (*link)->is_subquery = true;
    match_sides(u, *link, tie, joined.values);
    bcj_planner_spend(p, 0, nowhere);
    return joined;
}

static correlation lift(unnesting *u, bcj_logical **link);

static correlation with_values(unnesting *u, bcj_logical **link, correlation tie) {
    return tie.values.n ? tie : join_domain(u, link, BCJ_JOIN_INNER, tie);
}

static correlation lift_with_values(unnesting *u, bcj_logical **link) { return with_values(u, link, lift(u, link)); }

static void take_correlated(const unnesting *u, bcj_exprs *conjuncts, bcj_exprs *lifted) {
    bcj_exprs rest = {0};
    for (uint32_t i = 0; i < conjuncts->n; i++)
        bcj_add_exprs(u->p, uses_outer(u, conjuncts->items[i]) ? lifted : &rest, BCJ_EXPRS(conjuncts->items[i]));
    *conjuncts = rest;
}

/* Lifts from a node's only child, and rids the node's own expressions of the outer columns. */
static correlation lift_input(unnesting *u, bcj_logical *node) {
    correlation tie = lift(u, &node->children[0]);
    if (node->kind == BCJ_NODE_FILTER && !tie.values.n) take_correlated(u, &node->filter, &tie.conditions);
    if (!node_uses_outer(u, node)) return tie;
    tie = with_values(u, &node->children[0], tie);
    substitute(u, node, tie.values);
    return tie;
}

/* Which argument of an equality between an inner value and an outer one is the inner; else -1. */
static int inner_argument(const unnesting *u, const bcj_expr *condition) {
    if (!bcj_is_equality(condition) || condition->is_volatile) return -1;
    int inner = uses_inner(u, condition->args[1]);
    return uses_outer(u, condition->args[inner]) || uses_inner(u, condition->args[!inner]) ? -1 : inner;
}

/* Returns keys such that each outer row's part of the input is the rows with one value of them. */
static bcj_exprs partition_input(unnesting *u, bcj_logical *node, correlation *tie) {
    bcj_exprs keys = {0};
    *tie = lift_input(u, node);
    for (uint32_t i = 0; i < tie->conditions.n; i++) {
        const bcj_expr *condition = tie->conditions.items[i];
        if (!uses_inner(u, condition) && !condition->is_volatile) continue;
        int inner = inner_argument(u, condition);
        if (inner >= 0) BCJ_PUSH(u->p->arena, keys, condition->args[inner]);
        else *tie = with_values(u, &node->children[0], *tie);
    }
    return tie->values.n ? tie->values : keys;
}

static correlation group_by_outer(unnesting *u, bcj_logical *aggregate) {
    bcj_planner *p = u->p;
    correlation below, above = {0};
    partition_input(u, aggregate, &below);
    for (uint32_t i = 0; i < below.values.n; i++)
        BCJ_PUSH(p->arena, above.values, bcj_group_key_add(p, aggregate, below.values.items[i]));
    for (uint32_t i = 0; i < below.conditions.n; i++) {
        const bcj_expr *condition = below.conditions.items[i];
        if (uses_inner(u, condition)) {
            const bcj_expr *args[2] = {condition->args[0], condition->args[1]};
            int inner = inner_argument(u, condition);
            args[inner] = bcj_group_key_add(p, aggregate, args[inner]);
            condition = bcj_expr_with_args(p->arena, condition, args);
        }
        BCJ_PUSH(p->arena, above.conditions, condition);
    }
    return above;
}

static bool is_total(const bcj_logical *node) { return node->kind == BCJ_NODE_AGGREGATE && !node->aggregate.keys.n; }

/* An aggregate without keys has a row even for no input. Grouped, it has none, and `join` pads with NULLs instead. */
static bcj_logical *count_none_as_zero(bcj_planner *p, bcj_logical *join, bcj_aggregation *aggregation) {
    bcj_logical *project = bcj_logical_new(p, BCJ_NODE_PROJECT, join);
    bcj_aggregate *functions =
        bcj_array_copy(p->arena, aggregation->aggregates, aggregation->n_aggregates, sizeof *functions);
    aggregation->aggregates = functions;
    for (uint32_t i = 0; i < aggregation->n_aggregates; i++) {
        if (functions[i].kind != BCJ_AGGREGATE_COUNT) continue;
        const bcj_expr *count = bcj_slot_expr(p, functions[i].slot),
                       *padded = bcj_slot_new(p, count->name, count->type);
        functions[i].slot = padded->slot;
        BCJ_PUSH(p->arena, project->project.slots, count->slot);
        BCJ_PUSH(p->arena, project->project.exprs,
                 BCJ_CALL(p, nowhere, "coalesce", padded, bcj_constant(p, BCJ_BIGINT, 0)));
    }
    return project;
}

static correlation lift_aggregate(unnesting *u, bcj_logical **link) {
    bcj_logical *node = *link;
    bool was_total = is_total(node);
    correlation tie = group_by_outer(u, node);
    if (!was_total || !is_correlated(tie)) return tie;
    tie = join_domain(u, link, BCJ_JOIN_RIGHT, tie);
    *link = count_none_as_zero(u->p, *link, &node->aggregate);
    return tie;
}

static correlation lift_window(unnesting *u, bcj_logical *node) {
    correlation tie;
    bcj_exprs keys = partition_input(u, node, &tie);
    bcj_add_exprs(u->p, &node->window->partition, keys);
    return tie;
}

/* Each outer row has a limit of its own, so the rows are numbered in their partitions. */
static correlation lift_limit(unnesting *u, bcj_logical **link) {
    bcj_planner *p = u->p;
    bcj_logical *node = *link, *sort = node;
    while (sort->kind == BCJ_NODE_LIMIT || bcj_methods_of(sort->kind)->is_row_by_row) sort = sort->children[0];
    correlation tie;
    bcj_exprs keys = partition_input(u, node, &tie), kept = {0};
    if (!keys.n) return tie;
    bcj_ordering order = sort->kind == BCJ_NODE_SORT ? sort->order : (bcj_ordering){0};
    *link = node->children[0];
    const bcj_expr *number = bcj_row_number_over(p, link, keys, order.keys, order.n_keys);
    uint64_t skipped = BCJ_MIN(node->order.offset, INT32_MAX), last = skipped + BCJ_MIN(node->order.limit, INT32_MAX);
    if (skipped)
        BCJ_PUSH(p->arena, kept, BCJ_CALL(p, nowhere, ">", number, bcj_constant(p, BCJ_INT, (int64_t)skipped)));
    if (last < INT32_MAX)
        BCJ_PUSH(p->arena, kept, BCJ_CALL(p, nowhere, "<=", number, bcj_constant(p, BCJ_INT, (int64_t)last)));
    *link = bcj_filter_over(p, *link, kept);
    return tie;
}

static correlation lift_inner_join(unnesting *u, bcj_logical *node) {
    correlation left = lift(u, &node->children[0]), right = lift(u, &node->children[1]);
    if (left.values.n || right.values.n) {
        correlation kept = left.values.n ? left : right;
        match_sides(u, node, left.values.n ? right : left, kept.values);
        return kept;
    }
    bcj_add_exprs(u->p, &left.conditions, right.conditions);
    take_correlated(u, &node->join.residual, &left.conditions);
    return left;
}

static correlation lift_full_join(unnesting *u, bcj_logical **link) {
    bcj_planner *p = u->p;
    bcj_logical *node = *link;
    if (!tree_uses_outer(u, node)) return (correlation){0};
    correlation left = lift_with_values(u, &node->children[0]), right = lift_with_values(u, &node->children[1]);
    match_sides(u, node, right, left.values);
    correlation either = {0};
    *link = bcj_logical_new(p, BCJ_NODE_PROJECT, node);
    for (uint32_t i = 0; i < u->outer.n; i++) {
        const bcj_expr *value = BCJ_CALL(p, nowhere, "coalesce", left.values.items[i], right.values.items[i]);
        BCJ_PUSH(p->arena, either.values, bcj_project_add(p, *link, u->outer.items[i]->name, value));
    }
    return either;
}

/* Where the join keeps its left rows, its right side comes to depend on those, and has its turn later. */
static correlation lift_join(unnesting *u, bcj_logical **link) {
    bcj_logical *node = *link;
    if (node->join.type == BCJ_JOIN_INNER) return lift_inner_join(u, node);
    if (node->join.type == BCJ_JOIN_FULL) return lift_full_join(u, link);
    int kept = node->join.type == BCJ_JOIN_RIGHT;
    bcj_logical *sides[] = {node->children[kept], node->children[!kept]};
    if (!node_uses_outer(u, node) && !tree_uses_outer(u, sides[1])) return lift(u, &node->children[kept]);
    if (kept) node->join.type = BCJ_JOIN_LEFT;
    memcpy(node->children, sides, sizeof sides);
    correlation tie = lift_with_values(u, &node->children[0]);
    start_replacing(u, tie.values);
    bcj_replace_in_node(u->p, node);
    replace_in_tree(u->p, node->children[1]);
    bcj_end_replacing(u->p);
    return tie;
}

static correlation lift_union(unnesting *u, bcj_logical *node) {
    bcj_planner *p = u->p;
    correlation united = {0};
    if (!tree_uses_outer(u, node)) return united;
    bcj_slots *inputs = bcj_array_copy(p->arena, node->union_inputs, node->n_children, sizeof *inputs);
    node->union_inputs = inputs;
    for (uint32_t i = 0; i < node->n_children && !p->failed; i++) {
        bcj_exprs values = lift_with_values(u, &node->children[i]).values;
        for (uint32_t j = 0; j < values.n; j++) BCJ_PUSH(p->arena, inputs[i], values.items[j]->slot);
    }
    for (uint32_t i = 0; i < u->outer.n; i++) {
        BCJ_PUSH(p->arena, united.values, bcj_slot_new(p, u->outer.items[i]->name, u->outer.items[i]->type));
        BCJ_PUSH(p->arena, node->outputs, united.values.items[i]->slot);
    }
    return united;
}

static correlation lift(unnesting *u, bcj_logical **link) {
    bcj_logical *node = *link;
    if (!node->n_children || u->p->failed) return (correlation){0};
    switch (node->kind) {
    case BCJ_NODE_JOIN: return lift_join(u, link);
    case BCJ_NODE_UNION: return lift_union(u, node);
    case BCJ_NODE_AGGREGATE: return lift_aggregate(u, link);
    case BCJ_NODE_WINDOW: return lift_window(u, node);
    case BCJ_NODE_LIMIT: return lift_limit(u, link);
    default:
        if (node->kind == BCJ_NODE_SORT || bcj_methods_of(node->kind)->is_row_by_row) return lift_input(u, node);
        if (tree_uses_outer(u, node))
            bcj_refuse(u->p, nowhere, "a recursive query cannot use an outer query's columns");
        return (correlation){0};
    }
}

static bool is_lone_row(const bcj_logical *node) {
    return node->kind == BCJ_NODE_VALUES && node->values.n_rows == 1 && !node->outputs.n;
}

static bool has_one_row(const bcj_logical *node) {
    while (node->kind == BCJ_NODE_PROJECT || node->kind == BCJ_NODE_SORT) node = node->children[0];
    return is_total(node) || is_lone_row(node);
}

/* With exactly one row on its right, any join is an inner one. Returns the join's new place. */
static bcj_logical **make_inner(bcj_planner *p, bcj_logical **link) {
    bcj_logical *node = *link, *right = node->children[1];
    bcj_join *join = &node->join;
    bool always_matches = (join->type == BCJ_JOIN_LEFT || join->type == BCJ_JOIN_SINGLE) && !join->residual.n;
    if (always_matches && has_one_row(right)) join->type = BCJ_JOIN_INNER;
    bcj_logical *unfiltered = right->kind == BCJ_NODE_FILTER ? right->children[0] : right;
    if (join->type != BCJ_JOIN_MARK || !has_one_row(unfiltered)) return link;
    bcj_exprs conditions = right->kind == BCJ_NODE_FILTER ? right->filter : (bcj_exprs){0};
    bcj_add_exprs(p, &conditions, join->residual);
    *link = bcj_logical_new(p, BCJ_NODE_PROJECT, node);
    BCJ_PUSH(p->arena, (*link)->project.slots, join->mark);
    BCJ_PUSH(p->arena, (*link)->project.exprs,
             BCJ_CALL(p, nowhere, "coalesce", bcj_connect(p, nowhere, "and", conditions),
                      bcj_constant(p, BCJ_BOOLEAN, false)));
    *join = (bcj_join){.type = BCJ_JOIN_INNER};
    node->children[1] = unfiltered;
    return &(*link)->children[0];
}

/* What an inner join's right side does row by row can be done above the join, where the outer columns are at hand. */
static bcj_logical **raise_row_by_row(bcj_planner *p, bcj_logical **link) {
    bcj_logical *node = *link;
    *link = bcj_filter_over(p, node, node->join.residual);
    node->join.residual = (bcj_exprs){0};
    if (*link != node) link = &(*link)->children[0];
    for (;;) {
        bcj_logical *top = node->children[1];
        if (top->kind != BCJ_NODE_SORT && top->kind != BCJ_NODE_PROJECT && top->kind != BCJ_NODE_FILTER &&
            top->kind != BCJ_NODE_GENERATE)
            return link;
        bcj_logical *below = node->children[1] = top->children[0];
        if (top->hint) below->hint = top->hint;
        top->hint = NULL;
        if (top->kind == BCJ_NODE_SORT) continue;
        top->children[0] = node;
        *link = top;
        link = &top->children[0];
    }
}

/* Returns the join's new place, or that of what is left of it. */
static bcj_logical **unnest_join(bcj_planner *p, bcj_logical **link) {
    bcj_logical *node = *link;
    link = make_inner(p, link);
    if (node->join.type == BCJ_JOIN_INNER) link = raise_row_by_row(p, link);
    bcj_logical *right = node->children[1];
    if (node->join.type == BCJ_JOIN_INNER && is_lone_row(right)) {
        *link = node->children[0];
        return link;
    }
    assert(node->kind == BCJ_NODE_JOIN && !node->join.null_aware);
    unnesting u = {p, node, bcj_free_slots(p, right), NULL};
    if (!u.outer.n) return link;
    bool pads = node->join.type == BCJ_JOIN_INNER && is_total(right);
    correlation tie = pads ? group_by_outer(&u, right) : lift(&u, &node->children[1]);
    bcj_add_exprs(p, &node->join.residual, conditions_of(&u, tie));
    if (!pads) return link;
    node->join.type = BCJ_JOIN_LEFT;
    *link = count_none_as_zero(p, node, &right->aggregate);
    return &(*link)->children[0];
}

void bcj_unnest(bcj_planner *p, bcj_logical **link) {
    while (!p->failed && (*link)->kind == BCJ_NODE_JOIN && bcj_free_slots(p, (*link)->children[1]).n)
        link = unnest_join(p, link);
    for (uint32_t i = 0; i < (*link)->n_children && !p->failed; i++) bcj_unnest(p, &(*link)->children[i]);
}
