/* Moves each conjunct down to the lowest node that has its columns.
 *
 * As in Spark, that goes for one that can fail too, which may then meet rows that a join would have dropped. Those that
 * land in one filter keep their written order, so that each guards the next. */
#include "plan/planner.h"

#define MAX_INLINED_PARTS 1000
#define MAX_COPIED_PARTS 200000 /* into all the branches of a union */

/* The conjuncts that nodes further up will apply. Rows that they reject need not be padded with NULLs. */
typedef struct applied_later {
    bcj_exprs conjuncts;
    const struct applied_later *next;
} applied_later;

static bcj_node *push(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts, const applied_later *later);

static bcj_node *stop_at(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts) {
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        if (conjunct->kind == BCJ_EXPR_LITERAL && (conjunct->value.is_null || !conjunct->value.integer))
            return bcj_limit_over(p, node, 0, 0);
    }
    return bcj_filter_over(p, node, conjuncts);
}

/* For a parent that does not keep its input's order. */
static bcj_node *push_unordered(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts, const applied_later *later) {
    for (bcj_node **link = &node;;) {
        bcj_node *at = *link;
        if (at->kind == BCJ_NODE_SORT && at->order.limit == BCJ_NO_LIMIT && !at->order.offset) *link = at->children[0];
        else if (at->kind == BCJ_NODE_FILTER || at->kind == BCJ_NODE_PROJECT) link = &at->children[0];
        else return push(p, node, conjuncts, later);
    }
}

static bool rejects_nulls(const bcj_planner *p, const bcj_expr *condition, uint32_t tag) {
    bool is_and = bcj_expr_is_call(condition, "and");
    if (is_and || bcj_expr_is_call(condition, "or")) {
        for (uint32_t i = 0; i < condition->n_args; i++)
            if (rejects_nulls(p, condition->args[i], tag) == is_and) return is_and;
        return !is_and;
    }
    if (bcj_expr_is_call(condition, "isnotnull")) return bcj_is_null_with(p, condition->args[0], tag);
    if (bcj_expr_is_call(condition, "not") && bcj_expr_is_call(condition->args[0], "isnull"))
        return bcj_is_null_with(p, condition->args[0]->args[0], tag);
    return bcj_is_null_with(p, condition, tag);
}

static bool any_rejects_nulls(const bcj_planner *p, const applied_later *list, uint32_t tag) {
    for (; list; list = list->next)
        for (uint32_t i = 0; i < list->conjuncts.n; i++)
            if (rejects_nulls(p, list->conjuncts.items[i], tag)) return true;
    return false;
}

static void simplify_outer_join(const bcj_planner *p, bcj_join *join, const applied_later *above, uint32_t first) {
    if (join->type != BCJ_JOIN_LEFT && join->type != BCJ_JOIN_RIGHT && join->type != BCJ_JOIN_FULL) return;
    bool keeps_left = bcj_join_keeps(join->type, 0) && !any_rejects_nulls(p, above, first + 1);
    bool keeps_right = bcj_join_keeps(join->type, 1) && !any_rejects_nulls(p, above, first);
    if (keeps_left) join->type = keeps_right ? BCJ_JOIN_FULL : BCJ_JOIN_LEFT;
    else join->type = keeps_right ? BCJ_JOIN_RIGHT : BCJ_JOIN_INNER;
}

typedef struct {
    bcj_planner *p;
    bcj_join *join;
    uint32_t first_tag;
    bcj_exprs below[2], kept;
} distribution;

/* 0 or 1 if the conjunct is over that side alone, else -1. Constants go to `preferred`. */
static int side_of(const distribution *d, const bcj_expr *conjunct, int preferred) {
    uint64_t tags = bcj_tags_of(d->p, conjunct, d->first_tag);
    return tags == BCJ_ON_LEFT ? 0 : tags == BCJ_ON_RIGHT ? 1 : tags ? -1 : preferred;
}

static bool condition_can_filter(bcj_join_type type, int side) {
    return type == BCJ_JOIN_SEMI || !bcj_join_keeps(type, side);
}

static void distribute_condition(distribution *d, bcj_exprs conjuncts) {
    bcj_planner *p = d->p;
    bcj_join_type type = d->join->type;
    bcj_derive_from_ors(p, &conjuncts, d->first_tag);
    d->join->residual = (bcj_exprs){0};
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        int side = side_of(d, conjunct, !condition_can_filter(type, 0));
        bcj_exprs *to = side >= 0 && condition_can_filter(type, side) ? &d->below[side] : &d->join->residual;
        BCJ_PUSH(p->arena, *to, conjunct);
    }
}

static void distribute_filter(distribution *d, bcj_exprs conjuncts) {
    bcj_join_type type = d->join->type;
    bcj_derive_from_ors(d->p, &conjuncts, d->first_tag);
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        int side = side_of(d, conjunct, type == BCJ_JOIN_RIGHT);
        /* To Spark a scalar subquery is a value, not a join, so a conjunct that uses one guards those after it. */
        bool is_guarded = type == BCJ_JOIN_SINGLE && conjunct->can_fail && d->kept.n;
        bool goes_down = side >= 0 && !bcj_join_keeps(type, !side) && !is_guarded;
        bcj_add_exprs(d->p, goes_down ? &d->below[side] : &d->kept, (bcj_exprs){1, &conjunct});
    }
}

/* A filter on a mark makes the join a semi or an anti join, and the mark a constant. NULL if there is none. */
static bcj_node *resolve_mark(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts) {
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        bool is_negated = bcj_expr_is_call(conjuncts.items[i], "not");
        const bcj_expr *mark = is_negated ? conjuncts.items[i]->args[0] : conjuncts.items[i];
        if (mark->kind != BCJ_EXPR_SLOT || mark->slot != node->join.mark) continue;
        node->join.type = is_negated ? BCJ_JOIN_ANTI : BCJ_JOIN_SEMI;
        node->join.null_aware &= is_negated;
        bcj_node *project = bcj_node_new(p, BCJ_NODE_PROJECT, node);
        BCJ_PUSH(p->arena, project->project.slots, mark->slot);
        BCJ_PUSH(p->arena, project->project.exprs, bcj_constant(p, BCJ_BOOLEAN, !is_negated));
        return project;
    }
    return NULL;
}

static bcj_node *push_into_join(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts, const applied_later *later) {
    bcj_join *join = &node->join;
    bcj_node *resolved = join->type == BCJ_JOIN_MARK ? resolve_mark(p, node, conjuncts) : NULL;
    if (resolved) return push(p, resolved, conjuncts, later);
    distribution d = {.p = p, .join = join, .first_tag = bcj_tag_children(p, node)};
    simplify_outer_join(p, join, &(applied_later){conjuncts, later}, d.first_tag);
    bcj_exprs condition = join->residual;
    if (bcj_is_inner_join(node)) bcj_add_exprs(p, &condition, conjuncts);
    distribute_condition(&d, condition);
    if (!bcj_is_inner_join(node)) distribute_filter(&d, conjuncts);
    for (int side = 0; side < 2; side++)
        if (condition_can_filter(join->type, side))
            bcj_derive_across_keys(p, join->residual, d.below[!side], &d.below[side], d.first_tag + side);

    applied_later kept = {d.kept, later};
    for (int side = 0; side < 2; side++) {
        applied_later all = {condition_can_filter(join->type, side) ? join->residual : (bcj_exprs){0},
                             bcj_join_keeps(join->type, !side) ? NULL : &kept};
        node->children[side] = push_unordered(p, node->children[side], d.below[side], &all);
    }
    return stop_at(p, node, d.kept);
}

/* Takes the conjuncts that can be written with the replacements in force, and returns them so written. */
static bcj_exprs take_inlined(bcj_planner *p, bcj_exprs *conjuncts,
                              bool (*can_pass)(const bcj_planner *, const bcj_expr *)) {
    bcj_exprs inlined = {0}, kept = {0};
    for (uint32_t i = 0; i < conjuncts->n; i++) {
        const bcj_expr *conjunct = conjuncts->items[i], *below = bcj_replaced(p, conjunct);
        bool is_small =
            below->n_nodes <= BCJ_MAX(conjunct->n_nodes, MAX_INLINED_PARTS) && below->depth <= BCJ_MAX_NESTING;
        if (is_small && !(below->can_fail && kept.n) && (!can_pass || can_pass(p, conjunct)))
            bcj_add_conjuncts(p, &inlined, below);
        else BCJ_PUSH(p->arena, kept, conjunct);
    }
    bcj_end_replacing(p);
    *conjuncts = kept;
    return inlined;
}

static bcj_node *push_into_project(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts, const applied_later *later) {
    bcj_replace_all(p, node->project.slots, node->project.exprs);
    bcj_exprs below = take_inlined(p, &conjuncts, NULL);
    node->children[0] = push(p, node->children[0], below, &(applied_later){conjuncts, later});
    return stop_at(p, node, conjuncts);
}

/* Real keys are left out, because grouping makes 0.0 of -0.0. */
static bool is_over_keys(const bcj_planner *p, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) return p->slots.items[expr->slot].replacement && !bcj_type_is_real(expr->type);
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!is_over_keys(p, expr->args[i])) return false;
    return true;
}

static bcj_node *push_into_aggregate(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts) {
    bcj_replace_all(p, node->aggregate.key_slots, node->aggregate.keys);
    bcj_exprs below = node->aggregate.keys.n ? take_inlined(p, &conjuncts, is_over_keys) : (bcj_exprs){0};
    node->children[0] = push_unordered(p, node->children[0], below, NULL);
    return stop_at(p, node, conjuncts);
}

static bcj_node *push_into_union(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts) {
    uint64_t n_parts = 0;
    for (uint32_t i = 0; i < conjuncts.n; i++) n_parts += conjuncts.items[i]->n_nodes + 1;
    bool is_copied = n_parts * node->n_children <= MAX_COPIED_PARTS && p->n_parts <= BCJ_MAX_PARTS;
    for (uint32_t i = 0; i < node->n_children; i++) {
        bcj_exprs below = {0};
        for (uint32_t j = 0; j < node->outputs.n; j++)
            bcj_replace(p, node->outputs.items[j], bcj_slot_expr(p, node->union_inputs[i].items[j]));
        for (uint32_t j = 0; is_copied && j < conjuncts.n; j++)
            BCJ_PUSH(p->arena, below, bcj_replaced(p, conjuncts.items[j]));
        bcj_end_replacing(p);
        p->n_parts += is_copied ? n_parts : 0;
        node->children[i] = push_unordered(p, node->children[i], below, NULL);
    }
    return is_copied ? node : stop_at(p, node, conjuncts);
}

/* A sort that knows the limit keeps only that many rows. */
static bcj_node *push_limit(bcj_planner *p, bcj_node *node) {
    bcj_node *child = node->children[0] = push(p, node->children[0], (bcj_exprs){0}, NULL), *sort = child;
    while (sort->kind == BCJ_NODE_PROJECT) sort = sort->children[0];
    if (sort->kind != BCJ_NODE_SORT || sort->order.limit != BCJ_NO_LIMIT || sort->order.offset || !node->order.limit)
        return node;
    sort->order.offset = node->order.offset;
    sort->order.limit = node->order.limit;
    return child;
}

static bcj_node *push(bcj_planner *p, bcj_node *node, bcj_exprs conjuncts, const applied_later *later) {
    switch (node->kind) {
    case BCJ_NODE_FILTER:
        bcj_add_exprs(p, &node->filter, conjuncts);
        return push(p, node->children[0], node->filter, later);
    case BCJ_NODE_PROJECT: return push_into_project(p, node, conjuncts, later);
    case BCJ_NODE_JOIN: return push_into_join(p, node, conjuncts, later);
    case BCJ_NODE_AGGREGATE: return push_into_aggregate(p, node, conjuncts);
    case BCJ_NODE_UNION: return push_into_union(p, node, conjuncts);
    case BCJ_NODE_SORT: node->children[0] = push_unordered(p, node->children[0], conjuncts, later); return node;
    case BCJ_NODE_LIMIT: return stop_at(p, push_limit(p, node), conjuncts);
    default: return stop_at(p, node, conjuncts);
    }
}

bcj_node *bcj_push_filters(bcj_planner *p, bcj_node *root) { return push(p, root, (bcj_exprs){0}, NULL); }
